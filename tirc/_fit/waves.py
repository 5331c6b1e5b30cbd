"""The frequencies at which y varies most along a column, as starts for a wave."""

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.table import Table

PEAKS = 5
MOST_CELLS = 2**20
PADDING = 4  # so that a peak is located to a fraction of its width


@quietly
def strongest_frequencies(table: Table, column: int) -> Floats:
    """Angular ones. The rows may be at any places: they are gathered on a fine grid."""
    low, high = table.box[column]
    if not 0 < high - low < np.inf:
        return np.ones(1)
    place, y = (table.X[:, column] - low) / (high - low), table.y / table.unit
    centred = place - place.mean()
    signal = y - y.mean() - centred * (centred @ y) / (centred @ centred)
    cells = min(PADDING * len(y), MOST_CELLS)
    grid = np.bincount(np.rint(place * cells).astype(np.intp), signal)
    power = np.abs(np.fft.rfft(grid, PADDING * cells))[: PADDING * np.count_nonzero(grid) // 2 + 2]
    peaks = 1 + np.flatnonzero((power[1:-1] >= power[2:]) & (power[1:-1] > power[:-2]))
    strongest = (
        peaks[np.argsort(-power[peaks], kind="stable")[:PEAKS]] if len(peaks) else np.ones(1)
    )
    return np.asarray(2 * np.pi * strongest / PADDING / (high - low))
