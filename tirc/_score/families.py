"""Likelihoods whose noise follows the mean: relative errors, counts and proportions."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.reading import Data
from .._data.table import EXACT, Table
from .._formula.products import Call, Power, Product, Value
from .._formula.simplifying import simplify
from .gaussian import Likelihood, Noise, Working, bounded_nats, root_mean_square
from .left_out import Slopes, refitted

LEAST_SIZE = 0.1  # of |y|, for a prediction that has the wrong sign or is far too small
EDGE = 1e-12  # a mean keeps this far from the ends of its range, where its weight is infinite
WORKING_EDGE = 0.02  # the same for a search, whose next model may well disagree
OVERDISPERSION_LEVEL = 0.01  # counts that scatter more than they would this often are overdispersed
SEPARATED = 1.0  # with a deviance below this, every row is on its own side of one half
SEPARATION = (
    "the classes are perfectly separated, so the best constants are infinite; these are merely "
    "large enough, and their errors do not hold"
)


class Family(Likelihood, ABC):
    weights_follow_fit = True

    @abstractmethod
    def deviations(self, table: Table, predictions: Floats) -> Floats:
        """Of each row with weight 1, up to the dispersion."""

    @abstractmethod
    def deviances(self, y: Floats, means: Floats) -> Floats: ...

    def view(self, table: Table, predictions: Floats) -> Table:
        return table.with_deviations(self.deviations(table, predictions))

    @quietly
    def error(self, table: Table, predictions: Floats) -> float:
        """The deviance."""
        deviances = self.deviances(table.y, predictions)
        total = float((deviances if table.weights is None else deviances * table.weights).sum())
        return max(total, 0.0) / table.sigma**2 if math.isfinite(total) else math.inf

    def rise(self, table: Table, predictions: Floats, best: Floats) -> float:
        return self.error(table, predictions) - self.error(table, best)

    def rise_unit(self, table: Table, best: Floats, noise: Noise) -> float:
        return noise.dispersion

    def pearson(self, table: Table, predictions: Floats) -> float:
        view = self.view(table, predictions)
        return view.chi_squared(view.squared_error(predictions))


class Relative(Family):
    """Errors in proportion to the prediction. Dividing by y instead would pull the curve down."""

    name = "relative"

    def prepared(self, data: Data) -> Data:
        y = data.table.y
        if data.table.is_absolute:
            raise ValueError(
                'sigma already gives the size of each error, so loss="relative" cannot'
            )
        if not (y.min() > 0 or y.max() < 0):
            raise ValueError(
                f'loss="relative" needs a y of one sign, but it runs from {y.min():g} to '
                f"{y.max():g}; leave out the rows that are lost in noise, or give sigma"
            )
        return data

    def first_view(self, table: Table) -> Table:
        return self.view(table, table.y)

    def deviations(self, table: Table, predictions: Floats) -> Floats:
        return np.maximum(predictions * np.sign(table.y), LEAST_SIZE * np.abs(table.y))

    def deviances(self, y: Floats, means: Floats) -> Floats:
        """The gamma distribution's, which are close to the squared relative errors."""
        excess = (y - means) / means
        return np.where(np.abs(excess) < 1e-5, excess**2, 2 * (excess - np.log1p(excess)))

    def sse(self, table: Table, predictions: Floats) -> float:
        return self.pearson(table, predictions)

    def nats(self, table: Table, predictions: Floats) -> float:
        """In the saddlepoint approximation."""
        variance = max(self.error(table, predictions) / len(table.y), EXACT)
        nats = len(table.y) / 2 * math.log(2 * math.pi * math.e * variance)
        return min(nats + float(np.log(np.abs(table.y)).sum()), 1e300)

    def noise(self, table: Table, predictions: Floats, degrees: int) -> Noise:
        dispersion = self.pearson(table, predictions) / max(degrees, 1)
        weight = 1.0 if table.weights is None else float(np.median(table.weights))
        share = math.sqrt(dispersion / weight) * table.sigma
        scale = math.sqrt(dispersion) * self.view(table, predictions).sigma
        return Noise(scale, share, False, dispersion)

    def row_noise(self, means: Floats, noise: Noise, sizes: Floats | float = 1.0) -> Floats:
        return noise.new_row * np.abs(means)

    @quietly
    def left_out_nats(self, table: Table, predictions: Floats, slopes: Slopes) -> float:
        view = self.view(table, predictions)
        residuals = view.residuals(predictions)
        columns = slopes.times(view.root_weights)
        growth = root_mean_square(residuals / (1 - refitted(residuals, columns)[1]))
        growth = growth / root_mean_square(residuals) if residuals.any() else 1
        variance = self.error(table, predictions) * table.sigma**2 / len(residuals)
        return len(residuals) * math.log(max(math.sqrt(variance) * growth, math.sqrt(EXACT)))


