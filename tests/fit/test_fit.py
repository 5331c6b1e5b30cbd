"""`tirc.fit`, and what its formulas tell."""

import pickle

import numpy as np
import oracles
import pandas as pd
import pytest
import sympy
from samples import enzyme, quick
from scipy.optimize import curve_fit

import tirc

S = np.geomspace(0.02, 1.1, 24)
RATE = 212 * S / (0.064 + S) + np.random.default_rng(0).normal(0, 8, 24)
FRAME = pd.DataFrame({"idle": S[::-1], "S": S})
LAW = tirc.fit("v = Vmax*S/(Km + S)", FRAME, RATE)


@pytest.mark.parametrize(
    ("text", "truth", "ends"),
    [
        ("a*exp(-x/b) + c", [63, 540, 21.5], (0, 2400)),
        ("a*exp(-b/(1.38e-23*x))", [3e9, 1e-19], (290, 380)),
        ("a/(1 + ((x - b)/c)**2)", [7.5, 2.87e9, 4e6], (2.845e9, 2.895e9)),
        ("a*exp(-0.5*((x - b)/c)**2)", [410, 656.3, 0.02], (654.5, 658)),
        ("a*x**b/(c**b + x**b)", [82, 2.4, 3.7e-7], (0, 2e-6)),
        ("a*exp(-b*x)*sin(c*x)", [0.05, 0.1, 31], (0, 6)),
        ("a/(1 + exp(-b*(x - c)))", [1e-200, 0.3, 1990], (1960, 2020)),
        ("a*(1 - x/b)**c", [2.3, 1043, 0.36], (600, 1040)),
        ("a + b*atan(c/x)", [1, -2, 300], (10, 900)),
    ],
)
def test_no_start_is_needed_in_any_units(text, truth, ends):
    X = np.linspace(*ends, 400).repeat(2).reshape(-1, 2)
    y = oracles.text_value(text, X, dict(zip("abc", truth, strict=False)))
    law = tirc.fit(text, X[:, 0], y, feature_names=["x"])
    assert list(law.constants.values()) == pytest.approx(truth, rel=1e-6, abs=0)


@pytest.mark.parametrize("weights", [None, 1 / (1 + 9 * S)])
def test_constants_and_covariance_match_curve_fit(weights):
    law = tirc.fit("Vmax*S/(Km + S)", FRAME, RATE, sample_weight=weights)
    sigma = None if weights is None else weights**-0.5
    values, covariance = curve_fit(lambda s, v, k: v * s / (k + s), S, RATE, (200, 0.1), sigma)
    assert list(law.constants) == list(law.errors) == ["Vmax", "Km"]
    np.testing.assert_allclose(list(law.constants.values()), values, rtol=1e-5)
    np.testing.assert_allclose(law.covariance, covariance, rtol=1e-4)
    np.testing.assert_allclose(list(law.errors.values()), np.sqrt(covariance.diagonal()), rtol=1e-4)
    assert law.r2 == pytest.approx(oracles.r2(RATE, law.predict(FRAME), weights))


def test_many_rows_reach_the_optimum_of_them_all():
    x = np.linspace(0, 5, 30_000)
    y = 2 * np.exp(-x / 1.5) + np.random.default_rng(0).normal(0, 0.5, len(x))
    law = tirc.fit("a*exp(-x0/b)", x, y)
    values = curve_fit(lambda x, a, b: a * np.exp(-x / b), x, y, (2, 1.5))[0]
    misses = (list(law.constants.values()) - values) / list(law.errors.values())
    assert np.abs(misses).max() < 0.02


def test_a_start_chooses_among_optima_and_fixed_constants_stay():
    x = np.linspace(-10, 20, 400)
    y = 1.2 * np.exp(-((x - 2) ** 2)) + np.exp(-((x - 8) ** 2))
    text = "a*exp(-((x0 - b)/c)**2)"
    assert tirc.fit(text, x, y).constants["b"] == pytest.approx(2, abs=0.01)
    assert tirc.fit(text, x, y, start={"b": 7.7}).constants["b"] == pytest.approx(8, abs=0.01)
    held = tirc.fit(text, x, y, start={"b": 7.7}, fixed={"c": 1})
    assert held.constants == pytest.approx({"a": 1, "b": 8}, abs=0.01)


