"""The weights of a result's rival formulas, and the band and the consensus over them."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._fitting.fit import Fit
from .._fitting.inference import with_error_bars, within_y_range
from .._fitting.likelihood import Mixture, sizes_of
from .selection import Candidate, Outcome

MOST_RIVALS = 20
# Some formula always fits these rows best by chance, and none is exactly right. So a weight falls
# by e only for so many nats.
TEMPERATURE = 3.0
RULED_OUT = 7  # a formula whose weight is below the first one's by e to this power is not listed
WIDEST = 0.5  # of y's standard deviation; a larger error of a curve is no longer a linear matter
STRAY = 4  # a rival counts as at most that, and so many of the middle half's deviations, from them


class Shortlist(NamedTuple):
    """The formulas that the data do not rule out, likeliest first."""

    fits: tuple[Fit, ...]
    weights: tuple[float, ...]
    worth: float  # of a row

    @classmethod
    def of(cls, outcome: Outcome) -> "Shortlist":
        return cls.among(outcome.rivals or outcome.front)

    @classmethod
    def among(cls, rivals: Iterable[Candidate]) -> "Shortlist":
        ranked = sorted(rivals, key=lambda rival: rival.nats)[:MOST_RIVALS]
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
        errors, has_noise = with_error_bars(errors, rows, kind)
        limits = first.likelihood.mixture_interval(
            Mixture(values, errors, weights, centre),
            first.level((1 + level) / 2),
            [each.noise_model for each in statistics] if has_noise else None,
            sizes_of(rows),
        )
        return within_y_range(limits, self.fits[0], rows, kind)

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
