"""The pick does not pass over what the data plainly show, whatever excuse is at hand."""

import re

import numpy as np
import pandas as pd
import pytest
from samples import quick

import tirc
from tirc._search.drift import Drift


def misses(result, X, clean):
    return np.sqrt(np.mean((result.predict(X) - clean) ** 2))


@pytest.mark.parametrize(("columns", "rows"), [(10, 30), (25, 40), (40, 100), (120, 400)])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_every_column_of_a_regression_is_kept(columns, rows, noise):
    rng = np.random.default_rng(columns)
    X, slopes = rng.normal(size=(rows + 200, columns)), rng.uniform(1, 2, columns)
    clean = X @ slopes
    result = quick(X[:rows], rng.normal(clean, noise * clean.std())[:rows], generations=3)
    assert misses(result, X[rows:], clean[rows:]) < (2.5 * noise + 1e-9) * clean.std()


def test_a_regression_competes_with_groups():
    rng = np.random.default_rng(0)
    X, site = rng.normal(size=(300, 30)), np.arange(300) % 3
    clean = X @ rng.uniform(1, 2, 30) + 4 * site
    best = quick(X, rng.normal(clean, 0.2), groups=site, generations=3).best
    assert len(best.constants) == 33
    assert np.std(best.predict(X, groups=site) - clean) < 0.1


@pytest.mark.parametrize("labels", [20, 100])
def test_the_replicates_of_one_label_are_no_outliers(labels):
    X = pd.DataFrame({"compound": np.repeat([f"c{i}" for i in range(labels)], 5)})
    clean = 5 + 100.0 * (X["compound"] == "c7")
    assert misses(quick(X, np.random.default_rng(0).normal(clean)), X, clean) < 0.3


def test_a_step_in_the_last_rows_is_no_outlier():
    x = np.arange(100.0)
    clean = 100.0 * (x > 96)
    best = quick(x, np.random.default_rng(0).normal(clean), generations=30).best
    assert "step" in str(best)
    assert misses(best, x, clean) < 0.3


def test_a_wave_on_a_decay_is_no_drift():
    h = np.linspace(0, 96, 200)
    clean = 50 * np.exp(-0.03 * h - 0.1 * np.sin(2 * np.pi * h / 24 + 1))
    assert (
        misses(tirc.evolve(h, np.random.default_rng(0).normal(clean, 0.4), seed=0), h, clean) < 0.2
    )


def test_replicates_show_a_curve_for_each_kind():
    light, kind = np.tile([0, 25, 50, 100, 200, 400, 600, 900, 1200], 8), np.arange(72) // 36
    clean = np.take([18, 24], kind) * light / (np.take([150, 400], kind) + light) - 2
    X = pd.DataFrame({"light": light, "kind": np.take(["sun", "shade"], kind)})
    result = quick(X, np.random.default_rng(0).normal(clean, 0.3), generations=30)
    assert misses(result, X, clean) < 0.2


def test_an_exact_table_gets_a_correction_but_no_monster():
    T = np.linspace(275, 645, 75)
    y = np.exp(73.6 - 7258 / T - 7.3 * np.log(T) + 4.17e-6 * T**2)
    result = tirc.evolve({"T": T}, y.astype(np.float32), loss="relative", seed=0)
    assert result.predict({"T": T}) == pytest.approx(y, rel=0.003)
    assert len(result.best.constants) <= 6
    assert "noise" not in str(result)


def test_drift_is_pleaded_only_where_it_pays_its_price():
    drift = Drift(rows=1000, cells=24, noise=0.0, price=12.0)
    assert drift.nats(10) == 10
    assert drift.nats(1000) == pytest.approx(12 + Drift(1000, 24, 0.0).nats(1000))


def test_four_spare_rows_that_agree_exactly_are_no_chance():
    x = np.arange(-5.0, 6)
    y = np.polyval([1, -3, 2, 5, -7, 4, 9], x)
    guess = "a + b*x + c*x**2 + d*x**3 + e*x**4 + f*x**5 + g*x**6"
    assert misses(quick({"x": x}, y, guesses=[guess]), {"x": x}, y) < 1e-9


@pytest.mark.parametrize("first", [1949, -3000, 2_460_000])
def test_a_far_column_gets_an_origin_and_its_wave_a_phase(first):
    t = np.arange(120) / 12
    clean = 100 * np.exp(0.08 * t) + 9 * np.sin(2 * np.pi * t + 0.8)
    y, X = np.random.default_rng(0).normal(clean, 1)[:96], pd.DataFrame({"year": first + t})
    best = tirc.evolve(X[:96], y, seed=0).best
    assert misses(best, X[96:], clean[96:]) < 2
    assert re.search(r"sin\(6\.2\d*\*\(year [-+] \S+\) [-+] \S+\)", str(best))


def test_no_constant_runs_off_to_make_a_power_law():
    rng = np.random.default_rng(3)
    body = np.exp(rng.normal(1, 3, 62))
    brain = 10 * body**0.75 * rng.gamma(3, 1 / 3, 62)
    assert quick({"body": body}, brain, loss="relative").best.name == "power_law"


def test_a_wave_is_no_table_of_three_years():
    rng, year = np.random.default_rng(0), 1988 + np.arange(300) % 3
    x = rng.uniform(0, 5, 300)
    y = x * np.take([1.0, 0.6, 1.1], year - 1988) + rng.normal(0, 0.5, 300)
    assert not re.search("sin|cos", str(quick({"x": x, "year": year}, y, generations=30).best))


@pytest.mark.parametrize("rows", [120, 400])
def test_one_product_is_found_beside_many_columns(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 40))
    clean = X @ rng.normal(size=40) + 2 * X[:, 0] * X[:, 1]
    assert misses(quick(X, rng.normal(clean, 0.1), generations=3), X, clean) < 0.1


def test_among_many_slopes_only_the_one_that_differs_goes_by_group():
    rng, group = np.random.default_rng(2), np.arange(150) % 3
    X = rng.normal(size=(150, 30))
    y = X @ rng.normal(size=30) + 2 * group * X[:, 20] + rng.normal(0, 0.1, 150)
    names = quick(X, y, groups=group, generations=3).best.constants
    assert sum("[" in name for name in names) == 3


def test_two_spots_on_a_grid_are_two_gaussians():
    x, z = np.meshgrid(*[np.linspace(0, 10, 22)] * 2)
    X = pd.DataFrame({"x": x.ravel(), "z": z.ravel()})
    clean = 5 * np.exp(-((X.x - 3) ** 2 + (X.z - 3) ** 2) / 2)
    clean += 3 * np.exp(-((X.x - 7) ** 2 + (X.z - 6) ** 2) / 3)
    result = tirc.evolve(X, np.random.default_rng(0).normal(clean, 0.05), seed=0, n_threads=1)
    assert misses(result, X, clean) < 0.015
    assert len(result.best.constants) <= 10


def test_a_loose_fit_hides_no_indicator_in_a_constant_that_ran_off():
    rng = np.random.default_rng(0)
    x = np.where(np.arange(400) % 10, rng.uniform(20, 50, 400), 0)
    X = pd.DataFrame({"x": x, "z": rng.uniform(1, 2, 400)})
    best = quick(X, rng.normal(3 * X.z * (x > 0), 0.4)).best
    assert all(best.errors[name] < 10 * abs(value) for name, value in best.constants.items())
