"""The rows that a search works on, whose weights and targets follow its best model so far.

A sample takes in rare rows that the model fits badly, outliers lose weight under Huber's loss, and
counts are searched through their working values.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly, row_blocks
from .._data.table import Table
from .._score.gaussian import Likelihood, Working

MOST_NEW_ROWS, MOST_EXTRA_ROWS = 20, 200
FAR_WORSE = 5  # times the largest residual in the sample

Predictor = Callable[[Table], Floats]


class Adjustments(NamedTuple):
    extra_rows: tuple[int, ...] = ()  # of the table, which follow the sample
    factors: tuple[float, ...] | None = None  # on the weights of all those
    targets: tuple[float, ...] | None = None  # in place of their y


def with_extra_rows(sample: Table, table: Table, adjustments: Adjustments) -> Table:
    """They weigh only as much as they do among all rows."""
    if not adjustments.extra_rows:
        return sample
    extra, share = table.take(np.array(adjustments.extra_rows)), len(sample.y) / len(table.y)
    own, more = (np.ones(len(t.y)) if t.weights is None else t.weights for t in (sample, extra))
    joined = replace(
        sample, X=np.vstack([sample.X, extra.X]), y=np.append(sample.y, extra.y), weights=None
    )
    return joined.reweighted(np.append(own, more * share))


def search_view(sample: Table, likelihood: Likelihood, adjustments: Adjustments) -> Table:
    working = likelihood.working(sample, None)
    if adjustments.factors:
        saved = None if adjustments.targets is None else np.array(adjustments.targets)
        working = Working(np.array(adjustments.factors), saved)
    return working.applied_to(sample) if working else likelihood.first_view(sample)


def readjusted(
    former: Adjustments, predict: Predictor, drawn: Table, table: Table, likelihood: Likelihood
) -> Adjustments:
    """`drawn` is the sample without its extra rows."""
    extra, sample = former.extra_rows, with_extra_rows(drawn, table, former)
    if working := likelihood.working(sample, predict(sample)):
        if not all(np.isfinite(own).all() for own in working if own is not None):
            return former
        targets = None if working.targets is None else tuple(working.targets.tolist())
        return Adjustments(extra, tuple(np.maximum(working.factors, 1e-100).tolist()), targets)
    room = min(MOST_NEW_ROWS, MOST_EXTRA_ROWS - len(extra), len(table.y) - len(sample.y) - 1)
    if room <= 0:
        return former
    misses = _misses(predict, table)
    misses[list(extra)] = 0
    worst = np.argpartition(-misses, room)[:room]
    rounding = np.sqrt(table.exact_error * table.variation) * table.unit
    bar = max(FAR_WORSE * _misses(predict, sample)[: len(drawn.y)].max(), rounding)
    return Adjustments(extra + tuple(sorted(worst[misses[worst] > bar].tolist())))


@quietly
def _misses(predict: Predictor, table: Table) -> Floats:
    blocks = (table.take(rows) for rows in row_blocks(len(table.y)))
    found = [np.abs(own.residuals(predict(own))) * own.unit for own in blocks]
    return np.nan_to_num(np.concatenate(found), nan=np.inf, posinf=np.inf)
