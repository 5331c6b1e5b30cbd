"""Decides which constants of a formula get a value for each label, by stepwise selection.

A score test finds the constant that would gain most by a table, and that one is split. A table of
the groups whose values differ least is pooled again, if the fit is no worse for it. A category's
values will be drawn toward their mean, so they pay as random effects do; groups pay in full.
"""

import math
from collections.abc import Container, Iterator, Sequence

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._data.labels import free_name
from .._expr.evaluation import evaluate, evaluate_with_gradient
from .._expr.tree import (
    Expression,
    Node,
    column,
    constant,
    indices,
    nodes,
    product,
    substituted,
    table,
    total,
    unsigned,
)
from .._programs import orthonormalise
from .batch import Batch
from .conventions import aligned
from .fit import Fit
from .jumps import with_located_jumps
from .label_starts import fits_apart
from .parameters import Parameter
from .residuals import Slopes, beyond_own, unit_rows
from .snapping import PRECISION, TRIAL_PRECISION, TRIAL_STEPS, refined
from .solver import Solution, Solver, nats_lost
from .tables import by_groups, pooled, split

MOST_TABLES = 8


@quietly
def labelled(
    starts: Sequence[Fit],
    data: Dataset,
    boxes: Sequence[Floats] = (),
    max_size: float = math.inf,
    apart: Container[str] = (),
    most_values: float = math.inf,
) -> Fit:
    """Selects from each start, and returns the best end. Those that stay `apart` are not pooled."""

    def fitted(fit: Fit) -> tuple[float, Fit, Solution]:
        solution = refined(fit.expression, data, boxes, TRIAL_STEPS, fit.bounds, TRIAL_PRECISION)
        return sharing_nats(fit, solution.error, data), fit.with_values(solution.values), solution

    def selected(fit: Fit) -> tuple[float, Fit, Solution]:
        best, seen = fitted(fit), set()
        while best[1].tree not in seen and best[2].error < math.inf:
            nats, fit, solution = best
            seen.add(fit.tree)
            merges = (fitted(pooled(fit, [node])) for node in _most_alike(fit, solution, apart))
            if merged := next((each for each in merges if each[0] <= nats), None):
                best = merged
                continue
            splits = _splits(fit, solution)
            gain, slot, codes = max(splits, default=(0, fit.tree, 0), key=lambda each: each[0])
            larger = _with_table(fit, slot, codes) if gain > 0 else None
            if larger and larger.size <= max_size and len(larger.free) <= most_values:
                trial = fitted(larger)
                best = trial if codes != data.schema.group_codes or trial[0] < nats else best
        return best

    fit = min(map(selected, starts), key=lambda each: each[0])[1]
    if fit.tree == starts[0].tree and len(starts) == 1:
        return starts[0]
    # A category's values are yet to be drawn together, so they need not be precise.
    precision = PRECISION if data.schema.groups else TRIAL_PRECISION
    solution = refined(fit.expression, data, boxes, bounds=fit.bounds, precision=precision)
    return fit.with_values(with_located_jumps(solution).values)


def fitted_apart(fit: Fit, data: Dataset, shared: Container[str] = ()) -> tuple[Fit, float]:
    """Fits each group alone, and returns the error of that and the formula with the groups' values.

    The constants that are `shared` get the median of theirs.
    """
    fit = by_groups(fit, shared)
    if not fit.tables_of(fit.schema.group_codes):
        return fit, data.squared_error(fit.predict(data))
    batch = Batch(Solver(fit.expression, data), fit.schema.group_codes)
    names, start = [fit.names[i] for i in batch.fold.indices[0]], batch.fold.matrix(fit.values)
    matrix = aligned(batch, fits_apart(batch, start), names, np.nan * start)
    values = batch.fold.values(np.where(batch.fold.is_own, matrix, np.median(matrix, axis=0)))
    return fit.with_values(values), float(batch.linearised(matrix)[0].sum())


def table_price(fit: Fit, data: Dataset) -> float:
    """Returns the nats of choosing one constant and one category."""
    return math.log(1 + len(fit.slots) * len(data.varying_codes)) + 1


def constants_nats(shared: int, own: int, data: Dataset) -> float:
    """Returns the cost of so many constants. A group's own is as precise as its rows make it."""
    by_group = float(np.log1p(np.bincount(data.group_codes)).sum()) if own else 0
    return (shared * math.log(len(data.y)) + own * by_group) / 2


def scarce_rows_nats(constants: int, rows: int) -> float:
    """Returns half of Akaike's correction for few rows."""
    return constants * (constants + 1) / max(rows - constants, 1e-3) / 2


