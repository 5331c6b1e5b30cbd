"""The numbers that a picture shows: the rows, a formula's curves, and each column's effect."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._data.reading import SIZE_OPTIONS
from .._expr.printing import printable
from .._fitting.effects import effect_sizes, sources_of, typical_rows
from .._fitting.fit import Fit
from .rows import observed_rows

CURVE_POINTS = 300
MOST_POINTS = 20_000
CLASS_BINS = 10

Band = Callable[[Dataset], tuple[Floats, Floats]]


class Points(NamedTuple):
    """The rows, beside a formula's predictions."""

    fit: Fit
    data: Dataset
    predicted: Floats
    y_label: str

    @property
    def are_classes(self) -> bool:
        statistics = self.fit.statistics
        return bool(
            statistics and statistics.loss.name == "binomial" and not (self.data.y % 1).any()
        )

    @property
    def is_logarithmic(self) -> bool:
        return spans_decades(self.data.y) and bool(self.predicted.min() > 0)

    def x_label(self, column: int) -> str:
        schema = self.fit.schema
        return _with_unit(schema.names[column], schema.units and schema.units.columns[column])


class Effect(NamedTuple):
    """The prediction along one column, with the others typical. Labels stand at 0, 1, 2, …"""

    name: str
    x: Floats
    values: Floats
    band: tuple[Floats, Floats] | None
    row_x: Floats
    partial_residuals: Floats
    labels: Sequence[str] = ()


def points_of(fit: Fit, X: Any, y: Any, groups: Any, sizes: Mapping[str, Any]) -> Points:
    if unknown := sorted(sizes.keys() - set(SIZE_OPTIONS)):
        raise TypeError(f"plot takes no option {unknown[0]!r}")
    with warnings.catch_warnings(action="ignore"):
        data = observed_rows(fit, X, y, fit.columns, groups=groups, missing="drop", **sizes)
    name = given if isinstance(given := getattr(y, "name", None), str) and given else "y"
    if data.sizes is not None and fit.statistics:
        name += " per trial" if fit.statistics.loss.name == "binomial" else " per unit of exposure"
    return Points(
        fit, data, fit.predict(data), _with_unit(name, fit.schema.units and fit.schema.units.y)
    )


def effects(points: Points, band: Band | None) -> list[Effect]:
    """The largest first, and then that of any groups."""
    fit, data = points.fit, points.data.thinned(MOST_POINTS)
    sources, found = dict(sources_of(fit)), []
    misses = data.y, fit.predict(data)
    # Where the noise grows with y, a residual is carried over as a ratio.
    is_ratio = points.is_logarithmic or bool(
        fit.statistics and fit.statistics.loss.name in ("relative", "poisson")
    )

    @quietly
    def effect(
        name: str,
        x: Floats,
        grid: Dataset,
        row_x: Floats,
        own: Dataset,
        labels: Sequence[object] = (),
    ) -> Effect:
        level = fit.predict(own)
        residuals = level * misses[0] / misses[1] if is_ratio else level + misses[0] - misses[1]
        if points.are_classes:
            row_x, residuals = binned(row_x, residuals, None if labels else CLASS_BINS)
        return Effect(
            name,
            x,
            fit.predict(grid),
            band(grid) if band else None,
            row_x,
            residuals,
            [*map(printable, labels)],
        )

    listed = [
        (name, sources[name])
        for name in fit.effects.value or effect_sizes(fit, data.thinned(CURVE_POINTS))
    ]
    if fit.tables_of(fit.schema.group_codes):
        listed.append((fit.schema.categories[-1].name, [data.features]))
    for name, columns in listed:
        own = typical_rows(data, len(data.y))
        own.X[:, columns] = data.X[:, columns]
        if (column := columns[0]) < len(fit.schema.names):
            levels = np.unique(row_x := data.X[:, column])
            is_switch = levels.tolist() == [0, 1]
            grid = typical_rows(data, len(x := levels if is_switch else grid_for(row_x)))
            grid.X[:, column] = x
            found.append(effect(points.x_label(column), x, grid, row_x, own, [0, 1] * is_switch))
            continue
        labels, values = _labels_in(fit, columns)
        grid = typical_rows(data, len(labels))
        grid.X[:, columns] = values
        is_at = (data.X[:, None, columns] == values).all(axis=2)
        row_x = np.where(is_at.any(axis=1), is_at.argmax(axis=1), np.nan)
        found.append(effect(name, np.arange(len(labels), dtype=float), grid, row_x, own, labels))
    return found


def _labels_in(fit: Fit, columns: list[int]) -> tuple[list[object], Floats]:
    """Those that these columns of one category tell apart, and the columns' values for each."""
    schema, codes = fit.schema, [i for i in columns if i in fit.schema.coded]
    own = [(category, added) for category, added in schema.added_columns if {*added} & {*columns}]
    labels = schema.coded[codes[0]].labels if codes else own[0][0].labels
    starts = {i: places.start for _, places in own for i in places}
    numbers = np.arange(len(labels))
    values = np.array(
        [numbers if i in codes else numbers == i - starts[i] for i in columns], float
    ).T
    if codes or (is_used := values.any(axis=1)).all():
        return [*labels], values
    rest = labels[is_used.argmin()] if (~is_used).sum() == 1 else "others"
    rest = "others" if str(rest).startswith("#") else rest  # a saved formula has only its digest
    return [*(labels[i] for i in np.flatnonzero(is_used)), rest], np.vstack(
        [values[is_used], 0 * values[0]]
    )


def binned(x: Floats, y: Floats, bins: int | None) -> tuple[Floats, Floats]:
    """Their means in so many bins of like counts; without any, at each x."""
    x, y = x[is_finite := np.isfinite(x)], y[is_finite]
    edges = np.quantile(x, np.linspace(0, 1, bins + 1)[1:-1]) if bins else np.unique(x)
    places = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    return np.bincount(places, x) / np.bincount(places), np.bincount(places, y) / np.bincount(
        places
    )


def grid_for(x: Floats, beyond: float = 0.0) -> Floats:
    """Across x, and this share of its span further, but not across zero."""
    if spans_decades(x):
        factor = (x.max() / x.min()) ** (beyond / 2)
        return np.geomspace(x.min() / factor, x.max() * factor, CURVE_POINTS)
    margin = beyond * np.ptp(x)
    low = max(x.min() - margin, 0 if x.min() >= 0 else -np.inf)
    return np.linspace(low, x.max() + margin, CURVE_POINTS)


def spans_decades(x: Floats) -> bool:
    """Evenly spread values do not, however near to zero the least one is."""
    return bool(x.min() > 0 and x.max() > 30 * x.min() and np.median(x) < x.max() / 5)


def _with_unit(name: str, unit: str | None) -> str:
    return f"{printable(name)} ({unit})" if unit else printable(name)
