"""The losses of measurements: squared errors, Huber's loss and relative errors."""

import math

import numpy as np
from scipy.special import chdtr, chdtrc, ndtri

from .._data.arrays import Floats, quietly
from .._data.dataset import EXACT, TAIL, Dataset
from .loss import Family, Loss, Working, bounded_nats
from .residuals import Slopes, refitted, wild_ones
from .scatter import GammaScatter, Noise

CLOSE_FIT = 0.01  # of 1 − R²; a closer fit is likely the law
ALONE = 1 - 1e-6  # the leverage of a row that has a constant to itself
NOISE_FLOOR = 0.1  # of y's size; noise that grows with the prediction is at least that of so much
BEND = 1.345  # noise scales
# Of Gaussian noise: its variance if it is clipped at this bend, and the efficiency that is left.
CLIPPED_VARIANCE = float(chdtr(3, BEND**2) + BEND**2 * chdtrc(1, BEND**2))
EFFICIENCY = float(chdtr(1, BEND**2)) ** 2 / CLIPPED_VARIANCE
OUTLIER = 3.0  # noise scales, beyond which a search counts no more of a residual
FILL_VALUE = 1e6  # robust deviations of y from its median
MAD_TO_DEVIATION = 1 / float(ndtri(0.75))
TAIL_DEGREES = 3  # of the Student distribution that prices residuals with outliers
_STUDENT_TO_GAUSS = (
    math.sqrt(TAIL_DEGREES / 2 / math.e)
    * math.gamma(TAIL_DEGREES / 2)
    / math.gamma((TAIL_DEGREES + 1) / 2)
)


class Gaussian(Loss):
    """Squared errors."""

    name = "squared"
    weights_follow_fit = search_follows_fit = False

    def error(self, data: Dataset, predictions: Floats) -> float:
        return data.squared_error(predictions)

    def rise_unit(self, data: Dataset, best: Floats, noise: Noise) -> float:
        return (noise.scale / data.unit) ** 2

    def sse(self, data: Dataset, predictions: Floats) -> float:
        return data.chi_squared(data.squared_error(predictions))

    def nats(self, data: Dataset, predictions: Floats) -> float:
        rows, error = len(data.y), data.squared_error(predictions)
        nats = rows / 2 * math.log(2 * math.pi) + weights_nats(data)
        if data.is_absolute:
            return nats + rows * math.log(data.sigma) + data.chi_squared(error) / 2
        variance = max(error, data.exact_error * data.variation, 1e-300) / rows
        return nats + rows * (math.log(variance) / 2 + math.log(data.unit) + 0.5)

    def noise(self, data: Dataset, predictions: Floats, degrees: int) -> Noise:
        scale = data.sigma
        if not data.is_absolute:
            scale = math.sqrt(data.squared_error(predictions) / max(degrees, 1)) * data.unit
        return Noise(scale, scale / typical_root_weight(data), data.is_absolute)

    @quietly
    def left_out_nats(self, data: Dataset, predictions: Floats, slopes: Slopes) -> float:
        rows, residuals = len(data.y), data.residuals(predictions)
        columns = slopes.times(data.root_weights)
        floor = math.sqrt(self._least_variance(data)) or 1e-300
        left, leverages = refitted(residuals, columns)
        if data.is_absolute:
            chi_squared = data.chi_squared(float((np.square(residuals) / (1 - leverages)).sum()))
            return bounded_nats(chi_squared, rows) + rows * math.log(_widening(leverages))
        sizes = np.abs(predictions) / data.unit
        sizes += NOISE_FLOOR * sizes.mean()
        # These codes get their own best constants, or a term would earn by mending the plain fit's.
        relative, growing_leverages = refitted(residuals / sizes, columns.times(1 / sizes))
        growing = _left_out_spread(relative, growing_leverages) * _geometric_mean(sizes)
        others = [growing, _spread_with_outliers(data, residuals, columns)]
        # They do not get what a fit that stopped short of its optimum has left.
        shortfall = root_mean_square(residuals) / max(root_mean_square(left), floor)
        spreads = [_left_out_spread(residuals, leverages), *np.multiply(others, max(shortfall, 1))]
        if not slopes.own and np.minimum(leverages, growing_leverages).max() > ALONE:
            # A spike misses its row, and may not plead that the row is an outlier.
            spreads = [_left_out_spread(*self._unless_alone(data, residuals, leverages))]
        spreads = [max(spread, floor) for spread in spreads]
        if data.spans_decades:
            sizes = np.abs(data.residuals(0 * predictions))
            logs = np.log(data.y / predictions)
            spread = _left_out_spread(logs, refitted(logs, columns.times(1 / sizes))[1])
            spreads.append(max(spread, math.sqrt(EXACT)) * _geometric_mean(sizes))
        return rows * math.log(min((spread for spread in spreads if spread > 0), default=math.inf))

    def _least_variance(self, data: Dataset) -> float:
        """Returns the variance below which only rounding is left."""
        view = self.first_view(data)
        return view.exact_error * view.variation / len(data.y)

    def _unless_alone(
        self, data: Dataset, residuals: Floats, leverages: Floats
    ) -> tuple[Floats, Floats]:
        """Counts a row that has a constant to itself as missed, since no other row predicts it."""
        is_alone, misses = leverages > ALONE, data.residuals(np.full(len(data.y), self.level(data)))
        return np.where(is_alone, misses, residuals), np.where(is_alone, 0, leverages)


