"""How much the rows are worth, from how the residuals of neighbouring rows agree."""

import math
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly

CAUTION = 2.0  # standard errors of the correlation that few rows cannot rule out
FEWEST_EFFECTIVE_ROWS = 5
TAME_SHARE = 0.95
NOISELESS = 0.98  # residuals that agree so closely are one systematic error, as of a derivative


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
