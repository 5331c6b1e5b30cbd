"""A tree as Python, C or SymPy. Its constants are numbers by now, and names never become code."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from .functions import FUNCTIONS
from .notation import Notation
from .tree import Node, indices


class _Code(Notation):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__([_identifier(column, name) for column, name in enumerate(names)])

    def number(self, value: float) -> str:
        return repr(value)


class _Python(_Code):
    def call(self, function: str, argument: str) -> str:
        return f"np.{FUNCTIONS[function].numpy}({argument})"


class _C(_Code):
    def call(self, function: str, argument: str) -> str:
        return f"{FUNCTIONS[function].c}({argument})"

    def power(self, base: Node, exponent: Node) -> str:
        return f"pow({self.write(base)}, {self.exponent(exponent)})"


def _identifier(column: int, name: str) -> str:
    """The index in front keeps it apart from other names, keywords and macros."""
    readable = re.sub("[^A-Za-z0-9]+", "_", name).strip("_")[:40]
    return f"x{column}" if readable in ("", f"x{column}") else f"x{column}_{readable}"


def to_python(tree: Node, names: Sequence[str]) -> str:
    notation, used = _Python(names), sorted(indices(tree, "column"))
    value = notation.write(tree)
    lines = [
        "X = np.asarray(X, dtype=float)",
        "X = X[:, None] if X.ndim == 1 else X",
        *(f"{notation.symbols['column'][i]} = X[:, {i}]  # {names[i]!r}" for i in used),
        f"return {value}" if used else f"return np.full(len(X), {value})",
    ]
    return "import numpy as np\n\n\ndef predict(X):\n" + _indented(lines)


def to_c(tree: Node, names: Sequence[str]) -> str:
    notation = _C(names)
    variables = [
        f"const double {notation.symbols['column'][i]} = x[{i}]; /* {_c_comment(names[i])} */"
        for i in sorted(indices(tree, "column"))
    ]
    lines = [*(variables or ["(void)x;"]), f"return {notation.write(tree)};"]
    return "#include <math.h>\n\ndouble predict(const double *x)\n{\n" + _indented(lines) + "}\n"


def _indented(lines: Sequence[str]) -> str:
    return "".join(f"    {line}\n" for line in lines)


def _c_comment(name: str) -> str:
    """On one line, and with nothing that ends a comment, opens one or forms a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", r"\\", json.dumps(name))


def to_sympy(tree: Node, names: Sequence[str]) -> Any:
    try:
        import sympy
    except ImportError as error:
        raise ImportError("to_sympy needs SymPy: pip install sympy") from error

    def convert(node: Node) -> Any:
        children = [convert(child) for child in node.children]
        match node.kind:
            case "column":
                return sympy.Symbol(names[node.index])
            case "number" if node.value == math.pi:
                return sympy.pi
            case "number":
                is_whole = node.value % 1 == 0 and node.value <= 100
                return sympy.Integer(node.index) if is_whole else sympy.Float(node.value, 17)
            case "negative":
                return -children[0]
            case "sum":
                return sympy.Add(*children)
            case "product":
                return sympy.Mul(*children)
            case "quotient":
                return children[0] / children[1]
            case "power":
                return sympy.Pow(*children, evaluate=node.children[0].kind == "column")
            case "log10":
                return sympy.log(children[0], evaluate=False) / sympy.log(10)
        # Unevaluated, or SymPy would split exp(800 - x) into factors that overflow.
        return getattr(sympy, FUNCTIONS[node.kind].sympy)(children[0], evaluate=False)

    return convert(tree)
