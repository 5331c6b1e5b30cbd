"""Tells which standard curve a formula is, however it is written."""

from collections.abc import Sequence

import numpy as np

from .._data.arrays import quietly
from .._data.table import Table
from .._formula.compiling import evaluate, evaluate_with_gradient
from .._formula.curves import CURVES
from .._formula.parsing import parse_curve
from .._formula.tree import Expression, column, indices, replaced
from .driver import Solver
from .optimum import QUICK, find_optimum

POINTS = 60
SAME = 1e-14  # of 1 − R², between a formula and the curve fitted to its values
NUDGE = 0.1  # of y's spread, by which each constant moves the formula


@quietly
def curve_name(
    expression: Expression, names: Sequence[str], span: tuple[float, float] | None
) -> str | None:
    """A curve with as many constants that can take all the values which the formula can."""
    if len(used := indices(expression.tree, "column")) != 1:
        return None
    tree, values = replaced(expression.tree, "column", {used[0]: column(0)}), expression.values
    alike = [name for name in CURVES if len(parse_curve(name).constants) == len(values)]
    if written := [name for name in alike if parse_curve(name).tree == tree]:
        return max(written, key=lambda name: parse_curve(name).constants == tuple(names))
    low, high = span or (0.5, 2.0)
    X = np.union1d(
        np.linspace(low, high, POINTS), np.geomspace(low, high, POINTS) if low > 0 else []
    )[:, None]
    y, gradient = evaluate_with_gradient(Expression(tree, values), X)
    # Its own constants may be special ones, such as an exponent of 1.
    nudges = (
        NUDGE * np.ptp(y) / np.abs(gradient).max(axis=1, initial=0) * np.cos(np.arange(len(values)))
    )
    most = NUDGE * np.where(np.abs(values) < 1e-9 * np.abs(nudges), np.inf, np.abs(values))
    nudges = np.clip(np.nan_to_num(nudges), -most, most)
    table = Table(X, evaluate(Expression(tree, tuple((values + nudges).tolist())), X), None)
    if not (np.isfinite(table.y).all() and table.variation):
        return None
    for name in (name for name in alike if not CURVES[name].same_as):
        curve, constants = parse_curve(name)
        fit = find_optimum(Solver(Expression(curve, values), table), {}, effort=QUICK).fit
        is_signed = all(
            fit.values[constants.index(own)] > 0 for own in CURVES[name].positive.split()
        )
        if table.relative_error(fit.error) < SAME and is_signed:
            return name
    return None
