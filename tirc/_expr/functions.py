"""One table lists the functions that a formula may hold, and their names in each language."""

from typing import NamedTuple

from .._kernels.functions import CODES as CODES


class Function(NamedTuple):
    """Spells a function in each language. # stands for the arguments; SymPy's is a name."""

    numpy: str
    c: str
    latex: str
    sympy: str
    arguments: int = 1


def _usual(name: str, latex: str | None = None) -> Function:
    """Spells a function whose name is the same everywhere, but for "arc" in place of "a"."""
    long = name.replace("a", "arc", 1) if name.startswith("a") else name
    operator = latex or f"\\{long}"
    return Function(f"np.{long}(#)", f"{name}(#)", rf"{operator}\left(#\right)", name)


FUNCTIONS = {
    "tanh": _usual("tanh"),
    "sin": _usual("sin"),
    "cos": _usual("cos"),
    "log": _usual("log"),
    "exp": _usual("exp"),
    "sqrt": Function("np.sqrt(#)", "sqrt(#)", r"\sqrt{#}", "sqrt"),
    "atan": _usual("atan"),
    "tan": _usual("tan"),
    "abs": Function("np.abs(#)", "fabs(#)", r"\left|#\right|", "Abs"),
    "log10": _usual("log10", r"\log_{10}"),
    "asin": _usual("asin"),
    "acos": _usual("acos"),
    "sinh": _usual("sinh"),
    "cosh": _usual("cosh"),
    "asinh": _usual("asinh", r"\mathrm{arsinh}"),
    "acosh": _usual("acosh", r"\mathrm{arcosh}"),
    "atanh": _usual("atanh", r"\mathrm{artanh}"),
    "erf": _usual("erf", r"\mathrm{erf}")._replace(numpy="np.vectorize(math.erf, 'd')(#)"),
    "step": Function(
        "np.heaviside(#, 1.0)", "(double)(# >= 0)", r"\Theta\left(#\right)", "Heaviside"
    ),
    "min": Function("np.minimum(#)", "fmin(#)", r"\min\left(#\right)", "Min", 2),
    "max": Function("np.maximum(#)", "fmax(#)", r"\max\left(#\right)", "Max", 2),
}
CHOICES = ("min", "max")
NAMES = {code: name for name, code in CODES.items()}
SPELLINGS = (
    {name: name for name in FUNCTIONS}
    | {f"arc{name[1:]}": name for name in FUNCTIONS if name.startswith("a") and name != "abs"}
    | {"ln": "log", "minimum": "min", "maximum": "max"}
)
# Without a bracket after them, these are ordinary names.
UNRESERVED = ("erf", "step", "min", "max", "minimum", "maximum")

TERM_FUNCTIONS = ("id", "tanh", "sin", "cos", "log", "exp", "sqrt")
OUTER_FUNCTIONS = ("id", "atan", "tan", "tanh", "log", "exp", "sqrt")
WIDE_FUNCTIONS = (*TERM_FUNCTIONS, "atan", "abs", *CHOICES, "step")
