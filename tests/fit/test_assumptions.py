"""Constraints, losses, error bars and units, in searches and in fits."""

import warnings

import numpy as np
import oracles
import pint
import pytest
from astropy import units as astropy_units
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from samples import brief_finish, quick
from scipy.optimize import least_squares, minimize

import tirc

BOTH = pytest.mark.parametrize("preset", ["default", "tir-plus"])
rng = np.random.default_rng(0)
S = np.geomspace(0.02, 1.1, 40)
RATE = 212 * S / (0.064 + S) + rng.normal(0, 8, 40)
GRID = np.stack(np.meshgrid(np.linspace(0, 6, 120), np.linspace(1, 3, 60)), axis=-1)
QUANTITY = pint.get_application_registry().Quantity


@BOTH
@settings(max_examples=2)
@given(st.integers(0, 2**32), st.sampled_from([-1, 1]))
def test_every_model_of_a_front_obeys_on_a_dense_grid(preset, seed, sign):
    rng = np.random.default_rng(seed)
    X = rng.uniform([1, 1], [4, 3], (80, 2))
    y = 3 + sign * np.tanh(X[:, 0] - 2) * X[:, 1] + rng.normal(0, 0.3, 80)
    known = {"domain": {0: (0, 6), "x1": (1, 3)}, "y_range": (0.5, 5.5), "monotonic": {"x0": sign}}
    with brief_finish():
        front = quick(X, y, preset=preset, seed=seed, **known).front
    assert front[-1].r2 > 0.2
    for model in front:
        values = model.predict(GRID.reshape(-1, 2)).reshape(60, 120)
        assert 0.5 <= values.min() <= values.max() <= 5.5
        assert (sign * np.diff(values)).min() >= -1e-12


@BOTH
def test_the_enzyme_law_without_an_intercept(preset):
    known = {"intercept": False, "domain": {0: (0, 50)}, "y_range": (0, None)}
    best = quick(S, RATE, preset=preset, generations=40, **known).best
    assert best.predict([0, 50]) == pytest.approx([0, 212], rel=0.04)


def test_a_constrained_fit_is_the_best_that_obeys():
    x = np.linspace(1, 5, 30)
    y = x**2 - 2 * x + np.random.default_rng(0).normal(0, 0.1, 30)
    law = tirc.fit("a*x0**2 + b*x0 + c", x, y, domain={0: (0, 5)}, monotonic={0: 1})
    best = minimize(
        lambda c: np.sum((np.polyval(c, x) - y) ** 2), [1, 1, 1], bounds=[(0, 9), (0, 9), (-9, 9)]
    )
    assert list(law.constants.values()) == pytest.approx(best.x, abs=1e-3)
    line = tirc.Model([tirc.Term("id", {0: 1})])
    assert line.refit(x, y, y_range=(0, None)).predict([1]) == pytest.approx(0, abs=1e-4)
    assert line.refit(x, y, intercept=False).intercept == 0
    assert list(law.refit(x, y, intercept=False).constants) == ["a", "b"]


