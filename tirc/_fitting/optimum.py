"""Finds the constants of a formula with the least squared error, with or without starting values.

A start is followed to its nearest optimum. Without one, or if it leads nowhere sound, many random
starts are screened on a sample of the rows, and ever fewer of them get ever more steps. Optima are
compared in nats of log-likelihood, with a penalty for a pole between the rows or a wave that is
faster than they are.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.definitions import expanded
from .._expr.evaluation import evaluate
from .._expr.tree import Expression, contains, indices, nodes
from .._programs import Constraints
from .jumps import with_located_jumps
from .solver import (
    MANY_ROWS,
    MOST_STEPS,
    NEGLIGIBLE,
    PROOF_BOXES,
    ROUGH_TOLERANCE,
    TOLERANCE,
    AnyValues,
    Solution,
    Solver,
    Start,
    Values,
    nats_lost,
)
from .starts import draw_starts
from .symmetries import angles, plainest, slower_aliases

EXTREME_ROWS = 10  # from each end of y join the screened rows, so that a narrow peak is among them
# Each stage keeps the best share of the draws, and gives them so many steps.
STAGES = ((0.08, 6), (0.01, 60))
DRAWS_PER_CONSTANT = 80  # that is not linear, for a rough optimum
FRUITLESS_ROUNDS = 2  # in a row, after which the search ends
STRETCHES = (1 / 4, 1 / 16)  # of a column's rows, on which a wave is fitted first
GROWTH = 1.3  # of such a stretch, from one fit to the next
INDEPENDENT = 1e-9  # below this `independence`, an optimum is degenerate
SAME_OPTIMUM_NATS = 1e-3  # two optima that differ by less fit equally well
CLEAR_NATS = 10  # a difference that is not chance; a pole between the rows must earn as much
POOR = 0.5  # a fit whose 1 − R² is above this is poor
RIPPLE = 0.1  # of what the best optimum explains; one that explains less is not sound


class Effort(NamedTuple):
    """How hard a search for the best optimum tries."""

    draws: int
    rounds: int  # in which a few constants of the best are drawn again


THOROUGH: Effort = Effort(2000, 12)
QUICK = Effort(250, 0)


def find_optimum(
    solver: Solver, start: Start, seed: int = 0, keeps_start: bool = True, effort: Effort = THOROUGH
) -> Solution:
    """Returns the best optimum that the `start` or a search from random starts leads to.

    With `keeps_start`, a sound optimum near the start is kept, and a far better one is only noted.
    """
    followed = _followed(solver, start, effort)
    if followed and not solver.nonlinear:
        return followed
    data = solver.data
    is_kept = bool(followed and keeps_start and _is_sound(solver, followed))
    if followed and is_kept and data.relative_error(followed.error) < POOR:
        return followed
    # Another seed counts only where it does better, so that ties end alike for all seeds.
    found = _searched(solver, 0, effort)
    if seed:
        other = _searched(solver, seed, effort)
        found = other if _behind(solver, found, other) > SAME_OPTIMUM_NATS else found
    if followed is None:
        return found
    behind = _behind(solver, followed, found)
    is_no_worse = followed.error <= found.error * (1 + 1e-9) + data.rounding * 1e4
    if behind <= 0 or (behind <= SAME_OPTIMUM_NATS and is_no_worse):
        return followed
    if is_kept and data.relative_error(followed.error) < 1:
        if behind <= CLEAR_NATS:
            return followed
        explained, most = (1 - data.relative_error(each.error) for each in (followed, found))
        if explained < RIPPLE * most:
            return found._replace(abandoned=followed.values)
        return followed._replace(better=found.values)
    return found


def rough_optimum(solver: Solver) -> Values:
    """Returns the best constants from one round of random starts, for a formula without bounds.

    They tell how well it can fit. `settled` makes them fit to report.
    """
    if not solver.nonlinear:
        return solver.refine(solver.blank.values).values
    count = min(QUICK.draws, DRAWS_PER_CONSTANT * len(solver.nonlinear))
    starts = draw_starts(solver.blank, solver.data, count, np.random.default_rng(0))
    best = _best_of(solver.on(_screened(solver.data)), solver, starts, ROUGH_TOLERANCE)[0]
    return tuple(best.tolist())


def settled(solver: Solver, values: Values) -> Solution:
    """Takes rough constants to their optimum, and to the plainest of those that fit as well."""
    solution = _polished(solver, values)
    if not solver.nonlinear:
        return solution
    plain = plainest(solver, _slowest(solver, solution.values))[0]
    return solution if plain == solution.values else _polished(solver, plain)


def search_within(solver: Solver, constraints: Constraints) -> Solution | None:
    """Returns the best fit that random starts reach without ever leaving the constraints."""

    def obeys(values: Floats | Values) -> bool:
        return solver.program.obeys(np.asarray(values), constraints, PROOF_BOXES)

    screen = solver.on(_screened(solver.data))
    starts = draw_starts(solver.blank, solver.data, THOROUGH.draws, np.random.default_rng(0))
    starts = starts[np.argsort(screen.fitter.refine(starts, 0, 0), kind="stable")]
    feasible = islice(filter(obeys, starts), 20)
    ends = [solver.refine(row, constraints=constraints) for row in feasible]
    if ends and contains(expanded(solver.tree), "step"):
        ends.append(with_located_jumps(min(ends, key=lambda end: end.error)))
    return min((end for end in ends if obeys(end.values)), key=lambda end: end.error, default=None)


@quietly
def is_wild(solver: Solver, values: AnyValues) -> bool:
    """Tells whether the formula has a pole between the rows, or a wave faster than they are."""
    for node in nodes(solver.tree):
        if node.kind in ("sin", "cos"):
            turned = evaluate(Expression(node.children[0], tuple(values)), solver.data.X)
            if np.ptp(turned) > np.pi * len(np.unique(turned)):
                return True
    return solver.pole_guard(values, solver.data.box) is None


def _followed(solver: Solver, start: Start, effort: Effort) -> Solution | None:
    """Returns the optimum that the start leads to, or None if it has no nonlinear constant.

    Constants without a start are searched for while the others are held.
    """
    values = tuple(start.get(index, 0.0) for index in range(solver.count))
    unknown = [i for i in solver.nonlinear if i not in start and not solver.linear >> i & 1]
    known = [index for index in solver.nonlinear if index in start]
    if unknown and not known:
        return None
    if unknown or not start.keys() >= set(solver.nonlinear):
        held = solver.holding(values, known)
        values = _searched(held, 0, effort).values if unknown else held.refine(values).values
    solution = _polished(solver, values)
    if len(start) < solver.count or solution.error < solver.data.variation * POOR:
        return solution
    return min(solution, solver.measure(values), key=lambda trial: trial.error)


def _is_sound(solver: Solver, solution: Solution) -> bool:
    """Tells whether the fit has converged, determines its constants, and is not wild."""
    is_settled = solution.remaining_gain < NEGLIGIBLE and solution.independence > INDEPENDENT
    return is_settled and not is_wild(solver, solution.values)


def _behind(solver: Solver, solution: Solution, other: Solution) -> float:
    """Returns by how many nats a solution is worse than the other, with the wild one's penalty."""
    if math.inf in (solution.error, other.error):
        return 0 if solution.error == other.error else solution.error - other.error
    wildness = is_wild(solver, solution.values) - is_wild(solver, other.values)
    return nats_lost(solution.error, other.error, solver.data) + CLEAR_NATS * wildness


