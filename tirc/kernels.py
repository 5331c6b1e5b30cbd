"""tirc's hot paths on plain arrays, for other genetic-programming code.

Arrays may have any layout and any real type, and are never written. The GIL is released, and
any number of threads may call at once. Objectives are minimised.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _trees
from ._data import limits
from ._data.arrays import Floats
from ._data.columns import read_weights
from ._expr.functions import CODES, OUTER_FUNCTIONS, TERM_FUNCTIONS

__all__ = [
    "crowding_distance",
    "evaluate_terms",
    "evaluate_trees",
    "fit_rational",
    "fit_trees",
    "nsga2_select",
    "pareto_ranks",
    "solve_ols",
]


_FUNCTIONS = tuple(dict.fromkeys(TERM_FUNCTIONS + OUTER_FUNCTIONS))
_PARTS_PER_THREAD = 8


class _LinearFit(NamedTuple):
    coef: Floats
    intercept: float
    sse: float
    rank: int


class _RationalFit(NamedTuple):
    p_coef: Floats
    q_coef: Floats
    intercept: float
    sse: float


class _TreeFits(NamedTuple):
    constants: list[Floats]
    slope: Floats
    intercept: Floats
    sse: Floats


def evaluate_trees(X: ArrayLike, trees: Iterable[Sequence[str | float]]) -> Floats:
    """Column j has the values of tree j, such as ``["x0", 1.5, "mul", "sin"]`` in postfix order."""
    return _read_trees(_array("X", X, 2, "F"), trees).evaluate()


def fit_trees(
    X: ArrayLike,
    y: ArrayLike,
    trees: Iterable[Sequence[str | float]],
    *,
    steps: int = 10,
    scale: bool = True,
    sample_weight: ArrayLike | None = None,
    n_threads: int = 1,
) -> _TreeFits:
    """Fits ``y ≈ intercept + slope*tree`` for each tree, by up to so many steps in its constants.

    Returns ``(constants, slope, intercept, sse)``. Without `scale`, the slope is 1 and the
    intercept 0. A tree without a value on some row keeps its constants, and its `sse` is infinite.
    """
    rows, target = _array("X", X, 2, "F"), _array("y", y, 1, "C")
    weights = _check_fit(len(rows), 0, sample_weight)
    steps = limits.whole_number("steps", steps, 0, 10**6)
    threads = limits.whole_number("n_threads", n_threads, 1, limits.THREADS)
    if weights is not None and not weights.all() and len(target) == len(rows):
        kept = weights > 0
        rows, target, weights = np.asfortranarray(rows[kept]), target[kept], weights[kept]
    forest, roots = _read_trees(rows, trees), None if weights is None else np.sqrt(weights)
    fit = partial(forest.fit, target, roots, steps, bool(scale))
    if threads == 1:
        fits = fit(0, forest.count)
    else:
        ends = np.linspace(0, forest.count, _PARTS_PER_THREAD * threads + 1).astype(int).tolist()
        with ThreadPoolExecutor(threads) as pool:
            fits = np.vstack(list(pool.map(fit, ends[:-1], ends[1:])))
    return _TreeFits(forest.constants(), *fits.T.copy())


def evaluate_terms(X: ArrayLike, exponents: ArrayLike, functions: Sequence[str]) -> Floats:
    """Column j is ``functions[j](prod(X ** exponents[j], axis=1))``, or NaN where undefined."""
    powers = _array("exponents", exponents, 2, "C")
    if not (np.clip(np.rint(powers), -limits.EXPONENT, limits.EXPONENT) == powers).all():
        raise ValueError(
            f"exponents must be whole numbers from {-limits.EXPONENT} to {limits.EXPONENT}"
        )
    if isinstance(functions, str):
        raise TypeError("functions must be a list of names, one for each row of exponents")
    codes = np.array([CODES[limits.one_of("function", f, _FUNCTIONS)] for f in functions], np.intc)
    return _core.evaluate_terms(_array("X", X, 2, "F"), powers.astype(np.intc), codes)


def solve_ols(A: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> _LinearFit:
    """Fits ``y ≈ intercept + A @ coef``, and returns ``(coef, intercept, sse, rank)``.

    `rank` counts the columns that are independent of each other and of the intercept. The
    others get coefficient 0.
    """
    is_row_major = isinstance(A, np.ndarray) and A.ndim == 2 and A.strides[0] > A.strides[1] == 8
    columns = _array("A", A, 2, "C" if is_row_major and min(np.shape(A)) > 1 else "F")
    weights = _check_fit(len(columns), columns.shape[1], sample_weight)
    return _LinearFit(*_core.solve_ols(columns, _array("y", y, 1, "C"), weights))


def fit_rational(
    P: ArrayLike,
    Q: ArrayLike | None,
    y: ArrayLike,
    *,
    g: str = "id",
    sample_weight: ArrayLike | None = None,
) -> _RationalFit:
    """Fits ``y ≈ g((intercept + P @ p_coef) / (1 + Q @ q_coef))`` by the rearranged regression.

    Returns ``(p_coef, q_coef, intercept, sse)``. `sse` is in y's units, and infinite if the
    fitted model has no value on some row. Q may be None, or have no columns.
    """
    above = _array("P", P, 2, "F")
    below = above[:, :0] if Q is None else _array("Q", Q, 2, "F")
    weights = _check_fit(len(above), above.shape[1] + below.shape[1], sample_weight)
    code = CODES[limits.one_of("outer function", g, OUTER_FUNCTIONS)]
    return _RationalFit(*_core.fit_rational(above, below, _array("y", y, 1, "C"), weights, code))


def pareto_ranks(F: ArrayLike) -> NDArray[np.intp]:
    """Each row's front, from 0. Equal rows share a front, and rows with NaN come last."""
    return _core.pareto_ranks(_objectives(F))


