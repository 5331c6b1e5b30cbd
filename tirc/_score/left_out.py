"""The residuals that the rows would have if each were left out of a fit, to first order."""

from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.labels import Codes


class Slopes(NamedTuple):
    """The derivatives of the predictions, in a row for each constant."""

    values: Floats
    groups: Codes | None = None
    own: int = 0  # the first so many constants have a value for each group

    def times(self, factors: Floats | None) -> "Slopes":
        return self if factors is None else self._replace(values=self.values * factors)


@quietly
def refitted(residuals: Floats, slopes: Slopes) -> tuple[Floats, Floats]:
    """The residuals after the best step in the constants, and each row's pull on its own value.

    It is by Gram-Schmidt, since BLAS's rounding varies with its threads.
    """
    basis = slopes.values / np.maximum(np.abs(slopes.values).max(axis=1, keepdims=True), 1e-300)

    def totals(j: int, values: Floats) -> Floats:
        """Over the rows that constant j serves."""
        if slopes.groups is None or j >= slopes.own:
            return np.asarray(values.sum())
        return np.asarray(np.bincount(slopes.groups, values)[slopes.groups], float)

    def beyond(count: int, column: Floats) -> Floats:
        for j in range(min(count, slopes.own)):
            column = column - basis[j] * totals(j, basis[j] * column)
        shared = basis[slopes.own : count]
        return np.asarray(column - np.einsum("i,ij", np.einsum("ij,j", shared, column), shared))

    for j in range(len(basis)):
        column = beyond(j, basis[j])
        lengths = np.sqrt(totals(j, column * column))
        basis[j] = np.where(lengths > 1e-12, column / lengths, 0)
    return beyond(len(basis), residuals), np.minimum(np.einsum("ij,ij->j", basis, basis), 1 - 1e-12)
