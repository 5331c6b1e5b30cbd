"""`tirc.Search`, which is stepped, copied and given formulas."""

import copy
import pickle

import oracles
import pytest
from samples import brief_finish, enzyme, quick, rough

import tirc
from tirc import Model, Term

ENGINES = pytest.mark.parametrize("preset", ["default", "tir-plus", "tirmoo", "tir"])
LAW = Model([Term("id", {0: 1, 1: 1})], [Term("id", {0: 1}), Term("id", {2: 1})])


def stepped(search, steps):
    for _ in range(steps):
        search.step()
    return search


@ENGINES
@brief_finish()
def test_evolve_is_a_loop_over_a_search(preset):
    search = tirc.Search(*rough(), preset=preset, seed=0, population=100, generations=15)
    assert (search.generation, search.result().stop_reason) == (0, "unfinished")
    assert stepped(search, 15).result() == quick(*rough(), preset=preset)


@ENGINES
@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
@brief_finish()
def test_a_copy_goes_on_as_the_original_does(preset, clone):
    search = stepped(tirc.Search(*rough(), preset=preset, population=80, seed=3), 10)
    twin = clone(search)
    assert stepped(twin, 20).result() == stepped(search, 20).result()


@ENGINES
def test_the_population_is_fitted_models(preset):
    X, y = rough()
    population = stepped(tirc.Search(X, y, preset=preset, population=50, seed=0), 5).population
    assert 25 < len(population) <= 50
    for model in population:
        assert model.r2 == pytest.approx(oracles.r2(y, model.predict(X)), abs=1e-9, rel=1e-9)


@ENGINES
def test_injected_models_are_refitted_and_compete(preset):
    search = tirc.Search(*enzyme(), preset=preset, population=10, seed=0)
    search.inject([Model([Term("sin", {3: 1})])] * 25 + [LAW])
    assert len(search.population) <= 10
    assert search.result().front[-1].r2 > 0.9999


def test_a_search_refuses_the_options_of_the_loop():
    with pytest.raises(TypeError, match="unknown option 'checkpoint'"):
        tirc.Search(*enzyme(), checkpoint="file")
