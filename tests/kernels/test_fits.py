"""The kernels for least squares and for the rational fit."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tirc import _core
from tirc.kernels import fit_rational, solve_ols

seeds = st.integers(0, 2**32)
row_counts = st.sampled_from([23, 64, 1023, 1025, 2500])


def regression(seed, rows, columns, weighted=False):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(rows, columns)) + rng.normal(size=columns)
    y = A @ rng.normal(size=columns) + rng.normal(size=rows) + 3
    return A, y, rng.uniform(0, 5, rows) * (rng.random(rows) < 0.9) if weighted else None


@given(seeds, row_counts, st.integers(0, 10), st.booleans())
def test_ols_matches_lstsq(seed, rows, columns, weighted):
    A, y, weights = regression(seed, rows, columns, weighted)
    coef, intercept, sse = oracles.least_squares(A, y, weights)
    fit = solve_ols(A, y, sample_weight=weights)
    np.testing.assert_allclose(fit.coef, coef, atol=1e-9)
    assert (fit.intercept, fit.sse, fit.rank) == pytest.approx((intercept, sse, columns))


@given(seeds, row_counts)
def test_ols_ignores_the_scale_of_each_column(seed, rows):
    A, y, _ = regression(seed, rows, 5)
    A = A[np.argsort(np.abs(A[:, 0]))]  # so that later blocks outgrow the first one's unit
    scales = 10.0 ** np.random.default_rng(seed).integers(-200, 200, 5)
    np.testing.assert_allclose(solve_ols(A * scales, y).coef * scales, solve_ols(A, y).coef, 1e-8)


@given(seeds, row_counts)
def test_dependent_columns_get_zero(seed, rows):
    A, y, _ = regression(seed, rows, 3)
    extra = [A[:, 0], 2 * A[:, 1] - A[:, 2] + 5, np.full(rows, 0.1), np.zeros(rows)]
    fit = solve_ols(np.column_stack([A, *extra]), y)
    assert fit.rank == np.count_nonzero(fit.coef) == 3
    assert fit.sse == pytest.approx(oracles.least_squares(A, y)[2])


@pytest.mark.parametrize("condition", [1e1, 1e2, 1e3, 1e4, 1e5, 1e6])
def test_accuracy_follows_the_square_of_the_condition_number(condition):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(500, 6))
    left = np.linalg.qr(noise - noise.mean(axis=0))[0]
    A = left * np.geomspace(1, 1 / condition, 6) @ np.linalg.qr(rng.normal(size=(6, 6)))[0]
    coef = rng.normal(size=6)
    fit = solve_ols(A, A @ coef)
    assert fit.rank == 6
    assert np.linalg.norm(fit.coef - coef) < 1e-15 * condition**2 * np.linalg.norm(coef)


def test_a_close_fit_keeps_its_small_error():
    A, _, _ = regression(0, 300, 3)
    y = A @ [1, 2, 3] + 1e-10 * np.random.default_rng(1).normal(size=300)
    assert solve_ols(A, y).sse == pytest.approx(oracles.least_squares(A, y)[2], rel=1e-3, abs=0)


@given(seeds, st.floats(-4, 1), st.sampled_from([0, 10, 1e4]))
def test_the_error_is_that_of_the_returned_fit(seed, decade, offset):
    rng = np.random.default_rng(seed)
    A = np.sort(rng.normal(size=(2500, 3)), axis=0) + offset  # alike, and drifting between blocks
    y = A @ [1, -2, 1] + 10**decade * rng.normal(size=2500)
    fit = solve_ols(A, y)
    assert fit.sse == pytest.approx(np.sum((y - fit.intercept - A @ fit.coef) ** 2), 1e-8, 0)


def test_a_large_offset_costs_no_slope():
    x = np.linspace(0, 1, 3000)
    assert solve_ols(x[:, None] + 1e8, 2 * x + 1e9).coef == pytest.approx([2], rel=1e-6)


def test_one_row_and_fewer_rows_than_columns():
    assert solve_ols([[1.0, 2.0]], [5.0])[1:] == (5, 0, 0)
    A, y, _ = regression(0, 4, 9)
    fit = solve_ols(A, y)
    assert (fit.rank, fit.sse) == (3, pytest.approx(0))


def test_rows_may_arrive_in_parts():
    A, y, weights = regression(0, 3000, 4, weighted=True)
    system = _core.RationalRegression(4, 0, 0)
    for part in np.array_split(np.arange(3000), [1, 1, 700]):
        system.add(np.asfortranarray(A[part]), y[part], weights[part])
    coef, intercept, _ = oracles.least_squares(A, y, weights)
    np.testing.assert_allclose(system.solve(), [*coef, intercept])


@given(seeds, row_counts, st.sampled_from(list(oracles.INVERSES)), st.integers(0, 2), st.booleans())
def test_rational_fit_matches_the_rearranged_regression(seed, rows, g, q_count, weighted):
    rng = np.random.default_rng(seed)
    P, Q = rng.random((rows, 2)), rng.random((rows, q_count))
    y = oracles.FUNCTIONS[g]((0.3 + P @ [0.4, 0.5]) / (1 + Q.sum(axis=1)))
    y += rng.normal(0, 1e-3, rows)
    weights = rng.uniform(0.1, 5, rows) if weighted else np.ones(rows)
    p, q, intercept, predict = oracles.rational_fit(P, Q, y, g, weights)
    fit = fit_rational(P, Q, y, g=g, sample_weight=weights if weighted else None)
    np.testing.assert_allclose([*fit.p_coef, *fit.q_coef, fit.intercept], [*p, *q, intercept], 1e-7)
    assert fit.sse == pytest.approx(weights @ (predict(P, Q) - y) ** 2)


@pytest.mark.parametrize(
    ("g", "value"),
    [("exp", 0), ("sqrt", -1), ("tanh", 1), ("atan", 2), ("log", 800), ("log", -800)],
)
def test_a_value_that_g_cannot_reach_is_refused_unless_it_has_no_weight(g, value):
    P, y = [[1.0], [2.0], [3.0]], [0.2, 0.4, value]
    with pytest.raises(ValueError, match="g cannot reach"):
        fit_rational(P, None, y, g=g)
    assert fit_rational(P, None, y, g=g, sample_weight=[1, 1, 0]).sse == pytest.approx(0)


def test_a_fit_without_a_value_on_some_row_has_infinite_error():
    assert fit_rational([[0], [1], [2], [3]], None, [0, 0, 0, 3], g="sqrt").sse == np.inf