def _polished(solver: Solver, values: Values) -> Solution:
    """Refines the values on all rows. Very many rows are first fitted through a sample."""
    rows = len(solver.data.y)
    if rows <= 2 * MANY_ROWS or not solver.nonlinear:
        return with_located_jumps(solver.refine(values))
    rough = solver.on(solver.data.thinned(MANY_ROWS)).refine(values, tolerance=ROUGH_TOLERANCE)
    # The last step is then under a hundredth of a standard error.
    solution = solver.refine(rough.values, tolerance=1e-4 / rows)
    if not solution.error < solver.data.variation * POOR:  # the sample may have misled
        solution = min(solution, solver.refine(values), key=lambda trial: trial.error)
    return with_located_jumps(solution)


def _screened(data: Dataset) -> Dataset:
    """Returns the sample of the rows on which random starts are compared."""
    if len(data.y) <= limits.JUDGED_ROWS:
        return data
    ends = np.argpartition(data.y, [EXTREME_ROWS, -EXTREME_ROWS])
    rng = np.random.default_rng(0)
    drawn = rng.choice(len(data.y), limits.JUDGED_ROWS, replace=False, shuffle=False)
    return data.take(np.union1d(drawn, np.append(ends[:EXTREME_ROWS], ends[-EXTREME_ROWS:])))


