"""The best constants of a formula with tables, which are too many to be drawn at random.

The formula is fitted once to all rows, as if the labels did not differ, and once to each label's
rows apart. Both are starts for the joint fit.
"""

import math
from collections.abc import Sequence

import numpy as np

from .._data.arrays import Floats
from .._expr.folding import largest_category
from .batch import Batch
from .conventions import aligned, facing_alike
from .jumps import with_located_jumps
from .optimum import CLEAR_NATS, QUICK, SAME_OPTIMUM_NATS, find_optimum, is_wild
from .solver import (
    MOST_STEPS,
    ROUGH_STEPS,
    ROUGH_TOLERANCE,
    TOLERANCE,
    Solution,
    Solver,
    Start,
    nats_lost,
)
from .starts import draw_starts
from .symmetries import plainest

FEW_LABELS = 30  # so many get a search of their own, and lend their optima to the others


def best_optimum(
    solver: Solver, names: Sequence[str], start: Start, seed: int = 0, keeps_start: bool = True
) -> Solution:
    """Does what `find_optimum` does, for a formula with or without tables."""
    codes = largest_category(solver.tree, solver.data.schema.group_codes)
    if not solver.count:
        return solver.measure(())
    if codes is None:
        return find_optimum(solver, start, seed, keeps_start)
    values = np.array([start.get(index, np.nan) for index in range(solver.count)])
    if all(solver.linear >> i & 1 or (keeps_start and i in start) for i in range(solver.count)):
        return with_located_jumps(solver.refine(np.nan_to_num(values)))
    batch = Batch(solver, codes)
    fold, names = batch.fold, [names[index] for index in batch.fold.indices.max(axis=0)]
    given = np.where(fold.indices < 0, np.nan, fold.matrix(values))
    ends = np.c_[batch.bounds[..., 0].min(axis=0), batch.bounds[..., 1].max(axis=0)]
    common = {i: value for i, value in enumerate(given[0]) if (given[:, i] == value).all()}
    pooled = best_optimum(Solver(batch.blank, solver.data, ends), names, common, seed, keeps_start)
    together = aligned(batch, np.tile(pooled.values, (len(given), 1)), names, given)
    kept = given if keeps_start else np.full_like(given, np.nan)
    apart = aligned(batch, fits_apart(batch, together, kept), names, given)
    starts = [apart, *facing_alike(names, apart, fold.is_own)]
    if not fold.is_own.all():
        starts += [together, np.where(np.isnan(given), together, given)] if start else [together]
    joined = (fold.values(np.where(fold.is_own, each, np.median(each, axis=0))) for each in starts)
    trials = (solver.refine(values, ROUGH_STEPS, ROUGH_TOLERANCE) for values in joined)
    matrix = fold.matrix(solver.refine(min(trials, key=lambda trial: trial.error).values).values)
    # The joint error hardly shows a label whose y is small, so each also settles on its own.
    batch.refine(matrix, MOST_STEPS, TOLERANCE, holds_shared=True)
    return with_located_jumps(solver.refine(fold.values(matrix)))


def fits_apart(batch: Batch, start: Floats, given: Floats | None = None) -> Floats:
    """Returns each label's own optimum of all constants; among equals, that near the `start`.

    With `given` values, which are NaN where there are none, the first labels and those that have
    any get a search of their own. Without, a few draws and the other labels' optima are tried.
    """
    errors = batch.refine(found := start.copy(), ROUGH_STEPS, ROUGH_TOLERANCE)
    if batch.is_linear.all():
        return found
    parts, is_kept = dict(batch.parts()), np.zeros(len(found), bool)

    def offer(label: int, values: Floats, error: float) -> None:
        """Takes these values for the label if they fit clearly better than its present ones."""
        solver, offered = parts[label], tuple(values.tolist())
        gain = nats_lost(errors[label], error, batch.data) * len(solver.data.y) / len(batch.data.y)
        is_better = error < math.inf and gain > 100 * SAME_OPTIMUM_NATS
        if is_better and gain > CLEAR_NATS * is_wild(solver, offered):
            found[label], errors[label] = plainest(solver, offered)[0], error

    def try_all(draws: Floats) -> None:
        """Refines for each label the draw that suits it best."""
        trials = np.repeat(draws[:, None], len(found), axis=1)
        best = np.argmin([batch.refine(trial, 0, 0) for trial in trials], axis=0)
        trial = trials[best, np.arange(len(found))]
        lower = batch.refine(trial, ROUGH_STEPS, ROUGH_TOLERANCE)
        for label in np.flatnonzero((lower < errors) & ~is_kept).tolist():
            offer(label, trial[label], lower[label])

    for label, row in enumerate([] if given is None else given.tolist()):
        own = {i: value for i, value in enumerate(row) if not math.isnan(value)}
        if (solver := parts.get(label)) and (own or label < FEW_LABELS):
            solution, is_kept[label] = find_optimum(solver, own, effort=QUICK), bool(own)
            errors[label] = math.inf if own else errors[label]
            error = solution.error * (solver.data.unit / batch.data.unit) ** 2
            offer(label, np.array(solution.values), error)
    if given is None or len(found) > FEW_LABELS:
        try_all(draw_starts(batch.blank, batch.data, QUICK.draws // 4, np.random.default_rng(0)))
    try_all(found[:FEW_LABELS])
    return found
