"""Takes constants to the optimum of a written loss, which may have kinks.

The loss is smoothed over a width around each prediction, and Newton's method finds the optimum of
that. As the width shrinks to nothing, this optimum comes to the true one along a straight line.
"""

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .likelihood import Working
from .solver import AnySolver, Solution
from .written import Written

SHRINKING = 0.25  # of the width, in each stage
MOST_STAGES, MOST_STEPS = 30, 40
DAMPING = 0.01  # of the mean curvature at the first width; it is all that rows off a kink have
SETTLED = 0.01  # of the width


@quietly
def descended(solution: Solution, data: Dataset, loss: Written, precision: float) -> Solution:
    """To within so many standard errors."""
    solver, best = solution.solver, np.array(solution.values)
    predictions = solution.predict(data)
    if len(best) and loss.error(data, predictions) < np.inf:
        best = _descend(solver, best, data, loss, precision)
    values = (*best.tolist(),)
    view = loss.view(data, solver.predict(values, data))
    return solver.on(view).measure(values)._replace(remaining_gain=0)


def _descend(
    solver: AnySolver, start: Floats, data: Dataset, loss: Written, precision: float
) -> Floats:
    def predict(values: Floats) -> Floats:
        return solver.predict((*values.tolist(),), data)

    def error(values: Floats) -> float:
        return loss.error(data, predict(values))

    def onward(share: float) -> Floats:
        """Along the line of the last two optima."""
        values = path[-1] + share * (path[-1] - path[-2]) if len(path) > 2 else path[-1]
        values = values if solver.bounds is None else np.clip(values, *solver.bounds.T)
        return min(values, path[-1], key=error)

    path, calm, widths = [start], 0, loss.widths(data, predict(start))
    if data.is_exact(data.squared_error(predict(start))):
        return start
    pulls = loss.smoothed(data.y, predict(start), widths)[0]
    damping = DAMPING * (np.abs(pulls * widths).mean() or 1e-300) / widths / widths
    for stage in range(MOST_STAGES):
        width = widths * SHRINKING**stage
        path.append(_smoothed_optimum(solver, onward(SHRINKING), data, loss, width, damping))
        before, after = predict(path[-2]), predict(path[-1])
        moved = np.linalg.norm((after - before) / loss.widths(data, after))
        if (calm := calm + 1 if moved < precision else 0) == 2:
            break
    return min(*path, onward(SHRINKING / (1 - SHRINKING)), key=error)


def _smoothed_optimum(
    solver: AnySolver, values: Floats, data: Dataset, loss: Written, widths: Floats, damping: Floats
) -> Floats:
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    guard = solver.pole_guard(start := (*values.tolist(),), data.box)
    before = solver.predict(start, data)
    for _ in range(MOST_STEPS):
        pulls, bends = loss.smoothed(data.y, before, widths)
        bends = np.maximum(bends, 0) + damping
        if not np.isfinite(targets := before - pulls / bends).all():
            break
        near = solver.on(Working(bends, targets).applied_to(data))
        step = near.refine((*values.tolist(),), 1, 1e-15, guard).values - values
        # Smoothing hides at most this much of the loss.
        bar = loss.error(data, before) + weights @ (bends * widths * widths)
        for _ in range(MOST_STEPS):
            moves = solver.predict((*(values + step).tolist(),), data) - before
            share = _best_share(data, loss, before, moves, widths, weights)
            after = solver.predict((*(values + share * step).tolist(),), data)
            # Only a short step of a curved formula moves the predictions in proportion.
            is_straight = (
                np.linalg.norm(after - before - share * moves) <= share * np.linalg.norm(moves) / 10
            )
            if (is_straight or share == 1) and loss.error(data, after) <= bar:
                break
            step = step / 4
        else:
            break
        values, before, moved = values + share * step, after, np.abs(after - before)
        if not (moved > SETTLED * widths).any():
            break
    return values


def _best_share(
    data: Dataset, loss: Written, start: Floats, moves: Floats, widths: Floats, weights: Floats
) -> float:
    """Of a move in the predictions: where the smoothed loss stops falling."""
    from scipy.optimize import brentq

    def slope(share: float) -> float:
        return float(loss.smoothed(data.y, start + share * moves, widths)[0] @ (weights * moves))

    if not slope(1) > 0:
        return 1.0
    return float(brentq(slope, 0, 1, xtol=1e-15, rtol=1e-3, disp=False)) if slope(0) < 0 else 0.0
