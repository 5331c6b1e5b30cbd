"""The points and the curve that the picture of a formula shows."""

import warnings
from collections.abc import Mapping
from typing import Any

from .._data.arrays import Floats
from .._data.units import Units
from .._formula.tree import indices
from .bands import band
from .parts import FormulaParts
from .plot import DrawnCurve, Points
from .rows import read_own_data, rows_of


def curve_of(formula: FormulaParts, grid: Floats) -> DrawnCurve:
    rows, statistics = formula._along(grid), formula._statistics
    values, bands = formula._values_on(rows), {}
    if statistics:
        errors = formula._errors_on(rows)
        if not statistics.likelihood.size_option:
            bands["95% of new rows"] = band(values, errors, statistics, rows, 0.95, "prediction")
        bands["95% for the curve"] = band(values, errors, statistics, rows, 0.95, "mean")
    return DrawnCurve(grid, values, bands)


def points_of(
    formula: FormulaParts, X: Any, y: Any, groups: Any, sizes: Mapping[str, Any]
) -> Points:
    if unknown := sorted(sizes.keys() - {"exposure", "trials"}):
        raise TypeError(f"plot takes no option {unknown[0]!r}")
    with warnings.catch_warnings(action="ignore"):
        data = read_own_data(formula, X, y, {"groups": groups, "missing": "drop", **sizes})
    rows, used = rows_of(formula, data), indices(formula._expression.tree, "column")
    units = formula._units or Units((None,) * len(formula._names), None)
    points = Points(
        data.table.y,
        formula._values_on(rows),
        _label("y", units.y),
        groups=rows.groups,
        labels=formula.groups,
    )
    if len(used) != 1 or used[0] >= len(formula._layout.names):
        return points
    return points._replace(
        x=rows.X[:, used[0]], x_label=_label(formula._names[used[0]], units.columns[used[0]])
    )


def _label(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name
