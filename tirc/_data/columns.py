"""Turns one column, as users hold it, into finite float64 values, or says what is wrong with it."""

import datetime
import re
import sys
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats
from .units import magnitude_of, unit_of, unwrapped

Flags: TypeAlias = NDArray[np.bool_]

DROP_HINT = '; in a fit or a search, missing="drop" leaves out such rows'
_NUMBER = re.compile(
    r"[-+−(]?[$€£¥]?\s?[-+−]?(\d[\d.,'’_\s]*|[.,]\d+)([eE][-+]?\d+)?\s?[%‰$€£¥]?\)?|[-+]?\d+/\d+"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s?([ap]m|z|utc|[-+]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d{{1,2}}\2\d{{1,4}}|\d{{4}}[-/](0[1-9]|1[0-2])|\d{{4}}-?q[1-4]"
    rf"|(\d{{1,2}}[-. ]+)?{_MONTH}[-, ]+(\d{{1,2}}, ?)?\d{{2,4}})([ t]{_TIME})?|{_TIME}",
    re.IGNORECASE,
)


def as_array(name: str, values: Any) -> NDArray[Any]:
    """Converts values to an array. It drops their units, but keeps any mask."""
    if hasattr(type(values), "nnz"):
        raise TypeError(f"{name} is sparse; pass a dense array, such as {name}.toarray()")
    values = magnitude_of(values)
    series = as_series(values)
    if series is not None and _needs_objects(series):
        return np.fromiter(series.to_list(), object, len(series))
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
    if array.dtype.kind in "USTc" or (is_list and _has_rounded_integers(array)):
        return np.asarray(array.astype(str) if array.dtype.kind == "S" else values, object)
    return array


def _needs_objects(series: Any) -> bool:
    """Tells whether NumPy has no type for a column's cells, or would misread them.

    Beside a null it would round large integers, and give a dictionary's null some entry's value.
    """
    if series.implementation.is_polars() and str(series.dtype).endswith("Int128"):
        return True
    return bool(series.dtype.is_nested() or (series.null_count() and not series.dtype.is_float()))


def as_cells(name: str, values: Any) -> NDArray[Any]:
    """Converts a frame's column to an array, in which a vector or a record is one cell."""
    array = as_array(name, values)
    is_nested = array.ndim > 1 or (array.ndim == 1 and array.dtype.names)
    return np.fromiter(np.asarray(array), object, len(array)) if is_nested else array


def _has_rounded_integers(array: NDArray[Any]) -> bool:
    """Tells whether a NaN may have turned a list's large integers into inexact floats."""
    return array.dtype.kind == "f" and np.isnan(array).any() and bool((np.abs(array) > 2**53).any())


def as_series(values: Any) -> Any:
    """Wraps a column of pandas, polars or pyarrow for narwhals. Anything else gives None."""
    packages = (each.__module__.partition(".")[0] for each in type(values).__mro__)
    library = next((name for name in packages if name in ("pandas", "polars", "pyarrow")), None)
    if library is None:
        return None
    import narwhals

    if library == "pyarrow" and isinstance(values, sys.modules[library].Array):
        values = sys.modules[library].chunked_array([values])
    elif library == "pandas" and getattr(values, "ndim", None) == 1:
        values = sys.modules[library].Series(values, copy=False)
    series = narwhals.from_native(values, series_only=True, pass_through=True)
    return series if isinstance(series, narwhals.Series) else None


def is_categorical(values: Any) -> bool:
    """Tells whether a column's type says that it holds labels."""
    if (series := as_series(unwrapped(values))) is None:
        return False
    import narwhals

    return isinstance(series.dtype, narwhals.Categorical | narwhals.Enum)


def looks_numeric(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text.strip()))


def looks_like_a_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text.strip()))


