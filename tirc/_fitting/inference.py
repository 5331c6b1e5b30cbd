"""What follows from a fit: its bands, functions of its constants, and the x for a given y."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, bisected, grid_over, quietly
from .._data.dataset import Dataset
from .._data.limits import SKETCHED_ROWS
from .._expr.evaluation import evaluate, evaluate_with_gradient
from .._expr.parsing import parse_quietly
from .._expr.printing import for_console, text_symbol
from .._expr.tree import Expression, Node, column, constant, indices, replaced
from .assumptions import read_ends
from .fit import Fit
from .residuals import Slopes
from .scatter import Mixture
from .solver import FARTHEST

Function = Callable[[Floats], Floats]


@quietly
def solve_for_x(
    fit: Fit, span: tuple[float, float], y: Floats, level: float, kind: str
) -> tuple[Floats, Floats, Floats]:
    """Returns the x at which the curve has each y, and the lower and upper limits of that x.

    It looks within the span, or else as far beyond it as the curve keeps its direction. Only a
    solution in the fit's domain counts. The limits are where the band crosses y.
    """

    def curve(x: Floats) -> Floats:
        return fit.predict(fit.along(x))

    low, high = span
    inside = grid_over(low, high, SKETCHED_ROWS)
    steps = np.geomspace(1e-4, FARTHEST, SKETCHED_ROWS) * (high - low)
    shares = np.geomspace(1, 1 / FARTHEST**2, SKETCHED_ROWS)  # towards a pole or an edge at zero
    below = np.union1d(low - steps, low * shares if low > 0 else [])[::-1]
    before = _onward(curve, inside[1::-1], below[below < low])[::-1]
    grid = np.concatenate([before, inside, _onward(curve, inside[-2:], high + steps)])
    name = fit.schema.columns[min(fit.columns)]
    first, last = read_ends("domain", fit.options.get("domain", {}).get(name, (None, None)))
    if edges := [end for end in (first, last) if grid[0] < end < grid[-1]]:
        grid = np.union1d(grid, edges)
    heights, (lower, upper) = curve(grid), _free_band(fit, fit.along(grid), level, kind)
    least, most = _reach(fit, grid, level)
    allowed = np.where((first <= grid) & (grid <= last), heights, np.nan)
    cells = np.array([_cell(grid, allowed, span, target) for target in y], np.intp)
    x = bisected(lambda at: curve(at) - y, grid[cells], grid[cells + 1]).clip(first, last)
    # A change of sign may be a pole or a jump.
    is_reached = np.abs(curve(x) - y) <= 1e-6 * np.abs(heights[cells] - heights[cells + 1])
    x[(cells < 0) | ~is_reached] = np.nan

    def excess(at: Floats) -> Floats:
        """Returns how far each y is outside the band there, which is negative inside."""
        bottom, top = _free_band(fit, fit.along(at), level, kind)
        return np.maximum(bottom - y, y - top)

    ends = []
    for side in (-1, 1):
        outside = np.full(len(y), np.nan)
        for i in np.flatnonzero(np.isfinite(x)):
            is_beyond = (side * (grid - x[i]) > 0) & ((lower > y[i]) | (upper < y[i]))
            if (is_beyond & ((least > y[i]) | (most < y[i]))).any():
                outside[i] = grid[is_beyond][0 if side > 0 else -1]
        is_open = np.isnan(outside) & np.isfinite(x)
        ends.append(np.where(is_open, side * np.inf, bisected(excess, outside, x)))
    return x, ends[0], ends[1]


def _reach(fit: Fit, x: Floats, level: float) -> tuple[Floats, Floats]:
    """Returns how low and high the curve gets as its constants move within their errors.

    It is NaN where that is unknown. The band cannot tell this, since it closes wherever a curve
    flattens out, even if the data leave the curve's very direction open.
    """
    statistics, X = fit.statistics_for("solve"), fit.along(x).X
    heights, gradient = evaluate_with_gradient(fit.expression, X)
    if not gradient.any():
        return heights, heights
    # For each row, the step in the constants that raises its value most.
    steepest = statistics.root.spread.T @ (gradient / np.abs(gradient).max(axis=0))
    steps = (statistics.root.spread @ (steepest / np.hypot.reduce(steepest, axis=0, initial=0.0))).T
    steps *= statistics.level(level).quantile * statistics.noise.scale
    as_columns = {i: column(len(X.T) + i) for i in range(len(gradient))}
    own = replaced(fit.expression.tree, "constant", as_columns)
    moved = [evaluate(Expression(own, ()), np.c_[X, fit.values + s * steps]) for s in (-1, 0, 1)]
    is_rounded = np.isclose(heights, statistics.loss.link.mean_range[1], rtol=1e-12, atol=0)
    moved[1][is_rounded] = np.nan
    return np.min(moved, axis=0), np.max(moved, axis=0)


def _onward(curve: Function, last_two: Floats, further: Floats) -> Floats:
    """Returns the `further` points for as long as the curve keeps its last direction."""
    changes = np.diff(curve(np.append(last_two, further)))
    keeps_on = np.isfinite(changes) & (changes * np.sign(changes[0]) >= 0)
    return further[: np.argmin(np.append(keeps_on[1:], False))]


def _cell(grid: Floats, heights: Floats, span: tuple[float, float], target: float) -> int:
    """Returns the index of the grid's cell in which the curve crosses the target, or −1."""
    signs = np.sign(heights - target)
    cells = np.flatnonzero((signs[:-1] * signs[1:] < 0) | (signs[:-1] == 0))
    within = cells[(grid[cells] >= span[0]) & (grid[cells] <= span[1])]
    if len(cells := within if len(within) else cells) > 1:
        if not (len(within) or signs[cells].any()):  # the curve only nears it, and rounds to it
            return -1
        near = ", ".join(f"{x:.4g}" for x in grid[cells[:5]])
        raise ValueError(
            f"there are several solutions for y = {target:g}, near {near}, since the curve "
            "is not monotonic there; fit the rows of one branch alone"
        )
    return int(cells[0]) if len(cells) else -1


