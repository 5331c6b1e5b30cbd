"""A formula as Python, C or SymPy. Column names never become code."""

import json
import re
from collections.abc import Sequence
from typing import Any

from .notation import Notation
from .tir import Term, Tir, in_lowest_terms, used_columns


class _Code(Notation):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__([_identifier(column, name) for column, name in enumerate(names)])

    def number(self, value: float) -> str:
        return repr(value)


class _Python(_Code):
    def call(self, function: str, argument: str) -> str:
        return f"np.{'arctan' if function == 'atan' else function}({argument})"


class _C(_Code):
    def power(self, symbol: str, exponent: int) -> str:
        return f"pow({symbol}, {exponent})"


def _identifier(column: int, name: str) -> str:
    """The index in front keeps it apart from other names, keywords and macros."""
    readable = re.sub("[^A-Za-z0-9]+", "_", name).strip("_")[:40]
    return f"x{column}" if readable in ("", f"x{column}") else f"x{column}_{readable}"


def to_python(formula: Tir, names: Sequence[str]) -> str:
    notation, used = _Python(names), used_columns(formula)
    value = notation.formula(formula)
    lines = [
        "X = np.asarray(X, dtype=float)",
        "X = X[:, None] if X.ndim == 1 else X",
        *(f"{notation.symbols[i]} = X[:, {i}]  # {names[i]!r}" for i in used),
        f"return {value}" if used else f"return np.full(len(X), {value})",
    ]
    return "import numpy as np\n\n\ndef predict(X):\n" + _indented(lines)


def to_c(formula: Tir, names: Sequence[str]) -> str:
    notation = _C(names)
    variables = [
        f"const double {notation.symbols[i]} = x[{i}]; /* {_c_comment(names[i])} */"
        for i in used_columns(formula)
    ]
    lines = [*(variables or ["(void)x;"]), f"return {notation.formula(formula)};"]
    return "#include <math.h>\n\ndouble predict(const double *x)\n{\n" + _indented(lines) + "}\n"


def _indented(lines: Sequence[str]) -> str:
    return "".join(f"    {line}\n" for line in lines)


def _c_comment(name: str) -> str:
    """On one line, and with nothing that ends a comment, opens one or forms a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", r"\\", json.dumps(name))


def to_sympy(formula: Tir, names: Sequence[str]) -> Any:
    try:
        import sympy
    except ImportError as error:
        raise ImportError("to_sympy needs SymPy: pip install sympy") from error

    def call(function: str, argument: Any) -> Any:
        # Unevaluated, or SymPy would split exp(800 - x) into factors that overflow.
        return argument if function == "id" else getattr(sympy, function)(argument, evaluate=False)

    def total(constant: Any, terms: Sequence[Term]) -> Any:
        products = (
            sympy.Mul(*(sympy.Symbol(names[i]) ** k for i, k in term.exponents.items()))
            for term in terms
        )
        parts = (
            sympy.Float(term.weight, 17) * call(term.function, product)
            for term, product in zip(terms, products, strict=True)
        )
        return sympy.Add(constant, *parts)

    formula, constant = in_lowest_terms(formula)
    above = total(sympy.Float(formula.intercept, 17) if formula.intercept else 0, formula.p)
    return call(formula.g, above / total(int(constant), formula.q))
