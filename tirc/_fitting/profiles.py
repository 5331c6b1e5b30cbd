"""Limits of the constants from the profile likelihood: each is moved, and the others follow."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.evaluation import linear_constants
from .assumptions import Assumptions
from .descent import under_loss
from .estimation import obeying, recorded, under_assumptions
from .fit import Fit
from .groups import solver_for
from .sharing import FEW_GROUPS
from .solver import Solution, Solver, Values, holding, open_bounds
from .statistics import Statistics, as_rows
from .tables import without_held_labels

MOST_TRIALS = 80
PROFILE_PRECISION = 1e-4  # standard errors
OPEN_END = 1e6  # standard errors; an end is open if the loss has stopped rising there


def profile_limits(
    fit: Fit, data: Dataset, assumptions: Assumptions, quantile: float
) -> dict[str, tuple[float, float]]:
    found = {name: (value, value) for name, value in fit.by_name(fit.values).items()}
    fit = without_held_labels(fit)
    loss, values, width = assumptions.loss, fit.values, len(fit.names)
    bounds, fixed = (  # a constant that is fixed in all groups has become a number
        {n: v for n, v in fit.options.get(option, {}).items() if n in known}
        for option, known in (("bounds", {*fit.places, *fit.titles}), ("fixed", fit.places))
    )
    held = list(fit.constants.numbers("fixed", fixed))
    ends = holding(fit.constants.bounds(bounds, {}), values, held)
    solver = solver_for(fit.expression, fit.is_shared, data, ends)
    solver = solver.on(loss.view(data, solver.predict(values, data)))
    is_free = not (assumptions.requirements or loss.weights_follow_fit)
    start = solver.refine(values) if is_free else solver.measure(values)
    if (best := under_assumptions(start, data, assumptions, needs_proof=False)) is None:
        raise ValueError("the formula has no value on some of these rows")
    statistics = recorded(replace(fit, tir=None), best, data, assumptions).statistics_by_group
    best = solver.on(loss.view(data, best.predict(data))).measure(best.values)
    profiler = Profiler(best, data, assumptions, statistics[0])
    curves = [*best.solver.curves(best.values)] if len(statistics) > FEW_GROUPS else []
    for name, places in fit.places.items():
        if curves and len(places) == 1:
            group, index = divmod(places[0], width)
            rows, errors = data.by_group[group], statistics[group]
            found[name] = _within_group(*curves[group], index, rows, assumptions, errors, quantile)
            continue
        step = np.zeros(len(values))
        for group, index in (divmod(place, width) for place in places):
            each, block = statistics[group], slice(group * width, (group + 1) * width)
            moves = each.correlations[index] * (len(places) == len(statistics))
            moves[index] = 1
            step[block] = moves * _scales(each, values[block], linear_constants(fit.tree))
        found[name] = (
            profiler.limit(places, -step, quantile),
            profiler.limit(places, step, quantile),
        )
    return found


def _within_group(
    solver: Solver,
    values: Values,
    index: int,
    rows: Dataset,
    assumptions: Assumptions,
    statistics: Statistics,
    quantile: float,
) -> tuple[float, float]:
    """Many groups pin the shared constants down, so one group's own rows give its profile.

    The shared ones are held, and the limits widen by what they add to the linear error.
    """
    own = np.ones(len(values), bool) if solver.bounds is None else np.diff(solver.bounds)[:, 0] > 0
    alone = replace(statistics, jacobian_root=as_rows(np.array(statistics.jacobian_root) * own))
    widening = statistics.linear_errors[index] / (alone.linear_errors[index] or math.inf)
    step = alone.correlations[index] * _scales(statistics, values, solver.linear) * own
    step[index] = _scales(statistics, values, solver.linear)[index]
    profiler = Profiler(solver.measure(values), rows, assumptions, statistics)
    reach = quantile * max(float(widening), 1)
    return profiler.limit([index], -step, reach), profiler.limit([index], step, reach)


def _scales(statistics: Statistics, values: Values, linear: int) -> Floats:
    """The constants' errors, or where those are infinite, a first step that is not too long."""
    scales = np.where(statistics.undetermined, np.abs(values) / 10, statistics.errors)
    # A factor that has taken its rows to zero has no size of its own to go by.
    factors = [index for index in statistics.unsettled if linear >> index & 1]
    scales[factors] = statistics.linear_errors[factors]
    return np.where((scales == 0) & statistics.undetermined, 1e-3, scales)


