"""How new rows scatter about a formula, and so how wide its intervals are.

A loss decides the fit, and names one of these distributions for what follows from it. Each takes
a *mixture* of rival formulas, and a single formula is a mixture of one.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._data.arrays import TINY, Floats
from .._programs import mixture_quantiles

TABLE_STEPS = 4096

Limits = tuple[Floats, Floats]


class Noise(NamedTuple):
    """The size of the noise that a fit leaves."""

    scale: float  # the standard deviation of a row with weight 1 in the `information_view`
    new_row: float  # that of a typical row, as `Scatter.deviations` takes it
    is_known: bool  # from error bars or from counting, and not from the residuals
    dispersion: float = 1.0  # the variance over that which the weights imply


class Level(NamedTuple):
    """The confidence level of an interval."""

    probability: float  # of a value below the upper limit
    degrees: float  # of freedom of the noise; infinite if it is known

    @property
    def quantile(self) -> float:
        """The upper limit in standard errors, under Student's or the normal distribution."""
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
        """Returns the lower (−1) or upper (1) limit, if each rival has Student's distribution."""
        if len(self.means) == 1:
            return np.asarray(self.means[0] + side * level.quantile * self.errors[0])
        parts = np.broadcast_arrays(side * self.means, np.maximum(self.errors, TINY), self.weights)
        table = _student_table(min(level.degrees, 1e9))
        return side * mixture_quantiles(np.array(parts), table, level.probability, level.quantile)


@lru_cache(maxsize=16)
def _student_table(degrees: float) -> Floats:
    """Tabulates Student's distribution function and its slopes at even steps of z/(1 + |z|)."""
    from scipy.special import stdtr

    steps = np.linspace(-1, 1, TABLE_STEPS + 1)
    chances = np.r_[0, stdtr(degrees, steps[1:-1] / (1 - np.abs(steps[1:-1]))), 1]
    return np.array([chances, np.gradient(chances)])


class Scatter:
    """Normal noise of one size on all rows."""

    def deviations(self, means: Floats, noise: Noise, sizes: Floats | float = 1.0) -> Floats:
        """Returns the standard deviation of a new row at each mean."""
        return np.full(len(means), noise.new_row)

    def limits(
        self, mixture: Mixture, level: Level, noises: Sequence[Noise], sizes: Floats
    ) -> Limits:
        """Bounds a new row, given each rival's noise; or without any noises, the mean."""
        if noises:
            spreads = [self.deviations(*each) for each in zip(mixture.means, noises, strict=True)]
            mixture = mixture._replace(errors=np.hypot(mixture.errors, spreads))
        return mixture.limit(-1, level), mixture.limit(1, level)


class UnknownScatter(Scatter):
    """The scatter of a loss that is no likelihood, so that only the mean has an interval."""

    def limits(
        self, mixture: Mixture, level: Level, noises: Sequence[Noise], sizes: Floats
    ) -> Limits:
        if noises:
            raise ValueError(
                'this loss does not say how new rows scatter, so only kind="mean" can be had; '
                "for limits of new rows, fit a low and a high quantile"
            )
        return super().limits(mixture, level, noises, sizes)


class ProportionalScatter(Scatter):
    """Normal noise in proportion to the mean."""

    def deviations(self, means: Floats, noise: Noise, sizes: Floats | float = 1.0) -> Floats:
        return noise.new_row * np.abs(means)


class GammaScatter(ProportionalScatter):
    """Skewed noise in proportion to the mean, whose limits keep the mean's sign."""

    def limits(
        self, mixture: Mixture, level: Level, noises: Sequence[Noise], sizes: Floats
    ) -> Limits:
        """Mixes the rivals on the scale of logarithms. One of the other sign has no say."""
        means, errors, weights, centre = mixture
        each = [_log_noise(noise.new_row, level) for noise in noises] or [(0.0, 0.0, 0.0)]
        shift, below, above = np.array(each).T[..., None]
        has_sign = means / centre > 0
        logs = np.log(np.where(has_sign, means / centre, 1)) + shift
        shares = np.where(has_sign, errors / np.abs(means), 0)
        weights = weights * has_sign / (weights * has_sign).sum(axis=0)
        factors = [
            np.exp(Mixture(logs, np.hypot(shares, spread), weights, centre).limit(side, level))
            for side, spread in ((-1, below), (1, above))
        ]
        magnitudes = np.maximum(np.abs(centre) * factors, TINY)
        ends = np.where(centre == 0, 0, np.sign(centre) * magnitudes)
        return ends.min(axis=0), ends.max(axis=0)


def _log_noise(share: float, level: Level) -> tuple[float, float, float]:
    """Returns the median of the logarithm of gamma noise, and its deviations below and above."""
    from scipy.special import gammaincinv, ndtri

    if share < 1e-6:
        return 0.0, share, share
    chances = [1 - level.probability, 0.5, level.probability]
    low, median, high = np.log(np.maximum(gammaincinv(share**-2, chances) * share**2, TINY))
    normal = ndtri(level.probability)
    return median, (median - low) / normal, (high - median) / normal
