"""Locates the threshold of a step, which has no gradient, by scanning the gaps between rows."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.columns import Flags
from .._data.limits import SKETCHED_ROWS
from .._expr import tree as trees
from .._expr.definitions import expanded, is_defined
from .._expr.evaluation import evaluate, evaluate_with_gradient
from .._expr.tree import Expression, Node, indices, nodes, tables
from .batch import Batch
from .solver import (
    MANY_ROWS,
    MOST_PROBED,
    MOST_STEPS,
    NEGLIGIBLE,
    ROUGH_TOLERANCE,
    Solution,
    Solver,
    Values,
)

GAPS = 64  # between rows, that one scan tries on each side
WIDTHS = 3.0 ** -np.arange(1, 8)  # of a smooth step, as shares of its argument's spread
DRAWS = 100  # for each constant


class _Jump(NamedTuple):
    """One threshold, in the whole formula or in that of one label."""

    solver: Solver
    values: Values
    argument: Node  # of its step
    index: int  # type: ignore[assignment]
    positions: list[int]  # of these values among the whole formula's, or −1


@quietly
def with_located_jumps(solution: Solution, steps: int = MOST_STEPS) -> Solution:
    """Moves each threshold to the middle of the gap between rows where it fits best.

    Each refit takes at most so many `steps`.
    """
    if solution.solver.is_dense:
        solution = min([solution, *_through_smooth_steps(solution)], key=lambda each: each.error)
    for argument in switches_in(solution.solver.tree):
        values = np.append(solution.values, 0)
        for jump in _jumps(solution, argument):
            found, stride = jump.solver.measure(jump.values), 1 + len(jump.solver.data.y) // GAPS
            while stride:
                trials, errors, _ = _scan(jump._replace(values=found.values), stride)
                slack = found.error * 1e-9 + jump.solver.data.rounding
                if (gain := found.error - errors.min(initial=np.inf)) >= -slack:
                    # Within its own gap a threshold is only centred, which moves nothing else.
                    found = jump.solver.refine(trials[errors.argmin()], steps * int(gain > slack))
                stride = 0 if stride == 1 else max(stride // 16, 1)
            values[jump.positions] = found.values
        solution = solution.solver.refine(values[:-1], steps)
    return solution


@quietly
def jump_errors(solution: Solution, noise: float) -> dict[int, float]:
    """Returns each threshold's standard error by its index, from the likelihoods of nearby gaps."""
    found: dict[int, float] = {}
    for argument in switches_in(solution.solver.tree):
        for jump in _jumps(solution, argument):
            if (index := jump.positions[jump.index]) < 0 or solution.root.has_slope[index]:
                continue
            variance = max((noise / jump.solver.data.unit) ** 2, 1e-300)
            if joint := _joint_errors(jump, solution.root.has_slope, variance):
                found |= joint
                continue
            trials, errors, widths = _scan(jump, 1)
            if len(errors):
                chances = widths * np.exp((errors.min() - errors) / variance / 2)
                squares = (trials[:, jump.index] - jump.values[jump.index]) ** 2 + widths**2 / 12
                found[index] = math.sqrt(np.average(squares, weights=chances))
    return {index: error for index, error in found.items() if error > 0}


