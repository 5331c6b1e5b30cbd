"""The best constants with which a formula obeys the constraints.

An optimiser holds them at many points of the domain, by a margin, and interval arithmetic then
proves them on all of it. Where the proof fails, the margin grows.
"""

import math

import numpy as np

from .._data.arrays import Floats, quietly
from .._formula.tree import indices
from .assumptions import Requirements
from .driver import Fit, Solver
from .uncertainty import decompose

PROOF_BOXES = 20_000
POINTS = 2000
WATCHED = 60  # of the conditions, those nearest to failing
MARGINS = (1e-8, 1e-6, 1e-4, 1e-3, 1e-2)  # of y's spread, or of that over the domain's width
EXCHANGES = 3
NUDGE = 1e-5  # of the domain's width, over which a slope is measured
OPTIMISED_ROWS = 5000


def obeys(solver: Solver, values: tuple[float, ...], requirements: Requirements) -> bool:
    return solver.program.obeys(np.array(values, float), requirements.compiled(), PROOF_BOXES)


@quietly
def constrained(fit: Fit, solver: Solver, requirements: Requirements) -> Fit | None:
    """From the best fit without constraints. None if no such constants were found."""
    if obeys(solver, fit.expression.values, requirements):
        return fit
    problem = _Problem(fit, solver, requirements)
    step = np.zeros(problem.directions.shape[1])
    if not (len(step) and np.isfinite(problem.conditions(step)).all()):
        return None
    for margin in MARGINS:
        step = problem.solve(step, margin)
        values = tuple(problem.constants(step).tolist())
        if not problem.conditions(step).min() > -MARGINS[-1]:
            return None
        if obeys(solver, values, requirements):
            return solver.measure(values)
    return None


class _Problem:
    """In coordinates where the error is near its least value plus the step's squared length."""

    def __init__(self, fit: Fit, solver: Solver, requirements: Requirements) -> None:
        table = solver.table
        self.program, self.table = solver.program, table.thinned(OPTIMISED_ROWS)
        self.origin = np.array(fit.expression.values)
        self.scale = math.sqrt(max(table.variation, table.rounding)) * table.unit
        self.directions = decompose(fit.jacobian_root)[0] * self.scale
        self.share = len(table.y) / len(self.table.y)
        spread = float(np.ptp(table.y)) or table.unit
        # Condition i is (f(first[i])·first_sign[i] + f(second[i])·second_sign[i]) − levels[i] ≥ 0.
        points = _points(requirements.domain, indices(fit.expression.tree, "column"))
        parts = [
            (points, points, sign / spread, 0.0, sign * end / spread)
            for sign, end in zip((1, -1), requirements.y_range, strict=True)
            if math.isfinite(end)
        ]
        for column in np.flatnonzero(requirements.slopes):
            low, high = requirements.domain[column]
            before, after = points.copy(), points.copy()
            before[:, column] = np.minimum(points[:, column], high - NUDGE * (high - low))
            after[:, column] = before[:, column] + NUDGE * (high - low)
            if column in indices(fit.expression.tree, "column") and high > low:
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
        from scipy.optimize import minimize

        watched = np.zeros(0, int)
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
                self._error, step, jac=True, method="SLSQP", constraints=held, options=options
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


def _points(domain: Floats, used: list[int]) -> Floats:
    """Many of them at or near the ends, where constraints most often bind."""
    rng = np.random.default_rng(0)
    shares = rng.random((POINTS, len(used)))
    shares = np.choose(
        rng.integers(6, size=shares.shape), [0, 1, shares**6, 1 - shares**6, shares, shares]
    )
    points = np.tile(domain[:, 0], (POINTS, 1))
    points[:, used] = domain[used, 0] * (1 - shares) + domain[used, 1] * shares
    return points
