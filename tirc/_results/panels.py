"""Draws one panel of a picture. Users' names are never read as mathematics."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Floats
from .._expr.printing import printable
from .points import CLASS_BINS, Effect, Points, binned, spans_decades

EFFECT = "effect, with the other columns typical"
MANY_POINTS = 1000
LABEL_WIDTH = 32  # characters, after which a name goes on in the next line
UPRIGHT_WIDTH = 34  # of all the labels of a panel's ticks; longer ones are turned


class DrawnCurve(NamedTuple):
    """A formula of one column, on a grid."""

    x: Floats
    values: Floats
    bands: Mapping[str, tuple[Floats, Floats]]  # by their labels, the widest first
    rivals: Sequence[tuple[Floats, float]] = ()  # their values and their weights


def name_axes(axes: Any, x: str = "", y: str = "", title: str = "") -> None:
    """Labels the axes, and wraps long names."""
    for put, text in ((axes.set_xlabel, x), (axes.set_ylabel, y), (axes.set_title, title)):
        put(textwrap.fill(text, LABEL_WIDTH), parse_math=False, fontsize="medium")


def draw_front(
    axes: Any, sizes: Sequence[int], errors: Sequence[float], pick: int, label: str
) -> None:
    """Draws each formula's error against its size, with a star on the pick."""
    axes.step(sizes, errors, "o-", where="post", markersize=4, label="front")
    axes.plot(sizes[pick], errors[pick], "*", color="C3", markersize=15, label="best")
    _make_logarithmic(axes, "y")
    axes.xaxis.get_major_locator().set_params(integer=True)
    name_axes(axes, "size", label, "Accuracy against size")


def draw_curves(axes: Any, points: Points, curves: Mapping[int, DrawnCurve], name: str) -> None:
    """Draws the rows and curves of some groups, by their indices. Several get a colour each."""
    data, x = points.data, points.data.X[:, points.fit.curve_column]
    for group, curve in curves.items():
        is_alone, rows = len(curves) == 1, data.group_codes == group
        dots, line, shade = ("C0", "C3", "C1") if is_alone else (f"C{group}",) * 3
        named = str if is_alone else lambda label: None
        # A space keeps matplotlib from hiding a label that starts with an underscore.
        title = "data" if is_alone else f" {printable(points.fit.groups[group])}"
        _draw_dots(axes, x[rows], data.y[rows], color=dots, label=title)
        for depth, (label, ends) in enumerate(curve.bands.items(), 1):
            alpha = 0.18 * depth / len(curves) ** 0.5
            axes.fill_between(curve.x, *ends, color=shade, alpha=alpha, lw=0, label=named(label))
        for values, weight in curve.rivals:
            colour, alpha = "grey" if is_alone else line, min(0.2 + 3 * weight, 0.8)
            axes.plot(curve.x, values, color=colour, lw=0.7, alpha=alpha, label=named("rivals"))
        axes.plot(curve.x, curve.values, color=line, linewidth=1.5, label=named(name))
    _scale(axes, x, data.y, points.is_logarithmic)


def draw_residuals(axes: Any, points: Points, x: Floats, x_label: str) -> None:
    """Draws the residuals against x, with a colour for each group."""
    residuals, groups = points.data.y - points.predicted, points.data.group_codes
    for group in np.unique(groups):
        _draw_dots(axes, x[groups == group], residuals[groups == group], color=f"C{group}")
    axes.axhline(0, color="grey", linewidth=1)
    if spans_decades(x):
        _make_logarithmic(axes, "x")
    name_axes(axes, x_label, "residual")


