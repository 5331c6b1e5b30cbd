"""Reads new rows as a formula knows them: by its columns, units, categories and groups."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.columns import as_array, read_positive
from .._data.dataset import Dataset
from .._data.frames import Features, find_features
from .._data.labels import Codes, places_among
from .._data.reading import ROW_OPTIONS, find_groups, read_data, read_matrix
from .._data.units import converted_differences, unit_of
from .._fitting.assumptions import Assumptions, read_assumptions
from .._fitting.fit import Fit


def _features_of(fit: Fit, X: Any, used: Iterable[int], groups: Any) -> tuple[Features, Any]:
    """X with its columns in the formula's order, and the groups."""
    names, is_named = fit.schema.names, fit.schema.is_named
    if groups is None and fit.groups and (groups := fit.schema.group_column) is None:
        raise ValueError("this formula was fitted to groups, so it needs groups=")
    if isinstance(groups, str) and groups not in names:
        groups = find_groups(find_features(X), groups)[1]
    needed = [names[i] for i in used] + ([groups] if isinstance(groups, str) else [])
    features = find_features(X, names if is_named else None, needed)
    given = len(features.names)
    if given < len(names) or (is_named and given > len(names)):
        raise ValueError(f"X has {given} columns, but the model takes {len(names)} features")
    return features._replace(names=names if is_named else features.names), groups


def read_rows(
    fit: Fit, X: Any, groups: Any = None, used: Iterable[int] | None = None, **extras: Any
) -> Dataset:
    """`extras` are the rows' sigma, exposure and trials."""
    if groups is not None and not fit.groups:
        raise ValueError("this formula was not fitted to groups")
    used = fit.used if used is None else set(used)
    features, groups = _features_of(fit, X, used, groups)
    labels = find_groups(features, groups)[1]
    numbers = None if labels is None else _group_numbers(fit, labels)
    rows = Dataset.of_new_rows(read_matrix(features, fit.schema, used), numbers)
    for name, given in extras.items():
        if given is None:
            continue
        size_option = fit.statistics_for("interval").likelihood.size_option
        if name != (size_option or "sigma"):
            raise ValueError(f"this formula's new rows take {size_option or 'sigma'}, not {name}")
        values = read_positive(name, given, features.rows)
        if size_option:
            rows = replace(rows, sizes=values)
        elif len(values):
            y_unit = fit.schema.units and fit.schema.units.y
            values = converted_differences(values, unit_of(given), y_unit, name)
            rows = replace(rows.with_deviations(values), is_absolute=True)
    return rows


def read_data_for(
    fit: Fit, X: Any, y: Any, options: Mapping[str, Any], used: Iterable[int] | None = None
) -> Dataset:
    used = fit.used if used is None else set(used)
    features, groups = _features_of(fit, X, used, options.get("groups"))
    return read_data(features, y, {**options, "groups": groups}, used, fit.schema)


def read_as_fitted(
    fit: Fit, X: Any, y: Any, more: Mapping[str, Any]
) -> tuple[Dataset, Assumptions]:
    """The rows of the fit, read again under its options."""
    statistics = fit.statistics_for("profile")
    if unknown := sorted(more.keys() - {"groups", *ROW_OPTIONS}):
        raise TypeError(f"profile takes no option {unknown[0]!r}")
    options = {"loss": statistics.loss, "missing": "drop", **fit.options, **more}
    if forgotten := [name for name, value in options.items() if value is None]:
        raise ValueError(f"the fit had too many rows to keep their {forgotten[0]}; give it again")
    if isinstance(weight := options.get("sample_weight"), float):
        options["sample_weight"] = np.full(len(as_array("y", y)), weight)
    with warnings.catch_warnings(action="ignore"):
        data, assumptions = read_assumptions(options, read_data_for(fit, X, y, options))
    is_other = fit.fingerprint not in (None, data.fingerprint)
    if is_other or len(data.y) != statistics.rows or data.schema.groups != fit.groups:
        raise ValueError(
            "profile needs the rows that the formula was fitted to; for others, refit first"
        )
    return data, assumptions


def with_groups_of(fit: Fit, data: Dataset) -> Dataset:
    """With the groups numbered as the formula has them."""
    if not (fit.groups and data.schema.groups):
        return replace(data, groups=None)
    numbers = _group_numbers(fit, np.array(data.schema.groups, object))
    return replace(data, groups=numbers[data.groups])


def _group_numbers(fit: Fit, labels: NDArray[Any]) -> Codes:
    numbers, unknown = places_among(fit.groups, "groups", labels)
    if unknown:
        known = list(fit.groups[:20])
        raise ValueError(f"the fit did not see the groups {unknown[:20]}; it has {known}")
    return numbers
