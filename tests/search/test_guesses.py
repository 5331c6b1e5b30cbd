"""The option `guesses`: formulas from which a search starts."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from samples import enzyme, quick, shapes

import tirc
from tirc import Model, Term
from tirc._results.selection import Candidate, pareto_front

ENGINES = pytest.mark.parametrize("preset", ["default", "tir-plus", "tirmoo", "tir"])
LAW = Model([Term("id", {0: 1, 1: 1})], [Term("id", {0: 1}), Term("id", {2: 1})])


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


def search(X, y, preset, **options):
    return tirc.evolve(X, y, preset=preset, seed=0, population=400, **options)


def test_a_guess_is_fitted_as_it_was_given():
    x = np.linspace(0, 5, 40)
    y, guess = 3 * np.exp(-x) + 1, "a*exp(-k*x0) + a"
    result = search(x, y, "default", guesses=[guess], generations=0)
    row = next(line for line in str(result).splitlines() if line.startswith("g0"))
    assert row.endswith(f"{tirc.fit(guess, x, y):.4}")


def test_a_formula_that_the_pick_displaces_still_bars_larger_and_worse_ones():
    def candidate(size, score, nats):
        return Candidate(SimpleNamespace(size=size, score=score), description=nats)

    plain, displaced, pick = candidate(2, 0, 90), candidate(9, 0.95, 5), candidate(20, 0.9, 1)
    worse, better = candidate(25, 0.93, 7), candidate(30, 0.97, 8)
    front = pareto_front([plain, displaced, pick, worse, better], 0, 100)
    assert front == (plain, pick, better)
