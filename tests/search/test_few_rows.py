"""Searches on a handful of rows."""

import warnings

import numpy as np
import pytest
from samples import assert_honest, noise, quick

import tirc

BOTH = pytest.mark.parametrize("preset", ["default", "tir-plus"])
ENGINES = pytest.mark.parametrize("preset", ["default", "tir-plus", "tirmoo", "tir"])


@BOTH
def test_five_rows_get_a_line(preset):
    y = 2 * np.arange(5) + 1 + np.random.default_rng(0).normal(0, 0.1, 5)
    assert tirc.evolve(np.arange(5), y, preset=preset, seed=0).best.size == 8


def search(X, y, preset, **options):
    return tirc.evolve(X, y, preset=preset, seed=0, population=400, **options)


@BOTH
def test_a_saturating_curve_of_twelve_rows_is_on_the_front(preset):
    S = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
    front = search(S, 212 * S / (0.064 + S) + noise(10, 12), preset).front
    assert any(model.predict([50, 1e6]) == pytest.approx(212, rel=0.15) for model in front[1:])


@BOTH
def test_four_rising_rows_get_a_rising_curve(preset):
    T = np.array([298, 308, 318, 323])
    best = search(T, 0.004 * np.exp(-5500 / T) * (1 + noise(0.05, 4)), preset).best
    assert (np.diff(best.predict(T)) > 0).all()


@BOTH
def test_too_few_rows_are_no_silent_constant(preset):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = search([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], preset)
    if result.best.r2 != pytest.approx(1):
        assert "4 rows are too few" in str(caught[0].message)
    assert "too few" in str(result)


def test_four_points_of_a_parabola():
    assert str(tirc.evolve([0, 1, 2, 3], [0, 1, 4, 9], seed=0).best) == "x0**2"


@ENGINES
@pytest.mark.parametrize("shape", [(3, 2), (6, 3), (20, 2000)])
def test_fewer_coefficients_than_rows(preset, shape):
    X, y = np.random.default_rng(1).normal(size=shape), np.random.default_rng(2).random(shape[0])
    result = quick(X, y, preset=preset, max_terms=30)
    assert all(len(model.constants) < len(y) for model in result.front)
    assert_honest(result, X, y)


def test_a_typical_rival_with_twice_the_error_is_not_picked():
    time = [9, 14, 21, 28, 42, 57, 63, 70, 79]  # NIST's Rat42, on which many curves pass for a line
    crop = [8.93, 10.8, 18.59, 22.33, 39.35, 56.11, 61.73, 64.62, 67.08]
    assert tirc.evolve(time, crop, seed=0).best.r2 > 0.998
