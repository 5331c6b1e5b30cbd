"""All rows enter by `read_data`: X, y and every per-row option, for a fit or a prediction."""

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
    is_categorical,
    missing_in,
    one_or_each,
    read_positive,
    read_vector,
    read_weights,
)
from .dataset import Dataset, Schema
from .frames import Features, by_column, column_index, find_features, only_column, read_names
from .indexes import common_index
from .labels import codes_among, find_categories, is_text, pair_column, read_labels
from .totals import describe_totals, totals_row
from .units import Units, converted, converted_differences, parse_unit, unit_of

SIZE_OPTIONS = ("exposure", "trials")
ROW_OPTIONS = ("sample_weight", "sigma", *SIZE_OPTIONS)
MISSING_RULES = ("refuse", "drop")
UNKNOWN = object()  # in place of y, for rows that are to be predicted


def read_data(
    X: Any,
    y: Any,
    options: Mapping[str, Any],
    schema: Schema | None = None,
    columns: Collection[int] | None = None,
    takes_new_labels: bool = False,
) -> Dataset:
    """Reads X, y and the per-row options into a `Dataset`.

    Of the options it takes the ROW_OPTIONS, units, y_units, groups and missing. Rows of weight 0
    are not read. Nor is a row of totals, of which it warns unless `reports_totals` says that the
    caller will. Groups become the last category, and must be the schema's own, unless the option
    `regroups` is set. A formula's `schema` fixes the columns' names, kinds and units, and only its
    `columns` are read. Without one, text becomes categories, which have codes if their columns are
    among the option `coded`.
    """
    y = only_column(y)
    given = {name: options[name] for name in ROW_OPTIONS if options.get(name) is not None}
    if "sample_weight" in given and "sigma" in given:
        raise ValueError("sigma already weighs the rows, so sample_weight cannot be given too")
    for name in SIZE_OPTIONS:
        if unit := unit_of(given.get(name)):
            raise TypeError(
                f"{name} has the unit {unit}, which a formula does not keep; pass plain numbers, "
                "in one unit for the fit and for new rows"
            )
    groups = options.get("groups")
    used = schema.sources(columns or ()) if schema else None
    group_name = groups if isinstance(groups, str) else None
    features = _features(X, schema, used, group_name)
    common_index(X=features, y=y, groups=groups, **given)
    if (rows := features.rows) == 0 and y is not UNKNOWN:
        raise ValueError("X has no rows")
    labels, has_type = _group_labels(X, features, groups)
    if used is None:
        used = frozenset(i for i, name in enumerate(features.names) if name != group_name)
    vectors = {repr(features.names[i]): features.columns[i] for i in sorted(used)}
    vectors |= {} if labels is None else {"groups": labels}
    totals = None if y is UNKNOWN else totals_row(features, y)
    if totals is not None and not options.get("reports_totals"):
        warnings.warn(describe_totals(totals), stacklevel=4)
    kept = kept_rows(vectors, y, options, rows, totals, warns=True)

    units = chosen_units(features, unit_of(y), options, schema and schema.units)
    coded = options.get("coded", ())
    categories = schema.categories if schema else find_categories(features, used, kept, coded)
    found = Schema(features.names, units, categories).with_groups((), None)
    if not schema:
        sources = {i for category in categories for i in category.sources}
        columns = (used - sources).union(range(len(found.names), len(found.columns)))
        read_names(found.columns)
    matrix = _matrix(features, found, columns or (), kept, not takes_new_labels)
    if not schema and group_name in found.names:  # the groups' own column is no feature
        matrix = np.where(np.arange(matrix.shape[1]) == found.names.index(group_name), 0, matrix)
    if y is UNKNOWN:
        values = Dataset.of_new_rows(matrix).y
    else:
        values = converted(read_vector("y", y, rows, kept), unit_of(y), units and units.y, "y")
    data = _weighted(Dataset(matrix, values, schema=found, totals=totals), given, rows, kept)
    if labels is None:
        return data
    names = schema.groups if schema else ()
    if names and not options.get("regroups"):
        codes, new = codes_among(names, "groups", labels, kept)
        if new:
            raise ValueError(f"the fit did not see the groups {new[:20]}; it has {[*names[:20]]}")
    else:
        names, codes = read_labels("groups", labels, kept, has_type or bool(names))
    if len(names) > limits.GROUPS:
        raise ValueError(f"there are {len(names):,} groups; the limit is {limits.GROUPS:,}")
    return replace(data, X=np.c_[data.X, codes], schema=found.with_groups(names, group_name))


