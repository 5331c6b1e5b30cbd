"""The weights of a result's rival formulas, and the band and the consensus over them."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, bisected, quietly
from .._data.dataset import Dataset
from .._fitting.fit import Fit
from .._fitting.inference import band_around
from .selection import Outcome

MOST_RIVALS = 20
# Some formula always fits these rows best by chance, and none is exactly right. So a weight falls
# by e only for so many nats.
TEMPERATURE = 3.0
RULED_OUT = 7  # a formula whose weight is below the first one's by e to this power is not listed
WIDEST = 0.5  # of y's standard deviation; a larger error of a curve is no longer a linear matter
STRAY = 4  # a rival counts as at most that, and so many of the middle half's deviations, from them
HALVINGS = 40


class Shortlist(NamedTuple):
    """The formulas that the data do not rule out, likeliest first."""

    fits: tuple[Fit, ...]
    weights: tuple[float, ...]
    worth: float  # of a row

    @classmethod
    def of(cls, outcome: Outcome) -> "Shortlist":
        ranked = sorted(outcome.rivals or outcome.front, key=lambda rival: rival.nats)[:MOST_RIVALS]
        behind = np.array([rival.nats - ranked[0].nats for rival in ranked]) / TEMPERATURE
        weights = np.exp(-behind[behind < RULED_OUT])
        fits = tuple(rival.fit for rival in ranked[: len(weights)])
        return cls(fits, (*(weights / weights.sum()).tolist(),), ranked[0].worth)

    @property
    def used(self) -> frozenset[int]:
        return frozenset().union(*(fit.used for fit in self.fits))

    def within(self, columns: frozenset[int]) -> "Shortlist":
        """Those that need no other column."""
        kept = [fit.used <= columns for fit in self.fits]
        fits, weights = itertools.compress(self.fits, kept), itertools.compress(self.weights, kept)
        return Shortlist((*fits,), (*weights,), self.worth)

    @quietly
    def consensus(self, rows: Dataset) -> Floats:
        """The weighted mean of the middle half of their values, which no wild one can move."""
        return _middle(*self._values(rows))[0]

    @quietly
    def band(self, rows: Dataset, level: float, kind: str) -> tuple[Floats, Floats]:
        """The quantiles of the weighted mixture of the rivals' own distributions."""
        from scipy.special import stdtr

        statistics = [fit.statistics_for("interval") for fit in self.fits]
        first, (values, weights) = statistics[0], self._values(rows)
        errors = np.array([fit.curve_errors(rows) for fit in self.fits]) / np.sqrt(self.worth)
        spread = first.rmse / np.sqrt(max(1 - (self.fits[0].r2 or 0), 1e-300))
        errors = np.fmin(
            errors, np.maximum(WIDEST * spread, np.nan_to_num(errors[0], posinf=np.inf))
        )
        centre, deviation = _middle(values, weights)
        farthest = WIDEST * spread + STRAY * deviation
        values = np.clip(values, centre - farthest, centre + farthest)
        if first.likelihood.size_option:
            variances = (weights * (errors**2 + (values - centre) ** 2)).sum(axis=0)
            return band_around(centre, np.sqrt(variances), first, rows, level, kind)
        if kind == "prediction":
            noises = [
                each.likelihood.row_noise(means, each.noise_model)
                for each, means in zip(statistics, values, strict=True)
            ]
            errors = np.hypot(errors, rows.deviations if rows.is_absolute else noises)
        errors = np.maximum(errors, 1e-300)
        degrees = 1e9 if first.is_noise_known else max(first.degrees_of_freedom, 1)

        def share_below(y: Floats) -> Floats:
            return np.asarray((weights * stdtr(degrees, (y - values) / errors)).sum(axis=0))

        def quantile(probability: float) -> Floats:
            ends = np.where(weights > 0, values + errors * first.quantile(probability), np.nan)
            return _root(
                lambda y: share_below(y) - probability, np.fmin.reduce(ends), np.fmax.reduce(ends)
            )

        return quantile((1 - level) / 2), quantile((1 + level) / 2)

    @quietly
    def agreed_range(self) -> tuple[str, float, float] | None:
        """For a pick of one column: where the likelier rivals stay within a row's noise of it.

        An end is infinite if they do so for a span beyond the rows.
        """
        pick, *likelier = itertools.compress(
            self.fits, [w > self.weights[0] / 10 for w in self.weights]
        )
        is_alike = all(fit.used <= pick.used for fit in likelier) and not pick.schema.categories
        if not (pick.statistics and pick.statistics.span and likelier and is_alike):
            return None
        (low, high), ends = pick.statistics.span, []
        for start, side in ((low, -1), (high, 1)):
            x = start + side * np.linspace(0, high - low, 101)
            x = x[x * (low + high) > 0] if low * high >= 0 else x  # a column of one sign keeps it
            gaps = np.abs(
                [fit.predict(pick.along(x)) - pick.predict(pick.along(x)) for fit in likelier]
            )
            parted = np.flatnonzero(~(gaps <= 2 * pick.statistics.rmse).all(axis=0))
            ends.append(float(x[parted[0]]) if len(parted) else side * np.inf)
        return pick.schema.columns[min(pick.used)], ends[0], ends[1]

    def _values(self, rows: Dataset) -> tuple[Floats, Floats]:
        """And each one's weight on each row, which is 0 where it has no value."""
        values = np.array([fit.predict(rows) for fit in self.fits])
        weights = np.isfinite(values) * np.array(self.weights)[:, None]
        return np.where(weights > 0, values, 0), weights / weights.sum(axis=0)


def _middle(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of the middle half of the weight."""
    order = np.argsort(values, axis=0, kind="stable")
    values, weights = (np.take_along_axis(each, order, 0) for each in (values, weights))
    shares = np.diff(np.clip(weights.cumsum(axis=0), 0.25, 0.75), axis=0, prepend=0.25)
    shares /= shares.sum(axis=0)
    mean = (shares * values).sum(axis=0)
    return mean, np.hypot.reduce(np.sqrt(shares) * (values - mean), axis=0)


def _root(function: Callable[[Floats], Floats], low: Floats, high: Floats) -> Floats:
    """Found on the inverse hyperbolic sine, since a wild rival may put one end very far off."""
    unit = np.maximum(np.minimum(np.abs(low), np.abs(high)), 1e-300)
    a, b = np.arcsinh(low / unit), np.arcsinh(high / unit)
    found = np.sinh(bisected(lambda at: function(np.sinh(at) * unit), a, b, HALVINGS)) * unit
    return np.where(np.isfinite(a + b) & (low < high), found, np.where(np.isinf(low), low, high))
