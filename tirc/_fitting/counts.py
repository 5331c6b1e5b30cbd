"""The losses of counts and of proportions: Poisson's and the binomial likelihood."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.products import Call, Power, Product, Value
from .._expr.simplification import simplify
from .likelihood import (
    Family,
    Level,
    Misfit,
    Mixture,
    Noise,
    Working,
    bounded_nats,
    f_test,
    sizes_of,
)
from .residuals import Slopes, refitted

EDGE = 1e-12  # a mean keeps this far from the ends of its range, where its weight is infinite
WORKING_EDGE = 0.02  # the same for a search, whose next model may well disagree
OVERDISPERSION_LEVEL = 0.01  # counts that scatter more than they would this often are overdispersed
SEPARATED = 1.0  # with a deviance below this, every row is on its own side of one half
SATURATED = 0.01  # the deviance of all the rows that count as fitted at an end of the range
SUMMED_COUNTS = 300  # a quantile up to this is exact, and a larger one is from a smooth curve
SMOOTH_VARIANCE = 1e6  # of a count, beyond which its steps no longer matter
SEPARATION = (
    "the classes are perfectly separated, so the best constants are infinite, and so are their "
    "errors; these are merely large enough, and profile(X, y) gives their limits"
)


class Counts(Family):
    """The dataset's y is the count over its exposure or trials, and these are in its weights."""

    size_option: str
    is_counted = is_linked = search_follows_fit = True

    @abstractmethod
    def variances(self, means: Floats) -> Floats: ...

    @abstractmethod
    def variance_slopes(self, means: Floats) -> Floats: ...

    @abstractmethod
    def pair_shares(self, sizes: Floats) -> Floats:
        """Of the pairs of a row's trials, the share that are of two different ones."""

    @abstractmethod
    def inside(self, means: Floats, margin: Floats | float) -> Floats:
        """Kept off the ends of their range."""

    @abstractmethod
    def unlinked(self, values: Floats) -> Floats: ...

    @abstractmethod
    def count_quantiles(
        self, normal: float, means: Floats, variances: Floats, sizes: Floats
    ) -> Floats:
        """Of counts whose share or rate has these moments, at the level of a normal quantile."""

    def prepared(self, data: Dataset) -> Dataset:
        if data.is_absolute:
            raise ValueError(f'counts have their own errors, so loss="{self.name}" takes no sigma')
        counts = data.y if data.sizes is None else data.y * data.sizes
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

    def link_slopes(self, means: Floats) -> Floats:
        return self.variances(means)

    def first_view(self, data: Dataset) -> Dataset:
        return self.view(data, self._first_means(data))

    def deviations(self, data: Dataset, predictions: Floats) -> Floats:
        return np.sqrt(self.variances(self.inside(predictions, EDGE * data.mean)))

    def working(self, data: Dataset, predictions: Floats | None) -> Working:
        """Fisher scoring's weights and targets, on the scale of the link."""
        means = self._first_means(data) if predictions is None else predictions
        variances = self.variances(self.inside(means, WORKING_EDGE * self._spread(data)))
        linked = self.linked(self.inside(means, EDGE * data.mean))
        return Working(variances, linked + (data.y - means) / variances)

    def sse(self, data: Dataset, predictions: Floats) -> float:
        return min(self.error(data, predictions), 1e300)

    def noise(self, data: Dataset, predictions: Floats, degrees: int) -> Noise:
        dispersion = 1.0
        if (
            degrees > 0
            and self.may_scatter(data)
            and self._scatter_chance(data, predictions, degrees) < OVERDISPERSION_LEVEL
        ):
            dispersion = max(self.pearson(data, predictions) / degrees, 1.0)
        scale = math.sqrt(dispersion) * self.view(data, predictions).sigma
        return Noise(scale, math.sqrt(dispersion), dispersion == 1, dispersion)

    def row_noise(self, means: Floats, noise: Noise, sizes: Floats | float = 1.0) -> Floats:
        return np.sqrt(noise.dispersion * self.variances(self.inside(means, 0)) / sizes)

    def interval(
        self, means: Floats, errors: Floats, level: Level, noise: Noise | None, sizes: Floats
    ) -> tuple[Floats, Floats]:
        """The mean's is on the scale of the link, and a new row's is of whole counts."""
        quantile = level.quantile
        if noise is None:
            inner = self.inside(means, 1e-300)
            spread = quantile * errors / self.variances(inner)
            low, high = (self.unlinked(self.linked(inner) + sign * spread) for sign in (-1, 1))
            means = self.inside(means, 0)
            return np.minimum(low, means) * sizes, np.maximum(high, means) * sizes
        means = self.inside(means, EDGE / np.maximum(sizes, 1))
        variances = errors**2 + self.row_noise(means, noise, sizes) ** 2
        low, high = (self.count_quantiles(s * quantile, means, variances, sizes) for s in (-1, 1))
        # With an error far above the mean, those moments would put all the counts at one end.
        least, most = (self.inside(means + s * quantile * errors, 0) * sizes for s in (-1, 1))
        return np.minimum(low, np.ceil(least)), np.maximum(high, np.floor(most + EDGE))

    def mixture_interval(
        self, mixture: Mixture, level: Level, noises: Sequence[Noise] | None, sizes: Floats
    ) -> tuple[Floats, Floats]:
        """The rivals' disagreement counts as a further error of the mean."""
        means, errors, weights, centre = mixture
        variances = (weights * (errors**2 + (means - centre) ** 2)).sum(axis=0)
        return self.interval(
            centre, np.sqrt(variances), level, noises[0] if noises else None, sizes
        )

    def chance(self, plainer: Misfit, fuller: Misfit) -> float:
        if fuller.noise.is_known:
            return super().chance(plainer, fuller)
        rise = 2 * max(plainer.nats - fuller.nats, 0)
        return f_test(rise / fuller.noise.dispersion, plainer, fuller)

    @quietly
    def saturated_rows(self, data: Dataset, predictions: Floats) -> NDArray[np.bool_]:
        deviances = self.deviances(data.y, self.inside(predictions, 0)) * sizes_of(data)
        deviances[self.variances(data.y) > 0] = np.inf
        small = np.sort(deviances[deviances < SATURATED])
        return np.asarray(deviances <= small[np.cumsum(small) < SATURATED].max(initial=-1))

    @quietly
    def left_out_nats(self, data: Dataset, predictions: Floats, slopes: Slopes) -> float:
        view = self.view(data, predictions)
        residuals = view.residuals(predictions) * view.unit / view.sigma
        columns = slopes.times(view.root_weights)
        leverages = refitted(residuals, columns)[1]
        # Left out, a row pulls on the link by this much less. Near separation that is overstated.
        deviance = self.error(data, predictions)
        rises = np.minimum(
            residuals**2 * leverages / (1 - leverages),
            math.log(len(data.y)) * max(deviance / len(data.y), 1),
        )
        deviance += 2 * float(rises.sum())
        return bounded_nats(deviance, len(data.y)) if self.may_scatter(data) else deviance / 2

    def _scatter_chance(self, data: Dataset, predictions: Floats, degrees: int) -> float:
        """Of Farrington's form of Pearson's statistic, from a χ² with its first three cumulants.

        A row that expects less than one count has less say, since its term is all tail. Where
        all counts are large, this is Pearson's test.
        """
        from scipy.special import chdtrc

        sizes, means = sizes_of(data), self.inside(predictions, 0)
        variances, misses = sizes * self.variances(means), sizes * (data.y - means)
        slopes, pairs = self.variance_slopes(means), self.pair_shares(sizes)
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

    def _first_means(self, data: Dataset) -> Floats:
        sizes = (1 if data.weights is None else data.weights) / data.sigma**2
        return (data.y * sizes + data.mean) / (sizes + 1)

    def _spread(self, data: Dataset) -> float:
        return float(self.variances(np.array([data.mean]))[0])


