"""Reads X, y and their weights together."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .columns import as_array, read_vector, read_weights, unit_of
from .inputs import Features
from .table import Table, make_table
from .units import Units, chosen_units, converted, in_units


class Data(NamedTuple):
    table: Table
    names: tuple[str, ...]
    units: Units | None = None
    sigma: float | None = None  # the error bar of a row with weight 1


def read_data(
    features: Features, y: Any, options: Mapping[str, Any], remembered: Units | None = None
) -> Data:
    """Takes the options sample_weight, sigma, units and y_units. Rows of weight 0 are not read."""
    if (rows := features.rows) == 0:
        raise ValueError("X has no rows")
    weights, sigma = read_weights(options.get("sample_weight"), rows), options.get("sigma")
    if weights is not None and sigma is not None:
        raise ValueError("sigma already weighs the rows, so sample_weight cannot be given too")
    kept = None if weights is None or weights.all() else weights > 0
    weights = weights if weights is None or kept is None else weights[kept]
    matrix, target = features.matrix(kept), read_vector("y", y, rows, kept)
    units = chosen_units(
        features, unit_of(y), options.get("units"), options.get("y_units"), remembered
    )
    if units:
        matrix, target = (
            in_units(matrix, features, units.columns),
            converted(target, unit_of(y), units.y, "y"),
        )
    if sigma is None:
        return Data(make_table(matrix, target, weights), features.names, units)
    is_one = as_array("sigma", sigma).ndim == 0
    errors = read_vector("sigma", as_array("sigma", sigma).repeat(rows) if is_one else sigma, rows)
    if errors.min() <= 0:
        raise ValueError(f"sigma must be positive, but is {errors.min()} in row {errors.argmin()}")
    top, zero = (
        converted(v, unit_of(sigma), units and units.y, "sigma") for v in (errors, 0 * errors)
    )
    errors = top - zero  # a difference, as of temperatures
    weights = np.square(errors.min() / errors)
    return Data(make_table(matrix, target, weights), features.names, units, float(errors.min()))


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
