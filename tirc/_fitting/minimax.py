"""Fits constants for the least *worst error*: the largest by which any row is missed.

Each step solves that problem for the linearised formula, which is a linear program. The compiled
fitter then moves the constants to the predictions that the program asks for.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._data.limits import JUDGED_ROWS
from .._expr.evaluation import evaluate_with_gradient
from .._expr.tree import Expression
from .descent import Step, descend
from .jacobian import SINGULAR
from .loss import Loss
from .residuals import unit_rows
from .solver import NEGLIGIBLE, Solution, Solver, Values

LEAST_GAIN = 1e-4  # of the worst error, for a further step


@quietly
def least_worst(
    solution: Solution, data: Dataset, loss: Loss, obeys: Callable[[Expression], bool]
) -> Values:
    """Returns the constants with the least worst error near a solution's, among those that obey.

    A sample of the rows is fitted first, and as many of the worst join it in each round.
    """
    values, count = np.array(solution.values), len(data.y)
    rows = np.random.default_rng(0).permutation(count)[:JUDGED_ROWS]
    while len(values):
        values = _levelled(solution.solver, values, data.take(np.sort(rows)), loss, obeys)
        misses = loss.misses(data, solution.solver.predict(values, data))
        worse = np.flatnonzero(misses > misses[rows].max() * (1 + LEAST_GAIN) + NEGLIGIBLE**2)
        if not len(worse):
            break
        rows = np.append(rows, worse[np.argsort(-misses[worse])[:JUDGED_ROWS]])
    return tuple(values.tolist())


def _levelled(
    solver: Solver, start: Floats, data: Dataset, loss: Loss, obeys: Callable[[Expression], bool]
) -> Floats:
    """Takes steps on these rows until the worst error no longer falls."""
    sizes = loss.miss_units(data)
    view = Dataset(data.X, data.y, schema=data.schema).with_deviations(sizes)

    def propose(values: Floats, before: Floats) -> Step | None:
        slopes = evaluate_with_gradient(Expression(solver.tree, (*values,)), data.X)[1] / sizes
        worst = loss.misses(data, before).max()
        if not (0 < worst < np.inf and np.isfinite(slopes).all()):
            return None
        moves = closest_in_span(slopes, (data.y - before) / sizes / worst) * worst * sizes
        near = Solver(solver.blank, replace(view, y=before + moves), solver.bounds)
        target = near.refine(values, 3, NEGLIGIBLE, near.pole_guard(values, data.box)).values

        def rise(values: Floats, after: Floats) -> float:
            found = float(loss.misses(data, after).max() - worst)
            return found if found > 0 or obeys(Expression(solver.tree, (*values,))) else np.inf

        def is_last(after: Floats) -> bool:
            return bool(loss.misses(data, after).max() > worst * (1 - LEAST_GAIN))

        return Step(np.array(target), rise, is_last)

    return descend(solver, start, data, propose)


def closest_in_span(slopes: Floats, targets: Floats) -> Floats:
    """Returns the mix of the slopes' rows whose largest distance from the targets is least.

    The targets lie within ±1. It is a primal-dual interior-point method, which also keeps a
    coefficient that the worst rows leave open, such as another group's, away from its limits.
    """
    _, lengths, basis = np.linalg.svd(unit_rows(slopes), full_matrices=False)
    basis = basis[lengths > SINGULAR * lengths[0]]
    # The unknowns are the coefficients and the distance. Each row bounds that from either side.
    sides = np.vstack([np.hstack([basis, -basis]), np.ones(2 * len(targets))])
    cost = np.eye(len(sides))[-1]
    point, slacks = 2 * cost, 2 - np.append(targets, -targets)
    duals = np.full(len(slacks), 1 / len(slacks))
    for _ in range(100):
        if (gap := slacks @ duals) < NEGLIGIBLE:
            break
        aims, stiffness = 0.1 * gap / len(slacks) / slacks, duals / slacks
        try:
            step = np.linalg.solve(sides * stiffness @ sides.T, sides @ aims - cost)
        except np.linalg.LinAlgError:  # it is as near to a degenerate optimum as rounding allows
            break
        slack_step = step @ sides
        dual_step = aims - duals - stiffness * slack_step
        share = 0.99 / max((-slack_step / slacks).max(), 0.99)
        point, slacks = point + share * step, slacks + share * slack_step
        duals = duals + 0.99 / max((-dual_step / duals).max(), 0.99) * dual_step
    return np.asarray(point[:-1] @ basis)