class Poisson(Counts):
    name = "poisson"
    size_option, mean_range = "exposure", (0, math.inf)

    def prepared(self, data: Dataset) -> Dataset:
        if not data.y.any():
            raise ValueError("every count is 0, so there is no rate to fit")
        return super().prepared(data)

    def variances(self, means: Floats) -> Floats:
        return means

    def variance_slopes(self, means: Floats) -> Floats:
        return np.ones(len(means))

    def pair_shares(self, sizes: Floats) -> Floats:
        return np.ones(len(sizes))

    def inside(self, means: Floats, margin: Floats | float) -> Floats:
        return np.maximum(means, margin)

    def linked(self, means: Floats) -> Floats:
        return np.log(means)

    def unlinked(self, values: Floats) -> Floats:
        return np.exp(values)

    def unlinked_terms(self, terms: list[Product]) -> list[Product]:
        simplify(mean := [Product(powers=[Power(Call("exp", terms))])])
        return mean

    def deviances(self, y: Floats, means: Floats) -> Floats:
        return np.where(means < 0, np.inf, 2 * (_weighted_log_ratio(y, means) - y + means))

    def nats(self, data: Dataset, predictions: Floats) -> float:
        from scipy.special import gammaln, xlogy

        counts = data.y * (1 if data.weights is None else data.weights) / data.sigma**2
        saturated = float((counts - xlogy(counts, counts) + gammaln(counts + 1)).sum())
        return self.sse(data, predictions) / 2 + saturated

    def count_quantiles(
        self, normal: float, means: Floats, variances: Floats, sizes: Floats
    ) -> Floats:
        """The negative binomial distribution's, which for large counts is the gamma."""
        from scipy.special import gammainccinv, gammaincinv, ndtr
        from scipy.stats import nbinom

        tail, expected = ndtr(-abs(normal)), means * sizes
        share = np.minimum(means / (variances * sizes), 1 - 1e-6)
        smooth, exact = (gammainccinv, nbinom.isf) if normal > 0 else (gammaincinv, nbinom.ppf)
        counts = np.rint(smooth(expected * share, tail) / share)
        few = expected / share < SMOOTH_VARIANCE
        counts[few] = exact(tail, (expected * share / (1 - share))[few], share[few])
        return np.where(np.isinf(variances), np.inf if normal > 0 else 0, np.maximum(counts, 0))


