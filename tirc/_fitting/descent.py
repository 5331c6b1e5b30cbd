"""The one outer loop around least squares: reweigh, step, and back off until the objective falls.

Every loss, prior and constraint that least squares cannot express goes through `descend`. Each
only says what its next `Step` is. For most losses this is iteratively reweighted least squares.

A `RowLoss` may have kinks, so it is smoothed over a width around each prediction, and Newton's
method finds the optimum of that. As the width shrinks to nothing, this optimum comes to the true
one along a straight line.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import EPSILON, Dataset
from .loss import Loss, Working
from .row_losses import RowLoss
from .solver import Solution, Solver

MOST_ROUNDS = 80  # of a loop that calls least squares in each
MOST_HALVINGS = 10  # of one step
SHRINKING = 0.25  # of the width, in each stage
DAMPING = 0.01  # of the mean Hessian at the first width; it is all that rows off a kink have
SETTLED = 0.01  # of the width


class Step(NamedTuple):
    target: Floats  # the constants to go to
    rise: Callable[[Floats, Floats], float]  # of the objective, at some constants and predictions
    is_last: Callable[[Floats], bool]  # given the predictions after it


def descend(
    solver: Solver, values: Floats, data: Dataset, propose: Callable[[Floats, Floats], Step | None]
) -> Floats:
    """Takes the steps that `propose` makes from the constants and predictions, and returns the end.

    A step is halved until it does not raise its objective.
    """
    predictions = solver.predict(values, data)
    for _ in range(MOST_ROUNDS):
        if not (step := propose(values, predictions)):
            break
        target = step.target
        for _ in range(MOST_HALVINGS):
            predictions = solver.predict(target, data)
            if np.isfinite(predictions).all() and not step.rise(target, predictions) > 0:
                break
            target = (values + target) / 2
        else:
            break
        values = target
        if step.is_last(predictions):
            break
    return values


@quietly
def under_loss(
    solution: Solution,
    data: Dataset,
    loss: Loss,
    precision: float,
    obey: Callable[[Solution], Solution | None] | None = None,
) -> Solution:
    """Moves a solution to the loss's optimum, to within so many standard errors.

    `obey` moves the end of each step to where the constraints hold.
    """
    solver, values = solution.solver, np.array(solution.values)
    if not (loss.weights_follow_fit and len(values)):
        return solution

    def propose(values: Floats, before: Floats) -> Step | None:
        near = solver.on(view := loss.view(data, before))
        guard = None if obey else near.pole_guard(values, data.box)
        trial = obey(near.refine(values)) if obey else near.refine(values, 2, 1e-15, guard)
        if not trial:
            return None
        target, least = np.array(trial.values), precision**2 * trial.error / len(data.y)

        def rise(values: Floats, after: Floats) -> float:
            # Only the whole step is known to obey.
            return np.inf if obey and values is not target else loss.rise(data, after, before)

        def is_last(after: Floats) -> bool:
            moved = np.square(view.residuals(after) - view.residuals(before)).sum()
            return not moved > least + view.rounding or loss.is_separated(data, after)

        return Step(target, rise, is_last)

    if isinstance(loss, RowLoss) and not obey:
        values = _through_widths(solver, values, data, loss, precision)
    else:
        values = descend(solver, values, data, propose)
    found = solver.on(loss.view(data, solver.predict(values, data))).measure(values)
    return found if loss.is_likelihood else found._replace(remaining_gain=0)


def _through_widths(
    solver: Solver, start: Floats, data: Dataset, loss: RowLoss, precision: float
) -> Floats:
    """Follows the smoothed loss's optimum as the width shrinks, and returns where it ends."""
    predict = partial(solver.predict, data=data)

    def error(values: Floats) -> float:
        return loss.error(data, predict(values))

    def onward(share: float) -> Floats:
        """Goes on along the line of the last two optima, if that is any better."""
        values = path[-1] + share * (path[-1] - path[-2]) if len(path) > 2 else path[-1]
        values = values if solver.bounds is None else np.clip(values, *solver.bounds.T)
        return min(values, path[-1], key=error)

    if error(start) == np.inf or data.is_exact(data.squared_error(predict(start))):
        return start
    path, calm, widths = [start], 0, loss.widths(data, predict(start))
    gradients = loss.smoothed(data.y, predict(start), widths)[0]
    damping = DAMPING * (np.abs(gradients * widths).mean() or 1e-300) / widths / widths
    while calm < 2 and (widths > EPSILON * data.unit).any():
        path.append(_smoothed_optimum(solver, onward(SHRINKING), data, loss, widths, damping))
        before, after = predict(path[-2]), predict(path[-1])
        moved = np.linalg.norm((after - before) / loss.widths(data, after))
        calm = 0 if moved >= precision else calm + 1
        widths = widths * SHRINKING
    return min(*path, onward(SHRINKING / (1 - SHRINKING)), key=error)


def _smoothed_optimum(
    solver: Solver, start: Floats, data: Dataset, loss: RowLoss, widths: Floats, damping: Floats
) -> Floats:
    """Descends the smoothed loss. Each step follows Newton's direction as far as that falls."""
    from scipy.optimize import brentq

    def propose(values: Floats, before: Floats) -> Step | None:
        gradients, hessians = loss.smoothed(data.y, before, widths)
        hessians = np.maximum(hessians, 0) + damping
        if not np.isfinite(targets := before - gradients / hessians).all():
            return None
        near = solver.on(Working(hessians, targets).applied_to(data))
        step = near.refine(values, 1, 1e-15, solver.pole_guard(values, data.box)).values - values
        # A short step gives the direction in which the predictions set out.
        moves = (solver.predict(values + step * SETTLED, data) - before) / SETTLED

        def slope(share: float) -> float:
            gradients = loss.smoothed(data.y, before + share * moves, widths)[0]
            return float(gradients @ (data.row_weights * moves))

        if not slope(0) < 0:
            return None
        share = brentq(slope, 0, 1, xtol=1e-15, rtol=1e-3, disp=False) if slope(1) > 0 else 1.0
        # Smoothing hides at most this much of the loss.
        bar = loss.error(data, before) + data.row_weights @ (hessians * widths * widths)
        return Step(
            values + share * step,
            lambda _, after: loss.error(data, after) - bar,
            lambda after: not (np.abs(after - before) > SETTLED * widths).any(),
        )

    return descend(solver, start, data, propose)
