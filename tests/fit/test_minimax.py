"""Constants for the least worst error, against SciPy's linear program."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import tirc
from tirc._data.dataset import Dataset
from tirc._fitting.losses import read_loss
from tirc._fitting.minimax import closest_in_span, least_worst
from tirc._fitting.solver import Solver
from tirc._results.formula import fit_of


def least_by_linprog(design, y):
    ones = np.ones((len(y), 1))
    sides = np.block([[design, -ones], [-design, -ones]])
    return linprog(np.eye(len(sides.T))[-1], sides, np.r_[y, -y], bounds=(None, None)).fun


def levelled(text, x, y, loss):
    data, loss = Dataset(x[:, None], y), read_loss(loss)
    expression = fit_of(tirc.fit(text, {"x": x}, y)).expression
    start = Solver(expression, data).measure(expression.values)
    predictions = start.solver.predict(least_worst(start, data, loss, lambda _: True), data)
    return (predictions - y) / loss.miss_units(data)


@given(st.integers(0, 10_000), st.integers(1, 6), st.booleans())
def test_the_linear_problem_reaches_the_linear_program(seed, columns, has_a_twin):
    rng = np.random.default_rng(seed)
    slopes, y = rng.normal(size=(columns, 40)), rng.uniform(-1, 1, 40)
    slopes[-1] = 2 * slopes[0] if has_a_twin else slopes[-1]
    worst = np.abs(closest_in_span(slopes, y) - y).max()
    assert worst == pytest.approx(least_by_linprog(slopes.T, y), abs=1e-6)


@pytest.mark.parametrize("loss", ["squared", "relative"])
@pytest.mark.parametrize("rows", [60, 2500])
def test_a_linear_form_reaches_the_linear_program(loss, rows):
    x = np.linspace(0.1, 3, rows)
    y, design = np.exp(x), np.column_stack([x**0, x, x**2, np.sqrt(x)])
    units = y if loss == "relative" else np.ones(rows)
    misses = levelled("a + b*x + c*x**2 + d*sqrt(x)", x, y, loss)
    least = least_by_linprog(design / units[:, None], y / units)
    assert np.abs(misses).max() == pytest.approx(least, rel=2e-4)


def test_the_errors_of_a_nonlinear_form_alternate_at_equal_heights():
    x = np.linspace(0, 2, 400)
    misses = levelled("a*exp(k*x) + c", x, 1 / (1 + x), "squared")
    peaks = np.sign(misses[np.abs(misses) > 0.999 * np.abs(misses).max()])
    assert np.count_nonzero(np.diff(peaks)) >= 3