def crowding_distance(F: ArrayLike, ranks: ArrayLike | None = None) -> Floats:
    """Deb's distance within each front; without `ranks`, all rows are one front."""
    fronts = None if ranks is None else np.asarray(ranks)
    if fronts is not None and (fronts.ndim != 1 or (fronts.size and fronts.dtype.kind not in "iu")):
        raise ValueError("ranks must be a 1-D array of integers")
    return _core.crowding_distance(
        _objectives(F), None if fronts is None else np.require(fronts, np.intp, ["C", "ALIGNED"])
    )


def nsga2_select(F: ArrayLike, k: int) -> NDArray[np.intp]:
    """The indices of the k survivors: by front, and within one by falling crowding distance."""
    objectives = _objectives(F)
    return _core.nsga2_select(objectives, limits.whole_number("k", k, 0, len(objectives)))


def _array(name: str, values: Any, dimensions: int, order: Literal["C", "F"]) -> Floats:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if array.ndim != dimensions:
        raise ValueError(f"{name} must be {dimensions}-D, but has shape {array.shape}")
    return np.require(array, np.float64, [order, "ALIGNED"])


def _read_trees(X: Floats, trees: Iterable[Sequence[str | float]]) -> _trees.Trees:
    listed = []
    for place, tree in enumerate(trees):
        if not isinstance(tree, list | tuple) and (
            isinstance(tree, str | bytes) or not isinstance(tree, Iterable)
        ):
            raise TypeError(f"tree {place} must be a sequence of tokens, not {tree!r:.60}")
        listed.append(tuple(tree))
    return _trees.Trees(X, listed, dict(_trees.OPERATORS))


def _objectives(F: ArrayLike) -> Floats:
    objectives = _array("F", F, 2, "C")
    if objectives.shape[1] == 0:
        raise ValueError("F has no objectives")
    return objectives


def _check_fit(rows: int, columns: int, sample_weight: ArrayLike | None) -> Floats | None:
    if rows == 0:
        raise ValueError("there are no rows to fit")
    if columns > limits.FIT_COLUMNS:
        raise ValueError(f"a fit takes at most {limits.FIT_COLUMNS:,} columns, not {columns:,}")
    return read_weights(sample_weight, rows)
