"""The user's own functions, and the switch between two laws."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import sympy
from samples import noise, quick

import tirc
from tirc._data.dataset import Dataset
from tirc._expr.products import calls, from_expression
from tirc._fitting.snapping import sharpened
from tirc._results.formula import fit_of

X = pd.DataFrame(np.random.default_rng(0).uniform(0.5, 5, (150, 2)), columns=["x", "z"])
SOFTPLUS, HILL = "softplus(u) = log(1 + exp(u))", "act(u) = u^n/(K^n + u^n)"


@pytest.mark.parametrize(
    ("definition", "y", "text"),
    [
        (SOFTPLUS, 3 * np.log1p(np.exp(2 * X.x - 5)), "3*softplus(2*x - 5)"),
        (HILL, 4 * X.z / (1 + (1.5 / X.x) ** 2.3), "4*z*act(x, 2.3, 1.5)"),
        ("hyp(u, v) = sqrt(u^2 + v^2)", 2 * np.hypot(X.x, X.z), None),
    ],
)
def test_a_search_uses_a_definition_and_nothing_else_needs_it(definition, y, text, tmp_path):
    result = quick(X, y + noise(0.003, 150), functions=["id", definition], generations=25)
    pick, expected = result.best, result.predict(X)
    assert f"{pick:.2}" in ([text] if text else ["2*hyp(x, z)", "2*hyp(z, x)"])
    result.save(tmp_path / "result.json")
    exec(pick.to_python(), exported := {})
    for values in (
        tirc.load(tmp_path / "result.json").predict(X),
        pickle.loads(pickle.dumps(pick)).predict(X),
        exported["predict"](X),
        sympy.lambdify([*X], pick.to_sympy())(X.x, X.z),
    ):
        np.testing.assert_allclose(values, expected, 1e-12)
    np.testing.assert_allclose(
        tirc.fit(str(pick), X, y, functions=[definition]).predict(X), expected, 1e-4
    )
    assert f"where {definition[:3]}" in pick.summary()


def test_each_use_has_its_own_constants_and_a_definition_may_call_an_earlier_one():
    y = X.x**2 / (4 + X.x**2) + 2 * X.z / (3 + X.z) + noise(0.001, 150)
    law = tirc.fit("act(x) + twice(z)", X, y, functions=[HILL, "twice(v) = 2*act(v)"])
    typed = tirc.fit("x^n1/(K1^n1 + x^n1) + 2*z^n2/(K2^n2 + z^n2)", X, y)
    assert dict(law.constants) == pytest.approx(dict(typed.constants), 1e-5)
    assert dict(law.errors) == pytest.approx(dict(typed.errors), 1e-4)


def test_a_search_with_a_definition_resumes_and_obeys(tmp_path):
    options = {
        "functions": [SOFTPLUS, HILL],
        "monotonic": {"x": 1},
        "population": 30,
        "generations": 6,
    }
    quick(X, X.x**2, checkpoint=tmp_path / "run", **options | {"generations": 3})
    result = quick(X, X.x**2, checkpoint=tmp_path / "run", **options)
    assert result == quick(X, X.x**2, **options)
    assert (np.diff(result.predict(X.assign(z=2.0).sort_values("x"))) >= 0).all()


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ("f(u) = u*f(u)", "calls itself"),
        ("exp(u) = 2^u", "hides the built-in name exp"),
        ("hill(u) = u", "hides the built-in name hill"),
        ("f(u, v, w) = u*v*w", "one argument, or two"),
        ("f(u, v) = u", "does not use its argument v"),
        ("f(u) = g(u)", "'g' is no function"),
        ("f(u) = " + "+".join(f"k{i}*u^{i}" for i in range(8)), "at most 8"),
        ("f(u)", "must be like"),
    ],
)
def test_a_bad_definition_is_refused(definition, cause):
    with pytest.raises(ValueError, match=cause):
        quick(X, X.x, functions=[definition])


def test_calls_within_calls_are_bounded():
    with pytest.raises(ValueError, match="too long"):
        tirc.fit("a*" + "f(" * 40 + "x" + ")" * 40, X, X.x, functions=["f(u) = u*u + u"])


@pytest.mark.parametrize(
    ("columns", "y", "switch"),
    [
        (["x"], np.where(X.x < 2.7, 1 + 2 * X.x, 12 / X.x), "step(x - 2.7)"),
        (["x", "z"], np.where(X.x > X.z, 2 * X.x, X.z**2), "step(x - z)"),
    ],
)
def test_a_switch_between_two_laws_is_found(columns, y, switch):
    pick = tirc.evolve(X[columns], y + noise(0.02 * y.std(), 150), seed=0).best
    assert switch in f"{pick:.2}"
    assert np.std(pick.predict(X) - y) < 0.01 * y.std()
    assert len(pick.constants) <= 6  # two to spare


def test_two_jumps_are_two_steps():
    x = np.linspace(0.5, 5, 60)
    pick = tirc.evolve(x, 2.0 * (x > 1.5) - 3 * (x > 3.5) + noise(0.05, 60), seed=0).best
    assert {*re.findall(r"step\(.*?(\d\.\d)", f"{pick:.2}")} == {"1.5", "3.5"}


@pytest.mark.parametrize(("scatter", "function"), [(0.05, "step"), (1e-4, "tanh")])
def test_a_steep_sigmoid_is_a_step_unless_the_rows_show_its_rise(scatter, function):
    x = np.linspace(0, 4, 41)
    y = 3 + np.tanh(60 * (x - 2.05))
    terms = from_expression(fit_of(tirc.fit("a + b*tanh(60*x0 - c)", x, y)).expression)
    rows = Dataset(x[:, None], y + noise(scatter, 41), None)
    found = sharpened(terms, rows, [rows.box], lambda _: True)
    assert [call.function for _, _, call in calls(found)] == [function]
