"""Turns data as users hold it into finite float64 arrays, or says what is wrong with it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import limits
from .arrays import Floats


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{i}" for i in range(count))


def are_placeholders(names: Sequence[str]) -> bool:
    """Whether nobody chose the names: they are tirc's, pandas's or polars's own."""
    return any(
        all(name == f"{prefix}{i}" for i, name in enumerate(names))
        for prefix in ("x", "", "column_")
    )


def read_names(names: Iterable[object]) -> tuple[str, ...]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise TypeError(f"feature_names must be a list of names, not {names!r}")
    texts = tuple(map(str, names))
    if repeated := [name for name, count in Counter(texts).items() if count > 1]:
        raise ValueError(f"column names must differ, but these are duplicates: {repeated}")
    return texts


def read_features(X: Any, wanted: Sequence[str] | None = None) -> tuple[Floats, tuple[str, ...]]:
    """The matrix and its column names. From a frame, takes the `wanted` columns by name."""
    if (labels := _frame_labels(X)) is not None:
        return _read_frame(X, dict(zip(read_names(labels), labels, strict=True)), wanted)
    array = _as_array("X", X)
    if array.ndim not in (1, 2):
        raise ValueError(f"X must be 1-D or 2-D, but has shape {array.shape}")
    series_name = getattr(X, "name", None) if array.ndim == 1 else None
    array = array[:, None] if array.ndim == 1 else array
    _check_shape(*array.shape)
    names = (str(series_name),) if series_name else default_names(array.shape[1])
    if array.dtype.kind in "biuf" and not np.ma.is_masked(array):
        with np.errstate(over="ignore"):
            matrix = np.require(array, np.float64, ["ALIGNED", "ENSUREARRAY"])
        if np.isfinite(matrix).all():
            return matrix, names
    return _stack(names, array.T, len(array)), names


def read_named_features(X: Any, names: Iterable[object] | None) -> tuple[Floats, tuple[str, ...]]:
    """With the user's names for the columns, if there are any."""
    matrix, own = read_features(X)
    chosen = own if names is None else read_names(names)
    if len(chosen) != len(own):
        raise ValueError(f"there are {len(chosen)} feature_names for {len(own)} columns")
    return matrix, chosen


def read_vector(name: str, values: Any, rows: int) -> Floats:
    array = _as_array(name, values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1-D or a single column, but has shape {array.shape}")
    if len(array) != rows:
        raise ValueError(f"lengths differ: X has {rows} rows, but {name} has {len(array)}")
    return np.require(_read_column(name, array), requirements=["C", "ALIGNED"])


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


def _frame_labels(X: Any) -> list[Any] | None:
    if isinstance(X, np.ndarray):
        return None if X.dtype.names is None else list(X.dtype.names)
    return list(X.columns) if hasattr(X, "columns") else None


def _read_frame(
    frame: Any, labels: dict[str, Any], wanted: Sequence[str] | None
) -> tuple[Floats, tuple[str, ...]]:
    names = tuple(labels)
    if wanted is not None:
        missing = [name for name in wanted if name not in labels]
        if not missing:
            names = tuple(wanted)
        elif len(missing) < len(wanted) or not any(map(are_placeholders, (wanted, names))):
            raise ValueError(
                f"X is missing the columns {missing[:20]}; to go by position, pass an array"
            )
    _check_shape(len(frame), len(names))
    return _stack(names, (_as_array("X", frame[labels[n]]) for n in names), len(frame)), names


def _check_shape(rows: int, features: int) -> None:
    if features == 0:
        raise ValueError("X has no columns")
    if rows > limits.ROWS or features > limits.FEATURES:
        raise ValueError(
            f"X has {rows:,} rows and {features:,} columns; "
            f"the limits are {limits.ROWS:,} rows and {limits.FEATURES:,} columns"
        )


def _as_array(name: str, values: Any) -> NDArray[Any]:
    if hasattr(values, "nnz"):
        raise TypeError(f"{name} is sparse; pass a dense array, such as {name}.toarray()")
    if isinstance(values, np.ma.MaskedArray):
        return values
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a table: its rows differ in length") from error
    # In a list, one text cell would turn the numbers around it into text too.
    return np.asarray(values, object) if array.dtype.kind in "USc" else array


def _stack(names: Sequence[str], columns: Iterable[NDArray[Any]], rows: int) -> Floats:
    matrix = np.empty((rows, len(names)), order="F")
    for i, column in enumerate(columns):
        matrix[:, i] = _read_column(f"column {names[i]!r} of X", column)
    return matrix


def _read_column(label: str, column: NDArray[Any]) -> Floats:
    if np.ma.is_masked(column):
        raise ValueError(f"{label} has a masked value in row {np.argmax(np.ma.getmask(column))}")
    if column.dtype.kind not in "biuf":
        for row, value in enumerate(column):
            if isinstance(value, np.timedelta64) or not isinstance(
                value, Real | Decimal | np.bool_
            ):
                raise TypeError(
                    f"{label} must hold real numbers, but row {row} has {value!r:.60} "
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
        raise ValueError(f"{label} has {kind} in row {bad}")
    return values
