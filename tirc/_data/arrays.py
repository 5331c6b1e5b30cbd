"""The type of tirc's arrays, and the means of computing with long or unruly ones."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

BLOCK_ROWS = 16_384


def row_blocks(rows: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK_ROWS) for start in range(0, rows, BLOCK_ROWS))


def quietly(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Without floating-point warnings. NumPy 1's own decorator leaks between threads."""

    @wraps(function)
    def quiet(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        with np.errstate(all="ignore"):
            return function(*arguments, **keywords)

    return quiet
