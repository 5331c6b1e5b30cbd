"""Reads X, y, their weights and their groups together."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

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
from .inputs import Features, read_names
from .labels import (
    Category,
    Grouping,
    find_categories,
    indicator_names,
    read_labels,
    with_indicators,
)
from .quantities import unit_of
from .table import Table
from .units import Units, chosen_units, converted, converted_differences, in_units

SIZE_OPTIONS = ("exposure", "trials")
ROW_OPTIONS = ("sample_weight", "sigma", *SIZE_OPTIONS)


class Layout(NamedTuple):
    """How a formula's columns come from the user's."""

    names: tuple[str, ...]
    units: Units | None = None
    categories: tuple[Category, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """The user's names, and then those of the categories' 0/1 columns."""
        return self.names + indicator_names(self.names, self.categories)

    def matrix(
        self, features: Features, used: Collection[int], kept: Flags | None = None
    ) -> Floats:
        """Only the `used` ones of the user's columns are read."""
        numeric = set(used) - {category.column for category in self.categories}
        matrix = features.matrix(kept, numeric)
        if self.units:
            targets = [unit if i in numeric else None for i, unit in enumerate(self.units.columns)]
            matrix = in_units(matrix, features, targets)
        return with_indicators(matrix, features, self.categories, used, kept)


class Data(NamedTuple):
    table: Table
    layout: Layout
    grouping: Grouping | None = None
    sizes: Floats | None = None  # each row's exposure or trials, by which y has been divided
    row_options: Mapping[str, Floats] = {}  # as read, on the rows of the table
    kept: Flags | None = None  # the user's rows that the table has


def read_data(
    features: Features,
    y: Any,
    options: Mapping[str, Any],
    used: Collection[int] | None = None,
    remembered: Layout | None = None,
) -> Data:
    """Takes the ROW_OPTIONS, units, y_units, groups and missing. Rows of weight 0 are not read.

    Without a `remembered` layout, the columns of text among the `used` ones become categories.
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
    layout, y_unit = Layout(features.names, units, categories), units and units.y
    if categories:
        read_names(layout.columns)
    matrix = layout.matrix(features, used, kept)
    if group_name in features.names and (place := features.names.index(group_name)) not in used:
        matrix = np.where(np.arange(matrix.shape[1]) == place, 0, matrix)
    table = Table(matrix, converted(read_vector("y", y, rows, kept), unit_of(y), y_unit, "y"), None)

    read = {n: read_positive(n, v, rows, kept) for n, v in given.items() if n != "sample_weight"}
    if weights is not None:
        read["sample_weight"], table = weights, table.reweighted(weights)
    if "sigma" in read:
        read["sigma"] = converted_differences(
            read["sigma"], unit_of(given["sigma"]), y_unit, "sigma"
        )
        table = replace(table.with_deviations(read["sigma"]), is_absolute=True)
    if (sizes := read.get("exposure", read.get("trials"))) is not None:
        table = replace(table, y=table.y / sizes).reweighted(sizes)
    if group_column is None:
        return Data(table, layout, None, sizes, read, kept)
    labels, codes = read_labels("groups", group_column, kept)
    if len(labels) > limits.GROUPS:
        raise ValueError(f"there are {len(labels):,} groups; the limit is {limits.GROUPS:,}")
    return Data(
        replace(table, groups=codes), layout, Grouping(labels, group_name), sizes, read, kept
    )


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
    if missing is None or limits.one_of("missing", missing, ("refuse", "drop")) == "refuse":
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
    own: Any = getattr(X, "index", None)
    for name, values in others.items() if hasattr(own, "equals") else ():
        index: Any = getattr(values, "index", None)
        is_alike = hasattr(index, "equals") and len(index) == len(own)
        if is_alike and not index.equals(own) and index.isin(own).all():
            warnings.warn(
                f"{name} has the index of X in another order, but rows are matched by position; "
                f"to match them by label, pass {name}.loc[X.index]",
                stacklevel=4,
            )
