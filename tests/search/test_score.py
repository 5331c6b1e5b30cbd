"""The plain call on data that tempt a score: drift, outliers, wild forms and far origins."""

import itertools
import re

import numpy as np
import oracles
import pytest
from samples import quick

import tirc
from tirc._data.dataset import Dataset
from tirc._results.formula import fit_of
from tirc._results.selection import Candidate
from tirc._search.drift import Drift, measure_drift
from tirc._search.proposal import Proposal
from tirc._search.risks import MadeUpRows

DRAWS = pytest.mark.parametrize("seed", [11, 12])
LIGHT = {"population": 200, "generations": 40}


def sweeps(law, settings, along, rng):
    """Each drifts by three slow sines of 2% of y's spread, and has noise of 0.1%."""
    x, s = (each.ravel() for each in np.meshgrid(along, settings))
    periods, phases = rng.uniform(0.3, 2, (2, len(settings), 3, 1))
    drift = np.sin(2 * np.pi * (periods * np.linspace(0, 1, len(along)) + phases)).sum(1).ravel()
    clean = law(x, s)
    errors = 0.02 * drift / drift.std() + 0.001 * rng.normal(size=len(x))
    return {"x": x, "s": s}, clean, clean + clean.std() * errors


def drift_beside(text, x, y):
    fit = fit_of(tirc.fit(text, x, y))
    nats = len(y) * np.log(np.std(y - fit.predict(data := Dataset(x[:, None], y))))
    problem = tirc.Search(x, y, seed=0, population=10)._evolution.problem
    return measure_drift([Candidate(fit, nats)], data, problem), nats


def test_the_noise_is_measured_apart_from_the_formula():
    x, white = np.linspace(0, 1, 400), np.random.default_rng(0).normal(0, 0.01, 400)
    for text in ("a + 0*x", "a + b*x", "a + b*x + c*x^2"):
        drift, _ = drift_beside(text, x, x + x**2 + 0.1 * np.sin(9 * x) + white)
        assert np.exp(drift.noise / 400) == pytest.approx(0.01, rel=0.2)
    drift, nats = drift_beside("a + b*x", x, x + white)
    assert drift.worth(nats) == 1


def test_what_a_formula_misses_beyond_the_noise_counts_once_for_each_cell():
    drift = Drift(rows=1000, cells=20, noise=0.0)
    assert drift.nats(-5) == -5
    assert drift.nats(0.1) == pytest.approx(0.1, rel=0.02)
    assert drift.nats(6000) - drift.nats(5000) == pytest.approx(20, rel=1e-3)


@DRAWS
def test_the_drift_of_sweeps_is_not_fitted(seed):
    X, clean, y = sweeps(
        lambda q, n: 12 * n**2 - 0.8 * q**2 + 0.9 * n * q,
        [0.8, 0.9, 1, 1.1],
        np.linspace(0, 3, 150),
        np.random.default_rng(seed),
    )
    best = quick(X, y, **LIGHT).best
    assert len(best.constants) <= 6
    assert oracles.r2(clean, best.predict(X)) > 0.99


@DRAWS
def test_precise_sweeps_keep_a_plain_effect(seed):
    X, _, y = sweeps(
        lambda x, s: (1 - 0.8 * s**2) * np.tanh(x * 12 / (1 + s)) * (1 - 0.3 * np.abs(x - 0.6)),
        np.linspace(0, 0.9, 5),
        np.linspace(0, 1, 120),
        np.random.default_rng(seed),
    )
    best = quick(X, y, **LIGHT).best
    assert best.r2 > 0.97
    assert len(best.constants) <= 10


@pytest.mark.parametrize("row", [0, 8, 17])
def test_under_huber_an_outlier_gets_no_term_wherever_it_stands(row):
    x = np.arange(1.0, 19)
    y = 3 + 2 * x + np.random.default_rng(row).normal(0, 0.2, 18)
    y[row] = 2500
    assert quick(x, y, loss="huber", **LIGHT).best.name == "line"


