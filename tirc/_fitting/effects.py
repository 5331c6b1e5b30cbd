"""What each column does in a formula: how much it moves the prediction, and along which curve."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import combinations

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly, rounded_outward
from .._data.dataset import Dataset, canonical_columns, canonical_order
from .deferred import Deferred, known
from .fit import Fit
from .gaps import Gap, gap_in
from .solver import MOST_PROBED

VALUES = 30  # of one column, at even steps of its order, that each row is given


def sources_of(fit: Fit) -> dict[str, list[int]]:
    """Names the user's columns, or pairs of categories, that the formula reads.

    Each comes with its columns in the schema: itself, or those that its category adds.
    """
    schema, found = fit.schema, dict[tuple[int, ...], list[int]]()
    for column in sorted(fit.columns):
        category = schema.coded.get(column)
        sources = category.sources if category else (*schema.sources([column]),)
        found.setdefault(sources, []).append(column)
    return {", ".join(schema.names[i] for i in key): own for key, own in found.items()}


def effects_on(data: Dataset) -> Callable[[Fit], Fit]:
    """Returns a function that gives a fit its columns' ranges, gaps and effects on these rows.

    They are worked out when they are first wanted, but for gaps that need more rows than are kept.
    """
    rows, box, names = data.thinned(limits.SKETCHED_ROWS), data.box, data.schema.names
    rows = rows.take(np.arange(len(rows.y)))  # the user may change the arrays later

    def gap(among: Dataset, pair: tuple[int, int]) -> Gap | None:
        first, second = pair
        return gap_in(among.X[:, pair], (names[first], names[second]), _ranges(names, pair, box))

    sampled, whole = cache(partial(gap, rows)), cache(partial(gap, data))

    def gaps(fit: Fit) -> Deferred[tuple[Gap, ...]]:
        numeric = sorted(i for i in fit.columns if i < len(names))
        pairs = [*combinations(numeric, 2)] if len(numeric) <= MOST_PROBED else []
        if len(rows.y) == len(data.y):
            return Deferred(lambda: (*filter(None, map(sampled, pairs)),))
        return known((*filter(None, map(whole, filter(sampled, pairs))),))

    return lambda fit: replace(
        fit,
        ranges=Deferred(partial(_ranges, names, fit.columns, box)),
        gaps=gaps(fit),
        effects=Deferred(partial(effect_sizes, fit, rows)),
    )


def _ranges(
    names: Sequence[str], columns: Iterable[int], box: Floats
) -> dict[str, tuple[float, float]]:
    """Returns the range of each numeric column by its name, rounded outward."""
    ends = {names[i]: box[i].tolist() for i in sorted(columns) if i < len(names)}
    return {name: rounded_outward(low, high, 0.01) for name, (low, high) in ends.items()}


@quietly
def effect_sizes(fit: Fit, data: Dataset) -> dict[str, float]:
    """Returns the prediction's standard deviation while each column alone varies, largest first.

    The variance is averaged over all rows, each of which holds the other columns. It is Sobol's
    total effect.
    """
    data, count = data.take(canonical_order(data, canonical_columns(data))), len(data.y)
    steps = np.linspace(0, count, min(VALUES, count), endpoint=False).astype(np.intp)
    found, ranks = {}, (np.arange(count)[:, None] + steps) % count
    for name, columns in sources_of(fit).items():
        rows = data.take(np.arange(count).repeat(len(steps)))
        others = np.lexsort(data.X[:, columns].T)[ranks]
        rows.X[:, columns], weights = data.X[:, columns][others.ravel()], data.row_weights[others]
        values = np.ma.masked_invalid(fit.predict(rows).reshape(ranks.shape) / data.unit)
        squares = (values - np.ma.average(values, 1, weights)[:, None]) ** 2
        variance = np.ma.filled(
            np.ma.average(squares, None, weights * data.row_weights[:, None]), 0
        )
        found[name] = min(float(np.sqrt(variance) * data.unit), 1e300)
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def typical_rows(data: Dataset, count: int) -> Dataset:
    """Returns copies of a row with the medians of the numbers, and the commonest labels."""
    row = np.quantile(data.X, 0.5, axis=0, method="lower")
    for _, added in data.schema.added_columns:
        known = data.X[np.isfinite(data.X[:, added]).all(axis=1)][:, added]
        kinds, counts = np.unique(known, axis=0, return_counts=True)
        row[added] = kinds[counts.argmax()] if len(kinds) else np.nan
    return Dataset.of_new_rows(np.tile(row, (count, 1)))