def draw_predictions(axes: Any, points: Points) -> None:
    """Draws the predictions against what was observed.

    For classes, that is their share among rows of like chances.
    """
    predicted, observed = points.predicted, points.data.y
    if points.are_classes:
        axes.plot(*binned(predicted, observed, CLASS_BINS), "o-", markersize=4)
        name_axes(axes, "predicted probability", "observed share", "Calibration")
    else:
        _draw_dots(axes, observed, predicted)
        name_axes(axes, "observed", "predicted", points.y_label)
    axes.plot(*[[observed.min(), observed.max()]] * 2, color="grey", linewidth=1)
    if points.is_logarithmic:
        _make_logarithmic(axes, "x")
        _make_logarithmic(axes, "y")


def draw_effect(axes: Any, effect: Effect, points: Points, width: int) -> None:
    """Draws one column's effect, on axes that are as wide as `width` plain panels."""
    x, residuals = effect.row_x, effect.partial_residuals
    if effect.labels and not points.are_classes:
        x = x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x))
    _draw_dots(axes, x, residuals, label="partial residuals")
    if effect.labels:
        if effect.band:
            axes.vlines(effect.x, *effect.band, color="C1", linewidth=3, zorder=3)
        axes.plot(effect.x, effect.values, "o", color="C3", markersize=4, zorder=4, label=EFFECT)
        _name_ticks(axes, effect.labels, width)
    else:
        if effect.band:
            axes.fill_between(
                effect.x, *effect.band, color="C1", alpha=0.4, lw=0, zorder=3, label="95% band"
            )
        axes.plot(effect.x, effect.values, color="C3", linewidth=1.5, zorder=4, label=EFFECT)
    is_logarithmic = points.is_logarithmic and bool(np.nanmin(effect.values) > 0)
    _scale(axes, effect.x, residuals, is_logarithmic)
    name_axes(axes, effect.name, points.y_label)


def _name_ticks(axes: Any, labels: Sequence[str], width: int) -> None:
    """Writes the labels along the x axis, turned if they would overlap."""
    texts = [textwrap.fill(label, LABEL_WIDTH) for label in labels]
    is_upright = len(texts) * (1 + max(map(len, texts))) <= UPRIGHT_WIDTH * width
    size = min(9.0, 150 * width / len(texts) / (1 + max(text.count("\n") for text in texts)))
    rotation = 0 if is_upright else 90
    axes.set_xticks(range(len(texts)), texts, parse_math=False, fontsize=size, rotation=rotation)
    axes.set_xlim(-0.6, len(texts) - 0.4)


def _draw_dots(axes: Any, x: Floats, y: Floats, color: str = "C0", **style: Any) -> None:
    """Draws a dot for each row, which is smaller and fainter if they are many."""
    is_dense = len(x) > MANY_POINTS
    alpha, size = (0.3, 3) if is_dense else (0.7, 6)
    axes.plot(x, y, ".", color=color, alpha=alpha, markersize=size, rasterized=is_dense, **style)


def _scale(axes: Any, x: Floats, y: Floats, is_logarithmic: bool) -> None:
    """Chooses the axes' scales, and keeps y's limits near the rows if a band or rival runs off."""
    if spans_decades(x):
        _make_logarithmic(axes, "x")
    if is_logarithmic:
        _make_logarithmic(axes, "y")
    if len(y := y[np.isfinite(y) & ((y > 0) | (not is_logarithmic))]) and np.ptp(y):
        (low, high), margin = axes.get_ylim(), 0.6 * np.ptp(y)
        least = y.min() / 3 if is_logarithmic else y.min() - margin
        most = y.max() * 3 if is_logarithmic else y.max() + margin
        axes.set_ylim(max(low, least), min(high, most))


def _make_logarithmic(axes: Any, which: str) -> None:
    """Makes an axis logarithmic, with plain numbers, which are short enough not to overlap."""
    from matplotlib.ticker import LogFormatter

    class Plain(LogFormatter):
        def __call__(self, x: float, pos: int | None = None) -> str:
            return super().__call__(x, pos) and f"{x:g}"

    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    axis.set_major_formatter(Plain())
    axis.set_minor_formatter(Plain(minor_thresholds=(1, 0.4)))
