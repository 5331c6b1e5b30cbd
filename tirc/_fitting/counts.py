"""The losses of counts and of proportions: Poisson's and the binomial likelihood.

The dataset's y is the count over its exposure or trials, and those have joined its weights. Both
links are canonical, so the link's slope is the variance.
"""

import math
from abc import abstractmethod
from dataclasses import replace

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.columns import Flags
from .._data.dataset import Dataset
from .count_scatter import EDGE, CountScatter, beta_binomial_quantiles, negative_binomial_quantiles
from .links import LOG, LOGIT
from .loss import Family, Working, bounded_nats
from .residuals import Slopes, refitted
from .scatter import Noise

WORKING_EDGE = 0.02  # of the mean's variance; a search's means keep so far from their range's ends
FALSE_ALARMS = 0.01  # the level of the tests that tirc makes of its own accord
SEPARATED = 1.0  # with a deviance below this, every row is on its own side of one half
SATURATED = 0.01  # the deviance of all the rows that count as fitted at an end of the range


class Counts(Family):
    """What the two losses share."""

    @abstractmethod
    def scatter_terms(self, means: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """Returns the variance's slope, and the share of a row's pairs of trials that differ."""

    def prepared(self, data: Dataset) -> Dataset:
        if data.is_absolute:
            raise ValueError(f'counts have their own errors, so loss="{self.name}" takes no sigma')
        counts = data.y * data.row_sizes
        faults = {
            "negative": counts < 0,
            "no whole number": np.abs(counts - np.rint(counts)) > 1e-12 * np.abs(counts),
        }
        for fault, is_faulty in faults.items():
            if is_faulty.any():
                row = int(np.argmax(is_faulty))
                raise ValueError(
                    f'loss="{self.name}" needs counts, but y is {fault} in row {row}: '
                    f"{counts[row]:g}; give the count itself, with its {self.size_option}"
                )
        return replace(data, is_absolute=True)

    def first_view(self, data: Dataset) -> Dataset:
        return self.view(data, _first_means(data))

    def deviations(self, data: Dataset, predictions: Floats) -> Floats:
        return np.sqrt(self.link.slopes(self.link.inside(predictions, EDGE * data.mean)))

    def working(self, data: Dataset, predictions: Floats | None) -> Working:
        """Returns Fisher scoring's weights and targets, on the scale of the link."""
        link, means = self.link, _first_means(data) if predictions is None else predictions
        variances = link.slopes(link.inside(means, WORKING_EDGE * link.slopes(np.array(data.mean))))
        linked = link.linked(link.inside(means, EDGE * data.mean))
        return Working(variances, linked + (data.y - means) / variances)

    def noise(self, data: Dataset, predictions: Floats, degrees: int) -> Noise:
        dispersion, may_scatter = 1.0, degrees > 0 and self.may_scatter(data)
        if may_scatter and self._overdispersion_chance(data, predictions, degrees) < FALSE_ALARMS:
            dispersion = max(self.pearson(data, predictions) / degrees, 1.0)
        scale = math.sqrt(dispersion) * self.view(data, predictions).sigma
        return Noise(scale, math.sqrt(dispersion), dispersion == 1, dispersion)

    @quietly
    def saturated_rows(self, data: Dataset, predictions: Floats) -> Flags:
        deviances = self.deviances(data.y, np.clip(predictions, *self.link.mean_range))
        deviances = np.where(self.link.slopes(data.y) > 0, np.inf, deviances * data.row_sizes)
        small = np.sort(deviances[deviances < SATURATED])
        return np.asarray(deviances <= small[np.cumsum(small) < SATURATED].max(initial=-1))

    @quietly
    def left_out_nats(self, data: Dataset, predictions: Floats, slopes: Slopes) -> float:
        view = self.view(data, predictions)
        residuals = view.residuals(predictions) * view.unit / view.sigma
        leverages = refitted(residuals, slopes.times(view.root_weights))[1]
        # Left out, a row's deviance rises by this much. Near separation that is overstated.
        deviance = self.error(data, predictions)
        most = math.log(len(data.y)) * max(deviance / len(data.y), 1)
        rises = np.minimum(residuals**2 * leverages / (1 - leverages), most)
        deviance += 2 * float(rises.sum())
        return bounded_nats(deviance, len(data.y)) if self.may_scatter(data) else deviance / 2

    def _overdispersion_chance(self, data: Dataset, predictions: Floats, degrees: int) -> float:
        """Returns the p-value of Farrington's form of Pearson's statistic.

        It is taken from a χ² with the same first three cumulants. A row that expects less than one
        count has less say, since its term is all tail. With large counts this is Pearson's test.
        """
        from scipy.special import chdtrc

        sizes, means = data.row_sizes, self.link.inside(predictions, 0)
        variances, misses = sizes * self.link.slopes(means), sizes * (data.y - means)
        slopes, pairs = self.scatter_terms(means, sizes)
        weights, left = variances / (1 + variances), degrees / len(sizes)
        terms = (misses**2 - slopes * misses - variances) / (1 + variances)
        excess = float((terms + weights * pairs * (1 - left)).sum())
        second = left * float((2 * pairs * weights**2).sum())
        skews = 4 * slopes**2 / (1 + variances) + 8 * (2 * pairs - 1) * weights
        third = left * float((pairs * weights**2 * skews).sum())
        if not (excess > 0 and second > 0):
            return 1.0
        scale = max(third / second / 4, 1e-3)
        shape = second / scale**2 / 2
        return float(chdtrc(shape, shape + excess / scale))


class Poisson(Counts):
    name, size_option, measure_name = "poisson", "exposure", "mean deviance"
    link, scatter = LOG, CountScatter(LOG, negative_binomial_quantiles)

    def prepared(self, data: Dataset) -> Dataset:
        if not data.y.any():
            raise ValueError("every count is 0, so there is no rate to fit")
        return super().prepared(data)

    def scatter_terms(self, means: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        return np.ones(len(means)), np.ones(len(sizes))

    def measure(self, data: Dataset, predictions: Floats) -> float:
        return self.error(data, predictions) / len(data.y)

    def deviances(self, y: Floats, means: Floats) -> Floats:
        return np.where(means < 0, np.inf, 2 * (_weighted_log_ratio(y, means) - y + means))

    def nats(self, data: Dataset, predictions: Floats) -> float:
        from scipy.special import gammaln, xlogy

        counts = data.y * _observations(data)
        saturated = float((counts - xlogy(counts, counts) + gammaln(counts + 1)).sum())
        return self.sse(data, predictions) / 2 + saturated


class Binomial(Counts):
    name, size_option, measure_name = "binomial", "trials", "log-loss"
    link, scatter = LOGIT, CountScatter(LOGIT, beta_binomial_quantiles)

    def prepared(self, data: Dataset) -> Dataset:
        if (data.row_sizes % 1).any():
            raise ValueError("trials must be whole numbers")
        y = (data := super().prepared(data)).y
        if y.max() > 1:
            hint = "; without trials, y must be 0 or 1" if data.sizes is None else ""
            raise ValueError(f"y has more successes than trials in row {y.argmax()}{hint}")
        if y.max() == 0 or y.min() == 1:
            raise ValueError(
                f"y has a single class: every trial {'failed' if y[0] == 0 else 'succeeded'}"
            )
        return data

    def scatter_terms(self, means: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        return 1 - 2 * means, 1 - 1 / sizes

    @quietly
    def measure(self, data: Dataset, predictions: Floats) -> float:
        """Returns minus the mean log-probability of a trial's outcome."""
        entropy = -sum(_weighted_log_ratio(share, 1 + 0 * share) for share in (data.y, 1 - data.y))
        losses = entropy + self.deviances(data.y, predictions) / 2
        return float(np.average(losses, weights=data.weights))

    def deviances(self, y: Floats, means: Floats) -> Floats:
        both = _weighted_log_ratio(y, means) + _weighted_log_ratio(1 - y, 1 - means)
        return np.where((means < 0) | (means > 1), np.inf, 2 * both)

    def may_scatter(self, data: Dataset) -> bool:
        """Tells whether any row has several trials, since a single one cannot be overdispersed."""
        return bool(data.row_sizes.max() > 1)

    def nats(self, data: Dataset, predictions: Floats) -> float:
        from scipy.special import gammaln, xlogy

        trials = _observations(data)
        saturated = -gammaln(trials + 1) + sum(
            gammaln(trials * share + 1) - xlogy(trials * share, share)
            for share in (data.y, 1 - data.y)
        )
        return self.sse(data, predictions) / 2 + float(np.sum(saturated))

    def is_separated(self, data: Dataset, predictions: Floats) -> bool:
        return not (data.y % 1).any() and self.error(data, predictions) < SEPARATED


def _observations(data: Dataset) -> Floats:
    """Returns each row's exposure or trials, times its share of the user's weights."""
    return data.row_weights / data.sigma**2


def _first_means(data: Dataset) -> Floats:
    """Moves each row's rate toward the mean by one observation, so that none is at an end."""
    sizes = _observations(data)
    return (data.y * sizes + data.mean) / (sizes + 1)


def _weighted_log_ratio(y: Floats, means: Floats) -> Floats:
    return np.where(y > 0, y * np.log(y / means), 0 * means)