def _left_out_spread(residuals: Floats, leverages: Floats) -> float:
    """Returns the spread of the residuals when each row is predicted by the others.

    They predict a row of leverage h with a variance 1/(1 − h) times the noise's.
    """
    return root_mean_square(residuals / np.sqrt(1 - leverages)) * _widening(leverages)


def _widening(leverages: Floats) -> float:
    return _geometric_mean(1 / np.sqrt(1 - leverages))


def _spread_with_outliers(data: Dataset, residuals: Floats, slopes: Slopes) -> float:
    """Returns the left-out spread if a few wild rows are named, and their y given outright."""
    rows, sizes = len(residuals), np.abs(residuals)
    is_kept = ~wild_ones(residuals, TAIL)
    if is_kept.all():
        return math.inf
    left, leverages = refitted(residuals * is_kept, slopes.times(is_kept.astype(float)))
    spread = _left_out_spread(left[is_kept], leverages[is_kept])
    outright = rows * np.maximum(sizes, math.sqrt(data.variation / rows))
    return _geometric_mean(np.where(is_kept, spread, outright))


def closeness(error: float) -> float:
    """Maps 1 − R² to a scale from 0, for a loose fit, to 1 for an exact one."""
    return 1 - math.sqrt(min(max(error, 0) / CLOSE_FIT, 1))


def weights_nats(data: Dataset) -> float:
    return 0.0 if data.weights is None else -float(np.log(data.weights).sum()) / 2


def typical_root_weight(data: Dataset) -> float:
    """Returns the root of the mean of the middle half of the weights. A median is one row's."""
    if data.weights is None:
        return 1.0
    quarter = len(data.weights) // 4
    return math.sqrt(np.sort(data.weights)[quarter : len(data.weights) - quarter].mean())


def root_mean_square(values: Floats) -> float:
    return math.sqrt(np.square(values).sum() / len(values))


def _geometric_mean(values: Floats) -> float:
    return float(np.exp(np.log(values).sum() / len(values)))


