"""Intervals, tests and errors where the usual approximations fail."""

import time
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from samples import brief_finish, fit_quietly, noise, quick
from scipy import optimize, special, stats

import tirc
from tirc._data.dataset import Dataset
from tirc._fitting.inference import band
from tirc._fitting.jacobian import Root
from tirc._results.formula import fit_of

CHANCE = "1/(1 + exp(-(a + b*x)))"
CHI = stats.chi2.ppf(0.95, 1)
X = np.linspace(1, 10, 40)


def test_litters_that_die_together_are_overdispersed():
    x, deaths = np.arange(12.0), 20 * np.array([0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1])
    law = fit_quietly(CHANCE, x, deaths, loss="binomial", trials=20)
    peer = sm.GLM(deaths / 20, sm.add_constant(x), sm.families.Binomial(), var_weights=[20] * 12)
    assert list(law.errors.values()) == pytest.approx(peer.fit(scale="X2").bse, rel=1e-4)


@pytest.mark.parametrize("means", [np.full(40, 0.2), 5 * np.exp(-X)], ids=["flat", "decay"])
def test_sparse_counts_are_seldom_called_overdispersed(means):
    draws = np.random.default_rng(0).poisson(means, (400, 40))
    fits = (fit_quietly("a*x", means, y, loss="poisson") for y in draws if y.any())
    assert sum(fit_of(law).statistics.noise.dispersion > 1 for law in fits) <= 9


def test_sparse_counts_that_cluster_are_overdispersed():
    y = np.random.default_rng(0).negative_binomial(0.1, 1 / 3, 400)
    assert "overdispersed" in tirc.fit("a*x", np.ones(400), y, loss="poisson").summary()


def test_compare_under_huber_is_near_the_wald_test_whatever_the_outlier():
    x = np.linspace(-1, 1, 200)
    for outlier in (20, 1e6):
        y = x + 0.7 * x**2 + noise(1, 200) + outlier * (np.arange(200) == 70)
        fits = [tirc.fit(f"{name}(x)", x, y, loss="huber") for name in ("line", "quadratic")]
        peer = sm.RLM(y, np.vander(x, 3)).fit()
        assert stats.norm.isf(tirc.compare(*fits)[0].p / 2) == pytest.approx(peer.tvalues[0], 0.1)


@pytest.mark.parametrize("size", [1e3, 1e7, 1e9, 1e15])
@pytest.mark.parametrize("count", [3, 150, 900])
@pytest.mark.parametrize(("loss", "option"), [("poisson", "exposure"), ("binomial", "trials")])
def test_a_band_of_counts_at_any_size(loss, option, count, size):
    law = tirc.fit("a*x", np.ones(2000), np.full(2000, count), loss=loss, **{option: size})
    peer = (
        stats.poisson(count) if loss == "poisson" or size > 1e6 else stats.binom(1000, count / 1e3)
    )
    assert np.ravel(law.interval([1], **{option: size})) == pytest.approx(
        peer.interval(0.95), abs=1
    )
    mean = np.ravel(law.interval([1], kind="mean", **{option: size}))
    assert mean == pytest.approx(count + np.array([-1, 1]) * 1.96 * peer.std() / 2000**0.5, 1e-3)


@pytest.mark.parametrize(("loss", "option"), [("poisson", "exposure"), ("binomial", "trials")])
def test_a_band_of_vast_counts_is_quick(loss, option):
    law = tirc.fit("a*x", np.ones(9), np.full(9, 3e11), loss=loss, **{option: 1e12})
    sizes, began = np.rint(np.geomspace(1, 1e12, 2000)), time.process_time()
    low, high = law.interval(np.ones(2000), **{option: sizes})
    assert time.process_time() - began < 2
    deviation = np.sqrt(3e11 * (1 if loss == "poisson" else 0.7) * 10 / 9)
    assert [3e11 - low[-1], high[-1] - 3e11] == pytest.approx([1.96 * deviation] * 2, rel=1e-3)


@pytest.mark.parametrize("trials", [1, 20, 5000])
def test_a_band_of_overdispersed_successes_is_the_beta_binomials(trials):
    y = stats.betabinom(50, 6, 3).rvs(300, random_state=0)
    law = tirc.fit("a*x", np.ones(300), y, loss="binomial", trials=50)
    p, dispersion = law.constants["a"], fit_of(law).statistics.noise.dispersion
    inflation = dispersion + law.errors["a"] ** 2 * trials / p / (1 - p)
    total = max((trials - 1) / (inflation - 1) - 1, 1e-3)
    expected = stats.betabinom(trials, p * total, (1 - p) * total).interval(0.95)
    assert np.ravel(law.interval([1], trials=trials)) == pytest.approx(expected, abs=trials / 5000)


