"""Reads x off a curve of one column: where the curve, and where its band, takes a given y."""

from collections.abc import Callable

import numpy as np

from .._data.arrays import Floats, bisected, grid_over, quietly

POINTS = 400
FARTHEST = 1e6  # spans beyond the rows
HALVINGS = 60

Function = Callable[[Floats], Floats]


@quietly
def solve_for_x(
    curve: Function,
    band: Callable[[Floats], tuple[Floats, Floats]],
    span: tuple[float, float],
    y: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Within the span, or else as far beyond it as the curve keeps its direction."""
    low, high = span
    inside = grid_over(low, high, POINTS)
    steps = np.geomspace(1e-4, FARTHEST, POINTS) * (high - low)
    shares = np.geomspace(1, 1 / FARTHEST**2, POINTS)  # towards a pole or an edge at zero
    below = np.union1d(low - steps, low * shares if low > 0 else [])[::-1]
    before = _onward(curve, inside[1::-1], below[below < low])[::-1]
    grid = np.concatenate([before, inside, _onward(curve, inside[-2:], high + steps)])
    heights, (lower, upper) = curve(grid), band(grid)
    cells = np.array([_cell(grid, heights, span, target) for target in y], np.intp)
    x = bisected(lambda at: curve(at) - y, grid[cells], grid[cells + 1], HALVINGS)
    # A change of sign may be a pole or a jump.
    is_reached = np.abs(curve(x) - y) <= 1e-6 * np.abs(heights[cells] - heights[cells + 1])
    x[(cells < 0) | ~is_reached] = np.nan

    def excess(at: Floats) -> Floats:
        bottom, top = band(at)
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
