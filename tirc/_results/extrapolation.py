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
    causes = [
        f"{fits[0].schema.names[column]!r} in {is_far.sum():,} of {len(is_far):,} rows (row "
        f"{is_far.argmax()} has {rows.X[is_far.argmax(), column]:.8g}, and the fit had {low:.8g} "
        f"to {high:.8g})"
        for column, is_far, (low, high) in far_rows(fits, rows)
    ]
    names = fits[0].schema.names
    causes = causes or [
        f"{names[u]!r} with {names[v]!r} in {is_far.sum():,} of {len(is_far):,} rows (row "
        f"{is_far.argmax()} has {rows.X[is_far.argmax(), u]:.8g} with "
        f"{rows.X[is_far.argmax(), v]:.8g}, and the fit had no such pair)"
        for (u, is_far, _), (v, _, _) in rows_in_gaps(fits, rows)[:1]
    ]
    if causes:
        warnings.warn(f"far outside the rows of the fit: {'; '.join(causes)}", stacklevel=3)
