"""Finds a row that holds the totals of the other rows, as a spreadsheet's last one often does."""

import numpy as np

from .arrays import quietly
from .dataset import Dataset

ROUNDING = 1e-3  # of a total
FAR = 3  # times any other row's value; the last of a doubling series is about the others' sum too


@quietly
def totals_row(data: Dataset) -> int | None:
    """It is the sum of the others in y, and in at least half of the columns of numbers."""
    y = data.y if data.sizes is None else data.y * data.sizes
    numeric = [i for i in data.varying_columns if i < len(data.schema.names)]
    for row in np.flatnonzero(np.abs(2 * y - y.sum()) < ROUNDING * np.abs(y))[:2]:
        table = np.column_stack([y, data.X[:, numeric]])
        own, others = table[row], np.delete(table, row, axis=0)
        is_total = np.abs(own - others.sum(axis=0)) < ROUNDING * np.abs(own)
        is_far = np.abs(own) > FAR * np.abs(others).max(axis=0)
        if numeric and is_total[1:].mean() >= 0.5 and (is_total & is_far).any():
            return int(row)
    return None
