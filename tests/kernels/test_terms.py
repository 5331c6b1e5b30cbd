"""The kernels that evaluate and bound a term."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tirc import _core
from tirc._expr.functions import CODES, TERM_FUNCTIONS
from tirc.kernels import evaluate_terms

seeds = st.integers(0, 2**32)


@given(
    seeds,
    st.sampled_from([0, 1, 3, 7, 8, 9, 31, 1023, 1025, 2051]),
    st.integers(1, 4),
    st.lists(st.sampled_from(list(oracles.FUNCTIONS)), max_size=5),
)
def test_matches_long_double_maths(seed, rows, features, functions):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0.7, 1.4, (rows, features)) * rng.choice([-1, 1], features, p=[0.2, 0.8])
    exponents = rng.integers(-3, 4, (len(functions), features))
    found = evaluate_terms(X, exponents, functions)
    assert found.shape == (rows, len(functions))
    for column, powers, function in zip(found.T, exponents, functions, strict=True):
        expected = oracles.term(X, powers, function)
        slope = 1 + np.abs(expected) if function == "tan" else 1
        error = np.abs(column - expected) / (1 + np.abs(expected)) / slope
        assert np.array_equal(np.isnan(column), np.isnan(expected))
        assert not (error > 2e-13).any()


@pytest.mark.parametrize(
    ("x", "exponent", "function"),
    [(0, -1, "id"), (0, -2, "tanh"), (0, 1, "log"), (-1, 1, "log"), (-1, 1, "sqrt"),
     (np.nan, 1, "exp"), (np.inf, 1, "sin")],
)  # fmt: skip
def test_an_undefined_term_is_nan(x, exponent, function):
    column = evaluate_terms([[x], [2.0]], [[exponent]], [function])[:, 0]
    assert np.isnan(column[0])
    assert np.isfinite(column[1])


def test_overflow_is_infinite():
    assert evaluate_terms([[1000.0]], [[1]], ["exp"]) == np.inf


def test_exponent_zero_ignores_its_column():
    assert evaluate_terms([[np.nan, 3.0]], [[0, 2], [0, 0]], ["id", "id"]).tolist() == [[9, 1]]


@pytest.mark.parametrize("function", oracles.FUNCTIONS)
def test_a_value_does_not_depend_on_its_position(function):
    X = np.random.default_rng(0).uniform(0.1, 9, (37, 2))
    whole = evaluate_terms(X, [[2, -1]], [function])
    alone = [evaluate_terms(row[None], [[2, -1]], [function])[0] for row in X]
    assert np.array_equal(whole, alone)


@given(seeds, st.sampled_from(TERM_FUNCTIONS))
def test_bounds_hold_every_value_in_the_box(seed, function):
    rng = np.random.default_rng(seed)
    box = np.sort(rng.uniform(-1, 2.5, (2, 2)), axis=1)
    powers = rng.choice([-2, -1, 1, 2, 3], 2)
    low, high = _core.term_bounds((CODES[function], tuple(enumerate(powers))), box)
    axes = [np.linspace(*ends, 201) for ends in box]
    axes = [np.append(axis, np.clip(0, axis[0], axis[-1])) for axis in axes]
    X = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    values = evaluate_terms(X, [powers], [function])
    assert np.isfinite([low, high]).all() != np.isnan(values).any() or function == "exp"
    if np.isfinite([low, high]).all():
        slack = 1e-9 * (1 + abs(low) + abs(high))
        assert low - slack <= values.min()
        assert values.max() <= high + slack
        if function not in ("sin", "cos"):
            assert [values.min(), values.max()] == pytest.approx([low, high], abs=slack)
