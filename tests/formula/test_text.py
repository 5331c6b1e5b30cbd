"""Formulas as text: reading, printing, derivatives and sizes."""

import contextlib

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import enzyme, quick, rough

import tirc
from tirc._expr.evaluation import evaluate, evaluate_with_gradient, linear_constants
from tirc._expr.functions import FUNCTIONS, NAMES
from tirc._expr.parsing import parse
from tirc._expr.printing import to_text
from tirc._expr.tir import as_tir
from tirc._expr.tree import Expression

COLUMNS = ["x", "z"]
X = np.random.default_rng(0).uniform(0.2, 0.9, (30, 2))
pytestmark = pytest.mark.filterwarnings("ignore:.*(cannot determine|stopped short)")


@given(oracles.texts(FUNCTIONS))
def test_print_parse_and_print_again_gives_the_same(text):
    tree, constants = parse(text, COLUMNS)
    printed = to_text(tree, COLUMNS, constants)
    assert parse(printed, COLUMNS) == (tree, constants)


@given(oracles.texts(FUNCTIONS))
def test_values_and_derivatives_agree_with_numpy(text):
    tree, names = parse(text, COLUMNS)
    constants = dict(zip(names, [0.7, 1.3, 0.4], strict=False))
    found, gradient = evaluate_with_gradient(Expression(tree, tuple(constants.values())), X)
    expected = oracles.text_value(text, X, constants)
    tame = oracles.is_tame(text, X, constants)
    np.testing.assert_allclose(found[tame], expected[tame], rtol=1e-7, atol=1e-9)
    for row, name in zip(gradient, names, strict=True):
        coarse, fine = (oracles.text_slope(text, X, constants, name, h) for h in (1e-4, 1e-6))
        smooth = tame & np.isclose(coarse, fine, rtol=1e-5, atol=1e-8)
        np.testing.assert_allclose(row[smooth], fine[smooth], rtol=1e-4, atol=1e-5)


@given(oracles.texts(["exp", "sin"]))
def test_the_formula_is_linear_in_the_constants_that_are_called_so(text):
    tree, names = parse(text, COLUMNS)
    step = [0.1 * (linear_constants(tree) >> i & 1) for i in range(len(names))]
    a, b, c = (evaluate(Expression(tree, tuple(0.7 + k * np.array(step))), X) for k in range(3))
    tame = np.abs(a) + np.abs(b) + np.abs(c) < 1e6
    np.testing.assert_allclose(a[tame] + c[tame], 2 * b[tame], atol=1e-7)


@given(st.text(max_size=30) | st.text("xab1e.()*/^+-=` ,[]_expé²\n\0", max_size=30))
def test_no_text_does_worse_than_a_value_error(text):
    with contextlib.suppress(ValueError):
        assert to_text(parse(text, COLUMNS).tree, COLUMNS, "c" * 30)


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("y = a*x^2 + b", "a*x**2 + b"),
        ("-x^2/ln(z)\n + arctan(pi*x)", "-x**2/log(z) + atan(pi*x)"),
        ("lambda*µ - (x - 1e-3)", "lambda*µ - (x - 0.001)"),
        ("`x`*(1/z)**-2", "x*(1/z)**(-2)"),
    ],
)
def test_spellings(text, printed):
    tree, constants = parse(text, COLUMNS)
    assert to_text(tree, COLUMNS, constants) == printed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a*x +", "character 6: a value is missing"),
        ("a*(x + b", r"character 3: '\(' was never closed"),
        ("2x", "character 2: an operator such as \\* is missing"),
        ("a(x + 1)", "character 1: 'a' is no function"),
        ("min(x)", "character 1: min takes two arguments"),
        ("a*`temp C`", "character 3: `temp C` is no column"),
        ("exp + 1", "exp needs an argument"),
        ("exp()", "a value is missing"),
        ("x.real", "character 2: '.' has no meaning"),
        ("__import__('os')", "character 12"),
        ("1e999*x", "too large"),
        (" ", "empty"),
        ("x+" * 50_001 + "x", "at most 100,000 characters"),
        ("x+" * 49_000 + "x", "too many terms"),
        ("sin(" * 51 + "x" + ")" * 51, "at most 50 levels"),
        ("(" * 300 + "x" + ")" * 300, "at most 50 levels"),
        ("-" * 90_000 + "x", "too deeply"),
        ("+".join(f"c{i}*x" for i in range(1001)), "at most 1,000 values"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_text_is_pointed_at(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text, COLUMNS)


@pytest.mark.parametrize("preset", ["default", "tirmoo"])
@pytest.mark.parametrize("data", [enzyme(), rough()], ids=["enzyme", "rough"])
def test_every_printed_model_reads_back_with_its_size(preset, data):
    names = ["a b", "pi", "exp", "`\n", "x0"][: data[0].shape[1]]
    for model in quick(*data, preset=preset, generations=60, feature_names=names).front:
        again = tirc.fit(str(model), *data, feature_names=names)
        assert (str(again), again.size) == (str(model), model.size)
        assert again.r2 == pytest.approx(model.r2, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("V*x/(K + x)", "x/(1 + x)"),
        ("a*x*(b + z**2)/x**3", "1/x**2 + z**2/x**2"),
        ("A*exp(-E/x)", "exp(1/x)"),
        ("x*sin(z)", "sin(z)/(1 + 1/x)"),
        ("a*x**1.5 + log(z/x)", "sqrt(x**3) + log(z/x)"),
        ("a*exp(-b*x) + c", None),
        ("x**a", None),
        ("sin(x)*sin(z)", None),
    ],
)
def test_the_tir_form_is_recognised(text, expected):
    tree, names = parse(text, COLUMNS)
    tir = as_tir(given := Expression(tree, (1.3, 0.7, 2.1)[: len(names)]))
    if tir:
        rows = np.random.default_rng(0).uniform(1, 2, (20, len(COLUMNS)))
        np.testing.assert_allclose(evaluate(tir.expression, rows), evaluate(given, rows))
        p, q = ([tirc.Term(NAMES[f], dict(k)) for f, k in side] for side in (tir.p, tir.q))
        tir = str(tirc.Model(p, q, tir.g, feature_names=COLUMNS))
    assert tir == expected


def test_only_the_non_linear_constants_are_limited_to_a_hundred():
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=(400, 300)), rng.normal(size=300)
    fit = tirc.fit(" + ".join(f"b{i}*x{i}" for i in range(300)), X, X @ slopes)
    assert [*fit.constants.values()] == pytest.approx(slopes)
    with pytest.raises(ValueError, match="101 constants enter the formula non-linearly"):
        tirc.fit(" + ".join(f"exp(b{i}*x{i})" for i in range(101)), X, X @ slopes)
