"""Inference from a fit: bounds, derived values, calibration, profiles, comparison and cautions."""

import numpy as np
import pytest
from samples import fit_quietly, noise
from scipy import optimize, special, stats

import tirc

X = np.linspace(0.5, 10, 20)
DECAY = 5 * np.exp(-0.4 * X) + noise(0.1, 20)
LINE = 1 + 2 * X + noise(0.5, 20)
T = stats.t.ppf(0.975, 18)
COUNTS = np.random.default_rng(0).poisson(40 * np.exp(-0.4 * X))


def decay(x, A, k):
    return A * np.exp(-k * x)


@pytest.mark.parametrize(
    ("bounds", "ends"),
    [({"k": (0.5, None)}, ([-np.inf, 0.5], np.inf)), ({"A": (0, 4)}, ([0, -np.inf], [4, np.inf]))],
)
def test_a_bounded_optimum_is_scipys(bounds, ends):
    with pytest.warns(UserWarning, match="ended on a bound"):
        law = tirc.fit("A*exp(-k*x)", X, DECAY, bounds=bounds)
    expected = optimize.curve_fit(decay, X, DECAY, [3, 1], bounds=ends)[0]
    assert list(law.constants.values()) == pytest.approx(expected, rel=1e-5)
    assert " bound)" in law.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"k": (0, 1)}, "start": {"k": 2}}, "outside its bounds"),
        ({"bounds": {"k": (1, 0)}}, "1 is above 0"),
        ({"bounds": {"k": (1, 1)}}, "empty range"),
        ({"bounds": {"q": (0, 1)}}, r"names \['q'\]"),
    ],
)
def test_bad_bounds_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tirc.fit("A*exp(-k*x)", X, DECAY, **options)


def test_a_half_life_has_the_delta_methods_error():
    law = tirc.fit("A*exp(-k*x)", X, DECAY)
    (_, k), covariance = optimize.curve_fit(decay, X, DECAY, [3, 1])
    expected = np.log(2) / k, np.log(2) / k**2 * covariance[1, 1] ** 0.5
    assert law.estimate("log(2)/k") == pytest.approx(expected, rel=1e-5)
    with pytest.raises(ValueError, match=r"names \['x'\]"):
        law.estimate("k*x")


def test_a_lines_calibration_is_fiellers():
    law = tirc.fit("a + b*x", X, LINE)
    (b, a), covariance = np.polyfit(X, LINE, 1, cov=True)
    variance = covariance[0, 0], 2 * covariance[0, 1], covariance[1, 1] + law.sse / law.dof
    ends = np.roots(np.polymul([b, a - 10], [b, a - 10]) - T**2 * np.array(variance))
    assert np.ravel(law.solve(10)) == pytest.approx([(10 - a) / b, *sorted(ends)])


def test_a_level_out_of_reach_or_reached_twice_is_told():
    with pytest.warns(UserWarning, match="does not reach 1 of the 2"):
        assert np.isnan(tirc.fit("A*exp(-k*x)", X, DECAY).solve([2, -1])[0]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="several solutions"):
        tirc.fit("quadratic(x)", X, (X - 5) ** 2).solve(4)


def test_a_profile_is_where_the_refitted_error_has_risen():
    law = tirc.fit("A*exp(-k*x)", X, DECAY)

    def excess(k):
        squares = np.linalg.lstsq(np.exp(-k * X)[:, None], DECAY, rcond=None)[1][0]
        return squares - law.sse * (1 + T**2 / 18)

    ends = [optimize.brentq(excess, law.constants["k"], far) for far in (0, 1)]
    assert law.profile(X, DECAY)["k"] == pytest.approx(ends, rel=1e-5)
    with pytest.raises(ValueError, match="the rows that the formula was fitted to"):
        law.profile(X, LINE)


