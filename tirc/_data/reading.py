"""Reads X, y, their weights, groups and units together, into a `Dataset`."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import limits
from .arrays import Floats
from .columns import (
    Flags,
    as_vector,
    missing_in,
    one_or_each,
    read_positive,
    read_vector,
    read_weights,
)
from .dataset import Dataset, Schema
from .frames import Features, by_column, read_names
from .labels import find_categories, read_labels, with_indicators
from .units import Units, converted, converted_differences, parse_unit, unit_of

SIZE_OPTIONS = ("exposure", "trials")
ROW_OPTIONS = ("sample_weight", "sigma", *SIZE_OPTIONS)
MISSING_RULES = ("refuse", "drop")


def read_matrix(
    features: Features, schema: Schema, used: Collection[int], kept: Flags | None = None
) -> Floats:
    """Only the `used` ones of the user's columns are read."""
    numeric = set(used) - {category.column for category in schema.categories}
    matrix = features.matrix(kept, numeric)
    if schema.units:
        targets = [unit if i in numeric else None for i, unit in enumerate(schema.units.columns)]
        matrix = in_units(matrix, features, targets)
    return with_indicators(matrix, features, schema.categories, used, kept)


def read_data(
    features: Features,
    y: Any,
    options: Mapping[str, Any],
    used: Collection[int] | None = None,
    remembered: Schema | None = None,
) -> Dataset:
    """Takes the ROW_OPTIONS, units, y_units, groups and missing. Rows of weight 0 are not read.

    Without a `remembered` schema, the columns of text among the `used` ones become categories.
    """
    if (rows := features.rows) == 0:
        raise ValueError("X has no rows")
    given = {name: options[name] for name in ROW_OPTIONS if options.get(name) is not None}
    if "sample_weight" in given and "sigma" in given:
        raise ValueError("sigma already weighs the rows, so sample_weight cannot be given too")
    group_name, group_column = find_groups(features, options.get("groups"))
    if used is None:
        used = [i for i, name in enumerate(features.names) if name != group_name]
    kept = _complete_rows(features, used, y, given, group_column, options.get("missing"))
    if (weights := read_weights(given.get("sample_weight"), rows, kept)) is not None:
        kept = np.ones(rows, bool) if kept is None else kept
        kept[kept], weights = weights > 0, weights[weights > 0]
    kept = None if kept is None or kept.all() else kept

    former = remembered and remembered.units
    units = chosen_units(features, unit_of(y), options.get("units"), options.get("y_units"), former)
    categories = remembered.categories if remembered else find_categories(features, used, kept)
    schema, y_unit = Schema(features.names, units, categories), units and units.y
    if categories:
        read_names(schema.columns)
    matrix = read_matrix(features, schema, used, kept)
    if group_name in features.names and (place := features.names.index(group_name)) not in used:
        matrix = np.where(np.arange(matrix.shape[1]) == place, 0, matrix)
    data = Dataset(
        matrix, converted(read_vector("y", y, rows, kept), unit_of(y), y_unit, "y"), None
    )

    read = {n: read_positive(n, v, rows, kept) for n, v in given.items() if n != "sample_weight"}
    if weights is not None:
        read["sample_weight"], data = weights, data.reweighted(weights)
    if "sigma" in read:
        read["sigma"] = converted_differences(
            read["sigma"], unit_of(given["sigma"]), y_unit, "sigma"
        )
        data = replace(data.with_deviations(read["sigma"]), is_absolute=True)
    if (sizes := read.get("exposure", read.get("trials"))) is not None:
        data = replace(data, y=data.y / sizes).reweighted(sizes)
    given = {name: _on_all_rows(values, kept) for name, values in read.items()}
    data = replace(data, sizes=sizes, schema=schema, given=given)
    if group_column is None:
        return data
    labels, codes = read_labels("groups", group_column, kept)
    if len(labels) > limits.GROUPS:
        raise ValueError(f"there are {len(labels):,} groups; the limit is {limits.GROUPS:,}")
    return replace(
        data, groups=codes, schema=schema._replace(groups=labels, group_column=group_name)
    )


