"""Text that could mean two things, or that was written for another program."""

import warnings

import numpy as np
import pytest
from samples import noise, quick

import tirc
from tirc._expr.parsing import parse

X = np.linspace(0.5, 10, 30)
Y = 3 * np.exp(-X / 2) + noise(0.01, 30)
LOGISTIC = 5 / (1 + np.exp(-1.2 * (X - 4)))
x = np.arange(1.0, 21)
LINE_X, WIGGLE = {"x": x}, np.sin(7 * x)
LINE_Y = 5 + 2 * x + 0.1 * WIGGLE


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("middle", ["x0", "x1", "m"])
def test_x_is_a_bare_arrays_column(middle):
    law = tirc.fit(f"L/(1 + exp(-k*(x - {middle})))", X, LOGISTIC)
    assert dict(law.constants) == pytest.approx({"L": 5, "k": 1.2, middle: 4})


def test_a_guess_is_read_as_in_fit():
    best = quick(X, 3 * np.exp(-np.abs(X - 4)), guesses=["A*e^(-abs(x - x0))"], generations=0).best
    assert best.predict([4, 20]) == pytest.approx([3, 3 * np.exp(-16)])
    with pytest.raises(ValueError, match=r"b\*x"):
        quick({"x": X}, Y, guesses=["a*exp(-k*x) + bx"])


def test_a_guess_may_not_use_a_category_as_a_number():
    with pytest.raises(ValueError, match=r"a\[site\].*`site\[b\]`"):
        quick({"x": X, "site": ["a", "b"] * 15}, Y, guesses=["a*x + b*site"])


@pytest.mark.parametrize(
    ("text", "columns", "advice"),
    [
        ("a*exp(-k*x) + bx", "x", r"b\*x"),
        ("A*exp(-kt)", "t", r"k\*t"),
        ("ax/(b + x)", "x", r"a\*x"),
        ("b0 + b1dose + b2*dose^2", "dose", r"b1\*dose"),
        ("a*x + b*xz", "x z", r"x\*z"),
        ("a*x + b*x2", "x", r"x\^2"),
        ("a*x + logx", "x", r"log\(x\)"),
        ("a*temp + x", "x Temp", "for Temp"),
        ("x + Tmep^a", "x Temp", "for Temp"),
        ("a*temp + x", "x temperature", "for temperature"),
        ("V*dose/(K + dsoe)", "dose", "for dose"),
        ("a*x*exp(-k*T)", "x t", "for t"),
        ("a*air_flow + x", "x Air.Flow", "for `Air.Flow`"),
        ("a*x1 + b*x2", "x0 x1", "x0 to x1"),
        ("Pi*exp(-k*x)", "x", "write pi"),
        ("x^n/(e^n + x^n)", "x", "Euler"),
        ("e*e^x", "x", "Euler"),
        ("a*E^x", "x", "Euler"),
    ],
)
def test_a_likely_slip_is_refused_with_both_readings(text, columns, advice):
    with pytest.raises(ValueError, match=f"{advice}.*a constant.*start") as caught:
        parse(text, columns.split())
    name = str(caught.value).split("'")[1]
    assert name in parse(text, columns.split(), {name}).constants


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("Vmax*S/(Km + S)", "S m x tmax"),
        ("A*exp(-(x - x0)/tau) + k0 + T0*T", "x T u"),
        ("k0*a*exp(-Ea/T)/(1 + exp(Tm - m))", "a T m"),
        ("1/(1 + (dose/dose50)^n) + dose_0", "dose"),
        ("D*exp(-k*d)", "d"),
        ("Dose*exp(-k*dose)", "dose"),
        ("(x/e)^b + E*x", "x"),
        ("bx*x + bz*z + V*x/(Kx + x)", "x z"),
        ("c0 + c1*x", "x C0 c_1"),
        ("intercept + rate*x", "x interest date"),
        ("siteA*`site[A]`", "site site[A] site[B]"),
    ],
)
def test_ordinary_constants_are_not_refused(text, columns):
    assert parse(text, columns.split()).constants


@pytest.mark.parametrize("text", tirc.curves.values())
def test_no_curves_constant_is_refused(text):
    assert parse(text, ["x", "S", "model", "t", "u", "share", "N"]).constants


@pytest.mark.parametrize(
    "options", [{"start": {"e": 2}}, {"bounds": {"e": (1, 9)}}, {"start": {"e[a]": 2}}]
)
def test_a_listed_name_is_a_constant(options):
    law = tirc.fit("3*e^(-x)", {"x": X}, Y, groups=["a", "b"] * 15, **options)
    assert law.constants["e[b]"] == pytest.approx(np.exp(0.5), 0.01)
    assert tirc.fit("PI*x", {"x": X}, 2 * X, start={"PI": 1}).constants["PI"] == pytest.approx(2)


@pytest.mark.parametrize("name", ["Air.Flow", "Air-Flow", "Air Flow", "Flow (l/s)", "lot#", "2θ"])
def test_an_odd_name_needs_its_backticks(name):
    with pytest.raises(ValueError, match="put this name in backticks"):
        tirc.fit(f"a*{name} + b", {name: X}, Y)
    assert tirc.fit(f"a*`{name}`", {name: X}, 2 * X).constants["a"] == pytest.approx(2)


@pytest.mark.parametrize("name", ["si`te", "si\nte", 'it\'s\t"a"', "a\\b", "no#"])
def test_a_category_of_any_name_reads_back(name):
    data = {"x": X, name: ["a\n", "b`"] * 15}
    y = X + 20 * (np.arange(30) % 2)
    assert tirc.fit(str(quick(data, y).best), data, y).r2 == pytest.approx(1)


def test_a_symbol_in_brackets_is_no_option_of_a_line_break():
    law, symbols = tirc.fit("k*x + E0", {"x": X}, 2 * X + Y), {"E0": "[E]_0", "k": "$k_2$"}
    assert r"\\ {[E]_0} &" in law.summary().to_latex(symbols)
    assert law.to_latex(symbols=symbols) == r"k_2 \, x + [E]_0"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("a*2*π*x", "a*2*pi*x"),
        ("a*2*PI*x", "a*2*pi*x"),
        ("A*e^(-k*x)", "A*exp(-k*x)"),
        ("A*np.e**(-k*x)", "A*exp(-k*x)"),
        ("a*x/(2.5 + x)  # a[`b] = 20, a[c] = -26", "a*x/(2.5 + x)"),
        ("a*x  # the slope\n + b  # the intercept", "a*x + b"),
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


@pytest.mark.parametrize("left", ["log(y) =", "Ln( y ) ~", "sqrt(y)=", "log2(y) ="])
def test_a_function_on_the_left_side_is_refused(left):
    with pytest.raises(ValueError, match="right side alone"):
        tirc.fit(f"{left} a + b*x", LINE_X, LINE_Y)
    assert tirc.fit("f(x) = a + b*x", LINE_X, LINE_Y) == tirc.fit("log = a + b*x", LINE_X, LINE_Y)
