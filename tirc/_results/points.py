"""The numbers that a picture shows: the rows, a formula's curves, and each column's effect."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._data.limits import KEPT_ROWS, SKETCHED_ROWS
from .._data.reading import SIZE_OPTIONS
from .._expr.printing import printable
from .._fitting.effects import effect_sizes, sources_of, typical_rows
from .._fitting.fit import Fit
from .rows import observed_rows

CLASS_BINS = 10

Band = Callable[[Dataset], tuple[Floats, Floats]]


class Points(NamedTuple):
    """The rows, beside a formula's predictions."""

    fit: Fit
    data: Dataset
    predicted: Floats
    y_label: str

    @property
    def loss(self) -> str | None:
        """The name of the fit's loss, or None before a fit."""
        return self.fit.statistics.loss.name if self.fit.statistics else None

    @property
    def are_classes(self) -> bool:
        """Whether each row is one success or one failure."""
        return self.loss == "binomial" and not (self.data.y % 1).any()

    @property
    def is_logarithmic(self) -> bool:
        """Whether y is drawn on a logarithmic axis."""
        return spans_decades(self.data.y) and bool(self.predicted.min() > 0)

    def x_label(self, column: int) -> str:
        """Returns a column's name with its unit."""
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
    """Reads the rows of a picture, without those that have gaps, and predicts them."""
    if unknown := sorted(sizes.keys() - set(SIZE_OPTIONS)):
        raise TypeError(f"plot takes no option {unknown[0]!r}")
    with warnings.catch_warnings(action="ignore"):
        data = observed_rows(fit, X, y, fit.columns, groups=groups, missing="drop", **sizes)
    name = given if isinstance(given := getattr(y, "name", None), str) and given else "y"
    if data.sizes is not None and fit.statistics:
        name += " per trial" if fit.statistics.loss.name == "binomial" else " per unit of exposure"
    label = _with_unit(name, fit.schema.units and fit.schema.units.y)
    return Points(fit, data, fit.predict(data), label)


def effects(points: Points, band: Band | None) -> list[Effect]:
    """Computes each column's effect, the largest first, and then that of any groups."""
    fit, data = points.fit, points.data.thinned(KEPT_ROWS)
    predicted, sources = fit.predict(data), dict(sources_of(fit))
    # Where the noise grows with y, a residual is carried over as a ratio.
    is_ratio = points.is_logarithmic or points.loss in ("relative", "poisson")

    @quietly
    def effect(name: str, columns: list[int]) -> Effect:
        if (column := columns[0]) < len(fit.schema.names):
            name, row_x = points.x_label(column), data.X[:, column]
            labels: list[object] = [0, 1] if np.unique(row_x).tolist() == [0, 1] else []
            x = np.unique(row_x) if labels else grid_for(row_x)
            grid = _typical_but(data, [column], x[:, None])
        else:
            labels, values = _labels_in(fit, columns)
            is_at = (data.X[:, None, columns] == values).all(axis=2)
            row_x = np.where(is_at.any(axis=1), is_at.argmax(axis=1), np.nan)
            x, grid = np.arange(len(labels), dtype=float), _typical_but(data, columns, values)
        level = fit.predict(_typical_but(data, columns, data.X[:, columns]))
        residuals = level * data.y / predicted if is_ratio else level + data.y - predicted
        if points.are_classes:
            row_x, residuals = binned(row_x, residuals, None if labels else CLASS_BINS)
        ends = band(grid) if band else None
        return Effect(name, x, fit.predict(grid), ends, row_x, residuals, [*map(printable, labels)])

    sizes = fit.effects.value or effect_sizes(fit, data.thinned(SKETCHED_ROWS))
    found = [effect(name, sources[name]) for name in sizes]
    if fit.tables_of(fit.schema.group_codes):
        found.append(effect(fit.schema.categories[-1].name, [data.features]))
    return found


def _typical_but(data: Dataset, columns: list[int], values: Floats) -> Dataset:
    """Makes rows that have these values in these columns, and are typical in the others."""
    rows = typical_rows(data, len(values))
    rows.X[:, columns] = values
    return rows


def _labels_in(fit: Fit, columns: list[int]) -> tuple[list[object], Floats]:
    """Returns the labels that these columns of a category tell apart, and their values for each."""
    schema, codes = fit.schema, [i for i in columns if i in fit.schema.coded]
    own = [(category, added) for category, added in schema.added_columns if {*added} & {*columns}]
    labels = schema.coded[codes[0]].labels if codes else own[0][0].labels
    starts = {i: added.start for _, added in own for i in added}
    numbers = np.arange(len(labels))
    by_column = [numbers if i in codes else numbers == i - starts[i] for i in columns]
    values = np.array(by_column, float).T
    if codes or (is_used := values.any(axis=1)).all():
        return [*labels], values
    rest = labels[is_used.argmin()] if (~is_used).sum() == 1 else "others"
    rest = "others" if str(rest).startswith("#") else rest  # a saved formula has only its digest
    used = [labels[i] for i in np.flatnonzero(is_used)]
    return [*used, rest], np.vstack([values[is_used], 0 * values[0]])


def binned(x: Floats, y: Floats, bins: int | None) -> tuple[Floats, Floats]:
    """Returns the means of x and y in so many bins of like counts, or else at each distinct x."""
    x, y = x[is_finite := np.isfinite(x)], y[is_finite]
    edges = np.quantile(x, np.linspace(0, 1, bins + 1)[1:-1]) if bins else np.unique(x)
    indices = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    counts = np.bincount(indices)
    return np.bincount(indices, x) / counts, np.bincount(indices, y) / counts


def grid_for(x: Floats, beyond: float = 0.0) -> Floats:
    """Returns a grid across x and this share of its span further, but not across zero."""
    if is_over_decades(x):
        low, high = x[x > 0].min(), x.max()
        factor = (high / low) ** (beyond / 2)
        if x.min() > 0:
            return np.geomspace(low / factor, high * factor, SKETCHED_ROWS)
        near_zero = np.linspace(0, low, SKETCHED_ROWS // 6, endpoint=False)
        return np.append(
            near_zero, np.geomspace(low, high * factor, SKETCHED_ROWS - len(near_zero))
        )
    margin = beyond * np.ptp(x)
    low = max(x.min() - margin, 0 if x.min() >= 0 else -np.inf)
    return np.linspace(low, x.max() + margin, SKETCHED_ROWS)


def is_over_decades(x: Floats) -> bool:
    """Tells whether x suits a logarithmic axis, but for any zeros, such as a control's dose."""
    return bool(x.min() >= 0 and x.any() and spans_decades(x[x > 0]))


def spans_decades(x: Floats) -> bool:
    """Tells whether x suits a logarithmic axis. Evenly spread values do not, however near zero."""
    return bool(x.min() > 0 and x.max() > 30 * x.min() and np.median(x) < x.max() / 5)


def _with_unit(name: str, unit: str | None) -> str:
    return f"{printable(name)} ({unit})" if unit else printable(name)
