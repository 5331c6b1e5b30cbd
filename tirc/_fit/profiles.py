"""Limits of the constants from the profile likelihood: each is moved, and the others follow."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.table import Table
from .._formula.tree import Expression
from .assumptions import Assumptions
from .constants import Constants
from .driver import Fit, holding, open_bounds
from .finishing import finish, obeying, reweighted
from .groups import solver_for
from .uncertainty import Statistics

MOST_TRIALS = 40
PRECISION = 1e-4  # standard errors
FARTHEST = 1e6  # standard errors; an end beyond is open


def profile_limits(
    expression: Expression,
    constants: Constants,
    table: Table,
    assumptions: Assumptions,
    bounds: Mapping[str, Any],
    fixed: Mapping[str, float],
    quantile: float,
) -> dict[str, tuple[float, float]]:
    """The expression has the values of all groups."""
    likelihood, values, width = assumptions.likelihood, expression.values, len(constants.names)
    ends = holding(constants.bounds(bounds, {}), values, list(constants.numbers("fixed", fixed)))
    solver = solver_for(expression, constants.is_shared, table, ends)
    solver = solver.on(likelihood.view(table, solver.predict(values, table)))
    is_free = not (assumptions.requirements or likelihood.weights_follow_fit)
    finished = finish(
        solver.refine(values) if is_free else solver.measure(values), table, assumptions, False
    )
    if finished is None:
        raise ValueError("the formula has no value on some of these rows")
    fit = solver.on(likelihood.view(table, finished.predictions)).measure(finished.fit.values)
    profiler, found = Profiler(fit, table, assumptions, finished.statistics[0]), {}
    for name, places in constants.places().items():
        step = np.zeros(len(values))
        for group, index in (divmod(place, width) for place in places):
            own, block = finished.statistics[group], slice(group * width, (group + 1) * width)
            moves = own.correlations[index] * (len(places) == len(finished.statistics))
            moves[index] = 1
            step[block] = moves * np.where(own.undetermined, np.abs(values[block]) / 10, own.errors)
        found[name] = (
            profiler.limit(places, -step, quantile),
            profiler.limit(places, step, quantile),
        )
    return found


class Profiler:
    def __init__(
        self, fit: Fit, table: Table, assumptions: Assumptions, statistics: Statistics
    ) -> None:
        self.fit, self.table, self.assumptions = fit, table, assumptions
        self.best = fit.solver.predict(fit.values, table)
        self.unit = assumptions.likelihood.rise_unit(table, self.best, statistics.noise_model)

    @quietly
    def distance(self, places: Sequence[int], starts: Sequence[Floats]) -> tuple[float, Floats]:
        """In standard errors, by the rise of the loss once the other constants are refitted.

        The constant in these places is held as in the `starts`, of which the better one is taken.
        """
        likelihood, requirements = self.assumptions.likelihood, self.assumptions.requirements
        held = holding(self.fit.solver.bounds, tuple(starts[0].tolist()), list(places))
        solver = self.fit.solver.within(held)
        start = min(
            (solver.refine(tuple(own.tolist()), 0) for own in starts), key=lambda own: own.error
        )
        fit: Fit | None = solver.refine(start.values, 200, 1e-10)
        if fit and fit.error < math.inf:
            fit = reweighted(fit, self.table, likelihood, 1e-3)
            fit = obeying(fit, requirements, False)[0] if requirements else fit
        if not (fit and fit.error < math.inf):
            return math.inf, starts[0]
        rise = likelihood.rise(self.table, solver.predict(fit.values, self.table), self.best)
        distance = math.sqrt(max(rise, 0) / self.unit) if rise < math.inf else math.inf
        return distance, np.array(fit.values)

    @quietly
    def limit(self, places: Sequence[int], step: Floats, quantile: float) -> float:
        """Where the distance is the quantile. `step` moves all constants by one standard error."""
        place, bounds = places[0], self.fit.solver.bounds
        origin, size = self.fit.values[place], float(step[places[0]])
        end = float((open_bounds(len(step)) if bounds is None else bounds)[place, int(size > 0)])
        if not (size and self.unit):
            return origin
        room, inner, outer = (end - origin) / size, (0.0, 0.0), (math.inf, math.inf)
        values, direction, reach = np.array(self.fit.values), step, quantile
        for _ in range(MOST_TRIALS):
            reach = min(reach, room)
            starts = [values + (reach - inner[0]) * direction, values.copy()]
            for start in starts:
                start[list(places)] = end if reach == room else origin + reach * size
            distance, found = self.distance(places, starts)
            if abs(distance - quantile) < PRECISION:
                return origin + reach * quantile / distance * size
            if distance > quantile:
                outer = reach, distance
            elif reach == room or reach > FARTHEST:
                return end
            else:
                direction = (found - values) / (reach - inner[0])
                inner, values = (reach, distance), found
            reach = _next_reach(inner, outer, quantile)
            if outer[0] - inner[0] < PRECISION:
                break
        return origin + reach * size


def _next_reach(inner: tuple[float, float], outer: tuple[float, float], quantile: float) -> float:
    """From the (reach, distance) pairs on both sides of the limit."""
    if outer[0] == math.inf:
        ratio = quantile / max(inner[1], 1e-9)
        return inner[0] * min(ratio * ratio, 10) if inner[0] < 4 * quantile else inner[0] * 4
    share = (quantile - inner[1]) / (outer[1] - inner[1]) if outer[1] < 3 * quantile else 0.5
    return inner[0] + share * (outer[0] - inner[0])
