"""A loss that is a sum over rows, and is known only by each row's value and gradient.

It may have kinks, so its Hessian is that of the loss smoothed over a width around each prediction.
Unlike a likelihood it tells nothing of noise, and its standard errors are the sandwich estimate.
"""

import math
from abc import abstractmethod
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from .._data.arrays import Floats, bisected, quietly
from .._data.dataset import Dataset
from .._data.limits import SKETCHED_ROWS
from .._expr.evaluation import evaluate, evaluate_with_gradient
from .._expr.parsing import parse_quietly
from .._expr.printing import to_text
from .._expr.tree import Expression, column, constant, indices, replaced, total
from .loss import Loss, Working
from .measurements import MAD_TO_DEVIATION, root_mean_square
from .residuals import Slopes, refitted
from .scatter import Noise, UnknownScatter

NAMES = ("y", "pred")
OFFSETS = np.geomspace(1e-3, 2, 5)  # of pred from y, in y's spread, at which a loss is checked
BANDWIDTH = 1.5  # times the noise, on one row; it shrinks as the fifth root of the rows


class _Facts(NamedTuple):
    """What is computed once for one loss on one dataset."""

    level: float  # the best constant
    floor: float  # the loss below which only rounding is left
    temper: float  # nats for each row, when the loss falls by e


_FACTS: WeakKeyDictionary[Dataset, dict[str, _Facts]] = WeakKeyDictionary()


