"""The best constants of a formula by least squares, with or without starting values.

The jump of a step function has no slope, so a scan of the gaps gives its place and its error.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.definitions import expanded, is_defined
from .._expr.evaluation import evaluate, evaluate_with_gradient
from .._expr.tree import Expression, Node, indices, nodes
from .._programs import Constraints
from .groups import GroupSolver
from .solver import (
    MOST_STEPS,
    PROOF_BOXES,
    TOLERANCE,
    AnySolver,
    Solution,
    Solver,
    Values,
    holding,
    nats_lost,
)
from .starts import draw_starts
from .statistics import Statistics
from .symmetries import plainest

SCREENED_ROWS = 1000
EXTREME_ROWS = 10  # at each end of y, which join those, so that a narrow peak is among them
ROUGH_ROWS = 4000  # a larger dataset is fitted on so many rows first
# Each stage keeps the best share of the draws, and gives them so many steps.
STAGES = ((0.08, 6), (0.01, 60))
FRUITLESS_ROUNDS = 2
CONVERGED = 1e-7  # a fit whose next step promises more of its error has not
INDEPENDENT = 1e-9
TIED_NATS = 1e-3
CLEAR_NATS = 10  # a difference that is not chance; a pole between the rows must earn as much
POOR = 0.5  # of 1 − R²
RIPPLE = 0.1  # of what the best optimum explains; one that explains less is not sound
VAGUE = 2  # an error of so many times its constant calls for a closer look
# Two errors from its optimum, a constant should cost 2 nats.
EXPECTED_NATS = (0.1, 1000)
FLAT = 0.02  # of the cost that its error implies, below which a move of a constant is free
CARRIED = 0.99  # a constant with this correlation to one that runs off goes with it
GAPS = 64  # between rows, that one scan tries


class Effort(NamedTuple):
    draws: int
    rounds: int  # in which a few constants of the best are drawn again


THOROUGH: Effort = Effort(2000, 12)
QUICK = Effort(250, 0)


def find_optimum(
    solver: Solver,
    start: Mapping[int, float],
    seed: int = 0,
    keeps_start: bool = True,
    effort: Effort = THOROUGH,
) -> Solution:
    """With `keeps_start`, a start that leads to a sound optimum spares the search for the best."""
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
        found = other if _behind(solver, found, other) > TIED_NATS else found
    if followed is None:
        return found
    behind = _behind(solver, followed, found)
    if behind <= 0 or (
        behind <= TIED_NATS and followed.error <= found.error * (1 + 1e-9) + data.rounding * 1e4
    ):
        return followed
    if is_kept and data.relative_error(followed.error) < 1:
        if behind <= CLEAR_NATS:
            return followed
        explained, most = (1 - data.relative_error(each.error) for each in (followed, found))
        if explained < RIPPLE * most:
            return found._replace(abandoned=followed.values)
        return followed._replace(better=found.values)
    return found


def search_within(solver: Solver, constraints: Constraints) -> Solution | None:
    """The best fit that steps reach from random starts without ever leaving the constraints."""
    screen = solver.on(_screened(solver.data))
    starts = draw_starts(solver.blank, solver.data, THOROUGH.draws, np.random.default_rng(0))
    starts = starts[np.argsort(screen.fitter.refine(starts, 0, 0), kind="stable")]
    feasible = (row for row in starts if solver.program.obeys(row, constraints, PROOF_BOXES))
    solutions = (solver.refine(tuple(row), constraints=constraints) for row in islice(feasible, 20))
    obeying = (
        f for f in solutions if solver.program.obeys(np.array(f.values), constraints, PROOF_BOXES)
    )
    return min(obeying, key=lambda solution: solution.error, default=None)


@quietly
def is_wild(solver: Solver, values: Values) -> bool:
    """Whether it has a pole between the rows, or a wave that is faster than they are."""
    for node in nodes(solver.tree):
        if node.kind in ("sin", "cos"):
            angles = evaluate(Expression(node.children[0], values), solver.data.X)
            if np.ptp(angles) > np.pi * len(np.unique(angles)):
                return True
    return solver.pole_guard(values, solver.data.box) is None


def _followed(solver: Solver, start: Mapping[int, float], effort: Effort) -> Solution | None:
    """Constants without a start are searched for while the others are held."""
    values = tuple(start.get(index, 0.0) for index in range(solver.count))
    unknown = [i for i in solver.nonlinear if i not in start and not solver.linear >> i & 1]
    known = [index for index in solver.nonlinear if index in start]
    if unknown and not known:
        return None
    if unknown or not start.keys() >= set(solver.nonlinear):
        held = solver.within(holding(solver.bounds, values, known))
        values = _searched(held, 0, effort).values if unknown else held.refine(values).values
    solution = _polished(solver, values)
    if len(start) < solver.count or solution.error < solver.data.variation * POOR:
        return solution
    return min(solution, solver.measure(values), key=lambda trial: trial.error)


def _is_sound(solver: Solver, solution: Solution) -> bool:
    is_settled = solution.remaining_gain < CONVERGED and solution.independence > INDEPENDENT
    return is_settled and not is_wild(solver, solution.values)


def _behind(solver: Solver, solution: Solution, other: Solution) -> float:
    """In nats."""
    if math.inf in (solution.error, other.error):
        return 0 if solution.error == other.error else solution.error - other.error
    wildness = is_wild(solver, solution.values) - is_wild(solver, other.values)
    return nats_lost(solution.error, other.error, solver.data) + CLEAR_NATS * wildness


def _polished(solver: Solver, values: Values) -> Solution:
    rows = len(solver.data.y)
    if rows <= 2 * ROUGH_ROWS or not solver.nonlinear:
        return with_located_jumps(solver, solver.refine(values))
    rough = solver.on(solver.data.thinned(ROUGH_ROWS)).refine(values, tolerance=1e-6)
    # The last step is then under a hundredth of a standard error.
    solution = solver.refine(rough.values, tolerance=1e-4 / rows)
    is_good = solution.error < solver.data.variation * POOR
    solution = (
        solution if is_good else min(solution, solver.refine(values), key=lambda trial: trial.error)
    )
    return with_located_jumps(solver, solution)


def _screened(data: Dataset) -> Dataset:
    if len(data.y) <= SCREENED_ROWS:
        return data
    ends = np.argpartition(data.y, [EXTREME_ROWS, -EXTREME_ROWS])
    drawn = np.random.default_rng(0).choice(
        len(data.y), SCREENED_ROWS, replace=False, shuffle=False
    )
    return data.take(np.union1d(drawn, np.append(ends[:EXTREME_ROWS], ends[-EXTREME_ROWS:])))


def _searched(solver: Solver, seed: int, effort: Effort) -> Solution:
    """Bounds that the free optimum obeys do not move it."""
    rng = np.random.default_rng(seed)
    pool = draw_starts(solver.blank, solver.data, effort.draws, rng)
    if solver.bounds is not None:
        free = solver.within(None)
        found = find_optimum(free, {}, seed, effort=effort)
        inside = [
            values
            for values in (found.values, found.twin)
            if values and _is_within(values, solver.bounds)
        ]
        if inside:
            return solver.measure(inside[0])._replace(twin=inside[1] if len(inside) > 1 else None)
        pool[2] = found.values
        _spread_within(pool[len(pool) // 2 :], solver.bounds, rng)
        free.on(_screened(solver.data)).fitter.refine(pool, 0, 0)
    screen = solver.on(_screened(solver.data))
    best, cost = _best_of(screen, solver, pool.copy())
    fruitless, count = 0, effort.draws * 3 // 10
    for _ in range(effort.rounds):
        redrawn = np.zeros((count, solver.count), bool)
        for chosen in rng.choice(solver.nonlinear, (3, count)):
            redrawn[np.arange(count), chosen] |= ~redrawn.any(axis=1) | (rng.random(count) < 0.4)
        trial, trial_cost = _best_of(
            screen, solver, np.where(redrawn, rng.choice(pool, count), best)
        )
        fruitless = 0 if trial_cost < cost - TIED_NATS else fruitless + 1
        if trial_cost < cost - TIED_NATS / 1000:
            best, cost = trial, trial_cost
        if fruitless == FRUITLESS_ROUNDS:
            break
    values, twin = plainest(screen, tuple(best.tolist()))
    solution = _polished(solver, values)
    return solution._replace(twin=twin and _polished(solver, twin).values)


def _is_within(values: Values, bounds: Floats) -> bool:
    return bool(((bounds[:, 0] <= values) & (values <= bounds[:, 1])).all())


@quietly
def _spread_within(draws: Floats, bounds: Floats, rng: np.random.Generator) -> None:
    """Those outside go anywhere between two finite ends, or are mirrored in the one."""
    low, high = bounds.T
    mirrored = np.where(draws < low, 2 * low - draws, 2 * high - draws)
    inside = np.where(
        np.isfinite(high - low), low + rng.random(draws.shape) * (high - low), mirrored
    )
    draws[:] = np.where((draws < low) | (draws > high), inside, draws)


def _best_of(screen: Solver, solver: Solver, starts: Floats) -> tuple[Floats, float]:
    """And its cost in nats."""
    total, errors = len(starts), screen.fitter.refine(starts, 0, 0)
    for share, steps in STAGES:
        starts = starts[np.argsort(errors, kind="stable")[: max(int(share * total), 3)]]
        errors = screen.fitter.refine(starts, steps, 1e-7)
    # The wild ones are judged last, so that they cannot crowd out a sound optimum.
    order = np.argsort(errors, kind="stable")
    finalists = starts[order[: 1 + len(order) // 5]]
    if is_wild(solver, tuple(finalists[0].tolist())):
        tame = (row for row in starts[order] if not is_wild(solver, tuple(row.tolist())))
        finalists = np.array([*finalists, *islice(tame, 2)])
    errors = screen.fitter.refine(finalists, MOST_STEPS, TOLERANCE)
    costs = [nats_lost(error, 1, screen.data) for error in errors]
    best, cost = 0, math.inf
    for place in np.argsort(costs, kind="stable"):
        if costs[place] < cost:
            charged = costs[place] + CLEAR_NATS * is_wild(solver, tuple(finalists[place].tolist()))
            best, cost = (place, charged) if charged < cost else (best, cost)
    return finalists[best], cost


def with_located_jumps(solver: AnySolver, solution: Solution) -> Solution:
    """Each jump goes to the middle of the gap between rows where it fits best."""
    for argument, index in _jumps(solver.tree):
        if _is_shared(solver, index):
            solution = _located(solver, solution, argument, index)
        else:
            parts = (
                _located(part, part.measure(values), argument, index).values
                for part, values in solver.curves(solution.values)
            )
            solution = solver.refine((*chain.from_iterable(parts),))
    return solution


def _located(solver: AnySolver, solution: Solution, argument: Node, index: int) -> Solution:
    stride = 1 + len(solver.data.y) // GAPS
    while stride:
        trials, errors, _ = _scan(solver, solution.values, argument, index, stride)
        if len(errors) and errors.min() <= solution.error * (1 + 1e-9) + solver.data.rounding:
            solution = solver.refine(tuple(trials[errors.argmin()].tolist()))
        stride = 0 if stride == 1 else max(stride // 16, 1)
    return solution


@quietly
def with_jump_errors(solution: Solution, noise: float) -> Floats:
    """The Jacobian's root, with a row for each jump from the likelihood of the gaps around it."""
    solver, root = solution.solver, solution.jacobian_root
    for argument, index in _jumps(solver.tree):
        if root[..., index].any():
            continue
        whole = [(solver, solution.values)]
        parts = whole if _is_shared(solver, index) else solver.curves(solution.values)
        row = np.zeros((*root.shape[:-2], 1, solver.count))
        slopes = [_jump_slope(*part, argument, index, noise) for part in parts]
        row.reshape(-1, solver.count)[:, index] = slopes
        root = np.concatenate([root, np.nan_to_num(row)], axis=-2)
    return root


