"""A fit reaches its optimum, keeps its constraints, and reports its true error."""

import contextlib
import warnings

import mpmath
import numpy as np
import oracles
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import fit_quietly, noise

import tirc

YIELD = "L + S*(1 - exp(-t/T))/(t/T) + H*((1 - exp(-t/T))/(t/T) - exp(-t/T))"
MATURITIES = np.array([0.5, 1, 2, 3, 4, 5, 7, 10])
SMOOTH_TEXTS = oracles.texts(["exp", "log", "sqrt", "sin", "tanh", "atan"])


def precise_sse(text, constants, columns, y):
    with mpmath.workdps(60):
        names = vars(mpmath) | {name: mpmath.mpf(value) for name, value in constants.items()}
        rows = ({name: mpmath.mpf(own[i]) for name, own in columns.items()} for i in range(len(y)))
        misses = (eval(text, names | row) - own for row, own in zip(rows, y, strict=True))
        return float(abs(sum(miss**2 for miss in misses)))


@pytest.mark.parametrize("seed", range(20))
def test_a_yield_curve(seed):
    t, truth = MATURITIES, {"L": 4.2, "S": -2.5, "H": 1.5, "T": 2}
    y = eval(YIELD, {"exp": np.exp, "t": t, **truth}) + noise(0.03, 8, seed)
    for start in (None, truth):
        assert fit_quietly(YIELD, {"t": t}, y, start=start).r2 > 0.99


@pytest.mark.parametrize("low", range(8))
def test_a_score_is_not_owed_to_rounding(low):
    y = 2 + 0.1 * MATURITIES - 0.3 * (np.arange(8) == low)
    law = fit_quietly(YIELD, {"t": MATURITIES}, y)
    precise = precise_sse(YIELD, law.constants, {"t": MATURITIES}, y)
    assert law.r2 == pytest.approx(1 - precise / (8 * y.var()), abs=1e-5)


@pytest.mark.parametrize("start", [None, {"A": 2, "b": 1.5, "k": 0, "B": 0}])
def test_two_constants_that_are_one(start):
    u = np.linspace(0, 3, 1000)
    y = 2 * np.sin(1.5 * u) + noise(0.1, 1000)
    with pytest.warns(UserWarning, match="cannot determine k, B"):
        law = tirc.fit("A*(sin(b*u) + k) + B", {"u": u}, y, start=start)
    assert law.r2 >= oracles.r2(y, 2 * np.sin(1.5 * u))


@pytest.mark.parametrize("seed", range(30))
def test_a_dose_curve_on_noise(seed):
    x = np.geomspace(1e-10, 1e-5, 10).repeat(4)
    with pytest.warns(UserWarning, match="determine|pole"):
        law = tirc.fit(
            "lo + (hi - lo)/(1 + exp(h*(log(x) - log(k))))", {"x": x}, noise(1, 40, seed)
        )
    assert law.r2 >= 0


def test_an_optimum_at_infinity_is_told():
    x = np.linspace(0, 10, 30)
    with pytest.warns(UserWarning, match="running off|cannot determine"):
        tirc.fit("V*(1 - exp(-(x/K)^2))", x, x**2 + 0.01 * x**3 + noise(0.05, 30))


def test_a_refit_follows_a_peak_that_moved():
    x = np.linspace(0, 100, 200)
    first, second = (np.exp(-((x - m) ** 2) / 18) + noise(0.02, 200) for m in (30, 60))
    moved = tirc.fit("gaussian(x)", x, first).refit(x, second)
    assert moved.constants["mu"] == pytest.approx(60, abs=0.1)


def test_a_fast_wave_on_many_rows():
    x = np.linspace(0, 10, 50_000)
    y = 1 + 2 * np.sin(2 * np.pi * 50 * x + 1) + noise(0.5, len(x))
    law = tirc.fit("c + A*sin(2*pi*f*x + p)", x, y)
    assert dict(law.constants) == pytest.approx({"c": 1, "A": 2, "f": 50, "p": 1}, abs=0.02)


def test_a_start_that_leads_to_a_pole_is_left():
    x = np.linspace(0.5, 10, 20)
    law = tirc.fit("a*x/(b + x)", x, 5 * x / (2 + x) + noise(0.05, 20), start={"a": 1, "b": -4.2})
    assert law.constants["b"] == pytest.approx(2, abs=0.2)


def test_rates_that_can_be_exchanged_are_the_same_for_every_seed():
    t, found = np.linspace(0.2, 24, 25), set()
    y = 10 * (np.exp(-0.2 * t) - np.exp(-1.5 * t)) + noise(0.1, 25)
    for seed in range(5):
        with pytest.warns(UserWarning, match=r"another solution .*ka = 0\.[12]"):
            law = tirc.fit("A*ka/(ka - ke)*(exp(-ke*t) - exp(-ka*t))", {"t": t}, y, seed=seed)
        found.add(str(law))
    assert len(found) == 1


@pytest.mark.parametrize(
    ("text", "law", "end"),
    [
        ("V*x^n/(K^n + x^n)", lambda x: x**2 / (9 + x**2), 10),
        ("V*x/(K + x)", lambda x: x / (3 + x), 1e6),
        ("exp(k*x)/(1 + exp(k*x))", lambda x: 1 / (1 + np.exp(-0.7 * x)), 10),
    ],
)
def test_a_slope_that_the_optimum_has_does_not_move_it(text, law, end):
    x = np.linspace(0, 10, 40)
    y = law(x) + noise(0.01, 40)
    held = tirc.fit(text, {"x": x}, y, monotonic={"x": 1}, domain={"x": (0, end)})
    assert held.constants == tirc.fit(text, {"x": x}, y).constants


