"""Every way of writing a formula says what `predict` computes."""

import ctypes
import re
import shutil
import warnings

import numpy as np
import oracles
import pandas as pd
import pytest
import sympy
from samples import SHARED, enzyme, quick, rough, run

from tirc import Model, Term, fit
from tirc._expr.functions import FUNCTIONS, OUTER_FUNCTIONS, TERM_FUNCTIONS

NAMES = [
    "E", "I", "S", "N", "lambda", "temp C", "temp_C", "x1", "x10", "µ", "a_b%", "*/ x",
    '"; import os', 7, "np", "X", "x", "a\nb\\", "??/", "<script>", "é^~$#&{}", "", "/*",
    "CO₂", "ħ", "температура", "温度", "°C",
]  # fmt: skip
AWKWARD = Model([Term("id", {i: 2}, i + 1) for i in range(len(NAMES))], feature_names=NAMES)
X_AWKWARD = np.random.default_rng(0).uniform(0.5, 2, (9, len(NAMES)))


def by_hand():
    p = [Term(f, {0: 2, 1: -1, 2: -2}, (-0.01) ** (i + 1)) for i, f in enumerate(TERM_FUNCTIONS)]
    q = [Term("id", {2: -1}, 0.3), Term("cos", {1: 1}, -0.1)]
    angles = X_AWKWARD[:, 0] * np.sin(X_AWKWARD[:, 1])
    return [
        *(Model(p, q, g, 1.0) for g in OUTER_FUNCTIONS),
        Model([Term("id", {0: -1}, -1)], q),
        Model([], q, intercept=-2.0),
        Model([], intercept=2.5),
        Model([], g="exp"),
        Model([Term("id", {0: 1}, 1e-3)], g="exp", intercept=0.5),
        Model([Term("sin", {1: 1})], [Term("id", {0: -1})]).refit(X_AWKWARD, angles),
        Model([Term("sin", {1: 1})], [Term("id", {0: -1})]).refit(
            X_AWKWARD, angles - X_AWKWARD[:, 0]
        ),
        Model(p[:1], [Term("cos", {1: -1}), Term("id", {0: 1})]).refit(
            X_AWKWARD, 1 / (2 * np.cos(1 / X_AWKWARD[:, 1]) + X_AWKWARD[:, 0])
        ),
        fit("a*x0**b - (x1 - pi)**2/(x2/x1)**-1.5 + 2**-x0", X_AWKWARD, angles),
        *(
            fit(
                f"a*{f}({1 + (f == 'acosh')} - x0/4{', x1/2' * (own.arguments - 1)})",
                X_AWKWARD,
                angles,
            )
            for f, own in FUNCTIONS.items()
        ),
        AWKWARD,
    ]


@pytest.fixture(scope="module", params=["by hand", "enzyme", "enzyme × 1e5", "rough"])
def case(request):
    if request.param == "by hand":
        return [(m, X_AWKWARD) for m in by_hand()]
    X, y = rough() if request.param == "rough" else enzyme()
    X = X * 1e5 if "1e5" in request.param else X
    return [(model, X) for model in quick(X, y, generations=100).front]


def assert_predicts(values, model, X, tolerance=1e-10):
    expected = model.predict(X)
    assert np.shape(values) == (len(X),)
    np.testing.assert_allclose(values, expected, atol=tolerance * np.abs(expected).max(), rtol=0)


def test_python(case):
    for model, X in case:
        namespace = {}
        exec(model.to_python(), namespace)
        assert_predicts(namespace["predict"](X), model, X)


def test_c(case, tmp_path):
    sources = (
        f"#define predict predict{i}\n{model.to_c()}#undef predict\n"
        for i, (model, _) in enumerate(case)
    )
    (tmp_path / "models.c").write_text("".join(sources))
    flags = "-std=c99 -Wall -Wextra -pedantic -Werror models.c -o models.so -lm"
    run(["cc", *SHARED, *flags.split()], cwd=tmp_path)
    library = ctypes.CDLL(str(tmp_path / "models.so"))
    for i, (model, X) in enumerate(case):
        predict = getattr(library, f"predict{i}")
        predict.restype, predict.argtypes = ctypes.c_double, [np.ctypeslib.ndpointer(float)]
        assert_predicts([predict(row) for row in X], model, X)


