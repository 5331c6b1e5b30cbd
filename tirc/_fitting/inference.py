"""What follows from a fit: its bands, functions of its constants, and the x for a given y."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, bisected, grid_over, quietly
from .._data.dataset import Dataset
from .._expr.evaluation import evaluate_with_gradient
from .._expr.parsing import parse_quietly
from .._expr.printing import text_symbol
from .._expr.tree import Expression, Node, constant, indices, replaced
from .fit import Fit
from .statistics import Statistics

GRID_POINTS = 400
FARTHEST = 1e6  # spans beyond the rows
HALVINGS = 60

Function = Callable[[Floats], Floats]


@quietly
def solve_for_x(
    fit: Fit, span: tuple[float, float], y: Floats, level: float, kind: str
) -> tuple[Floats, Floats, Floats]:
    """Within the span, or else as far beyond it as the curve keeps its direction."""

    def curve(x: Floats) -> Floats:
        return fit.predict(fit.along(x))

    low, high = span
    inside = grid_over(low, high, GRID_POINTS)
    steps = np.geomspace(1e-4, FARTHEST, GRID_POINTS) * (high - low)
    shares = np.geomspace(1, 1 / FARTHEST**2, GRID_POINTS)  # towards a pole or an edge at zero
    below = np.union1d(low - steps, low * shares if low > 0 else [])[::-1]
    before = _onward(curve, inside[1::-1], below[below < low])[::-1]
    grid = np.concatenate([before, inside, _onward(curve, inside[-2:], high + steps)])
    heights, (lower, upper) = curve(grid), band(fit, fit.along(grid), level, kind)
    cells = np.array([_cell(grid, heights, span, target) for target in y], np.intp)
    x = bisected(lambda at: curve(at) - y, grid[cells], grid[cells + 1], HALVINGS)
    # A change of sign may be a pole or a jump.
    is_reached = np.abs(curve(x) - y) <= 1e-6 * np.abs(heights[cells] - heights[cells + 1])
    x[(cells < 0) | ~is_reached] = np.nan

    def excess(at: Floats) -> Floats:
        bottom, top = band(fit, fit.along(at), level, kind)
        return np.maximum(bottom - y, y - top)

    ends = []
    for side in (-1, 1):
        outside = np.full(len(y), np.nan)
        for i in np.flatnonzero(np.isfinite(x)):
            beyond = grid[(side * (grid - x[i]) > 0) & ((lower > y[i]) | (upper < y[i]))]
            outside[i] = beyond[0 if side > 0 else -1] if len(beyond) else np.nan
        ends.append(bisected(excess, outside, x, HALVINGS))
    return x, ends[0], ends[1]


def _onward(curve: Function, last_two: Floats, further: Floats) -> Floats:
    changes = np.diff(curve(np.append(last_two, further)))
    keeps_on = np.isfinite(changes) & (changes * np.sign(changes[0]) >= 0)
    return further[: np.argmin(np.append(keeps_on[1:], False))]


def _cell(grid: Floats, heights: Floats, span: tuple[float, float], target: float) -> int:
    """Of the grid, in which the curve crosses the target, or −1."""
    signs = np.sign(heights - target)
    cells = np.flatnonzero((signs[:-1] * signs[1:] < 0) | (signs[:-1] == 0))
    within = cells[(grid[cells] >= span[0]) & (grid[cells] <= span[1])]
    if len(cells := within if len(within) else cells) > 1:
        if not (len(within) or signs[cells].any()):  # the curve only nears it, and rounds to it
            return -1
        places = ", ".join(f"{x:.4g}" for x in grid[cells[:5]])
        raise ValueError(
            f"there are several solutions for y = {target:g}, near {places}, since the curve "
            "is not monotonic there; fit the rows of one branch alone"
        )
    return int(cells[0]) if len(cells) else -1


class Estimate(NamedTuple):
    value: float
    error: float  # one standard error

    def __str__(self) -> str:
        return f"{self.value:.6g} ± {self.error:.2g}"


def read_quantity(text: str, names: Sequence[str]) -> tuple[Node, list[str]]:
    """A tree, and the names of its constants, which are among the given ones."""
    if not isinstance(text, str):
        raise TypeError(f'estimate takes text, such as "log(2)/k", not {text!r:.60}')
    if labelled := sorted(
        (n for n in names if not n.isidentifier() and n in text), key=len, reverse=True
    ):
        pattern = rf"(?<![\w`])(?:{'|'.join(map(re.escape, labelled))})"
        text = re.sub(pattern, lambda match: text_symbol(match[0]), text)
    elif match := re.search(r"\w+\[[^]]*\]", text):
        raise ValueError(f"{match[0]} is none of the constants, which are {list(names[:30])}")
    tree, unknown = parse_quietly(text, names)
    if unknown:
        raise ValueError(
            f"estimate names {list(unknown)}, but the constants are {list(names[:30])}"
        )
    used = indices(tree, "column")
    leaves = {index: constant(place) for place, index in enumerate(used)}
    return replaced(tree, "column", leaves), [names[index] for index in used]


def band(fit: Fit, rows: Dataset, level: float, kind: str) -> tuple[Floats, Floats]:
    statistics = fit.statistics_for("interval")
    return band_around(fit.predict(rows), fit.curve_errors(rows), statistics, rows, level, kind)


@quietly
def band_around(
    values: Floats, errors: Floats, statistics: Statistics, rows: Dataset, level: float, kind: str
) -> tuple[Floats, Floats]:
    quantile, noise = statistics.quantile((1 + level) / 2), statistics.noise_model
    if kind == "prediction" and rows.is_absolute:
        errors, kind = np.hypot(errors, rows.deviations), "mean"
    sizes = 1.0 if rows.sizes is None else rows.sizes
    return statistics.likelihood.interval(
        values, errors, quantile, noise if kind == "prediction" else None, sizes
    )


def estimated(fit: Fit, tree: Node, names: Sequence[str]) -> Estimate:
    """For what `read_quantity` returns."""
    places = [fit.places[name][0] for name in names]
    expression = Expression(tree, tuple(fit.values[place] for place in places))
    (value,), gradient = evaluate_with_gradient(expression, np.zeros((1, 1)))
    if not math.isfinite(value):
        raise ValueError("the expression has no finite value at the fitted constants")
    if fit.groups:
        variance = float(gradient[:, 0] @ fit.covariance(places) @ gradient[:, 0])
        return Estimate(
            float(value), math.sqrt(max(variance, 0)) if variance < math.inf else math.inf
        )
    slopes = np.zeros(len(fit.values))
    slopes[places] = gradient[:, 0]
    return Estimate(float(value), fit.statistics_for("estimate").error_along(slopes))