def kept_rows(
    columns: Mapping[str, NDArray[Any]],
    y: Any,
    options: Mapping[str, Any],
    rows: int,
    totals: int | None,
    warns: bool = False,
) -> Flags | None:
    """Flags the rows of positive weight, and under missing="drop" only those without a gap.

    The row of `totals` is not among them. It returns None if all rows are kept.
    """
    kept, rule = np.ones(rows, bool), options.get("missing") or "refuse"
    if limits.one_of("missing", rule, MISSING_RULES) == "drop":
        given = [name for name in ROW_OPTIONS if options.get(name) is not None]
        vectors = {name: one_or_each(name, options[name], rows) for name in given}
        every, causes = {**columns, "y": as_vector("y", y, rows), **vectors}, []
        for name, vector in every.items():
            kept &= ~(gaps := missing_in(vector))
            causes += [f"{gaps.sum():,} in {name}"] if gaps.any() else []
        if not kept.any():
            raise ValueError("every row has a missing value")
        if warns and not kept.all():
            count = f"{rows - kept.sum():,} of {rows:,} rows have a missing value"
            warnings.warn(f"{count}, and are left out: {', '.join(causes[:20])}", stacklevel=4)
    if totals is not None:
        kept[totals] = False
    if (weights := read_weights(options.get("sample_weight"), rows, kept)) is not None:
        kept[kept] = weights > 0
    return None if kept.all() else kept


def complete_rows(
    features: Features, groups: Any, schema: Schema, columns: Collection[int]
) -> Flags:
    """Flags the rows that have a group, and a value for each of these columns of a formula."""
    labels = _group_labels(features, features._replace(names=schema.names), groups)[0]
    vectors = [features.columns[i] for i in schema.sources(columns)]
    gaps = [missing_in(vector) for vector in (*vectors, labels) if vector is not None]
    return np.asarray(~np.any([np.zeros(features.rows, bool), *gaps], axis=0))


def _features(
    X: Any, schema: Schema | None, used: Collection[int] | None, group_name: str | None
) -> Features:
    """Finds the columns of X, in the schema's order if there is a schema."""
    if not schema:
        return find_features(X)
    names = schema.names
    needed = [names[i] for i in used or ()] + [name for name in names if name == group_name]
    features = find_features(X, names if schema.is_named else None, needed)
    given = len(features.names)
    if given < len(names) or (schema.is_named and given > len(names)):
        raise ValueError(f"X has {given} columns, but the model takes {len(names)} features")
    return features._replace(names=names) if schema.is_named else features


def _group_labels(X: Any, features: Features, groups: Any) -> tuple[NDArray[Any] | None, bool]:
    """Returns each row's group label, and whether their type is categorical."""
    if groups is None:
        return None, False
    if not isinstance(groups, str):
        return as_vector("groups", groups, features.rows), is_categorical(groups)
    features = features if groups in features.names else find_features(X)
    index = column_index("groups", groups, features.names)
    return features.columns[index], index in features.categorical


