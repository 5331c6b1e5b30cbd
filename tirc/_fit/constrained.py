"""The best constants with which a formula obeys the constraints.

An optimiser holds them at many points of the domain, by a margin, and interval arithmetic then
proves them on all of it. Where the proof fails, the margin grows.
"""

import math

import numpy as np

from .._data.arrays import Floats, quietly
from .._formula.tree import Expression, indices
from .assumptions import Requirements
from .driver import Solver, Values, open_bounds
from .proofs import NUDGE, domain_points, is_proved, nudged
from .uncertainty import decompose

WATCHED = 60  # of the conditions, those nearest to failing
MARGINS = (1e-8, 1e-6, 1e-4, 1e-3, 1e-2)  # of y's spread, or of that over the domain's width
EXCHANGES = 3
OPTIMISED_ROWS = 5000


@quietly
def constrained(solver: Solver, values: Values, requirements: Requirements) -> Values | None:
    """From the best values without constraints. None if no such constants were found."""
    problem = _Problem(solver, values, requirements)
    step = np.zeros(problem.directions.shape[1])
    if not (len(step) and np.isfinite(problem.conditions(step)).all()):
        return None
    for margin in MARGINS:
        former, step = step, problem.solve(step, margin)
        if np.array_equal(step, former):  # whose proof has failed
            continue
        found = tuple(np.clip(problem.constants(step), *problem.bounds.T).tolist())
        if not problem.conditions(step).min() > -MARGINS[-1]:
            return None
        if is_proved(Expression(solver.tree, found), requirements):
            return found
    return None


class _Problem:
    """In coordinates where the error is near its least value plus the step's squared length."""

    def __init__(self, solver: Solver, values: Values, requirements: Requirements) -> None:
        table = solver.table
        self.program, self.table = solver.program, table.thinned(OPTIMISED_ROWS)
        self.origin = np.array(values)
        self.bounds = open_bounds(len(values)) if solver.bounds is None else solver.bounds
        is_free = self.bounds[:, 0] < self.bounds[:, 1]
        self.scale = math.sqrt(max(table.variation, table.rounding)) * table.unit
        self.directions = decompose(solver.measure(values).jacobian_root * is_free)[0] * self.scale
        self.directions[~is_free] = 0
        self.share = len(table.y) / len(self.table.y)
        spread = float(np.ptp(table.y)) or table.unit
        # Condition i is (f(first[i])·first_sign[i] + f(second[i])·second_sign[i]) − levels[i] ≥ 0.
        points = domain_points(requirements.domain, indices(solver.tree, "column"))
        parts = [
            (points, points, sign / spread, 0.0, sign * end / spread)
            for sign, end in zip((1, -1), requirements.y_range, strict=True)
            if math.isfinite(end)
        ]
        for column in np.flatnonzero(requirements.slopes).tolist():
            low, high = requirements.domain[column]
            before, after = nudged(points, column, requirements.domain)
            if column in indices(solver.tree, "column") and high > low:
                sign = requirements.slopes[column] / (NUDGE * spread)
                parts.append((after, before, sign, -sign, 0.0))
        # Without parts there is only a pole, which no margin mends.
        parts = parts or [(points, points, 0.0, 0.0, math.nan)]
        self.first, self.second = (np.vstack([part[i] for part in parts]) for i in (0, 1))
        self.first_sign, self.second_sign, self.levels = (
            np.repeat([part[i] for part in parts], len(points)) for i in (2, 3, 4)
        )

    def constants(self, step: Floats) -> Floats:
        moved: Floats = self.origin + (self.directions * step).sum(axis=1)
        return moved

    def conditions(self, step: Floats, which: slice | np.ndarray = slice(None)) -> Floats:
        constants = self.constants(step)
        a, b = (self.program.evaluate(X[which], constants) for X in (self.first, self.second))
        values: Floats = a * self.first_sign[which] + b * self.second_sign[which]
        values -= self.levels[which]
        return values

    def slopes(self, step: Floats, which: np.ndarray) -> Floats:
        """A row of derivatives for each of those conditions."""
        a, b = (self._evaluate(step, X[which])[1] for X in (self.first, self.second))
        slopes: Floats = a * self.first_sign[which] + b * self.second_sign[which]
        return slopes.T

    def solve(self, step: Floats, margin: float) -> Floats:
        from scipy.optimize import LinearConstraint, minimize

        watched, lengths = np.zeros(0, int), np.hypot.reduce(self.directions, axis=1)
        limited = np.isfinite(self.bounds).any(axis=1) & (lengths > 0)
        ends = (self.bounds.T - self.origin)[:, limited] / lengths[limited]
        rows = self.directions[limited] / lengths[limited, None]
        within = [LinearConstraint(rows, *ends)] if limited.any() else []
        for _ in range(EXCHANGES):
            values = self.conditions(step)
            failing = np.flatnonzero(values < margin / 2)
            # A condition that no constant moves, such as 0 ≥ 0 at the origin, needs no margin.
            failing = failing[self.slopes(step, failing).any(axis=1)]
            failing = failing[np.argsort(values[failing], kind="stable")]
            if not len(failing):
                break
            watched = np.union1d(watched, failing[:: len(failing) // WATCHED + 1])
            held = {
                "type": "ineq",
                "fun": lambda own, which=watched: self.conditions(own, which) - margin,
                "jac": lambda own, which=watched: self.slopes(own, which),
            }
            options = {"maxiter": 40, "ftol": 1e-13}
            step = minimize(
                self._error,
                step,
                jac=True,
                method="SLSQP",
                constraints=[held, *within],
                options=options,
            ).x  # type: ignore[call-overload]
        return step

    def _error(self, step: Floats) -> tuple[float, Floats]:
        values, slopes = self._evaluate(step, self.table.X)
        weights = self.share * (1 if self.table.weights is None else self.table.weights)
        residuals = (values - self.table.y) / self.scale
        error = float((weights * residuals**2).sum())
        gradient = 2 * (slopes / self.scale * weights * residuals).sum(axis=1)
        return (error, gradient) if math.isfinite(error) else (1e30, np.zeros(len(step)))

    def _evaluate(self, step: Floats, X: Floats) -> tuple[Floats, Floats]:
        gradient = np.empty((len(self.origin), len(X)))
        values = self.program.evaluate(X, self.constants(step), gradient)
        return values, np.einsum(
            "ij,ik->jk", self.directions, np.where(np.isfinite(gradient), gradient, 0)
        )
