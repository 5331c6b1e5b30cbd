"""Text that could mean two things, or that was written for another program."""

import warnings

import numpy as np
import pytest
from samples import noise

import tirc

X = np.linspace(0.5, 10, 30)
Y = 3 * np.exp(-X / 2) + noise(0.01, 30)
LOGISTIC = 5 / (1 + np.exp(-1.2 * (X - 4)))


def test_x0_is_a_bare_arrays_column_and_the_user_is_told():
    with pytest.warns(UserWarning, match="x0.* column"):
        law = tirc.fit("L/(1 + exp(-k*(x - x0)))", X, LOGISTIC)
    assert dict(law.constants) == pytest.approx({"L": 5, "k": -1.2, "x": 4})


@pytest.mark.filterwarnings("error")
def test_without_x0_the_column_is_x():
    law = tirc.fit("L/(1 + exp(-k*(x - m)))", X, LOGISTIC)
    assert dict(law.constants) == pytest.approx({"L": 5, "k": 1.2, "m": 4})


@pytest.mark.parametrize(
    ("text", "constant", "advice"),
    [("a*e^(-x/2)", "e", r"exp\("), ("PI*x", "PI", "pi"), ("a*exp(-k*x) + bx", "bx", r"b\*x")],
)
def test_a_likely_slip_keeps_its_meaning_with_a_warning(text, constant, advice):
    with pytest.warns(UserWarning, match=advice):
        assert constant in tirc.fit(text, {"x": X}, Y).constants


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("a*2*π*x", "a*2*pi*x"),
        ("b·x", "b*x"),
        ("a*np.exp(-k*x)", "a*exp(-k*x)"),
        ("y ~ a*exp(-k*x)", "a*exp(-k*x)"),
        ("f(x) = a*exp(-k*x)", "a*exp(-k*x)"),
        ("a.*exp(-k.*x)", "a*exp(-k*x)"),
        ("a*EXP(-k*x)", "a*exp(-k*x)"),
        ("a*exp(−k*x)", "a*exp(-k*x)"),
        ("a*exp(-k*x²)", "a*exp(-k*x^2)"),
    ],
)
def test_other_notations_are_read_as_meant(text, meant):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the formula fits worse")
        assert tirc.fit(text, {"x": X}, Y) == tirc.fit(meant, {"x": X}, Y)


def test_new_names_are_functions_only_before_a_bracket():
    law = tirc.fit("min + (max - min)/(1 + exp(-hill*(x - step)))", {"x": X}, LOGISTIC)
    assert list(law.constants) == ["min", "max", "hill", "step"]


def test_sympy_keeps_a_far_origin():
    import sympy

    t = 1_700_000_000 + X
    law = tirc.fit("a*exp(-k*(t - 1700000000))", {"t": t}, Y)
    np.testing.assert_allclose(sympy.lambdify("t", law.to_sympy())(t), law.predict(t), rtol=1e-9)
