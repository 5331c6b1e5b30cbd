"""Ordinary tables: categories as one term, the regressions, and formulas that one would print."""

import re

import numpy as np
import pandas as pd
import pytest
from samples import brief_finish, quick

import tirc
from tirc._data.dataset import Dataset
from tirc._fitting.shrinkage import _Linearised
from tirc._results.formula import fit_of
from tirc._search.risks import untraced_wave_nats


def first_line(result):
    return str(result.best).splitlines()[0]


def titles(formula):
    return {name.partition("[")[0] for name in formula.constants}


def sites(labels, rows, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(rows) % labels
    X = pd.DataFrame({"site": [f"s{code:02}" for code in codes], "x": rng.uniform(0, 3, rows)})
    return X, codes, rng


@pytest.mark.parametrize("labels", [2, 30, 100])
def test_all_labels_enter_as_one_term(labels):
    X, codes, rng = sites(labels, 800)
    y = 1.5 * X.x + rng.normal(size=labels)[codes] + rng.normal(0, 0.1, 800)
    result = quick(X, y, max_terms=2)
    assert re.fullmatch(r"c0\[site\] \+ 1\.(49|50)\d*\*x", first_line(result))
    assert len(str(result.best).splitlines()) == 2 + labels
    assert np.std(y - result.predict(X)) < 0.105


def test_a_label_may_be_a_rate_inside_a_function():
    X, codes, rng = sites(6, 240)
    rates = np.linspace(0.4, 2, 6)
    result = quick(X, 3 * np.exp(-rates[codes] * X.x) + rng.normal(0, 0.02, 240), generations=30)
    assert len(titles(result.best)) == 2
    assert np.abs([*result.best.constants.values()][1:]) == pytest.approx(rates, 0.03)


def test_labels_are_drawn_together_as_a_mixed_model_draws_them():
    X, codes, rng = sites(40, 160)
    offsets = rng.normal(0, 1, 40)
    y = 5 * X.x + offsets[codes] + rng.normal(0, 1, 160)
    pick = quick(X, y).best
    drawn, plain = (np.array([*f.constants.values()][:40]) for f in (pick, pick.refit(X, y)))
    assert np.std(drawn) / np.std(plain) == pytest.approx(1 / (1 + 1 / 4), abs=0.1)
    assert np.std(drawn - offsets) < np.std(plain - offsets)
    assert "drew labels' values toward their mean" in pick.summary()


def test_a_category_without_an_effect_is_left_out():
    X, _, rng = sites(12, 120)
    assert "site" not in str(quick(X, 2 + X.x + rng.normal(0, 0.5, 120)).best)


def test_flows_between_regions_get_the_gravity_model():
    rng, (origin, destination) = np.random.default_rng(0), np.nonzero(1 - np.eye(8))
    places, names = rng.uniform(0, 10, (8, 2)), np.array([*"abcdefgh"])
    distance = np.hypot(*(places[origin] - places[destination]).T)
    X = {"origin": names[origin], "destination": names[destination], "distance": distance}
    pulls = np.exp(rng.normal(0, 0.6, 8)[origin] + rng.normal(0, 0.6, 8)[destination])
    flows = rng.poisson(200 * pulls * distance**-1.2)
    model = tirc.fit("a[origin]*b[destination]*distance^k", X, flows, loss="poisson")
    pick = quick(X, flows, loss="poisson").best
    assert pick.sse < model.sse + 5
    assert "overdispersed" not in pick.summary()


def test_prices_are_a_power_times_the_categories_factors():
    rng = np.random.default_rng(0)
    colour, cut = rng.integers(7, size=600), rng.integers(5, size=600)
    X = pd.DataFrame({"carat": rng.lognormal(-0.4, 0.5, 600), "depth": rng.normal(62, 1.4, 600)})
    X["colour"], X["cut"] = np.array([*"DEFGHIJ"])[colour], np.array([*"vwxyz"])[cut]
    price = 5000 * X.carat**1.88 * 0.9**colour * 1.05**cut * rng.lognormal(0, 0.13, 600)
    assert re.fullmatch(r"c0\[\w+\]\*c1\[\w+\]\*carat\*\*1\.[89]\d*", first_line(quick(X, price)))


@pytest.mark.parametrize("seed", range(3))
def test_a_small_experiment_keeps_its_treatment(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"dose": np.tile([0.5, 1, 2], 20), "supplement": np.repeat(["OJ", "VC"], 30)})
    y = 20 + 11 * np.log(X.dose) - 4.5 * (X.supplement == "VC") + rng.normal(0, 3.5, 60)
    assert all(name in first_line(quick(X, y)) for name in X)


