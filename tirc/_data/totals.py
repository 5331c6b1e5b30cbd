"""Finds a row that holds the totals of the other rows, as a spreadsheet's last one often does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, quietly
from .columns import missing_in

ROUNDING = 1e-3  # of a total
FAR = 3  # times any other row's value; the last of a doubling series is about the others' sum too


@quietly
def totals_row(columns: Sequence[NDArray[Any]], y: NDArray[Any]) -> int | None:
    """Returns the index of a row of totals, or None.

    Such a row is the sum of the others in y, and in at least half of the columns of numbers.
    """
    values = _numbers(y)
    for row in np.flatnonzero(np.abs(2 * values - values.sum()) < ROUNDING * np.abs(values))[:2]:
        table = np.column_stack([values, *(x for x in map(_numbers, columns) if np.ptp(x))])
        own, others = table[row], np.delete(table, row, axis=0)
        is_total = np.abs(own - others.sum(axis=0)) < ROUNDING * np.abs(own)
        is_far = np.abs(own) > FAR * np.abs(others).max(axis=0)
        if 2 * is_total[1:].sum() >= max(len(own) - 1, 1) and (is_total & is_far).any():
            return int(row)
    return None


def _numbers(column: NDArray[Any]) -> Floats:
    """Reads a column as a spreadsheet adds it up: gaps and text count as 0."""
    try:
        filled = np.where(missing_in(column), 0, column)
        return filled.astype(float, casting="unsafe" if column.dtype.kind == "O" else "same_kind")
    except (TypeError, ValueError, OverflowError):
        return np.zeros(len(column))