def _jump_slope(
    solver: AnySolver, values: Values, argument: Node, index: int, noise: float
) -> float:
    """The noise over the jump's error, as a Jacobian would have it."""
    trials, errors, widths = _scan(solver, values, argument, index, 1)
    if not len(errors):
        return 0.0
    variance = max((noise / solver.data.unit) ** 2, 1e-300)
    chances = widths * np.exp((errors.min() - errors) / variance / 2)
    squares = (trials[:, index] - values[index]) ** 2 + widths**2 / 12
    return max(noise, 1e-150) / math.sqrt(np.average(squares, weights=chances))


def _jumps(tree: Node) -> Iterator[tuple[Node, int]]:
    for node in nodes(tree):
        if node.kind == "step" and (constants := indices(node, "constant")):
            yield node.children[0], constants[-1]
        elif is_defined(node.kind) and "step" in node.kind:
            yield from _jumps(expanded(node))


def _is_shared(solver: AnySolver, index: int) -> bool:
    return not isinstance(solver, GroupSolver) or bool(solver.is_shared[index])


@quietly
def _scan(
    solver: AnySolver, values: Values, argument: Node, index: int, stride: int
) -> tuple[Floats, Floats, Floats]:
    """The constants with the jump in nearby gaps, their errors, and the gaps' widths."""
    found = []
    for part, constants in solver.curves(values):
        heights, slopes = evaluate_with_gradient(Expression(argument, constants), part.data.X)
        found.append(values[index] - heights / slopes[index])
    crossings = np.concatenate(found)
    crossings = np.unique(crossings[np.isfinite(crossings)])
    here = np.searchsorted(crossings, values[index])
    gaps = here + stride * np.arange(-GAPS, GAPS + 1)
    gaps = gaps[(gaps > 0) & (gaps < len(crossings))]
    trials = np.tile(values, (len(gaps), 1))
    trials[:, index :: solver.count] = (crossings[gaps - 1, None] + crossings[gaps, None]) / 2
    return trials, solver.refine_each(trials, 3, 1e-7), crossings[gaps] - crossings[gaps - 1]


