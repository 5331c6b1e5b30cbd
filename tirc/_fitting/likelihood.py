"""What a loss must tell a fit, a search and an interval."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.products import Product
from .._programs import mixture_quantiles
from .residuals import Slopes

TABLE_STEPS = 4096


class Noise(NamedTuple):
    scale: float  # the standard deviation of a row with weight 1 in the `information_view`
    new_row: float  # that of a typical row, as `row_noise` takes it
    is_known: bool  # from error bars or from counting, and not from the residuals
    dispersion: float = 1.0  # the variance over that which the weights imply


class Level(NamedTuple):
    """Of an interval."""

    probability: float  # of a value below the upper limit
    degrees: float  # of freedom of the noise; infinite if it is known

    @property
    def quantile(self) -> float:
        from scipy.special import ndtri, stdtrit

        if self.degrees == math.inf:
            return float(ndtri(self.probability))
        return float(stdtrit(self.degrees, self.probability))


class Mixture(NamedTuple):
    """What rival formulas predict, in a row for each of them."""

    means: Floats
    errors: Floats
    weights: Floats
    centre: Floats  # their consensus

    def limit(self, side: int, level: Level) -> Floats:
        """The lower or upper one, if each rival has Student's distribution."""
        parts = np.broadcast_arrays(
            side * self.means, np.maximum(self.errors, 1e-300), self.weights
        )
        table = _student_table(min(level.degrees, 1e9))
        return side * mixture_quantiles(np.array(parts), table, level.probability, level.quantile)


@lru_cache(maxsize=16)
def _student_table(degrees: float) -> Floats:
    """Its distribution function at even steps of z/(1 + |z|), and the slopes."""
    from scipy.special import stdtr

    steps = np.linspace(-1, 1, TABLE_STEPS + 1)
    chances = np.r_[0, stdtr(degrees, steps[1:-1] / (1 - np.abs(steps[1:-1]))), 1]
    return np.array([chances, np.gradient(chances)])


class Misfit(NamedTuple):
    """What a test between nested fits needs of each."""

    nats: float
    rows: int
    degrees: int
    noise: Noise
    robust_loss: tuple[float, float] | None


class Working(NamedTuple):
    """What a search fits by least squares in place of the rows themselves."""

    factors: Floats  # on the weights
    targets: Floats | None = None  # in place of y

    def applied_to(self, data: Dataset) -> Dataset:
        y = data.y if self.targets is None else self.targets
        return replace(data, y=y).reweighted(self.factors)


