"""A fit's Jacobian J, kept as a *root*: a small matrix R with RᵀR = JᵀJ.

The covariance of the constants is noise²·(RᵀR)⁻¹. The root keeps the digits that the covariance
itself loses where constants are strongly correlated.

With many labels, R has a small block for each label's own constants, and common rows for the
shared ones. Nothing here then grows faster than the number of labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data.arrays import Floats, quietly
from .._data.columns import Flags
from .._expr.folding import Folded
from .residuals import Slopes

SINGULAR = 1e-11  # a singular value that counts as zero, for columns of unit length


class _Inverse(NamedTuple):
    """Each has a row for each constant. Its first columns belong to that constant's label alone."""

    spread: Floats  # S with SSᵀ = (RᵀR)⁻¹, where R determines it
    open: Floats  # the directions that R leaves open, for columns of unit length
    lengths: Floats  # of R's columns
    rank: int


@dataclass(frozen=True, eq=False)
class Root:
    common: Floats  # with a column for each shared constant
    codes: int | None = None  # the column of the labels, if it has blocks
    # For each label: its own constants' indices, or −1, and R's rows for those and the shared.
    own: NDArray[np.intp] = field(default_factory=lambda: np.zeros((0, 0), np.intp))
    blocks: Floats = field(default_factory=lambda: np.zeros((0, 0, 0)))

    @classmethod
    def of_labels(cls, roots: Floats, fold: Folded) -> "Root":
        """Joins a root for each label. Columns beyond the fold's count as shared ones."""
        is_own = np.pad(fold.is_own, (0, roots.shape[2] - len(fold.is_own)))
        own = roots[..., is_own] * (fold.indices[:, None, fold.is_own] >= 0)
        shared = roots[..., ~is_own]
        basis, sizes, _ = np.linalg.svd(own / _lengths(own)[:, None], full_matrices=False)
        basis = (basis * (sizes[:, None] > SINGULAR)).transpose(0, 2, 1)
        blocks = basis @ np.concatenate([own, shared], axis=2)
        rest = shared - basis.transpose(0, 2, 1) @ blocks[..., own.shape[2] :]
        common = _triangle(np.concatenate(rest))
        return cls(common, fold.codes, fold.indices[:, fold.is_own], blocks)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Root)
            and self.common.tolist() == other.common.tolist()
            and self.blocks.tolist() == other.blocks.tolist()
        )

    @cached_property
    def shared(self) -> NDArray[np.intp]:
        """The indices of the constants that have the common columns."""
        every = np.arange(self.common.shape[1] + np.count_nonzero(self.own >= 0))
        return np.setdiff1d(every, self.own) if self.own.size else every

    @cached_property
    @quietly
    def _inverse(self) -> _Inverse:
        width = self.own.shape[1]
        own, across = self.blocks[..., :width], self.blocks[..., width:]
        lengths = _lengths(np.vstack([self.common, *across]))
        spread, open_, is_kept = _inverted(self.common / lengths)
        spread, open_, rank = spread[:, is_kept], open_[:, ~is_kept], int(is_kept.sum())
        if not width:
            return _Inverse(spread / lengths[:, None], open_, lengths, rank)
        own = own / (sizes := _lengths(own))[:, None]
        own_spread, own_open, is_kept = _inverted(own)
        follows = -np.linalg.pinv(own, SINGULAR) @ (across / lengths)  # own constants, the shared

        def joined(alone: Floats, common: Floats) -> Floats:
            padded = np.pad(common, [(0, 0), (width, 0)])
            return self._by_index(np.dstack([alone, follows @ common]), padded)

        spread, open_ = joined(own_spread, spread), joined(own_open, open_)
        lengths = self._by_index(sizes, lengths)
        return _Inverse(spread / lengths[:, None], open_, lengths, rank + int(is_kept.sum()))

    @property
    def rank(self) -> int:
        """How many constants the rows determine."""
        return self._inverse.rank

    @property
    def spread(self) -> Floats:
        """S with SSᵀ = (RᵀR)⁻¹, in the directions that R determines."""
        return self._inverse.spread

    @property
    def errors(self) -> Floats:
        """The constants' standard errors for a noise of 1, whether or not they are determined."""
        return np.asarray(np.hypot.reduce(self.spread, axis=1, initial=0.0))

    @property
    def has_slope(self) -> Flags:
        """For each constant, whether it moves any prediction. The threshold of a step does not."""
        return self._inverse.lengths > 1e-290

    @property
    def undetermined(self) -> Flags:
        """For each constant, whether others can make up for all that it does."""
        return np.asarray(np.abs(self._inverse.open).max(axis=1, initial=0.0) > 1e-6)

    @quietly
    def correlations(
        self, chosen: Sequence[int] | NDArray[np.intp] | slice = slice(None)
    ) -> Floats:
        """Returns the correlations of the chosen constants with all of them."""
        unit, width = np.nan_to_num(self.spread / self.errors[:, None]), self.own.shape[1]
        labels = self._by_index(np.indices(self.own.shape)[0], np.full(len(self.shared), -1))
        within = (unit[chosen, :width] @ unit[:, :width].T) * (labels[chosen, None] == labels)
        return np.asarray(unit[chosen, width:] @ unit[:, width:].T + within)

    def length(self, change: Floats) -> float:
        """Returns how far a change in the constants moves the weighted predictions."""
        moves = [self.common @ change[self.shared]]
        if self.own.size:
            shared = np.tile(change[self.shared], (len(self.own), 1))
            each = np.c_[np.append(change, 0)[self.own], shared]
            moves += [*np.einsum("gij,gj->gi", self.blocks, each)]
        return float(np.hypot.reduce(np.concatenate(moves), initial=0.0))

    @quietly
    def errors_along(self, slopes: Slopes, least_slope: float) -> Floats:
        """Returns the standard errors of values with these slopes, for a noise of 1.

        One is infinite if it moves in an open direction by more than rounding would, which is a
        share of its slopes on unit columns, or of `least_slope`.
        """
        spread, open_, lengths, _ = self._inverse
        errors = column_lengths(self._moved(spread, slopes))
        if self.undetermined.any():
            free = np.abs(self._moved(open_ / lengths[:, None], slopes)).max(axis=0)
            size = self._moved(1 / lengths[:, None], slopes._replace(values=np.abs(slopes.values)))
            errors[~(free < 1e-5 * np.maximum(size[0], least_slope) + 1e-300)] = np.inf
        return errors

    def with_columns(self, lengths: Floats) -> "Root":
        """Adds a row for each constant that has a length here, and none in the Jacobian."""
        common = np.diag(lengths[self.shared])
        diagonal = np.eye(self.own.shape[1], self.blocks.shape[2])
        rows = np.append(lengths, 0)[self.own][..., None] * diagonal
        common = np.vstack([self.common, common[common.any(axis=1)]])
        return replace(self, common=common, blocks=np.concatenate([self.blocks, rows], axis=1))

    def marginal(self, kept: NDArray[np.intp]) -> "Root":
        """Returns the root of some constants alone, which must not be of several labels."""
        label = int(np.isin(self.own, kept).any(axis=1).argmax()) if self.own.size else None
        rows, columns = self.common, self.shared
        if label is not None:
            rows = np.vstack([self.blocks[label], np.pad(rows, [(0, 0), (self.own.shape[1], 0)])])
            columns = np.append(self.own[label], columns)
        others = rows[:, ~np.isin(columns, kept)]
        rows = rows[:, [columns.tolist().index(i) for i in kept]]
        others = others / _lengths(others)
        return Root(_triangle(rows - others @ np.linalg.pinv(others, SINGULAR) @ rows))

    def _by_index(self, own: NDArray[np.generic], shared: NDArray[np.generic]) -> Floats:
        """Puts the entries for each label's own constants and for the shared ones in order."""
        found = np.zeros((len(shared) + np.count_nonzero(self.own >= 0) + 1, *shared.shape[1:]))
        found[self.own], found[self.shared] = own, shared
        return found[:-1]

    def _moved(self, matrix: Floats, slopes: Slopes) -> Floats:
        """Multiplies the transposed matrix by the slopes."""
        found = matrix[self.shared].T @ slopes.values[slopes.own :]
        for indices, values in zip(self.own.T, slopes.values[: slopes.own], strict=True):
            found += np.pad(matrix, [(0, 1), (0, 0)])[indices[slopes.labels]].T * values
        return found