class Binomial(Counts):
    name = "binomial"
    size_option, mean_range = "trials", (0, 1)

    def prepared(self, data: Dataset) -> Dataset:
        y = data.y
        if data.sizes is not None and (data.sizes % 1).any():
            raise ValueError("trials must be whole numbers")
        data = super().prepared(data)
        if y.max() > 1:
            raise ValueError(
                f"y has more successes than trials in row {y.argmax()}"
                + "; without trials, y must be 0 or 1" * (data.sizes is None)
            )
        if y.max() == 0 or y.min() == 1:
            raise ValueError(
                f"y has a single class: every trial {'failed' if y[0] == 0 else 'succeeded'}"
            )
        return data

    def variances(self, means: Floats) -> Floats:
        return means * (1 - means)

    def variance_slopes(self, means: Floats) -> Floats:
        return 1 - 2 * means

    def pair_shares(self, sizes: Floats) -> Floats:
        return 1 - 1 / sizes

    def inside(self, means: Floats, margin: Floats | float) -> Floats:
        return np.clip(means, margin, 1 - np.maximum(margin, 1e-15))

    def linked(self, means: Floats) -> Floats:
        return np.log(means / (1 - means))

    def unlinked(self, values: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-values)))

    def unlinked_terms(self, terms: list[Product]) -> list[Product]:
        negated = [
            replace(term, coefficient=replace(term.coefficient, number=-term.coefficient.number))
            for term in terms
        ]
        odds_against = Product(powers=[Power(Call("exp", negated))])
        return [Product(powers=[Power(Call("id", [Product(), odds_against]), Value(-1))])]

    def deviances(self, y: Floats, means: Floats) -> Floats:
        both = _weighted_log_ratio(y, means) + _weighted_log_ratio(1 - y, 1 - means)
        return np.where((means < 0) | (means > 1), np.inf, 2 * both)

    def may_scatter(self, data: Dataset) -> bool:
        """Single trials cannot."""
        return data.sizes is not None and bool(data.sizes.max() > 1)

    def nats(self, data: Dataset, predictions: Floats) -> float:
        from scipy.special import gammaln, xlogy

        trials = (1 if data.weights is None else data.weights) / data.sigma**2
        saturated = -gammaln(trials + 1) + sum(
            gammaln(trials * share + 1) - xlogy(trials * share, share)
            for share in (data.y, 1 - data.y)
        )
        return self.sse(data, predictions) / 2 + float(np.sum(saturated))

    def is_separated(self, data: Dataset, predictions: Floats) -> bool:
        return not (data.y % 1).any() and self.error(data, predictions) < SEPARATED

    def count_quantiles(
        self, normal: float, means: Floats, variances: Floats, sizes: Floats
    ) -> Floats:
        """The beta-binomial distribution's, from those of the rarer outcome."""
        from scipy.special import ndtr

        is_mirrored = means > 0.5
        rarer, normals = np.minimum(means, 1 - means), np.where(is_mirrored, -normal, normal)
        inflation, others = variances * sizes / self.variances(means), np.maximum(sizes - 1, 1)
        total = others / np.clip(inflation - 1, 1e-6, others * (1 - 1e-6)) - 1
        counts = _summed_quantiles(ndtr(normals), rarer * total, (1 - rarer) * total, sizes)
        rest = np.isnan(counts)
        total = np.maximum(sizes / inflation - 1, 1e-6)[rest]
        counts[rest] = np.rint(sizes[rest] * _beta_quantiles(normals[rest], rarer[rest], total))
        return np.where(is_mirrored, sizes - counts, counts)