@DRAWS
def test_under_huber_outliers_do_not_hide_a_wave(seed):
    rng, t = np.random.default_rng(seed), np.linspace(0, 25, 40)
    clean, errors = 3 * np.exp(-0.08 * t) * np.sin(0.75 * t), rng.normal(0, 0.1, 40)
    errors[rng.choice(40, 5, replace=False)] *= 40
    assert oracles.r2(clean, quick(t, clean + errors, loss="huber").best.predict(t)) > 0.98


def test_an_explosion_in_a_corner_is_charged():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(30.0), np.arange(30) + 3 * rng.random(30)])
    made_up = MadeUpRows(Dataset(X, y := X[:, 0] + rng.random(30)))

    def charge(text):
        fit = fit_of(tirc.fit(f"a*x0 + {text}", X, y))
        return 3 * made_up.explosion_nats(fit)

    assert charge("b") < 0.01
    assert charge("exp(x0 - x1)") > 20


@DRAWS
def test_no_pick_explodes_inside_the_box(seed):
    def law(X):
        a, b, c = X.T[:3]
        return 1.3 * a**2 + 0.8 * a * b * np.exp(0.9 * b * np.sin(c))

    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 5))
    new = rng.uniform(X.min(axis=0), X.max(axis=0), (2000, 5))
    errors = quick(X, law(X), **LIGHT).predict(new) - law(new)
    assert np.abs(errors).max() < 10 * max(np.ptp(law(X)), np.abs(law(new)).max())


@DRAWS
def test_a_row_of_totals_is_left_out_and_named(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 10, (36, 3))
    y = 5 + X @ [2, -1, 0.5] + rng.normal(0, 0.3, 36)
    result = quick(np.vstack([X, X.sum(axis=0).round(1)]), np.append(y, y.sum().round(1)))
    assert result.best == quick(X, y).best
    result.save(tmp_path / "result.json")
    assert "Row 36," in str(tirc.load(tmp_path / "result.json"))


def test_the_last_of_a_doubling_series_is_no_total():
    x = 2.0 ** np.arange(14)
    assert "totals" not in str(quick(x, 3 * x))


@DRAWS
def test_a_trend_that_a_line_explains_does_not_grow_like_a_power(seed):
    rng, day = np.random.default_rng(seed), np.arange(450.0)
    heat = 20 + 8 * np.sin(day / 24) + rng.normal(0, 2, 450)
    wander = np.convolve(rng.normal(size=469), np.ones(20) / 20**0.5, "valid")
    X, y = np.column_stack([day, heat]), 3 * heat - 0.03 * day + 3 * wander
    assert oracles.r2(y[300:], quick(X[:300], y[:300], **LIGHT).predict(X[300:])) > 0.5


@DRAWS
def test_groups_of_noisy_lines_get_the_line(seed):
    rng, (days, subject) = np.random.default_rng(seed), np.divmod(np.arange(120), 12)
    y = rng.normal(250, 25, 12)[subject] + rng.normal(10, 6, 12)[subject] * days
    assert quick(days, y + rng.normal(0, 20, 120), groups=subject).best.name == "line"


@DRAWS
def test_a_parabola_far_from_zero_is_written_about_an_origin(seed):
    x = 2_460_000 + np.linspace(0, 3, 150)
    u = x - 2_460_001.2
    best = quick(x, 2 + u - 3 * u**2 + np.random.default_rng(seed).normal(0, 0.05, 150)).best
    assert best.r2 > 0.999
    assert len(best.constants) == 3
    assert re.search(r"\(x0 - (246000|2.46e\+06)", str(best))


@pytest.mark.parametrize(
    ("law", "low", "high"),
    [
        (lambda x: 5 * np.arctan(x / 3), 0, 20),
        (lambda x: 2 * x / np.sqrt(1 + x / 4), 0, 30),
        (lambda x: 4 * (1 - np.exp(-x / 2)) / x, 0.1, 15),
    ],
)
def test_a_standard_curve_does_not_displace_a_simpler_law(law, low, high):
    rng = np.random.default_rng(11)
    x, beyond = rng.uniform(low, high, 200), np.linspace(high, 4 * high, 20)
    result = tirc.evolve(x, law(x) + 0.02 * law(x).std() * rng.normal(size=200), seed=0)
    assert any(
        len(formula.constants) == 2 and np.allclose(formula.predict(beyond), law(beyond), 0.02)
        for formula, _ in result.shortlist[:3]
    )


