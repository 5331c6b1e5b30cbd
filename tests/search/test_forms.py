"""The option `form`: a search for the unknown parts of the user's formula."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from samples import brief_finish, noise, quick

import tirc

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {"t": rng.uniform(0, 4, 120), "T": rng.uniform(1, 3, 120), "p": rng.uniform(1, 2, 120)}
)
X["site"], X["id"] = np.array([*"abc"])[np.arange(120) % 3], [f"row {i}" for i in range(120)]
DECAY, FORM = np.exp(-0.2 * X.t * X["T"] ** 2), "A*exp(-t*f(T))"
Y, AMOUNTS = 5 * DECAY + noise(0.02, 120), 3 + np.arange(120) % 3


def test_only_the_part_is_searched_and_the_errors_are_a_fits(tmp_path):
    result, law = quick(X, Y, form=FORM), tirc.fit("A*exp(-t*c0*T^2)", X, Y)
    assert dict(result.best.constants) == pytest.approx(dict(law.constants), 1e-4)
    assert dict(result.best.errors) == pytest.approx(dict(law.errors), 1e-3)
    assert f"\nf(T) = {result.best.constants['c0']:.6g}*T**2\n" in str(result)
    assert all(str(formula).count("exp(") and "A" in formula.constants for formula in result.front)
    result.save(tmp_path / "result.json")
    assert str(tirc.load(tmp_path / "result.json")) == str(result)


@pytest.mark.parametrize(
    ("form", "y", "constants"),
    [
        ("A*f(T)*g(p) + b + h(t)", 2 * X["T"] ** 2 / X.p + 1 + 0.5 * X.t, 3),
        ("michaelis_menten(t/f(T))", 3 * X.t / (X["T"] + X.t), 2),
        ("t*f(T/p)", X.t * (1 + X["T"] / X.p), 2),
        ("f(t*g(T))", (1 + X.t * X["T"]) ** 2, 4),
    ],
)
def test_parts_stand_anywhere_and_no_constant_repeats_another(form, y, constants):
    pick = quick(X, y + noise(0.01, 120), form=form, generations=17).best
    assert np.std(pick.predict(X) - y) < 0.01
    assert len(pick.constants) <= constants
    assert np.isfinite([*pick.errors.values()]).all()


def test_an_exact_law_ends_the_search():
    result = quick(X, 5 * DECAY, form=FORM, generations=None)
    assert (str(result.best), result.stop_reason) == ("5*exp(-t*0.2*T**2)", "exact")


@pytest.mark.parametrize(
    ("y", "options", "names"),
    [
        (AMOUNTS * DECAY + noise(0.02, 120), {"groups": "site"}, "A[a] A[b] A[c] c0"),
        (AMOUNTS * DECAY + noise(0.02, 120), {"form": "A[site]*exp(-t*f(T))"}, "A[a] A[b] A[c] c0"),
        (Y, {"groups": "site"}, "A c0"),
        (Y, {"sample_weight": X.p, "monotonic": {"t": -1}, "y_range": (0, None)}, "A c0"),
        (Y + 9 * (X.index < 3), {"loss": "huber"}, "A c0"),
        (Y + 9 * (X.index < 3), {"loss": "abs(y - pred)"}, "A c0"),
        (rng.poisson(900 * DECAY), {"loss": "poisson"}, "A c0"),
        (Y, {"units": {"t": "s", "T": "K"}, "y_units": "g", "max_rows": 60}, "A c0"),
    ],
)
@brief_finish()
def test_a_form_goes_with_the_other_options(y, options, names):
    pick = quick(X, y, **{"form": FORM, "generations": 5} | options).best
    assert [*pick.constants] == names.split()
    assert pick.constants["c0"] == pytest.approx(0.2, 0.03)


@brief_finish()
def test_a_pause_and_the_threads_change_nothing(tmp_path):
    options = {"form": "f(p)*exp(-t*g(T - T0))", "population": 20, "generations": 5}
    whole = quick(X, Y, **options)
    quick(X, Y, checkpoint=tmp_path / "run", **options | {"generations": 3})
    assert quick(X, Y, checkpoint=tmp_path / "run", n_threads=2, **options) == whole
    search = tirc.Search(X, Y, seed=0, **options)
    for _ in range(5):
        search = pickle.loads(pickle.dumps(search))
        search.step()
    assert search.result().best == whole.best
    assert search.population[0].r2 > 0.99


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"form": "A*exp(-k*t)"}, "has no part"),
        ({"form": "A*f(pH)*t"}, "argument pH of the part f is no column"),
        ({"form": "f(T) + f(t)"}, "the same arguments"),
        ({"form": "k*k(T)"}, "both a part and a constant"),
        ({"form": "t(T)"}, "a product needs a"),
        ({"form": "f(a[site]*t)"}, "must stand outside"),
        ({"form": "f(site)"}, "holds labels"),
        ({"form": "+".join(f"f{i}(t)" for i in range(6))}, "at most 5 parts"),
        ({"form": "A*log2(t) + f(T)"}, "'log2' is no function"),
        ({"max_size": 8}, "form alone has a size of 9"),
        ({"preset": "tir-plus"}, "needs the default preset"),
        ({"guesses": ["a*t"]}, "does not go with guesses"),
        ({"intercept": False}, "does not go with intercept"),
    ],
)
def test_what_cannot_work_is_refused(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        quick(X, Y, **{"form": FORM} | options)


def test_a_constant_column_leaves_a_constant_part():
    y = 5 * np.exp(-0.8 * X.t)
    assert str(quick(X.assign(T=3.0), y, form=FORM, generations=3).best) == "5*exp(-t*0.8)"
    with pytest.warns(UserWarning, match="contradict the form"):
        quick(X, y, form="t*f(T)^2", generations=0)


@pytest.mark.parametrize(
    ("argument", "row"), [("log(x - 3)", 0), ("1/(x - 2)", 2), ("sqrt(4 - x)", 7)]
)
def test_an_argument_without_a_value_is_refused(argument, row):
    x = np.linspace(1, 5, 9)
    with pytest.raises(
        ValueError, match=rf"of the part f has no .* row {row}, where x = {x[row]:g};"
    ):
        quick({"x": x}, x**2, form=f"f({argument})")


@pytest.mark.parametrize("form", ["f(t) + h(t*p)", "f(t*p)*exp(g(T))"])
@brief_finish()
def test_idle_parts_leave_no_trace_in_the_formula(form):
    result = quick(X, X.t * X.p + noise(0.02, 120), form=form, generations=1, population=20)
    assert result.best.r2 > 0.999
    for formula in result.front[1:]:
        assert not re.search(r"[ *]0( |$)|exp\([01]\)", str(formula))