def _summed_quantiles(probabilities: Floats, a: Floats, b: Floats, trials: Floats) -> Floats:
    """Of beta-binomial counts, from the chances of 0, 1, 2 and so on; NaN for a large one."""
    chances = np.exp(_log_rising(b, a) - _log_rising(b + trials, a))
    counts, rows = np.full(len(a), np.nan), np.flatnonzero(chances > 0)
    left, chances = probabilities[rows], chances[rows]
    for count in range(SUMMED_COUNTS):
        left = left - chances
        is_reached = (left <= 0) | (trials[rows] <= count)
        counts[rows[is_reached]] = count
        rows, left, chances = rows[~is_reached], left[~is_reached], chances[~is_reached]
        if not len(rows):
            break
        remaining = trials[rows] - count
        chances = chances * remaining / (remaining - 1 + b[rows]) * (count + a[rows]) / (count + 1)
    return counts


def _log_rising(x: Floats, steps: Floats) -> Floats:
    """log Γ(x + steps) − log Γ(x), by Stirling's formula where the two would cancel."""
    from scipy.special import gammaln

    stirling = (x - 0.5) * np.log1p(steps / x) + steps * (np.log(x + steps) - 1)
    return np.where(x > 1e6, stirling, gammaln(x + steps) - gammaln(x))


def _beta_quantiles(normals: Floats, means: Floats, totals: Floats) -> Floats:
    """For means up to one half. A narrow one's are Cornish and Fisher's, which are quick."""
    from scipy.special import betaincinv, ndtr

    deviations = np.sqrt(means * (1 - means) / (totals + 1))
    found = means + normals * deviations + (normals**2 - 1) * (1 - 2 * means) / (totals + 2) / 3
    wide = means * totals < 1e4
    a, b = (means * totals)[wide], ((1 - means) * totals)[wide]
    found[wide] = betaincinv(a, b, ndtr(normals[wide]))
    return np.asarray(found)


def _weighted_log_ratio(y: Floats, means: Floats) -> Floats:
    return np.where(y > 0, y * np.log(y / means), 0 * means)
