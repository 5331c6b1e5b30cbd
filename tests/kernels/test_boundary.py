"""What all six Python kernels promise about their arguments."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import unaligned

from tirc import kernels

X = np.random.default_rng(0).integers(1, 50, (300, 3)).astype(float)
Y = X @ [1.0, 2.0, 3.0] % 17 + 1


def call_all(X, y):
    return [
        kernels.evaluate_terms(X, [[1, -2, 0], [0, 1, 1]], ["log", "sin"]),
        np.hstack(kernels.solve_ols(X, y, sample_weight=y)),
        np.hstack(kernels.fit_rational(X, np.asarray(X)[:, :1], y, g="exp")),
        kernels.pareto_ranks(X),
        kernels.crowding_distance(X, np.asarray(y, int)),
        kernels.nsga2_select(X, 40),
    ]


def read_only(array):
    array = array.copy(order="F")
    array.flags.writeable = False
    return array


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=0)[::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "float32": lambda array: array.astype(np.float32),
    "integer": lambda array: array.astype(np.int16),
    "big-endian": lambda array: array.astype(">f8"),
    "list": np.ndarray.tolist,
    "read-only": read_only,
    "unaligned": unaligned,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_bits_and_is_not_written(layout):
    given = layout(X.copy()), layout(Y.copy())
    np.testing.assert_equal(call_all(*given), call_all(X, Y))
    assert np.array_equal(given[0], X)
    assert np.array_equal(given[1], Y)


def test_many_threads_at_once():
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(lambda i: call_all(X + i % 4, Y), range(200)))
    np.testing.assert_equal(found, [call_all(X + i, Y) for i in range(4)] * 50)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.evaluate_terms(X, [[1, 1]], ["id"]), "length 2, but there are 3"),
        (lambda: kernels.evaluate_terms(X, [[1, 1, 1]], ["id", "id"]), "functions has length 2"),
        (lambda: kernels.evaluate_terms(X, [[1, 1, 1]], ["cube"]), "allowed: id, tanh"),
        (lambda: kernels.evaluate_terms(X, [[1, 1, 1]], "id"), "list of names"),
        (lambda: kernels.evaluate_terms(X, [[0.5, 1, 1]], ["id"]), "whole numbers"),
        (lambda: kernels.evaluate_terms(X, [[2**32, 1, 1]], ["id"]), "-100 to 100"),
        (lambda: kernels.evaluate_terms(X + 0j, [[1, 1, 1]], ["id"]), "real numbers"),
        (lambda: kernels.solve_ols(Y, Y), "A must be 2-D"),
        (lambda: kernels.solve_ols(X, Y[1:]), "y has length 299"),
        (lambda: kernels.solve_ols(X[:0], Y[:0]), "no rows"),
        (lambda: kernels.solve_ols(X * np.nan, Y), "finite"),
        (lambda: kernels.solve_ols(X, Y * np.inf), "finite"),
        (lambda: kernels.solve_ols(X, Y, sample_weight=-Y), "negative"),
        (lambda: kernels.solve_ols(X, Y, sample_weight=0 * Y), "zero"),
        (lambda: kernels.solve_ols(np.ones((1, 5001)), [1]), "at most 5,000"),
        (lambda: kernels.fit_rational(X, X[1:], Y), "Q has length 299"),
        (lambda: kernels.fit_rational(X, X, Y, g="sin"), "allowed: id, atan"),
        (lambda: kernels.fit_rational(X, X, Y * np.nan), "finite"),
        (lambda: kernels.pareto_ranks(X[:, :0]), "no objectives"),
        (lambda: kernels.pareto_ranks(None), "real numbers"),
        (lambda: kernels.crowding_distance(X, [0, 1]), "ranks has length 2"),
        (lambda: kernels.crowding_distance(X, Y), "integers"),
        (lambda: kernels.nsga2_select(X, 301), "from 0 to 300"),
        (lambda: kernels.nsga2_select(X, -1), "from 0 to 300"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
