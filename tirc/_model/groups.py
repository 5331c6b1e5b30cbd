"""The constants of a formula that was fitted to several groups, and their errors."""

from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.labels import Label
from .._fit.uncertainty import Statistics


class Groups(NamedTuple):
    labels: tuple[Label, ...]
    column: str | None  # of X, if the groups were given by its name
    is_shared: tuple[bool, ...]  # for each constant
    values: tuple[tuple[float, ...], ...]  # each group's, the shared ones included
    statistics: tuple[Statistics, ...]  # likewise, given the rows of all groups

    @quietly
    def covariance(self, places: list[int]) -> Floats:
        """Of these among all groups' values. Two groups covary only through what they share."""
        groups, constants = np.divmod(places, len(self.is_shared))
        shared = np.flatnonzero(self.is_shared)
        own = {group: self.statistics[group].covariance for group in set(groups.tolist())}
        across = np.array([own[g][c, shared] for g, c in zip(groups, constants, strict=True)])
        errors = self.statistics[0].errors[shared]
        across = np.nan_to_num(across / errors, posinf=0, neginf=0)
        found: Floats = (
            across
            @ np.linalg.pinv(self.statistics[0].correlations[np.ix_(shared, shared)])
            @ across.T
        )
        for group, block in own.items():
            rows = np.flatnonzero(groups == group)
            found[np.ix_(rows, rows)] = block[np.ix_(constants[rows], constants[rows])]
        return found