class Huber(Gaussian):
    """Squared for small residuals, and linear for large ones."""

    name, measure_name = "huber", "median error"
    weights_follow_fit = search_follows_fit = resists_outliers = True

    @quietly
    def first_view(self, data: Dataset) -> Dataset:
        """Discounts fill values such as 1e36, from which least squares would never come back."""
        sizes = np.abs(_standardised(data, np.full(len(data.y), self.level(data)))[0])
        if not sizes.max() > FILL_VALUE:
            return data
        return data.reweighted(np.clip(np.square(FILL_VALUE / sizes), 1e-200, 1))

    @quietly
    def view(self, data: Dataset, predictions: Floats) -> Dataset:
        return data.reweighted(np.minimum(1, BEND / np.abs(_standardised(data, predictions)[0])))

    def information_view(self, data: Dataset, predictions: Floats) -> Dataset:
        return data

    @quietly
    def working(self, data: Dataset, predictions: Floats | None) -> Working | None:
        if predictions is None:
            return None
        return Working(np.clip(np.square(OUTLIER / _standardised(data, predictions)[0]), 1e-100, 1))

    def level(self, data: Dataset) -> float:
        return float(np.median(data.y))

    def measure(self, data: Dataset, predictions: Floats) -> float:
        return float(np.median(self.misses(data, predictions)))

    @quietly
    def error(self, data: Dataset, predictions: Floats) -> float:
        return _heavy_tailed_spread(data.residuals(predictions)) ** 2

    @quietly
    def rise(self, data: Dataset, predictions: Floats, best: Floats) -> float:
        before, scale = _standardised(data, best)
        sizes = np.abs([data.residuals(predictions) / scale, before])
        totals = np.where(sizes < BEND, sizes**2, BEND * (2 * sizes - BEND)).sum(axis=1)
        return float(totals[0] - totals[1])

    def rise_unit(self, data: Dataset, best: Floats, noise: Noise) -> float:
        residuals, scale = _standardised(data, best)
        return float(np.mean(np.abs(residuals) < BEND)) * (noise.scale / data.unit / scale) ** 2

    def nats(self, data: Dataset, predictions: Floats) -> float:
        floor = max(self._least_variance(data), 1e-300)
        spread = math.log(max(self.error(data, predictions), floor)) / 2 + math.log(data.unit)
        return len(data.y) * (spread + math.log(2 * math.pi * math.e) / 2) + weights_nats(data)

    def noise(self, data: Dataset, predictions: Floats, degrees: int) -> Noise:
        """Takes the noise from the error bars, or else from Huber's sandwich estimate."""
        if data.is_absolute:
            known = super().noise(data, predictions, degrees)
            return known._replace(scale=known.scale / math.sqrt(EFFICIENCY))
        residuals, scale = _standardised(data, predictions)
        influences = np.square(np.clip(residuals, -BEND, BEND)).sum()
        inside = float(np.mean(np.abs(residuals) < BEND))
        factor = 1 + (1 - degrees / len(residuals)) * (1 - inside) / inside
        noise = factor * scale * data.unit * math.sqrt(influences / max(degrees, 1)) / inside
        return Noise(noise, noise / factor / typical_root_weight(data), False)

    def robust_loss(self, data: Dataset, predictions: Floats, degrees: int) -> tuple[float, float]:
        """Returns the loss times the scale, at the scale where that is least (Huber's proposal 2).

        Unlike the loss at each fit's own median residual, it can be compared between fits.
        """
        sizes = np.sort(np.abs(data.residuals(predictions)))
        rows, squares = len(sizes), np.cumsum(np.square(sizes))
        room = rows * CLIPPED_VARIANCE - BEND**2 * np.arange(rows)[::-1]
        last = int(np.flatnonzero(BEND**2 * squares >= np.square(sizes) * room)[-1])
        scale = math.sqrt(squares[last] / room[last]) if room[last] > 0 else 0.0
        loss = 2 * (scale * room[last] + BEND * sizes[last + 1 :].sum())
        inside = (last + 1) / rows
        factor = 1 + (1 - degrees / rows) * (1 - inside) / inside
        return float(loss), factor * scale * CLIPPED_VARIANCE * rows / max(degrees, 1) / inside

    @quietly
    def left_out_nats(self, data: Dataset, predictions: Floats, slopes: Slopes) -> float:
        residuals, view = data.residuals(predictions), self.view(data, predictions)
        leverages = refitted(residuals, slopes.times(view.root_weights))[1]
        residuals, leverages = self._unless_alone(data, residuals, leverages)
        spread = _heavy_tailed_spread(residuals / np.sqrt(1 - leverages), names_outliers=True)
        spread *= _widening(leverages)
        floor = math.sqrt(self._least_variance(data))
        return len(residuals) * math.log(max(spread, floor, 1e-300))


def _standardised(data: Dataset, predictions: Floats) -> tuple[Floats, float]:
    """Returns the weighted residuals over a scale that outliers do not affect, and that scale."""
    residuals = data.residuals(predictions)
    scale = _robust_scale(residuals)
    return residuals / scale, scale


