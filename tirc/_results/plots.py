"""The pictures of a result and of a formula. Legends stand outside the axes, clear of the data."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Floats
from .._data.labels import Codes, Label
from .._data.reading import SIZE_OPTIONS
from .._data.units import Units
from .._fitting.fit import Fit
from .._fitting.inference import band
from .rows import observed_rows
from .selection import RESOLUTION, Outcome
from .shortlist import Shortlist

MANY_POINTS = 5000
CURVE_POINTS = 600
MOST_NAMED = 10  # groups in a legend


class DrawnCurve(NamedTuple):
    """A formula of one column, on a grid."""

    x: Floats
    values: Floats
    bands: dict[str, tuple[Floats, Floats]]  # by their labels, the widest first
    rivals: Sequence[tuple[Floats, float]] = ()  # their values and their weights


class Points(NamedTuple):
    observed: Floats
    predicted: Floats
    y_label: str
    x: Floats | None = None  # where one column is in use
    x_label: str = ""
    groups: Codes | None = None
    labels: Sequence[Label] = ()


def plot_front(outcome: Outcome, points: Points | None) -> Any:
    fits, pick = [candidate.fit for candidate in outcome.front], outcome.front.index(outcome.pick())
    sizes, errors = [fit.size for fit in fits], [max(1 - fit.score, RESOLUTION) for fit in fits]
    label = "1 − R²" if all(fit.score == fit.r2 for fit in fits) else "loss over that of a constant"
    x = points and points.x
    curves = [] if x is None else _rival_curves(outcome, _grid_for(x, beyond=0.3))
    panels = 1 if points is None else 2
    figure, grid = _pyplot().subplots(
        1, panels, figsize=(4.8 * panels, 4), layout="constrained", squeeze=False
    )
    axes = grid[0, 0]
    axes.step(sizes, errors, "o-", where="post", markersize=4, label="front")
    axes.plot(sizes[pick], errors[pick], "*", color="C3", markersize=15, label="best")
    axes.set(xlabel="size", ylabel=label, yscale="log", title="Accuracy against size")
    axes.xaxis.get_major_locator().set_params(integer=True)
    if points is not None and curves:
        _draw_curves(grid[0, 1], points, curves, "pick")
        grid[0, 1].set_title("The pick and its rivals")
        grid[0, 1].set_xlabel(points.x_label, parse_math=False)
        margin = np.ptp(points.observed) * 0.6 or 1
        low, high = grid[0, 1].get_ylim()
        grid[0, 1].set_ylim(
            max(low, points.observed.min() - margin), min(high, points.observed.max() + margin)
        )
    elif points is not None:
        _draw_predictions(grid[0, 1], points)
        grid[0, 1].set_title("The best model")
    _add_legend(figure, "outside lower center")
    return figure


def plot_fit(fit: Fit, points: Points) -> Any:
    residuals = points.observed - points.predicted
    if points.x is None:
        figure, (top, bottom) = _pyplot().subplots(1, 2, figsize=(9.6, 4), layout="constrained")
        _draw_predictions(top, points)
        _draw_points(bottom, points.predicted, residuals, points)
        bottom.set_xlabel("predicted")
    else:
        figure, (top, bottom) = _pyplot().subplots(
            2, figsize=(6, 5), layout="constrained", sharex=True, height_ratios=[3, 1]
        )
        curves = [_curve_of(member, _grid_for(points.x)) for member in fit.members]
        _draw_curves(top, points, curves, "formula")
        _add_legend(figure, "outside upper center")
        _draw_points(bottom, points.x, residuals, points)
        bottom.set_xlabel(points.x_label, parse_math=False)
    bottom.axhline(0, color="grey", linewidth=1)
    bottom.set_ylabel("residual")
    return figure


def points_of(fit: Fit, X: Any, y: Any, groups: Any, sizes: Mapping[str, Any]) -> Points:
    if unknown := sorted(sizes.keys() - set(SIZE_OPTIONS)):
        raise TypeError(f"plot takes no option {unknown[0]!r}")
    with warnings.catch_warnings(action="ignore"):
        data = observed_rows(fit, X, y, fit.columns, groups=groups, missing="drop", **sizes)
    used, names = [*fit.columns], fit.schema.names
    units = fit.schema.units or Units((None,) * len(names), None)
    points = Points(
        data.y, fit.predict(data), _label("y", units.y), groups=data.groups, labels=fit.groups
    )
    if len(used) != 1 or used[0] >= len(names):
        return points
    return points._replace(
        x=data.X[:, used[0]], x_label=_label(names[used[0]], units.columns[used[0]])
    )


def _curve_of(fit: Fit, grid: Floats) -> DrawnCurve:
    rows, bands = fit.along(grid), {}
    if fit.statistics and not fit.statistics.likelihood.is_counted:
        bands["95% of new rows"] = band(fit, rows, 0.95, "prediction")
    if fit.statistics:
        bands["95% for the curve"] = band(fit, rows, 0.95, "mean")
    return DrawnCurve(grid, fit.predict(rows), bands)


def _rival_curves(outcome: Outcome, grid: Floats) -> list[DrawnCurve]:
    """For each group: the pick, and those of the shortlist that need no other column."""
    pick, curves = outcome.pick().fit, []
    rivals = Shortlist.of(outcome).within(pick.used)
    for group in range(len(pick.members)):
        rows, bands = pick.along(grid, group), {}
        if rivals.fits and pick.statistics:
            kind = "mean" if pick.statistics.likelihood.is_counted else "prediction"
            bands["95% band"] = rivals.band(rows, 0.95, kind)
        pairs = zip(rivals.fits, rivals.weights, strict=True)
        others = [(fit.predict(rows), weight) for fit, weight in pairs if fit != pick]
        curves.append(DrawnCurve(grid, pick.predict(rows), bands, others))
    return curves


def _grid_for(x: Floats, beyond: float = 0.0) -> Floats:
    """Across x, and this share of its span further, but not across zero."""
    if _wants_log_axis(x):
        factor = (x.max() / x.min()) ** (beyond / 2)
        return np.geomspace(x.min() / factor, x.max() * factor, CURVE_POINTS)
    margin = beyond * np.ptp(x)
    return np.linspace(
        max(x.min() - margin, 0 if x.min() >= 0 else -np.inf), x.max() + margin, CURVE_POINTS
    )


def _wants_log_axis(x: Floats) -> bool:
    return bool(x.min() > 0 and np.median(x) < x.max() / 10 > 10 * x.min())


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plot needs matplotlib: pip install matplotlib") from error
    return pyplot


def _add_legend(figure: Any, place: str) -> None:
    for text in figure.legend(loc=place, ncols=6, frameon=False, fontsize="small").get_texts():
        text.set_parse_math(False)


def _draw_points(axes: Any, x: Floats, y: Floats, points: Points, is_named: bool = False) -> None:
    """Each group has a colour."""
    for group, label in enumerate(points.labels or ["data"]):
        rows = slice(None) if points.groups is None else points.groups == group
        # A space keeps matplotlib from hiding a label that starts with an underscore.
        name = f" {label}" if is_named and group < MOST_NAMED else None
        axes.plot(
            x[rows],
            y[rows],
            ".",
            color=f"C{group}",
            alpha=0.7,
            rasterized=len(x) > MANY_POINTS,
            label=name,
        )


def _draw_curves(axes: Any, points: Points, curves: Sequence[DrawnCurve], name: str) -> None:
    x = np.asarray(points.x)
    _draw_points(axes, x, points.observed, points, is_named=True)
    for group, curve in enumerate(curves):
        line, shade = (f"C{group}",) * 2 if points.labels else ("C3", "C1")
        named = (lambda label: None) if points.labels else str
        for depth, (label, ends) in enumerate(curve.bands.items(), 1):
            axes.fill_between(
                curve.x,
                *ends,
                color=shade,
                alpha=0.18 * depth / len(curves) ** 0.5,
                lw=0,
                label=named(label),
            )
        for place, (values, weight) in enumerate(curve.rivals):
            colour, title = line if points.labels else "grey", None if place else named("rivals")
            axes.plot(
                curve.x, values, color=colour, lw=0.7, alpha=min(0.2 + 3 * weight, 0.8), label=title
            )
        axes.plot(curve.x, curve.values, color=line, linewidth=1.5, label=named(name))
    axes.set_ylabel(points.y_label, parse_math=False)
    if _wants_log_axis(x):
        axes.set_xscale("log")


def _draw_predictions(axes: Any, points: Points) -> None:
    _draw_points(axes, points.observed, points.predicted, points)
    axes.axline((points.observed.mean(),) * 2, slope=1, color="grey", linewidth=1)
    axes.set(xlabel="observed", ylabel="predicted")


def _label(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name