def test_an_open_end_is_infinite():
    y = X / (80 + X) + noise(0.008, 20)
    law = fit_quietly("V*x/(K + x)", X, y, bounds={"K": (0, None)})
    low, high = law.profile(X, y)["K"]
    assert 0 < low < law.constants["K"] < high == np.inf


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (DECAY, {"sigma": 0.05 + X / 100}),
        (DECAY, {"loss": "huber"}),
        (DECAY, {"fixed": {"A": 5}}),
        (DECAY, {"units": {0: "s"}, "y_units": "V"}),
        (decay(X, 5, 0.4) * (1 + noise(0.03, 20)), {"loss": "relative"}),
        (COUNTS, {"loss": "poisson"}),
    ],
)
def test_all_of_it_works_under_each_option_and_from_a_file(y, options, tmp_path):
    tirc.fit("A*exp(-k*x)", X, y, **options).save(tmp_path / "law.json")
    law = tirc.load(tmp_path / "law.json")
    bars = {"sigma": options["sigma"]} if "sigma" in options else {}
    (k, error), (low, high) = law.estimate("k"), law.profile(X, y, **bars)["k"]
    assert [(k - low) / error, (high - k) / error] == pytest.approx([2.05, 2.05], rel=0.15)
    x, low, high = law.solve(law.predict([3]))
    assert low < x == pytest.approx([3])
    assert high > x
    plainer = fit_quietly("A/x", X, y, **options)
    assert tirc.compare(plainer, law)[1].weight > 0.99


def test_compare_has_akaikes_weights_and_the_f_test():
    line, parabola = (tirc.fit(f"{name}(x)", X, LINE) for name in ("line", "quadratic"))
    squares = [np.polyfit(X, LINE, degree, full=True)[1][0] for degree in (1, 2)]
    k = np.array([3, 4])
    aicc = 20 * np.log(2 * np.pi * np.e * np.array(squares) / 20) + 2 * k * 20 / (19 - k)
    first, second = table = tirc.compare(line, parabola)
    assert (line.sse, line.dof) == (pytest.approx(squares[0]), 18)
    assert [first.aicc, parabola.aicc] == pytest.approx(aicc)
    assert [first.weight, second.weight] == pytest.approx(special.softmax(-aicc / 2))
    assert first.p == pytest.approx(stats.f.sf((squares[0] / squares[1] - 1) * 17, 1, 17))
    assert "a + b*x + c*x**2" in str(table)
    with pytest.raises(ValueError, match="different rows"):
        tirc.compare(line, tirc.fit("line(x)", X, DECAY))


@pytest.mark.parametrize(
    ("text", "law", "place"),
    [
        ("a + b*min(x, c)", lambda x: 1 + 2 * np.minimum(x, 630), 630),
        ("a + b*x + d*max(x - c, 0)", lambda x: x - 3 * np.maximum(x - 210, 0), 210),
        ("a + b*step(x - c)", lambda x: 100 * (x > 777), 777),
        ("a*erf((x - c)/w)", lambda x: 90 * special.erf((x - 400) / 50), 400),
    ],
)
def test_breaks_and_jumps_are_found_without_a_start(text, law, place):
    x = np.linspace(0, 1000, 200)
    found = tirc.fit(text, x, law(x) + noise(2, 200), units={0: "m"}, y_units="s")
    assert abs(found.constants["c"] - place) < 3 * found.errors["c"] < 6
    assert " m\n" in found.summary()


@pytest.mark.parametrize(
    ("text", "x", "y", "words"),
    [
        ("a + b*x", X, DECAY, "run in a pattern"),
        ("a + b*x", X[::5].repeat(5), DECAY[::5].repeat(5) + noise(0.1, 20), "Lack of fit"),
        ("V*x/(K + x)", X, X / (80 + X) + noise(0.004, 20), "nearly one constant"),
        ("V*x/(K + x)", X, X / (80 + X) + noise(0.004, 20), "use profile"),
    ],
)
def test_a_summary_says_what_is_wrong(text, x, y, words):
    assert words in fit_quietly(text, x, y).summary()


def test_a_sound_fit_gets_no_caution():
    assert tirc.fit("A*exp(-k*x)", X, DECAY).summary().endswith("structure is right.")


def test_new_rows_may_have_their_own_error_bars():
    law = tirc.fit("a + b*x", X, LINE, sigma=0.5)
    low, high = law.interval([5, 5], sigma=[0.5, 50])
    assert (high - low)[0] == pytest.approx(np.ptp(law.interval([5])))
    assert (high - low)[1] == pytest.approx(2 * 1.96 * 50, rel=1e-3)