class RowLoss(Loss):
    """A subclass gives a `name`, `values` and `gradients`, and all else follows from those."""

    scatter, measure_name = UnknownScatter(), "mean loss"

    @abstractmethod
    def values(self, y: Floats, predictions: Floats) -> Floats:
        """Returns each row's loss, which must be least where the prediction is y."""

    @abstractmethod
    def gradients(self, y: Floats, predictions: Floats) -> Floats:
        """Returns the derivative of each row's loss by its prediction."""

    @cached_property
    @quietly
    def is_of_residuals(self) -> bool:
        """Tells whether the loss depends only on y − pred."""
        y, pred = np.random.default_rng(0).uniform(1, 2, (2, 50)) * np.geomspace(1e-3, 1e3, 50)
        return np.allclose(self.values(y, pred), self.values(y + 7, pred + 7), 1e-6, 0)

    @quietly
    def smoothed(self, y: Floats, predictions: Floats, widths: Floats) -> tuple[Floats, Floats]:
        """Returns the gradient and the Hessian of each row's mean loss over so far to each side."""
        ends = np.tile(y, 2), np.append(predictions - widths, predictions + widths)
        gradients, hessians = (
            np.diff(function(*ends).reshape(2, -1), axis=0)[0] / widths / 2
            for function in (self.values, self.gradients)
        )
        if not (is_defined := np.isfinite(gradients)).all():
            gradients = np.where(is_defined, gradients, self.gradients(y, predictions))
        return gradients, np.where(is_defined, hessians, 0)

    @quietly
    def deviations(self, data: Dataset, predictions: Floats) -> Floats:
        """Returns how far each row must be missed for the same loss, up to a common factor."""
        if self.is_of_residuals:
            return np.ones(len(predictions))
        at = predictions
        steps = 1e-3 * np.maximum(np.abs(at), 1e-9 * data.unit)
        near, far = (
            self.values(at, at + d) + self.values(at, at - d) - 2 * self.values(at, at)
            for d in (steps, 2 * steps)
        )
        found = steps * near ** (-1 / np.median(np.log2(far / near)))
        is_usable = np.isfinite(found) & (found > 0)
        return np.where(is_usable, found / np.median(found[is_usable] if is_usable.any() else 1), 1)

    def widths(self, data: Dataset, predictions: Floats) -> Floats:
        """Estimates each row's noise robustly. Rows that tie, as rounded ones do, are left out."""
        deviations = self.deviations(data, predictions)
        residuals = (data.y - predictions) / deviations
        sizes = np.abs(residuals - np.median(residuals))
        sizes = sizes[sizes >= 1e-5 * np.quantile(sizes, 0.9)]
        scale = max(MAD_TO_DEVIATION * np.median(sizes), 1e-3 * np.median(np.abs(residuals)))
        return deviations * max(float(scale), 1e-14 * data.unit)

    @quietly
    def prepared(self, data: Dataset) -> Dataset:
        """Returns the data, after checking that the loss is finite and least at pred = y."""
        if data.is_absolute:
            raise ValueError("this loss takes no sigma; weigh its rows with sample_weight")
        if not (is_finite := np.isfinite(self.values(data.y, data.y))).all():
            raise ValueError(
                f"the loss has no value at pred = y = {data.y[is_finite.argmin()]:g}; "
                'for counts, there are "poisson" and "binomial"'
            )
        y = np.quantile(data.y, np.linspace(0, 1, SKETCHED_ROWS), method="lower")
        y, offsets = (a.ravel() for a in np.meshgrid(y, np.outer([-1, 1], OFFSETS)))
        least = self.values(y, y)
        rises = self.values(y, pred := y + offsets * (np.ptp(y) or data.unit)) - least
        if (is_lower := rises < -1e-9 * np.abs(least)).any():
            row = is_lower.argmax()
            raise ValueError(
                f"the loss must be least at pred = y, but where y is {y[row]:g} it is lower at "
                f"pred = {pred[row]:g}"
            )
        is_rising = (self.gradients(y, pred) * offsets > 0) | ~np.isfinite(rises)
        if not all(is_rising[side * offsets > 0].any() for side in (-1, 1)):
            raise ValueError("the loss must be least at pred = y, and slope up on both sides of it")
        if self.error(data, np.full(len(data.y), self.level(data))) == math.inf:
            raise ValueError("the loss overflows on these rows, or has no value; use other units")
        return data

    def first_view(self, data: Dataset) -> Dataset:
        return self.information_view(data, data.y)

    def information_view(self, data: Dataset, predictions: Floats) -> Dataset:
        if self.is_of_residuals:
            return data
        return data.with_deviations(self.deviations(data, predictions))

    @quietly
    def view(self, data: Dataset, predictions: Floats) -> Dataset:
        """Weighs the rows so that each one's squared residual has the gradient of its loss."""
        residuals, least = predictions - data.y, 0.01 * self.widths(data, predictions)
        residuals = np.copysign(np.maximum(np.abs(residuals), least), residuals)
        factors = np.nan_to_num(self.gradients(data.y, data.y + residuals) / residuals, posinf=0)
        return data.reweighted(np.maximum(factors, 1e-9 * factors.max() or 1))

    @quietly
    def working(self, data: Dataset, predictions: Floats | None) -> Working | None:
        """Returns one Newton step on the smoothed loss, with the mean Hessian for every row."""
        if predictions is None:
            return None
        widths = BANDWIDTH * self.widths(data, predictions)
        gradients, hessians = self.smoothed(data.y, predictions, widths)
        shares = np.square(widths / widths.max())
        hessian = np.average(hessians * shares, weights=data.weights)
        if not hessian > 0:
            return None
        return Working(1 / shares, predictions - gradients * shares / hessian)

    def level(self, data: Dataset) -> float:
        return self._facts(data).level

    @quietly
    def error(self, data: Dataset, predictions: Floats) -> float:
        return data.total(self.values(data.y, predictions) - self.values(data.y, data.y))

    @quietly
    def measure(self, data: Dataset, predictions: Floats) -> float:
        return float(np.average(self.values(data.y, predictions), weights=data.weights))

    def rise_unit(self, data: Dataset, best: Floats, noise: Noise) -> float:
        squares, hessian = self._moments(data, best)
        return squares / hessian / 2

    def sse(self, data: Dataset, predictions: Floats) -> float:
        return min(self.error(data, predictions) / data.sigma**2, 1e300)

    def nats(self, data: Dataset, predictions: Floats) -> float:
        _, floor, temper = self._facts(data)
        error = max(self.error(data, predictions), floor)
        return min(temper * len(data.y) * math.log(error), 1e300)

    @quietly
    def noise(self, data: Dataset, predictions: Floats, degrees: int) -> Noise:
        """Returns Huber's sandwich estimate."""
        squares, hessian = self._moments(data, predictions)
        weight = self.information_view(data, predictions).row_weights.sum()
        scale = math.sqrt(weight * squares * len(data.y) / max(degrees, 1)) / hessian
        spread = root_mean_square((data.y - predictions) / data.unit) * data.unit
        return Noise(min(scale, 1e300), spread, False)

    @quietly
    def left_out_nats(self, data: Dataset, predictions: Floats, slopes: Slopes) -> float:
        view = self.information_view(data, predictions)
        leverages = refitted(view.residuals(predictions), slopes.times(view.root_weights))[1]
        return self.nats(data, predictions) - float(np.log1p(-leverages).sum())

    @quietly
    def _moments(self, data: Dataset, predictions: Floats) -> tuple[float, float]:
        """Sums the rows' squared gradients, and their Hessians."""
        rows, widths, weights = len(data.y), self.widths(data, predictions), data.row_weights
        gradients = weights * self.smoothed(data.y, predictions, widths / rows**0.5)[0]
        hessians = weights * self.smoothed(data.y, predictions, BANDWIDTH * widths / rows**0.2)[1]
        squares, hessian = gradients @ gradients, np.nan_to_num(hessians.sum())
        return min(float(squares), 1e300), max(float(hessian), 1e-300)

    @quietly
    def _facts(self, data: Dataset) -> _Facts:
        known = _FACTS.setdefault(data, {})
        if self.name not in known:
            level = self._best_constant(data)
            rounding = math.sqrt(data.exact_error * data.variation / len(data.y)) * data.unit
            floor = self.error(data, data.y + rounding) + self.error(data, data.y - rounding)
            plain = self.error(data, np.full(len(data.y), level))
            floor = floor if 0 < floor < plain else 1e-15 * plain
            known[self.name] = _Facts(level, max(floor, 1e-300), self._temper(data))
        return known[self.name]

    def _best_constant(self, data: Dataset) -> float:
        """Returns the one prediction for all rows that has the least loss."""

        def gradient(at: Floats) -> Floats:
            slopes = self.gradients(data.y, np.full(len(data.y), at[0]))
            return np.average(slopes, weights=data.weights, keepdims=True)

        low, high = data.y.min(keepdims=True), data.y.max(keepdims=True)
        ends = (low[0], high[0], bisected(gradient, low, high)[0])
        return float(min(ends, key=lambda at: self.error(data, np.full(len(data.y), at))))

    def _temper(self, data: Dataset) -> float:
        """Returns the factor that turns the logarithm of the loss into nats for each row.

        It is chosen so that under Gaussian noise a needless constant gains half a nat, as it does
        under a log-likelihood.
        """
        from scipy.special import ndtri

        middle = float(np.median(data.y))
        spread = 0.1 * float(np.std(data.y / data.unit)) * data.unit or 1.0
        spread = spread if self.is_of_residuals else min(spread, 0.1 * abs(middle) or spread)
        y = middle + spread * ndtri((np.arange(SKETCHED_ROWS) + 0.5) / SKETCHED_ROWS)
        rows = Dataset(y[:, None], y)
        squares, hessian = self._moments(rows, best := np.full(len(y), self._best_constant(rows)))
        temper = self.error(rows, best) * hessian / len(y) / (squares or math.nan)
        return min(max(temper, 0.05), 1.0) if math.isfinite(temper) else 0.5


class Written(RowLoss):
    """A loss that the user wrote in y and pred."""

    def __init__(self, text: str) -> None:
        tree, constants = parse_quietly(text, NAMES)
        if constants or len(indices(tree, "column")) < 2:
            raise ValueError("it must use y and pred, and no other name")
        self.name = to_text(tree, NAMES)
        # The evaluator differentiates only by constants, so one is added to pred.
        shifted = replaced(tree, "column", {1: total([column(1), constant(0)])})
        self.expression = Expression(shifted, (0,))

    def values(self, y: Floats, predictions: Floats) -> Floats:
        return evaluate(self.expression, np.array([y, predictions]).T)

    def gradients(self, y: Floats, predictions: Floats) -> Floats:
        return evaluate_with_gradient(self.expression, np.array([y, predictions]).T)[1].ravel()