class Likelihood(ABC):
    """Each is fitted by least squares, on its own views of the rows."""

    name: str  # as the `loss` option has it
    size_option: str | None = None  # the option that says how much each row counted
    is_counted = False  # y is a count, whose noise is known from its mean
    is_linked = False  # a search finds the `linked` mean, and not the mean itself
    mean_range = (-math.inf, math.inf)
    weights_follow_fit = False
    search_follows_fit = False  # it has `working` values
    resists_outliers = False
    models_noise = True  # or else it is only a loss, which gives no chances and no new rows

    def prepared(self, data: Dataset) -> Dataset:
        """Raises if the data do not suit it."""
        return data

    def first_view(self, data: Dataset) -> Dataset:
        """The weights to use before there is any fit."""
        return data

    def view(self, data: Dataset, predictions: Floats) -> Dataset:
        """The weights whose least squares improve on these predictions."""
        return data

    def information_view(self, data: Dataset, predictions: Floats) -> Dataset:
        """The weights whose Jacobian gives the constants' errors."""
        return self.view(data, predictions)

    def working(self, data: Dataset, predictions: Floats | None) -> Working | None:
        """For a search whose best model predicts this, or None to keep to the first view."""
        return None

    def linked(self, means: Floats) -> Floats:
        return means

    def link_slopes(self, means: Floats) -> Floats | float:
        """Of the means by their `linked` values."""
        return 1.0

    def unlinked_terms(self, terms: list[Product]) -> list[Product]:
        """The formula of the mean, from one that a search found."""
        return terms

    def level(self, data: Dataset) -> float:
        """The best constant."""
        return data.mean

    def row_noise(self, means: Floats, noise: Noise, sizes: Floats | float = 1.0) -> Floats:
        """The standard deviation of a new row."""
        return np.full(len(means), noise.new_row)

    def interval(
        self, means: Floats, errors: Floats, level: Level, noise: Noise | None, sizes: Floats
    ) -> tuple[Floats, Floats]:
        """For a new row with this `noise`, or without it for the mean."""
        spread = errors if noise is None else np.hypot(errors, self.row_noise(means, noise))
        return means - level.quantile * spread, means + level.quantile * spread

    def mixture_interval(
        self, mixture: Mixture, level: Level, noises: Sequence[Noise] | None, sizes: Floats
    ) -> tuple[Floats, Floats]:
        """The same over rival formulas, each with its noise."""
        if noises:
            spreads = [self.row_noise(*each) for each in zip(mixture.means, noises, strict=True)]
            mixture = mixture._replace(errors=np.hypot(mixture.errors, spreads))
        return mixture.limit(-1, level), mixture.limit(1, level)

    def robust_loss(
        self, data: Dataset, predictions: Floats, degrees: int
    ) -> tuple[float, float] | None:
        """Where the fit does not minimise `nats`: what it does, and its rise at one error."""
        return None

    def chance(self, plainer: Misfit, fuller: Misfit) -> float:
        """That the fuller formula would gain so much, if the plainer one were true."""
        from scipy.special import chdtrc

        spared, rise = plainer.degrees - fuller.degrees, 2 * max(plainer.nats - fuller.nats, 0)
        if fuller.noise.is_known:
            return float(chdtrc(spared, rise))
        return f_test(math.expm1(min(rise / fuller.rows, 700)) * fuller.degrees, plainer, fuller)

    def may_scatter(self, data: Dataset) -> bool:
        """Whether the residuals can be larger than the likelihood expects."""
        return True

    def is_separated(self, data: Dataset, predictions: Floats) -> bool:
        """Whether ever larger constants would fit ever better."""
        return False

    def saturated_rows(self, data: Dataset, predictions: Floats) -> NDArray[np.bool_]:
        """Those whose y is at an end of `mean_range`, and whose mean has all but reached it."""
        return np.zeros(len(data.y), bool)

    @abstractmethod
    def error(self, data: Dataset, predictions: Floats) -> float:
        """What orders a front: like a mean squared error, in any unit."""

    @abstractmethod
    def rise(self, data: Dataset, predictions: Floats, best: Floats) -> float:
        """Of the loss, from the `best` predictions to these."""

    @abstractmethod
    def rise_unit(self, data: Dataset, best: Floats, noise: Noise) -> float:
        """The rise at one standard error."""

    @abstractmethod
    def sse(self, data: Dataset, predictions: Floats) -> float: ...

    @abstractmethod
    def nats(self, data: Dataset, predictions: Floats) -> float:
        """Minus the log-likelihood."""

    @abstractmethod
    def noise(self, data: Dataset, predictions: Floats, degrees: int) -> Noise: ...

    @abstractmethod
    def left_out_nats(self, data: Dataset, predictions: Floats, slopes: Slopes) -> float:
        """Those of each row when it is left out of the fit, under the likeliest kind of noise.

        They are up to a constant of the dataset. Leaving a row out takes back what a term gained by
        fitting it.
        """


class Family(Likelihood):
    """Its noise follows the mean."""

    weights_follow_fit = True

    @abstractmethod
    def deviations(self, data: Dataset, predictions: Floats) -> Floats:
        """Of each row with weight 1, up to the dispersion."""

    @abstractmethod
    def deviances(self, y: Floats, means: Floats) -> Floats: ...

    def view(self, data: Dataset, predictions: Floats) -> Dataset:
        return data.with_deviations(self.deviations(data, predictions))

    @quietly
    def error(self, data: Dataset, predictions: Floats) -> float:
        """The deviance."""
        deviances = self.deviances(data.y, predictions)
        total = float((deviances if data.weights is None else deviances * data.weights).sum())
        return max(total, 0.0) / data.sigma**2 if math.isfinite(total) else math.inf

    def rise(self, data: Dataset, predictions: Floats, best: Floats) -> float:
        return self.error(data, predictions) - self.error(data, best)

    def rise_unit(self, data: Dataset, best: Floats, noise: Noise) -> float:
        return noise.dispersion

    def pearson(self, data: Dataset, predictions: Floats) -> float:
        view = self.view(data, predictions)
        return view.chi_squared(view.squared_error(predictions))


def sizes_of(rows: Dataset) -> Floats:
    return np.ones(len(rows.X)) if rows.sizes is None else rows.sizes


def f_test(rise: float, plainer: Misfit, fuller: Misfit) -> float:
    """`rise` is in units of the fuller fit's variance."""
    from scipy.special import fdtrc

    spared = plainer.degrees - fuller.degrees
    return float(fdtrc(spared, fuller.degrees, rise / spared)) if fuller.degrees > 0 else math.nan


def bounded_nats(deviance: float, rows: int) -> float:
    """For a known noise, which is taken to be larger where the residuals show that it is."""
    return deviance / 2 if deviance <= rows else rows / 2 * (1 + math.log(deviance / rows))
