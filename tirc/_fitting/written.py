"""A loss that the user wrote in y and pred. Unlike a likelihood, it tells nothing of noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple, NoReturn
from weakref import WeakKeyDictionary

import numpy as np

from .._data.arrays import Floats, bisected, quietly
from .._data.dataset import Dataset
from .._expr.evaluation import evaluate, evaluate_with_gradient
from .._expr.parsing import parse_quietly
from .._expr.printing import to_text
from .._expr.tree import Expression, column, constant, indices, replaced, total
from .likelihood import Level, Likelihood, Mixture, Noise, Working
from .losses import MAD_TO_DEVIATION, root_mean_square
from .residuals import Slopes, refitted

NAMES = ("y", "pred")
CHECKED_ROWS = 200
OFFSETS = (1e-3, 1e-2, 0.1, 0.5, 2)  # of pred from y, in y's spread, at which a loss is checked
BANDWIDTH = 1.5  # times the noise, on one row; it shrinks as the fifth root of the rows


class _Facts(NamedTuple):
    """Of one loss on one dataset."""

    level: float  # the best constant
    floor: float  # the loss below which only rounding is left
    temper: float  # nats for each row, when the loss falls by e


_FACTS: WeakKeyDictionary[Dataset, dict[str, _Facts]] = WeakKeyDictionary()


class Written(Likelihood):
    weights_follow_fit = search_follows_fit = True
    models_noise = False

    def __init__(self, text: str) -> None:
        tree, constants = parse_quietly(text, NAMES)
        if constants or len(indices(tree, "column")) < 2:
            raise ValueError("it must use y and pred, and no other name")
        self.name = to_text(tree, NAMES)
        self.probed = Expression(
            replaced(tree, "column", {1: total([column(1), constant(0)])}), (0,)
        )
        y, pred = np.random.default_rng(0).uniform(1, 2, (2, 50)) * np.geomspace(1e-3, 1e3, 50)
        self.is_of_residuals = np.allclose(
            self.losses(y, pred), self.losses(y + 7, pred + 7), 1e-6, 0
        )

    def losses(self, y: Floats, predictions: Floats) -> Floats:
        return evaluate(self.probed, np.array([y, predictions]).T)

    def slopes(self, y: Floats, predictions: Floats) -> Floats:
        return np.asarray(evaluate_with_gradient(self.probed, np.array([y, predictions]).T)[1][0])

    @quietly
    def smoothed(self, y: Floats, predictions: Floats, widths: Floats) -> tuple[Floats, Floats]:
        """The slopes and curvatures of the loss's mean over so far to each side: it has no kink."""
        rows = np.array([np.tile(y, 2), np.append(predictions - widths, predictions + widths)]).T
        values, slopes = evaluate_with_gradient(self.probed, rows)
        pulls, bends = (np.diff(a.reshape(2, -1), axis=0)[0] / widths / 2 for a in (values, slopes))
        is_defined = np.isfinite(pulls)
        if not is_defined.all():
            pulls = np.where(is_defined, pulls, self.slopes(y, predictions))
        return pulls, bends * is_defined

    @quietly
    def deviations(self, data: Dataset, predictions: Floats) -> Floats:
        """Up to one factor: how far each row must be missed for the same loss."""
        if self.is_of_residuals:
            return np.ones(len(predictions))
        at, steps = predictions, 1e-3 * np.maximum(np.abs(predictions), 1e-9 * data.unit)
        near, far = (
            self.losses(at, at + d) + self.losses(at, at - d) - 2 * self.losses(at, at)
            for d in (steps, 2 * steps)
        )
        found = steps * near ** (-1 / np.median(np.log2(far / near)))
        is_usable = np.isfinite(found) & (found > 0)
        return np.where(is_usable, found / np.median(found[is_usable] if is_usable.any() else 1), 1)

    def widths(self, data: Dataset, predictions: Floats) -> Floats:
        """About each row's noise. Rows that tie, as rounded ones do, tell nothing of it."""
        deviations = self.deviations(data, predictions)
        residuals = (data.y - predictions) / deviations
        sizes = np.abs(residuals - np.median(residuals))
        sizes = sizes[sizes >= 1e-5 * np.quantile(sizes, 0.9)]
        scale = max(MAD_TO_DEVIATION * np.median(sizes), 1e-3 * np.median(np.abs(residuals)))
        return deviations * max(float(scale), 1e-14 * data.unit)

    @quietly
    def prepared(self, data: Dataset) -> Dataset:
        if data.is_absolute:
            raise ValueError("a loss in text takes no sigma; weigh its rows with sample_weight")
        if not (is_finite := np.isfinite(self.losses(data.y, data.y))).all():
            raise ValueError(
                f"the loss has no value at pred = y = {data.y[is_finite.argmin()]:g}; "
                'for counts, there are "poisson" and "binomial"'
            )
        y = np.quantile(data.y, np.linspace(0, 1, CHECKED_ROWS), method="lower")
        y, offsets = (a.ravel() for a in np.meshgrid(y, np.outer([-1, 1], OFFSETS)))
        least = self.losses(y, y)
        rises = self.losses(y, pred := y + offsets * (np.ptp(y) or data.unit)) - least
        if (is_lower := rises < -1e-9 * np.abs(least)).any():
            row = is_lower.argmax()
            raise ValueError(
                f"the loss must be least at pred = y, but where y is {y[row]:g} it is lower at "
                f"pred = {pred[row]:g}"
            )
        is_rising = (self.slopes(y, pred) * offsets > 0) | ~np.isfinite(rises)
        if not all(is_rising[side * offsets > 0].any() for side in (-1, 1)):
            raise ValueError("the loss must be least at pred = y, and slope up on both sides of it")
        if self.error(data, np.full(len(data.y), self.level(data))) == math.inf:
            raise ValueError("the loss overflows on these rows, or has no value; use other units")
        return data

    def first_view(self, data: Dataset) -> Dataset:
        return self.information_view(data, data.y)

    def information_view(self, data: Dataset, predictions: Floats) -> Dataset:
        return (
            data
            if self.is_of_residuals
            else data.with_deviations(self.deviations(data, predictions))
        )

    @quietly
    def view(self, data: Dataset, predictions: Floats) -> Dataset:
        """Each row's square has the slope of its loss."""
        residuals, least = predictions - data.y, 0.01 * self.widths(data, predictions)
        residuals = np.copysign(np.maximum(np.abs(residuals), least), residuals)
        factors = np.nan_to_num(self.slopes(data.y, data.y + residuals) / residuals, posinf=0)
        return data.reweighted(np.maximum(factors, 1e-9 * factors.max() or 1))

    @quietly
    def working(self, data: Dataset, predictions: Floats | None) -> Working | None:
        """One Newton step on the smoothed loss, with the mean curvature for every row."""
        if predictions is None:
            return None
        widths = BANDWIDTH * self.widths(data, predictions)
        pulls, bends = self.smoothed(data.y, predictions, widths)
        shares = np.square(widths / widths.max())
        bend = np.average(bends * shares, weights=data.weights)
        return Working(1 / shares, predictions - pulls * shares / bend) if bend > 0 else None

    def level(self, data: Dataset) -> float:
        return self._facts(data).level

    @quietly
    def error(self, data: Dataset, predictions: Floats) -> float:
        excess = self.losses(data.y, predictions) - self.losses(data.y, data.y)
        found = float((excess if data.weights is None else excess * data.weights).sum())
        return max(found, 0.0) if math.isfinite(found) else math.inf

    def rise(self, data: Dataset, predictions: Floats, best: Floats) -> float:
        return self.error(data, predictions) - self.error(data, best)

    def rise_unit(self, data: Dataset, best: Floats, noise: Noise) -> float:
        squares, bend, _ = self._moments(data, best)
        return squares / bend / 2

    def sse(self, data: Dataset, predictions: Floats) -> float:
        return min(self.error(data, predictions) / data.sigma**2, 1e300)

    def nats(self, data: Dataset, predictions: Floats) -> float:
        _, floor, temper = self._facts(data)
        return min(
            temper * len(data.y) * math.log(max(self.error(data, predictions), floor)), 1e300
        )

    @quietly
    def noise(self, data: Dataset, predictions: Floats, degrees: int) -> Noise:
        """Huber's sandwich estimate."""
        squares, bend, weight = self._moments(data, predictions)
        scale = math.sqrt(weight * squares * len(data.y) / max(degrees, 1)) / bend
        return Noise(
            min(scale, 1e300),
            root_mean_square((data.y - predictions) / data.unit) * data.unit,
            False,
        )

    @quietly
    def left_out_nats(self, data: Dataset, predictions: Floats, slopes: Slopes) -> float:
        view = self.information_view(data, predictions)
        leverages = refitted(view.residuals(predictions), slopes.times(view.root_weights))[1]
        return self.nats(data, predictions) - float(np.log1p(-leverages).sum())

    def interval(
        self, means: Floats, errors: Floats, level: Level, noise: Noise | None, sizes: Floats
    ) -> tuple[Floats, Floats]:
        return _refuse_new_rows() if noise else super().interval(means, errors, level, None, sizes)

    def mixture_interval(
        self, mixture: Mixture, level: Level, noises: Sequence[Noise] | None, sizes: Floats
    ) -> tuple[Floats, Floats]:
        return (
            _refuse_new_rows() if noises else super().mixture_interval(mixture, level, None, sizes)
        )

    @quietly
    def _moments(self, data: Dataset, predictions: Floats) -> tuple[float, float, float]:
        """The sums of the rows' squared pulls, of their curvatures, and of their information."""
        rows, widths = len(data.y), self.widths(data, predictions)
        weights = np.ones(rows) if data.weights is None else data.weights
        pulls = weights * self.smoothed(data.y, predictions, widths / rows**0.5)[0]
        bends = weights * self.smoothed(data.y, predictions, BANDWIDTH * widths / rows**0.2)[1]
        information = self.information_view(data, predictions).weights
        return (
            min(float(pulls @ pulls), 1e300),
            max(float(np.nan_to_num(bends.sum())), 1e-300),
            rows if information is None else float(information.sum()),
        )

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
        def pull(at: Floats) -> Floats:
            slopes = self.slopes(data.y, np.full(len(data.y), at[0]))
            return np.average(slopes, weights=data.weights, keepdims=True)

        low, high = data.y.min(keepdims=True), data.y.max(keepdims=True)
        ends = (low[0], high[0], bisected(pull, low, high, 50)[0])
        return float(min(ends, key=lambda at: self.error(data, np.full(len(data.y), at))))

    def _temper(self, data: Dataset) -> float:
        """Such that under Gaussian noise, an idle constant gains half a nat."""
        from scipy.special import ndtri

        middle = float(np.median(data.y))
        spread = 0.1 * float(np.std(data.y / data.unit)) * data.unit or 1.0
        spread = spread if self.is_of_residuals else min(spread, 0.1 * abs(middle) or spread)
        y = middle + spread * ndtri((np.arange(CHECKED_ROWS) + 0.5) / CHECKED_ROWS)
        rows = Dataset(y[:, None], y)
        squares, bend, _ = self._moments(rows, best := np.full(len(y), self._best_constant(rows)))
        temper = self.error(rows, best) * bend / len(y) / (squares or math.nan)
        return min(max(temper, 0.05), 1.0) if math.isfinite(temper) else 0.5


def _refuse_new_rows() -> NoReturn:
    raise ValueError(
        'a loss in text does not say how new rows scatter, so only kind="mean" can be had; '
        "for limits of new rows, fit a low and a high quantile"
    )