class Counts(Family):
    """The table's y is the count over its exposure or trials, and these are in its weights."""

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

    def prepared(self, data: Data) -> Data:
        if data.table.is_absolute:
            raise ValueError(f'counts have their own errors, so loss="{self.name}" takes no sigma')
        counts = data.table.y if data.sizes is None else data.table.y * data.sizes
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
        return data._replace(table=replace(data.table, is_absolute=True))

    def first_view(self, table: Table) -> Table:
        return self.view(table, self._first_means(table))

    def deviations(self, table: Table, predictions: Floats) -> Floats:
        return np.sqrt(self.variances(self.inside(predictions, EDGE * table.mean)))

    def working(self, table: Table, predictions: Floats | None) -> Working:
        """Fisher scoring's weights and targets, on the scale of the link."""
        means = self._first_means(table) if predictions is None else predictions
        variances = self.variances(self.inside(means, WORKING_EDGE * self._spread(table)))
        linked = self.linked(self.inside(means, EDGE * table.mean))
        return Working(variances, linked + (table.y - means) / variances)

    def sse(self, table: Table, predictions: Floats) -> float:
        return min(self.error(table, predictions), 1e300)

    def noise(self, table: Table, predictions: Floats, degrees: int) -> Noise:
        from scipy.special import chdtrc

        pearson, dispersion = self.pearson(table, predictions), 1.0
        if (
            degrees > 0
            and self.may_scatter(table)
            and chdtrc(degrees, pearson) < OVERDISPERSION_LEVEL
        ):
            dispersion = pearson / degrees
        scale = math.sqrt(dispersion) * self.view(table, predictions).sigma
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
    def left_out_nats(self, table: Table, predictions: Floats, slopes: Slopes) -> float:
        view = self.view(table, predictions)
        residuals = view.residuals(predictions) * view.unit / view.sigma
        columns = slopes.times(view.root_weights)
        leverages = refitted(residuals, columns)[1]
        # Left out, a row pulls on the link by this much less. Near separation that is overstated.
        deviance = self.error(table, predictions)
        rises = np.minimum(
            residuals**2 * leverages / (1 - leverages),
            math.log(len(table.y)) * max(deviance / len(table.y), 1),
        )
        deviance += 2 * float(rises.sum())
        return bounded_nats(deviance, len(table.y)) if self.may_scatter(table) else deviance / 2

    def _first_means(self, table: Table) -> Floats:
        sizes = (1 if table.weights is None else table.weights) / table.sigma**2
        return (table.y * sizes + table.mean) / (sizes + 1)

    def _spread(self, table: Table) -> float:
        return float(self.variances(np.array([table.mean]))[0])


class Poisson(Counts):
    name, size_option, mean_range = "poisson", "exposure", (0, math.inf)

    def prepared(self, data: Data) -> Data:
        if not data.table.y.any():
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

    def nats(self, table: Table, predictions: Floats) -> float:
        from scipy.special import gammaln, xlogy

        counts = table.y * (1 if table.weights is None else table.weights) / table.sigma**2
        saturated = float((counts - xlogy(counts, counts) + gammaln(counts + 1)).sum())
        return self.sse(table, predictions) / 2 + saturated

    def count_quantiles(
        self, probability: float, means: Floats, variances: Floats, sizes: Floats
    ) -> Floats:
        from scipy.stats import nbinom

        share = np.minimum(means / (variances * sizes), 1 - 1e-6)
        counts = nbinom.ppf(probability, means * sizes * share / (1 - share), share)
        return np.where(np.isinf(variances), np.inf if probability > 0.5 else 0, counts)


class Binomial(Counts):
    name, size_option, mean_range = "binomial", "trials", (0, 1)

    def prepared(self, data: Data) -> Data:
        y = data.table.y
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
            replace(own, coefficient=replace(own.coefficient, number=-own.coefficient.number))
            for own in terms
        ]
        odds_against = Product(powers=[Power(Call("exp", negated))])
        return [Product(powers=[Power(Call("id", [Product(), odds_against]), Value(-1))])]

    def deviances(self, y: Floats, means: Floats) -> Floats:
        both = _weighted_log_ratio(y, means) + _weighted_log_ratio(1 - y, 1 - means)
        return np.where((means < 0) | (means > 1), np.inf, 2 * both)

    def may_scatter(self, table: Table) -> bool:
        """Single trials cannot."""
        return bool((table.y % 1).any())

    def nats(self, table: Table, predictions: Floats) -> float:
        from scipy.special import gammaln, xlogy

        trials = (1 if table.weights is None else table.weights) / table.sigma**2
        saturated = -gammaln(trials + 1) + sum(
            gammaln(trials * share + 1) - xlogy(trials * share, share)
            for share in (table.y, 1 - table.y)
        )
        return self.sse(table, predictions) / 2 + float(np.sum(saturated))

    def is_separated(self, table: Table, predictions: Floats) -> bool:
        return not self.may_scatter(table) and self.error(table, predictions) < SEPARATED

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
