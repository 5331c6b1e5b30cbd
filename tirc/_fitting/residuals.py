"""What a fit's residuals tell: each row's pull, and how far neighbouring rows err alike."""

import math
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._data.labels import Codes
from .._programs import orthonormalise

SMOOTHNESSES = np.linspace(0, 1, 24)  # that are tried, from white noise to a pure walk
CHOICE_NATS = 1.0  # for taking this kind of noise
TRUST = 4  # a power of R²: a formula that explains little may not leave the rest to the noise
CAUTION = 2.0  # standard errors of the correlation that few rows cannot rule out
FEWEST_EFFECTIVE_ROWS = 5
TAME_SHARE = 0.95
NOISELESS = 0.98  # residuals that agree so closely are one systematic error, as of a derivative


class Slopes(NamedTuple):
    """The derivatives of the predictions, in a row for each constant."""

    values: Floats
    groups: Codes | None = None
    local_count: int = 0  # the first so many constants have a value for each group

    def times(self, factors: Floats | None) -> "Slopes":
        return self if factors is None else self._replace(values=self.values * factors)


@quietly
def refitted(residuals: Floats, slopes: Slopes) -> tuple[Floats, Floats]:
    """The residuals after the best step in the constants, and each row's pull on its own value."""
    rows = np.ascontiguousarray(np.vstack([unit_rows(slopes.values), residuals]))
    if slopes.groups is not None:
        _orthonormalise_by_group(rows, slopes.local_count, slopes.groups)
    orthonormalise(rows[slopes.local_count :], len(slopes.values) - slopes.local_count)
    return rows[-1], np.minimum(np.einsum("ij,ij->j", rows[:-1], rows[:-1]), 1 - 1e-12)


def unit_rows(rows: Floats) -> Floats:
    """Each over its largest magnitude."""
    return np.asarray(rows / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-300))


def _orthonormalise_by_group(rows: Floats, count: int, groups: Codes) -> None:
    for j, basis in enumerate(rows[:count]):
        lengths = np.sqrt(np.bincount(groups, basis * basis))[groups]
        basis[:] = np.where(lengths > 1e-12, basis / lengths, 0)
        for row in rows[j + 1 :]:
            row -= basis * np.bincount(groups, basis * row)[groups]


def smooth_share(data: Dataset, residuals: Floats, constants: int, r2: float) -> float:
    """The factor, at most 1, on their spread if they are coded as a random walk plus white noise.

    The code is Whittle's, on the cosine transform of the replicates' means. So a term that only
    follows a slow wiggle gains little.
    """
    from scipy.fft import dct

    rows, squares = len(residuals), float(np.square(residuals).sum())
    if data.levels is None or not 0 < squares < math.inf:
        return 1.0
    counts = np.bincount(data.levels)
    powers = dct(np.bincount(data.levels, residuals) / np.sqrt(counts), norm="ortho") ** 2
    # The fit has used up the slowest components.
    frequencies = np.maximum(np.arange(1.0, len(counts) + 1), constants)
    variances = 1 + ((4 * len(counts)) ** SMOOTHNESSES[:, None] / frequencies) ** 2
    left = (powers / variances).sum(axis=1) + max(squares - powers.sum(), 0)
    change = (rows * np.log(left / squares) + np.log(variances).sum(axis=1)).min() / 2
    return math.exp(min(change * max(r2, 0) ** TRUST + CHOICE_NATS, 0) / rows)


class Agreement(NamedTuple):
    levels: int  # distinct rows of X
    correlation: float  # between neighbouring levels
    lack_of_fit: float  # the levels' share of the squared residuals, over their share of the rows


@quietly
def agreement(X: Floats, residuals: Floats) -> Agreement:
    """Replicates count through their mean."""
    levels, places, counts = np.unique(X, axis=0, return_inverse=True, return_counts=True)
    residuals = residuals / (np.abs(residuals).max() or 1)
    means = np.bincount(places.ravel(), residuals) / np.sqrt(counts)
    if len(levels) < 3 or not means.any():
        return Agreement(len(levels), 0.0, 1.0)
    if X.shape[1] == 1:
        products = means[1:] @ means[:-1]
    else:
        from scipy.spatial import KDTree

        points = levels / np.where((spans := np.ptp(levels, axis=0)) > 0, spans, 1)
        products = means @ means[np.asarray(KDTree(points).query(points, 2)[1])[:, 1]]
    squares = float(means @ means)
    share = squares / float(residuals @ residuals) * len(residuals) / len(levels)
    return Agreement(len(levels), float(products) / squares, share)


def row_worth(X: Floats, residuals: Floats) -> float:
    """From 1 for rows whose errors are independent, down to a few rows' worth in all.

    Along a curve errors often correlate, so the doubt counts against the rows. Elsewhere it
    counts for them.
    """
    caution = CAUTION if len(X.T) == 1 else -CAUTION
    # A few wild rows would hide how the others agree.
    largest = float(np.quantile(np.abs(residuals), TAME_SHARE))
    found, rows = agreement(X, np.clip(residuals, -largest, largest)), len(residuals)
    error = (1 - min(found.correlation**2, 1)) / math.sqrt(found.levels)
    correlation = min(max(found.correlation + caution * error, 0), 1)
    worth = (1 - correlation) / (1 + correlation) / max(found.lack_of_fit, 1)
    worth = 0 if correlation > NOISELESS else worth
    return min(max(worth, FEWEST_EFFECTIVE_ROWS / rows), 1.0)