def test_many_weak_effects_predict_as_well_as_a_regression():
    ratios = []
    for rng in map(np.random.default_rng, range(4)):
        X, slopes = rng.normal(size=(2050, 8)), rng.choice([-1, 1], 8) * rng.uniform(0.4, 1, 8)
        y, design = X @ slopes + rng.normal(0, 1, 2050), np.c_[X, np.ones(2050)]
        regression = design[50:] @ np.linalg.lstsq(design[:50], y[:50])[0]
        found = quick(X[:50], y[:50]).predict(X[50:])
        ratios.append(np.std(found - y[50:]) / np.std(regression - y[50:]))
    assert np.mean(ratios) < 1.03


def test_a_0_1_column_gets_no_function_or_power():
    rng = np.random.default_rng(0)
    X = {"smoke": rng.integers(2, size=200), "age": rng.uniform(20, 40, 200)}
    result = quick(X, np.exp(X["smoke"] + X["age"] / 20) + rng.normal(0, 1, 200), generations=25)
    for formula in (*result.front, *(rival.formula for rival in result.shortlist)):
        assert not re.search(r"smoke\*\*|[a-z]\((-?[\d.e]+\*)?smoke\)", str(formula))


def test_a_wave_needs_a_period_that_the_rows_show():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(0, 1, (500, 2)), rng.normal(0, 1, 500)
    bend = quick(x, 3 * np.tanh(5 * x[:, 0] - 2) + x[:, 1] + noise, generations=30)
    assert not re.search("sin|cos", str(bend.best))
    season = quick(x[:, 0], np.sin(40 * x[:, 0]) + noise, generations=30)
    assert re.search("sin|cos", str(season.best))


def test_a_wave_that_tabulates_a_few_levels_pays_for_their_replicates():
    x = np.arange(20.0).repeat(100)
    data = Dataset(x[:, None], np.sin(x))

    def nats(text):
        return untraced_wave_nats(fit_of(tirc.fit(text, x, data.y)).expression, data, len(x))

    assert nats("a*x") == 0 < 5 * nats("a*sin(x/10)") < nats("a*sin(234*x)")


def test_a_constant_without_any_effect_does_not_upset_the_shrinkage():
    slopes = np.array([[1e-300, 1e12, 2e12], [0, 3e12, 1e12], [0, 0, 1e12]])
    with np.errstate(over="ignore", invalid="ignore"):
        near = _Linearised(slopes, np.ones(3), np.full(3, 1e-12), np.array([-1, 0, 0]), 1e-300)
        assert np.isfinite(near.nats(near.step(np.zeros(1))[2]))


@brief_finish()
def test_a_search_with_labels_is_saved_resumed_and_guessed(tmp_path):
    X, codes, rng = sites(5, 100)
    y = (1 + codes) * X.x / (0.5 + X.x) + rng.normal(0, 0.05, 100)
    whole = quick(X, y, guesses=["V[site]*x/(K + x)"])
    assert first_line(whole).startswith("V[site]*x/(0.")
    quick(X, y, guesses=["V[site]*x/(K + x)"], checkpoint=tmp_path / "run", generations=6)
    assert quick(X, y, guesses=["V[site]*x/(K + x)"], checkpoint=tmp_path / "run") == whole
    whole.save(tmp_path / "result")
    opened = tirc.load(tmp_path / "result")
    assert opened.shortlist == whole.shortlist
    np.testing.assert_array_equal(opened.interval(X), whole.interval(X))
    fewer = X.site != "s00"
    assert first_line(quick(X[fewer], y[fewer], guesses=[whole.best])).startswith("V[site]")


def test_a_checkpoint_with_0_1_factors_goes_on_with_them(tmp_path):
    X, codes, _ = sites(3, 60)
    quick(X, X.x + (codes == 1), preset="tir-plus", generations=5, checkpoint=tmp_path / "run")
    assert "`site[s01]`" in str(quick(X, X.x + (codes == 1), checkpoint=tmp_path / "run").best)


def test_nearly_separated_classes_are_not_overconfident():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1060, 6))
    y = rng.logistic(size=1060) < 2.5 * X.sum(axis=1)
    chances = quick(X[:60], y[:60], loss="binomial").predict(X[60:])
    assert -np.log(np.where(y[60:], chances, 1 - chances)).mean() < 0.35
