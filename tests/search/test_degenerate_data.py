"""Searches on degenerate, badly scaled and unevenly weighted data."""

import re

import numpy as np
import oracles
import pytest
from samples import assert_honest, brief_finish, enzyme, quick, rough

import tirc

ENGINES = pytest.mark.parametrize("preset", ["default", "tir-plus", "tirmoo", "tir"])
rng = np.random.default_rng(0)


@ENGINES
def test_constant_and_duplicated_columns_are_ignored(preset):
    X, y = enzyme()
    padded = np.column_stack([np.full(200, 7), X[:, 0], X[:, 0], X[:, 1:]])
    plain = tirc.evolve(X, y, seed=0, population=200, generations=20, preset=preset)
    result = tirc.evolve(padded, y, seed=0, population=200, generations=20, preset=preset)
    assert not any(re.search(r"x[02]", str(model)) for model in result.front)
    assert result.best.r2 == pytest.approx(plain.best.r2, abs=0.01)
    assert_honest(result, padded, y)


@ENGINES
@pytest.mark.parametrize(
    ("X", "y", "value", "r2"),
    [
        (rng.random((30, 2)), np.full(30, 0.1), 0.1, 1),
        (rng.random((30, 2)), np.zeros(30), 0, 1),
        (np.ones((4, 2)), [1, 2, 3, 6], 3, 0),
        ([[1, 2]], [5], 5, 1),
        ([[1, 2], [2, 1]], [5, 7], 6, 0),
    ],
)
def test_the_constant_model_where_nothing_else_can_be_said(preset, X, y, value, r2):
    result = tirc.evolve(X, y, preset=preset)
    assert (len(result.front), result.best.size, result.stop_reason) == (1, 2, "constant")
    assert result.best.r2 == pytest.approx(r2)
    assert result.predict(X).tolist() == [value] * len(y)


TREACHEROUS = {
    "binary": lambda rng: rng.integers(0, 2, (400, 4)).astype(float),
    "few levels": lambda rng: rng.integers(1, 4, (300, 2)).astype(float),
    "nearly equal": lambda rng: rng.random((300, 1)) + 1 + 1e-7 * rng.normal(size=(300, 3)),
    "nearly constant": lambda rng: 1e3 + 1e-3 * rng.normal(size=(300, 3)),
    "large": lambda rng: rng.uniform(0, 1e3, (300, 3)),
    "zeros and signs": lambda rng: rng.integers(-3, 4, (300, 3)) * [1.0, 0.5, 100],
}


@ENGINES
@pytest.mark.parametrize("make", TREACHEROUS.values(), ids=TREACHEROUS)
def test_evolution_cannot_exploit_rounding_error(preset, make):
    rng = np.random.default_rng(3)
    X = make(rng)
    noise = rng.normal(size=len(X))
    y = (X[:, 0] - X[:, 0].mean()) / X[:, 0].std() + noise
    result = tirc.evolve(X, y, preset=preset, seed=0, population=300, generations=100)
    assert_honest(result, X, y)
    attainable = 1 - noise.var() / y.var()
    assert attainable - 0.05 < result.front[-1].r2 < attainable + 0.2
    assert result.history[-1].r2 < attainable + 0.2


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1, 1e-30), (1, 1e40), (1e5, 1e-3), (1e-9, 1)])
@pytest.mark.parametrize("preset", ["default", "tir-plus"])
def test_units_change_neither_the_fit_nor_the_pick(preset, x_scale, y_scale):
    (X, y), (X_new, truth) = enzyme(), enzyme(noise=0, seed=1)
    best = tirc.evolve(X * x_scale, y * y_scale, preset=preset, seed=0, population=200).best
    assert oracles.r2(truth, best.predict(X_new * x_scale) / y_scale) > 0.99999
    assert len(best.constants) == 3


@ENGINES
@pytest.mark.parametrize("scale", [1e-250, 1e250])
@brief_finish()
def test_extreme_targets(preset, scale):
    X, y = enzyme()
    best = quick(X, y * scale, preset=preset).best
    assert best.r2 == pytest.approx(oracles.r2(y, best.predict(X) / scale), abs=1e-9)
    assert best.r2 > 0.9


def test_a_large_offset_leaves_the_slope():
    X = np.random.default_rng(0).random((100, 2))
    best = tirc.evolve(X, 2 * X[:, 0] + 1e9, seed=0).best
    assert best.name == "line"
    assert sorted(best.constants.values()) == pytest.approx([2, 1e9], rel=1e-6)


def test_timestamps_are_usable():
    seconds = 1.7e9 + np.arange(100.0)
    assert tirc.evolve(seconds, 3 * (seconds - 1.7e9), seed=0).best.r2 > 1 - 1e-9


@ENGINES
def test_weights_reach_the_fit_and_the_score(preset):
    X, y = rough()
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y))
    y[:100], weights[:100] = -y[:100], 1e-9
    result = quick(X, y, preset=preset, sample_weight=weights, generations=40)
    assert_honest(result, X, y, weights)
    assert oracles.r2(y[100:], result.predict(X[100:])) > 0.85
    assert result.history[-1].r2 == pytest.approx(result.front[-1].r2, abs=0.03)


@brief_finish()
def test_only_the_ratios_of_weights_count():
    X, y = rough()
    weights = np.arange(300) % 3

    def found(weights):
        front = quick(X, y, sample_weight=weights).front
        return [(model.constants, model.errors, model.r2) for model in front]

    assert found(np.full(300, 7)) == found(None)
    assert found(1024 * weights) == found(weights)
    assert quick(X, y, sample_weight=weights > 0) == quick(X[weights > 0], y[weights > 0])