def test_a_fit_keeps_a_pole_out_of_its_domain():
    x = np.linspace(1, 5, 30)
    assert tirc.fit("a/(x0 + b)", x, 1 / (x - 0.5), domain={0: (0, 5)}).constants["b"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_range": (2, 1)}, "y_range contradicts itself"),
        ({"y_range": (None, -1)}, "contradicts the data"),
        ({"domain": {"T": (0, 1)}}, "names the column 'T'"),
        ({"domain": {0: (0, None)}}, "two finite ends"),
        ({"monotonic": {0: 1, "x0": -1}}, "twice"),
        ({"monotonic": {0: 2}}, "from -1 to 1"),
        ({"loss": "absolute"}, "allowed: squared, relative, huber"),
        ({"loss": "relative", "sigma": 1}, "sigma already"),
        ({"sigma": 0}, "must be positive"),
        ({"sigma": 1, "sample_weight": S}, "sigma already"),
        ({"units": {0: "furlong/"}}, "cannot read the unit"),
        ({"intercept": "no"}, "True or False"),
        ({"preset": "tirmoo", "intercept": False}, "paper's presets do not take intercept"),
        (
            {
                "preset": "tir-plus",
                "intercept": False,
                "functions": "id",
                "outer_functions": "id",
                "y_range": (150, 151),
                "domain": {0: (0, 9)},
            },
            r"no formula .* obeys intercept=False, domain=.*y_range=\(150, 151\)",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_assumptions_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        quick(S, RATE, **options)


@brief_finish()
def test_constraints_that_only_a_constant_meets_are_named():
    with pytest.warns(UserWarning, match=r"no formula that obeys monotonic=\{0: -1\}"):
        quick(S, RATE, monotonic={0: -1})
    with pytest.raises(ValueError, match="obeys monotonic"):
        tirc.fit("a + x0", S, RATE, monotonic={0: -1})


def test_the_relative_loss_is_unbiased():
    x = np.geomspace(1, 1e4, 20_000)
    y = 3 * x**-2 * np.random.default_rng(0).gamma(16, 1 / 16, len(x))
    law = tirc.fit("a/x0**2", x, y, loss="relative")
    assert law.constants["a"] == pytest.approx(np.mean(y * x**2), rel=1e-9)
    assert law.errors["a"] == pytest.approx(3 / 4 / np.sqrt(len(x)), rel=0.03)
    assert law.r2 == pytest.approx(oracles.r2(y, law.predict(x)))
    assert np.ptp(law.interval([1, 100]), axis=0) * [1, 1e4] == pytest.approx(2.94, rel=0.03)
    with pytest.raises(ValueError, match="one sign"):
        tirc.fit("a*x0", x, y - 1, loss="relative")


def test_the_huber_loss_matches_scipys():
    y = RATE + 300 * (np.arange(40) % 13 == 5)
    law = tirc.fit("V*x0/(K + x0)", S, y, loss="huber")
    bend = 1.345 * 1.4826 * np.median(np.abs(y - law.predict(S)))
    peer = least_squares(
        lambda c: c[0] * S / (c[1] + S) - y, [200, 0.1], loss="huber", f_scale=bend
    )
    assert list(law.constants.values()) == pytest.approx(peer.x, rel=1e-3)


@BOTH
@pytest.mark.parametrize("loss", ["relative", "huber"])
def test_a_loss_reaches_the_search_and_the_pick(preset, loss, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.permutation(np.geomspace(0.1, 30, 150))
    clean = x**3 + 1 / x if loss == "relative" else np.sqrt(x) + 1 / x
    y = (
        clean * rng.normal(1, 0.03, 150)
        if loss == "relative"
        else clean + rng.normal(0, 0.03, 150) + 40 * (np.arange(150) < 8)
    )
    result = quick(x, y, preset=preset, loss=loss, generations=60)
    np.testing.assert_allclose(result.predict(x), clean, rtol=0.02)
    assert result.best.r2 == pytest.approx(oracles.r2(y, result.predict(x)))
    result.save(tmp_path / "result.json")
    assert tirc.load(tmp_path / "result.json") == result


def test_error_bars_give_absolute_errors_and_chi_squared():
    plain, barred = (tirc.fit("V*x0/(K + x0)", S, RATE, sigma=sigma) for sigma in (None, 2))
    squares = np.sum((RATE - plain.predict(S)) ** 2)
    np.testing.assert_allclose(barred.covariance, plain.covariance * 4 / (squares / 38), rtol=1e-6)
    assert f"χ² {squares / 4:.4g} on 38 degrees of freedom: the formula misses" in barred.summary()


def test_wide_error_bars_make_the_pick_smaller():
    y = S + 0.02 * S**5
    assert [quick(S, y + RATE * 1e-7, sigma=sigma).best.size > 8 for sigma in (1e-5, 0.1)] == [
        True,
        False,
    ]


def test_intervals_hold_the_truth_as_often_as_they_say():
    curve, held = 212 * S / (0.064 + S), []
    for y, again in curve + np.random.default_rng(0).normal(0, 8, (300, 2, 40)):
        law = tirc.fit("V*x0/(K + x0)", S, y, start={"K": 0.06})
        bands = (law.interval(S, 0.8, kind) for kind in ("mean", "prediction"))
        held.append(
            [np.mean((a < v) & (v < b)) for (a, b), v in zip(bands, (curve, again), strict=True)]
        )
    assert np.mean(held, axis=0) == pytest.approx(0.8, abs=0.04)


@BOTH
def test_units_leave_functions_only_pure_numbers(preset):
    X = np.random.default_rng(0).uniform(1, 3, (100, 3))
    y = X[:, 0] * np.sin(X[:, 0] / X[:, 1]) / X[:, 2] + np.cos(X[:, 2])
    front = quick(
        X, y, preset=preset, units={0: "m", 1: "m", 2: "s"}, y_units="m/s", generations=40
    ).front
    assert front[-1].r2 > 0.9
    for model in front if preset == "tir-plus" else ():
        for term in (term for term in model.p + model.q if term.function not in ("id", "sqrt")):
            assert (
                term.exponents.get(0, 0) + term.exponents.get(1, 0) == term.exponents.get(2, 0) == 0
            )
    assert not any("cos(x2)" in model.summary() for model in front)


def test_the_summary_has_each_constants_units():
    t = np.linspace(0, 6, 50)
    law = tirc.fit(
        "A*exp(-x0/tau)*sin(w*x0 + phi)",
        t,
        np.exp(-t / 2) * np.sin(3 * t + 1) + RATE[0] * 1e-4 * np.cos(t * t),
        units={0: "ms"},
        y_units="mV",
    )
    lines = law.summary().splitlines()[1:5]
    assert [line.split()[5:] for line in lines] == [["mV"], ["ms"], ["1/ms"], []]
    assert r"\;\mathrm{1{/}ms}" in law.summary().to_latex()


@pytest.mark.parametrize("quantity", [QUANTITY, astropy_units.Quantity], ids=["pint", "astropy"])
@brief_finish()
def test_a_model_remembers_units_and_converts_quantities(quantity, tmp_path):
    quick({"r": quantity(S, "km")}, quantity(3 * S**2, "km/s")).best.save(tmp_path / "model.json")
    model = tirc.load(tmp_path / "model.json")
    assert model.predict({"r": quantity([2000.0], "m")}) == pytest.approx(model.predict([2]))
    assert model.refit(quantity(1000 * S, "m"), quantity(3000 * S**2, "m/s")).predict(
        [2]
    ) == pytest.approx(12)
    with pytest.raises(ValueError, match="'r' is in s, which cannot be converted to km"):
        model.predict(quantity([2.0], "s"))
    fitted = tirc.TIRRegressor(generations=5).fit(quantity(S[:, None], "km"), 3 * S**2)
    assert fitted.predict(quantity([[2000.0]], "m")) == pytest.approx(12)


def test_the_plot_of_a_formula():
    law = tirc.fit("V*x0/(K + x0)", S, RATE)
    curve, residuals = law.plot(S, RATE).axes
    assert np.array_equal(curve.lines[0].get_xydata().T, [S, RATE])
    assert len(curve.collections) == 2
    np.testing.assert_allclose(residuals.lines[0].get_ydata(), RATE - law.predict(S))
    with warnings.catch_warnings(action="ignore"):
        assert (
            len(tirc.fit("a*x0 + b*x1", np.c_[S, S**2], RATE).plot(np.c_[S, S**2], RATE).axes) == 4
        )
    pyplot.close("all")