def _is_missing(value: Any) -> bool:
    if isinstance(value, str | bytes):
        return not value.strip()
    if isinstance(value, Decimal):
        return value.is_nan()
    is_nan = isinstance(value, float | np.floating) and np.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def missing_in(column: NDArray[Any]) -> Flags:
    """Flags the cells that are masked, blank, None, NaN, NA or NaT."""
    plain, kind = np.asarray(column), column.dtype.kind
    found: Flags = np.ma.getmaskarray(column) | (np.isnan(plain) if kind in "fmM" else False)
    return found | np.array([*map(_is_missing, plain)], bool) if kind in "OUST" else found


def as_vector(name: str, values: Any, rows: int) -> NDArray[Any]:
    """Converts values to a 1-D array, and checks that it has one for each row."""
    array = as_array(name, values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        given = "is text, such as a name" if isinstance(values, str) else f"has shape {array.shape}"
        raise ValueError(f"{name} must be 1-D or a single column, but {given}")
    if len(array) != rows:
        raise ValueError(f"lengths differ: X has {rows} rows, but {name} has {len(array)}")
    return array


def one_or_each(name: str, values: Any, rows: int) -> NDArray[Any]:
    """Returns a vector, from one value for all rows or from one for each."""
    array = as_array(name, values)
    return as_vector(name, array.repeat(rows) if array.ndim == 0 else array, rows)


def read_vector(name: str, values: Any, rows: int, kept: Flags | None = None) -> Floats:
    """Returns the `kept` rows of a vector, as finite and contiguous float64."""
    column = read_column(name, as_vector(name, values, rows), kept)
    return column if column.flags.c_contiguous and column.flags.aligned else column.copy()


def read_positive(name: str, values: Any, rows: int, kept: Flags | None = None) -> Floats:
    """Returns a positive number for each `kept` row, from one for all or one for each."""
    found = read_column(name, one_or_each(name, values, rows), kept)
    if len(found) and found.min() <= 0:
        raise ValueError(f"{name} must be positive, but is {found.min()} in row {found.argmin()}")
    return found


def read_weights(sample_weight: Any, rows: int, kept: Flags | None = None) -> Floats | None:
    """Returns the `kept` rows' weights, of which none is negative and some are positive."""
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
    """Returns the `kept` rows of a column as finite float64.

    An error names its row by its index among all rows.
    """

    def row(index: Any) -> int:
        return int(index if kept is None else np.flatnonzero(kept)[index])

    column = column if kept is None else column[kept]
    if np.ma.is_masked(column):
        masked = np.argmax(np.ma.getmask(column))
        raise ValueError(f"{label} has a masked value in row {row(masked)}{DROP_HINT}")
    if column.dtype.kind not in "biuf":
        for index, value in enumerate(column):
            if _is_missing(value):
                raise ValueError(f"{label} has a missing value in row {row(index)}{DROP_HINT}")
            is_number = isinstance(value, Real | Decimal | np.bool_)
            if not is_number or isinstance(value, np.timedelta64):
                raise TypeError(
                    f"{label} must hold real numbers, but row {row(index)} has {value!r:.60} "
                    f"({type(value).__name__}){_remedy(value)}"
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


def _remedy(value: object) -> str:
    """Returns the advice that ends the error about a cell that is no number."""
    as_labels = "; if they are labels, give the column a categorical type"
    elapsed = "the time since a start, such as (t - t.min()).dt.days"
    if isinstance(value, np.timedelta64 | datetime.timedelta):
        return "; convert it to a number, such as t.dt.total_seconds()"
    if isinstance(value, np.datetime64 | datetime.date | datetime.time):
        return f"; convert dates to {elapsed}{as_labels}"
    if not isinstance(value, str):
        return ""
    if looks_like_a_date(value):
        return f"; parse the dates, as pd.to_datetime does, and give {elapsed}{as_labels}"
    if looks_numeric(value):
        reading = "pd.to_numeric, or by pd.read_csv with decimal= and thousands="
        return f"; convert the text to numbers, as by {reading}{as_labels}"
    return "; correct that cell, or make it a missing value"
