"""Finds a row that holds the totals of the other rows, as a spreadsheet's last one often does."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, quietly
from .columns import as_vector, missing_in
from .frames import Features

ROUNDING = 1e-3  # of a total
FAR = 3  # times any other row's value; the last of a doubling series is about the others' sum too
FAR_IN_PROPORTION = 10  # the same where y is proportional, so that one sum follows from the other
SCATTER = 0.1  # of y, about a proportion


@quietly
def totals_row(features: Features, y: Any) -> int | None:
    """Returns the index of a row of totals, or None.

    Such a row is the sum of the others in y, and in two or at least half of the columns in which it
    has a number, if there are any.
    """
    values = _numbers(as_vector("y", y, features.rows))
    for row in np.flatnonzero(np.abs(2 * values - values.sum()) < ROUNDING * np.abs(values))[:2]:
        filled = (_numbers(x) for x in features.columns if not missing_in(x[row : row + 1])[0])
        table = np.column_stack([values, *(x for x in filled if np.ptp(x))])
        own, others = table[row], np.delete(table, row, axis=0)
        is_total = np.abs(own - others.sum(axis=0)) < ROUNDING * np.abs(own)
        if is_total[1:].sum() < min((len(own) - 1) / 2, 2):
            continue
        summed = others[:, is_total] / own[is_total]
        is_one_sum = all(_is_proportional(x, summed[:, 0]) for x in summed.T[1:])
        if np.abs(summed).max(axis=0).min() * (FAR_IN_PROPORTION if is_one_sum else FAR) < 1:
            return int(row)
    return None


def describe_totals(row: int) -> str:
    return f"Row {row}, counted from 0, holds the others' totals; it is left out."


def _is_proportional(x: Floats, y: Floats) -> bool:
    """Tells whether y is near a line through the origin, and an intercept would add little."""

    def miss(x: Floats, y: Floats) -> float:
        return float(np.linalg.norm(y - x * np.nan_to_num(x @ y / (x @ x))))

    size, with_intercept = float(np.linalg.norm(y)), miss(x - x.mean(), y - y.mean())
    return miss(x, y) <= min(SCATTER * size, 2 * with_intercept + ROUNDING * size)


def _numbers(column: NDArray[Any]) -> Floats:
    """Reads a column as a spreadsheet adds it up: gaps and text count as 0."""
    try:
        filled = np.where(missing_in(column), 0, column)
        return filled.astype(float, casting="unsafe" if column.dtype.kind == "O" else "same_kind")
    except (TypeError, ValueError, OverflowError):
        return np.zeros(len(column))
