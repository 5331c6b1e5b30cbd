"""tirc computes on float64 arrays. Here are their type and small numerical tools for them."""

import math
import sys
from collections.abc import Callable, Iterator
from decimal import ROUND_FLOOR, Decimal
from functools import wraps
from typing import ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

BLOCK_ROWS = 16_384
TINY = sys.float_info.min


def row_blocks(rows: int) -> Iterator[slice]:
    """Splits the rows into slices that are short enough to keep temporary arrays small."""
    return (slice(start, start + BLOCK_ROWS) for start in range(0, rows, BLOCK_ROWS))


def quietly(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Makes a function run without floating-point warnings.

    NumPy 2's own decorator does that quickly, but NumPy 1's leaks between threads.
    """
    if not np.__version__.startswith("1."):
        return np.errstate(all="ignore")(function)

    @wraps(function)
    def quiet(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        with np.errstate(all="ignore"):
            return function(*arguments, **keywords)

    return quiet


def grid_over(low: float, high: float, count: int) -> Floats:
    """Returns sorted points in even steps, and for a positive range in even ratios too."""
    ratios = np.geomspace(low, high, count) if low > 0 else np.zeros(0)
    return np.union1d(np.linspace(low, high, count), ratios)


def bisected(function: Callable[[Floats], Floats], first: Floats, second: Floats) -> Floats:
    """Finds where the function changes its sign between each pair of ends. NaN stays NaN."""
    is_open, sign = np.isnan(first + second), np.sign(function(first))
    for _ in range(sys.float_info.mant_dig):
        middle = first / 2 + second / 2
        is_first = (np.sign(function(middle)) == sign) & (sign != 0)
        first, second = np.where(is_first, middle, first), np.where(is_first, second, middle)
    return np.where(is_open, np.nan, second)


def rounded_outward(low: float, high: float, share: float) -> tuple[float, float]:
    """Rounds a range outward, by about this share of its length.

    The ends of a range are single rows' values, which should not be shown.
    """
    step = share * (min(high - low, 1e308) or abs(low) or 1.0)
    return _floored(low, step), 0.0 - _floored(-high, step)


def _floored(value: float, step: float) -> float:
    """Rounds down to a multiple of the power of ten nearest to the step.

    A positive value stays positive.
    """
    exponent = round(math.log10(max(step, 1e-300)))
    if value > 0:
        exponent = min(exponent, math.floor(math.log10(value)))
    multiple = Decimal(repr(value)).scaleb(-exponent).to_integral_value(ROUND_FLOOR)
    return max(float(multiple.scaleb(exponent)), -sys.float_info.max)
