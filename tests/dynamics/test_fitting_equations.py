"""`dynamics.fit` and `System`, against closed forms and against SciPy."""

import pickle
import warnings
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

from tirc import dynamics

T = np.linspace(0, 6, 25)
CHAIN = "A' = -k1*A; dB/dt = k1*A - k2*B"


@pytest.fixture
def one_start(monkeypatch):
    monkeypatch.setattr("tirc.dynamics._starts.STARTS", 1)


def solved(rates, start, times):
    options = {"method": "LSODA", "t_eval": times, "rtol": 1e-10, "atol": 1e-13}
    return solve_ivp(lambda t, x: rates(*x), times[[0, -1]], start, **options).y


def chain(times, k1=0.9, k2=0.3, A=5.0, B=0.0):
    fast, slow = np.exp(-k1 * times), np.exp(-k2 * times)
    return {"A": A * fast, "B": A * k1 / (k2 - k1) * (fast - slow) + B * slow}


@cache
def noisy():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"t": T} | chain(T)) + rng.normal(size=(25, 3)) * [0, 0.1, 0.02]
    data.loc[[3, 9], "A"] = np.nan
    return data, dynamics.fit(CHAIN, data)


def test_exact_rows_give_the_closed_form():
    system = dynamics.fit(CHAIN, {"t": T} | chain(T))
    assert system.constants == pytest.approx({"k1": 0.9, "k2": 0.3, "A(0)": 5, "B(0)": 0}, abs=1e-7)
    times = np.array([9, -1, 2, 2, 0.1])
    assert system.simulate(times)["B"] == pytest.approx(chain(times)["B"], rel=1e-6)
    found = system.simulate(times, start={"A": 1, "B": 2})["B"]
    assert found == pytest.approx(chain(times - 9, A=1, B=2)["B"], rel=1e-5)


def test_constants_and_errors_are_those_of_solve_ivp_inside_least_squares():
    def residuals(v):
        rates = lambda x, y: [v[0] * x - v[1] * x * y, v[1] * x * y - v[2] * y]  # noqa: E731
        return (solved(rates, v[3:], T) - y).ravel()

    y, truth = 0, [1.2, 0.5, 0.8, 3, 1]
    y = residuals(truth).reshape(2, -1) + np.random.default_rng(0).normal(0, 0.1, (2, 25))
    peer = least_squares(residuals, truth, diff_step=1e-5)
    errors = np.sqrt(np.diag(np.linalg.inv(peer.jac.T @ peer.jac)))
    text, data = "x' = a*x - b*x*y; y' = b*x*y - c*y", {"t": T, "x": y[0], "y": y[1]}
    system = dynamics.fit(text, data, sigma=1)
    assert [*system.constants.values()] == pytest.approx(peer.x, rel=1e-4)
    assert [*system.errors.values()] == pytest.approx(errors * np.sqrt(2 * peer.cost / 45), 1e-3)
    known = dynamics.fit(text, data, sigma={"x": 0.1, "y": 0.1}, start=system.constants)
    assert [*known.errors.values()] == pytest.approx(0.1 * errors, rel=1e-3)


def test_each_state_has_its_own_noise():
    data, system = noisy()
    misses = pd.DataFrame(system.simulate(T)) - data[["A", "B"]]
    weighted = dynamics.fit(CHAIN, data, sigma=dict((misses**2).mean() ** 0.5))
    assert system.constants == pytest.approx(weighted.constants, rel=1e-4)
    assert system.errors["k1"] < 0.8 * dynamics.fit(CHAIN, data, sigma=1).errors["k1"]


def test_a_relative_loss_is_least_squares_on_logarithms():
    y = 50 * np.exp(-2 * T + np.random.default_rng(0).normal(0, 0.1, 25))
    system = dynamics.fit("x' = k*x", {"t": T, "x": y}, loss="relative")
    assert system.constants["k"] == pytest.approx(np.polyfit(T, np.log(y), 1)[0], rel=1e-4)


def test_rows_in_any_order_and_any_frame_give_one_fit():
    data, system = noisy()
    shuffled = pl.from_pandas(data.sample(frac=1, random_state=0).assign(note="text"))
    assert dynamics.fit(CHAIN, shuffled).constants == system.constants


def test_a_state_that_was_not_measured_over_many_periods(monkeypatch):
    monkeypatch.setattr("tirc.dynamics._starts.STARTS", 4)
    times = np.linspace(0, 0.2, 120)
    data = {"s": times + 1900, "x": 3 * np.exp(-4 * times) * np.cos(200 * times)}
    system = dynamics.fit("x' = v\nv' = -k*x  # Hooke; and\n  - c*v", data, time="s")
    assert system.constants == pytest.approx({"k": 40016, "c": 8, "x(0)": 3, "v(0)": -12}, 1e-4)


