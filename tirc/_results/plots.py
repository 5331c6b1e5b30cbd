"""The pictures of a result and of a formula.

`points.py` computes what they show, and `panels.py` draws one panel. This file chooses the panels
and lays them out. Legends stand outside the axes, clear of the data.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from .._data.arrays import Floats
from .._expr.printing import printable
from .._fitting.fit import Fit
from .._fitting.inference import band
from .panels import (
    BANDS,
    DrawnCurve,
    draw_curves,
    draw_effect,
    draw_front,
    draw_predictions,
    draw_residuals,
    name_axes,
)
from .points import Band, Points, effects, grid_for
from .selection import Outcome
from .shortlist import Shortlist

FEW_GROUPS = 4  # more get a panel each
MOST_PANELS = 36  # of groups, or of effects
FEW_LABELS = 14  # more get a whole row
ACROSS = 3  # panels
LEVEL = 0.95


class Panel(NamedTuple):
    """What draws on one pair of axes, and how many cells of the grid those take."""

    draw: Callable[[Any], None]
    width: int = 1


def plot_front(outcome: Outcome, points: Points | None) -> Any:
    """Draws the front; and with `points`, the pick and its rivals among them."""
    panels = [Panel(partial(draw_front, outcome=outcome))]
    if points is None:
        return figure_of(panels)
    rivals = Shortlist.of(outcome).within(points.fit.used)
    has_band = bool(rivals.fits and points.fit.statistics)
    if (column := points.fit.curve_column) is None:
        mean_band = partial(rivals.band, level=LEVEL, kind="mean") if has_band else None
        # A miss within a tolerance is too small to be seen beside the values themselves.
        draw = draw_residuals if outcome.tolerance else draw_predictions
        panels.append(Panel(partial(draw, points=points)))
        return figure_of(panels + _effect_panels(points, mean_band))
    grid = grid_for(points.data.X[:, column], beyond=0.3)
    curve_of = partial(_rival_curve, points.fit, rivals, grid, has_band)
    panels += _curve_panels(points, curve_of, "pick", "The pick and its rivals")
    return figure_of(panels + _residual_panels(points))


def plot_fit(points: Points) -> Any:
    """Draws a formula's curve, or each column's effect, with the residuals."""
    fit, residuals = points.fit, _residual_panels(points)
    if (column := fit.curve_column) is None:
        mean_band = partial(band, fit, level=LEVEL, kind="mean") if fit.statistics else None
        predictions = Panel(partial(draw_predictions, points=points))
        return figure_of([predictions, *residuals, *_effect_panels(points, mean_band)])
    grid = grid_for(points.data.X[:, column])
    panels = _curve_panels(points, partial(_own_curve, fit, grid), "formula")
    if len(panels) > 1:
        return figure_of(panels + residuals)
    figure, (top, bottom) = _pyplot().subplots(
        2, figsize=(6, 5), layout="constrained", sharex=True, height_ratios=[3, 1]
    )
    panels[0].draw(top)
    draw_residuals(bottom, points)
    top.set_xlabel("")
    return with_legend(figure, "outside upper center")


def _residual_panels(points: Points) -> list[Panel]:
    """Makes the panel of the residuals, unless the rows are classes, whose residuals say little."""
    return [] if points.are_classes else [Panel(partial(draw_residuals, points=points))]


def _effect_panels(points: Points, mean_band: Band | None) -> list[Panel]:
    """Makes a panel for each column's effect."""
    found = effects(points, mean_band)[:MOST_PANELS]
    widths = [ACROSS if len(effect.labels) > FEW_LABELS else 1 for effect in found]
    return [
        Panel(partial(draw_effect, effect=effect, points=points, width=width), width)
        for effect, width in zip(found, widths, strict=True)
    ]


def _curve_panels(
    points: Points, curve_of: Callable[[int], DrawnCurve], name: str, title: str = ""
) -> list[Panel]:
    """Makes one panel for all groups' curves, or one for each if they are many."""

    def draw(axes: Any, groups: Sequence[int], title: str) -> None:
        draw_curves(axes, points, {group: curve_of(group) for group in groups}, name)
        name_axes(axes, points.x_label(points.fit.curve_column or 0), points.y_label, title)

    labels = points.fit.groups
    if len(labels) > FEW_GROUPS:
        shown = sorted({*points.data.group_codes.tolist()})[:MOST_PANELS]
        panels = [Panel(partial(draw, groups=[g], title=printable(labels[g]))) for g in shown]
    else:
        panels = [Panel(partial(draw, groups=range(len(labels) or 1), title=title))]
    if points.are_classes:
        panels.append(Panel(partial(draw_predictions, points=points)))
    return panels


def _own_curve(fit: Fit, grid: Floats, group: int) -> DrawnCurve:
    """Computes one group's curve, with the formula's own bands."""
    rows, bands = fit.along(grid, group), {}
    if fit.statistics and _band_kind(fit) == "prediction":
        bands[BANDS["prediction"]] = band(fit, rows, LEVEL, "prediction")
    if fit.statistics:
        bands[BANDS["mean"]] = band(fit, rows, LEVEL, "mean")
    return DrawnCurve(grid, fit.predict(rows), bands)


def _rival_curve(
    pick: Fit, rivals: Shortlist, grid: Floats, has_band: bool, group: int
) -> DrawnCurve:
    """Computes one group's curve of the pick, with the rivals and their band."""
    rows, bands = pick.along(grid, group), {}
    if has_band:
        kind = _band_kind(pick)
        bands[f"{BANDS[kind]}, over the rivals"] = rivals.band(rows, LEVEL, kind)
    pairs = zip(rivals.fits, rivals.weights, strict=True)
    others = [(fit.predict(rows), weight) for fit, weight in pairs if fit != pick]
    return DrawnCurve(grid, pick.predict(rows), bands, others)


def _band_kind(fit: Fit) -> str:
    """Chooses the widest band to draw: that of new rows, if they have a continuous likelihood."""
    loss = fit.statistics_for("plot").loss
    return "prediction" if loss.is_likelihood and not loss.is_counted else "mean"


def figure_of(panels: Sequence[Panel]) -> Any:
    """Lays the panels out in rows, which are filled in turn."""
    across = min(sum(panel.width for panel in panels), ACROSS + 1 if len(panels) > 12 else ACROSS)
    cells, row, start = [], 0, 0
    for panel in panels:
        row, start = (row + 1, 0) if start + panel.width > across else (row, start)
        cells.append((row, slice(start, start := start + panel.width)))
    size = (4.8 * across, 4) if across < ACROSS else (3.7 * across, 3.1 * (row + 1) + 0.4)
    figure = _pyplot().figure(figsize=size, layout="constrained")
    grid = figure.add_gridspec(row + 1, across)
    for panel, cell in zip(panels, cells, strict=True):
        axes = figure.add_subplot(grid[cell])
        axes.locator_params("x", nbins=4)  # so that long numbers do not overlap
        panel.draw(axes)
    return with_legend(figure, "outside lower center")


def with_legend(figure: Any, location: str) -> Any:
    """Adds one legend for all panels, which has each label once."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    if not entries:
        return figure
    across = max(int(figure.get_figwidth() * 14 / (max(map(len, entries)) + 7)), 1)
    legend = figure.legend(
        entries.values(), entries, loc=location, ncols=across, frameon=False, fontsize="small"
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plot needs matplotlib: pip install matplotlib") from error
    return pyplot