def test_a_slope_of_the_wrong_sign_is_told():
    x = np.linspace(1, 5, 20)
    with pytest.warns(UserWarning, match="the data contradict monotonic"):
        tirc.fit("a + b*x", x, 2 * x + noise(0.1, 20), monotonic={0: -1})


@pytest.mark.parametrize(
    ("text", "ends", "domain", "slope"),
    [
        ("a*tan(x)", (-1, 1), (-2, 1), 1),
        ("a*(300/x)**2*exp(300/x)/(exp(300/x) - 1)**2", (50, 500), (0.1, 500), 0),
        ("a*exp(x*log(x))", (0.1, 2), (0, 2), 0),
        ("a*sqrt(-x) + b*x", (-1, 0), (-1, 0), 1),
    ],
)
def test_a_promise_holds_or_is_refused(text, ends, domain, slope):
    x = np.linspace(*ends, 30)
    y = oracles.text_value(text, np.c_[x, x], {"a": 1, "b": 3})
    try:
        law = fit_quietly(text, {"x": x}, y, domain={"x": domain}, monotonic={"x": slope})
    except ValueError as error:
        assert "no constants were found" in str(error)  # noqa: PT017
    else:
        values = law.predict(np.linspace(*domain, 20_001))
        assert np.isfinite(values).all()
        assert (slope * np.diff(values)).min() >= -1e-12


@st.composite
def problems(draw):
    """A formula that can be a constant, and rows of any scale that may say nothing of it."""
    text = f"m + g*({draw(SMOOTH_TEXTS)})"
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.sampled_from([3, 8, 40]))
    X = rng.uniform(0.1, 3, (rows, 2)) * 10.0 ** draw(st.integers(-2, 2))
    kinds = [np.ones(rows), rng.normal(size=rows), X[:, 0] + 0.01 * rng.normal(size=rows)]
    y = draw(st.sampled_from(kinds)) * 10.0 ** draw(st.integers(-8, 8))
    return text + " + 0.0*x", {"x": X[:, 0], "z": X[:, 1]}, y


@contextlib.contextmanager
def unless_refused():
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except ValueError as error:
            if "no constants were found" not in str(error):
                raise


@settings(max_examples=80)
@given(problems())
def test_the_reported_error_is_that_of_the_constants_and_no_worse_than_the_mean(problem):
    text, X, y = problem
    with unless_refused():
        law, total = tirc.fit(text, X, y), len(y) * y.var() + 1e-16 * (y @ y)
        assert law.sse == pytest.approx(precise_sse(text, law.constants, X, y), abs=1e-4 * total)
        assert law.sse <= total * (1 + 1e-6)
        if np.ptp(y):
            assert law.r2 == pytest.approx(1 - law.sse / total, abs=1e-9)


@settings(max_examples=50)
@given(problems(), st.floats(0.2, 2))
def test_a_fit_is_never_worse_than_its_start(problem, value):
    text, X, y = problem
    with unless_refused():
        start = dict.fromkeys(tirc.fit(text, X, y).constants, value)
        before = np.square(oracles.text_value(text, np.c_[X["x"], X["z"]], start) - y).sum()
        assert not tirc.fit(text, X, y, start=start).sse > before * (1 + 1e-9) + 1e-20 * (y @ y)


@settings(max_examples=50)
@given(problems(), st.sampled_from([-1.0, -0.0, 0.0, 0.05]), st.sampled_from([-1, 0, 1]))
def test_what_a_fit_promises_holds_for_predict(problem, low, slope):
    text, X, y = problem
    high = X["x"].max()
    with unless_refused():
        low *= high
        law = tirc.fit(text, X, y, domain={"x": (low, high)}, monotonic={"x": slope})
        x = np.sort(np.r_[np.linspace(low, high, 2000), [-0.0, 0.0] * int(low <= 0)])
        for z in (X["z"].min(), X["z"][0], X["z"].max()):
            values = law.predict({"x": x, "z": np.full(len(x), z)})
            assert np.isfinite(values).all()
            sizes = np.abs([*values, law.constants["m"]]).max()
            assert (slope * np.diff(values)).min() >= -1e-9 * sizes


@settings(max_examples=50)
@given(problems())
def test_knowledge_that_the_free_optimum_obeys_changes_nothing(problem):
    text, X, y = problem
    with unless_refused():
        free = tirc.fit(text, X, y)
        wide = {name: (own - abs(own) - 1, None) for name, own in free.constants.items()}
        bounded = tirc.fit(text, X, y, bounds=wide).predict(X)
        assert bounded == pytest.approx(free.predict(X), abs=1e-5 * np.abs(y).max())
        # The first row's own place is a domain on which it is known to be finite.
        point, value = {name: (own[0], own[0]) for name, own in X.items()}, free.predict(X)[0]
        ends = value - abs(value) - 1, value + abs(value) + 1
        assert tirc.fit(text, X, y, domain=point, y_range=ends).constants == free.constants
