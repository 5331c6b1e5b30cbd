"""Tells noise from drift, the smooth error that neighbouring rows share.

Noise is new in every row, and drift only in every *cell*: a patch of rows over which y hardly
changes. So a formula may plead, at a price, that what it misses beyond the noise counts once for
each cell. Neither the noise nor the cells depend on the formula that is judged.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._data.labels import Codes
from .._fitting.fit import Fit
from .._fitting.loss import Loss
from .._fitting.measurements import CLOSE_FIT
from .._fitting.solver import MOST_PROBED
from .._results.selection import RESOLUTION, Candidate
from .problem import Problem
from .score import looseness

FEWEST_STEPS = 4  # into which each column is cut
# In a loose fit of several columns, neighbours always share some further effect. It is no pattern
# if so much of the residuals is still noise.
FURTHER_EFFECT = 0.5
CAUTION = 2.0  # standard errors, by which neighbours must agree before that counts as drift


class Drift(NamedTuple):
    """By default there is none, and every row counts in full."""

    rows: int = 1
    cells: int = 1
    noise: float = math.inf  # the nats of residuals that are nothing but noise
    price: float = 0.0  # of the excuse that a formula's residuals are drift
    least: float = -math.inf  # those of residuals that are as large as the least drift

    def nats(self, residuals: float) -> float:
        """Converts the nats of residuals as noise to their nats as noise and drift."""
        if residuals <= self.noise:
            return residuals
        # The logarithms of the variances, without and with what the formula misses.
        clean, whole = np.logaddexp(
            np.array([self.noise, residuals]) * 2 / self.rows, self.least * 2 / self.rows
        )
        drift = self.cells / 2 * float(whole - clean - math.log(self.worth(residuals)))
        return min(residuals, self.noise + drift + self.price)

    def score(self, candidate: Candidate) -> float:
        """Returns a candidate's nats with its residuals as noise and drift, and no other charge."""
        return self.nats(candidate.residuals) + candidate.description

    def worth(self, residuals: float) -> float:
        """Returns how much a row counts, beside a formula with these residuals."""
        share = math.exp(min(2 * (self.noise - residuals) / self.rows, 0))  # of noise in its error
        return 1 / (share + (1 - share) * self.rows / self.cells)


@quietly
def measure_drift(candidates: Sequence[Candidate], sample: Dataset, problem: Problem) -> Drift:
    """Measures the noise and counts the cells, if the best candidate's residuals may be drift.

    The noise is in the differences of neighbouring rows, once any smooth formula is taken off. The
    candidates' nats are those of all the `rows`.
    """
    loss, rows, charges = problem.assumptions.loss, len(problem.data.y), problem.settings.charges
    if not (candidates and loss.is_likelihood) or problem.assumptions.tolerance:
        return Drift()
    best = min(candidates, key=lambda candidate: candidate.residuals + candidate.description)
    predictions = best.fit.predict(sample)
    view = loss.view(sample, predictions)
    error = view.squared_error(predictions)
    is_within_bars = sample.is_absolute and view.chi_squared(error) <= len(sample.y)
    if is_within_bars or view.is_exact(error) or not loss.may_scatter(sample):
        return Drift()
    if (places := _places(sample)) is None:
        return Drift()
    share = _noise_share(places, view.residuals(predictions))
    if share > FURTHER_EFFECT and len(sample.varying_columns) > 1 and looseness(best.fit):
        return Drift()
    noise = share * np.square((sample.y - predictions) / sample.unit).mean()
    cells = max(_count_cells(places, sample.y / sample.unit, noise), charges.fewest_cells)
    # The least drift is a share of y's variance under the loss's weights.
    plainest = min(candidates, key=lambda candidate: (candidate.fit.size, candidate.residuals))
    least = charges.least_drift * (1 - best.fit.score) / view.relative_error(error)
    noise_nats = best.residuals + rows / 2 * math.log(share)
    least_nats = plainest.residuals + rows / 2 * float(np.log(least))
    return Drift(rows, min(cells, rows), noise_nats, charges.drift, least_nats)