def _heavy_tailed_spread(residuals: Floats, names_outliers: bool = False) -> float:
    """Returns the size of Gaussian residuals that cost as many nats as these do as Student's.

    A row that it names as an outlier has its y given outright, which is cheaper than a spike.
    """
    scale = _robust_scale(residuals)
    for _ in range(8):
        squares = np.square(residuals / scale)
        variance = np.mean(squares * (TAIL_DEGREES + 1) / (TAIL_DEGREES + squares))
        scale *= math.sqrt(max(variance, 0.01))
    tails = np.log1p(np.square(residuals / scale) / TAIL_DEGREES) * (TAIL_DEGREES + 1) / 2
    if names_outliers:
        tails = np.minimum(tails, np.log(len(residuals) * (1 + np.abs(residuals / scale))))
    spread = float(scale * np.exp(tails.mean()) * _STUDENT_TO_GAUSS)
    return spread if math.isfinite(spread) else math.inf


def _robust_scale(residuals: Floats) -> float:
    sizes = np.abs(residuals)
    return max(MAD_TO_DEVIATION * float(np.median(sizes)) or 1e-15 * float(sizes.max()), 1e-150)


class Relative(Family):
    """Errors in proportion to the prediction. Dividing by y instead would pull the curve down."""

    name, measure_name, scatter = "relative", "relative error", GammaScatter()
    search_follows_fit = False

    def prepared(self, data: Dataset) -> Dataset:
        y = data.y
        if data.is_absolute:
            raise ValueError(
                'sigma already gives the size of each error, so loss="relative" cannot'
            )
        if not (y.min() > 0 or y.max() < 0):
            raise ValueError(
                f'loss="relative" needs a y of one sign, but it runs from {y.min():g} to '
                f"{y.max():g}; leave out the rows that are lost in noise, or give sigma"
            )
        return data

    def first_view(self, data: Dataset) -> Dataset:
        return self.view(data, data.y)

    def miss_units(self, data: Dataset) -> Floats:
        return np.abs(data.y)

    @quietly
    def measure(self, data: Dataset, predictions: Floats) -> float:
        """Returns the root of the mean deviance, which is close to the RMSE as a share of y."""
        means = np.where(predictions / data.y > 0, predictions, NOISE_FLOOR * data.y)
        return math.sqrt(np.average(self.deviances(data.y, means), weights=data.weights))

    def deviations(self, data: Dataset, predictions: Floats) -> Floats:
        """Returns the predictions' sizes, with a floor for those that are tiny or of wrong sign."""
        return np.maximum(predictions * np.sign(data.y), NOISE_FLOOR * np.abs(data.y))

    def deviances(self, y: Floats, means: Floats) -> Floats:
        """Returns the gamma deviances, which are close to the squared relative errors."""
        excess = (y - means) / means
        return np.where(np.abs(excess) < 1e-5, excess**2, 2 * (excess - np.log1p(excess)))

    def sse(self, data: Dataset, predictions: Floats) -> float:
        return self.pearson(data, predictions)

    def nats(self, data: Dataset, predictions: Floats) -> float:
        """Returns minus the gamma log-likelihood, in the saddlepoint approximation."""
        variance = max(self.error(data, predictions) * data.sigma**2 / len(data.y), EXACT)
        nats = len(data.y) / 2 * math.log(2 * math.pi * math.e * variance) + weights_nats(data)
        return min(nats + float(np.log(np.abs(data.y)).sum()), 1e300)

    def noise(self, data: Dataset, predictions: Floats, degrees: int) -> Noise:
        dispersion = self.pearson(data, predictions) / max(degrees, 1)
        share = math.sqrt(dispersion) / typical_root_weight(data) * data.sigma
        scale = math.sqrt(dispersion) * self.view(data, predictions).sigma
        return Noise(scale, share, False, dispersion)

    @quietly
    def left_out_nats(self, data: Dataset, predictions: Floats, slopes: Slopes) -> float:
        view = self.view(data, predictions)
        residuals = view.residuals(predictions)
        leverages = refitted(residuals, slopes.times(view.root_weights))[1]
        growth = root_mean_square(residuals / (1 - leverages))
        growth = growth / root_mean_square(residuals) if residuals.any() else 1
        variance = self.error(data, predictions) * data.sigma**2 / len(residuals)
        return len(residuals) * math.log(max(math.sqrt(variance) * growth, math.sqrt(EXACT)))
