"""From a fit by least squares to the fit under the user's assumptions, and its statistics."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.arrays import quietly
from .._data.table import Table
from .._formula.compiling import evaluate
from .._formula.tree import Expression
from .assumptions import Assumptions
from .constrained import constrained
from .driver import Fit, Solver, squared_error
from .losses import HUBER_BEND, SQUARED, standardised
from .uncertainty import Statistics, statistics_of

MOST_REWEIGHTINGS = 40
SETTLED = 1e-4  # standard errors, by which a reweighting moves the constants


class Finished(NamedTuple):
    expression: Expression
    statistics: Statistics | None  # its root has a column for each constant of the expression
    r2: float
    score: float  # 1, less the loss as a share of that of the best constant; R² for squared errors
    may_be_undetermined: bool = False


@quietly
def finish(fit: Fit, table: Table, assumptions: Assumptions) -> Finished | None:
    """`fit` is on the loss's first view of the table. None if it cannot meet the constraints."""
    loss, view = assumptions.loss, table
    if loss is not SQUARED and fit.error < math.inf:
        fit, view = _reweighted(fit, table, assumptions)
    if assumptions.requirements:
        found = fit.error < math.inf and constrained(
            fit, Solver(fit.expression, view), assumptions.requirements
        )
        if not found:
            return None
        fit = found
    error = squared_error(fit.expression, table)
    r2 = 1 - table.relative_error(error)
    if error == math.inf:
        return Finished(fit.expression, None, r2, r2)
    statistics = statistics_of(fit.jacobian_root, error, table)
    if assumptions.sigma:
        chi = math.sqrt(error) * table.unit / assumptions.sigma
        scale = assumptions.sigma / statistics.noise if statistics.noise else 1.0
        typical = statistics.new_row_noise * scale if statistics.noise else assumptions.sigma
        statistics = replace(
            statistics,
            noise=assumptions.sigma,
            new_row_noise=typical,
            chi_squared=min(chi * chi, 1e300),
        )
    if loss is SQUARED:
        return Finished(fit.expression, statistics, r2, r2)
    predictions = evaluate(fit.expression, table.X)
    level = np.full(len(table.y), table.mean if loss.name == "relative" else np.median(table.y))
    own, plain = (loss.error(table, values) for values in (predictions, level))
    describe = _relative_statistics if loss.name == "relative" else _huber_statistics
    statistics = describe(statistics, fit, table, view)
    return Finished(fit.expression, statistics, r2, 1 - own / plain if plain else r2)


def _reweighted(fit: Fit, table: Table, assumptions: Assumptions) -> tuple[Fit, Table]:
    view = table
    for _ in range(MOST_REWEIGHTINGS):
        before = fit.expression
        view = assumptions.loss.view(table, evaluate(before, table.X))
        solver = Solver(before, view)
        guard = solver.pole_guard(before.values, table.box)
        fit = solver.refine(before.values, 10, 1e-10, guard)
        moved = (fit.jacobian_root * np.subtract(fit.expression.values, before.values)).sum(axis=1)
        if (
            not np.square(moved / table.unit).sum()
            > SETTLED**2 * fit.error / len(table.y) + view.rounding
        ):
            break
    return fit, view


def _relative_statistics(plain: Statistics, fit: Fit, table: Table, view: Table) -> Statistics:
    own = statistics_of(fit.jacobian_root, fit.error, view)
    sizes = np.abs(evaluate(fit.expression, table.X))
    deviations = own.noise / (1 if view.root_weights is None else view.root_weights)
    share = float(np.sqrt(np.mean(np.square(deviations / np.maximum(sizes, 1e-300)))))
    return replace(own, rmse=plain.rmse, new_row_noise=min(share, 1e300), loss="relative")


def _huber_statistics(plain: Statistics, fit: Fit, table: Table, view: Table) -> Statistics:
    """Huber's sandwich estimate, on the user's own weights."""
    own = statistics_of(
        Solver(fit.expression, table).measure(fit.expression.values).jacobian_root, fit.error, table
    )
    residuals, scale = standardised(table, evaluate(fit.expression, table.X))
    influences = np.square(np.clip(residuals, -HUBER_BEND, HUBER_BEND)).sum()
    inside = np.mean(np.abs(residuals) < HUBER_BEND)
    noise = (
        scale * table.unit * math.sqrt(influences / max(own.degrees_of_freedom, 1)) / float(inside)
    )
    typical = noise * own.new_row_noise / own.noise if own.noise else 0.0
    return replace(
        own,
        rmse=plain.rmse,
        noise=noise,
        new_row_noise=typical,
        chi_squared=plain.chi_squared,
        loss="huber",
    )
