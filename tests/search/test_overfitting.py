"""Noise and outliers get no terms of their own."""

import numpy as np
import pytest
from samples import noise

import tirc

X = np.random.default_rng(0).uniform(1, 3, (300, 4))
a, b, c, d = X.T
BOTH = pytest.mark.parametrize("preset", ["default", "tir-plus"])


@BOTH
def test_noise_that_grows_with_y_is_not_fitted(preset):
    noises = np.random.default_rng(0).normal(1, 0.05, (3, 300))
    results = [
        tirc.evolve(X, a * b / c**3 * noise, preset=preset, seed=0, population=200, generations=40)
        for noise in noises
    ]
    assert [result.best.size for result in results] == [14] * 3


@BOTH
def test_noise_gets_the_constant_model(preset):
    rng = np.random.default_rng(0)
    assert (
        tirc.evolve(rng.normal(size=(60, 8)), rng.normal(size=60), preset=preset, seed=0).best.size
        == 2
    )


def test_outliers_get_no_terms_of_their_own():
    y = 2 * a + np.random.default_rng(0).normal(0, 0.05, 300)
    y[:3] += 3
    best = tirc.evolve(X, y, seed=0).best
    fresh = np.random.default_rng(1).uniform(0.9, 3.1, (5000, 4))
    assert np.abs(best.predict(fresh) - 2 * fresh[:, 0]).max() < 0.2


def search(X, y, preset, **options):
    return tirc.evolve(X, y, preset=preset, seed=0, population=400, **options)


@BOTH
def test_free_powers_on_a_grid_get_no_spare_terms(preset):
    d, N = (axis.ravel() for axis in np.meshgrid(2.0 ** np.arange(1, 7), 10.0 ** np.arange(2, 6)))
    best = search(np.c_[d, N], 2 * d**0.25 * N**-0.55 * (1 + noise(0.03, 24)), preset).best
    assert len(best.constants) <= 3
    assert best.predict([[300, 1e6]]) == pytest.approx(2 * 300**0.25 * 1e6**-0.55, rel=0.4)


def test_an_approximation_is_not_called_exact():
    x = np.linspace(0.1, 10, 200)
    result = tirc.evolve(x, x**2.7 / (x**2.7 + 19.4), preset="tir-plus", seed=0)
    assert result.stop_reason != "exact"
    assert not any("sqrt(x0**4)" in str(model) for model in result.front)
