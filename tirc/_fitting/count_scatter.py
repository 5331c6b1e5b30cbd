"""How counts scatter: intervals in whole counts, from distributions with the right two moments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .._data.arrays import Floats
from .links import LOGIT, Link
from .scatter import Level, Limits, Mixture, Noise, Scatter

EDGE = 1e-12  # a mean keeps this far from the ends of its range, where its weight is infinite
SUMMED_COUNTS = 300  # a quantile up to this is exact, and a larger one is from a smooth curve
SMOOTH_VARIANCE = 1e6  # of a count, beyond which its steps no longer matter


@dataclass(frozen=True)
class CountScatter(Scatter):
    link: Link  # the canonical one, whose slope is the variance
    # It takes a normal quantile, the means and variances of the rate, and each row's size.
    quantiles: Callable[[float, Floats, Floats, Floats], Floats]

    def deviations(self, means: Floats, noise: Noise, sizes: Floats | float = 1.0) -> Floats:
        return np.sqrt(noise.dispersion * self.link.slopes(self.link.inside(means, 0)) / sizes)

    def limits(
        self, mixture: Mixture, level: Level, noises: Sequence[Noise], sizes: Floats
    ) -> Limits:
        """Bounds the mean on the link's scale, or a new row in whole counts.

        The rivals' disagreement counts as a further error of the mean.
        """
        link, means, quantile = self.link, mixture.centre, level.quantile
        squares = mixture.errors**2 + (mixture.means - means) ** 2
        errors = np.sqrt((mixture.weights * squares).sum(axis=0))
        if not noises:
            inner, means = link.inside(means, 1e-300), link.inside(means, 0)
            spread = quantile * errors / link.slopes(inner)
            low, high = (link.unlinked(link.linked(inner) + sign * spread) for sign in (-1, 1))
            return np.minimum(low, means) * sizes, np.maximum(high, means) * sizes
        means = link.inside(means, EDGE / np.maximum(sizes, 1))
        variances = errors**2 + self.deviations(means, noises[0], sizes) ** 2
        low, high = (self.quantiles(sign * quantile, means, variances, sizes) for sign in (-1, 1))
        # With an error far above the mean, those moments would put all the counts at one end.
        least, most = (link.inside(means + sign * quantile * errors, 0) * sizes for sign in (-1, 1))
        return np.minimum(low, np.ceil(least)), np.maximum(high, np.floor(most + EDGE))


def negative_binomial_quantiles(
    normal: float, means: Floats, variances: Floats, sizes: Floats
) -> Floats:
    """Returns quantiles of overdispersed Poisson counts. For large ones they are the gamma's."""
    from scipy.special import gammainccinv, gammaincinv, ndtr
    from scipy.stats import nbinom

    tail, expected = ndtr(-abs(normal)), means * sizes
    share = np.minimum(means / (variances * sizes), 1 - 1e-6)
    smooth, exact = (gammainccinv, nbinom.isf) if normal > 0 else (gammaincinv, nbinom.ppf)
    counts = np.rint(smooth(expected * share, tail) / share)
    few = expected / share < SMOOTH_VARIANCE
    counts[few] = exact(tail, (expected * share / (1 - share))[few], share[few])
    return np.where(np.isinf(variances), np.inf if normal > 0 else 0, np.maximum(counts, 0))


def beta_binomial_quantiles(
    normal: float, means: Floats, variances: Floats, sizes: Floats
) -> Floats:
    """Returns quantiles of overdispersed successes, from those of the rarer outcome."""
    from scipy.special import ndtr

    is_mirrored = means > 0.5
    rarer, normals = np.minimum(means, 1 - means), np.where(is_mirrored, -normal, normal)
    inflation, others = variances * sizes / LOGIT.slopes(means), np.maximum(sizes - 1, 1)
    total = others / np.clip(inflation - 1, 1e-6, others * (1 - 1e-6)) - 1
    counts = _summed_quantiles(ndtr(normals), rarer * total, (1 - rarer) * total, sizes)
    rest = np.isnan(counts)
    total = np.maximum(sizes / inflation - 1, 1e-6)[rest]
    counts[rest] = np.rint(sizes[rest] * _beta_quantiles(normals[rest], rarer[rest], total))
    return np.where(is_mirrored, sizes - counts, counts)


def _summed_quantiles(probabilities: Floats, a: Floats, b: Floats, trials: Floats) -> Floats:
    """Sums the chances of 0, 1, 2, … beta-binomial successes. A large quantile is left NaN."""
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
    """Computes log Γ(x + steps) − log Γ(x), by Stirling's formula where the two would cancel."""
    from scipy.special import gammaln

    stirling = (x - 0.5) * np.log1p(steps / x) + steps * (np.log(x + steps) - 1)
    return np.where(x > 1e6, stirling, gammaln(x + steps) - gammaln(x))


def _beta_quantiles(normals: Floats, means: Floats, totals: Floats) -> Floats:
    """Returns quantiles of beta distributions with means up to one half.

    Those of a narrow one come from Cornish and Fisher's expansion, which is quick.
    """
    from scipy.special import betaincinv, ndtr

    deviations = np.sqrt(means * (1 - means) / (totals + 1))
    found = means + normals * deviations + (normals**2 - 1) * (1 - 2 * means) / (totals + 2) / 3
    wide = means * totals < 1e4
    a, b = (means * totals)[wide], ((1 - means) * totals)[wide]
    found[wide] = betaincinv(a, b, ndtr(normals[wide]))
    return np.asarray(found)
