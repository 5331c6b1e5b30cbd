"""Spares a law the constants that the rows do not need.

Where two states have one term, as in −k·A and +k·A, they may share its constants. And a weight
may be 1, as where one state is the other's rate.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from .._data.arrays import Floats
from .._expr.tree import ONE, Node, constant, negative, replaced
from ._errors import covariance_of
from ._search import STEPS, Candidate, Law
from ._shooting import Shooter, Trial

ONE_NATS, PRECISE = 1.5, 0.01  # the price of a 1, and the largest variance of a weight that gets it


def tied(shooter: Shooter, nats: float, law: Law, trial: Trial) -> Candidate:
    """Makes the constants positive, and then ties them for as long as that pays."""
    roles = [(tree, k) for terms in law for tree, values in terms for k in range(len(values))]
    flipped = {i: negative(constant(i)) for i in range(len(roles)) if trial.values[i] < 0}
    trial = _changed(trial, flipped, np.r_[abs(trial.values[: len(roles)]), trial.starts.ravel()])
    while ties := [*_ties(roles, trial.values, covariance_of(shooter, trial))]:
        cost, price, j, node = min(ties)
        moved = {j: node} | {i: constant(i - 1) for i in range(j + 1, len(roles))}
        found = _changed(trial, moved, np.delete(trial.values, j))
        found = shooter.refine(found, STEPS) if cost < shooter.price else trial
        if found.nats + price >= trial.nats:
            break
        nats, trial, _ = nats + found.nats + price - trial.nats, found, roles.pop(j)
    return Candidate(nats, law, trial)


def _ties(roles: list[Any], values: Floats, C: Floats) -> Iterator[tuple[float, float, int, Node]]:
    """Yields each tie's expected cost and its price, with the constant and what replaces that."""
    for i, j in combinations_with_replacement(range(len(roles)), 2):
        if i == j and roles[j][1] == 0 and 0 < C[j, j] < PRECISE:
            yield (values[j] - 1) ** 2 / C[j, j] / 2 + ONE_NATS, ONE_NATS, j, ONE
        if roles[i] == roles[j] and 0 < (variance := C[i, i] + C[j, j] - 2 * C[i, j]) < np.inf:
            yield (values[i] - values[j]) ** 2 / variance / 2, 0, j, constant(i)


def _changed(trial: Trial, changes: dict[int, Node], values: Floats) -> Trial:
    """Puts nodes in place of some of a trial's constants, and gives it these values."""
    return Trial(tuple(replaced(t, "constant", changes) for t in trial.trees), values, *trial[2:])
