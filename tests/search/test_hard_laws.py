"""Laws that a search could miss or mispick, though it can express them."""

import warnings

import numpy as np
import oracles
import pytest
from samples import noise

import tirc
from tirc._results.selection import CRITERIA

BOTH = pytest.mark.parametrize("preset", ["default", "tir-plus"])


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
def test_a_saturating_curve_of_twelve_rows_is_on_the_front(preset):
    S = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
    front = search(S, 212 * S / (0.064 + S) + noise(10, 12), preset).front
    assert any(model.predict([50, 1e6]) == pytest.approx(212, rel=0.15) for model in front[1:])


@BOTH
def test_gravity_has_no_intercept(preset):
    X = 10 ** np.random.default_rng(0).uniform([24, 20, 8], [29, 24, 11], (200, 3))
    force = 6.674e-11 * X[:, 0] * X[:, 1] / X[:, 2] ** 2
    best = search(X, force * (1 + noise(0.01, 200)), preset).best
    np.testing.assert_allclose(best.predict(X), force, rtol=0.03)


@BOTH
def test_free_powers_on_a_grid_get_no_spare_terms(preset):
    d, N = (axis.ravel() for axis in np.meshgrid(2.0 ** np.arange(1, 7), 10.0 ** np.arange(2, 6)))
    best = search(np.c_[d, N], 2 * d**0.25 * N**-0.55 * (1 + noise(0.03, 24)), preset).best
    assert len(best.constants) <= 3
    assert best.predict([[300, 1e6]]) == pytest.approx(2 * 300**0.25 * 1e6**-0.55, rel=0.4)


@BOTH
def test_four_rising_rows_get_a_rising_curve(preset):
    T = np.array([298, 308, 318, 323])
    best = search(T, 0.004 * np.exp(-5500 / T) * (1 + noise(0.05, 4)), preset).best
    assert (np.diff(best.predict(T)) > 0).all()


@BOTH
def test_too_few_rows_are_no_silent_constant(preset):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = search([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], preset)
    if result.best.r2 != pytest.approx(1):
        assert "4 rows are too few" in str(caught[0].message)
    assert "too few" in str(result)


@BOTH
def test_a_model_is_tame_just_beyond_a_grid(preset):
    t, T = (
        axis.ravel().repeat(4)
        for axis in np.meshgrid([1, 2, 4, 8, 16, 32, 48, 64], [180, 225, 250, 275])
    )
    best = search(
        np.c_[t, T], 2.59 - 5.6e-9 * t * np.exp(0.0577 * T) + noise(0.17, 128), preset
    ).best
    beyond = np.stack(np.meshgrid(np.linspace(1, 66, 50), np.linspace(177, 278, 400)), -1)
    assert np.abs(best.predict(beyond.reshape(-1, 2))).max() < 4


@BOTH
@pytest.mark.parametrize("slope", [0, 1])
def test_the_sample_takes_in_rare_rows(preset, slope):
    X = np.c_[np.random.default_rng(0).random(100_000), np.arange(100_000) % 12_500 == 7]
    result = search(X, X @ [slope, 1000], preset, max_rows=500)
    assert (result.stop_reason, result.best.r2) == ("exact", pytest.approx(1, abs=1e-12))


def test_an_approximation_is_not_called_exact():
    x = np.linspace(0.1, 10, 200)
    result = tirc.evolve(x, x**2.7 / (x**2.7 + 19.4), preset="tir-plus", seed=0)
    assert result.stop_reason != "exact"
    assert not any("sqrt(x0**4)" in str(model) for model in result.front)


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


def test_no_intercept_means_none():
    x = np.linspace(0, 10, 60)
    for formula in search(x, 1 + 3 * np.exp(-0.4 * x), "default", intercept=False).front:
        assert not formula.to_sympy().as_independent(*formula.to_sympy().free_symbols, as_Add=True)[
            0
        ]


@BOTH
@pytest.mark.parametrize(
    ("x", "law"), [(np.arange(1.0, 129), np.exp2), (np.rint(np.linspace(5, 95, 50)), np.exp)]
)
def test_growth_over_forty_decades(preset, x, law):
    best = search(x, law(x), preset).best
    np.testing.assert_allclose(best.predict(x + 0.5), law(x + 0.5), rtol=1e-6)


def test_a_guess_is_fitted_as_it_was_given():
    x = np.linspace(0, 5, 40)
    y, guess = 3 * np.exp(-x) + 1, "a*exp(-k*x0) + a"
    result = search(x, y, "default", guesses=[guess], generations=0)
    row = next(line for line in str(result).splitlines() if line.startswith("g0"))
    assert row.endswith(f"{tirc.fit(guess, x, y):.4}")


@pytest.mark.parametrize(("rule", "price"), [("aic", 1), ("bic", np.log(50) / 2)])
def test_a_line_through_the_origin_has_one_coefficient(rule, price):
    x = np.linspace(1, 10, 50)
    result = search(x, 2 * x + noise(0.1, 50), "default", select=rule, max_terms=1)
    first, second = (CRITERIA[rule](candidate, 50) for candidate in result._outcome.front[:2])
    gain = -25 * np.log(1 - result.front[1].r2) - price * (len(result.front[1].constants) - 1)
    assert len(result.front[1].constants) == 1
    assert first - second == pytest.approx(gain)