def _matrix(
    features: Features, schema: Schema, columns: Collection[int], kept: Flags | None, refuses: bool
) -> Floats:
    """Builds the matrix of the schema's columns, and fills in only these `columns`.

    It `refuses` new labels, or else warns of them.
    """
    count = len(schema.names)
    numeric = {i for i in columns if i < count}
    for i in numeric:
        if is_text(labels := features.columns[i]):
            name, label = schema.names[i], labels[~missing_in(labels)][0]
            raise TypeError(
                f"column {name!r} of X holds labels, but the formula takes it as a number. Give "
                f"each label a constant, as in a[{name}]; or use 0/1 factors, such as "
                f"`{name}[{label}]`; or pass groups={name!r}"
            )
    matrix = features.matrix(numeric, kept)
    if schema.units:
        targets = [unit if i in numeric else None for i, unit in enumerate(schema.units.columns)]
        matrix = _in_units(matrix, features, targets)
    if not schema.categories:
        return matrix
    # Pages of zeros that are never written take no memory.
    whole = np.zeros((len(matrix), len(schema.columns)), order="F")
    for i in numeric:
        whole[:, i] = matrix[:, i]
    for (title, sources, known, is_coded), added in schema.added_columns:
        if not (wanted := [i for i in columns if i in added]):
            continue
        if len(sources) == 1:
            name = f"column {title!r} of X"
            codes, new = codes_among(known, name, features.columns[sources[0]], kept)
        else:
            name = f"the pair of columns {title!r} of X"
            codes, new = codes_among(known, name, pair_column(features, sources, kept))
        for i in wanted:
            values = codes if is_coded else codes == i - added.start
            whole[:, i] = np.where(codes < 0, np.nan, values)
        if new and refuses:
            raise ValueError(
                f"{name} has the labels {new[:10]}, for which the formula has no constant. "
                "Leave out those rows, or fit or search anew"
            )
        if new:
            warnings.warn(
                f"{name} has the labels {new[:10]}, which the fit did not see; "
                "those rows get the mean over the labels that it saw",
                stacklevel=6,
            )
    return whole


def _weighted(data: Dataset, given: Mapping[str, Any], rows: int, kept: Flags | None) -> Dataset:
    """Applies the per-row options to the data.

    Counts are divided by their exposure or trials, which join the weights.
    """
    read = {name: read_positive(name, values, rows, kept) for name, values in given.items()}
    if not (read and len(data.y)):
        return data
    if "sample_weight" in read:
        data = data.reweighted(read["sample_weight"])
    if "sigma" in read:
        unit, y_unit = unit_of(given["sigma"]), data.schema.units and data.schema.units.y
        read["sigma"] = converted_differences(read["sigma"], unit, y_unit, "sigma")
        data = replace(data.with_deviations(read["sigma"]), is_absolute=True)
    if (sizes := read.get("exposure", read.get("trials"))) is not None:
        data = replace(data, y=data.y / sizes, sizes=sizes).reweighted(sizes)
    remembered = {name: _remembered(name, values, kept) for name, values in read.items()}
    return replace(data, given=remembered)


def _remembered(name: str, values: Floats, kept: Flags | None) -> float | list[float | None] | None:
    """Returns a per-row option as a fit keeps it, or None if it has too many values."""
    if values.min() == values.max() and (kept is None or name != "sample_weight"):
        return float(values[0])
    if len(values) > limits.KEPT_ROWS:
        return None
    full = np.full(len(values) if kept is None else len(kept), None)
    full[slice(None) if kept is None else kept] = values
    return list(full)


def _in_units(matrix: Floats, features: Features, targets: Sequence[str | None]) -> Floats:
    """Converts each column from the unit that it carries to its target, in a copy."""
    pairs = enumerate(zip(features.units, targets, strict=False))
    changed = [i for i, (unit, target) in pairs if None not in (unit, target) and unit != target]
    matrix = matrix.copy() if changed else matrix
    for i in changed:
        label = f"column {features.names[i]!r}"
        matrix[:, i] = converted(matrix[:, i], features.units[i], targets[i], label)
    return matrix


def chosen_units(
    features: Features, y_unit: str | None, options: Mapping[str, Any], remembered: Units | None
) -> Units | None:
    """Returns the units of the columns and of y, or None if none is known.

    The options come first, then what a formula remembers, and then what quantities bring.
    """
    units, y_units = options.get("units"), options.get("y_units")
    given = {} if units is None else by_column("units", units, features.names)
    for text in [*given.values(), *([] if y_units is None else [y_units])]:
        parse_unit(text)
    former = remembered or Units((None,) * len(features.names), None)
    chosen = [given.get(i) for i in range(len(features.names))]
    columns = tuple(map(_first, chosen, former.columns, features.units))
    found = Units(columns, _first(y_units, former.y, y_unit))
    return found if any(unit is not None for unit in (*columns, found.y)) else None


def _first(*units: str | None) -> str | None:
    return next((unit for unit in units if unit is not None), None)
