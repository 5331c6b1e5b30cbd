"""The shortest formula within a tolerance, alone and beside the other options."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import samples

import tirc

X = {"x": np.linspace(0.5, 4, 80)}
Y = np.log1p(X["x"]) + 0.2 * np.tanh(X["x"]) ** 3 + 1


def quick(*rows, **options):
    return samples.quick(*rows, **{"population": 30} | options)


def worst(formula, X=X, y=Y, **options):
    return np.abs(formula.predict(X, **options) - y).max()


@cache
def found():
    return quick(X, Y, tolerance=0.005, generations=7)


def test_the_pick_is_the_smallest_formula_that_keeps_to_it():
    table = pd.DataFrame(found().table())
    assert table["is_pick"].idxmax() == (table["worst_error"] <= 0.005).idxmax() > 0
    assert table["worst_error"].is_monotonic_decreasing
    assert table["worst_error"].tolist() == pytest.approx([*map(worst, found().front)])
    assert "within the tolerance of 0.005" in str(found())


def test_the_printed_digits_keep_to_a_tolerance_that_is_barely_met():
    tight = found().best.worst_error * (1 + 1e-7)
    best = quick(X, Y, tolerance=tight, guesses=[found().best], generations=0).best
    assert worst(best) <= tight
    assert np.abs(eval(str(best), vars(np), X) - Y).max() <= tight


def test_the_population_is_held_to_about_the_size_of_the_shortest():
    search = tirc.Search(X, Y, tolerance=0.02, seed=0, population=30)
    for _ in range(6):
        search.step()
    sizes = [member.size for member in search.population]
    assert np.quantile(sizes, 0.8) <= search._evolution._size_to_beat + 3 < 20


def test_it_holds_on_rows_outside_the_sample():
    x = np.linspace(0.05, 4, 1200)
    best = quick(
        x, np.sqrt(x) + 0.1 * x, loss="relative", tolerance=0.02, max_rows=40, generations=3
    ).best
    assert np.abs(best.predict(x) / (np.sqrt(x) + 0.1 * x) - 1).max() == pytest.approx(
        best.worst_error
    )
    assert best.worst_error <= 0.02


def test_the_closest_formula_says_by_how_much_it_misses():
    with pytest.warns(UserWarning, match="tolerance of 1e-06; its worst error is .* times that"):
        result = quick(X, Y, tolerance=1e-6, max_size=9, generations=1)
    assert result.best == result.front[-1]
    assert "only the closest" in str(result)


def test_no_formula_has_a_pole_between_the_rows():
    x = np.r_[np.linspace(0, 0.8, 20), np.linspace(1.2, 2, 20)]
    with pytest.warns(UserWarning, match="closest"):
        result = quick({"x": x}, 1 / (x - 1), tolerance=1e-9, guesses=["a/(x - b)"], generations=1)
    assert result._outcome.guesses == (None,)


@pytest.mark.parametrize(
    "options",
    [
        {"form": "1 + f(x)"},
        {"functions": ["id", "soft(u) = log(1 + u)"]},
        {"monotonic": {"x": 1}, "domain": {"x": (0.5, 9)}},
        {"units": {"x": "s"}, "y_units": "m"},
        {"preset": "tir-plus"},
        {"runs": 2},
    ],
    ids=lambda options: next(iter(options)),
)
def test_it_works_beside_another_option(options):
    best = quick(X, Y, tolerance=0.02, generations=3, **options).best
    assert worst(best) == pytest.approx(best.worst_error)
    assert best.worst_error <= 0.02
    if "monotonic" in options:
        assert np.diff(best.predict({"x": np.linspace(0.5, 9, 500)})).min() >= 0


def test_each_group_keeps_to_it():
    x, site = np.tile(X["x"][::4], 2), np.repeat(["a", "b"], 20)
    y = np.where(site == "a", 1, 3) * np.log1p(x)
    best = quick({"x": x}, y, groups=site, tolerance=0.02, generations=3).best
    assert worst(best, {"x": x}, y, groups=site) <= 0.02


def test_a_quantity_is_converted_and_the_estimator_takes_it():
    units = pytest.importorskip("pint").get_application_registry()
    options = {"population": 50, "generations": 3, "random_state": 0}
    estimator = tirc.TIRRegressor(tolerance=20 * units.mm, y_units="m", **options)
    assert "tolerance of 0.02" in str(estimator.fit(pd.DataFrame(X), Y).result_)


def test_files_pickles_and_refits_keep_it(tmp_path):
    found().save(tmp_path / "result.json")
    for again in (tirc.load(tmp_path / "result.json"), pickle.loads(pickle.dumps(found()))):
        assert (str(again), again.table()) == (str(found()), found().table())
    refitted = again.best.refit(X, 2 * Y)
    assert refitted.worst_error == pytest.approx(2 * found().best.worst_error, rel=0.01)
    with pytest.raises(ValueError, match="by likelihood"):
        again.best.profile(X, Y)


def test_a_resumed_search_ends_as_an_unbroken_one(tmp_path):
    options = {"tolerance": 0.005, "checkpoint": tmp_path / "state"}
    quick(X, Y, generations=4, **options)
    assert quick(X, Y, generations=7, **options).front == found().front


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"loss": "huber"}, "bounds every row"),
        ({"loss": "abs(y - pred)"}, "bounds every row"),
        ({"sigma": 0.1}, "every row alike"),
        ({"select": "aic"}, "decides the pick"),
        ({"preset": "tirmoo"}, "paper's presets"),
        ({"groups": np.arange(80) // 2}, "at most 30"),
        ({"tolerance": 0}, "above 0"),
        ({"tolerance": 5, "loss": "relative"}, "0.005 for 0.5%"),
    ],
)
def test_what_does_not_go_with_it_is_refused(options, reason):
    with pytest.raises(ValueError, match=reason):
        quick(X, Y, **{"tolerance": 0.1} | options)


def test_a_form_gets_shorter_and_then_stops():
    y = np.arctan(X["x"]) + 0.1 * np.sqrt(1 + X["x"] ** 3)
    result = tirc.evolve(X, y, form="a*x + f(x)", tolerance=0.02, seed=0, population=40)
    assert worst(result.best, y=y) <= 0.02
    assert result.best.size <= 16
    assert result.stop_reason == "converged"


def test_a_spike_does_not_stand_in_for_a_pole():
    x = np.linspace(-1, 1, 40)
    with pytest.warns(UserWarning, match="only the closest"):
        result = quick(x, 1 / x**2, tolerance=0.01, guesses=["a/(1e-20 + x**2)"], generations=0)
    assert abs(result.predict([0.0])[0]) < 100 / x[20] ** 2
    assert "has a pole" in str(result)
    assert "outside the tolerance" in repr(result)
    with pytest.raises(ValueError, match="no pole between the rows"):
        quick(x, (1 + x) / x, tolerance=0.01, form="f(x)/x", generations=0)
