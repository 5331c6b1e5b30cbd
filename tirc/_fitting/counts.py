"""The losses of counts and of proportions: Poisson's and the binomial likelihood."""

import math
from abc import abstractmethod
from dataclasses import replace

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.products import Call, Power, Product, Value
from .._expr.simplification import simplify
from .likelihood import Family, Noise, Working, bounded_nats
from .residuals import Slopes, refitted

EDGE = 1e-12  # a mean keeps this far from the ends of its range, where its weight is infinite
WORKING_EDGE = 0.02  # the same for a search, whose next model may well disagree
OVERDISPERSION_LEVEL = 0.01  # counts that scatter more than they would this often are overdispersed
SEPARATED = 1.0  # with a deviance below this, every row is on its own side of one half
SEPARATION = (
    "the classes are perfectly separated, so the best constants are infinite; these are merely "
    "large enough, and their errors do not hold"
)


class Counts(Family):
    """The dataset's y is the count over its exposure or trials, and these are in its weights."""

    size_option: str
    is_linked = search_follows_fit = True

    @abstractmethod
    def variances(self, means: Floats) -> Floats: ...

    @abstractmethod
    def inside(self, means: Floats, margin: float) -> Floats:
        """Kept off the ends of their range."""

    @abstractmethod
    def unlinked(self, values: Floats) -> Floats: ...

    @abstractmethod
    def count_quantiles(
        self, probability: float, means: Floats, variances: Floats, sizes: Floats
    ) -> Floats:
        """Of counts whose share or rate has these moments."""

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
        from scipy.special import chdtrc

        pearson, dispersion = self.pearson(data, predictions), 1.0
        if (
            degrees > 0
            and self.may_scatter(data)
            and chdtrc(degrees, pearson) < OVERDISPERSION_LEVEL
        ):
            dispersion = pearson / degrees
        scale = math.sqrt(dispersion) * self.view(data, predictions).sigma
        return Noise(scale, math.sqrt(dispersion), dispersion == 1, dispersion)

    def row_noise(self, means: Floats, noise: Noise, sizes: Floats | float = 1.0) -> Floats:
        return np.sqrt(noise.dispersion * self.variances(self.inside(means, 0)) / sizes)

    def interval(
        self,
        means: Floats,
        errors: Floats,
        quantile: float,
        noise: Noise | None,
        sizes: Floats | float,
    ) -> tuple[Floats, Floats]:
        from scipy.special import ndtr

        means, each = self.inside(means, EDGE), np.broadcast_to(sizes, means.shape)
        if noise is None:
            spread = quantile * errors / self.variances(means)
            low, high = (self.unlinked(self.linked(means) + sign * spread) for sign in (-1, 1))
            return low * each, high * each
        variances = errors**2 + self.row_noise(means, noise, each) ** 2
        low, high = (
            self.count_quantiles(float(ndtr(sign * quantile)), means, variances, each)
            for sign in (-1, 1)
        )
        return low, high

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

    def _first_means(self, data: Dataset) -> Floats:
        sizes = (1 if data.weights is None else data.weights) / data.sigma**2
        return (data.y * sizes + data.mean) / (sizes + 1)

    def _spread(self, data: Dataset) -> float:
        return float(self.variances(np.array([data.mean]))[0])


class Poisson(Counts):
    name, size_option, mean_range = "poisson", "exposure", (0, math.inf)

    def prepared(self, data: Dataset) -> Dataset:
        if not data.y.any():
            raise ValueError("every count is 0, so there is no rate to fit")
        return super().prepared(data)

    def variances(self, means: Floats) -> Floats:
        return means

    def inside(self, means: Floats, margin: float) -> Floats:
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
        self, probability: float, means: Floats, variances: Floats, sizes: Floats
    ) -> Floats:
        from scipy.stats import nbinom

        share = np.minimum(means / (variances * sizes), 1 - 1e-6)
        counts = nbinom.ppf(probability, means * sizes * share / (1 - share), share)
        return np.where(np.isinf(variances), np.inf if probability > 0.5 else 0, counts)


class Binomial(Counts):
    name, size_option, mean_range = "binomial", "trials", (0, 1)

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

    def inside(self, means: Floats, margin: float) -> Floats:
        return np.clip(means, margin, 1 - max(margin, 1e-15))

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
        return bool((data.y % 1).any())

    def nats(self, data: Dataset, predictions: Floats) -> float:
        from scipy.special import gammaln, xlogy

        trials = (1 if data.weights is None else data.weights) / data.sigma**2
        saturated = -gammaln(trials + 1) + sum(
            gammaln(trials * share + 1) - xlogy(trials * share, share)
            for share in (data.y, 1 - data.y)
        )
        return self.sse(data, predictions) / 2 + float(np.sum(saturated))

    def is_separated(self, data: Dataset, predictions: Floats) -> bool:
        return not self.may_scatter(data) and self.error(data, predictions) < SEPARATED

    def count_quantiles(
        self, probability: float, means: Floats, variances: Floats, sizes: Floats
    ) -> Floats:
        from scipy.stats import betabinom

        inflation = variances * sizes / self.variances(means)
        correlation = np.clip((inflation - 1) / np.maximum(sizes - 1, 1), 1e-6, 1 - 1e-6)
        total, counts = 1 / correlation - 1, np.full(len(means), np.nan)
        for trials in np.unique(sizes):
            rows = np.flatnonzero((sizes == trials) & np.isfinite(means))
            for part in np.array_split(rows, 1 + len(rows) * int(trials) // 10**6):
                a, b = means[part] * total[part], (1 - means[part]) * total[part]
                chances = betabinom.pmf(np.arange(trials)[:, None], int(trials), a, b)
                counts[part] = (np.cumsum(chances, axis=0) < probability).sum(axis=0)
        return counts


def _weighted_log_ratio(y: Floats, means: Floats) -> Floats:
    return np.where(y > 0, y * np.log(y / means), 0 * means)
