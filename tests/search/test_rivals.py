"""The standard curves, a result's shortlist, and the band and the consensus over it."""

from types import SimpleNamespace

import numpy as np
import pytest
from samples import fit_quietly, noise, quick, rough

import tirc
from tirc._expr.products import from_expression
from tirc._results.formula import fit_of
from tirc._search.islands import Islands

X = np.linspace(0.5, 12, 24)
Y = 10 * X / (2 + X) + noise(0.1, 24)


def wide(X, y, **options):
    return tirc.evolve(X, y, preset="wide", seed=0, population=300, **options)


@pytest.fixture(scope="module")
def result():
    return wide({"S": X}, Y)


def test_the_catalogue_is_read_only_and_large():
    assert len(tirc.curves) >= 50
    with pytest.raises(TypeError):
        tirc.curves["mine"] = "a*x"


@pytest.mark.parametrize("name", tirc.curves)
def test_a_curve_can_be_named_in_text(name):
    named, written = (fit_quietly(own, X, Y / 10) for own in (f"{name}(x)", tirc.curves[name]))
    assert (named.name, named.constants) == (name, written.constants)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("1/(a + b/x)", "michaelis_menten"),
        ("exp(a + b*log(x))", "power_law"),
        ("p - q*r^x", "exponential_offset"),
        ("a*x + b*log(x)", None),
    ],
)
def test_a_curve_is_known_however_it_is_typed(text, name):
    assert tirc.fit(text, X, Y).name == name


def test_a_curve_that_is_used_twice_has_numbered_constants():
    x = np.linspace(0, 10, 100)
    y = np.exp(-2 * (x - 3) ** 2) + 2 * np.exp(-((x - 7) ** 2))
    law = fit_quietly("gaussian(x) + gaussian(x)", x, y)
    assert sorted(law.constants[name] for name in ("mu1", "mu2")) == pytest.approx([3, 7])


def test_a_cheaper_spelling_of_a_curve_gives_way_to_the_usual_one(monkeypatch):
    columns = {"S": X, "idle": 5 + noise(1, 24)[::-1]}
    spelt = from_expression(fit_of(tirc.fit("a*(1 - 1/(1 + b*S))", columns, Y)).expression)
    monkeypatch.setattr(Islands, "front", lambda self: [SimpleNamespace(terms=spelt, rows=None)])
    assert list(wide(columns, Y, generations=0).best.constants) == ["Vmax", "Km"]


def test_the_pick_is_written_the_usual_way_and_its_rivals_are_shown(result):
    assert list(result.best.constants) == ["Vmax", "Km"]
    assert "standard curve michaelis_menten: Vmax*S/(Km + S)" in str(result)
    assert f"of the {len(result.shortlist)} rivals" in str(result)


def test_the_shortlist_has_distinct_formulas_with_falling_weights(result):
    formulas, weights = zip(*result.shortlist, strict=True)
    assert formulas[0] is result.best
    assert 1 < len(weights) <= 20
    assert sum(weights) == pytest.approx(1)
    assert list(weights) == sorted(weights, reverse=True)
    assert len({formula.predict([18]).round(6)[0] for formula in formulas}) == len(formulas)


def test_the_band_widens_where_the_rivals_part(result, tmp_path):
    x = np.array([3, 30])
    (low, high), own = result.interval(x), np.ptp(result.best.interval(x), axis=0)
    assert ((low < 10 * x / (2 + x)) & (high > 10 * x / (2 + x))).all()
    assert ((low < result.predict(x, average=True)) & (high > result.predict(x, True))).all()
    assert 1 < (high - low)[0] / own[0] < (high - low)[1] / own[1]
    result.save(tmp_path / "result.json")
    np.testing.assert_array_equal(tirc.load(tmp_path / "result.json").interval(x), (low, high))


def test_other_units_give_the_same_form(result):
    assert wide(60 * X, Y / 1000).predict([600]) == pytest.approx(result.predict([10]) / 1000, 1e-3)


@pytest.mark.parametrize("rows", [10, 100])
def test_noise_gives_a_constant(rows):
    assert wide(np.linspace(1, 2, rows), noise(1, rows)).best.size == 2


@pytest.mark.parametrize("preset", ["tir-plus", "tirmoo"])
def test_other_presets_have_a_shortlist_of_models(preset):
    shortlist = quick(*rough(), preset=preset).shortlist
    assert all(isinstance(rival.formula, tirc.Model) for rival in shortlist)


def test_a_plateau_and_the_lesser_of_two_columns_are_found():
    X = np.random.default_rng(0).uniform(1, 5, (200, 2))
    assert wide(X[:, 0], 1 + np.minimum(X[:, 0], 3) + noise(0.02, 200)).best.name == "plateau"
    best = tirc.evolve(X, 2 * X.min(axis=1) + noise(0.02, 200), preset="wide", seed=0).best
    assert best.predict([[1, 9], [9, 2]]) == pytest.approx([2, 4], abs=0.05)
