"""The weights of a result's rival formulas, and the band and the consensus over them."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._fitting.fit import Fit
from .._fitting.inference import with_error_bars, within_y_range
from .._fitting.jacobian import column_lengths
from .._fitting.measurements import closeness
from .._fitting.scatter import Mixture
from .extrapolation import far_rows, rows_in_gaps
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
        """Weighs a search's rivals, or its front if it has none."""
        return cls.among(outcome.rivals or outcome.front)

    @classmethod
    def among(cls, rivals: Iterable[Candidate]) -> "Shortlist":
        """Weighs the rivals by their scores, and leaves out those that are ruled out."""
        ranked = sorted(rivals, key=lambda rival: rival.nats)[:MOST_RIVALS]
        behind = np.array([rival.nats - ranked[0].nats for rival in ranked]) / TEMPERATURE
        weights = np.exp(-behind[behind < RULED_OUT])
        fits = tuple(rival.fit for rival in ranked[: len(weights)])
        return cls(fits, (*(weights / weights.sum()).tolist(),), ranked[0].worth)

    def weight_of(self, fit: Fit) -> float | None:
        """Returns a formula's weight, or None if it is not listed."""
        return self.weights[self.fits.index(fit)] if fit in self.fits else None

    def within(self, columns: frozenset[int]) -> "Shortlist":
        """Keeps the formulas that need no other column."""
        kept = [fit.used <= columns for fit in self.fits]
        fits, weights = itertools.compress(self.fits, kept), itertools.compress(self.weights, kept)
        return Shortlist((*fits,), (*weights,), self.worth)

    @quietly
    def consensus(self, rows: Dataset) -> Floats:
        """Returns the weighted mean of the middle half of the values, which no wild one moves."""
        return _middle(*self._values(rows))[0]

    @quietly
    def band(self, rows: Dataset, level: float, kind: str) -> tuple[Floats, Floats]:
        """Returns the quantiles of the weighted mixture of the rivals' own distributions.

        Rivals of several columns often agree by chance on what a column does far from the rows. So
        there, unless they fit closely, the band also holds all that it does among them. In a gap it
        always does, since no fit, however close, tells how the two columns act together.
        """
        low, high = self._mixed_band(rows, level, kind)
        moves = [([far], 1.0) for pair in rows_in_gaps(self.fits, rows) for far in pair]
        used = {column for fit in self.fits for column in fit.used}
        if len(used) > 1 and (outside := far_rows(self.fits, rows)):
            moves.append((outside, 1 - closeness(1 - (self.fits[0].r2 or 0))))
        for far, share in moves:
            indices = np.flatnonzero(np.any([each.rows for each in far], axis=0))
            for end in (0, 1):
                inside = rows.take(indices)
                for column, is_far, ends in far:
                    inside.X[is_far[indices], column] = ends[end]
                least, most = self._mixed_band(inside, level, kind)
                low[indices] -= share * np.fmax(low[indices] - least, 0)
                high[indices] += share * np.fmax(most - high[indices], 0)
        return low, high

    def _mixed_band(self, rows: Dataset, level: float, kind: str) -> tuple[Floats, Floats]:
        """Returns the mixture's quantiles, with each rival's error and distance capped."""
        statistics = [fit.statistics_for("interval") for fit in self.fits]
        first, (values, weights) = statistics[0], self._values(rows)
        errors = np.array([fit.curve_errors(rows) for fit in self.fits]) / np.sqrt(self.worth)
        spread = first.rmse / np.sqrt(max(1 - (self.fits[0].r2 or 0), 1e-300))
        largest = np.maximum(WIDEST * spread, np.nan_to_num(errors[0], posinf=np.inf))
        errors = np.fmin(errors, largest)
        centre, deviation = _middle(values, weights)
        farthest = WIDEST * spread + STRAY * deviation
        values = np.clip(values, centre - farthest, centre + farthest)
        errors, has_noise = with_error_bars(errors, rows, kind)
        limits = first.scatter.limits(
            Mixture(values, errors, weights, centre),
            first.level(level),
            [each.noise for each in statistics] if has_noise else [],
            rows.row_sizes,
        )
        # Where most rivals overflow or have no value, the rest cannot speak for them.
        is_open = np.array(self.weights) @ (weights == 0) > 0.5
        low, high = within_y_range(limits, self.fits[0], rows, kind)
        least = first.loss.link.mean_range[0]
        return np.where(is_open, least, low), np.where(is_open, np.inf, high)

    def _values(self, rows: Dataset) -> tuple[Floats, Floats]:
        """Returns each formula's values, and its weight on each row: 0 where it has no value."""
        values = np.array([fit.predict(rows) for fit in self.fits])
        weights = np.isfinite(values) * np.array(self.weights)[:, None]
        return np.where(weights > 0, values, 0), weights / weights.sum(axis=0)


def _middle(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Returns the mean and the standard deviation of the middle half of the weight."""
    order = np.argsort(values, axis=0, kind="stable")
    values, weights = (np.take_along_axis(each, order, 0) for each in (values, weights))
    shares = np.diff(np.clip(weights.cumsum(axis=0), 0.25, 0.75), axis=0, prepend=0.25)
    shares /= shares.sum(axis=0)
    mean = (shares * values).sum(axis=0)
    return mean, column_lengths(np.sqrt(shares) * (values - mean))
