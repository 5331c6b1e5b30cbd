"""Formulas stay defined and tame in the box of the data, and a little beyond it."""

import numpy as np
import oracles
import pytest
from samples import noise, quick, rough

import tirc
from tirc._data.dataset import widened

BOTH = pytest.mark.parametrize("preset", ["default", "tir-plus"])


def test_no_denominator_changes_sign_in_the_box():
    X, y = rough(80)
    box = np.random.default_rng(1).uniform(X.min(axis=0), X.max(axis=0), (5000, 5))
    front = quick(
        X, np.exp(y / 5), preset="tir-plus", generations=200, outer_functions=["id"]
    ).front
    assert any(model.q for model in front)
    for model in front:
        denominator = model.q_intercept + oracles.columns(model.q, box) @ [
            term.weight for term in model.q
        ]
        assert len(set(np.sign(denominator))) == 1


def test_the_wide_box_follows_the_tails_and_keeps_signs():
    line = np.linspace(0, 1, 101)
    columns = np.column_stack([line * 20 - 10.5, line, line + 0.01, -line - 0.01, line > 0.5])
    box = np.column_stack([columns.min(axis=0), columns.max(axis=0)])
    expected = [[-11.5, 10.5], [0, 1.05], [0.01 / 6, 1.06], [-1.06, -0.01 / 6], [0, 1]]
    np.testing.assert_allclose(widened(box, columns), expected)


def test_a_rounded_column_that_nears_zero_may_reach_it():
    rounded = np.append(np.arange(2, 9).repeat(20), 1) / 10
    columns = np.column_stack([rounded, -rounded, rounded + 1, np.geomspace(1e-4, 1, 141)])
    ends = widened(np.column_stack([columns.min(axis=0), columns.max(axis=0)]), columns)
    assert list(np.abs(ends).min(axis=1) == 0) == [True, True, False, False]


def search(X, y, preset, **options):
    return tirc.evolve(X, y, preset=preset, seed=0, population=400, **options)


@BOTH
def test_a_model_is_tame_just_beyond_a_grid(preset):
    t, T = (
        axis.ravel().repeat(4)
        for axis in np.meshgrid([1, 2, 4, 8, 16, 32, 48, 64], [180, 225, 250, 275])
    )
    best = search(
        np.c_[t, T], 2.59 - 5.6e-9 * t * np.exp(0.0577 * T) + noise(0.17, 128), preset
    ).best
    beyond = np.stack(np.meshgrid(np.linspace(1, 66, 50), np.linspace(177, 278, 400)), -1)
    assert np.abs(best.predict(beyond.reshape(-1, 2))).max() < 4
