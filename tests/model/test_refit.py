"""A refit keeps what the fit was told: fixed constants, directions, bounds and constraints."""

import pickle

import numpy as np
import oracles
import pytest
from samples import noise

import tirc

x = np.arange(1.0, 21)
X, WIGGLE = {"x": x}, np.sin(7 * x)
Y = 5 + 2 * x + 0.1 * WIGGLE
RISING, FALLING = (3 + sign * (4 * x / (6 + x) - 2) + 0.005 * WIGGLE for sign in (1, -1))
PAIR = {"x": np.tile(x, 2), "g": np.repeat(["u", "v"], 20)}


def test_a_constant_that_is_fixed_in_one_group_stays_so():
    y = np.tile(Y, 2)
    law = tirc.fit("a + b*x", PAIR, y, groups="g", fixed={"a[u]": 0})
    for each in (law, law.refit(PAIR, y).refit(PAIR, y + 1)):
        assert each.constants["a[u]"] == each.errors["a[u]"] == 0
        assert "0 (fixed)" in each.summary()
    assert law.of("u").refit(X, Y).predict({"x": [0]}) == 0
    assert law.refit({"x": x, "g": ["v"] * 20}, Y).r2 > 0.999


def test_a_refit_cannot_run_against_a_fixed_direction():
    law = tirc.fit("four_parameter_logistic(x)", X, RISING, fixed={"n": 1})
    for each in (law, law.refit(X, RISING)):
        with pytest.raises(ValueError, match="sign of n"):
            each.refit(X, FALLING)


@pytest.mark.parametrize(
    ("curve", "options"),
    [
        ("four_parameter_logistic", {"fixed": {"n": 1}}),
        ("four_parameter_logistic", {"shared": ["n"]}),
        ("boltzmann", {"shared": ["s"]}),
    ],
)
def test_groups_that_rise_and_fall_have_no_common_direction(curve, options):
    y = 1 + 4 / (1 + np.exp((10 - x) / 2)) + 0.005 * WIGGLE if curve == "boltzmann" else RISING
    with pytest.raises(ValueError, match="whether a group rises or falls"):
        tirc.fit(f"{curve}(x)", PAIR, np.append(y, 6 - y), groups="g", **options)
    law = tirc.fit(f"{curve}(x)", PAIR, np.append(y, 8 - 1.5 * y), groups="g", shared="auto")
    assert law.of("v").constants["top"] > law.of("v").constants["bottom"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("told", "dropped"),
    [
        ({"bounds": {"b": (0, None)}}, {"bounds": {}}),
        ({"monotonic": {"x": 1}}, {"monotonic": {}}),
        ({"y_range": (0, None)}, {"y_range": (None, None)}),
        ({"y_range": (0, None), "domain": {"x": (0, 40)}}, {"y_range": (None, None), "domain": {}}),
        ({"sigma": 3}, {"sample_weight": np.ones(20)}),
    ],
)
def test_a_refit_keeps_what_the_fit_was_told(told, dropped):
    law = pickle.loads(pickle.dumps(tirc.fit("a + b*x", X, Y, **told)))
    for given, meant in (({}, told), (dropped, {})):
        found, direct = law.refit(X, 40 - Y, **given), tirc.fit("a + b*x", X, 40 - Y, **meant)
        assert found.constants == pytest.approx(dict(direct.constants), abs=1e-3)
        assert found.errors == pytest.approx(dict(direct.errors), rel=1e-3)


def test_a_refit_keeps_no_intercept_and_no_rows_sigma():
    line = tirc.Model([tirc.Term("id", {0: 1})]).refit(x, Y, intercept=False)
    assert line.refit(x, Y).intercept == 0
    assert line.refit(x, Y, intercept=True).intercept == pytest.approx(5, abs=0.1)
    plain = dict(tirc.fit("a + b*x", X, Y).errors)
    assert tirc.fit("a + b*x", X, Y, sigma=x).refit(X, Y).errors == pytest.approx(plain)
    with pytest.raises(ValueError, match="former units"):
        tirc.fit("a + b*x", X, Y, sigma=1, y_units="m").refit(X, 100 * Y, y_units="cm")


def test_refit_is_never_worse_than_the_models_own_coefficients():
    x = np.linspace(0.1, 5, 60)
    model = tirc.Model([tirc.Term("id", {0: 1})], [tirc.Term("id", {0: 1}, -0.4)])
    y = model.predict(x) * (1 + noise(0.1, 60))
    assert model.refit(x, y).r2 >= oracles.r2(y, model.predict(x))
    x = np.linspace(400, 500, 35)
    peak = tirc.fit("a/(1 + ((x0 - b)/c)**2)", x, y := np.exp(-((x - 451) ** 2) / 33))
    a, b, c = peak.constants.values()
    q = [tirc.Term("id", {0: k}, w / (b * b + c * c)) for k, w in ((1, -2 * b), (2, 1))]
    assert tirc.Model([], q, intercept=a * c * c / (b * b + c * c)).refit(x, y).r2 >= peak.r2 - 1e-9
