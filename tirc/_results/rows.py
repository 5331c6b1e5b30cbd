"""The rows that a formula is asked about, read by its schema and under the options of its fit."""

import contextlib
import math
import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.columns import as_array
from .._data.dataset import Dataset
from .._data.reading import ROW_OPTIONS, SIZE_OPTIONS, UNKNOWN, read_data
from .._fitting.assumptions import CONSTRAINTS, Assumptions, read_assumptions
from .._fitting.fit import Fit

IN_UNITS = ("sigma", "domain", "y_range", "bounds", "tolerance")


def new_rows(fit: Fit, X: Any, columns: Collection[int], **options: Any) -> Dataset:
    """Reads rows to predict. The `options` are their groups, sigma, exposure or trials."""
    for name in (name for name in ("sigma", *SIZE_OPTIONS) if options.get(name) is not None):
        if name != (suited := fit.statistics_for("interval").loss.size_option or "sigma"):
            raise ValueError(f"this formula's new rows take {suited}, not {name}")
    rows = read_data(X, UNKNOWN, _with_groups(fit, options), fit.schema, columns, True)
    return replace(rows, is_absolute=options.get("sigma") is not None and bool(len(rows.y)))


def observed_rows(fit: Fit, X: Any, y: Any, columns: Collection[int], **options: Any) -> Dataset:
    """Reads rows with their y, to set beside the predictions. Counts become rates, as those are."""
    options = _with_groups(fit, options)
    size_option = fit.statistics.loss.size_option if fit.statistics else None
    for name in SIZE_OPTIONS:
        if options.get(name) is not None and name != size_option:
            raise ValueError(f"this formula was not fitted with {name}")
    if lacking := _lacking_sizes(fit, options):
        with contextlib.suppress(ValueError):  # the rows of the fit have their sizes already
            return fitted_rows(fit, X, y, {"groups": options["groups"]}, columns)[0]
        raise ValueError(
            f"this formula was fitted with {lacking}, so give these rows' {lacking} too"
        )
    return read_data(X, y, options, fit.schema, columns, True)


def refitted_rows(
    fit: Fit, X: Any, y: Any, options: Mapping[str, Any]
) -> tuple[Dataset, Assumptions]:
    """Reads the rows of a refit, which keeps the fit's options but for each row's own values."""
    options = _with_groups(fit, options) if fit.groups else dict(options)
    if options["loss"] is None and fit.statistics:
        is_replaced = fit.statistics.loss.name == "relative" and options["sigma"] is not None
        options["loss"] = None if is_replaced else fit.statistics.loss.name
    is_same_loss = fit.statistics and options["loss"] == fit.statistics.loss.name
    if is_same_loss and (lacking := _lacking_sizes(fit, options)):
        raise ValueError(
            f"this formula was fitted with {lacking}, so refit needs these rows' {lacking}; "
            f"if they have none, pass {lacking}=1"
        )
    kept = _kept_options(fit, options)
    options |= kept
    data = read_data(X, y, options | {"regroups": True}, fit.schema, fit.columns)
    if (old := fit.schema.units) and (new := data.schema.units):
        pairs = zip((*old.columns, old.y), (*new.columns, new.y), strict=True)
        stale = [name for name in IN_UNITS if kept.get(name)]
        if stale and any(before not in (None, after) for before, after in pairs):
            raise ValueError(f"the fit's {stale[0]} is in its former units, so give it again")
    return read_assumptions(options, data)


def _kept_options(fit: Fit, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the fit's options that the call lacks, and None for a constraint that it empties."""
    names = [*CONSTRAINTS, "bounds", "intercept"]
    is_unweighted = given["sample_weight"] is None and given["sigma"] is None
    if is_unweighted and fit.statistics and given["loss"] == fit.statistics.loss.name:
        names.append("tolerance")
    takes_sigma = given["sample_weight"] is None and given["loss"] in (None, "squared", "huber")
    if takes_sigma and isinstance(fit.options.get("sigma"), float):
        names.append("sigma")
    kept = {name: fit.options[name] for name in names if name in fit.options}
    emptied = [name for name in kept if name in CONSTRAINTS and _is_empty(given[name])]
    return {name: kept[name] for name in kept if given.get(name) is None} | dict.fromkeys(emptied)


def _is_empty(constraint: Any) -> bool:
    return isinstance(constraint, Mapping | tuple | list) and all(v is None for v in constraint)


def fitted_rows(
    fit: Fit, X: Any, y: Any, given: Mapping[str, Any], columns: Collection[int] = ()
) -> tuple[Dataset, Assumptions]:
    """Reads the rows of the fit again under its options, and refuses any other rows."""
    statistics = fit.statistics_for("profile")
    if unknown := sorted(given.keys() - {"groups", *ROW_OPTIONS}):
        raise TypeError(f"profile takes no option {unknown[0]!r}")
    options = {"loss": statistics.loss.name, "missing": "drop", **fit.options}
    options |= {name: value for name, value in given.items() if value is not None}
    if forgotten := [name for name, value in options.items() if value is None]:
        raise ValueError(f"this formula does not hold each row's {forgotten[0]}; give it again")
    if isinstance(weight := options.get("sample_weight"), float):
        options["sample_weight"] = np.full(len(as_array("y", y)), weight)
    options = _with_groups(fit, options)
    with warnings.catch_warnings(action="ignore"):
        data = read_data(X, y, options, fit.schema, {*fit.columns, *columns})
        data, assumptions = read_assumptions(options, data)
    rmse = data.rmse(data.squared_error(fit.predict(data)))
    if (
        len(data.y) != statistics.rows
        or not math.isclose(rmse, statistics.rmse, rel_tol=1e-6, abs_tol=1e-12 * data.unit)
        or (fit.fingerprint or data.fingerprint)[:16] != data.fingerprint[:16]
    ):
        raise ValueError(
            "profile needs the rows that the formula was fitted to, each with its own y. For other "
            "rows, refit first; for one group, take the whole formula's profile"
        )
    return data, assumptions


def _lacking_sizes(fit: Fit, options: Mapping[str, Any]) -> str | None:
    """Names the option that said what the fit's counts were out of, if it is not given now."""
    had = (name for name in SIZE_OPTIONS if fit.options.get(name, 1) != 1)
    return next((name for name in had if options.get(name) is None), None)


def _with_groups(fit: Fit, options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options with the groups' labels: those given, or else the fit's own column."""
    groups = options.get("groups")
    if groups is not None and not fit.groups:
        raise ValueError("this formula was not fitted to groups")
    if groups is None and fit.groups and (groups := fit.schema.group_column) is None:
        raise ValueError("this formula was fitted to groups, so it needs groups=")
    return {**options, "groups": groups}