def test_a_band_of_counts_does_not_close_where_the_mean_is_vague():
    law = tirc.fit("exp(a + b*x)", np.arange(4), [5, 5, 5, 5], loss="poisson")
    assert law.interval([1000])[1] > 1000


@pytest.mark.parametrize("sign", [1, -1])
@brief_finish()
def test_a_relative_band_keeps_its_sign_and_is_the_gammas(sign):
    x = np.linspace(1, 10, 500)
    y = sign * 3 / x * np.random.default_rng(0).gamma(1.5, 1 / 1.5, 500)
    expected = np.sort(sign * 1.5 * np.array(stats.gamma(1.5, scale=1 / 1.5).interval(0.95)))
    for found in (tirc.fit("a/x", x, y, loss="relative"), quick(x, y, loss="relative")):
        assert np.ravel(found.interval([2])) == pytest.approx(expected, rel=0.2)
        for kind in ("mean", "prediction"):
            assert (sign * np.array(found.interval(x, kind=kind)) > 0).all()


def test_a_band_keeps_inside_the_y_range():
    y = 5 * np.exp(-X) + np.abs(noise(0.1, 40))
    law = fit_of(tirc.fit("a*exp(-k*x)", X, y, y_range=(0, None)))
    bands = quick(X, y, y_range=(0, None)).interval(X), band(law, law.along(X), 0.95, "prediction")
    for low, high in bands:
        assert low.min() == 0 < high.min()


@pytest.mark.parametrize(
    ("text", "options", "level"),
    [
        ("logit(x)", {"loss": "binomial", "trials": 20}, 0.5),
        ("exp(a + b*x)", {"loss": "poisson"}, 10),
        ("a*exp(b*x)", {"loss": "relative"}, 10),
        ("a*exp(b*x)", {}, 10),
        ("a + b*x", {}, 10),
    ],
)
def test_a_curve_that_may_be_flat_leaves_x_open(text, options, level):
    law = fit_quietly(text, np.arange(1, 7), [8, 11, 9, 10, 12, 11], **options)
    x, low, high = np.ravel(law.solve(level))
    assert (law.predict([x]), low, high) == (pytest.approx([level]), -np.inf, np.inf)


def test_a_median_dose_has_fiellers_limits():
    x, y = np.arange(1.0, 7), np.array([5, 9, 8, 11, 13, 14])
    peer = sm.GLM(np.c_[y, 20 - y], np.vander(x, 2), sm.families.Binomial()).fit()
    variance = peer.cov_params().ravel()[[0, 1, 3]] * [1, 2, 1]
    ends = np.roots(np.polymul(peer.params, peer.params) - CHI * variance)
    law = tirc.fit(CHANCE, x, y, loss="binomial", trials=20)
    assert np.ravel(law.solve(0.5))[1:] == pytest.approx(sorted(ends), rel=1e-5)


@pytest.mark.parametrize("exposure", [1e-6, 145, 1e9])
@pytest.mark.parametrize(("text", "link"), [("a*x", lambda rate: rate), ("exp(a)*x", np.log)])
def test_the_profile_of_a_group_without_counts(text, link, exposure):
    x, y = np.ones(12), np.r_[np.zeros(6), 3, 5, 4, 2, 6, 4]
    rows = {"groups": np.repeat(["none", "some"], 6), "exposure": exposure}
    with pytest.warns(UserWarning, match=r"cannot determine a\[none\],"):
        law = tirc.fit(text, x, y, loss="poisson", **rows)
    assert law.errors["a[some]"] < law.errors["a[none]"] == np.inf
    low, high = law.profile(x, y, **rows)["a[none]"]
    assert high == pytest.approx(link(CHI / 2 / 6 / exposure), rel=1e-3)
    assert low == (-np.inf if link is np.log else pytest.approx(0, abs=1e-6 * high))


def deviance(links, y):
    return 2 * np.logaddexp(0, np.where(y, -links, links)).sum()


@pytest.mark.parametrize("label", [0, 1])
def test_the_profile_of_a_label_that_separates(label):
    d = (np.arange(40) % 2 == 0) * 1.0
    y = np.where(d == label, 0, np.random.default_rng(0).binomial(1, special.expit(X / 5 - 1)))
    with pytest.warns(UserWarning, match="cannot determine (a, )?c, since"):
        law = tirc.fit("1/(1 + exp(-(a + b*x + c*d)))", {"x": X, "d": d}, y, loss="binomial")
    assert law.errors["b"] < law.errors["c"] == law.estimate("2*c").error == np.inf

    def least(c):
        return optimize.minimize(lambda v: deviance(v[0] + v[1] * X + c * d, y), [0, 0]).fun

    side = 1 - 2 * label
    end = optimize.brentq(lambda c: least(c) - least(30 * side) - CHI, -5 * side, 20 * side)
    limits = law.profile({"x": X, "d": d}, y)["c"]
    assert limits == pytest.approx(sorted([end, side * np.inf]), rel=2e-3)


