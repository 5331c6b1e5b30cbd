import copy
import pickle

import numpy as np
import oracles
import pandas as pd
import pytest
from samples import enzyme, quick, rough, shapes

import tirc
from tirc import Model, Term

ENGINES = pytest.mark.parametrize("preset", ["default", "tir-plus", "tirmoo", "tir"])
LAW = Model([Term("id", {0: 1, 1: 1})], [Term("id", {0: 1}), Term("id", {2: 1})])


def stepped(search, steps):
    for _ in range(steps):
        search.step()
    return search


@ENGINES
def test_evolve_is_a_loop_over_a_search(preset):
    search = tirc.Search(*rough(), preset=preset, seed=0, population=100, generations=15)
    assert (search.generation, search.result().stop_reason) == (0, "unfinished")
    assert stepped(search, 15).result() == quick(*rough(), preset=preset)


@ENGINES
@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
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


@ENGINES
def test_a_guess_is_in_the_first_front(preset):
    best = quick(*enzyme(), preset=preset, generations=0, guesses=[LAW], select="bic").best
    assert (best.size, best.r2) == (LAW.size, pytest.approx(LAW.refit(*enzyme()).r2, abs=1e-5))


def test_an_earlier_front_is_matched_by_name(enzyme_result):
    X, y = enzyme(seed=1)
    frame = pd.DataFrame(X, columns=enzyme_result.best.feature_names).iloc[:, ::-1]
    best = quick(frame, y, preset="tir-plus", generations=0, guesses=enzyme_result.front).best
    assert shapes(best.p) == {("id", ((2, 1), (3, 1)))}


def test_a_guess_with_default_names_follows_them_in_a_frame():
    X, y = enzyme()
    frame, guess = pd.DataFrame(X).add_prefix("x").iloc[:, ::-1], LAW.refit(X, y)
    assert shapes(quick(frame, y, preset="tir-plus", generations=0, guesses=[guess]).best.p) == {
        ("id", ((2, 1), (3, 1)))
    }


def test_a_guess_may_go_beyond_what_the_search_would_try():
    x = np.random.default_rng(0).uniform(1, 3, 100)
    guess = Model([Term("sin", {0: 7})])
    assert quick(x, 2 * np.sin(x**7), preset="tir-plus", guesses=[guess]).best.p[
        0
    ].weight == pytest.approx(2)


@pytest.mark.parametrize(
    ("guess", "message"),
    [
        (Model([Term("log", {0: 1})]), r"log\(a\) is undefined .* a runs from -1 to 2"),
        (Model([Term("id", {0: -1})]), "1/a is undefined"),
        (Model([Term("id", {5: 1})]), "uses column 5, but X has 1"),
        (Model([Term("id", {0: 1})], g="sqrt"), "sqrt cannot reach"),
        (Model([Term("id", {0: 1})], feature_names=["b"]), r"missing the columns \['b'\]"),
        (Model([Term("id", {0: k}) for k in range(1, 8)]), "max_terms, which is 6"),
    ],
)
def test_an_invalid_guess_is_explained(guess, message):
    x = np.linspace(-1, 2, 30)
    with pytest.raises(ValueError, match=f"guess 0, .* is invalid on this data: .*{message}"):
        tirc.evolve(x, x, guesses=[guess], feature_names=["a"])
