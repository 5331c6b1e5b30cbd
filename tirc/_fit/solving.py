"""The fit of one given formula under the user's assumptions, as `fit` and `refit` ask for it."""

import math
import warnings
from collections.abc import Callable

import numpy as np

from .._data.table import Table
from .._formula.compiling import evaluate
from .assumptions import Assumptions
from .driver import Fit
from .finishing import Finished, finish
from .optimum import SETTLED, search_within

CLEARLY_INDEPENDENT = 1e-5  # above this, working out the errors can wait until they are wanted


def solve(
    least_squares: Callable[[Table], Fit], table: Table, assumptions: Assumptions
) -> Finished:
    """`least_squares` gives the formula's best fit to the table with some weights."""
    view = assumptions.loss.first_view(table)
    fit = least_squares(view)
    check_finite(fit, table)
    finished = finish(fit, table, assumptions)
    if finished and assumptions.loss.name == "huber":
        # Outliers may have led to the wrong optimum, so look again without them.
        factors = assumptions.loss.search_factors(table, evaluate(finished.expression, table.X))
        second = least_squares(table if factors is None else table.reweighted(factors))
        again = finish(second, table, assumptions)
        fit, finished = (
            (second, again) if again and again.score > finished.score else (fit, finished)
        )
    if not finished and assumptions.requirements:
        within = search_within(fit.expression, view, assumptions.requirements.compiled())
        finished = within and finish(within, table, assumptions)
    elif fit.remaining_gain > max(SETTLED, 0.1 / len(table.y)) and not view.is_exact(fit.error):
        warnings.warn(
            "the fit stopped short of an optimum, so its errors do not hold; a constant may "
            "be running off to zero or infinity, which calls for a simpler formula",
            stacklevel=4,
        )
    if not finished:
        raise ValueError(
            f"no constants were found with which the formula obeys {assumptions.constraints_text}"
        )
    may_lack = fit.independence < CLEARLY_INDEPENDENT or len(table.y) <= len(fit.expression.values)
    return finished._replace(may_be_undetermined=may_lack)


def check_finite(fit: Fit, table: Table) -> None:
    if fit.error == math.inf:
        undefined = ~np.isfinite(evaluate(fit.expression, table.X))
        raise ValueError(
            f"no constants were found with which the formula has a value on every row; with the "
            f"last ones tried it has none on {undefined.sum()} of {len(undefined)} rows"
        )
