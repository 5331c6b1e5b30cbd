"""The weights of a result's rival formulas, and the band and the consensus over them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, bisected, quietly
from .bands import NewRows, band
from .formula import Formula
from .selection import Candidate, description_length

MOST_RIVALS = 20
# Some formula always fits these rows best by chance, and none is exactly right. So a weight falls
# by e only for so many nats.
TEMPERATURE = 3.0
RULED_OUT = 7  # a formula whose weight is below the first one's by e to this power is not listed
WIDEST = 0.5  # of y's standard deviation; a larger error of a curve is no longer a linear matter
STRAY = 4  # a rival counts as at most that, and so many of the middle half's deviations, from them
HALVINGS = 40


class Rival(NamedTuple):
    formula: Formula
    weight: float


def weighted(candidates: Sequence[Candidate], rows: int) -> tuple[Rival, ...]:
    """Those that the data do not rule out, likeliest first."""
    lengths = np.array([description_length(own, rows) for own in candidates])
    behind = (lengths - lengths.min()) / TEMPERATURE
    order = [i for i in np.argsort(lengths, kind="stable")[:MOST_RIVALS] if behind[i] < RULED_OUT]
    weights = np.exp(-behind[order])
    return tuple(
        Rival(candidates[i].model, float(w))
        for i, w in zip(order, weights / weights.sum(), strict=True)
    )


@quietly
def consensus(rivals: Sequence[Rival], rows: NewRows) -> Floats:
    """The weighted mean of the middle half of the rivals' values, which no wild one can move."""
    return _middle(*_values(rivals, rows))[0]


def _middle(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of the middle half of the weight."""
    order = np.argsort(values, axis=0, kind="stable")
    values, weights = (np.take_along_axis(own, order, 0) for own in (values, weights))
    shares = np.diff(np.clip(weights.cumsum(axis=0), 0.25, 0.75), axis=0, prepend=0.25)
    shares /= shares.sum(axis=0)
    mean = (shares * values).sum(axis=0)
    return mean, np.hypot.reduce(np.sqrt(shares) * (values - mean), axis=0)


@quietly
def joint_band(
    rivals: Sequence[Rival], rows: NewRows, worth: float, level: float, kind: str
) -> tuple[Floats, Floats]:
    """The quantiles of the weighted mixture of the rivals' own distributions."""
    from scipy.special import stdtr

    first = rivals[0].formula._fitted_statistics("interval")
    values, weights = _values(rivals, rows)
    errors = np.array([own.formula._errors_on(rows) for own in rivals]) / np.sqrt(worth)
    spread = first.rmse / np.sqrt(max(1 - (rivals[0].formula.r2 or 0), 1e-300))
    widest = np.maximum(WIDEST * spread, np.nan_to_num(errors[0], posinf=np.inf))
    errors = np.fmin(errors, widest)
    centre, deviation = _middle(values, weights)
    farthest = WIDEST * spread + STRAY * deviation
    values = np.clip(values, centre - farthest, centre + farthest)
    if first.likelihood.size_option:
        variances = (weights * (errors**2 + (values - centre) ** 2)).sum(axis=0)
        return band(centre, np.sqrt(variances), first, rows, level, kind)
    if kind == "prediction":
        fits = (own.formula._fitted_statistics("interval") for own in rivals)
        noises = [
            fit.likelihood.row_noise(own, fit.noise_model)
            for fit, own in zip(fits, values, strict=True)
        ]
        errors = np.hypot(errors, noises if rows.sigma is None else rows.sigma)
    errors = np.maximum(errors, 1e-300)
    degrees = 1e9 if first.is_noise_known else max(first.degrees_of_freedom, 1)

    def share_below(y: Floats) -> Floats:
        return np.asarray((weights * stdtr(degrees, (y - values) / errors)).sum(axis=0))

    def quantile(probability: float) -> Floats:
        own = np.where(weights > 0, values + errors * first.quantile(probability), np.nan)
        return _root(
            lambda y: share_below(y) - probability, np.fmin.reduce(own), np.fmax.reduce(own)
        )

    return quantile((1 - level) / 2), quantile((1 + level) / 2)


def _values(rivals: Sequence[Rival], rows: NewRows) -> tuple[Floats, Floats]:
    """And each one's weight on each row, which is 0 where it has no value."""
    values = np.array([own.formula._values_on(rows) for own in rivals])
    weights = np.isfinite(values) * np.array([[own.weight] for own in rivals])
    return np.where(weights > 0, values, 0), weights / weights.sum(axis=0)


def _root(function: Callable[[Floats], Floats], low: Floats, high: Floats) -> Floats:
    """Found on the inverse hyperbolic sine, since a wild rival may put one end very far off."""
    unit = np.maximum(np.minimum(np.abs(low), np.abs(high)), 1e-300)
    a, b = np.arcsinh(low / unit), np.arcsinh(high / unit)
    found = np.sinh(bisected(lambda at: function(np.sinh(at) * unit), a, b, HALVINGS)) * unit
    return np.where(np.isfinite(a + b) & (low < high), found, np.where(np.isinf(low), low, high))


@quietly
def agreed_range(rivals: Sequence[Rival]) -> tuple[str, float, float] | None:
    """For a pick of one column: where the likelier rivals stay within a row's noise of it.

    An end is infinite if they do so for a span beyond the rows.
    """
    pick = rivals[0].formula
    fit = pick._statistics
    likelier = [own.formula for own in rivals[1:] if own.weight > rivals[0].weight / 10]
    is_alike = all(own._used <= pick._used for own in likelier) and not pick._categories
    if not (fit and fit.span and likelier and is_alike):
        return None
    (low, high), ends = fit.span, []
    for start, side in ((low, -1), (high, 1)):
        x = start + side * np.linspace(0, high - low, 101)
        x = x[x * (low + high) > 0] if low * high >= 0 else x  # a column of one sign keeps it
        rows = pick._along(x, 0 if pick.groups else None)
        gaps = np.abs([own._values_on(rows) - pick._values_on(rows) for own in likelier])
        parted = np.flatnonzero(~(gaps <= 2 * fit.rmse).all(axis=0))
        ends.append(float(x[parted[0]]) if len(parted) else side * np.inf)
    return pick._names[min(pick._used)], ends[0], ends[1]
