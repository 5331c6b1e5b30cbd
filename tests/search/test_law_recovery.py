"""The search finds a law that it can express, and picks it."""

import numpy as np
import oracles
import pytest
from samples import enzyme, noise, quick, shapes

import tirc
from tirc._results.selection import CRITERIA

BOTH = pytest.mark.parametrize("preset", ["default", "tir-plus"])
X = np.random.default_rng(0).uniform(1, 3, (300, 4))
a, b, c, d = X.T


def search(X, y, preset, **options):
    return tirc.evolve(X, y, preset=preset, seed=0, population=400, **options)


def assert_text_is_the_model(model, X, y):
    written = tirc.fit(str(model), X, y, feature_names=model.feature_names).predict(X)
    predictions = model.predict(X)
    assert np.abs(written - predictions).max() < max(0.01 * np.std(y - predictions), 1e-6 * y.std())


@BOTH
@pytest.mark.parametrize("weighted", [True, False])
def test_a_power_law_over_decades(preset, weighted):
    x = np.geomspace(1, 1e5, 30)
    y = x**-2 * (1 + noise(0.2, 30))
    best = search(x, y, preset, sample_weight=1 / y**2 if weighted else None).best
    np.testing.assert_allclose(best.predict(x) * x**2, 1, atol=0.25)
    assert str(best).endswith("/x0**2")
    assert best.size == 8


@BOTH
def test_arrhenius_with_relative_weights(preset):
    T = np.linspace(273, 633, 19)
    y = np.exp(18.3 - 7311 / T) * (1 + noise(0.05, 19))
    best = search(T, y, preset, sample_weight=1 / y**2).best
    assert best.predict([250, 700]) == pytest.approx(
        np.exp(18.3 - 7311 / np.r_[250, 700]), rel=0.15
    )


@BOTH
@pytest.mark.parametrize(
    ("x", "law", "sigma", "largest"),
    [
        (np.linspace(855, 856, 150), lambda x: 1300 / (1 + ((x - 855.5) / 0.055) ** 2), 10, 22),
        (np.linspace(8, 22, 100), lambda x: 300 * np.exp(-((x - 15) ** 2) / 3.92), 3, 16),
        (
            np.r_[400:436:5, 436.5:465:1.5, 470:501:5],
            lambda x: np.exp(-((x - 451) ** 2) / 33),
            0.01,
            22,
        ),
        (1.7e9 + np.linspace(0, 86_400, 100), lambda t: ((t - t.mean()) / 86_400) ** 2, 0, 14),
        (1.7e9 + np.arange(100.0), lambda t: 3.1234567 * (t - 1.7e9), 0.1, 8),
    ],
    ids=["Lorentzian", "Gaussian", "far Gaussian", "parabola of timestamps", "line of timestamps"],
)
def test_peaks_and_data_far_from_zero(preset, x, law, sigma, largest):
    y = law(x) + noise(sigma, len(x))
    best = search(x, y, preset).best
    assert oracles.r2(law(x), best.predict(x)) > 0.999
    assert best.size <= largest
    assert_text_is_the_model(best, x, y)


@BOTH
def test_an_exact_law_with_a_pole_between_the_rows(preset):
    m, z, v = np.random.default_rng(0).uniform([1, -10, -10], [10, 10, 10], (400, 3)).T
    X, y = np.column_stack([m, z, v]), 9.81 * m * z**2 / (z + 1) + m * v**2
    best = tirc.evolve(X[:200], y[:200], preset=preset, seed=0).best
    np.testing.assert_allclose(best.predict(X[200:]), y[200:], rtol=1e-6)


@BOTH
def test_gravity_has_no_intercept(preset):
    X = 10 ** np.random.default_rng(0).uniform([24, 20, 8], [29, 24, 11], (200, 3))
    force = 6.674e-11 * X[:, 0] * X[:, 1] / X[:, 2] ** 2
    best = search(X, force * (1 + noise(0.01, 200)), preset).best
    np.testing.assert_allclose(best.predict(X), force, rtol=0.03)


@BOTH
def test_a_denominator_may_span_decades(preset):
    rng = np.random.default_rng(0)
    X = np.c_[1000 ** rng.random(100), 1000 ** rng.random(100), 10 + rng.random(100)]
    y = (X[:, 2] - 9) / (1 + X[:, 0] * X[:, 1] / 700)
    best = search(X, y + noise(0.005, 100), preset).best
    assert len(best.constants) <= 3
    np.testing.assert_allclose(best.refit(X, y).predict(X), y, rtol=1e-6)


