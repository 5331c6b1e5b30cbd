"""Locates the threshold of a step, which has no gradient, by scanning the gaps between rows."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.columns import Flags
from .._expr import tree as trees
from .._expr.definitions import expanded, is_defined
from .._expr.evaluation import evaluate, evaluate_with_gradient
from .._expr.tree import Expression, Node, indices, nodes, tables
from .batch import Batch
from .solver import NEGLIGIBLE, ROUGH_TOLERANCE, Solution, Solver, Values

GAPS = 64  # between rows, that one scan tries on each side
MANY_ROWS = 5000  # among more, a few rows that change sides hardly move the other constants
WIDTHS = 3.0 ** -np.arange(1, 8)  # of a smooth step, as shares of its argument's spread


class _Jump(NamedTuple):
    """One threshold, in the whole formula or in that of one label."""

    solver: Solver
    values: Values
    argument: Node  # of its step
    index: int  # type: ignore[assignment]
    positions: list[int]  # of these values among the whole formula's, or −1


@quietly
def with_located_jumps(solution: Solution) -> Solution:
    """Moves each threshold to the middle of the gap between rows where it fits best."""
    if solution.solver.is_dense:
        solution = min([solution, *_through_smooth_steps(solution)], key=lambda each: each.error)
    for number, _ in enumerate(_switches(solution.solver.tree)):
        values = np.append(solution.values, 0)
        for jump in _jumps(solution, number):
            found, stride = jump.solver.measure(jump.values), 1 + len(jump.solver.data.y) // GAPS
            while stride:
                trials, errors, _ = _scan(jump._replace(values=found.values), stride)
                bar = found.error * (1 + 1e-9) + jump.solver.data.rounding
                if len(errors) and errors.min() <= bar:
                    found = jump.solver.refine(trials[errors.argmin()])
                stride = 0 if stride == 1 else max(stride // 16, 1)
            values[jump.positions] = found.values
        solution = solution.solver.refine(values[:-1])
    return solution


@quietly
def jump_errors(solution: Solution, noise: float) -> dict[int, float]:
    """Returns each threshold's standard error by its index, from the likelihoods of nearby gaps."""
    found = {}
    for number, _ in enumerate(_switches(solution.solver.tree)):
        for jump in _jumps(solution, number):
            if (index := jump.positions[jump.index]) < 0 or solution.root.has_slope[index]:
                continue
            trials, errors, widths = _scan(jump, 1)
            if len(errors):
                variance = max((noise / jump.solver.data.unit) ** 2, 1e-300)
                chances = widths * np.exp((errors.min() - errors) / variance / 2)
                squares = (trials[:, jump.index] - jump.values[jump.index]) ** 2 + widths**2 / 12
                found[index] = math.sqrt(np.average(squares, weights=chances))
    return {index: error for index, error in found.items() if error > 0}


def _through_smooth_steps(solution: Solution) -> Iterator[Solution]:
    """Yields the solutions that ever steeper sigmoids lead to, in place of the steps.

    A scan moves one constant, while a sigmoid's gradient moves all of an argument's together.
    """
    solver, values = solution.solver, solution.values
    switches = [expanded(argument) for argument in _switches(solver.tree)]
    if all(len(indices(each, "constant")) == 1 or tables(each) for each in switches):
        return
    for width in WIDTHS:
        sigmoids = {}
        for argument in switches:
            spread = np.std(evaluate(Expression(argument, values), solver.data.X))
            rise = Node("tanh", (trees.quotient(argument, trees.number(width * spread)),))
            sigmoid = trees.quotient(trees.total([trees.ONE, rise]), trees.number(2))
            sigmoids[Node("step", (argument,))] = sigmoid
        tree = trees.substituted(expanded(solver.tree), sigmoids)
        smooth = Solver(Expression(tree, values), solver.data, solver.bounds)
        values = smooth.refine(values, tolerance=ROUGH_TOLERANCE).values
        yield solver.refine(values)


def _switches(tree: Node) -> Iterator[Node]:
    """Yields the argument of each step that has a constant. The last one is its threshold."""
    for node in nodes(tree):
        if node.kind == "step" and indices(node, "constant"):
            yield node.children[0]
        elif is_defined(node.kind) and "step" in node.kind:
            yield from _switches(expanded(node))


def _jumps(solution: Solution, number: int) -> Iterator[_Jump]:
    """Yields the threshold of one switch; or if that is a table, each label's."""
    solver, values = solution.solver, solution.values
    index = indices(argument := [*_switches(solver.tree)][number], "constant")[-1]
    if not (own := [node for node in tables(argument) if index in indices(node, "constant")]):
        yield _Jump(solver, values, argument, index, [*range(len(values))])
        return
    batch = Batch(solver, own[0].children[0].index)
    members = batch.fold.members(values)
    column = int(np.argwhere(batch.fold.indices == index)[0, 1])
    argument = next(
        each for each in _switches(batch.fold.tree) if indices(each, "constant")[-1] == column
    )
    for label, part in batch.parts(values):
        positions = batch.fold.indices[label].tolist()
        yield _Jump(part, members[label].values, argument, column, positions)


@quietly
def _scan(jump: _Jump, stride: int) -> tuple[Floats, Floats, Floats]:
    """Puts the threshold into nearby gaps, and returns the constants, errors and gaps' widths."""
    solver, values, argument, index, _ = jump
    heights, slopes = evaluate_with_gradient(Expression(argument, values), solver.data.X)
    by_row = values[index] - heights / slopes[index]
    crossings = np.unique(by_row[np.isfinite(by_row)])
    gaps = np.searchsorted(crossings, values[index]) + stride * np.arange(-GAPS, GAPS + 1)
    gaps = gaps[(gaps > 0) & (gaps < len(crossings))]
    trials = np.tile(values, (len(gaps), 1))
    trials[:, index] = thresholds = (crossings[gaps - 1] + crossings[gaps]) / 2
    is_passed = (by_row > thresholds.min(initial=np.inf)) & (
        by_row < thresholds.max(initial=-np.inf)
    )
    return trials, _errors(solver, trials, is_passed), crossings[gaps] - crossings[gaps - 1]


def _errors(solver: Solver, trials: Floats, is_passed: Flags) -> Floats:
    """Refines the trials in place, and returns their errors.

    If they differ only on the few among many rows that the threshold passes, they are just
    measured, on those rows.
    """
    data = solver.data
    if len(data.y) > MANY_ROWS and solver.bounds is None and 0 < is_passed.mean() < 0.25:
        first, last = (solver.predict(trials[end], data) for end in (0, -1))
        if (first == last)[~is_passed].all():
            near, rest = data.take(is_passed), np.square(data.residuals(first)[~is_passed]).sum()
            errors = np.array([near.squared_error(solver.predict(each, near)) for each in trials])
            return np.asarray(rest + errors * (near.unit / data.unit) ** 2)
    return solver.refine_each(trials, 3, NEGLIGIBLE)