def _joint_errors(jump: _Jump, has_slope: Flags, variance: float) -> dict[int, float]:
    """Returns the errors of several constants that place one step, as those of a pulse train do.

    It returns none if they can make up for each other, as in step(a*x - b).
    """
    solver, values, argument, _, positions = jump
    data, every = solver.data, sorted({*indices(argument, "constant")})
    own = [index for index in every if positions[index] >= 0 and not has_slope[positions[index]]]
    if not 1 < len(own) <= MOST_PROBED:
        return {}
    heights, slopes = evaluate_with_gradient(Expression(argument, values), data.X)
    # Only the rows near the step's edges may change sides.
    near = np.argsort(np.abs(heights))[:SKETCHED_ROWS]
    heights, slopes = heights[near], slopes[own][:, near]
    table = np.vstack([slopes, heights])
    table /= np.linalg.norm(table, axis=1, keepdims=True)
    if not np.isfinite(table).all() or np.linalg.matrix_rank(table, NEGLIGIBLE) <= len(own):
        return {}
    step, tree = Node("step", (expanded(argument),)), expanded(solver.tree)
    sides = (trees.substituted(tree, {step: trees.number(side)}) for side in (0, 1))
    off, on = (data.residuals(evaluate(Expression(each, values), data.X))[near] for each in sides)
    moves = _drawn_moves(heights, slopes, (on**2 - off**2) / 2, variance)
    errors = np.sqrt(np.mean(moves**2, axis=0))
    return {positions[index]: float(error) for index, error in zip(own, errors, strict=True)}


def _drawn_moves(heights: Floats, slopes: Floats, costs: Floats, variance: float) -> Floats:
    """Draws changes of a step's constants by their likelihood, each along a random line.

    A row has its cost while its height, which is taken as linear in the constants, is positive.
    """
    rng, moves = np.random.default_rng(0), [np.zeros(len(slopes))]
    axes = np.linalg.inv(np.linalg.qr(slopes.T, mode="r"))
    for direction in rng.normal(size=(DRAWS * len(slopes), len(slopes))) @ axes.T:
        rates = direction @ slopes
        crossings = -(heights + moves[-1] @ slopes) / rates
        order = np.argsort(crossings)
        order = order[np.isfinite(crossings[order])]
        errors, widths = np.cumsum((costs * np.sign(rates))[order[:-1]]), np.diff(crossings[order])
        errors[widths == 0] = np.inf  # no step can part rows that tie
        chances = widths * np.exp((errors.min() - errors) / variance)
        shares = np.append(0, np.cumsum(chances)) / chances.sum()
        moves.append(moves[-1] + direction * np.interp(rng.random(), shares, crossings[order]))
    return np.array(moves)


def _through_smooth_steps(solution: Solution) -> Iterator[Solution]:
    """Yields the solutions that ever steeper sigmoids lead to, in place of the steps.

    A scan moves one constant, while a sigmoid's gradient moves all of an argument's together.
    """
    solver, values = solution.solver, solution.values
    switches = [expanded(argument) for argument in switches_in(solver.tree)]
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


@lru_cache(maxsize=64)  # every fit asks, and few formulas have any
def switches_in(tree: Node) -> tuple[Node, ...]:
    """Returns the argument of each step that has a constant. The last one is its threshold."""
    found: list[Node] = []
    for node in nodes(tree):
        if node.kind == "step" and indices(node, "constant"):
            found.append(node.children[0])
        elif is_defined(node.kind) and "step" in node.kind:
            found += switches_in(expanded(node))
    return (*found,)


def _jumps(solution: Solution, argument: Node) -> Iterator[_Jump]:
    """Yields the threshold of one switch; or if that is a table, each label's."""
    solver, values = solution.solver, solution.values
    index = indices(argument, "constant")[-1]
    if not (own := [node for node in tables(argument) if index in indices(node, "constant")]):
        yield _Jump(solver, values, argument, index, [*range(len(values))])
        return
    batch = Batch(solver, own[0].children[0].index)
    members = batch.fold.members(values)
    column = int(np.argwhere(batch.fold.indices == index)[0, 1])
    switches = switches_in(batch.fold.tree)
    argument = next(each for each in switches if indices(each, "constant")[-1] == column)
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
    trials[:, index] = (crossings[gaps - 1] + crossings[gaps]) / 2
    if len((data := solver.data).y) > MANY_ROWS and solver.bounds is None:
        # A sample has already found the other constants, so they are held.
        errors = np.array([data.squared_error(solver.predict(each, data)) for each in trials])
    else:
        errors = solver.refine_each(trials, 3, NEGLIGIBLE)
    return trials, errors, crossings[gaps] - crossings[gaps - 1]