def test_constants_that_the_data_cannot_determine_have_infinite_errors():
    with pytest.warns(UserWarning, match="cannot determine a, b, so") as caught:
        law = tirc.fit("a*b*S + c", FRAME, RATE)
    line = tirc.fit("a*S + c", FRAME, RATE)
    assert len(caught) == 1
    assert law.errors == pytest.approx({"a": np.inf, "b": np.inf, "c": line.errors["c"]})
    np.testing.assert_allclose(law.interval(FRAME), line.interval(FRAME))
    with pytest.warns(UserWarning, match="cannot determine a, b"):
        tirc.fit("a*x0 + b", [1, 2], [3, 5])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (3, {}, "must be text"),
        ("a*t + b", {}, r"none of the columns, which are \['idle', 'S'\]"),
        ("a*log(S - 1)", {}, "has none on 23 of 24 rows"),
        ("a*S", {"start": {"b": 1}}, r"start names \['b'\], but the constants are \['a'\]"),
        ("a*S", {"fixed": {"a": np.nan}}, "finite"),
        ("a*S", {"start": [1]}, "must map names"),
    ],
)
def test_bad_calls_are_named(text, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tirc.fit(text, FRAME, RATE, **options)


def test_the_summary():
    summary = LAW.summary()
    assert summary.splitlines()[:3] == [
        "Vmax*S/(Km + S)",
        f"  Vmax = {LAW.constants['Vmax']:.1f} ± {LAW.errors['Vmax']:.1f}",
        f"  Km   = {LAW.constants['Km']:.4f} ± {LAW.errors['Km']:.4f}",
    ]
    assert "24 rows, RMSE" in summary
    assert "Km" in summary._repr_html_()
    assert r"K_m & = & 0.06" in summary.to_latex({"Km": "K_m"})
    assert "a with b -0.9" in tirc.fit("a*x0 + b", S + 5, RATE).summary()


def test_digits_and_symbols():
    law = tirc.fit("Vmax*S/(Km + S)", FRAME, 212.345 * S / (0.064123 + S))
    assert (f"{law:.3}", f"{law}") == ("212*S/(0.0641 + S)", "212.345*S/(0.064123 + S)")
    assert law.to_latex(2, {"S": "[S]", "Km": "K_m"}) == r"\frac{210 \, [S]}{K_m + [S]}"
    with pytest.raises(ValueError, match="no column and no constant"):
        law.to_latex(symbols={"T": "T"})


def test_a_formula_is_an_immutable_value_that_can_be_saved(tmp_path):
    LAW.save(tmp_path / "law.json")
    loaded = tirc.load(tmp_path / "law.json")
    assert len({LAW, loaded, pickle.loads(pickle.dumps(LAW))}) == 1
    assert np.array_equal(loaded.covariance, LAW.covariance)
    with pytest.raises(TypeError):
        LAW.constants["Km"] = 1
    with pytest.raises(AttributeError):
        LAW.r2 = 1
    with pytest.raises(TypeError, match=r"tirc\.fit"):
        tirc.Formula()


def test_refit_keeps_the_names_and_finds_a_distant_optimum():
    again = LAW.refit(FRAME * 1e6, RATE)
    assert again.constants["Km"] == pytest.approx(1e6 * LAW.constants["Km"])


def test_a_model_is_a_formula_with_errors():
    X, y = enzyme()
    best = quick(X, y, preset="tir-plus", generations=0, guesses=["a*c1*c0/(b + c0 + d*I)"],
                 feature_names=["c0", "c1", "I", "T"]).best  # fmt: skip
    same = tirc.fit(best.summary().splitlines()[0], X, y, feature_names=best.feature_names)
    assert isinstance(best, tirc.Formula)
    assert next(iter(best.constants)) == "c2"
    assert best.constants == pytest.approx(dict(same.constants), rel=1e-3)
    assert best.errors == pytest.approx(dict(same.errors), rel=1e-3)
    by_hand = tirc.Model(best.p, best.q)
    assert by_hand.errors is by_hand.covariance is None
    with pytest.raises(ValueError, match="refit"):
        by_hand.interval(X)


def test_a_guess_outside_the_tir_form_names_the_default_preset():
    with pytest.raises(ValueError, match="the default preset"):
        tirc.evolve(FRAME, RATE, preset="tir-plus", guesses=["a + b*exp(-c*S)"])


def test_sympy_gets_pi_and_whole_numbers_exactly():
    expression = tirc.fit("2*sin(pi*S)**2", FRAME, RATE).to_sympy()
    assert expression.simplify() == 2 * sympy.sin(sympy.pi * sympy.Symbol("S")) ** 2
