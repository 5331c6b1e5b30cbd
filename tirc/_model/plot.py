"""The picture of a result."""

from collections.abc import Sequence
from typing import Any

from .._data.inputs import read_vector
from .formula import Formula
from .selection import RESOLUTION, Candidate


def plot_result(front: Sequence[Candidate], best: Formula, X: Any, y: Any) -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plot needs matplotlib: pip install matplotlib") from error
    if (X is None) != (y is None):
        raise ValueError("plot takes both X and y, or neither")
    panels = 1 if X is None else 2
    predicted = None if X is None else best.predict(X)
    observed = None if predicted is None else read_vector("y", y, len(predicted))
    figure, axes = pyplot.subplots(
        1, panels, figsize=(4.8 * panels, 3.8), layout="constrained", squeeze=False
    )
    _draw_front(axes[0, 0], front, best)
    if predicted is not None:
        _draw_predictions(axes[0, 1], observed, predicted)
    return figure


def _draw_front(axes: Any, front: Sequence[Candidate], best: Formula) -> None:
    sizes = [candidate.model.size for candidate in front]
    errors = [max(1 - candidate.r2, RESOLUTION) for candidate in front]
    axes.step(sizes, errors, "o-", where="post", markersize=4, label="front")
    error = errors[sizes.index(best.size)]
    axes.plot(best.size, error, "*", color="C3", markersize=15, label=f"best: R² = {best.r2:.5g}")
    axes.set(xlabel="size", ylabel="1 − R²", yscale="log", title="Accuracy against size")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend()


def _draw_predictions(axes: Any, observed: Any, predicted: Any) -> None:
    axes.plot(observed, predicted, ".", alpha=0.6, rasterized=len(observed) > 5000)
    axes.axline((observed.mean(), observed.mean()), slope=1, color="grey", linewidth=1)
    axes.set(xlabel="observed", ylabel="predicted", title="The best model")