@quietly
def leaves_noise(fit: Fit, sample: Dataset, loss: Loss, columns: Sequence[int]) -> bool:
    """Tells whether a formula's residuals look like noise, so that little is left to find.

    Neighbours in many columns tell nothing. There a close fit may still be on its way to a law, and
    a loose one is tried on each pair of its own and the first other `columns`.
    """
    predictions = fit.predict(sample)
    residuals = loss.view(sample, predictions).residuals(predictions)
    if len(columns) < 2 or not looseness(fit):
        places = _places(sample)
        return bool(looseness(fit)) if places is None else _noise_share(places, residuals) == 1
    tried = sorted(columns, key=lambda column: column not in fit.columns)[:MOST_PROBED]
    rows = sample.X[: limits.JUDGED_ROWS]
    ranks = [np.unique(rows[:, column], return_inverse=True)[1] for column in tried]
    pairs = (np.column_stack(pair) for pair in combinations((r / (r.max() + 1) for r in ranks), 2))
    return all(_noise_share(pair, residuals[: len(rows)]) > FURTHER_EFFECT for pair in pairs)


def _places(data: Dataset) -> Floats | None:
    """Places each row by its ranks. Returns None where most rows have a cell to themselves."""
    cells = groups = np.zeros(len(data.y), np.intp)
    columns, coded = {}, [*data.schema.coded]
    if coded:
        cells = groups = np.unique(data.X[:, coded], axis=0, return_inverse=True)[1].ravel()
    for index in (index for index in data.varying_columns if index not in coded):
        ranks = np.unique(data.X[:, index], return_inverse=True)[1]
        columns[ranks.tobytes()] = column = ranks / (ranks.max() + 1)
        cells = _cells(np.column_stack([cells, column]), FEWEST_STEPS)
        if cells.max() >= 0.8 * len(cells):
            return None
    # Groups and labels are far apart, so that neighbours are of one group.
    apart = 2.0 * len(columns) * groups
    places: Floats = np.array([apart, *(columns[key] for key in sorted(columns))], float).T
    return places if columns else None


def _noise_share(places: Floats, residuals: Floats) -> float:
    """Returns the share of the squared residuals in which nearest neighbours differ."""
    from scipy.spatial import KDTree

    # A few wild rows would hide how the others agree.
    largest, own = np.quantile(np.abs(residuals), 0.95), np.arange(len(places))
    tame = np.clip(residuals, -largest, largest)
    first, second = np.asarray(KDTree(places).query(places, 2)[1]).T
    differences = tame - tame[np.where(first == own, second, first)]
    share = np.square(differences).sum() / 2 / np.square(tame).sum()
    share *= 1 + CAUTION * math.sqrt(2 / len(places))
    return float(max(share, RESOLUTION)) if share < 1 else 1.0


def _count_cells(places: Floats, y: Floats, noise: float) -> int:
    """Counts the cells, after halving their steps until those resolve y."""

    def within(steps: int) -> float:
        counts = np.bincount(cells := _cells(places, steps))
        squares = np.square(y - (np.bincount(cells, y) / counts)[cells]).sum()
        return float(squares) / max(len(y) - len(counts), 1)

    # Beyond the noise, the cells' means may miss as much of y as a close fit does.
    steps, resolved = FEWEST_STEPS, 1.2 * noise + CLOSE_FIT * y.var()
    # Halving the steps leaves a quarter of a slope's variance, and all that they do not resolve.
    while steps < len(y) and (4 * within(2 * steps) - within(steps)) / 3 > resolved:
        steps *= 2
    return int(_cells(places, steps).max()) + 1


def _cells(places: Floats, steps: int) -> Codes:
    """Returns the number of each row's cell."""
    cells = np.zeros(len(places), np.intp)
    for column in np.floor(places * steps).astype(np.intp).T:
        cells = np.unique(cells * (column.max() + 1) + column, return_inverse=True)[1]
    return cells