def test_a_stiff_system(monkeypatch):
    monkeypatch.setattr("tirc.dynamics._starts.HITS", 1)

    def robertson(a, b, c):
        return [-0.04 * a + 1e4 * b * c, 0.04 * a - 1e4 * b * c - 3e7 * b * b, 3e7 * b * b]

    times = np.r_[0, np.geomspace(1e-4, 1e4, 24)]
    data = dict(zip("tabc", [times, *solved(robertson, [1, 0, 0], times)], strict=True))
    text = "a' = -k1*a + k3*b*c; b' = k1*a - k3*b*c - k2*b**2; c' = k2*b**2"
    found = dynamics.fit(text, data, fixed={"a(0)": 1, "b(0)": 0, "c(0)": 0}).constants
    assert [found["k1"], found["k2"], found["k3"]] == pytest.approx([0.04, 3e7, 1e4], rel=1e-4)


def test_a_tank_runs_empty(one_start):
    system = dynamics.fit("h' = -k*sqrt(h)", {"t": T, "h": np.maximum(2 - T / 2, 0) ** 2})
    assert system.constants["k"] == pytest.approx(1, rel=1e-4)


def test_a_short_pulse_in_an_input_is_not_missed(one_start):
    times = np.r_[0:50:10, 49.9, 50, 50.1, 51:60:2]
    dose = np.where(times == 50, 10.0, 0)
    x = np.where(times > 50.5, np.exp(-0.3 * (times - 50)), np.where(times < 50, 0, np.nan))
    system = dynamics.fit("x' = f*dose - k*x", {"t": times, "x": x, "dose": dose})
    assert [system.constants["f"], system.constants["k"]] == pytest.approx([1, 0.3], rel=1e-3)
    assert system.simulate([55])["x"] == pytest.approx(np.exp(-1.5), rel=1e-3)
    assert system.simulate([0, 99], inputs={"dose": 3})["x"][1] == pytest.approx(10, rel=1e-3)
    with pytest.raises(ValueError, match="known only from time 0 to 59"):
        system.simulate([70])
    with pytest.raises(ValueError, match="two at one time"):
        system.simulate([0, 5, 5, 9], inputs={"dose": [0, 0, 1, 1]})


def test_runs_share_the_equations_and_have_their_own_first_states(one_start):
    runs = [
        pd.DataFrame({"t": T + A, "run": run} | chain(T, A=A)) for run, A in [("a", 5), ("$", 2)]
    ]
    data = pd.concat(runs)
    system = dynamics.fit(CHAIN, data, groups="run", fixed={"B(0)": 0}, bounds={"k2": (0, None)})
    assert system.constants["A(0)[$]"] == pytest.approx(2)
    assert system.errors["B(0)[a]"] == 0
    assert system.simulate([3], group="$")["A"] == pytest.approx(2 * np.exp(-0.9))
    with pytest.raises(ValueError, match="group"):
        system.simulate([3])
    assert [len(axes.lines) for axes in system.plot(data).axes] == [4, 4]
    pyplot.close("all")


@pytest.mark.parametrize("unit", [1e-9, 3600])
def test_units_do_not_matter(unit, monkeypatch):
    monkeypatch.setattr("tirc.dynamics._starts.STARTS", 4)
    S = solved(lambda S: -3 * S / (4 + S), [12], T)[0]
    found = dynamics.fit("S' = -V*S/(K + S)", {"t": T, "S": S * unit}).constants
    assert found["K"] == pytest.approx(4 * unit, rel=1e-4)
    with warnings.catch_warnings(action="ignore"):  # of any alias
        found = dynamics.fit("x' = v; v' = -k*x", {"t": T * unit, "x": np.cos(2 * T)}).constants
    assert found["k"] * unit**2 == pytest.approx(4, rel=1e-4)


def test_a_second_solution_is_named():
    data, fixed = {"t": T, "B": chain(T)["B"]}, {"A(0)": 5, "B(0)": 0}
    with pytest.warns(UserWarning, match="Another solution fits as well"):
        dynamics.fit("A' = -ka*A; B' = ka*A/V - ke*B", data, fixed=fixed)


def test_a_step_in_time_with_nothing_to_fit(one_start):
    data = {"t": T, "C": np.clip(T - 2.1, 0, 0.1)}
    system = dynamics.fit("C' = step(t - 2.1)*step(2.2 - t)", data, fixed={"C(0)": 0})
    assert system.simulate([0, 2.15, 6])["C"] == pytest.approx([0, 0.05, 0.1], abs=1e-6)


