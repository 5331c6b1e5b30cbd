"""Finds the columns of X, their names and their units, in an array or in any kind of frame."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import limits
from .arrays import Floats, quietly
from .columns import Flags, as_array, as_cells, is_categorical, read_column
from .indexes import common_index, coordinates_of
from .units import is_xarray, unit_of


class Features(NamedTuple):
    """Holds the columns of X, whose values have not been checked yet."""

    columns: NDArray[Any] | list[NDArray[Any]]  # an array has a row for each
    names: tuple[str, ...]
    units: tuple[str | None, ...]
    categorical: frozenset[int] = frozenset()  # the columns whose type says so
    index: Any = None  # pandas's or xarray's labels of the rows

    @property
    def rows(self) -> int:
        return len(self.columns[0])

    def take(self, rows: NDArray[np.intp]) -> "Features":
        return self._replace(columns=[column[rows] for column in self.columns], index=None)

    @quietly
    def matrix(self, used: Collection[int], kept: Flags | None = None) -> Floats:
        """Reads the `kept` rows as finite float64.

        Columns that are not `used` may be 0. A float64 array is not copied.
        """
        array = self.columns
        is_numeric = isinstance(array, np.ndarray) and array.dtype.kind in "biuf"
        if is_numeric and not np.ma.is_masked(array):
            matrix: Floats = np.asarray(array).T
            matrix = matrix.astype(np.float64, copy=not matrix.flags.aligned)
            matrix = matrix if kept is None else matrix[kept]
            if np.isfinite(matrix).all():
                return matrix
        matrix = np.zeros((self.rows if kept is None else kept.sum(), len(self.names)), order="F")
        for i in sorted(used):
            matrix[:, i] = read_column(f"column {self.names[i]!r} of X", array[i], kept)
        return matrix


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{i}" for i in range(count))


def are_placeholders(names: Sequence[str]) -> bool:
    """Tells whether nobody chose the names: they are tirc's, pandas's or polars's own."""
    return any(
        all(name == f"{prefix}{i}" for i, name in enumerate(names))
        for prefix in ("x", "", "column_")
    )


def read_names(names: Iterable[object]) -> tuple[str, ...]:
    """Turns names into text, and refuses duplicates."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise TypeError(f"feature_names must be a list of names, not {names!r}")
    texts = tuple(map(str, names))
    if len(set(texts)) < len(texts):
        repeated = [name for name, count in Counter(texts).items() if count > 1]
        raise ValueError(f"column names must differ, but these are duplicates: {repeated}")
    return texts


def find_features(
    X: Any,
    wanted: Sequence[str] | None = None,
    needed: Collection[str] | None = None,
    text: object = "",
) -> Features:
    """Splits X into its columns.

    From a frame it takes the `wanted` columns by name. Those not `needed` may be absent. A
    coordinate or a level of the index is a column too if it is wanted, or named in `text`.
    """
    if isinstance(X, Features):
        return X
    coordinates = {
        name: values
        for name, values in coordinates_of(X).items()
        if name in (wanted or ())
        or re.search(rf"(?<!\w){re.escape(name)}(?!\w)", str(text))
        or (hasattr(type(X), "data_vars") and _is_variable(values))
    }
    frame = _xarray_columns(X) if is_xarray(X) else frame_columns(X)
    if frame is None and (own := getattr(X, "name", None)) and coordinates.keys() - {own}:
        frame = {own: X}
    if frame is not None:
        named = dict(zip(read_names(frame), frame.values(), strict=True))
        named |= {name: values for name, values in coordinates.items() if name not in named}
        return _from_frame(_broadcast(named) if is_xarray(X) else named, wanted, needed)
    array = as_array("X", X)
    if array.ndim not in (1, 2):
        raise ValueError(f"X must be 1-D or 2-D, but has shape {array.shape}")
    series_name = getattr(X, "name", None) if array.ndim == 1 else None
    array = array[:, None] if array.ndim == 1 else array
    _check_shape(*array.shape)
    names = (str(series_name),) if series_name else default_names(array.shape[1])
    categorical = frozenset([0] if is_categorical(X) else [])
    return Features(array.T, names, (unit_of(X),) * len(names), categorical, common_index(X=X))


def _is_variable(coordinate: Any) -> bool:
    """Tells whether a coordinate has numbers or repeated labels, and not dates or rows' names."""
    if coordinate.ndim != 1 or coordinate.dtype.kind in "mM":
        return False
    return coordinate.dtype.kind in "biuf" or len({*coordinate.to_numpy()}) < len(coordinate)


def _xarray_columns(X: Any) -> Mapping[Any, Any] | None:
    """Returns the variables of a Dataset, or the columns of a 2-D DataArray; otherwise None."""
    if not hasattr(type(X), "data_vars"):
        if X.ndim != 2:
            return None
        return {name: X[:, i] for i, name in enumerate(read_names(X.get_index(X.dims[1])))}
    if len(X.sizes) > 1:
        raise ValueError(
            f"X has the dimensions {list(X.sizes)}, but its rows must lie along one; "
            "pass X.stack(row=[...]), and y likewise"
        )
    return dict(X)


