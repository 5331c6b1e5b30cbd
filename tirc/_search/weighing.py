"""Sets scored candidates beside each other: the drift, the catalogue's head start, and oddness."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._results.selection import TIED_NATS, columns_of
from .._results.shortlist import Shortlist
from .charges import Charges
from .drift import Drift
from .proposal import Contender
from .risks import MadeUpRows
from .score import looseness


def with_drift(
    candidates: Sequence[Contender], drift: Drift, worth: float | None = None
) -> list[Contender]:
    """Charges each contender for its residuals as drift, in place of any former charge.

    Unless its `worth` is given, a row counts as it does beside the likeliest of them.
    """
    worth = worth or drift.worth(min(candidates, key=drift.score).residuals)
    return [
        replace(c, worth=worth, charge=drift.nats(c.residuals) - worth * c.residuals)
        for c in candidates
    ]


def with_head_start(candidates: Sequence[Contender], nats: float) -> list[Contender]:
    """Charges all but the standard curves, and those with fewer constants than the likeliest."""
    curves = [candidate for candidate in candidates if candidate.proposal.curve]
    count = len(min(curves, key=lambda c: c.nats).fit.slots) if curves else np.inf
    return [
        replace(c, charge=c.charge + nats)
        if len(c.fit.slots) >= count and not c.proposal.is_listed
        else c
        for c in candidates
    ]


@quietly
def with_typical_first(
    candidates: Sequence[Contender],
    rivals: Sequence[Contender],
    made_up: MadeUpRows,
    charges: Charges,
) -> list[Contender]:
    """Lets the pick also pay for leaving its rivals' consensus, on the rows and beyond them.

    A constant is never odd. Those that the pick passes come right behind it, so that the band
    still holds their disagreement.
    """
    shortlist = Shortlist.among(rivals)
    rivals = sorted(rivals, key=lambda c: c.nats)[: len(shortlist.fits)]
    if not (first := rivals[0].fit).used:
        return list(candidates)
    columns, unit = columns_of(shortlist.fits), made_up.sample.unit
    statistics, sample = first.statistics_for("a pick"), made_up.sample.thinned(limits.JUDGED_ROWS)

    def gaps_on(rows: Dataset) -> Floats:
        values = np.array([fit.predict(rows) for fit in shortlist.fits])
        return np.asarray((values - shortlist.consensus(rows)) / unit)

    ahead = made_up.beyond(columns)
    there, here = (
        statistics.scatter.deviations(first.predict(rows), statistics.noise, rows.row_sizes)
        for rows in (ahead, sample)
    )
    # Where the noise grows with the prediction, so does the gap that counts.
    scale = charges.odd_gap * (sample.y / unit).std() * np.fmax(there / np.mean(here), 1)
    beyond = np.fmin(np.abs(gaps_on(ahead)) / scale, 1e3)
    oddness = np.log1p(beyond**2).mean(axis=1)
    # In a table that no formula fits closely, the consensus is the best guess of as many new rows.
    view = statistics.loss.view(sample, predictions := first.predict(sample))
    squares = np.average(np.square(gaps_on(sample)), axis=1, weights=view.weights)
    noise = np.average(np.square((sample.y - predictions) / unit), weights=view.weights)
    misses = np.log1p(np.fmin(squares / noise, 1e6))
    counted = (len(columns) > 1) * looseness(first) * statistics.rows * shortlist.worth
    oddness += counted / 2 * misses
    nats = [rival.nats for rival in rivals] + charges.oddness * oddness
    # Being typical is no excuse for a plainly larger error on the rows.
    bar = rivals[0].residuals + statistics.rows * np.log(charges.typical_error)
    place = np.argmin(np.where([rival.residuals <= bar for rival in rivals], nats, np.inf))
    if (pick := rivals[place]) is rivals[0]:
        return list(candidates)
    return [
        c
        if c is pick or c.nats > pick.nats
        else replace(c, charge=c.charge + pick.nats - c.nats + TIED_NATS)
        for c in candidates
    ]
