"""The fit of one given formula under the user's assumptions, as `fit` and `refit` ask for it."""

import math
from collections.abc import Callable

import numpy as np

from .._data.table import Table
from .assumptions import Assumptions
from .driver import Fit, Solver, Values
from .finishing import Finished, finish
from .optimum import Optimum, search_within


def solve(
    least_squares: Callable[[Table], Optimum],
    table: Table,
    assumptions: Assumptions,
    start: Values | None = None,
) -> tuple[Finished, Optimum]:
    """`least_squares` gives the formula's best fit to the table with some weights."""
    likelihood = assumptions.likelihood
    optimum = least_squares(likelihood.first_view(table))
    fit = optimum.fit
    check_finite(fit)
    found = finish(fit, table, assumptions, needs_proof=False)
    others: list[Fit | None] = []
    if likelihood.weights_follow_fit:
        # The first weights may have led to the wrong optimum, so look again with better ones.
        predictions = found.predictions if found else fit.solver.predict(fit.values, table)
        working = likelihood.working(table, predictions)
        view = likelihood.view(table, predictions)
        if working and working.targets is None:
            view = working.applied_to(table)
        others.append(least_squares(view).fit)
    if (
        assumptions.requirements
        and isinstance(fit.solver, Solver)
        and (not found or found.free_predictions is not None)
    ):
        others.append(search_within(fit.solver, assumptions.requirements.compiled()))
    if start is not None and (others or not found):
        others.append(fit.solver.measure(start))
    for other in others:
        rival = other and finish(other, table, assumptions, needs_proof=False)
        if rival and (not found or rival.score > found.score + 1e-7 * (1 - found.score)):
            free = found and found.free_predictions
            found = rival if free is None else rival._replace(free_predictions=free)
    if not found:
        aim = assumptions.constraints_text or f'loss="{likelihood.name}"'
        raise ValueError(f"no constants were found with which the formula obeys {aim}")
    return found, optimum


def check_finite(fit: Fit) -> None:
    if fit.error == math.inf:
        undefined = ~np.isfinite(fit.solver.predict(fit.values, fit.solver.table))
        raise ValueError(
            f"no constants were found with which the formula has a value on every row; with the "
            f"last ones tried it has none on {undefined.sum()} of {len(undefined)} rows"
        )
