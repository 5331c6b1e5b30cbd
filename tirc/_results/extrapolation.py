"""The rows that lie far from those of a fit, where its predictions are guesses."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

from .._data.columns import Flags
from .._data.dataset import Dataset
from .._fitting.fit import Fit
from .selection import columns_of


class Far(NamedTuple):
    """The rows that lie far from the fit's in one column."""

    column: int
    rows: Flags
    ends: tuple[float, float]  # of the fit's rows


def far_rows(fits: Sequence[Fit], rows: Dataset) -> list[Far]:
    """Finds the rows outside a column's range by more than its width, and outside any `domain`."""
    ranges, found = {name: ends for fit in fits for name, ends in fit.ranges.value.items()}, []
    for column in sorted(columns_of(fits)) if len(rows.X) else ():
        if (name := fits[0].schema.columns[column]) in ranges:
            (low, high), x = ranges[name], rows.X[:, column]
            first, last = fits[0].options.get("domain", {}).get(name, (low, high))
            least, most = min(2 * low - high, first), max(2 * high - low, last)
            if (is_far := (x < least) | (x > most)).any():
                found.append(Far(column, is_far, (low, high)))
    return found


def rows_in_gaps(fits: Sequence[Fit], rows: Dataset) -> list[tuple[Far, Far]]:
    """Finds the rows that are far in two columns together, unless both have a `domain`."""
    ranges, found = {name: ends for fit in fits for name, ends in fit.ranges.value.items()}, []
    gaps = {gap.names: gap for fit in fits for gap in fit.gaps.value}
    places = {fits[0].schema.columns[column]: column for column in columns_of(fits)}
    for names, gap in gaps.items() if len(rows.X) else ():
        is_vouched = {*names} <= {*fits[0].options.get("domain", ())}
        if {*names} <= places.keys() & ranges.keys() and not is_vouched:
            is_far = gap.distances(rows.X[:, [places[name] for name in names]], ranges) > 1
            if is_far.any():
                first, second = (Far(places[name], is_far, ranges[name]) for name in names)
                found.append((first, second))
    return found


def warn_of_far_rows(fits: Sequence[Fit], rows: Dataset) -> None:
    """Warns once if any rows are far, and names the first in each column, or else in a pair."""

    def cause(together: Sequence[Far], had: str) -> str:
        is_far, columns = together[0].rows, [far.column for far in together]
        names = " with ".join(repr(fits[0].schema.names[column]) for column in columns)
        values = " with ".join(f"{x:.8g}" for x in rows.X[is_far.argmax(), columns])
        first = f"row {is_far.argmax()} has {values}, and the fit had {had}"
        return f"{names} in {is_far.sum():,} of {len(is_far):,} rows ({first})"

    causes = [cause([far], "{:.8g} to {:.8g}".format(*far.ends)) for far in far_rows(fits, rows)]
    causes = causes or [cause(pair, "no such pair") for pair in rows_in_gaps(fits, rows)[:1]]
    if causes:
        warnings.warn(f"far outside the rows of the fit: {'; '.join(causes)}", stacklevel=3)
