"""Turns one column, as users hold it, into finite float64 values, or says what is wrong with it."""

from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats

Flags: TypeAlias = NDArray[np.bool_]


def as_array(name: str, values: Any) -> NDArray[Any]:
    """Without units, but with any mask."""
    if hasattr(values, "nnz"):
        raise TypeError(f"{name} is sparse; pass a dense array, such as {name}.toarray()")
    if unit_of(values) is not None:
        values = getattr(values, "magnitude", values)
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


def unit_of(values: Any) -> str | None:
    """That of a pint or astropy quantity, as text that pint reads."""
    if hasattr(type(values), "magnitude") and hasattr(type(values), "units"):
        return f"{values.units:~C}"
    if not hasattr(type(values), "unit") or not hasattr(values.unit, "bases"):
        return None
    powers = zip(values.unit.bases, values.unit.powers, strict=True)
    factors = [f"{base}" if power == 1 else f"{base}**{float(power):g}" for base, power in powers]
    scale = [] if values.unit.scale == 1 else [repr(float(values.unit.scale))]
    return "*".join(scale + factors).replace("deg_C", "degC")


def read_vector(name: str, values: Any, rows: int, kept: Flags | None = None) -> Floats:
    array = as_array(name, values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1-D or a single column, but has shape {array.shape}")
    if len(array) != rows:
        raise ValueError(f"lengths differ: X has {rows} rows, but {name} has {len(array)}")
    return np.require(read_column(name, array, kept), requirements=["C", "ALIGNED"])


def read_weights(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = read_vector("sample_weight", sample_weight, rows)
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
            f"{label} has a masked value in row {row(np.argmax(np.ma.getmask(column)))}"
        )
    if column.dtype.kind not in "biuf":
        for place, value in enumerate(column):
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
        kind = "NaN or a missing value" if np.isnan(values[bad]) else "infinity"
        raise ValueError(f"{label} has {kind} in row {row(bad)}")
    return values
