"""The best constants with which a formula obeys the constraints.

An optimiser holds them at many points of the domain, by a margin, and interval arithmetic then
proves them on all of it. Where the proof fails, the margin grows.
"""

import math

import numpy as np

from .._data.arrays import Floats, quietly
from .._expr.definitions import expanded
from .._expr.evaluation import compile_tree, evaluate, value_of
from .._expr.folding import folded, largest_category
from .._expr.tree import (
    ONE,
    Expression,
    Node,
    contains,
    indices,
    nodes,
    number,
    parts,
    product,
    quotient,
    rebuilt,
    total,
    unsigned,
    with_numbers,
)
from .._programs import Constraints
from .assumptions import Requirements
from .jacobian import Root
from .solver import MANY_ROWS, Solver, Values

WATCHED = 60  # of the conditions, those nearest to failing
MARGINS = (1e-8, 1e-6, 1e-4, 1e-3, 1e-2)  # of y's spread, or of that over the domain's width
EXCHANGES = 3  # times that the conditions which still fail join the watched ones
BOXES = 20_000  # into which a proof may split the domain
POINTS = 2000  # of the domain, at which the optimiser holds the constraints
NUDGE = 1e-5  # of the domain's width, over which a slope is measured
HALVINGS = 35  # of the distance between two points, that bring them to the two sides of a jump


