"""Finds a typed system's best constants without starting values.

Each start is drawn so that every term changes its state on about the time scale of the rows.
"""

from collections.abc import Sequence

import numpy as np

from .._data.arrays import Floats, quietly
from .._expr.evaluation import evaluate_with_gradient, linear_constants
from .._expr.tree import Expression, Node, total
from ._courses import Courses
from ._shooting import Shooter, Trial

STARTS, STEPS, PIECES = 40, 25, 56
# The search ends when so many starts agree on the best, within these nats. If any start has ended
# elsewhere, it takes at least three times as many.
HITS, SAME = 3, 0.05


def best_fit(shooter: Shooter, trees: tuple[Node, ...], given: Floats) -> Trial:
    """Fits from one start after another. The `given` values, where not NaN, hold in some."""
    courses, rng, found = shooter.courses, np.random.default_rng(0), list[Trial]()
    count, firsts = len(given) - len(trees) * (len(courses.edges) - 1), [*courses.edges[:-1]]
    for number in range(STARTS):
        sizes = rng.choice(courses.scales, len(trees)) * 10 ** rng.uniform(-1, 1, len(trees))
        hidden = np.where(np.abs(own := given[count : count + len(trees)]) > 0, own, sizes)
        path = np.where(np.isnan(courses.path), hidden, courses.path)
        values = np.r_[_drawn(courses, trees, count, path, rng), path[firsts].ravel()]
        values = np.where(np.isnan(given) | (number % 4 == 3), values, given)
        path[firsts] = values[count:].reshape(len(firsts), -1)
        # Pieces mend a wrong frequency, but leave a state that was not measured too free.
        cuts = courses.cuts(PIECES)[(0, -1, -2)[number % 3] :]
        found.append(shooter.joined(Trial(trees, values, courses.edges, path), cuts, STEPS))
        best = [each for each in found if each.nats < min(each.nats for each in found) + SAME]
        if (len(best) >= HITS and (number >= 3 * HITS or len(best) > number)) or shooter.is_spent():
            break
    if not best:
        raise ValueError("with all the constants tried, the solution blows up or is too stiff")
    return best[0]


@quietly
def _drawn(
    courses: Courses, trees: Sequence[Node], count: int, path: Floats, rng: np.random.Generator
) -> Floats:
    """Draws constants in the sizes of the columns, and scales those that enter linearly."""
    table, span = np.c_[path, courses.known], np.ptp(courses.known[:, 0])
    sizes = np.abs(table).max(axis=0)[table.any(axis=0)]
    values: Floats = rng.choice(np.r_[sizes, 1 / sizes, sizes**0, 30 / span], count)
    values *= 10 ** rng.uniform(-1, 0.5, count)
    slopes = [evaluate_with_gradient(Expression(tree, (*values,)), table)[1] for tree in trees]
    effects = np.nan_to_num(np.abs(slopes).mean(axis=2).T * span / np.abs(path).max(axis=0)).max(1)
    is_linear = [linear_constants(total(trees)) >> i & 1 for i in range(count)]
    pace = 10 ** (rng.uniform(0, 2) + rng.normal(0, 0.6, count))
    signs = np.where(rng.random(count) < rng.choice([0, 0, 0.3]), -1, 1)
    return signs * np.where(is_linear * effects > 0, pace / effects, values)
