"""Finds a typed system's best constants without starting values.

Each start is drawn so that every term changes its state on about the time scale of the rows.
"""

from typing import Any

import numpy as np

from .._data.arrays import Floats, quietly
from .._expr.evaluation import evaluate_with_gradient, linear_constants
from .._expr.tree import Expression, Node, total
from ._courses import Courses
from ._shooting import NATS, Shooter, Trial

# A start is the best balanced of so many draws, at a pace that is in changes for each span of time.
STARTS, DRAWS, STEPS, PIECES, PACES = 40, 8, 25, 56, (5, 2, 12, 1, 30, 3, 8, 50)
# The search ends when so many starts agree on the best, within these nats. If any start has ended
# elsewhere, or a state was not measured, it takes at least three times as many.
HITS, SAME = 3, 0.05


def best_fits(shooter: Shooter, trees: tuple[Node, ...], given: Floats) -> list[Trial]:
    """Returns the fits that end best. The `given` values, where not NaN, hold in most starts."""
    courses, rng, found = shooter.courses, np.random.default_rng(0), list[Trial]()
    count, firsts = len(given) - len(trees) * (len(courses.edges) - 1), [*courses.edges[:-1]]
    for number in range(STARTS):
        _, values, path = min(_drawn(courses, trees, given, number, rng) for _ in range(DRAWS))
        if number % 3 == 1 and number > 1:  # constants that can change places give a second optimum
            values = rng.permutation(min(found, key=NATS).values[:count])
        values = np.where(np.isnan(given) | (number % 4 == 3), [*values, *path[firsts].flat], given)
        path[firsts] = values[count:].reshape(len(firsts), -1)
        # Pieces mend a wrong frequency, but leave a state that was not measured too free.
        cuts = courses.cuts(PIECES)[(0, -1, -2)[number % 3] :]
        found.append(shooter.joined(Trial(trees, values, courses.edges, path), cuts, STEPS))
        best = [each for each in found if each.nats < min(map(NATS, found)) + SAME]
        is_plain = np.allclose([t.values[:count] for t in found], found[0].values[:count], 0.01, 0)
        if len(best) >= HITS and number > (0 if is_plain and all(courses.counts) else 3 * HITS):
            break
    if not best:
        raise ValueError("with all the constants tried, the solution blows up or is too stiff")
    return best


@quietly
def _drawn(courses: Courses, trees: Any, given: Floats, number: int, rng: Any) -> tuple[Any, ...]:
    """Draws the constants and a path, and returns them behind a measure of their imbalance.

    In balance, every state and every combination of constants acts at one pace.
    """
    count = len(given) - (n := len(trees)) * (len(courses.edges) - 1)
    span, own = np.ptp(courses.known[:, 0]), given[count : count + n]
    sizes = np.outer([1, 10 / span, span / 10], courses.scales[courses.counts > 0]).ravel()
    hidden = np.where(np.abs(own) > 0, own, rng.choice(sizes, n) * 10 ** rng.uniform(-1, 1, n))
    path = np.where(np.isnan(courses.path), hidden, courses.path)
    table, pace = np.c_[path, courses.known][:: len(path) // 50 + 1], PACES[number % len(PACES)]
    sizes, units = np.abs(table).max(axis=0)[table.any(axis=0)], np.abs(path).max(axis=0) / span
    values = rng.choice([*sizes, *1 / sizes, 1, 10 / span], count) * 10 ** rng.uniform(-1, 1, count)
    for linear in (linear_constants(total(trees)), 0):  # the second pass only measures
        found = [np.vstack(evaluate_with_gradient(Expression(t, (*values,)), table)) for t in trees]
        effects = np.nan_to_num(found / units[:, None, None] / pace, posinf=0, neginf=0)
        slopes = np.abs(effects[:, 1:]).mean(axis=2).max(axis=0)
        is_linear = [linear >> i & 1 for i in range(count)]
        values = np.where(is_linear * slopes > 0, 10 ** rng.normal(0, 0.6, count) / slopes, values)
    each = np.linalg.svd(np.hstack(effects[:, 1:]).T * values / len(table) ** 0.5, compute_uv=False)
    imbalance = np.abs(np.log10(np.r_[each, np.abs(effects[:, 0]).mean(axis=1)] + 1e-9)).sum()
    signs = np.where(rng.random(count) < rng.choice([0, 0, 0.3]), -1, 1)
    return imbalance + rng.random(), signs * values, path
