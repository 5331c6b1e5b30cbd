"""Tells whether a formula's residuals are noise, so that a search has nothing left to find."""

from .._data import limits
from .._data.arrays import quietly
from .._data.dataset import Dataset
from .._fitting.fit import Fit
from .drift import neighbour_places, noise_share
from .problem import Problem

PRECISE = 1e-3  # of 1 − R²; few measurements are so precise, so a closer fit may lack a term
MOSTLY_NOISE = 0.9  # of the residuals


@quietly
def has_pattern(fit: Fit, sample: Dataset, problem: Problem) -> bool:
    """Tells whether neighbouring rows err alike. Where rows have none, a precise fit counts so."""
    rows = sample.thinned(limits.JUDGED_ROWS)
    if (places := neighbour_places(rows)) is None:
        return 1 - fit.score < PRECISE
    view = problem.assumptions.loss.view(rows, predictions := fit.predict(rows))
    return noise_share(places, view.residuals(predictions)) < MOSTLY_NOISE
