"""A fit reaches the optimum of hard waves, and keeps what its options promise."""

import numpy as np
import pytest
from samples import fit_quietly, noise
from scipy.optimize import minimize
from scipy.special import ndtr
from scipy.stats import binom

import tirc

pytestmark = pytest.mark.filterwarnings("error")

X = np.linspace(0, 10, 60)
DENSE = np.linspace(0, 10, 5000)


def assert_is_as_good_as(truth, text, columns):
    y = truth + noise(0.1, len(truth))
    law = fit_quietly(text, columns, y)
    assert np.square(law.predict(columns) - y).sum() <= np.square(truth - y).sum()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("origin", "decimals"), [(0, 15), (3.1, 4)])
def test_of_aliases_on_a_grid_the_slowest_is_taken_in_every_column(seed, origin, decimals):
    x, z = (each.ravel() for each in np.meshgrid(*[origin + np.linspace(0, 12, 20)] * 2))
    columns = {"x": x.round(decimals), "z": z.round(decimals)}
    y = 2 * np.sin(1.571 * x + 0.8 * z + 0.4) + noise(0.1, len(x), seed)
    found = fit_quietly("A*sin(kx*x + kz*z + p)", columns, y).constants
    assert [found["kx"], found["kz"]] == pytest.approx([1.571, 0.8], abs=0.01)
    found = fit_quietly("A*cos(2*pi*(x/Lx + z/Lz) + p)", columns, y).constants
    assert [found["Lx"], found["Lz"]] == pytest.approx([4, 7.854], abs=0.1)


@pytest.mark.parametrize(("w", "d"), [(1.9, -0.2), (2.24, 0.63), (0.8, 0.3)])
def test_a_pulse_train_reaches_its_optimum(w, d):
    t = np.linspace(0, 30, 120)
    truth = 1 + 3.0 * (np.sin(w * t + 1) > d)
    assert_is_as_good_as(truth, "a + b*step(sin(w*t + p) - d)", {"t": t})


def test_a_slanted_edge_reaches_its_optimum():
    x, z = np.random.default_rng(0).uniform(0, 10, (2, 300))
    assert_is_as_good_as(1 + 3.0 * (x + 0.7 * z > 8), "a + b*step(x + k*z - c)", {"x": x, "z": z})


@pytest.mark.parametrize("r", [0.25, -0.2])
def test_a_frequency_sweep_reaches_its_optimum(r):
    t = np.linspace(0, 10, 1500)
    truth = 2 * np.sin(2 * np.pi * 64 * np.expm1(r * t) / np.expm1(10 * r) + 0.5)
    assert_is_as_good_as(truth, "A*sin(2*pi*f0*(exp(r*t) - 1)/r + p)", {"t": t})


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "text",
    [
        "a + b*step(x - c)",
        "a + k*x + b*step(c - x)",
        "a*step(c - x) + b*step(x - c)",
        "a + k*x + b*x*step(x - 5)",
    ],
)
def test_monotonic_holds_across_a_step(text, sign):
    y = sign * (3 + 0.1 * X - 2 * (X > 5)) + noise(0.05, len(X))
    law = fit_quietly(text, {"x": X}, y, monotonic={"x": sign})
    assert (sign * np.diff(law.predict(DENSE[:, None]))).min() > -1e-12


def test_a_monotonic_step_goes_where_the_data_rise():
    y = 1.0 * (X > 2) - 1.2 * (X > 8.5) * 2 + noise(0.01, len(X))
    law = fit_quietly("a + b*step(x - c)", {"x": X}, y, monotonic={"x": 1})
    assert law.constants["b"] > 0.3
    assert law.constants["c"] == pytest.approx(2, abs=0.2)


def test_two_steps_that_rise_together_keep_their_levels():
    y = 1 + 2 * (X > 4) + noise(0.05, len(X))
    law = fit_quietly("a*step(c - x) + b*step(x - c)", {"x": X}, y, monotonic={"x": 1})
    assert [law.constants[name] for name in "ab"] == pytest.approx([1, 3], abs=0.05)


def test_a_step_that_rises_is_proved_to():
    law = tirc.fit("a + b*step(x - c)", X, 2 * (X > 5) + noise(0.05, len(X)), monotonic={0: 1})
    assert law.constants["b"] == pytest.approx(2, abs=0.05)


@pytest.mark.filterwarnings("ignore")
def test_a_search_keeps_monotonic_across_a_step():
    y = 0.5 * X - 2 * (X > 5) + noise(0.05, len(X))
    options = {"guesses": ["a + k*x + b*step(x - c)"], "functions": ["step"], "monotonic": {"x": 1}}
    result = tirc.evolve({"x": X}, y, generations=2, population=50, n_threads=1, seed=0, **options)
    assert min(np.diff(law.predict(DENSE[:, None])).min() for law in result.front) > -1e-12


def test_a_defined_function_obeys_units_as_its_text_does():
    pytest.importorskip("pint")
    columns = {"x": X, "z": 100 * np.cos(X)}
    y, functions = 3 * (X + np.cos(X)), ["h(u, v) = u + v"]
    law = tirc.fit("k*h(x, z)", columns, y, functions=functions, units={"x": "m", "z": "cm"})
    assert law.constants["k"] == pytest.approx(3)
    assert law.r2 == pytest.approx(1)
    law = fit_quietly("k*h(x, z)", columns, y, functions=functions, units={"x": "m", "z": "m"})
    assert "h(x, z)" in str(law)
    with pytest.raises(ValueError, match="z is in s, where m is needed"):
        tirc.fit("k*h(x, z)", columns, y, functions=functions, units={"x": "m", "z": "s"})


DOSE, DEAD = np.arange(1.0, 8), np.array([1, 3, 7, 13, 19, 27, 34])


def test_probit_is_that_of_a_generalised_linear_model():
    def nats(values):
        return -binom.logpmf(DEAD, 40, ndtr((DOSE - values[0]) / values[1])).sum()

    mu, sigma = minimize(nats, [4, 2], method="Nelder-Mead", tol=1e-9).x
    law = tirc.fit("probit(dose)", {"dose": DOSE}, DEAD, loss="binomial", trials=40)
    assert dict(law.constants) == pytest.approx({"mu": mu, "sigma": sigma}, rel=1e-5)


@pytest.mark.parametrize(
    "name", ["logistic", "hill", "weibull", "gompertz", "boltzmann", "four_parameter_logistic"]
)
def test_the_plateau_of_a_probability_is_at_most_one(name):
    law = fit_quietly(f"{name}(dose)", {"dose": DOSE}, DEAD, loss="binomial", trials=40)
    with pytest.warns(UserWarning, match="dose"):
        chances = law.predict({"dose": np.geomspace(0.01, 1000, 50)})
    assert 0 <= chances.min() < 0.1
    assert 0.9 < chances.max() <= 1 + 1e-15


def test_separated_classes_name_the_column():
    columns, y = {"age": noise(1, len(X)), "dose": X}, X > 5
    with pytest.warns(UserWarning, match="separated by dose, so"):
        tirc.fit("1/(1 + exp(a + b*age + c*dose))", columns, y, loss="binomial")
    with pytest.warns(UserWarning, match="separated by dose, so"):
        tirc.evolve(columns, y, loss="binomial", generations=2, population=50, n_threads=1, seed=0)
