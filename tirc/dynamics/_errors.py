"""The errors of a fitted system's values, from the slopes of its solution."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtr

from .._data.arrays import Floats, quietly
from .._fitting.diagnostics import CHANCE
from .._fitting.solver import NEGLIGIBLE
from ._shooting import Shooter, Trial


@quietly
def covariance_of(shooter: Shooter, trial: Trial) -> Floats:
    """Returns that of a trial's values. A variance is infinite where the rows cannot tell.

    The user's sigma sets the scale, unless chance cannot explain how far the residuals are from it.
    """
    (low, high), y, sigma = shooter.ends(trial), shooter.courses.y, shooter.noise.sigma
    slopes = replace(shooter, deadline=np.inf).shoot(trial)[2] * (is_free := low < high)
    lengths, count = np.linalg.norm(slopes, axis=0) + 1e-300, np.isfinite(y).sum()
    _, sizes, axes = np.linalg.svd(slopes / lengths, full_matrices=False)
    axes, spare = axes[kept := sizes > NEGLIGIBLE], count - kept.sum()
    root, factor = axes.T / sizes[kept] / lengths[:, None] * is_free[:, None], count / spare
    if sigma is not None:
        squares = np.nansum(((y - trial.path) / sigma) ** 2)
        factor = count / squares if CHANCE < chdtr(spare, squares) < 1 - CHANCE else factor
    is_open = is_free & ((np.square(axes).sum(axis=0) < 1 - 1e-6) | (factor == np.inf))
    return np.asarray(np.nan_to_num(factor * root @ root.T) + np.diag(np.where(is_open, np.inf, 0)))
