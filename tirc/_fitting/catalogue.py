"""Tells which standard curve a formula is, however it is written."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._data.arrays import Floats, grid_over, quietly
from .._data.dataset import Dataset
from .._data.limits import COMPARED_ROWS, JUDGED_ROWS
from .._expr.curves import CURVES
from .._expr.definitions import expanded
from .._expr.evaluation import evaluate, evaluate_with_gradient
from .._expr.folding import folded, largest_category
from .._expr.parsing import parse_curve
from .._expr.tree import (
    Expression,
    Node,
    column,
    contains,
    indices,
    nodes,
    number_in,
    parts,
    replaced,
)
from .assumptions import Assumptions
from .conventions import conventional
from .links import LOGIT
from .optimum import rough_optimum, settled
from .proofs import is_proved
from .solver import ROUGH_TOLERANCE, Solution, Solver

CANCELLING = 20  # times a standard curve's largest value, for one of its terms
SAME_CURVE = 1e-14  # of 1 − R², between a formula and the curve fitted to its values
NUDGE = 0.1  # of y's spread, by which each constant moves the formula
RATIONAL = {"column", "sum", "product", "quotient", "negative"}
TRAITS = {
    **dict.fromkeys(["sin", "cos", "tan"], "wave"),
    **dict.fromkeys(["min", "max", "abs", "step"], "break"),
}


@quietly
def curve_name(
    expression: Expression, names: Sequence[str], span: tuple[float, float] | None
) -> str | None:
    """Returns the name of the standard curve that the formula is, however it is written.

    That curve has as many constants, and can take all the values which the formula can.
    """
    if len(used := indices(expression.tree, "column")) != 1 or contains(expression.tree, "table"):
        return None
    tree, values = replaced(expression.tree, "column", {used[0]: column(0)}), expression.values
    if written := written_name(tree, names):
        return written
    X = grid_over(*(span or (0.5, 2.0)), COMPARED_ROWS)[:, None]
    y, gradient = evaluate_with_gradient(Expression(tree, values), X)
    # Its own constants may be special ones, such as an exponent of 1.
    slopes = np.abs(gradient).max(axis=1, initial=0)
    nudges = NUDGE * np.ptp(y) / slopes * np.cos(np.arange(len(values)))
    most = NUDGE * np.where(np.abs(values) < 1e-9 * np.abs(nudges), np.inf, np.abs(values))
    nudges = np.clip(np.nan_to_num(nudges), -most, most)
    data = Dataset(X, evaluate(Expression(tree, tuple((values + nudges).tolist())), X), None)
    if not (np.isfinite(data.y).all() and data.variation):
        return None
    traits = _traits(tree)
    for name in (name for name, curve in CURVES.items() if not curve.same_as):
        curve, constants = parse_curve(name)
        if len(constants) != len(values) or not _traits(curve) <= traits:
            continue
        rough = rough_optimum(solver := Solver(Expression(curve, values), data))
        if not data.relative_error(solver.measure(rough).error) < ROUGH_TOLERANCE:
            continue
        solution = conventional(settled(solver, rough), constants)
        is_same = data.relative_error(solution.error) < SAME_CURVE
        if is_same and has_its_signs(name, solution.values):
            return name
    return None


def _traits(tree: Node) -> set[str]:
    """Returns what a formula has beyond a ratio of polynomials, which no rewriting takes away."""
    traits = set()
    for node in nodes(expanded(tree)):
        is_whole = node.kind == "power" and (number_in(node.children[1]) or 0.5) % 1 == 0
        if not (is_whole or node.kind in RATIONAL) and contains(node, "column"):
            traits |= {"function", TRAITS.get(node.kind, "function")}
    return traits


def written_name(tree: Node, names: Sequence[str]) -> str | None:
    """Returns the name of the standard curve that has this very tree, if there is one."""
    if len(used := indices(tree, "column")) != 1:
        return None
    tree = replaced(tree, "column", {used[0]: column(0)})
    written = (name for name in CURVES if parse_curve(name).tree == tree)
    return max(written, key=lambda name: parse_curve(name).constants == tuple(names), default=None)


def has_its_signs(name: str, matrix: ArrayLike) -> bool:
    """Tells whether a standard curve's constants have their usual signs, in most of these rows."""
    constants = parse_curve(name).constants
    chosen = [constants.index(constant) for constant in CURVES[name].positive.split()]
    return bool(((np.atleast_2d(matrix)[:, chosen] > 0).mean(axis=0) > 0.5).all())


def levels_of(name: str | None) -> list[int]:
    """Returns the indices of the constants that are a standard curve's plateaus or its peak."""
    return [*map(parse_curve(name).constants.index, CURVES[name].levels.split())] if name else []


@quietly
def is_standard(name: str, solution: Solution, assumptions: Assumptions) -> bool:
    """Tells whether a fit of a standard curve is that curve as its field knows it.

    Its constants have their usual signs, and it keeps to a rate's or a probability's range. Its
    terms do not cancel, as those of 2027·exp(x/1000) − 2026 do, which is a polynomial in disguise.
    """
    solver, needs = solution.solver, assumptions.requirements
    matrix = folded(solver.tree, largest_category(solver.tree)).matrix(solution.values)
    if solution.error == np.inf or not has_its_signs(name, matrix):
        return False
    if needs and not (needs.text or len(matrix) > 1 or is_proved(solution.expression, needs)):
        return False
    rows = solver.data.thinned(JUDGED_ROWS)
    if assumptions.loss.link is LOGIT:
        chances = np.append(matrix[:, levels_of(name)], _far_values(solution.expression, rows))
        if ((chances < 0) | (chances > 1)).any():
            return False
    terms = (Expression(term, solution.values) for term in parts(solver.tree, "sum"))
    largest = max(np.abs(evaluate(term, rows.X)).max() for term in terms)
    is_linear = not solver.nonlinear
    return bool(is_linear or not largest > CANCELLING * np.abs(solution.predict(rows)).max())


def _far_values(expression: Expression, rows: Dataset) -> Floats:
    """Returns a curve's values ever farther from the rows, as far as its column keeps its sign."""
    X, numbers = rows.X.copy(), {*indices(expression.tree, "column")} - rows.schema.coded.keys()
    (low, high), found = rows.box[column := min(numbers)], []
    steps = (high - low) * np.geomspace(0.1, 1e6, 15)
    for x in np.append(low - steps, high + steps).clip(0 if low >= 0 else -np.inf):
        X[:, column] = x
        found.append(evaluate(expression, X))
    return np.concatenate(found)
