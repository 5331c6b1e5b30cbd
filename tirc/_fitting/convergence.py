"""Finds the constants that have no finite optimum, so that their errors are infinite."""

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.columns import Flags
from .._data.dataset import Dataset
from .loss import Loss
from .solver import MOST_STEPS, NEGLIGIBLE, ROUGH_TOLERANCE, TOLERANCE, Solution
from .statistics import Statistics

VAGUE = 2  # an error of so many times its constant calls for a closer look
EXPECTED_NATS = (0.1, 1000)  # two errors from its optimum, a constant should cost 2 nats
FLAT = 0.02  # of the cost that its error implies, below which a move of a constant is free
NEARLY_ONE = 0.99  # two constants with this correlation move as one


@quietly
def unsettled(solution: Solution, statistics: Statistics) -> tuple[int, ...]:
    """Returns the constants that have not reached an optimum, or whose optimum is at infinity."""
    view, errors = solution.solver.data, statistics.errors
    has_noise = not view.is_exact(solution.error) and statistics.degrees_of_freedom > 0
    if not has_noise or np.isinf(errors).any():
        return ()
    if running := _running_off(solution, statistics):
        is_carried = np.abs(statistics.root.correlations(running)).max(axis=0) > NEARLY_ONE
        return tuple(np.flatnonzero(is_carried).tolist())
    if solution.remaining_gain <= max(NEGLIGIBLE, 0.1 / len(view.y)):
        return ()
    is_vague = errors > VAGUE * np.abs(solution.values)
    return tuple(np.flatnonzero(is_vague | ~is_vague.any()).tolist())


def _running_off(solution: Solution, statistics: Statistics) -> list[int]:
    """Returns the nonlinear constants whose error is large, and far from what moving them shows."""
    solver, values, errors = solution.solver, np.array(solution.values), statistics.errors
    if solver.bounds is not None or solution.unconstrained or not solver.is_dense:
        return []

    def nats(index: int, reach: float, steps: int, tolerance: float) -> float:
        """Returns the cost of moving one constant by so many errors, while the others follow."""
        moved = values + reach * statistics.root.correlations([index])[0] * errors
        rise = solver.holding(moved, [index]).refine(moved, steps, tolerance).error - solution.error
        return rise / (statistics.noise.scale / solver.data.unit) ** 2 / 2

    def is_as_expected(index: int) -> bool:
        least, most = EXPECTED_NATS
        return all(least < nats(index, reach, 30, ROUGH_TOLERANCE) < most for reach in (-2, 2))

    is_vague = solution.root.has_slope & (errors > VAGUE * np.abs(values))
    suspects = [i for i in solver.nonlinear if is_vague[i] and not is_as_expected(i)]
    # At a true optimum, however skewed, doubling or halving a constant costs something.
    reaches = ((i, share * values[i] / errors[i]) for i in suspects for share in (1, -0.5))
    is_free = any(nats(i, r, MOST_STEPS, TOLERANCE) < FLAT * r * r / 2 + 1e-7 for i, r in reaches)
    return suspects if is_free else []


@quietly
def diverging(solution: Solution, data: Dataset, predictions: Floats, loss: Loss) -> Flags:
    """Marks the constants that serve only to take some means to an end of their range."""
    count, is_saturated = len(solution.values), loss.saturated_rows(data, predictions)
    if is_saturated.all() or loss.is_separated(data, predictions):
        return np.ones(count, bool)
    if not (count and is_saturated.any()):
        return np.zeros(count, bool)
    solver = solution.solver
    rest = solver.on(solver.data.take(~is_saturated)).measure(solution.values)
    return rest.root.undetermined & solution.root.has_slope
