"""What a fit's residuals tell: each row's leverage, and how far neighbouring rows err alike."""

import math
from typing import NamedTuple, cast

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.columns import Flags
from .._data.labels import Codes
from .._expr.evaluation import evaluate_with_gradient
from .._expr.folding import folded
from .._expr.tree import Expression
from .._programs import orthonormalise

WILD = 6  # times the median residual, which is four standard deviations


class Slopes(NamedTuple):
    """The derivatives of the predictions, in a row for each constant."""

    values: Floats
    labels: Codes | None = None  # of each row
    own: int = 0  # the first so many are by the value that the row's own label has

    def times(self, factors: Floats | None) -> "Slopes":
        return self if factors is None else self._replace(values=self.values * factors)


def slopes_of(expression: Expression, X: Floats, codes: int | None = None) -> tuple[Floats, Slopes]:
    """Returns the predictions and their derivatives, with the tables of one category folded."""
    if codes is None:
        predictions, gradient = evaluate_with_gradient(expression, X)
        return predictions, Slopes(gradient)
    fold, labels = folded(expression.tree, codes), np.nan_to_num(X[:, codes]).astype(np.intp)
    predictions, gradient = fold.with_gradient(fold.matrix(expression.values), X)
    own, shared = gradient[fold.is_own], gradient[~fold.is_own]
    return predictions, Slopes(np.vstack([own, shared]), labels, len(own))


@quietly
def refitted(residuals: Floats, slopes: Slopes) -> tuple[Floats, Floats]:
    """Returns the residuals after the best step in the constants, and each row's leverage."""
    rows = beyond_own(slopes._replace(values=np.vstack([unit_rows(slopes.values), residuals])))
    orthonormalise(rows[slopes.own :], len(slopes.values) - slopes.own)
    return rows[-1], np.minimum(np.einsum("ij,ij->j", rows[:-1], rows[:-1]), 1 - 1e-12)


def wild_ones(residuals: Floats, share: float) -> Flags:
    """Marks the residuals, up to this share of all, that are far larger than the usual one."""
    ordered = np.sort(sizes := np.abs(residuals))
    bar = max(WILD * ordered[len(sizes) // 2], ordered[-1 - int(share * len(sizes))])
    return np.asarray(sizes > bar)


def unit_rows(rows: Floats) -> Floats:
    """Divides each row by its largest magnitude."""
    return np.asarray(rows / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-300))


def beyond_own(slopes: Slopes) -> Floats:
    """Makes the own slopes orthonormal within each label, and takes their span out of the rest."""
    rows, labels = np.ascontiguousarray(slopes.values), cast(Codes, slopes.labels)
    for j, basis in enumerate(rows[: slopes.own]):
        lengths = np.sqrt(np.bincount(labels, basis * basis))[labels]
        basis[:] = np.where(lengths > 1e-12, basis / lengths, 0)
        for row in rows[j + 1 :]:
            row -= basis * np.bincount(labels, basis * row)[labels]
    return rows


@quietly
def agreement(ranks: Codes, residuals: Floats) -> float:
    """Returns the correlation between the residuals of neighbouring ranks, in standard errors.

    The ranks count up from 0 without gaps. Rows of one rank are averaged.
    """
    counts = np.bincount(ranks)
    means = np.bincount(ranks, residuals / (np.abs(residuals).max() or 1)) / np.sqrt(counts)
    if len(counts) < 3 or not means.any():
        return 0.0
    return float(means[1:] @ means[:-1]) / float(means @ means) * math.sqrt(len(counts))
