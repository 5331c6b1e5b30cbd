"""Tells which standard curve a formula is, however it is written."""

from collections.abc import Sequence

import numpy as np

from .._data.arrays import grid_over, quietly
from .._data.dataset import Dataset
from .._expr.curves import CURVES
from .._expr.evaluation import evaluate, evaluate_with_gradient
from .._expr.parsing import parse_curve
from .._expr.tree import Expression, Node, column, contains, indices, replaced
from .conventions import conventional
from .optimum import QUICK, find_optimum
from .solver import Solver

POINTS = 60
SAME = 1e-14  # of 1 − R², between a formula and the curve fitted to its values
NUDGE = 0.1  # of y's spread, by which each constant moves the formula


@quietly
def curve_name(
    expression: Expression, names: Sequence[str], span: tuple[float, float] | None
) -> str | None:
    """A curve with as many constants that can take all the values which the formula can."""
    if len(used := indices(expression.tree, "column")) != 1 or contains(expression.tree, "table"):
        return None
    tree, values = replaced(expression.tree, "column", {used[0]: column(0)}), expression.values
    alike = [name for name in CURVES if len(parse_curve(name).constants) == len(values)]
    if written := written_name(tree, names):
        return written
    X = grid_over(*(span or (0.5, 2.0)), POINTS)[:, None]
    y, gradient = evaluate_with_gradient(Expression(tree, values), X)
    # Its own constants may be special ones, such as an exponent of 1.
    slopes = np.abs(gradient).max(axis=1, initial=0)
    nudges = NUDGE * np.ptp(y) / slopes * np.cos(np.arange(len(values)))
    most = NUDGE * np.where(np.abs(values) < 1e-9 * np.abs(nudges), np.inf, np.abs(values))
    nudges = np.clip(np.nan_to_num(nudges), -most, most)
    data = Dataset(X, evaluate(Expression(tree, tuple((values + nudges).tolist())), X), None)
    if not (np.isfinite(data.y).all() and data.variation):
        return None
    for name in (name for name in alike if not CURVES[name].same_as):
        solver = Solver(Expression(parse_curve(name).tree, values), data)
        solution = conventional(find_optimum(solver, {}, effort=QUICK), parse_curve(name).constants)
        if data.relative_error(solution.error) < SAME and has_its_signs(name, solution.values):
            return name
    return None


def written_name(tree: Node, names: Sequence[str]) -> str | None:
    if len(used := indices(tree, "column")) != 1:
        return None
    tree = replaced(tree, "column", {used[0]: column(0)})
    written = (name for name in CURVES if parse_curve(name).tree == tree)
    return max(written, key=lambda name: parse_curve(name).constants == tuple(names), default=None)


def has_its_signs(name: str, values: Sequence[float]) -> bool:
    """Whether a standard curve's constants have their usual signs, in most groups."""
    constants = parse_curve(name).constants
    places = [constants.index(constant) for constant in CURVES[name].positive.split()]
    is_positive = np.reshape(values, (-1, len(constants)))[:, places] > 0
    return bool((is_positive.mean(axis=0) > 0.5).all())