@BOTH
def test_a_tiny_correction_is_found_before_the_fit_counts_as_exact(preset):
    X = np.random.default_rng(0).uniform(1, 3, (200, 2))
    y = X[:, 0] + 1e-9 * X[:, 1] ** 2
    result = search(X, y, preset)
    assert result.stop_reason == "exact"
    np.testing.assert_allclose(result.predict(X), y, rtol=1e-13)


@BOTH
@pytest.mark.parametrize(
    ("x", "law"), [(np.arange(1.0, 129), np.exp2), (np.rint(np.linspace(5, 95, 50)), np.exp)]
)
def test_growth_over_forty_decades(preset, x, law):
    best = search(x, law(x), preset).best
    np.testing.assert_allclose(best.predict(x + 0.5), law(x + 0.5), rtol=1e-6)


@pytest.mark.parametrize(("rule", "price"), [("aic", 1), ("bic", np.log(50) / 2)])
def test_a_line_through_the_origin_has_one_coefficient(rule, price):
    x = np.linspace(1, 10, 50)
    result = search(x, 2 * x + noise(0.1, 50), "default", select=rule, max_terms=1)
    first, second = (CRITERIA[rule](candidate, 50) for candidate in result._outcome.front[:2])
    gain = -25 * np.log(1 - result.front[1].r2) - price * (len(result.front[1].constants) - 1)
    assert len(result.front[1].constants) == 1
    assert first - second == pytest.approx(gain)


@pytest.mark.parametrize(
    ("y", "text"),
    [
        (2 * a * b**2 / c**4, "2*a*b**2/c**4"),
        (3 - 2 * np.cos(a * d), "3 - 2*cos(a*d)"),
        (np.sqrt(a**2 + 4 * b**2), "sqrt(a**2 + 4*b**2)"),
        (np.exp(-(a**2) / 2), "exp(-0.5*a**2)"),
        ((a + b) / (1 + a * b / c**2), "(a + b)/(1 + a*b/c**2)"),
        (d * (a**2 + b**2 + c**2) / 2, "0.5*a**2*d + 0.5*b**2*d + 0.5*c**2*d"),
        (2 / (1 + a**2), "2/(1 + a**2)"),
        (-2 * a * np.sin(b) / c, "-2*a*sin(b)/c"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@BOTH
def test_exact_laws_come_out_clean_and_end_the_search(preset, y, text):
    smaller = {"population": 250} if preset == "default" else {}
    result = tirc.evolve(X, y, preset=preset, seed=0, **smaller, feature_names=list("abcd"))
    assert result.stop_reason == "exact"
    np.testing.assert_allclose(result.predict(X), y, atol=1e-10)
    if preset == "default":  # it may factor the law otherwise
        assert len(str(result.best)) <= len(text) + 3
    else:
        assert str(result.best) == text
        np.testing.assert_allclose(oracles.predict(result.best, X), y, atol=1e-10)


@BOTH
def test_a_power_law_of_many_columns_is_found(preset):
    best = tirc.evolve(X, a**5 * b**-4 * c**3 / d, preset=preset, seed=0).best
    assert str(best) == "x0**5*x2**3/(x1**4*x3)"


def test_the_enzyme_law_from_noisy_data(enzyme_result):
    best = enzyme_result.best
    assert shapes(best.p) == {("id", ((0, 1), (1, 1)))}
    assert [term.weight for term in best.p + best.q] == pytest.approx([1.5, 0.5, 0.25], rel=0.02)


def test_of_two_equal_forms_the_one_without_negative_powers_is_given():
    inverted = tirc.Model(
        [tirc.Term("id", {1: 1})], [tirc.Term("id", {0: -1}), tirc.Term("id", {0: -1, 2: 1})]
    )
    best = quick(*enzyme(), preset="tir-plus", generations=0, guesses=[inverted]).best
    assert shapes(best.q) == {("id", ((0, 1),)), ("id", ((2, 1),))}


@BOTH
def test_a_denominator_may_be_far_below_its_mean(preset):
    rng = np.random.default_rng(0)
    S = rng.uniform(0.1, 50, 200)
    best = tirc.evolve(S, 10 * S / (2 + S) + rng.normal(0, 0.02, 200), preset=preset, seed=0).best
    grid = np.linspace(0.5, 200, 50)
    np.testing.assert_allclose(best.predict(grid), 10 * grid / (2 + grid), atol=0.03)


@BOTH
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_wave_with_few_rows_to_a_period_is_found_if_it_is_there(preset, noise):
    x = np.linspace(0, 40, 50)
    y = np.sin(x) + np.random.default_rng(0).normal(0, noise, 50)
    assert (
        oracles.r2(np.sin(x + 0.4), tirc.evolve(x, y, preset=preset, seed=0).predict(x + 0.4))
        > 0.98
    )
