"""The paper's figures. Each function draws one panel; `r2` has sets down and methods across."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import scikit_posthocs
from matplotlib import pyplot
from matplotlib.axes import Axes
from scipy import stats

SHOWN = 15
FLOOR = -1e9  # in place of minus infinity, which has no mean


def draw(path: Path, panel: Callable[[Axes, pd.DataFrame], None], data: dict) -> None:
    data = {title: values for title, values in data.items() if len(values)}
    columns, rows = min(len(data), 2), (len(data) + 1) // 2
    figure, grid = pyplot.subplots(
        rows, columns, figsize=(8 * columns, 4.5 * rows), layout="constrained", squeeze=False
    )
    for axes in grid.flat[len(data) :]:
        axes.remove()
    for axes, (title, values) in zip(grid.flat, data.items(), strict=False):
        panel(axes, values)
        axes.set_title(title, fontweight="bold")
    figure.savefig(path, dpi=80)
    pyplot.close(figure)


def colour(method: str) -> str:
    return "grey" if "published" in method else "C0"


def shown(best_first: pd.Series) -> pd.Series:
    """The leaders, and the methods that were run here wherever they stand."""
    leading = np.arange(len(best_first)) < SHOWN
    return best_first[leading | ~best_first.index.str.contains("published")]


def median_intervals(axes: Axes, r2: pd.DataFrame) -> None:
    r2 = r2.clip(lower=FLOOR)
    medians = shown(r2.median().sort_values(ascending=False))
    for place, (method, median) in enumerate(medians[::-1].items()):
        if len(r2) > 1:
            interval = stats.bootstrap(
                [r2[method]], np.median, n_resamples=1000, method="percentile", rng=0
            ).confidence_interval
            axes.hlines(place, max(interval.low, 0), max(interval.high, 0), colour(method))
        axes.plot(median, method, "o", color=colour(method))
    axes.set_xlabel("median of the sets' median test R², with a 95% bootstrap interval")


def critical_differences(axes: Axes, r2: pd.DataFrame) -> None:
    if min(r2.shape) < 2:
        axes.text(0.5, 0.5, "needs two sets and two methods", ha="center")
        return
    ranks = r2.rank(axis=1, ascending=False)
    best = shown(ranks.mean().sort_values())
    p_values = scikit_posthocs.posthoc_nemenyi_friedman(ranks).loc[best.index, best.index]
    scikit_posthocs.critical_difference_diagram(
        best,
        p_values,
        ax=axes,
        label_fmt_left="{label} {rank:.1f} ",
        label_fmt_right=" {rank:.1f} {label}",
        color_palette={method: colour(method) for method in best.index},
    )


def top_five_shares(axes: Axes, r2: pd.DataFrame) -> None:
    ranks = r2.round(2).rank(axis=1, ascending=False, method="min")
    shares = 100 * shown((ranks <= 5).mean().sort_values(ascending=False))[::-1]
    axes.barh(shares.index, shares, color=list(map(colour, shares.index)))
    axes.set_xlabel("% of the sets on which it is in the top 5, with R² rounded to 0.01")


def _boxes(axes: Axes, medians: pd.DataFrame, column: str, label: str) -> None:
    methods, values = zip(*medians.groupby("method")[column], strict=True)
    axes.boxplot(values, tick_labels=methods, orientation="horizontal")
    axes.set(xlabel=label, xscale="log")


def sizes(axes: Axes, medians: pd.DataFrame) -> None:
    _boxes(axes, medians, "size", "median size on each set")


def times(axes: Axes, medians: pd.DataFrame) -> None:
    _boxes(axes, medians, "seconds", "median CPU seconds on each set, any grid search included")
