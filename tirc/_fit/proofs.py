"""Whether a fitted formula obeys the constraints: proved on the domain, or seen on samples."""

import numpy as np

from .._data.arrays import Floats, quietly
from .._formula.cancelling import with_single_uses
from .._formula.compiling import compile_tree, evaluate
from .._formula.tree import Expression, indices, with_numbers
from .._programs import Constraints
from .assumptions import Requirements

BOXES = 20_000
POINTS = 2000
NUDGE = 1e-5  # of the domain's width, over which a slope is measured


def is_proved(expression: Expression, requirements: Requirements) -> bool:
    """Values are bounded as `predict` computes them. Slopes are those of the exact function."""
    domain, y_range, slopes, _ = requirements
    if not _holds(expression, Constraints(domain, y_range)):
        return False
    if not slopes.any():
        return True
    plainer = Expression(with_single_uses(with_numbers(*expression)), ())
    return any(_holds(own, Constraints(domain, slopes=slopes)) for own in (plainer, expression))


@quietly
def seems_to_obey(expression: Expression, requirements: Requirements) -> bool:
    """Whether it is proved finite, which no sample can show, and no sample breaks the rest."""
    domain, (low, high), slopes, _ = requirements
    if not _holds(expression, Constraints(domain)):
        return False
    points = domain_points(domain, indices(expression.tree, "column"), 10 * POINTS)
    values = evaluate(expression, points)
    rounding = 1e-14 * np.abs(values).max()
    for column in np.flatnonzero(slopes).tolist():
        before, after = (evaluate(expression, X) for X in nudged(points, column, domain))
        if (slopes[column] * (after - before)).min() < -rounding:
            return False
    return bool(low <= values.min() and values.max() <= high)


def domain_points(domain: Floats, used: list[int], count: int = POINTS) -> Floats:
    """Many of them at or near the ends, where constraints most often bind."""
    rng = np.random.default_rng(0)
    shares = rng.random((count, len(used)))
    shares = np.choose(
        rng.integers(6, size=shares.shape), [0, 1, shares**6, 1 - shares**6, shares, shares]
    )
    points = np.tile(domain[:, 0], (count, 1))
    points[:, used] = domain[used, 0] * (1 - shares) + domain[used, 1] * shares
    return points


def nudged(points: Floats, column: int, domain: Floats) -> tuple[Floats, Floats]:
    """Pairs of points that are a nudge apart in one column."""
    (low, high), before, after = domain[column], points.copy(), points.copy()
    before[:, column] = np.minimum(points[:, column], high - NUDGE * (high - low))
    after[:, column] = np.minimum(before[:, column] + NUDGE * (high - low), high)
    return before, after


def _holds(expression: Expression, constraints: Constraints) -> bool:
    tree, values = expression
    return compile_tree(tree, len(values)).obeys(np.array(values, float), constraints, BOXES)