def test_separated_classes_have_infinite_errors_and_a_least_slope():
    law = fit_quietly(CHANCE, X, X > 4, loss="binomial")
    assert set(law.errors.values()) == {np.inf}

    def least(b):
        return optimize.minimize_scalar(lambda m: deviance(b * (X - m), X > 4), (3, 5)).fun

    end = optimize.brentq(lambda b: least(b) - CHI, 0.1, 50)
    assert law.profile(X, X > 4)["b"] == pytest.approx((end, np.inf), rel=2e-3)


@pytest.mark.parametrize("shared", [["c"], ["b", "c"], ["b"], [], "auto"])
def test_a_jump_in_groups(shared):
    x, groups = np.random.default_rng(0).uniform(0, 10, 120), np.arange(120) % 3
    y = groups + 3 * (x > 6.2) + noise(0.1, 120)
    law = tirc.fit("a + b*step(x - c)", x, y, groups=groups, shared=shared)
    for name in (name for name in law.constants if name[0] == "c"):
        rows = x if name == "c" else x[groups == int(name[2])]
        before, after = rows[rows < 6.2].max(), rows[rows > 6.2].min()
        assert law.constants[name] == pytest.approx((before + after) / 2)
        assert law.errors[name] == pytest.approx((after - before) / 12**0.5, rel=1e-3)
    assert law.dof == 120 - len(law.constants)


def test_a_vague_optimum_is_still_an_optimum():
    h, p, i = np.random.default_rng(0).uniform([100, 70, 10], [470, 290, 160], (24, 3)).T

    def rate(v):
        return v[0] * v[1] * (p - i / 1.632) / (1 + v[2] * h + v[1] * p + v[3] * i)

    truth, text = [36, 0.04, 0.07, 0.17], "k*K2*(p - i/1.632)/(1 + K1*h + K2*p + K3*i)"
    # With noise at right angles to the slopes, the truth is the optimum.
    slopes, scatter = optimize.approx_fprime(truth, rate, 1e-9), noise(0.5, 24)
    y = rate(truth) + scatter - slopes @ np.linalg.lstsq(slopes, scatter, rcond=None)[0]
    law = tirc.fit(text, {"h": h, "p": p, "i": i}, y)
    assert list(law.constants.values()) == pytest.approx(truth, rel=1e-3)
    assert 2 * law.constants["K1"] < law.errors["K1"] < np.inf


def test_constants_that_run_off_have_infinite_errors():
    y = X**2 + 0.01 * X**3 + noise(0.05, 40)
    law = fit_quietly("c + V*(1 - exp(-(x/K)^2))", X, y)
    assert law.errors["c"] < law.errors["V"] == law.errors["K"] == np.inf


def test_a_start_that_leads_to_a_mere_ripple_is_left():
    x = np.linspace(0, 10, 200)
    y, text = np.sin(5 * x) + noise(0.05, 200), "A*sin(w*x + p)"
    with pytest.warns(UserWarning, match="took a far better one"):
        assert tirc.fit(text, x, y, start={"w": 5.9, "p": 0}).r2 > 0.99


def test_sparse_counts_that_end_on_a_large_one():
    x, y = np.linspace(0, 1, 100), np.zeros(100)
    y[[0, 3, 10, 16, 18, 25, 26, 76, 99]] = 3, 1, 1, 1, 1, 1, 1, 5, 4
    peer = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit()
    law = fit_quietly("exp(a + b*x)", x, y, loss="poisson")
    assert list(law.constants.values()) == pytest.approx(peer.params, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "ends", "span"),
    [
        ("a*x", (1.2345, 9.8765), (1.2, 9.9)),
        ("a*x", (0.00123, 987.65), (0.001, 990)),
        ("a*x", (-987.65, -0.00123), (-990, -0.001)),
        ("a/(x - 1.21)", (1.2345, 9.8765), (1.23, 9.88)),
    ],
)
def test_the_span_is_no_rows_value(text, ends, span):
    x = np.linspace(*ends, 20)
    assert fit_of(fit_quietly(text, x, x)).statistics.span == span


def test_a_slope_near_overflow_survives_the_scaling_of_the_weights():
    x = np.linspace(1, 2, 40)
    plain = fit_of(tirc.fit("a*x + b", x, np.sin(x))).statistics
    vast = replace(plain, root=Root(np.diag([1.0, 1e308])))
    with np.errstate(all="ignore"):
        errors = vast.for_mean_weight(Dataset(x[:, None], x, np.full(40, 0.01))).errors
    assert errors[0] == pytest.approx(plain.noise.scale)