class Profiler:
    def __init__(
        self, solution: Solution, data: Dataset, assumptions: Assumptions, statistics: Statistics
    ) -> None:
        self.solution, self.data, self.assumptions = solution, data, assumptions
        self.best = solution.solver.predict(solution.values, data)
        if assumptions.loss.is_separated(data, self.best):
            self.best = data.y  # which ever larger constants come to
        self.unit = assumptions.loss.rise_unit(data, self.best, statistics.noise_model)

    @quietly
    def distance(self, places: Sequence[int], starts: Sequence[Floats]) -> tuple[float, Floats]:
        """In standard errors, by the rise of the loss once the other constants are refitted.

        The constant in these places is held as in the `starts`, of which the better one is taken.
        """
        loss, requirements = self.assumptions.loss, self.assumptions.requirements
        held = holding(self.solution.solver.bounds, tuple(starts[0].tolist()), list(places))
        solver = self.solution.solver.within(held)
        start = min(
            (solver.refine(tuple(row.tolist()), 0) for row in starts), key=lambda trial: trial.error
        )
        solution = solver.refine(start.values, 200, 1e-10)
        if loss.weights_follow_fit:
            # Far from the optimum its weights mislead, so a start may beat its least squares.
            unmoved = (solver.measure(tuple(row.tolist())) for row in starts)
            solution = min([solution, *unmoved], key=self._rise)
        if solution.error == math.inf:
            return math.inf, starts[0]
        solution = under_loss(solution, self.data, loss, 1e-3)
        if requirements:
            obedient = obeying(solution, requirements, False)
            # The likelihood's own range needs no proof, since the loss is infinite outside it.
            if not obedient and requirements.text:
                return math.inf, starts[0]
            solution = obedient or solution
        return math.sqrt(max(self._rise(solution), 0) / self.unit), np.array(solution.values)

    def _rise(self, solution: Solution) -> float:
        rise = self.assumptions.loss.rise(self.data, solution.predict(self.data), self.best)
        return rise if rise < math.inf else math.inf

    @quietly
    def limit(self, places: Sequence[int], step: Floats, quantile: float) -> float:
        """Where the distance is the quantile. `step` moves all constants by one standard error."""
        place, bounds = places[0], self.solution.solver.bounds
        origin, size = self.solution.values[place], float(step[places[0]])
        end = float((open_bounds(len(step)) if bounds is None else bounds)[place, int(size > 0)])
        if not (size and self.unit):
            return origin
        room, inner, outer = (end - origin) / size, (0.0, 0.0), (math.inf, math.inf)
        values, direction, reach = np.array(self.solution.values), step, quantile
        last = inner
        for _ in range(MOST_TRIALS):
            reach = min(reach, room)
            starts = [values + (reach - inner[0]) * direction, values.copy()]
            for start in starts:
                start[list(places)] = end if reach == room else origin + reach * size
            distance, found = self.distance(places, starts)
            if abs(distance - quantile) < PROFILE_PRECISION:
                slope = (distance - last[1]) / (reach - last[0])
                return origin + (reach + ((quantile - distance) / slope if slope else 0)) * size
            last = reach, distance
            if distance > quantile:
                outer = reach, distance
            elif reach == room or (
                reach > OPEN_END and distance < 1.5 * inner[1] + PROFILE_PRECISION
            ):
                return end
            else:
                direction = (found - values) / (reach - inner[0])
                inner, values = (reach, distance), found
            reach = _next_reach(inner, outer, quantile)
            if outer[0] - inner[0] < PROFILE_PRECISION * min(inner[0], 1):
                break
        return origin + inner[0] * size if outer[0] < math.inf else end


def _next_reach(inner: tuple[float, float], outer: tuple[float, float], quantile: float) -> float:
    """From the (reach, distance) pairs on both sides of the limit."""
    if outer[0] == math.inf:
        ratio = quantile / max(inner[1], 1e-9)
        return inner[0] * min(ratio * ratio, 10) if inner[0] < 4 * quantile else inner[0] * 4
    share = (quantile - inner[1]) / (outer[1] - inner[1]) if outer[1] < 3 * quantile else 0.5
    return inner[0] + share * (outer[0] - inner[0])
