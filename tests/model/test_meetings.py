"""Where two features meet: input that could mean two things, and what a refit or a band keeps."""

import pickle

import numpy as np
import pandas as pd
import pint
import pytest
from sklearn.utils.estimator_checks import _NotAnArray

import tirc

u = pint.get_application_registry()
x = np.arange(1.0, 21)
X, WIGGLE = {"x": x}, np.sin(7 * x)
Y = 5 + 2 * x + 0.1 * WIGGLE
RISING, FALLING = (3 + sign * (4 * x / (6 + x) - 2) + 0.005 * WIGGLE for sign in (1, -1))
PAIR = {"x": np.tile(x, 2), "g": np.repeat(["u", "v"], 20)}
SMALL = {"random_state": 0, "population": 20, "generations": 2}


@pytest.mark.parametrize("left", ["log(y) =", "Ln( y ) ~", "sqrt(y)=", "log2(y) ="])
def test_a_function_on_the_left_side_is_refused(left):
    with pytest.raises(ValueError, match="right side alone"):
        tirc.fit(f"{left} a + b*x", X, Y)
    assert tirc.fit("f(x) = a + b*x", X, Y) == tirc.fit("log = a + b*x", X, Y)


def test_indexes_that_partly_overlap_are_refused():
    frame = pd.DataFrame({"x": x, "y": Y})
    some = frame.drop(3)
    with pytest.raises(ValueError, match=r"other positions.*align.*to_numpy"):
        tirc.fit("a + b*x", some, frame.y.drop(14))
    plain = some.reset_index(drop=True)
    for rows, y in ((some, plain.y), (plain, some.y), (some, some.y.set_axis(some.index + 50))):
        assert tirc.fit("a + b*x", rows, y).r2 > 0.999


def test_an_exposure_with_a_unit_is_refused():
    with pytest.raises(TypeError, match="plain numbers"):
        tirc.fit("a*x", X, 3 * x, loss="poisson", exposure=np.ones(20) * u.hour)
    with pytest.raises(TypeError, match="plain numbers"):
        tirc.fit("a*x", X, 3 * x, loss="poisson").interval(X, exposure=60 * u.minute)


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


@pytest.mark.filterwarnings("ignore:the data cannot")
@pytest.mark.parametrize("loss", ["squared", "relative", "poisson"])
@pytest.mark.parametrize("kind", ["mean", "prediction"])
def test_a_band_is_infinite_only_where_the_data_leave_it_open(loss, kind):
    frame, y = pd.DataFrame({"x": x, "s": [*"abcd"] * 5}), np.rint(Y + WIGGLE)
    law, seen = tirc.fit("a + b*x + c*`s[b]` + d*`s[c]`", frame, y, loss=loss), frame.s != "c"
    low, high = law.refit(frame[seen], y[seen]).interval(frame, kind=kind)
    assert np.array_equal(high == np.inf, ~seen)
    assert (low[~seen] < 1e-300).all()
    assert np.isfinite(tirc.fit("a*b*x", X, y, loss=loss).interval({"x": [0, 5, 1e6]})).all()


def test_exported_python_refuses_quantities():
    exec(tirc.fit("a + b*x", {"x": x * u.m}, Y).to_python(), exported := {})
    for rows in ({"x": [200.0] * u.cm}, [[200.0]] * u.cm):
        with pytest.raises(TypeError, match="plain numbers"):
            exported["predict"](rows)
    assert exported["predict"]({"x": [2.0]}) == pytest.approx(9, abs=0.1)


@pytest.mark.parametrize("option", ["trials", "exposure"])
def test_a_classifier_takes_no_counts(option):
    with pytest.raises(ValueError, match=f"no {option}"):
        tirc.TIRClassifier(**{option: 5}).fit(x[:, None], WIGGLE > 0)


@pytest.mark.parametrize("labels", [["hi", "hi ", "lo", "lo "], ["hi", "Hi", "lo", "lo"]])
def test_classes_that_are_spelt_almost_alike_are_refused(labels):
    with pytest.raises(ValueError, match="spell them alike"):
        tirc.TIRClassifier(**SMALL).fit(x[:, None], labels * 5)


def test_a_classifier_predicts_from_what_only_converts_to_an_array():
    classifier = tirc.TIRClassifier(**SMALL).fit(x[:, None], x + 15 * WIGGLE > 10)
    assert len(classifier.predict(_NotAnArray(x[:, None]))) == 20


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


def test_a_band_follows_a_prediction_out_of_y_range():
    law = tirc.fit("a + b*x", X, 50 - 2 * x + WIGGLE, y_range=(0, None))
    low, high = law.interval({"x": [24.8, 40]})
    assert low[0] == 0
    assert low[1] < law.predict({"x": [40]})[0] < high[1] < 0


def test_a_solution_outside_the_domain_is_not_reached():
    law = tirc.fit("emax(x)", X, RISING, domain={"x": (0, 100)})
    with pytest.warns(UserWarning, match="does not reach 2 of"):
        found = law.solve([0, 3, 4.9, *law.predict({"x": [0, 100]})])[0]
    np.testing.assert_allclose(found, [np.nan, 6, np.nan, 0, 100], atol=0.1)