def test_a_bound_holds():
    system = dynamics.fit(CHAIN, noisy()[0], bounds={"k1": (1, 2)})
    assert system.constants["k1"] == pytest.approx(1, rel=1e-6)


def test_constants_that_the_data_cannot_tell_apart_are_named():
    with pytest.warns(UserWarning, match="cannot determine k, m:"):
        system = dynamics.fit("A' = -(k + m)*A", noisy()[0])
    assert np.isinf([*system.errors.values()]).tolist() == [True, True, False]


def test_a_chaotic_system_is_fitted_in_pieces(one_start):
    times = np.linspace(0, 12, 240)
    clean = solved(
        lambda x, y, z: [10 * (y - x), x * (28 - z) - y, x * y - 2.7 * z], [5, 5, 20], times
    )
    y = clean + np.random.default_rng(0).normal(0, 0.3, clean.shape)
    text = "x' = 10*(y - x); y' = x*(r - z) - y; z' = x*y - 2.7*z"
    with pytest.warns(UserWarning, match="chaotic"):
        system = dynamics.fit(text, dict(zip("txyz", [times, *y], strict=True)), start={"r": 25})
    assert system.constants["r"] == pytest.approx(28, abs=0.1)
    assert np.std(system.simulate(times)["x"] - clean[0]) < 0.3


def test_text_rates_pickles_and_latex():
    data, system = noisy()
    again = dynamics.fit(str(system), data)
    assert again.simulate(T)["B"] == pytest.approx(system.simulate(T)["B"], abs=1e-4)
    k1, k2, *_ = system.constants.values()
    assert system.rates["B"].predict({"A": [2], "B": [1]}) == pytest.approx(2 * k1 - k2)
    saved = pickle.dumps(system)
    assert pickle.loads(saved).summary() == system.summary()
    assert data["B"][5].tobytes() not in saved
    assert r"\frac{d\,A}{d\,t} &= -k_1 \, A" in system.to_latex(symbols={"k1": "k_1"})
    with pytest.raises(AttributeError):
        system.weight = 0


def test_an_odd_name_stays_text():
    data = {"t (h)": T, "a; b": np.exp(-T)}
    system = dynamics.fit("`a; b`' = -k*`a; b`", data, time="t (h)")
    assert str(system) == "`a; b`' = -`a; b`"


def test_a_solution_that_blows_up_names_the_time():
    system = dynamics.fit("x' = k*x**2", {"t": T, "x": 1 / (10 - T)})
    with pytest.raises(ValueError, match=r"blows up .* at time (10|9\.99)"):
        system.simulate([0, 20])


@pytest.mark.parametrize(
    ("text", "changes", "options", "cause"),
    [
        ("A' =", {}, {}, "A has no equation"),
        ("A' = -k*A*C", {}, {"fixed": {"C(0)": 1}}, "C has no equation"),
        ("A' = 1; A' = 2", {}, {}, "has two"),
        ("A'' = -A", {}, {}, "is no first-order"),
        ("a' = -k*a", {}, {}, "'A' is one"),
        ("x' = -k*x", {}, {}, "none of the states"),
        (CHAIN, {}, {"time": "day"}, "the columns are"),
        (CHAIN, {"t": pd.date_range("2020", periods=25)}, {}, "'t' must hold real numbers"),
        (CHAIN, {"t": np.r_[T[1:], np.nan]}, {}, "row 24 has values, but no time"),
        (CHAIN, {"t": 0 * T}, {}, "two different times"),
        (CHAIN, {"A": np.r_[1, T[1:] * np.nan], "B": T * np.nan}, {}, "too few rows"),
        ("A' = -B*A", {"t": T.round()}, {}, "two at one time"),
        ("A' = -B*A", {"B": np.r_[T[1:], np.nan]}, {}, "'B' is known only from"),
        (CHAIN, {}, {"sigma": {"A": 1}}, "each measured state"),
        (CHAIN, {}, {"sigma": 1, "loss": "relative"}, "relative"),
        (CHAIN, {}, {"loss": "huber"}, "unknown loss"),
        ("A' = 1e9*A**2", {}, {"fixed": {"A(0)": 1}}, "blows up"),
        (CHAIN, dict.fromkeys("tAB", np.arange(30_000)), {}, "over 50,000"),
    ],
)
def test_bad_input_is_refused_with_its_cause(text, changes, options, cause, one_start):
    with pytest.raises((TypeError, ValueError), match=cause):
        dynamics.fit(text, {"t": T} | chain(T) | changes, **options)
