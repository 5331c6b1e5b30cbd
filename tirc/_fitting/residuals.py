"""What a fit's residuals tell: each row's pull, and how far neighbouring rows err alike."""

from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.labels import Codes
from .._programs import orthonormalise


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


class Agreement(NamedTuple):
    levels: int  # distinct values of x
    correlation: float  # between neighbouring levels


@quietly
def agreement(x: Floats, residuals: Floats) -> Agreement:
    """Replicates count through their mean."""
    _, places, counts = np.unique(x, return_inverse=True, return_counts=True)
    means = np.bincount(places, residuals / (np.abs(residuals).max() or 1)) / np.sqrt(counts)
    if len(counts) < 3 or not means.any():
        return Agreement(len(counts), 0.0)
    return Agreement(len(counts), float(means[1:] @ means[:-1]) / float(means @ means))