def _searched(solver: Solver, seed: int, effort: Effort) -> Solution:
    """Returns the best optimum from random starts, and from redrawing some constants of the best.

    The search without bounds comes first, so that bounds which its optimum obeys do not move it.
    """
    rng = np.random.default_rng(seed)
    pool = draw_starts(solver.blank, solver.data, effort.draws, rng)
    if (bounds := solver.bounds) is not None:
        free = solver.within(None)
        found = find_optimum(free, {}, seed, effort=effort)
        inside = [each for each in (found.values, found.twin) if each and _is_within(each, bounds)]
        if inside:
            return solver.measure(inside[0])._replace(twin=inside[1] if len(inside) > 1 else None)
        pool[2] = found.values
        _spread_within(pool[len(pool) // 2 :], bounds, rng)
        free.on(_screened(solver.data)).fitter.refine(pool, 0, 0)
    screen = solver.on(_screened(solver.data))
    best, cost = _best_of(screen, solver, pool.copy())
    for start in _from_stretches(solver, rng) if effort.rounds else ():
        trial, trial_cost = _best_of(screen, solver, np.array([start]))
        if trial_cost < cost - SAME_OPTIMUM_NATS:
            best, cost = trial, trial_cost
    fruitless, count = 0, effort.draws * 3 // 10
    for _ in range(effort.rounds):
        redrawn = np.zeros((count, solver.count), bool)
        for chosen in rng.choice(solver.nonlinear, (3, count)):
            redrawn[np.arange(count), chosen] |= ~redrawn.any(axis=1) | (rng.random(count) < 0.4)
        starts = np.where(redrawn, rng.choice(pool, count), best)
        trial, trial_cost = _best_of(screen, solver, starts)
        fruitless = 0 if trial_cost < cost - SAME_OPTIMUM_NATS else fruitless + 1
        if trial_cost < cost - SAME_OPTIMUM_NATS / 1000:
            best, cost = trial, trial_cost
        if fruitless == FRUITLESS_ROUNDS:
            break
    values, twin = plainest(screen, _slowest(screen, tuple(best.tolist())))
    solution = _polished(solver, values)
    return solution._replace(twin=twin and _polished(solver, twin).values)


def _from_stretches(solver: Solver, rng: np.random.Generator) -> Iterator[Values]:
    """Yields constants that were fitted to the first rows along a wave, and then to ever more.

    A wave whose frequency drifts has no peak in the periodogram, but a few cycles of it have.
    """
    data = solver.data
    used = (indices(angle, "column") for angle in angles(solver.tree))
    for column in sorted({columns[0] for columns in used if len(columns) == 1}):
        order = np.argsort(data.X[:, column], kind="stable")
        for rows in (int(share * len(order)) for share in STRETCHES):
            if rows <= 4 * solver.count:
                continue
            part = solver.on(_screened(data.take(order[:rows])))
            starts = draw_starts(solver.blank, part.data, QUICK.draws, rng)
            values = tuple(_best_of(part, part, starts, ROUGH_TOLERANCE)[0].tolist())
            while (rows := math.ceil(GROWTH * rows)) < len(order):
                part = solver.on(_screened(data.take(order[:rows])))
                values = part.refine(values, STAGES[-1][1], ROUGH_TOLERANCE).values
            yield values


def _slowest(solver: Solver, values: Values) -> Values:
    """Replaces each wave by its slowest alias, unless that fits clearly worse."""
    for angle in angles(solver.tree):
        aliases = slower_aliases(Expression(angle, values), solver.data.X)
        best = min(map(solver.refine, aliases), key=lambda alias: alias.error, default=None)
        if best and nats_lost(best.error, solver.measure(values).error, solver.data) < CLEAR_NATS:
            values = best.values
    return values


def _is_within(values: Values, bounds: Floats) -> bool:
    return bool(((bounds[:, 0] <= values) & (values <= bounds[:, 1])).all())


@quietly
def _spread_within(draws: Floats, bounds: Floats, rng: np.random.Generator) -> None:
    """Moves the draws that break the bounds inside them, in place.

    Such a draw goes anywhere between two finite ends, or is mirrored in the only finite one.
    """
    low, high = bounds.T
    mirrored = np.where(draws < low, 2 * low - draws, 2 * high - draws)
    uniform = low + rng.random(draws.shape) * (high - low)
    inside = np.where(np.isfinite(high - low), uniform, mirrored)
    draws[:] = np.where((draws < low) | (draws > high), inside, draws)


def _best_of(
    screen: Solver, solver: Solver, starts: Floats, tolerance: float = TOLERANCE
) -> tuple[Floats, float]:
    """Refines ever fewer of the starts, and returns the best constants and their cost in nats."""
    total, errors = len(starts), screen.fitter.refine(starts, 0, 0)
    for share, steps in STAGES:
        starts = starts[np.argsort(errors, kind="stable")[: max(int(share * total), 3)]]
        errors = screen.fitter.refine(starts, steps, NEGLIGIBLE)
    # The wild ones are judged last, so that they cannot crowd out a sound optimum.
    order = np.argsort(errors, kind="stable")
    finalists = starts[order[: 1 + len(order) // 5]]
    if is_wild(solver, finalists[0]):
        tame = (row for row in starts[order] if not is_wild(solver, row))
        finalists = np.array([*finalists, *islice(tame, 2)])
    errors = screen.fitter.refine(finalists, MOST_STEPS, tolerance)
    costs = [nats_lost(error, 1, screen.data) for error in errors]
    best, cost = 0, math.inf
    for index in np.argsort(costs, kind="stable"):
        if costs[index] < cost:
            charged = costs[index] + CLEAR_NATS * is_wild(solver, finalists[index])
            best, cost = (index, charged) if charged < cost else (best, cost)
    return finalists[best], cost