def _inverted(matrices: Floats) -> tuple[Floats, Floats, Flags]:
    """Returns the axes of matrices with unit columns: over their singular values, and those open.

    Each has zeros in the other's columns, which the flags tell apart.
    """
    missing = max(matrices.shape[-1] - matrices.shape[-2], 0)
    padding = np.zeros((*matrices.shape[:-2], missing, matrices.shape[-1]))
    square = np.concatenate([matrices, padding], -2)
    _, sizes, axes = np.linalg.svd(square, full_matrices=False)
    is_kept, axes = (sizes > SINGULAR)[..., None, :], axes.swapaxes(-1, -2)
    return np.where(is_kept, axes / sizes[..., None, :], 0), axes * ~is_kept, is_kept[..., 0, :]


def _triangle(rows: Floats) -> Floats:
    return np.asarray(np.linalg.qr(rows, mode="r"))


def _lengths(matrices: Floats) -> Floats:
    return np.asarray(np.maximum(np.hypot.reduce(matrices, axis=-2, initial=0.0), 1e-290))


@quietly
def column_lengths(matrix: Floats) -> Floats:
    """Returns the columns' lengths. The slow `hypot` is only for squares out of range."""
    lengths: Floats = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    is_extreme = ~((lengths > 1e-140) & (lengths < 1e140))
    lengths[is_extreme] = np.hypot.reduce(matrix[:, is_extreme], axis=0, initial=0.0)
    return lengths