def test_the_derivative_of_a_clean_orbit_gets_no_term_for_its_truncation_error():
    t = np.linspace(0, 12, 600)
    x, v = np.exp(-0.1 * t) * np.cos(t), -np.exp(-0.1 * t) * (np.sin(t) + 0.1 * np.cos(t))
    best = quick({"x": x, "v": v}, np.gradient(v, t), **LIGHT).best
    assert sorted(best.constants.values()) == pytest.approx([-1.01, -0.2], abs=0.02)


def test_one_model_is_listed_once_whatever_its_baseline():
    rng, site = np.random.default_rng(0), np.array(["a", "b"] * 30)
    X = {"x": rng.uniform(1, 3, 60), "site": site}
    result = quick(X, 1 + 2 * X["x"] + 3 * (site == "b") + rng.normal(0, 0.1, 60))
    values = [formula.predict(X) for formula, _ in result.shortlist]
    assert not any(np.allclose(a, b, 1e-6) for a, b in itertools.combinations(values, 2))


@pytest.mark.parametrize("row", [0, 9, 19])
def test_under_huber_an_outlier_in_a_group_gets_no_term(row):
    x, groups = np.tile(np.arange(1.0, 21), 2), np.arange(40) // 20
    y = 1 + 3 * groups + 2 * x + np.random.default_rng(row + 1).normal(0, 0.1, 40)
    y[row] = 500
    assert quick(x, y, loss="huber", groups=groups).best.name == "line"


def test_under_huber_a_fill_value_is_an_outlier():
    x = np.arange(1.0, 21)
    y = np.append(1 + 2 * x[:-1] + np.random.default_rng(0).normal(0, 0.1, 19), 9.97e36)
    assert tirc.fit("a + b*x", x, y, loss="huber").constants["b"] == pytest.approx(2, abs=0.02)
    assert quick(x, y, loss="huber").best.name == "line"


@DRAWS
def test_repeated_rows_buy_no_shape(seed):
    x = np.arange(1.0, 9)
    y = 1 + 2 * x + np.random.default_rng(seed).normal(0, 0.5, 8)
    assert len(quick(np.tile(x, 2), np.tile(y, 2), **LIGHT).best.constants) <= 2


def test_replicates_at_six_doses_show_a_sigmoid():
    dose = np.repeat([0.1, 0.3, 1, 3, 10, 30], 4)
    clean = 1 + 9 / (1 + (2 / dose) ** 1.8)
    best = quick(dose, clean + np.random.default_rng(0).normal(0, 0.1, 24)).best
    assert best.predict(dose) == pytest.approx(clean, abs=0.25)


def test_a_row_of_totals_counts_dropped_rows_and_needs_no_label():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(1, 10, (2, 24))
    y, a[3] = 5 + 2 * a + 3 * b + rng.normal(0, 0.3, 24), np.nan
    a, b, y = (np.append(each, np.nansum(each)) for each in (a, b, y))
    with pytest.warns(UserWarning, match="missing value"):
        result = quick({"a": a, "b": b}, y, groups=[*"pq" * 12, "Total"], missing="drop")
    assert result.best.groups == ("p", "q")
    assert "Row 24," in str(result)


def test_a_parabola_is_not_given_as_an_exponential_that_cancels():
    x = np.linspace(0, 10, 200)
    best = quick(x, 1 + 2 * x + 0.001 * x**2 + np.random.default_rng(0).normal(0, 0.001, 200)).best
    assert best.name == "quadratic"


def test_a_peak_through_one_row_scores_worse_than_none():
    rng = np.random.default_rng(0)
    x = np.arange(40.0)
    y = 1 + 2 * x + rng.standard_t(2, 40)
    y[20] += 300
    finish = tirc.Search(x, y, seed=0, population=10)._evolution.contest().finish
    plain, peaked = (
        finish(Proposal(fit_of(tirc.fit(text, x, y)), 0)).residuals
        for text in ("a + b*x", "a + b*x + c*exp(-(9*(x - 20))^2)")
    )
    assert peaked > plain