def test_sympy(case):
    for model, X in case:
        symbols = [sympy.Symbol(name) for name in model.feature_names or ["x0", "x1", "x2"]]
        expression = model.to_sympy()
        assert expression.free_symbols <= set(symbols)
        values = [float(expression.xreplace(dict(zip(symbols, r, strict=False)))) for r in X[:5]]
        assert_predicts(values, model, X[:5])


def test_text(case):
    for model, X in case:
        text = str(model)
        assert not re.search(r"\b0\.000|id\(|\*\*1(?![\d.])|\+ -|/\(1\)|(?<![\w.])1\*|e\+100", text)
        if model is not AWKWARD:
            variables = {f"x{i}": column for i, column in enumerate(X.T)}
            values = eval(text, oracles.MATHS | variables) + np.zeros(len(X))
            assert_predicts(values, model, X, tolerance=1e-3)


@pytest.mark.parametrize(
    ("model", "text", "latex"),
    [
        (
            Model([Term("id", {0: 2, 1: -1}, 2)], intercept=-1),
            "2*x0**2/x1 - 1",
            r"\frac{2 \, x_{0}^{2}}{x_{1}} - 1",
        ),
        (
            Model([Term("sin", {0: -1, 1: -1}, -1.5e-7)], intercept=3),
            "3 - 1.5e-07*sin(1/(x0*x1))",
            r"3 - 1.5 \cdot 10^{-7} \, \sin\left(\frac{1}{x_{0} \, x_{1}}\right)",
        ),
        (
            Model(
                [Term("id", {0: 1})], [Term("id", {1: 1}, -1)], "sqrt", feature_names=["µ", "a b"]
            ),
            "sqrt(µ/(1 - `a b`))",
            r"\sqrt{\frac{\mathrm{{\mu}}}{1 - \mathrm{a\ b}}}",
        ),
        (Model([]), "0", "0"),
    ],
)
def test_formulas_read_as_a_person_would_write_them(model, text, latex):
    assert (str(model), model.to_latex()) == (text, latex)
    assert latex in model._repr_latex_()


def test_at_a_zero_all_forms_agree():
    X = np.random.default_rng(0).uniform(1, 2, (30, 2))
    for k, expected in ((1, np.inf), (-1, 0)):
        model = Model([Term("sin", {1: 1})], [Term("id", {0: k})]).refit(
            X, np.sin(X[:, 1]) / X[:, 0] ** k
        )
        exec(model.to_python(), namespace := {})
        with np.errstate(all="ignore"), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            assert [*model.predict([[0, 1]]), *namespace["predict"]([[0, 1]])] == [expected] * 2
        assert sum(each.category is RuntimeWarning for each in caught) == (k == 1)
    assert str(Model([Term("id", {1: 1})], [Term("id", {0: 1}, 1e100)])) == "x1/(1 + 1e+100*x0)"


def test_names_stay_text():
    assert {s.name for s in AWKWARD.to_sympy().free_symbols} == set(map(str, NAMES))
    assert "\n" not in str(AWKWARD)
    frame = pd.DataFrame({"<script>": X_AWKWARD[:, 0]})
    page = quick(frame, 2 * X_AWKWARD[:, 0])._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page + AWKWARD._repr_latex_()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_typesets(tmp_path):
    body = "".join(f"\\[{model.to_latex()}\\]\n" for model in by_hand())
    page = f"\\documentclass{{article}}\\begin{{document}}\n{body}\\end{{document}}"
    (tmp_path / "page.tex").write_text(page, encoding="utf-8")
    run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "page.tex"], cwd=tmp_path)
    assert (tmp_path / "page.pdf").exists()


def test_sympy_never_simplifies(monkeypatch):
    for owner in (sympy, sympy.Basic, sympy.Expr):
        monkeypatch.setattr(owner, "simplify", None)
    terms = [Term(TERM_FUNCTIONS[i % 7], {i: 2, i + 1: -1}, i + 0.5) for i in range(15)]
    assert len(Model(terms[:8], terms[8:], "exp", 800).to_sympy().free_symbols) == 16
