"""Constants inside terms: what is found, how it is written, and the other features with them."""

import pickle
import re

import numpy as np
import oracles
import pandas as pd
import pytest
from samples import brief_finish, quick, rough

import tirc

T = np.linspace(60, 3060, 200)
COOLING = 20 + 80 * np.exp(-T / 400) + np.random.default_rng(0).normal(0, 0.2, 200)


def find(X, y, **options):
    return tirc.evolve(X, y, **{"seed": 0, "population": 200} | options)


def outline(formula):
    return re.sub(r"(?<!\*\*)(?<![\w.])(?!(0\.5|1)(?![\d.]))\d[\d.]*(e.\d+)?", "c", str(formula))


@pytest.mark.parametrize(
    ("law", "ends", "noise", "written"),
    [
        ("20 + 80*exp(-x/400)", (60, 3060), 0.01, "c + c*exp(-c*x)"),
        ("2700/(1 + exp(-(x - 64)/4))", (36, 90), 0.01, "c/(1 + exp(-c*(x - c)))"),
        ("x*sin(20*pi*x)", (0, 1), 0, "x*sin(c*x)"),
        ("9*exp(-((x - 656)/0.02)**2)", (655, 657), 0.01, "c*exp(-0.5*((x - c)/c)**2)"),
        ("3*exp(-x/4)*sin(7*x + 2)", (0, 6), 0.02, "c*exp(-c*x)*sin(c*x + c)"),
        ("5 + 2*sin(pi*x/6 + 1)", (1, 168), 0.3, "c + c*sin(c*x + c)"),
        ("3*x**0.73", (1, 600), 0.01, "c*x**0.7"),
        ("3*x**0.5", (1, 600), 0.01, "c*sqrt(x)"),
        ("212*x/(0.064 + x)", (0, 1), 0.01, "c*x/(c + x)"),
    ],
)
def test_laws_are_found_and_written_as_a_scientist_would(law, ends, noise, written):
    X = np.linspace(*ends, 300).repeat(2).reshape(-1, 2)
    clean = oracles.text_value(law, X, {})
    y = clean + np.random.default_rng(0).normal(0, noise * clean.std(), 300)
    result = find(X[:, 0], y, feature_names=["x"])
    assert outline(result.best)[: len(written)] == written
    assert result.best.refit(X[:, 0], clean).r2 == pytest.approx(1, abs=1e-12)
    assert result.stop_reason == ("converged" if noise else "exact")
    assert type(result.best) is tirc.Formula


def test_units_and_origins_change_only_the_constants():
    hours, minutes, dates = (find(t, COOLING).best for t in (T / 60, T, T + 1.7e9))
    assert outline(hours) == outline(minutes) == "c + c*exp(-c*x0)"
    assert hours.constants["k"] == pytest.approx(60 * minutes.constants["k"], rel=1e-4)
    assert dates.predict([1.7e9 + 9000]) == pytest.approx(20, abs=0.1)


def test_a_product_of_a_variable_and_a_cosine_keeps_its_plain_factor():
    X = np.random.default_rng(0).uniform(1, 5, (200, 3))
    y = 2 * X[:, 0] * np.cos(X[:, 1]) + X[:, 2] * np.sin(X[:, 1])
    assert str(find(X, y, functions=["id", "sin", "cos"]).best) == "2*x0*cos(x1) + x2*sin(x1)"


@brief_finish()
def test_one_seed_gives_one_result_on_any_threads_and_after_any_pause(tmp_path):
    options = {"generations": 30}
    for X, y in (rough(), (T, np.exp(-T / 100) * np.cos(T / 90))):
        first = quick(X, y, **options, n_threads=1)
        assert quick(X, y, **options, n_threads=3) == first
        path = tmp_path / str(len(y))
        quick(X, y, **options, checkpoint=path, callback=lambda search: search.generation == 12)
        assert quick(X, y, **options, checkpoint=path) == first


@brief_finish()
def test_a_search_is_stepped_copied_and_given_formulas():
    search = tirc.Search(T, COOLING, population=30, seed=0)
    search.inject(["a + b*exp(-x0/tau)"])
    search.step()
    assert pickle.loads(pickle.dumps(search)).result() == search.result()
    assert search.result().best.r2 > 0.999
    for formula in search.population:
        assert formula.r2 == pytest.approx(oracles.r2(COOLING, formula.predict(T)), abs=1e-9)


def test_guesses_compete_and_are_shown():
    guesses = ["a + b*exp(-t/tau)", "a*sinh(t/b)", tirc.Model([tirc.Term("log", {0: 1})])]
    result = find(pd.DataFrame({"t": T}), COOLING, population=5, generations=0, guesses=guesses)
    assert result.best.name == "exponential_offset"
    assert re.findall(r"^g\d", str(result), re.MULTILINE) == ["g0", "g1", "g2"]


def test_options_bound_the_search():
    options = {"functions": ["id", "exp"], "outer_functions": ["id"], "max_terms": 2}
    for formula in quick(*rough(), generations=40, **options).front:
        assert set(re.findall(r"[a-z]+(?=\()", str(formula))) <= {"exp"}
    with pytest.raises(ValueError, match="abs need the default preset"):
        tirc.evolve(T, COOLING, preset="tir-plus", functions=["abs"])


def test_every_formula_of_a_front_is_saved_exported_and_read_back(tmp_path):
    X, y = rough()
    result = quick(X, y, generations=60, runs=2)
    result.save(tmp_path / "result.json")
    assert tirc.load(tmp_path / "result.json") == result
    for formula in result.front:
        exec(formula.to_python(), namespace := {})
        np.testing.assert_allclose(namespace["predict"](X), formula.predict(X), atol=1e-8)
        assert tirc.fit(str(formula), X, y).r2 == pytest.approx(formula.r2, abs=1e-4)


def test_the_regressor():
    fitted = tirc.TIRRegressor(population=200, random_state=0).fit(T[:, None], COOLING)
    assert fitted.predict([[9000]]) == pytest.approx(20, abs=0.1)
