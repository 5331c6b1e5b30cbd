"""pandas and xarray label their rows. Rows go by position, so those labels must not disagree."""

from typing import Any

import numpy as np

from .units import is_xarray


def coordinates_of(X: Any) -> dict[str, Any]:
    """Returns xarray's coordinates of the rows, or the named levels of pandas's index."""
    if is_xarray(X):
        rows = {*list(X.dims)[:1]}
        return {str(name): each for name, each in X.coords.items() if {*each.dims} <= rows}
    index = _index_of(X)
    names = enumerate(() if index is None else index.names)
    return {name: index.get_level_values(i) for i, name in names if isinstance(name, str)}


def common_index(**given: Any) -> Any:
    """Returns the index of the first argument that has one, or None.

    Rows are matched by position, so it refuses another index that has the same labels elsewhere.
    """
    found = {name: _index_of(values) for name, values in given.items()}
    indexes: dict[str, Any] = {name: index for name, index in found.items() if index is not None}
    first = next(iter(indexes), "")
    for name, other in indexes.items():
        index = indexes[first]
        if len(other) != len(index) or other.nlevels != index.nlevels or other.equals(index):
            continue
        ours, theirs = _codes(index, other)
        here, there = np.isin(ours, theirs), np.isin(theirs, ours)
        if not here.any() or np.array_equal(np.where(here, ours, -1), np.where(there, theirs, -1)):
            continue
        if here.all() and there.all():
            raise ValueError(
                f"{name} has the index of {first} in another order. To match the rows by "
                f"label, pass {name}.loc[{first}.index], or in xarray "
                f"{name}.reindex_like({first}); by position, {name}.to_numpy()"
            )
        if not (_is_default(index) or _is_default(other)):
            raise ValueError(
                f"{name} shares part of the index of {first}, but at other positions. To match "
                f'the rows by label, use {first}.align({name}, join="inner", axis=0), or '
                f"xarray.align; by position, pass {name}.to_numpy()"
            )
    return indexes.get(first)


def _index_of(values: Any) -> Any:
    if is_xarray(values):
        return values.indexes.get(next(iter(values.dims), None))
    index = getattr(values, "index", None)
    return index if hasattr(index, "nlevels") else None


def _codes(first: Any, second: Any) -> list[Any]:
    """Numbers the labels of two indexes. Equal labels get one number, whatever their types."""
    flat = (i.to_flat_index() if i.nlevels > 1 else i.get_level_values(0) for i in (first, second))
    ours, theirs = (index.astype(object) for index in flat)
    return np.split(ours.append(theirs).factorize(use_na_sentinel=False)[0], 2)


def _is_default(index: Any) -> bool:
    """Tells whether an index only counts the rows from 0, as after reset_index."""
    is_rising = index.dtype.kind in "iu" and index.is_monotonic_increasing and index.is_unique
    return bool(is_rising and index[0] == 0 and index[-1] == len(index) - 1)