def sharing_nats(fit: Fit, error: float, data: Dataset, more: int = 0) -> float:
    """Returns the cost of a fit to groups with this error, if so many `more` constants are own."""
    groups, own = len(fit.groups), len(fit.tables_of(fit.schema.group_codes)) + more
    if (spent := len(fit.free) + more * (groups - 1)) >= len(data.y) or not error < math.inf:
        return math.inf
    nats = nats_lost(error, 1, data) + constants_nats(spent - own * groups, own, data)
    naming = math.log(math.comb(len(fit.slots), min(own, len(fit.slots) // 2)))
    return nats + naming + scarce_rows_nats(spent, len(data.y))


def _most_alike(fit: Fit, solution: Solution, apart: Container[str]) -> list[Node]:
    """Returns the two tables of the groups that differ least against their errors."""
    values, spreads = np.array([each.value for each in fit.parameters]), {}
    for node in fit.tables_of(fit.schema.group_codes):
        own = indices(node, "constant")
        kinds = {(each.low, each.high, each.held) for each in (fit.parameters[i] for i in own)}
        if len(kinds) == 1 and fit.parameters[own[0]].vary and fit.slots[node] not in apart:
            errors = fit.for_all(np.where(solution.root.undetermined, np.inf, solution.root.errors))
            spreads[node] = np.square((values[own] - np.median(values[own])) / errors[own]).sum()
    return sorted(spreads, key=spreads.__getitem__)[:2]


def _is_offset(tree: Node, slot: Node) -> bool:
    """Tells whether a table is a whole term, so that a second one is added and not multiplied."""
    terms = [tree, *(term for node in nodes(tree) if node.kind == "sum" for term in node.children)]
    return any(unsigned(term)[1] == slot for term in terms)


def _with_table(fit: Fit, slot: Node, codes: int) -> Fit:
    """Splits a constant. A table gets a second one beside it, whose first label is a baseline."""
    if not slot.children:
        return split(fit, [slot], codes)
    is_offset = _is_offset(fit.tree, slot)
    name = free_name("c", [*fit.slots.values(), *fit.schema.names])
    added = [
        Parameter(name, str(label), float(not is_offset), held=None if i else "baseline")
        for i, label in enumerate(fit.schema.coded[codes].labels)
    ]
    second = table(codes, (constant(len(fit.parameters) + i) for i in range(len(added))))
    return fit.rewritten({slot: (total if is_offset else product)([slot, second])}, added)


def _splits(fit: Fit, solution: Solution) -> Iterator[tuple[float, Node, int]]:
    """Yields what each constant would gain by each category, in nats and less its price."""
    data, slots, groups = solution.solver.data, [*fit.slots], fit.schema.group_codes
    if data.is_exact(solution.error) or sum(bool(slot.children) for slot in slots) >= MOST_TABLES:
        return
    # Each slot becomes a column of its values plus a constant of 0, whose slope is the slot's own.
    values = tuple(each.value for each in fit.parameters)
    levels = [evaluate(Expression(slot, values), data.X) for slot in slots]
    probes = {slot: total([column(len(data.X.T) + i), constant(i)]) for i, slot in enumerate(slots)}
    probed = Expression(substituted(fit.tree, probes), (0.0,) * len(slots))
    predictions, slopes = evaluate_with_gradient(probed, np.column_stack([data.X, *levels]))
    factors = [
        i for i, slot in enumerate(slots) if slot.children and not _is_offset(fit.tree, slot)
    ]
    slopes[factors] *= np.reshape([levels[i] for i in factors], (-1, len(data.y)))
    slopes, degrees = unit_rows(slopes * np.sqrt(data.row_weights)), len(data.y) - len(fit.free)
    residuals, price = data.residuals(predictions), table_price(fit, data)
    for codes in [*data.varying_codes, *([] if groups is None else [groups])]:
        labels, own = data.codes(codes), fit.tables_of(codes)
        order = sorted(range(len(slots)), key=lambda i: slots[i] not in own)
        rows = np.vstack([slopes[order], residuals])
        left = beyond_own(Slopes(rows, labels, len(own)))[len(own) :]
        count = len(np.unique(labels)) - 1
        orthonormalise(basis := left.copy(), len(left) - 1)
        explained = _explained(left[:-1], basis, labels)
        shares = np.minimum(explained / (basis[-1] @ basis[-1]), 1 - 1e-15)
        for slot, share in zip((slots[i] for i in order[len(own) :]), shares.tolist(), strict=True):
            if codes != groups and 0 < count < degrees - 1:
                yield effects_evidence(share, count, degrees) - price, slot, codes
            elif codes == groups and not slot.children and fit.parameters[slot.index].vary:
                before = sharing_nats(fit, solution.error, data)
                yield before - sharing_nats(fit, solution.error * (1 - share), data, 1), slot, codes


def _explained(slopes: Floats, basis: Floats, labels: np.ndarray) -> Floats:
    """Returns the squared residuals that each slope explains with a value for each label.

    `basis` has these slopes, made orthonormal, and last the residuals.
    """
    parts = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    scaled = np.empty((len(slopes), len(basis), len(parts)))
    for label, rows in enumerate(parts):
        sizes = np.square(own := slopes[:, rows]).sum(axis=1, keepdims=True)
        scaled[..., label] = np.where(sizes > 1e-20, own @ basis[:, rows].T / np.sqrt(sizes), 0)
    others, gradients = scaled[:, :-1], scaled[:, -1]
    if len(parts) < len(slopes):  # the same projection, from its smaller side
        plain, across, grams = 0, gradients, others.swapaxes(1, 2) @ others
    else:
        plain, across = np.square(gradients).sum(axis=1), np.einsum("sbl,sl->sb", others, gradients)
        grams = others @ others.swapaxes(1, 2)
    sizes, directions = np.linalg.eigh(np.eye(grams.shape[1]) - grams)
    gains = np.einsum("sij,si->sj", directions, across) ** 2 / sizes
    return np.asarray(plain + gains.sum(axis=1, where=sizes > 1e-9))


def effects_evidence(share: float, count: int, degrees: int) -> float:
    """Returns the evidence for so many random effects, which explain this share of the error."""
    ratio = share / count / (1 - share) * (degrees - count)
    if not ratio > 1:
        return 0.0
    left = (1 - share) * degrees / (degrees - count)
    return -(degrees * math.log(left) + count * math.log(ratio)) / 2
