"""The kernels for Pareto ranks, crowding and survival."""

import tracemalloc
from types import SimpleNamespace

import moocore
import numpy as np
import oracles
import pytest
from deap.tools.emo import assignCrowdingDist
from hypothesis import given
from hypothesis import strategies as st

from tirc.kernels import crowding_distance, nsga2_select, pareto_ranks

SPECIAL = [np.inf, -np.inf, np.nan, 0.0, -0.0, 5e-324, 1.7e308, -1.7e308]


@st.composite
def objectives(draw, special):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.sampled_from([0, 1, 2, 3, 17, 33, 150])), draw(st.integers(1, 13))
    F = draw(
        st.sampled_from([
            rng.normal(size=shape),
            rng.integers(-2, 3, shape).astype(float),  # ties and duplicates
            1 + rng.integers(0, 2**20, shape) * 2.0**-52 + rng.integers(0, 2, shape),  # near ties
            rng.normal(size=shape) + 5 * rng.normal(size=(shape[0], 1)),  # many fronts
        ])
    )  # fmt: skip
    if special:
        F = np.where(rng.random(shape) < draw(st.floats(0, 0.3)), rng.choice(SPECIAL, shape), F)
    return F


def deap_crowding(F):
    front = [SimpleNamespace(fitness=SimpleNamespace(values=tuple(row))) for row in F]
    assignCrowdingDist(front)
    # DEAP takes the mean over the objectives where Deb takes the sum.
    return [member.fitness.crowding_dist * F.shape[1] for member in front]


@given(objectives(special=True))
def test_ranks_match_brute_force(F):
    assert pareto_ranks(F).tolist() == oracles.pareto_ranks(F).tolist()


@pytest.mark.parametrize("count", [2, 3, 5, 10])
def test_ranks_match_moocore(count):
    F = np.random.default_rng(count).random((3001, count)).round(3)
    expected = moocore.pareto_rank(F)
    assert np.array_equal(pareto_ranks(F), expected - expected.min())


@given(objectives(special=False))
def test_crowding_matches_deap(F):
    np.testing.assert_allclose(crowding_distance(F), deap_crowding(F))
    ranks = oracles.pareto_ranks(F)
    distances = crowding_distance(F, ranks * 1000 - 7)  # any labels will do
    for front in set(ranks):
        np.testing.assert_allclose(distances[ranks == front], deap_crowding(F[ranks == front]))


@given(objectives(special=True))
def test_crowding_is_never_nan_and_ignores_rows_with_nan(F):
    distances, lost = crowding_distance(F), np.isnan(F).any(axis=1)
    assert (distances >= 0).all()
    assert not distances[lost].any()
    assert np.array_equal(distances[~lost], crowding_distance(F[~lost]))


def test_an_infinite_end_leaves_the_others_their_distances():
    distances = crowding_distance([[0], [1], [2], [4], [np.inf]])
    assert distances.tolist() == [np.inf, 0.5, 0.75, np.inf, np.inf]


@given(objectives(special=True), st.floats(0, 1))
def test_survivors_come_by_front_and_then_by_crowding(F, share):
    k, ranks = round(share * len(F)), oracles.pareto_ranks(F)
    expected = np.lexsort([-crowding_distance(F, ranks), ranks])[:k]
    assert nsga2_select(F, k).tolist() == expected.tolist()


def test_a_million_rows_take_linear_memory():
    F = np.random.default_rng(0).random((1_000_000, 2))
    tracemalloc.start()  # the scratch comes from Python's raw allocator, so it is traced
    ranks = pareto_ranks(F)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(F)
    assert np.array_equal(ranks == 0, moocore.is_nondominated(F))


@pytest.mark.parametrize("count", [3, 4, 7, 12])
@pytest.mark.parametrize("shape", ["cloud", "one front", "grid", "chain"])
def test_deep_trees_match_moocore(count, shape):
    F = np.random.default_rng(count).random((3000, count))
    F = {
        "cloud": F,
        "one front": F / F.sum(axis=1, keepdims=True),
        "grid": np.floor(6 * F),
        "chain": F / 50 + F[:, :1],
    }[shape]
    expected = moocore.pareto_rank(F)
    assert np.array_equal(pareto_ranks(F), expected - expected.min())
