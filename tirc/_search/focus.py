"""The rows and weights that a search works on, which follow its best model so far.

A sample takes in rare rows that the model fits badly, and under Huber's loss outliers lose weight.
"""

from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly, row_blocks
from .._data.table import Table, make_table
from .._fit.losses import Loss, weighted_residuals
from .._formula.compiling import evaluate
from .._formula.tree import Expression

MOST_NEW_ROWS, MOST_EXTRA_ROWS = 20, 200
FAR_WORSE = 5  # times the largest residual in the sample


class Focus(NamedTuple):
    extra_rows: tuple[int, ...] = ()  # of the table, which follow the sample
    factors: tuple[float, ...] | None = None  # on the weights of all those


def with_extra_rows(sample: Table, table: Table, focus: Focus) -> Table:
    """They weigh only as much as they do among all rows."""
    if not focus.extra_rows:
        return sample
    extra, share = table.take(np.array(focus.extra_rows)), len(sample.y) / len(table.y)
    own, more = (np.ones(len(t.y)) if t.weights is None else t.weights for t in (sample, extra))
    return make_table(
        np.vstack([sample.X, extra.X]), np.append(sample.y, extra.y), np.append(own, more * share)
    )


def search_view(sample: Table, loss: Loss, focus: Focus) -> Table:
    return sample.reweighted(np.array(focus.factors)) if focus.factors else loss.first_view(sample)


def refocused(focus: Focus, best: Expression, drawn: Table, table: Table, loss: Loss) -> Focus:
    """`drawn` is the sample without its extra rows."""
    room = min(
        MOST_NEW_ROWS,
        MOST_EXTRA_ROWS - len(focus.extra_rows),
        len(table.y) - len(drawn.y) - len(focus.extra_rows) - 1,
    )
    if room > 0 and loss.name != "huber":
        misses = _misses(best, table)
        sample = with_extra_rows(drawn, table, focus._replace(factors=None))
        misses[list(focus.extra_rows)] = 0
        worst = np.argpartition(-misses, room)[:room]
        rounding = np.sqrt(table.exact_error * table.variation) * table.unit
        bar = max(FAR_WORSE * _misses(best, sample)[: len(drawn.y)].max(), rounding)
        focus = Focus(focus.extra_rows + tuple(sorted(worst[misses[worst] > bar].tolist())))
    sample = with_extra_rows(drawn, table, focus)
    factors = loss.search_factors(sample, evaluate(best, sample.X))
    return focus if factors is None else focus._replace(factors=tuple(factors.tolist()))


@quietly
def _misses(best: Expression, table: Table) -> Floats:
    blocks = (table.take(rows) for rows in row_blocks(len(table.y)))
    found = [np.abs(weighted_residuals(own, evaluate(best, own.X))) * own.unit for own in blocks]
    return np.nan_to_num(np.concatenate(found), nan=np.inf, posinf=np.inf)