@quietly
def constrained(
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
                before, after = _across_jumps(Expression(solver.tree, values), points, column)
                parts.append((after, before, sign, -sign, 0.0))
        # Without parts there is only a pole, which no margin mends.
        parts = parts or [(points, points, 0.0, 0.0, math.nan)]
        self.first, self.second = (np.vstack([part[i] for part in parts]) for i in (0, 1))
        self.first_sign, self.second_sign, self.levels = (
            np.concatenate([np.full(len(part[0]), part[i]) for part in parts]) for i in (2, 3, 4)
        )

    def constants(self, step: Floats) -> Floats:
        """Returns the formula's constants after the step."""
        moved: Floats = self.origin + (self.directions * step).sum(axis=1)
        return moved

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
        slopes: Floats = a * self.first_sign[which] + b * self.second_sign[which]
        return slopes.T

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


def is_proved(expression: Expression, requirements: Requirements) -> bool:
    """Tells whether interval arithmetic proves the constraints, for every label.

    Values are bounded as `predict` computes them. Slopes are those of the exact function.
    """
    if (codes := largest_category(expression.tree)) is not None:
        members = folded(expression.tree, codes).members(expression.values)
        return all(_is_proved(member, requirements) for member in members)
    return _is_proved(expression, requirements)


def _is_proved(expression: Expression, requirements: Requirements) -> bool:
    domain, y_range, slopes, _ = requirements
    if not _holds(expression, Constraints(domain, y_range)):
        return False
    if not slopes.any():
        return True
    plainer = Expression(with_single_uses(with_numbers(*expression)), ())
    return any(_holds(form, Constraints(domain, slopes=slopes)) for form in (plainer, expression))


@quietly
def seems_to_obey(expression: Expression, requirements: Requirements) -> bool:
    """Tells whether the formula obeys the constraints on a dense sample of the domain.

    It must still be proved finite, which no sample can show.
    """
    domain, (low, high), slopes, _ = requirements
    if not _holds(expression, Constraints(domain)):
        return False
    points = domain_points(domain, indices(expression.tree, "column"), 10 * POINTS)
    values = evaluate(expression, points)
    rounding = 1e-14 * np.abs(values).max()
    for column in np.flatnonzero(slopes).tolist():
        for pair in (nudged(points, column, domain), _across_jumps(expression, points, column)):
            before, after = (evaluate(expression, X) for X in pair)
            if (slopes[column] * (after - before) < -rounding).any():
                return False
    return bool(low <= values.min() and values.max() <= high)


def domain_points(domain: Floats, used: list[int], count: int = POINTS) -> Floats:
    """Returns random points of the domain, many near its ends, where constraints often bind."""
    rng = np.random.default_rng(0)
    shares = rng.random((count, len(used)))
    kinds = rng.integers(6, size=shares.shape)
    shares = np.choose(kinds, [0, 1, shares**6, 1 - shares**6, shares, shares])
    points = np.tile(domain[:, 0], (count, 1))
    points[:, used] = domain[used, 0] * (1 - shares) + domain[used, 1] * shares
    return points


def nudged(points: Floats, column: int, domain: Floats) -> tuple[Floats, Floats]:
    """Returns pairs of points of the domain that are a small step apart in one column."""
    low, high = domain[column]
    before, after = points.copy(), points.copy()
    before[:, column] = np.minimum(points[:, column], high - NUDGE * (high - low))
    after[:, column] = np.minimum(before[:, column] + NUDGE * (high - low), high)
    return before, after


def _across_jumps(expression: Expression, points: Floats, column: int) -> tuple[Floats, Floats]:
    """Returns pairs of points that differ by a hair in one column, with a step between them."""
    ends = np.sort([points[:, column], np.roll(points[:, column], 1)], axis=0)
    befores, afters = [points[:0]], [points[:0]]
    for node in nodes(expanded(expression.tree)):
        if node.kind != "step" or column not in indices(node, "column"):
            continue
        step, before, after = expression._replace(tree=node), points.copy(), points.copy()
        before[:, column], after[:, column] = ends
        is_across = evaluate(step, before) != evaluate(step, after)
        before, after = before[is_across], after[is_across]
        for _ in range(HALVINGS):
            middle = (before + after) / 2
            is_short = evaluate(step, middle) == evaluate(step, before)
            before[is_short], after[~is_short] = middle[is_short], middle[~is_short]
        # Neither side is the jump itself, where step(u) and step(−u) are both 0.
        hair = after - before
        befores.append(np.maximum(before - hair, points.min(axis=0)))
        afters.append(np.minimum(after + hair, points.max(axis=0)))
    return np.vstack(befores), np.vstack(afters)


def _holds(expression: Expression, constraints: Constraints) -> bool:
    tree, values = expression
    return compile_tree(tree, len(values)).obeys(np.array(values, float), constraints, BOXES)


def with_single_uses(node: Node) -> Node:
    """Rewrites (a·u + b)/(c·u + d) as a/c + (b − a·d/c)/(c·u + d), in a tree without constants.

    Interval arithmetic takes two uses of u as unrelated, so it would never show that u/(1 + u)
    rises to its limit.
    """
    if not node.children:
        return node
    node = rebuilt(node.kind, [with_single_uses(child) for child in node.children])
    if node.kind != "quotient" or not (below := _line(node.children[1])):
        return node
    u, c, d = below
    factors = parts(node.children[0], "product")
    for index, factor in enumerate(factors):
        if c and (above := _line(factor)) and above[0] == u:
            _, a, b = above
            ratio = total([number(a / c), quotient(number(b - a * d / c), node.children[1])])
            return product([*factors[:index], *factors[index + 1 :], ratio])
    return node


def _line(node: Node) -> tuple[Node, float, float] | None:
    """Returns u, a and b if the node is a·u + b, and otherwise None."""
    moving = [term for term in parts(node, "sum") if contains(term, "column")]
    if len(moving) != 1:
        return None
    is_negated, term = unsigned(moving[0])
    term, divisor = term.children if _is_divided_by_number(term) else (term, ONE)
    factors = parts(term, "product")
    coefficient = product(factor for factor in factors if not contains(factor, "column"))
    slope = quotient(coefficient, divisor)
    level = total(other for other in parts(node, "sum") if other is not moving[0])
    a, b = (value_of(Expression(part, ())) for part in (slope, level))
    u = product(factor for factor in factors if contains(factor, "column"))
    return u, -a if is_negated else a, b


def _is_divided_by_number(node: Node) -> bool:
    return node.kind == "quotient" and not contains(node.children[1], "column")
