"""Limits of the constants from the profile likelihood: each is moved, and the others follow."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .assumptions import Assumptions
from .constraints import obeying
from .descent import MOST_ROUNDS, under_loss
from .estimation import recorded, under_assumptions
from .fit import Fit
from .jacobian import Root
from .scatter import Noise
from .schur import SchurSolver, solver_for
from .solver import FARTHEST, Solution, Values
from .statistics import Statistics

PROFILE_PRECISION = 1e-4  # standard errors


def profile_limits(
    fit: Fit, data: Dataset, assumptions: Assumptions, quantile: float
) -> dict[str, tuple[float, float]]:
    """Returns each constant's limits: where the loss has risen by so many standard errors."""
    loss, values = assumptions.loss, fit.values
    solver = solver_for(fit.expression, data, fit.bounds)
    solver = solver.on(loss.view(data, solver.predict(values, data)))
    is_free = not (assumptions.requirements or loss.weights_follow_fit)
    start = solver.refine(values) if is_free else solver.measure(values)
    if (best := under_assumptions(start, data, assumptions)) is None:
        raise ValueError("the formula has no value on some of these rows")
    statistics = recorded(replace(fit, tir=None), best, data, assumptions).statistics_for("profile")
    best = solver.on(loss.view(data, best.predict(data))).measure(best.values)
    noise = loss.noise(data, best.predict(data), statistics.degrees_of_freedom)
    scales, found = _scales(statistics, values, solver.linear), {}
    if isinstance(best.solver, SchurSolver):
        # Many labels pin the shared constants down, so a label's own rows give its profile. The
        # shared ones are held, and the limits widen by what they add to the linear error.
        fold, rows = best.solver.batch.fold, data.split(best.root.codes)
        matrix, steps = fold.matrix(best.values), fold.matrix(scales)
        errors = fold.matrix(best.root.errors)
        for label, part in best.solver.batch.parts(best.values):
            own, is_own = part.measure(matrix[label]), fold.is_own & (fold.indices[label] >= 0)
            alone = Root(own.root.common * is_own)
            profiler = Profiler(own, rows[label], assumptions, noise)
            for i in np.flatnonzero(is_own).tolist():
                reach = quantile * max(errors[label, i] / (alone.errors[i] or math.inf), 1)
                found[fold.indices[label, i]] = profiler.limits(i, alone, steps[label], reach)
    profiler = Profiler(best, data, assumptions, noise)
    ends = (
        found.get(i) or profiler.limits(i, statistics.root, scales, quantile)
        for i in range(len(values))
    )
    return {p.full_name: next(ends) if p.vary else (p.value, p.value) for p in fit.parameters}


def _scales(statistics: Statistics, values: Values, linear: int) -> Floats:
    """Returns the constants' errors, or where those are infinite, a modest first step."""
    scales = np.where(statistics.undetermined, np.abs(values) / 10, statistics.errors)
    # A factor that has taken its rows to zero has no size of its own to go by.
    factors = [index for index in statistics.unsettled if linear >> index & 1]
    scales[factors] = statistics.noise.scale * statistics.root.errors[factors]
    return np.where((scales == 0) & statistics.undetermined, 1e-3, scales)


class Profiler:
    """Moves one constant at a time from an optimum, and measures how the loss rises."""

    def __init__(
        self, solution: Solution, data: Dataset, assumptions: Assumptions, noise: Noise
    ) -> None:
        """Takes the `noise` for the weights of `data`, which that of a fit's statistics is not."""
        self.solution, self.data, self.assumptions = solution, data, assumptions
        self.best = solution.solver.predict(solution.values, data)
        if assumptions.loss.is_separated(data, self.best):
            self.best = data.y  # which ever larger constants come to
        self.unit = assumptions.loss.rise_unit(data, self.best, noise)

    @quietly
    def distance(self, index: int, starts: Sequence[Floats]) -> tuple[float, Floats]:
        """Holds one constant as in the `starts`, and refits the others from the better start.

        Returns the rise of the loss as a distance in standard errors, and the refitted constants.
        """
        loss, requirements = self.assumptions.loss, self.assumptions.requirements
        solver = self.solution.solver.holding(starts[0], [index])
        start = min((solver.refine(row, 0) for row in starts), key=lambda trial: trial.error)
        solution = solver.refine(start.values, 200, 1e-10)
        if loss.weights_follow_fit:
            # Far from the optimum its weights mislead, so a start may beat its least squares.
            unmoved = (solver.measure(row) for row in starts)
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

    def limits(
        self, index: int, root: Root, scales: Floats, quantile: float
    ) -> tuple[float, float]:
        """Returns both limits of a constant. The `root` says how the others follow it at first."""
        step = root.correlations([index])[0] * scales
        step[index] = scales[index]
        return self.limit(index, -step, quantile), self.limit(index, step, quantile)

    @quietly
    def limit(self, index: int, step: Floats, quantile: float) -> float:
        """Returns the value of a constant at which the distance reaches the quantile.

        `step` moves it by one standard error, to the side that is wanted, and the others with it.
        """
        origin, size = self.solution.values[index], float(step[index])
        end = float(self.solution.solver.ends[index, int(size > 0)])
        if not (size and self.unit):
            return origin
        room = (end - origin) / size
        # Each is a reach in standard errors, and the distance there. They enclose the limit.
        inner, outer = (0.0, 0.0), (math.inf, math.inf)
        values, direction, reach = np.array(self.solution.values), step, quantile
        last = inner
        for _ in range(MOST_ROUNDS):
            reach = min(reach, room)
            starts = [values + (reach - inner[0]) * direction, values.copy()]
            for start in starts:
                start[index] = end if reach == room else origin + reach * size
            distance, found = self.distance(index, starts)
            if abs(distance - quantile) < PROFILE_PRECISION:
                slope = (distance - last[1]) / (reach - last[0])
                return origin + (reach + ((quantile - distance) / slope if slope else 0)) * size
            last = reach, distance
            # An end is open if the loss has stopped rising that far out.
            is_open = reach > FARTHEST and distance < 1.5 * inner[1] + PROFILE_PRECISION
            if distance > quantile:
                outer = reach, distance
            elif reach == room or is_open:
                return end
            else:
                direction = (found - values) / (reach - inner[0])
                inner, values = (reach, distance), found
            reach = _next_reach(inner, outer, quantile)
            if outer[0] - inner[0] < PROFILE_PRECISION * min(inner[0], 1):
                break
        return origin + inner[0] * size if outer[0] < math.inf else end


def _next_reach(inner: tuple[float, float], outer: tuple[float, float], quantile: float) -> float:
    """Returns the next reach to try, from the (reach, distance) on both sides of the limit."""
    if outer[0] == math.inf:
        ratio = quantile / max(inner[1], 1e-9)
        return inner[0] * min(ratio * ratio, 10) if inner[0] < 4 * quantile else inner[0] * 4
    share = (quantile - inner[1]) / (outer[1] - inner[1]) if outer[1] < 3 * quantile else 0.5
    return inner[0] + share * (outer[0] - inner[0])
