"""tirc's hot paths on plain arrays, for other genetic-programming code.

Arrays may have any layout and any real type, and are never written. The GIL is released, and
any number of threads may call at once. Objectives are minimised. The fits raise ValueError for
data that is not finite.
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
from ._search.threads import PARTS_PER_THREAD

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
    """Computes expression trees on each row.

    Parameters
    ----------
    X : array_like of shape (rows, features)
    trees : iterable of sequences of str or float
        Each has tokens in postfix order. "x3" is a column, a number is a constant, and other text
        is an operator, such as "add" or "sin"; see docs/embedding.md#trees.

    Returns
    -------
    ndarray of shape (rows, trees)

    Examples
    --------
    >>> tirc.kernels.evaluate_trees([[2.0, 3.0]], [["x0", "x1", "mul", 1.5, "add"]])
    array([[7.5]])
    """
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
    """Fits ``y ≈ intercept + slope*tree`` for each tree, and the constants in it.

    Parameters
    ----------
    X, trees
        As in `evaluate_trees`.
    y, sample_weight : array_like of shape (rows,)
    steps : int, default 10
        The most steps in a tree's constants; 0 only scales.
    scale : bool, default True
        False holds the slope at 1 and the intercept at 0.
    n_threads : int, default 1

    Returns
    -------
    (constants, slope, intercept, sse)
        A named tuple: a list with an array for each tree, and three arrays. A tree without a value
        on some row keeps its constants, and its `sse` is infinite.

    Examples
    --------
    >>> X = np.linspace(0, 2, 20).reshape(-1, 1)
    >>> fits = tirc.kernels.fit_trees(X, 2 * np.sin(1.7 * X[:, 0]), [["x0", 1.5, "mul", "sin"]])
    >>> fits.constants[0].round(3), fits.slope.round(3)
    (array([1.7]), array([2.]))
    """
    rows, target = _array("X", X, 2, "F"), _array("y", y, 1, "C")
    weights = _check_fit(len(rows), 0, sample_weight)
    steps = limits.whole_number("steps", steps, 0, 10**6)
    threads = limits.whole_number("n_threads", n_threads, 1, limits.THREADS)
    if weights is not None and not weights.all() and len(target) == len(rows):
        kept = weights > 0
        rows, target, weights = np.asfortranarray(rows[kept]), target[kept], weights[kept]
    forest = _read_trees(rows, trees)
    roots = None if weights is None else np.sqrt(weights)
    fit = partial(forest.fit, target, roots, steps, bool(scale))
    if threads == 1:
        fits = fit(0, forest.count)
    else:
        ends = np.linspace(0, forest.count, PARTS_PER_THREAD * threads + 1).astype(int).tolist()
        with ThreadPoolExecutor(threads) as pool:
            fits = np.vstack(list(pool.map(fit, ends[:-1], ends[1:])))
    return _TreeFits(forest.constants(), *fits.T.copy())


def evaluate_terms(X: ArrayLike, exponents: ArrayLike, functions: Sequence[str]) -> Floats:
    """Computes each term ``functions[j](prod(X ** exponents[j], axis=1))``.

    Parameters
    ----------
    X : array_like of shape (rows, features)
    exponents : array_like of int, of shape (terms, features)
    functions : sequence of str
        For each term, one of id, tanh, sin, cos, log, exp, sqrt, atan and tan.

    Returns
    -------
    ndarray of shape (rows, terms)
        NaN where a term is undefined, as at 1/0 and log(0), and infinite where it overflows. Its
        positive and its negative powers are multiplied apart, so it is NaN if both overflow, or
        if the negative ones' divisor underflows to 0.

    Examples
    --------
    >>> tirc.kernels.evaluate_terms([[8.0, 2.0]], [[1, -1], [1, 1]], ["id", "sqrt"]).round(6)
    array([[4., 4.]])
    """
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
    """Fits ``y ≈ intercept + A @ coef`` by least squares.

    Parameters
    ----------
    A : array_like of shape (rows, columns)
    y, sample_weight : array_like of shape (rows,)

    Returns
    -------
    (coef, intercept, sse, rank)
        A named tuple. A column that depends on the others or on the intercept gets 0, and `rank`
        counts the rest.

    Examples
    --------
    >>> tirc.kernels.solve_ols([[0], [1], [2]], [1, 3, 5]).coef.round(6)
    array([2.])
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

    Parameters
    ----------
    P, Q : array_like of shape (rows, columns)
        Q may be None, or have no columns.
    y, sample_weight : array_like of shape (rows,)
    g : {"id", "atan", "tan", "tanh", "log", "exp", "sqrt"}, default "id"
        A y that it cannot reach is a ValueError.

    Returns
    -------
    (p_coef, q_coef, intercept, sse)
        A named tuple. `sse` is in y's units, and infinite if the model has no value on some row.

    Examples
    --------
    >>> x = np.arange(1.0, 9.0)
    >>> fit = tirc.kernels.fit_rational(x[:, None], x[:, None], 3 * x / (1 + 0.5 * x))
    >>> fit.p_coef.round(6), fit.q_coef.round(6)
    (array([3.]), array([0.5]))
    """
    above = _array("P", P, 2, "F")
    below = above[:, :0] if Q is None else _array("Q", Q, 2, "F")
    weights = _check_fit(len(above), above.shape[1] + below.shape[1], sample_weight)
    code = CODES[limits.one_of("outer function", g, OUTER_FUNCTIONS)]
    return _RationalFit(*_core.fit_rational(above, below, _array("y", y, 1, "C"), weights, code))


def pareto_ranks(F: ArrayLike) -> NDArray[np.intp]:
    """Sorts rows into fronts, each of which only rows of earlier fronts dominate.

    Parameters
    ----------
    F : array_like of shape (rows, objectives)

    Returns
    -------
    ndarray of int
        Each row's front, from 0. Equal rows share a front, and rows with NaN make up the last.

    Examples
    --------
    >>> tirc.kernels.pareto_ranks([[0.1, 20], [0.5, 5], [0.6, 30]]).tolist()
    [0, 0, 1]
    """
    return _core.pareto_ranks(_objectives(F))


def crowding_distance(F: ArrayLike, ranks: ArrayLike | None = None) -> Floats:
    """Computes Deb's distance of each row from its neighbours in its front.

    Parameters
    ----------
    F : array_like of shape (rows, objectives)
    ranks : array_like of int, optional
        From `pareto_ranks`. Without them, all rows are one front.

    Returns
    -------
    ndarray
        The sum over the objectives, where DEAP and pymoo take the mean. Ends are infinite, ranges
        are those of the finite values, and rows with NaN get 0.

    Examples
    --------
    >>> tirc.kernels.crowding_distance([[0, 4], [1, 2], [4, 0]]).tolist()
    [inf, 2.0, inf]
    """
    if ranks is None:
        return _core.crowding_distance(_objectives(F), None)
    fronts = np.asarray(ranks)
    if fronts.ndim != 1 or (fronts.size and fronts.dtype.kind not in "iu"):
        raise ValueError("ranks must be a 1-D array of integers")
    return _core.crowding_distance(_objectives(F), np.require(fronts, np.intp, ["C", "ALIGNED"]))


def nsga2_select(F: ArrayLike, k: int) -> NDArray[np.intp]:
    """Selects survivors by front, and within one by falling crowding distance.

    Parameters
    ----------
    F : array_like of shape (rows, objectives)
    k : int
        How many survive.

    Returns
    -------
    ndarray of int
        Their indices, best first.

    Examples
    --------
    >>> tirc.kernels.nsga2_select([[0.1, 20], [0.5, 5], [0.6, 30], [0.3, 10]], 3).tolist()
    [0, 1, 3]
    """
    objectives = _objectives(F)
    return _core.nsga2_select(objectives, limits.whole_number("k", k, 0, len(objectives)))


def _array(name: str, values: Any, dimensions: int, order: Literal["C", "F"]) -> Floats:
    """Checks an argument, and returns it as aligned float64 in this memory order."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if array.ndim != dimensions:
        raise ValueError(f"{name} must be {dimensions}-D, but has shape {array.shape}")
    return np.require(array, np.float64, [order, "ALIGNED"])


def _read_trees(X: Floats, trees: Iterable[Sequence[str | float]]) -> _trees.Trees:
    listed = []
    for index, tree in enumerate(trees):
        if isinstance(tree, str | bytes) or not isinstance(tree, Iterable):
            raise TypeError(f"tree {index} must be a sequence of tokens, not {tree!r:.60}")
        listed.append(tuple(tree))
    return _trees.Trees(X, listed, dict(_trees.OPERATORS))


def _objectives(F: ArrayLike) -> Floats:
    objectives = _array("F", F, 2, "C")
    if objectives.shape[1] == 0:
        raise ValueError("F has no objectives")
    return objectives


def _check_fit(rows: int, columns: int, sample_weight: ArrayLike | None) -> Floats | None:
    """Checks the shape of a fit against the limits, and returns its weights."""
    if rows == 0:
        raise ValueError("there are no rows to fit")
    if columns > limits.FIT_COLUMNS:
        raise ValueError(f"a fit takes at most {limits.FIT_COLUMNS:,} columns, not {columns:,}")
    return read_weights(sample_weight, rows)
