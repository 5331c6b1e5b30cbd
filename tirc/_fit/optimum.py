"""The best constants of a formula, with or without starting values."""

import math
from collections.abc import Mapping
from itertools import islice

import numpy as np

from .._data.arrays import Floats
from .._data.table import Table
from .._formula.compiling import evaluate
from .._formula.tree import Expression, Node, nodes, number, replaced
from .._programs import Constraints
from .driver import MOST_STEPS, PROOF_BOXES, TOLERANCE, Fit, Solver
from .starts import draw_starts

SCREENED_ROWS = 1000
ROUGH_ROWS = 4000  # a larger table is fitted on so many rows first
DRAWS, REDRAWS = 2000, 600
# Each stage keeps the best share of the draws, and gives them so many steps.
STAGES = ((0.08, 6), (0.01, 60))
MOST_ROUNDS, FRUITLESS_ROUNDS = 12, 2
SETTLED = 1e-7  # a fit whose next step promises more has not converged
INDEPENDENT = 1e-9
TIED = 1e-9
POLE_NATS = 10  # by which a pole between the rows must earn its place


def find_optimum(
    tree: Node, count: int, start: Mapping[int, float], table: Table, seed: int
) -> Fit:
    """A start is followed to the nearest optimum, unless that is not a sound one."""
    given = Expression(tree, tuple(start.get(index, 0.0) for index in range(count)))
    solver, followed = Solver(given, table), None
    known = {index: start[index] for index in solver.nonlinear if index in start}
    if len(known) == len(solver.nonlinear):
        followed = _polished(solver, given.values)
    elif known:
        held = replaced(tree, "constant", {index: number(v) for index, v in known.items()})
        others = _search(Expression(held, given.values), table, seed)
        followed = _polished(solver, tuple(known.get(i, value) for i, value in enumerate(others)))
    if followed and (not solver.nonlinear or _is_sound(followed)):
        return followed
    found = _polished(solver, _search(given, table, seed))
    return followed if followed and followed.error <= found.error * (1 + TIED) else found


def search_within(expression: Expression, table: Table, constraints: Constraints) -> Fit | None:
    """The best fit that steps reach from random starts without ever leaving the constraints."""
    solver = Solver(expression, table.thinned(SCREENED_ROWS))
    starts = draw_starts(expression, solver.table, DRAWS, np.random.default_rng(0))
    starts = starts[np.argsort(solver.fitter.refine(starts, 0, 0), kind="stable")]
    feasible = (row for row in starts if solver.program.obeys(row, constraints, PROOF_BOXES))
    solver = Solver(expression, table)
    fits = (solver.refine(tuple(row), constraints=constraints) for row in islice(feasible, 20))
    obeying = (
        f
        for f in fits
        if solver.program.obeys(np.array(f.expression.values), constraints, PROOF_BOXES)
    )
    return min(obeying, key=lambda fit: fit.error, default=None)


def _is_sound(fit: Fit) -> bool:
    return fit.remaining_gain < SETTLED and fit.independence > INDEPENDENT


def _polished(solver: Solver, values: tuple[float, ...]) -> Fit:
    rows, expression = len(solver.table.y), Expression(solver.tree, values)
    if rows <= 2 * ROUGH_ROWS or not solver.nonlinear:
        return solver.refine(values)
    rough = Solver(expression, solver.table.thinned(ROUGH_ROWS)).refine(values, tolerance=1e-6)
    # The last step is then under a hundredth of a standard error.
    fit = solver.refine(rough.expression.values, tolerance=1e-4 / rows)
    return fit if fit.error < math.inf else solver.refine(values)


def _search(expression: Expression, table: Table, seed: int) -> tuple[float, ...]:
    """Screens many draws, and then redraws a few constants of the best until that stops helping."""
    rng, count = np.random.default_rng(seed), len(expression.values)
    solver = Solver(expression, table.thinned(SCREENED_ROWS))
    pool = draw_starts(expression, solver.table, DRAWS, rng)
    best, cost = _best_of(solver, pool.copy())
    fruitless = 0
    for _ in range(MOST_ROUNDS):
        redrawn = np.zeros((REDRAWS, count), bool)
        for chosen in rng.choice(solver.nonlinear, (3, REDRAWS)):
            redrawn[np.arange(REDRAWS), chosen] |= ~redrawn.any(axis=1) | (
                rng.random(REDRAWS) < 0.4
            )
        trial, trial_cost = _best_of(solver, np.where(redrawn, rng.choice(pool, REDRAWS), best))
        fruitless = 0 if trial_cost < cost * (1 - 1e-6) else fruitless + 1
        if trial_cost < cost * (1 - TIED):
            best, cost = trial, trial_cost
        if fruitless == FRUITLESS_ROUNDS:
            break
    return _with_positive_signs(solver, best)


def _best_of(solver: Solver, starts: Floats) -> tuple[Floats, float]:
    total, errors = len(starts), solver.fitter.refine(starts, 0, 0)
    for share, steps in STAGES:
        starts = starts[np.argsort(errors, kind="stable")[: int(share * total)]]
        errors = solver.fitter.refine(starts, steps, 1e-7)
    starts = starts[np.argsort(errors, kind="stable")[:5]]
    errors = solver.fitter.refine(starts, MOST_STEPS, TOLERANCE)
    floor = solver.table.rounding * 1e4
    costs = [max(e, floor) * _handicap(solver, row) for e, row in zip(errors, starts, strict=True)]
    return starts[np.argmin(costs)], float(min(costs))


def _handicap(solver: Solver, constants: Floats) -> float:
    """A factor on the error, against poles between the rows and waves faster than them."""
    values, table = tuple(constants.tolist()), solver.table
    faults = solver.pole_guard(values, table.box) is None
    for node in nodes(solver.tree):
        if node.kind in ("sin", "cos"):
            angles = evaluate(Expression(node.children[0], values), table.X)
            with np.errstate(all="ignore"):
                faults |= bool(np.ptp(angles) > np.pi * len(np.unique(angles)))
    return math.exp(2 * POLE_NATS * faults / len(table.y))


def _with_positive_signs(solver: Solver, constants: Floats) -> tuple[float, ...]:
    """Of optima that differ only in signs, such as a width's, the one with the fewest minuses."""
    best = solver.refine(tuple(constants.tolist()))
    negative = [index for index in solver.nonlinear if constants[index] < 0]
    for flipped in [negative, *([index] for index in negative)]:
        values = np.array(best.expression.values)
        values[flipped] = np.abs(values[flipped])
        trial = solver.refine(tuple(values.tolist()), steps=0)
        if trial.error <= best.error * (1 + TIED) + 1e4 * solver.table.rounding:
            best = trial
    return best.expression.values
