"""Turns one column, as users hold it, into finite float64 values, or says what is wrong with it."""

from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats
from .units import magnitude_of, unit_of

Flags: TypeAlias = NDArray[np.bool_]

DROP_HINT = '; in a fit or a search, missing="drop" leaves out such rows'


def as_array(name: str, values: Any) -> NDArray[Any]:
    """Without units, but with any mask."""
    if hasattr(values, "nnz"):
        raise TypeError(f"{name} is sparse; pass a dense array, such as {name}.toarray()")
    values = magnitude_of(values)
    if type(values).__module__.startswith("pyarrow") and getattr(values, "null_count", False):
        values = values.to_pylist()  # NumPy would give a null of a dictionary some entry's value
    if hasattr(type(values), "unmasked"):  # astropy's
        return np.ma.array(np.asarray(values.unmasked), mask=values.mask)
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.array(np.asarray(values.data), mask=np.ma.getmask(values))
    is_list = isinstance(values, list | tuple)
    if is_list and any(unit_of(item) for item in values[:1]):
        raise TypeError(f"{name} is a list of quantities; pass one quantity, or a dict of them")
    try:
        has_masks = is_list and any(isinstance(item, np.ma.MaskedArray) for item in values)
        array: NDArray[Any] = np.ma.array(values) if has_masks else np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a table: its rows differ in length") from error
    # In a list, one text cell would turn the numbers around it into text too.
    return np.asarray(values, object) if array.dtype.kind in "USc" else array


def _is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float | np.floating) and np.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def missing_in(column: NDArray[Any]) -> Flags:
    plain, kind = np.asarray(column), column.dtype.kind
    found: Flags = np.ma.getmaskarray(column) | (np.isnan(plain) if kind in "fmM" else False)
    return found | np.array([_is_missing(value) for value in plain]) if kind == "O" else found


def as_vector(name: str, values: Any, rows: int) -> NDArray[Any]:
    array = as_array(name, values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1-D or a single column, but has shape {array.shape}")
    if len(array) != rows:
        raise ValueError(f"lengths differ: X has {rows} rows, but {name} has {len(array)}")
    return array


def one_or_each(name: str, values: Any, rows: int) -> NDArray[Any]:
    """A vector, from one value for all rows or from one for each."""
    array = as_array(name, values)
    return as_vector(name, array.repeat(rows) if array.ndim == 0 else array, rows)


def read_vector(name: str, values: Any, rows: int, kept: Flags | None = None) -> Floats:
    column = read_column(name, as_vector(name, values, rows), kept)
    return np.require(column, requirements=["C", "ALIGNED"])


def read_positive(name: str, values: Any, rows: int, kept: Flags | None = None) -> Floats:
    found = read_column(name, one_or_each(name, values, rows), kept)
    if len(found) and found.min() <= 0:
        raise ValueError(f"{name} must be positive, but is {found.min()} in row {found.argmin()}")
    return found


def read_weights(sample_weight: Any, rows: int, kept: Flags | None = None) -> Floats | None:
    if sample_weight is None:
        return None
    weights = read_vector("sample_weight", sample_weight, rows, kept)
    if weights.min() < 0:
        row = np.argmax(weights < 0)
        raise ValueError(f"sample_weight is negative in row {row}: {weights[row]}")
    if weights.max() == 0:
        raise ValueError("sample_weight is zero in all rows; some weight must be positive")
    return weights


def read_column(label: str, column: NDArray[Any], kept: Flags | None = None) -> Floats:
    """Only the `kept` rows. An error names its row by its place among all of them."""

    def row(place: Any) -> int:
        return int(place if kept is None else np.flatnonzero(kept)[place])

    column = column if kept is None else column[kept]
    if np.ma.is_masked(column):
        raise ValueError(
            f"{label} has a masked value in row {row(np.argmax(np.ma.getmask(column)))}{DROP_HINT}"
        )
    if column.dtype.kind not in "biuf":
        for place, value in enumerate(column):
            if _is_missing(value):
                raise ValueError(f"{label} has a missing value in row {row(place)}{DROP_HINT}")
            if isinstance(value, np.timedelta64) or not isinstance(
                value, Real | Decimal | np.bool_
            ):
                raise TypeError(
                    f"{label} must hold real numbers, but row {row(place)} has {value!r:.60} "
                    f"({type(value).__name__})"
                )
    try:
        with np.errstate(over="ignore"):
            values = np.asarray(column, np.float64)
    except OverflowError as error:
        raise ValueError(f"{label} has a number too large for float64") from error
    if not (finite := np.isfinite(values)).all():
        bad = int(np.argmin(finite))
        if np.isnan(values[bad]):
            raise ValueError(f"{label} has NaN or a missing value in row {row(bad)}{DROP_HINT}")
        raise ValueError(f"{label} has infinity in row {row(bad)}")
    return values
