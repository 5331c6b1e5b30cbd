"""Fits formulas with a constant for each label: their baselines, and their best optimum."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.evaluation import evaluate_with_gradient, value_of
from .._expr.tree import (
    Expression,
    Node,
    column,
    constant,
    in_reading_order,
    indices,
    number,
    number_in,
    replaced,
    substituted,
    table,
    tables,
)
from .._programs import orthonormalise
from .fit import Fit
from .optimum import QUICK, find_optimum
from .residuals import unit_rows
from .sharing import GroupFitter
from .solver import Solution, Solver
from .statistics import as_rows

PROBED_LABELS, PROBED_ROWS = 4, 500
HELD = 1e100  # the curvature of a value that is not fitted, which so has no error


def baselines(tree: Node) -> dict[int, float]:
    """The first labels that only repeat what other constants do, and the values to hold them at.

    That is 0 for an offset, and 1 for a factor.
    """
    short = {node: _shortened(node) for node in tables(tree)}
    tree, found = substituted(tree, short), {}
    by_label = [index for node in short.values() for index in indices(node, "constant")[::-1]]
    order = [index for index in indices(tree, "constant") if index not in by_label] + by_label
    for first in (node.children[1] for node in short.values()):
        slopes, is_new = _probed(tree, order)
        if first.kind == "constant" and slopes[first.index] and not is_new[first.index]:
            if first in (node.children[1] for node in short if len(node.children) == 2):
                raise ValueError(
                    "a category has only one label in these rows, so its constant only repeats "
                    "another; leave it out"
                )
            held = {v: replaced(tree, "constant", {first.index: number(v)}) for v in (0.0, 1.0)}
            found[first.index] = max(held, key=lambda v: sum(_probed(held[v], order)[1].values()))
            tree = held[found[first.index]]
    return found


def _shortened(node: Node) -> Node:
    codes, *values = node.children
    held = [value for value in values[PROBED_LABELS:] if value.kind != "constant"]
    return table(codes.index, values[:PROBED_LABELS] + held[:1])


@quietly
def _probed(tree: Node, order: list[int]) -> tuple[dict[int, bool], dict[int, bool]]:
    """On random rows: which constants have an effect, and which one that those before them lack."""
    rng, used = np.random.default_rng(0), indices(tree, "column")
    X = rng.uniform(0.1, 2, (PROBED_ROWS, len(used)))
    for node in tables(tree):
        X[:, used.index(node.children[0].index)] = rng.integers(len(node.children) - 1, size=len(X))
    tree = replaced(tree, "column", {old: column(new) for new, old in enumerate(used)})
    values = tuple(rng.uniform(0.5, 1.5, max(order) + 1).tolist())
    slopes = unit_rows(evaluate_with_gradient(Expression(tree, values), X)[1][order]) / PROBED_ROWS
    orthonormalise(basis := slopes.copy(), len(basis))
    first, second = (
        dict(zip(order, (bool(row.any()) for row in rows), strict=True)) for rows in (slopes, basis)
    )
    return first, second


def best_optimum(
    solver: Solver, start: Mapping[int, float], seed: int = 0, keeps_start: bool = True
) -> Solution:
    """As `find_optimum`. Tables start with one value for all labels, and then with each its own."""
    if not (found := tables(solver.tree)):
        return find_optimum(solver, start, seed, keeps_start)
    starts = [np.array([start.get(i, 0.0) for i in range(solver.count)])]
    if any(not (solver.linear >> i & 1 or (keeps_start and i in start)) for i in solver.nonlinear):
        # A table with a baseline starts there.
        common = {n: min(n.children[1:], key=lambda leaf: leaf.kind == "constant") for n in found}
        tree = substituted(solver.tree, common)
        tied, order = in_reading_order(Expression(tree, solver.blank.values))
        begun = {place: start[i] for place, i in enumerate(order) if i in start}
        pooled = find_optimum(Solver(tied, solver.data), begun, seed, keeps_start).expression
        spread = np.zeros(solver.count)
        spread[order] = pooled.values
        for node, leaf in common.items():
            spread[indices(node, "constant")] = value_of(Expression(leaf, (*spread,)))
        starts = [np.array([start.get(i, spread[i]) for i in range(solver.count)]), spread]
        free = [node for node, leaf in common.items() if leaf.kind == "constant"]
        for codes in {
            n.children[0]: None for n in free if not solver.linear >> common[n].index & 1
        }:
            own = [node for node in free if node.children[0] == codes]
            starts.append(_by_label(own, pooled, order, spread, solver.data))
    return min((solver.refine(tuple(row.tolist())) for row in starts), key=lambda each: each.error)


def _by_label(
    own: list[Node], pooled: Expression, order: list[int], spread: Floats, data: Dataset
) -> Floats:
    """A start from a fit to one category's labels as groups, which share all but its `own` tables.

    `order` has the place of each pooled constant in `spread`.
    """
    present, groups = np.unique(data.X[:, own[0].children[0].index], return_inverse=True)
    local = {order.index(node.children[1].index): indices(node, "constant") for node in own}
    fitter = GroupFitter(pooled, replace(data, groups=groups), effort=QUICK)
    values = fitter.fit([i not in local for i in range(fitter.count)]).values
    matrix, start = np.reshape(values, (len(present), -1)), spread.copy()
    start[order] = np.median(matrix, axis=0)
    for place, labels in local.items():
        start[np.array(labels)[present.astype(np.intp)]] = matrix[:, place]
    return start


def with_held_labels(fit: Fit) -> Fit:
    """The numbers in its tables become constants without an error, so that each label has one."""
    names, values, whole = list(fit.names), list(fit.values), {}
    for node, (title, _) in fit.tables.items():
        codes, *leaves = node.children
        for place, label in enumerate(fit.schema.coded[codes.index].labels):
            if (held := number_in(leaves[place])) is not None:
                leaves[place] = constant(len(names))
                names, values = [*names, f"{title}[{label}]"], [*values, held]
        whole[node] = table(codes.index, leaves)
    if not (added := names[len(fit.names) :]):
        return fit
    expression, order = in_reading_order(Expression(substituted(fit.tree, whole), (*values,)))
    statistics, fixed = fit.statistics_for("a table"), fit.options.get("fixed", {})
    root = np.pad(statistics.jacobian_root, (0, len(added)))
    root[-len(added) :, -len(added) :] = HELD * np.eye(len(added))
    unsettled = tuple(sorted(map(order.index, statistics.unsettled)))
    statistics = replace(statistics, jacobian_root=as_rows(root[:, order]), unsettled=unsettled)
    names, fixed_labels = [names[index] for index in order], set(added) & set(fixed)
    places = tuple(names.index(name) for name in added if name not in fixed_labels)
    statistics = replace(statistics, baselines=places)
    return replace(
        fit,
        expression=expression,
        names=(*names,),
        statistics_by_group=(statistics,),
    )


def without_held_labels(fit: Fit) -> Fit:
    """Undoes `with_held_labels`, but for the errors."""
    held = {i: number(fit.values[i]) for i, name in enumerate(fit.names) if name in fit.held}
    if not (held and fit.tables):
        return fit
    expression, order = in_reading_order(
        Expression(replaced(fit.tree, "constant", held), fit.values)
    )
    return replace(fit, expression=expression, names=tuple(fit.names[index] for index in order))


def on_present_labels(fit: Fit, data: Dataset) -> tuple[Fit, Dataset]:
    """Both without the labels that no row has, whose values nothing would determine."""
    categories, X, kept = [], data.X, dict[Node, Node]()
    for category, places in data.schema.added_columns:
        if own := [node for node in fit.tables if node.children[0].index in places]:
            present, codes = np.unique(X[:, places.start].astype(np.intp), return_inverse=True)
            if len(present) < len(category.labels):
                X = np.where(np.arange(len(X.T)) == places.start, codes[:, None], X)
                kept |= {n: table(places.start, [n.children[i + 1] for i in present]) for n in own}
                category = category._replace(labels=tuple(category.labels[i] for i in present))
        categories.append(category)
    if not kept:
        return fit, data
    schema = data.schema._replace(categories=(*categories,))
    expression, order = in_reading_order(Expression(substituted(fit.tree, kept), fit.values))
    names = tuple(fit.names[index] for index in order)
    narrowed = Fit(expression, names, schema, options=fit.options)
    return narrowed, replace(data, X=X, schema=schema)
