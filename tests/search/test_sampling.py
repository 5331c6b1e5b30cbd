"""Searches on many rows, which work on a sample and screen their children."""

import re
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import oracles
import pytest
from samples import assert_honest, quick, rough

import tirc
from tirc._search.presets import PRESETS

BOTH = pytest.mark.parametrize("preset", ["default", "tir-plus"])
ENGINES = pytest.mark.parametrize("preset", ["default", "tir-plus", "tirmoo", "tir"])


def test_screening_on_many_rows_keeps_the_law_and_one_result_on_any_threads():
    X = np.random.default_rng(0).uniform(1, 3, (3000, 4))
    y = X[:, 0] * X[:, 1] + np.sin(X[:, 2]) + 0.1 * X[:, 3] ** 2
    y += np.random.default_rng(1).normal(0, 0.1, 3000)
    usual = PRESETS["default"]
    one, two = (tirc.evolve(X, y, seed=0, population=200, n_threads=n) for n in (1, 2))
    assert one.front == two.front
    assert re.fullmatch(r"[\d.]+\*sin\(x2\) \+ [\d.]+\*x3\*\*2 \+ [\d.]+\*x0\*x1", str(one.best))
    with patch.dict(PRESETS, default=lambda *shape: replace(usual(*shape), screening=False)):
        assert tirc.evolve(X, y, seed=0, population=200).history != one.history


def search(X, y, preset, **options):
    return tirc.evolve(X, y, preset=preset, seed=0, population=400, **options)


@BOTH
@pytest.mark.parametrize("slope", [0, 1])
def test_the_sample_takes_in_rare_rows(preset, slope):
    X = np.c_[np.random.default_rng(0).random(100_000), np.arange(100_000) % 12_500 == 7]
    result = search(X, X @ [slope, 1000], preset, max_rows=500)
    assert (result.stop_reason, result.best.r2) == ("exact", pytest.approx(1, abs=1e-12))


@ENGINES
def test_above_max_rows_the_front_is_refitted_and_scored_on_all_rows(preset):
    X, y = rough(rows=40_000)
    result = quick(X, y, preset=preset, max_rows=200, generations=30)
    assert_honest(result, X, y)
    if preset == "default":
        assert result.best.refit(X, y).r2 == pytest.approx(result.best.r2, abs=1e-6)
        return
    linear = [model for model in result.front if model.g == "id" and model.p and not model.q]
    for model in (model for model in linear if model.intercept):
        coef = oracles.least_squares(oracles.columns(model.p, X), y)[0]
        np.testing.assert_allclose([term.weight for term in model.p], coef, rtol=1e-6)
    assert linear or preset == "tir"


def test_a_row_outside_the_sample_still_rules_terms_out():
    x = np.random.default_rng(0).uniform(0.1, 2, 5000)
    y = np.log(x)
    x[-1] = -1
    result = quick(x, y, max_rows=50)
    assert_honest(result, x[:, None], y)
    assert result.best.r2 > 0.5
