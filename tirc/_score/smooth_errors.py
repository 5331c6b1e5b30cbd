"""Residuals that are partly a smooth function of the one column, as real ones often are."""

import math

import numpy as np

from .._data.arrays import Floats
from .._data.table import Table

SMOOTHNESSES = np.linspace(0, 1, 24)  # that are tried, from white noise to a pure walk
CHOICE_NATS = 1.0  # for taking this kind of noise
TRUST = 4  # a power of R²: a formula that explains little may not leave the rest to the noise


def smooth_share(table: Table, residuals: Floats, constants: int, r2: float) -> float:
    """The factor, at most 1, on their spread if they are coded as a random walk plus white noise.

    The code is Whittle's, on the cosine transform of the replicates' means. So a term that only
    follows a slow wiggle gains little.
    """
    from scipy.fft import dct

    rows, squares = len(residuals), float(np.square(residuals).sum())
    if table.levels is None or not 0 < squares < math.inf:
        return 1.0
    counts = np.bincount(table.levels)
    powers = dct(np.bincount(table.levels, residuals) / np.sqrt(counts), norm="ortho") ** 2
    # The fit has used up the slowest components.
    frequencies = np.maximum(np.arange(1.0, len(counts) + 1), constants)
    variances = 1 + ((4 * len(counts)) ** SMOOTHNESSES[:, None] / frequencies) ** 2
    left = (powers / variances).sum(axis=1) + max(squares - powers.sum(), 0)
    change = (rows * np.log(left / squares) + np.log(variances).sum(axis=1)).min() / 2
    return math.exp(min(change * max(r2, 0) ** TRUST + CHOICE_NATS, 0) / rows)