def _on_all_rows(values: Floats, kept: Flags | None) -> float | list[float | None] | None:
    """A per-row option as a fit remembers it: None if it has too many values."""
    if kept is None and values.min() == values.max():
        return float(values[0])
    if len(values) > limits.KEPT_ROWS:
        return None
    full = np.full(len(values) if kept is None else len(kept), None)
    full[slice(None) if kept is None else kept] = values
    return list(full)


def find_groups(features: Features, groups: Any) -> tuple[str | None, NDArray[Any] | None]:
    """The name of the groups' column, if it has one, and each row's label."""
    if not isinstance(groups, str):
        return None, None if groups is None else as_vector("groups", groups, features.rows)
    if groups not in features.names:
        raise ValueError(
            f"groups names the column {groups!r}, but they are {list(features.names[:20])}"
        )
    return groups, features.columns[features.names.index(groups)]


def _complete_rows(
    features: Features,
    used: Collection[int],
    y: Any,
    row_options: Mapping[str, Any],
    group_column: NDArray[Any] | None,
    missing: str | None,
) -> Flags | None:
    if missing is None or limits.one_of("missing", missing, MISSING_RULES) == "refuse":
        return None
    columns = [features.columns[i] for i in used] + [as_vector("y", y, features.rows)]
    columns += [one_or_each(name, values, features.rows) for name, values in row_options.items()]
    columns += [] if group_column is None else [group_column]
    dropped: Flags = np.logical_or.reduce([missing_in(column) for column in columns])
    if dropped.all():
        raise ValueError("every row has a missing value")
    if dropped.any():
        warnings.warn(
            f"{dropped.sum():,} of {len(dropped):,} rows have a missing value, and are left out",
            stacklevel=4,
        )
    return ~dropped


def warn_if_misaligned(X: Any, **others: Any) -> None:
    """Rows go by position, which is not what pandas users expect of a shuffled index."""
    x_index: Any = getattr(X, "index", None)
    for name, values in others.items() if hasattr(x_index, "equals") else ():
        index: Any = getattr(values, "index", None)
        is_alike = hasattr(index, "equals") and len(index) == len(x_index)
        if is_alike and not index.equals(x_index) and index.isin(x_index).all():
            warnings.warn(
                f"{name} has the index of X in another order, but rows are matched by position; "
                f"to match them by label, pass {name}.loc[X.index]",
                stacklevel=4,
            )


def in_units(matrix: Floats, features: Features, targets: Sequence[str | None]) -> Floats:
    pairs = enumerate(zip(features.units, targets, strict=False))
    changed = [i for i, (unit, target) in pairs if None not in (unit, target) and unit != target]
    matrix = matrix.copy() if changed else matrix
    for i in changed:
        label = f"column {features.names[i]!r}"
        matrix[:, i] = converted(matrix[:, i], features.units[i], targets[i], label)
    return matrix


def chosen_units(
    features: Features, y_unit: str | None, units: Any, y_units: Any, remembered: Units | None
) -> Units | None:
    """The options come first, then what a formula remembers, and then what quantities bring."""
    given = {} if units is None else by_column("units", units, features.names)
    for text in [*given.values(), *([] if y_units is None else [y_units])]:
        parse_unit(text)
    former = remembered or Units((None,) * len(features.names), None)
    columns = tuple(
        _first(given.get(i), old, carried)
        for i, (old, carried) in enumerate(zip(former.columns, features.units, strict=True))
    )
    found = Units(columns, _first(y_units, former.y, y_unit))
    return found if any(unit is not None for unit in (*columns, found.y)) else None


def _first(*units: str | None) -> str | None:
    return next((unit for unit in units if unit is not None), None)