class Estimate(NamedTuple):
    value: float
    error: float  # one standard error

    def __str__(self) -> str:
        return for_console(f"{self.value:.6g} ± {self.error:.2g}")


def read_quantity(text: str, names: Sequence[str]) -> tuple[Node, list[str]]:
    """Parses a function of the named constants, and returns its tree and the names it uses."""
    if not isinstance(text, str):
        raise TypeError(f'estimate takes text, such as "log(2)/k", not {text!r:.60}')
    listed = list(names[:30])
    if labelled := [name for name in names if not name.isidentifier() and name in text]:
        labelled.sort(key=len, reverse=True)
        pattern = rf"(?<![\w`])(?:{'|'.join(map(re.escape, labelled))})"
        text = re.sub(pattern, lambda match: text_symbol(match[0]), text)
    elif match := re.search(r"\w+\[[^]]*\]", text):
        raise ValueError(f"{match[0]} is none of the constants, which are {listed}")
    tree, unknown = parse_quietly(text, names)
    if unknown:
        raise ValueError(f"estimate names {list(unknown)}, but the constants are {listed}")
    used = indices(tree, "column")
    leaves = {index: constant(position) for position, index in enumerate(used)}
    return replaced(tree, "column", leaves), [names[index] for index in used]


def band(fit: Fit, rows: Dataset, level: float, kind: str) -> tuple[Floats, Floats]:
    """Returns the lower and upper limits of a confidence or prediction band at the rows."""
    return within_y_range(_free_band(fit, rows, level, kind), fit, rows, kind)


@quietly
def _free_band(fit: Fit, rows: Dataset, level: float, kind: str) -> tuple[Floats, Floats]:
    """Returns the band before it is clipped to `y_range`."""
    statistics = fit.statistics_for("interval")
    errors, has_noise = with_error_bars(fit.curve_errors(rows), rows, kind)
    noises = [statistics.noise] if has_noise else []
    means = fit.predict(rows)
    alone = Mixture(means[None], errors[None], np.ones((1, len(means))), means)
    return statistics.scatter.limits(alone, statistics.level(level), noises, rows.row_sizes)


def with_error_bars(errors: Floats, rows: Dataset, kind: str) -> tuple[Floats, bool]:
    """Adds the error bars of new rows that have their own to the curve's errors.

    Returns the errors, and whether the fit's noise is yet to be added.
    """
    if kind == "prediction" and rows.is_absolute:
        return np.hypot(errors, rows.deviations), False
    return errors, kind == "prediction"


def within_y_range(
    limits: tuple[Floats, Floats], fit: Fit, rows: Dataset, kind: str
) -> tuple[Floats, Floats]:
    """Clips a band to the `y_range` that the fit was given.

    For counts that range is of the rate or chance, so it does not bound a new count. Beyond the
    domain a prediction may leave the range, and then its band goes with it.
    """
    is_count = kind == "prediction" and fit.statistics_for("interval").loss.is_counted
    if is_count or "y_range" not in fit.options:
        return limits
    (low, high), values = read_ends("y_range", fit.options["y_range"]), fit.predict(rows)
    is_inside = (low <= values) & (values <= high)
    ends = np.where(is_inside, np.outer((low, high), rows.row_sizes), [[-np.inf], [np.inf]])
    return np.clip(limits[0], *ends), np.clip(limits[1], *ends)


@quietly
def estimated(fit: Fit, tree: Node, names: Sequence[str]) -> Estimate:
    """Computes a quantity that `read_quantity` has read, with its standard error."""
    statistics, known = fit.statistics_for("estimate"), {p.full_name: p for p in fit.parameters}
    expression = Expression(tree, tuple(known[name].value for name in names))
    (value,), gradient = evaluate_with_gradient(expression, np.zeros((1, 1)))
    if not math.isfinite(value):
        raise ValueError("the expression has no finite value at the fitted constants")
    by_name = dict(zip(names, gradient[:, 0], strict=True))
    slopes = np.array([by_name.get(each.full_name, 0.0) for each in fit.free])
    if statistics.root.codes is None:  # there a sum of undetermined constants may be determined
        error = statistics.curve_errors(Slopes(slopes[:, None]), least_slope=0)[0]
    else:
        used = np.flatnonzero(slopes).tolist()
        error = np.sqrt(np.maximum(slopes[used] @ statistics.covariance(used) @ slopes[used], 0))
    is_open = slopes[list(statistics.unsettled)].any() or not error < math.inf
    return Estimate(float(value), math.inf if is_open else float(error))
