"""Reads new rows as a formula knows them: by its columns, units, categories and groups."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.columns import as_array, read_positive
from .._data.inputs import Features, find_features
from .._data.labels import Codes, places_among
from .._data.quantities import unit_of
from .._data.reading import Data, find_groups, read_data
from .._data.units import converted_differences
from .._fit.assumptions import Assumptions, read_assumptions
from .bands import NewRows
from .call import fingerprint
from .parts import FormulaParts


def find_own_features(
    formula: FormulaParts, X: Any, used: Iterable[int], groups: Any = None
) -> tuple[Features, Any]:
    """X with its columns in the formula's order, and the groups."""
    names = formula._layout.names
    if groups is None and formula._groups and (groups := formula._groups.column) is None:
        raise ValueError("this formula was fitted to groups, so it needs groups=")
    if isinstance(groups, str) and groups not in names:
        groups = find_groups(find_features(X), groups)[1]
    needed = [names[i] for i in used] + ([groups] if isinstance(groups, str) else [])
    features = find_features(X, formula.feature_names, needed)
    given = len(features.names)
    if given < len(names) or (formula.feature_names and given > len(names)):
        raise ValueError(f"X has {given} columns, but the model takes {len(names)} features")
    return features._replace(names=formula.feature_names or features.names), groups


def read_rows(
    formula: FormulaParts,
    X: Any,
    groups: Any = None,
    used: Iterable[int] | None = None,
    **extras: Any,
) -> NewRows:
    """`extras` are the rows' sigma, exposure and trials."""
    if groups is not None and not formula._groups:
        raise ValueError("this formula was not fitted to groups")
    used = formula._used if used is None else set(used)
    features, groups = find_own_features(formula, X, used, groups)
    rows = NewRows(formula._layout.matrix(features, used))
    if (labels := find_groups(features, groups)[1]) is not None:
        rows = rows._replace(groups=_group_numbers(formula, labels))
    for name, given in ((name, own) for name, own in extras.items() if own is not None):
        size_option = formula._fitted_statistics("interval").likelihood.size_option
        if name != (size_option or "sigma"):
            raise ValueError(f"this formula's new rows take {size_option or 'sigma'}, not {name}")
        values = read_positive(name, given, features.rows)
        if size_option:
            rows = rows._replace(sizes=values)
        else:
            y_unit = formula._units and formula._units.y
            rows = rows._replace(sigma=converted_differences(values, unit_of(given), y_unit, name))
    return rows


def read_own_data(
    formula: FormulaParts,
    X: Any,
    y: Any,
    options: Mapping[str, Any],
    used: Iterable[int] | None = None,
) -> Data:
    used = formula._used if used is None else set(used)
    features, groups = find_own_features(formula, X, used, options.get("groups"))
    layout = formula._layout._replace(names=features.names)
    return read_data(features, y, {**options, "groups": groups}, used, layout)


def read_as_fitted(
    formula: FormulaParts, X: Any, y: Any, more: Mapping[str, Any]
) -> tuple[Data, Assumptions, dict[str, Any]]:
    """The rows of the fit, read again under its options."""
    statistics = formula._fitted_statistics("profile")
    if unknown := sorted(more.keys() - {"groups", "sample_weight", "sigma", "exposure", "trials"}):
        raise TypeError(f"profile takes no option {unknown[0]!r}")
    options = {
        "loss": statistics.loss,
        "missing": "drop",
        **(formula._call.options if formula._call else {}),
        **more,
    }
    if forgotten := [name for name, value in options.items() if value is None]:
        raise ValueError(f"the fit had too many rows to keep their {forgotten[0]}; give it again")
    if isinstance(weight := options.get("sample_weight"), float):
        options["sample_weight"] = np.full(len(as_array("y", y)), weight)
    with warnings.catch_warnings(action="ignore"):
        data, assumptions = read_assumptions(options, read_own_data(formula, X, y, options))
    is_other = formula._call and formula._call.fingerprint != fingerprint(data.table)
    if (
        is_other
        or len(data.table.y) != statistics.rows
        or (data.grouping and data.grouping.labels != formula.groups)
    ):
        raise ValueError(
            "profile needs the rows that the formula was fitted to; for others, refit first"
        )
    return data, assumptions, options


def rows_of(formula: FormulaParts, data: Data) -> NewRows:
    """With the groups numbered as the formula has them."""
    if not (formula._groups and data.grouping):
        return NewRows(data.table.X)
    numbers = _group_numbers(formula, np.array(data.grouping.labels, object))
    return NewRows(data.table.X, numbers[data.table.groups])


def _group_numbers(formula: FormulaParts, labels: NDArray[Any]) -> Codes:
    numbers, unknown = places_among(formula.groups, "groups", labels)
    if unknown:
        known = list(formula.groups[:20])
        raise ValueError(f"the fit did not see the groups {unknown[:20]}; it has {known}")
    return numbers
