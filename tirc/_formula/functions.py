"""The functions that a formula may hold, and their names in each language.

To add one, give it a row here, and a code and a row in the table of `_kernels/functions.pyx`.
"""

from typing import NamedTuple

from .._kernels.functions import CODES as CODES


class Function(NamedTuple):
    numpy: str
    c: str
    latex: str  # with the argument in place of #
    sympy: str


def _usual(name: str, latex: str | None = None) -> Function:
    numpy = name.replace("a", "arc", 1) if name.startswith("a") else name
    operator = latex or f"\\{numpy}"
    return Function(numpy, name, rf"{operator}\left(#\right)", name)


FUNCTIONS = {
    "tanh": _usual("tanh"),
    "sin": _usual("sin"),
    "cos": _usual("cos"),
    "log": _usual("log"),
    "exp": _usual("exp"),
    "sqrt": Function("sqrt", "sqrt", r"\sqrt{#}", "sqrt"),
    "atan": _usual("atan"),
    "tan": _usual("tan"),
    "abs": Function("abs", "fabs", r"\left|#\right|", "Abs"),
    "log10": _usual("log10", r"\log_{10}"),
    "asin": _usual("asin"),
    "acos": _usual("acos"),
    "sinh": _usual("sinh"),
    "cosh": _usual("cosh"),
    "asinh": _usual("asinh", r"\mathrm{arsinh}"),
    "acosh": _usual("acosh", r"\mathrm{arcosh}"),
    "atanh": _usual("atanh", r"\mathrm{artanh}"),
}
NAMES = {code: name for name, code in CODES.items()}
SPELLINGS = {"ln": "log"} | {
    spelling: name for name, function in FUNCTIONS.items() for spelling in (name, function.numpy)
}

TERM_FUNCTIONS = ("id", "tanh", "sin", "cos", "log", "exp", "sqrt")
OUTER_FUNCTIONS = ("id", "atan", "tan", "tanh", "log", "exp", "sqrt")
WIDE_FUNCTIONS = (*TERM_FUNCTIONS, "atan", "abs")
