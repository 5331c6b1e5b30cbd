"""Draws one panel of a picture. Users' names are never read as mathematics."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from .._expr.printing import printable
from .measures import main_measure
from .points import CLASS_BINS, Effect, Points, binned, is_over_decades
from .selection import RESOLUTION, Outcome

EFFECT = "effect, with the other columns typical"
BANDS = {"prediction": "95% of new rows", "mean": "95% for the curve"}
MOST_TICKS = 5  # with a number, on a logarithmic x axis
# Up to so many decades, a logarithmic axis has these numbers in each.
TICK_STEPS = ((0.6, range(1, 10)), (1.3, (1, 2, 5)), (2, (1, 3)), (np.inf, (1,)))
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


def draw_front(axes: Any, outcome: Outcome) -> None:
    """Draws each formula's error against its size, with a star on the pick."""
    fits, pick = [candidate.fit for candidate in outcome.front], outcome.front.index(outcome.pick())
    sizes, errors = [fit.size for fit in fits], [max(1 - fit.score, RESOLUTION) for fit in fits]
    label = "1 − R²" if all(fit.score == fit.r2 for fit in fits) else "loss over that of a constant"
    if tolerance := outcome.tolerance:
        errors = [max(main_measure(fit)[1] or 0, RESOLUTION) for fit in fits]
        is_relative = fits[0].statistics_for("plot").loss.name == "relative"
        label = "worst error, as a share of y" if is_relative else "worst error"
    axes.step(sizes, errors, "o-", where="post", markersize=4, label="front")
    axes.plot(sizes[pick], errors[pick], "*", color="C3", markersize=15, label="pick")
    if tolerance:
        axes.axhline(tolerance, color="grey", linestyle="--", linewidth=1, label="tolerance")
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


def draw_residuals(axes: Any, points: Points) -> None:
    """Draws the residuals against the one column or else the predictions, a colour to a group."""
    column = points.fit.curve_column
    x = points.predicted if column is None else points.data.X[:, column]
    residuals, groups = points.data.y - points.predicted, points.data.group_codes
    if is_relative := points.loss == "relative":
        residuals *= 100 / np.abs(points.data.y)
    for group in np.unique(groups):
        _draw_dots(axes, x[groups == group], residuals[groups == group], color=f"C{group}")
    axes.axhline(0, color="grey", linewidth=1)
    for sign in (-1, 1) if (tolerance := points.fit.options.get("tolerance", 0)) else ():
        level = sign * tolerance * (100 if is_relative else 1)
        axes.axhline(level, color="grey", linestyle="--", linewidth=1, label="tolerance")
    _scale_x(axes, x)
    x_label = "predicted" if column is None else points.x_label(column)
    name_axes(axes, x_label, "residual, % of y" if is_relative else "residual")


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
    band = {"color": "C1", "zorder": 3, "label": BANDS["mean"]}
    if effect.labels:
        if effect.band:
            axes.vlines(effect.x, *effect.band, linewidth=3, **band)
        axes.plot(effect.x, effect.values, "o", color="C3", markersize=4, zorder=4, label=EFFECT)
        _name_ticks(axes, effect.labels, width)
    else:
        if effect.band:
            axes.fill_between(effect.x, *effect.band, alpha=0.4, lw=0, **band)
        axes.plot(effect.x, effect.values, color="C3", linewidth=1.5, zorder=4, label=EFFECT)
    is_logarithmic = points.is_logarithmic and bool(np.nanmin(effect.values) > 0)
    _scale(axes, effect.x if effect.labels or points.are_classes else x, residuals, is_logarithmic)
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
    is_dense = len(x) > limits.JUDGED_ROWS
    alpha, size = (0.3, 3) if is_dense else (0.7, 6)
    axes.plot(x, y, ".", color=color, alpha=alpha, markersize=size, rasterized=is_dense, **style)


def _scale(axes: Any, x: Floats, y: Floats, is_logarithmic: bool) -> None:
    """Chooses the axes' scales, and keeps y's limits near the rows if a band or rival runs off."""
    _scale_x(axes, x)
    if is_logarithmic:
        _make_logarithmic(axes, "y")
    if len(y := y[np.isfinite(y) & ((y > 0) | (not is_logarithmic))]) and np.ptp(y):
        (low, high), margin = axes.get_ylim(), 0.6 * np.ptp(y)
        least = y.min() / 3 if is_logarithmic else y.min() - margin
        most = y.max() * 3 if is_logarithmic else y.max() + margin
        axes.set_ylim(max(low, least), min(high, most))


def _scale_x(axes: Any, x: Floats) -> None:
    """Makes the x axis logarithmic if x spans decades, with a short linear part for any zeros."""
    if not is_over_decades(x):
        return
    if x.min() > 0:
        _make_logarithmic(axes, "x")
        return
    first, last = int(np.floor(np.log10(x[x > 0].min()))), int(np.log10(x.max()) + 1)
    axes.set_xscale("symlog", linthresh=10.0**first, linscale=0.1 * (last - first) + 0.4)
    right = axes.dataLim.x1 * 10 ** (0.05 * (last - first))
    ticks = [0, *10.0 ** np.arange(first, last + 1, 1 + (last - first - 1) // MOST_TICKS)]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xlim(-0.3 * 10.0**first, right)


def _make_logarithmic(axes: Any, which: str) -> None:
    """Makes an axis logarithmic, with plain numbers, of which there are too few to overlap."""
    from matplotlib.ticker import LogLocator, NullFormatter

    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    decades = np.ptp(np.log10(axis.get_view_interval()))
    steps = next(steps for most, steps in TICK_STEPS if decades < most)
    axis.set_major_locator(LogLocator(subs=steps, numticks=MOST_TICKS + (3 if which == "y" else 1)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())
