"""The rows that a search works on, whose weights and targets follow its best model so far.

A sample takes in rare rows that the model fits badly, outliers lose weight under Huber's loss, and
counts are searched through their working values. A category is searched through its labels' levels.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly, row_blocks
from .._data.dataset import Dataset
from .._expr.evaluation import evaluate
from .._expr.tree import Expression
from .._fitting.loss import Loss, Working
from .forms import Filling

MOST_NEW_ROWS, MOST_EXTRA_ROWS = 20, 200
FAR_WORSE = 5  # times the largest residual in the sample


class Adjustments(NamedTuple):
    """How the sample and its view differ from those that the search began with."""

    extra_rows: tuple[int, ...] = ()  # of the data, which follow the sample
    guide: Expression | None = None  # whose predictions give the rows' weights and targets
    is_due: bool = False  # they must be made anew before the search goes on
    filling: Filling | None = None  # inside a form, in place of the guide
    shortest: Expression | None = None  # of the formulas so far that keep to a tolerance


def with_extra_rows(sample: Dataset, data: Dataset, adjustments: Adjustments) -> Dataset:
    """Appends the extra rows to the sample, with only the weight that they have among all rows."""
    if not adjustments.extra_rows:
        return sample
    extra, share = data.take(np.array(adjustments.extra_rows)), len(sample.y) / len(data.y)
    X, y = np.vstack([sample.X, extra.X]), np.append(sample.y, extra.y)
    joined = replace(sample, X=X, y=y, weights=None, sizes=None)
    return joined.reweighted(np.append(sample.row_weights, extra.row_weights * share))


def search_view(sample: Dataset, loss: Loss, adjustments: Adjustments) -> Dataset:
    """Returns the sample with weights and targets on which least squares follows the loss."""
    working = _working(adjustments.guide, sample, loss) or loss.working(sample, None)
    return working.applied_to(sample) if working else loss.first_view(sample)


@quietly
def label_levels(
    sample: Dataset, view: Dataset, loss: Loss, guide: Expression | None
) -> dict[int, tuple[float, ...]]:
    """Returns y's level at each label of each category, all else equal, on the searched scale.

    A level is the guide's mean with all rows given the label, plus what it misses on the label's
    rows.
    """
    found, few = {}, sample.thinned(limits.COMPARED_ROWS)
    weights = view.row_weights

    def linked(X: Floats) -> Floats:
        values = loss.link.linked(evaluate(guide, X)) if guide else np.zeros(len(X))
        return np.where(np.isfinite(values), values, view.mean)

    for codes, count in sample.varying_codes.items():
        X = np.repeat(few.X, count, axis=0)
        X[:, codes] = np.tile(np.arange(count), len(few.y))
        labels, misses = sample.X[:, codes].astype(np.intp), view.y - linked(sample.X)
        levels = linked(X).reshape(-1, count).mean(axis=0) + np.average(misses, weights=weights)
        misses -= np.average(misses, weights=weights)
        totals = np.bincount(labels, misses * weights, count)
        levels += np.nan_to_num(totals / np.bincount(labels, weights, count))
        is_usable = 0 < np.ptp(levels) < np.inf
        levels = levels / np.abs(levels).max() if is_usable else np.arange(1.0, count + 1)
        found[codes] = tuple(levels.tolist())
    return found


def readjusted(
    former: Adjustments, best: Expression, drawn: Dataset, data: Dataset, loss: Loss
) -> Adjustments:
    """Makes the best model the guide, or adds to the sample the rows that it misses.

    `drawn` is the sample without its extra rows.
    """
    extra, sample = former.extra_rows, with_extra_rows(drawn, data, former)
    if loss.search_follows_fit:
        # Rows that a guide misses by far get targets that would lead the next one further astray.
        errors = [loss.error(sample, evaluate(f, sample.X)) for f in (best, former.guide) if f]
        is_usable = errors[0] == min(errors) and _working(best, sample, loss)
        return former._replace(guide=best) if is_usable else former
    room = min(MOST_NEW_ROWS, MOST_EXTRA_ROWS - len(extra), len(data.y) - len(sample.y) - 1)
    former = former._replace(guide=best) if sample.varying_codes else former
    if room <= 0:
        return former
    misses = _misses(best, data)
    misses[list(extra)] = 0
    worst = np.argpartition(-misses, room)[:room]
    rounding = np.sqrt(data.exact_error * data.variation) * data.unit
    bar = max(FAR_WORSE * _misses(best, sample)[: len(drawn.y)].max(), rounding)
    return former._replace(extra_rows=extra + tuple(sorted(worst[misses[worst] > bar].tolist())))


@quietly
def _misses(best: Expression, data: Dataset) -> Floats:
    """Returns the size of each row's residual, which is infinite where the model has no value."""
    blocks = (data.take(rows) for rows in row_blocks(len(data.y)))
    found = [np.abs(block.residuals(evaluate(best, block.X))) * block.unit for block in blocks]
    return np.nan_to_num(np.concatenate(found), nan=np.inf, posinf=np.inf)


def _working(guide: Expression | None, sample: Dataset, loss: Loss) -> Working | None:
    """Returns the working weights and targets at the guide, or None unless all are finite."""
    working = guide and loss.working(sample, evaluate(guide, sample.X))
    if not working or not all(np.isfinite(part).all() for part in working if part is not None):
        return None
    return working._replace(factors=np.maximum(working.factors, 1e-100))