def _broadcast(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Repeats each of xarray's single values for all rows."""
    longest = max(columns.values(), key=lambda each: each.ndim, default=None)
    return {n: each if each.ndim else each.broadcast_like(longest) for n, each in columns.items()}


def renamed(features: Features, names: Iterable[object] | None) -> Features:
    """Returns the features under the user's `feature_names`, if any were given."""
    chosen = features.names if names is None else read_names(names)
    if len(chosen) != len(features.names):
        raise ValueError(f"there are {len(chosen)} feature_names for {len(features.names)} columns")
    return features._replace(names=chosen)


def frame_columns(X: Any) -> Mapping[Any, Any] | None:
    """Returns the columns of any kind of frame by name, or None if X is no frame."""
    if isinstance(X, np.ndarray | list | tuple):
        fields = X.dtype.names if isinstance(X, np.ndarray) else None
        return None if fields is None else {name: X[name] for name in fields}
    if isinstance(X, Mapping):
        return X
    if hasattr(type(X), "column_names") and hasattr(type(X), "columns"):  # pyarrow's
        return dict(zip(read_names(X.column_names), X.columns, strict=True))
    import narwhals

    try:
        frame = narwhals.from_native(X, pass_through=True)
    except narwhals.exceptions.DuplicateError:
        read_names(X.columns)
        raise
    frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    if not isinstance(frame, narwhals.DataFrame):
        columns = getattr(X, "columns", None)  # as in astropy's tables
        return columns if isinstance(columns, Mapping) else None
    return {column.name: column.to_native() for column in frame.iter_columns()}


def only_column(values: Any) -> Any:
    """Returns the column of a frame that has just one, and anything else as it is."""
    is_frame = isinstance(values, Mapping) or hasattr(values, "columns")
    columns = frame_columns(values) if is_frame else None
    return next(iter(columns.values())) if columns and len(columns) == 1 else values


def outputs_of(y: Any) -> dict[Any, Any] | None:
    """Returns the columns of a y that has several, by name or by index; otherwise None."""
    if (columns := frame_columns(y)) is None:
        array = y if hasattr(y, "shape") else as_array("y", y)
        if len(array.shape) != 2 or min(array.shape) < 2:
            return None
        count = min(array.shape[1], limits.OUTPUTS + 1)  # one too many is enough for the error
        columns = {i: array[:, i] for i in range(count)}
    if len(columns) > limits.OUTPUTS:
        raise ValueError(f"y has at most {limits.OUTPUTS:,} columns")
    return dict(columns) if len(columns) > 1 or isinstance(y, Mapping) else None


def _from_frame(
    frame: Mapping[str, Any], wanted: Sequence[str] | None, needed: Collection[str] | None
) -> Features:
    """Takes the `wanted` columns by name, or by position if either side has no real names."""
    names = tuple(frame)
    if wanted is not None:
        missing = [name for name in (wanted if needed is None else needed) if name not in frame]
        has_any = any(name in frame for name in wanted)
        if has_any and not missing:
            names = tuple(wanted)
        elif has_any or not any(map(are_placeholders, (wanted, names))):
            missing = missing or list(wanted)
            raise ValueError(
                f"X is missing the columns {missing[:20]}; to go by position, pass an array"
            )
    present = {n: as_cells(f"column {n!r} of X", frame[n]) for n in names if n in frame}
    absent = np.zeros(next((column.shape for column in present.values()), 0))
    columns = [present.get(n, absent) for n in names]
    given = [frame.get(n) for n in names]
    if len(shapes := {column.shape for column in columns}) > 1 or any(len(s) != 1 for s in shapes):
        each = {column.shape: name for name, column in present.items()}
        raise ValueError(f"X's columns must be 1-D and of one length, but have the shapes {each}")
    _check_shape(len(columns[0]) if columns else 0, len(names))
    categorical = frozenset(i for i, column in enumerate(given) if is_categorical(column))
    index = common_index(**{f"X[{name!r}]": frame.get(name) for name in names})
    return Features(columns, names, tuple(map(unit_of, given)), categorical, index)


def _check_shape(rows: int, features: int) -> None:
    if features == 0:
        raise ValueError("X has no columns")
    if rows > limits.ROWS or features > limits.FEATURES:
        raise ValueError(
            f"X has {rows:,} rows and {features:,} columns; "
            f"the limits are {limits.ROWS:,} rows and {limits.FEATURES:,} columns"
        )


def column_index(option: str, key: Any, names: Sequence[str]) -> int:
    """Returns the index of the column that an option names, by its name or by its index."""
    if isinstance(key, int | np.integer) and 0 <= key < len(names):
        return int(key)
    if key not in names:
        raise ValueError(f"{option} names the column {key!r}, but they are {list(names[:20])}")
    return names.index(key)


def by_column(option: str, given: Any, names: Sequence[str]) -> dict[int, Any]:
    """Returns an option's values by column index, from a mapping by name or by index."""
    if not isinstance(given, Mapping):
        raise TypeError(f"{option} must map columns, by name or by index, to their values")
    found: dict[int, Any] = {}
    for key, value in given.items():
        if (index := column_index(option, key, names)) in found:
            raise ValueError(f"{option} names the column {names[index]!r} twice")
        found[index] = value
    return found
