"""The corners that the rows leave empty in the plane of two columns.

Rows say nothing of a corner if the columns rise together, or if each varies only while the other
is held. In both cases a row there has a high leverage in a regression on 1, u, v and u·v. That
takes only sums over the rows, so a file may hold it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly

FAR = 10  # times the highest leverage among the rows of the fit
RESOLUTION = 0.01  # of a column's half range; rows count as at least so scattered

Ranges = Mapping[str, tuple[float, float]]


class Gap(NamedTuple):
    """Two columns whose box has a corner far from all rows."""

    names: tuple[str, str]
    root: Sequence[Sequence[float]]  # it takes a far row's terms to a length above 1

    def distances(self, pair: Floats, ranges: Ranges) -> Floats:
        """Returns a number for each row of the two columns, which is above 1 for a far one."""
        return _lengths(np.array(self.root), _terms(pair, self.names, ranges))


def gap_in(pair: Floats, names: tuple[str, str], ranges: Ranges) -> Gap | None:
    """Returns the gap that the rows of two columns leave, if they leave one."""
    terms = _terms(pair, names, ranges)
    moments = terms @ terms.T / len(pair) + RESOLUTION**2 * np.eye(len(terms))
    root = np.linalg.inv(np.linalg.cholesky(moments))
    root /= FAR**0.5 * _lengths(root, terms).max()
    gap = Gap(names, tuple(map(tuple, root.round(5).tolist())))
    # A leverage is convex in each column, so it is highest in a corner.
    corners = np.array([(u, v) for u in ranges[names[0]] for v in ranges[names[1]]])
    return gap if gap.distances(corners, ranges).max() > 1 else None


@quietly
def _terms(pair: Floats, names: tuple[str, str], ranges: Ranges) -> Floats:
    """Returns 1, u, v and u·v, with each column scaled and clipped to lie between −1 and 1."""
    low, high = np.transpose([ranges[name] for name in names]) / 2
    u, v = np.nan_to_num((pair - (low + high)) / (high - low)).clip(-1, 1).T
    return np.array([np.ones(len(pair)), u, v, u * v])


def _lengths(root: Floats, terms: Floats) -> Floats:
    return np.asarray(np.linalg.norm(root @ terms, axis=0))
