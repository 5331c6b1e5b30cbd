"""The pictures of a result and of a formula. Legends stand outside the axes, clear of the data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Floats

MANY_POINTS = 5000


class Curve(NamedTuple):
    """A formula of one column, on a grid."""

    x: Floats
    values: Floats
    bands: dict[str, tuple[Floats, Floats]]  # by their labels, the widest first


class Points(NamedTuple):
    observed: Floats
    predicted: Floats
    y_label: str
    x: Floats | None = None  # where one column is in use
    x_label: str = ""


def plot_front(
    sizes: Sequence[int], errors: Sequence[float], pick: int, label: str, points: Points | None
) -> Any:
    """`pick` is the place of the best model, and `label` that of the errors."""
    panels = 1 if points is None else 2
    figure, grid = _pyplot().subplots(
        1, panels, figsize=(4.8 * panels, 4), layout="constrained", squeeze=False
    )
    axes = grid[0, 0]
    axes.step(sizes, errors, "o-", where="post", markersize=4, label="front")
    axes.plot(sizes[pick], errors[pick], "*", color="C3", markersize=15, label="best")
    axes.set(xlabel="size", ylabel=label, yscale="log", title="Accuracy against size")
    axes.xaxis.get_major_locator().set_params(integer=True)
    figure.legend(loc="outside lower left", ncols=2, frameon=False)
    if points is not None:
        _draw_predictions(grid[0, 1], points)
        grid[0, 1].set_title("The best model")
    return figure


def plot_fit(points: Points, curve: Curve | None) -> Any:
    residuals = points.observed - points.predicted
    if curve is None or points.x is None:
        figure, (top, bottom) = _pyplot().subplots(1, 2, figsize=(9.6, 4), layout="constrained")
        _draw_predictions(top, points)
        _draw_points(bottom, points.predicted, residuals)
        bottom.set_xlabel("predicted")
    else:
        figure, (top, bottom) = _pyplot().subplots(
            2, figsize=(6, 5), layout="constrained", sharex=True, height_ratios=[3, 1]
        )
        for shade, (label, band) in enumerate(curve.bands.items(), 1):
            top.fill_between(curve.x, *band, color="C1", alpha=0.18 * shade, lw=0, label=label)
        _draw_points(top, points.x, points.observed, label="data")
        top.plot(curve.x, curve.values, color="C3", linewidth=1.3, label="formula")
        top.set_ylabel(points.y_label, parse_math=False)
        figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize="small")
        _draw_points(bottom, points.x, residuals)
        bottom.set_xlabel(points.x_label, parse_math=False)
        if spans_decades(points.x):
            bottom.set_xscale("log")
    bottom.axhline(0, color="grey", linewidth=1)
    bottom.set_ylabel("residual")
    return figure


def spans_decades(x: Floats) -> bool:
    return bool(x.min() > 0 and np.median(x) < x.max() / 10 > 10 * x.min())


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plot needs matplotlib: pip install matplotlib") from error
    return pyplot


def _draw_points(axes: Any, x: Floats, y: Floats, label: str | None = None) -> None:
    axes.plot(x, y, ".", color="C0", alpha=0.7, rasterized=len(x) > MANY_POINTS, label=label)


def _draw_predictions(axes: Any, points: Points) -> None:
    _draw_points(axes, points.observed, points.predicted)
    axes.axline((points.observed.mean(),) * 2, slope=1, color="grey", linewidth=1)
    axes.set(xlabel="observed", ylabel="predicted")