@quietly
def unsettled_places(solution: Solution, statistics: Sequence[Statistics]) -> tuple[int, ...]:
    """Those of the values that have not reached an optimum, or whose optimum is at infinity."""
    solver, view = solution.solver, solution.solver.data
    if view.is_exact(solution.error) or statistics[0].degrees_of_freedom <= 0:
        return ()
    errors = np.concatenate([each.errors for each in statistics])
    if np.isinf(errors).any():
        return ()
    if isinstance(solver, Solver) and (running := _running_off(solver, solution, statistics[0])):
        is_carried = np.abs(statistics[0].correlations[running]).max(axis=0) > CARRIED
        return tuple(np.flatnonzero(is_carried).tolist())
    if solution.remaining_gain <= max(CONVERGED, 0.1 / len(view.y)):
        return ()
    is_vague = errors > VAGUE * np.abs(solution.values)
    return tuple(np.flatnonzero(is_vague | ~is_vague.any()).tolist())


def _running_off(solver: Solver, solution: Solution, statistics: Statistics) -> list[int]:
    """The nonlinear constants whose error is large, and far from what moving them shows."""
    if solver.bounds is not None or solution.unconstrained:
        return []
    values, errors = np.array(solution.values), statistics.errors

    def nats(place: int, reach: float, steps: int, tolerance: float) -> float:
        """Of moving one constant by so many errors, while the others follow."""
        moved = tuple((values + reach * statistics.correlations[place] * errors).tolist())
        held = solver.within(holding(None, moved, [place]))
        rise = held.refine(moved, steps, tolerance).error - solution.error
        return rise / (statistics.noise / solver.data.unit) ** 2 / 2

    suspects = [
        i
        for i in solver.nonlinear
        if not solver.linear >> i & 1
        and solution.jacobian_root[:, i].any()
        and errors[i] > VAGUE * abs(values[i])
        and not all(EXPECTED_NATS[0] < nats(i, s, 30, 1e-6) < EXPECTED_NATS[1] for s in (-2, 2))
    ]
    # At a true optimum, however skewed, doubling or halving a constant costs something.
    reaches = ((i, share * values[i] / errors[i]) for i in suspects for share in (1, -0.5))
    is_free = any(nats(i, r, MOST_STEPS, TOLERANCE) < FLAT * r * r / 2 + 1e-7 for i, r in reaches)
    return suspects if is_free else []
