"""The best constants with which a formula obeys the constraints.

An optimiser holds them at many points of the domain, by a margin, and `proofs.py` then
proves them on all of it. Where the proof fails, the margin grows.
"""

import math

import numpy as np

from .._data.arrays import Floats, quietly
from .._expr.definitions import expanded
from .._expr.folding import largest_category
from .._expr.tree import Expression, contains, indices
from .assumptions import Requirements
from .batch import Batch
from .jacobian import Root
from .proofs import NUDGE, across_jumps, domain_points, is_proved, nudged, seems_to_obey
from .solver import MANY_ROWS, Solution, Solver, Values

WATCHED = 60  # of the conditions, those nearest to failing
MARGINS = np.geomspace(1e-8, 1e-2, 7)  # of y's spread, or of that over the domain's width
EXCHANGES = 3  # times that the conditions which still fail join the watched ones


def obeying(solution: Solution, requirements: Requirements, needs_proof: bool) -> Solution | None:
    """Returns the solution if it obeys the constraints, or else the best one that does."""
    solver, values = solution.solver, solution.values
    if is_proved(solution.expression, requirements):
        return solution._replace(is_proved=True)
    if not needs_proof and seems_to_obey(solution.expression, requirements):
        return solution._replace(is_proved=False)
    moved = _constrained(solver, values, requirements, needs_proof) if solver.is_dense else None
    if moved is None and (codes := largest_category(solver.tree, solver.data.schema.group_codes)):
        batch = Batch(solver, codes)  # each label moves its own constants
        members = batch.fold.members(values)
        for label, part in batch.parts(values):
            if not is_proved(members[label], requirements):
                own = _constrained(part, members[label].values, requirements, needs_proof)
                if own is None:
                    return None
                members[label] = members[label]._replace(values=own)
        moved = (*batch.fold.values(np.array([member.values for member in members])),)
    if moved is None:
        return None
    proved = needs_proof or is_proved(Expression(solver.tree, moved), requirements)
    return solver.measure(moved)._replace(remaining_gain=0, unconstrained=values, is_proved=proved)


@quietly
def _constrained(
    solver: Solver, values: Values, requirements: Requirements, needs_proof: bool
) -> Values | None:
    """Moves the best values without constraints to the best that provably obey them.

    Returns None if no such values were found. Intervals cannot weigh one jump against another, so
    for a formula with steps a dense sample will do, unless it `needs_proof`.
    """
    has_steps = contains(expanded(solver.tree), "step")
    obeys = seems_to_obey if has_steps and not needs_proof else is_proved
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
        if obeys(Expression(solver.tree, found), requirements):
            return found
    return None


class _Problem:
    """Least squares under the constraints, as inequalities at many points of the domain.

    Its variable is a step from the free optimum, in whitened coordinates: the error is about its
    least value plus the step's squared length.
    """

    def __init__(self, solver: Solver, values: Values, requirements: Requirements) -> None:
        data = solver.data
        self.program, self.data = solver.program, data.thinned(MANY_ROWS)
        self.origin = np.array(values)
        self.bounds = solver.ends
        is_free = self.bounds[:, 0] < self.bounds[:, 1]
        self.scale = math.sqrt(max(data.variation, data.rounding)) * data.unit
        self.directions = Root(solver.measure(values).root.common * is_free).spread * self.scale
        self.directions[~is_free] = 0
        self.share = len(data.y) / len(self.data.y)
        spread = float(np.ptp(data.y)) or data.unit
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
                sign = requirements.slopes[column] / spread
                parts.append((after, before, sign / NUDGE, -sign / NUDGE, 0.0))
                before, after = across_jumps(Expression(solver.tree, values), points, column)
                parts.append((after, before, sign, -sign, 0.0))
        # Without parts there is only a pole, which no margin mends.
        parts = parts or [(points, points, 0.0, 0.0, math.nan)]
        self.first, self.second = (np.vstack([part[i] for part in parts]) for i in (0, 1))
        self.first_sign, self.second_sign, self.levels = (
            np.concatenate([np.full(len(part[0]), part[i]) for part in parts]) for i in (2, 3, 4)
        )

    def constants(self, step: Floats) -> Floats:
        """Returns the formula's constants after the step."""
        return np.asarray(self.origin + (self.directions * step).sum(axis=1))

    def conditions(self, step: Floats, which: slice | np.ndarray = slice(None)) -> Floats:
        """Returns by how much each condition holds. One that fails is negative."""
        constants = self.constants(step)
        a, b = (self.program.evaluate(X[which], constants) for X in (self.first, self.second))
        values: Floats = a * self.first_sign[which] + b * self.second_sign[which]
        values -= self.levels[which]
        return values

    def slopes(self, step: Floats, which: np.ndarray) -> Floats:
        """Returns the gradient of each of those conditions, in a row for each."""
        a, b = (self._evaluate(step, X[which])[1] for X in (self.first, self.second))
        return np.transpose(a * self.first_sign[which] + b * self.second_sign[which])

    def solve(self, step: Floats, margin: float) -> Floats:
        """Returns the step with the least error at which the conditions hold by the margin.

        The optimiser watches only some of the conditions, and those that then fail are added.
        """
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
                "fun": lambda trial, which=watched: self.conditions(trial, which) - margin,
                "jac": lambda trial, which=watched: self.slopes(trial, which),
            }
            options = {"maxiter": 40, "ftol": 1e-13}
            settings = {"method": "SLSQP", "constraints": [held, *within], "options": options}
            step = minimize(self._error, step, jac=True, **settings).x  # type: ignore[call-overload]
        return step

    def _error(self, step: Floats) -> tuple[float, Floats]:
        """Returns the squared error after the step, and its gradient."""
        values, slopes = self._evaluate(step, self.data.X)
        weights = self.share * self.data.row_weights
        residuals = (values - self.data.y) / self.scale
        error = float((weights * residuals**2).sum())
        gradient = 2 * (slopes / self.scale * weights * residuals).sum(axis=1)
        return (error, gradient) if math.isfinite(error) else (1e30, np.zeros(len(step)))

    def _evaluate(self, step: Floats, X: Floats) -> tuple[Floats, Floats]:
        """Returns the predictions after the step, and their derivatives by it."""
        gradient = np.empty((len(self.origin), len(X)))
        values = self.program.evaluate(X, self.constants(step), gradient)
        gradient[~np.isfinite(gradient)] = 0
        return values, np.einsum("ij,ik->jk", self.directions, gradient)
