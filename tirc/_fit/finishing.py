"""From a fit by least squares to the fit under the user's assumptions, and its statistics."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.table import Table
from .._formula.tree import Expression, indices
from .._score.gaussian import Likelihood
from .assumptions import Assumptions, Requirements
from .constrained import constrained
from .driver import Fit
from .jumps import with_jump_errors
from .proofs import is_proved, seems_to_obey
from .uncertainty import Statistics, as_rows, text_tolerance

MOST_REWEIGHTINGS, MOST_HALVINGS = 80, 10
PRECISION = 1e-6  # standard errors, by which the last reweighting moves the constants


class Finished(NamedTuple):
    fit: Fit
    statistics: tuple[Statistics, ...]  # for each group, with a column for each of the constants
    predictions: Floats
    r2: float
    score: float  # 1, less the loss as a share of that of the best constant; R² for squared errors
    is_proved: bool  # to obey the constraints
    free_predictions: Floats | None  # without the constraints, if those moved the constants


@quietly
def finish(
    fit: Fit,
    table: Table,
    assumptions: Assumptions,
    needs_proof: bool = True,
    precision: float = PRECISION,
) -> Finished | None:
    """`fit` is on the likelihood's first view. None if it has no value, or breaks a constraint."""
    likelihood, free_predictions, proved = assumptions.likelihood, None, True
    if fit.error == math.inf:
        return None
    fit = reweighted(fit, table, likelihood, precision)
    if assumptions.requirements:
        held, proved = obeying(fit, assumptions.requirements, needs_proof)
        if held is None:
            return None
        free_predictions, fit = None if held is fit else fit.solver.predict(fit.values, table), held
    predictions = fit.solver.predict(fit.values, table)
    r2, score = scores(table, predictions, likelihood)
    if score == -math.inf:
        return None
    if likelihood.weights_follow_fit:
        solver = fit.solver.on(likelihood.information_view(table, predictions))
        fit = solver.measure(fit.values)._replace(remaining_gain=fit.remaining_gain)
    statistics = _statistics(fit, table, predictions, likelihood)
    return Finished(fit, statistics, predictions, r2, score, proved, free_predictions)


def scores(table: Table, predictions: Floats, likelihood: Likelihood) -> tuple[float, float]:
    """R², and its like under the likelihood."""
    r2 = 1 - table.relative_error(table.squared_error(predictions))
    if r2 == -math.inf or not np.isfinite(predictions).all():
        return -math.inf, -math.inf
    if not likelihood.weights_follow_fit:
        return r2, r2
    plain = likelihood.error(table, np.full(len(table.y), likelihood.level(table)))
    return r2, 1 - likelihood.error(table, predictions) / plain if plain else r2


@quietly
def reweighted(fit: Fit, table: Table, likelihood: Likelihood, precision: float = PRECISION) -> Fit:
    """Steps under weights that follow the fit, each cut back until it lowers the loss itself."""
    if not likelihood.weights_follow_fit:
        return fit
    before = fit.solver.predict(fit.values, table)
    for _ in range(MOST_REWEIGHTINGS):
        solver, start = fit.solver.on(likelihood.view(table, before)), np.array(fit.values)
        trial = solver.refine(fit.values, 2, 1e-15, solver.pole_guard(fit.values, table.box))
        for _ in range(MOST_HALVINGS):
            after = solver.predict(trial.values, table)
            if np.isfinite(after).all() and not likelihood.rise(table, after, before) > 0:
                break
            trial = solver.measure(tuple(((start + trial.values) / 2).tolist()))
        else:
            return solver.measure(fit.values)._replace(remaining_gain=0)
        view = solver.table
        moved = float(np.square(view.residuals(after) - view.residuals(before)).sum())
        fit, before = trial, after
        is_moving = moved > precision**2 * fit.error / len(table.y) + view.rounding
        if not is_moving or likelihood.is_separated(table, after):
            break
    return fit


def obeying(fit: Fit, requirements: Requirements, needs_proof: bool) -> tuple[Fit | None, bool]:
    """The fit itself if it obeys, or else the best that does; and whether that was proved."""
    values: list[float] = []
    proved = True
    for solver, own in fit.solver.curves(fit.values):
        expression = Expression(solver.tree, own)
        if is_proved(expression, requirements):
            values += own
        elif not needs_proof and seems_to_obey(expression, requirements):
            values, proved = [*values, *own], False
        elif (held := constrained(solver, own, requirements)) is not None:
            values += held
        else:
            return None, False
    if tuple(values) == fit.values:
        return fit, proved
    return fit.solver.measure(tuple(values))._replace(remaining_gain=0), proved


def _statistics(
    fit: Fit, table: Table, predictions: Floats, likelihood: Likelihood
) -> tuple[Statistics, ...]:
    rows, view = len(table.y), fit.solver.table
    degrees = rows - fit.solver.rank(fit)
    noise = likelihood.noise(table, predictions, degrees)
    roots = with_jump_errors(fit, noise.scale)
    if len(roots) > roots.shape[-1] and roots.ndim == 2:
        degrees -= len(roots) - roots.shape[-1]  # for each jump
        noise = likelihood.noise(table, predictions, degrees)
    error, used = table.squared_error(predictions), indices(fit.solver.tree, "column")
    has_bars = table.is_absolute and not likelihood.size_option
    weight = rows if table.weights is None else table.weights.sum()
    common = Statistics(
        jacobian_root=(),
        rows=rows,
        rmse=math.sqrt(error / weight) * table.unit,
        noise=noise.scale,
        new_row_noise=noise.new_row,
        text_tolerance=text_tolerance(fit.error, view),
        loss=likelihood.name,
        chi_squared=table.chi_squared(error) if has_bars else None,
        degrees_of_freedom=degrees,
        is_noise_known=noise.is_known,
        sse=likelihood.sse(table, predictions),
        dispersion=noise.dispersion,
        nats=likelihood.nats(table, predictions),
        is_weighted=table.weights is not None,
        span=tuple(table.box[used[0]].tolist()) if len(used) == 1 else None,
    )
    return tuple(
        replace(common, jacobian_root=as_rows(root))
        for root in (roots if roots.ndim == 3 else [roots])
    )
