"""A formula in LaTeX, using only what both plain LaTeX and MathJax know."""

import unicodedata
from collections.abc import Mapping, Sequence

from .._data.inputs import default_names
from .functions import FUNCTIONS
from .notation import Notation
from .tree import Node

_ESCAPES = {
    **{sign: "\\" + sign for sign in "_%#&${} "},
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
}
_GREEK = {
    unicodedata.lookup(f"GREEK {case} LETTER {name.replace('mbda', 'mda')}"): f"{{\\{name}}}"
    for case, names in {
        "SMALL": "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi "
        "rho sigma tau upsilon phi chi psi omega",
        "CAPITAL": "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega",
    }.items()
    for name in names.split()
}


class _Latex(Notation):
    pi = r"\pi"

    def number(self, value: float) -> str:
        digits, _, exponent = super().number(value).partition("e")
        return rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else digits

    def group(self, text: str) -> str:
        return rf"\left({text}\right)"

    def call(self, function: str, argument: str) -> str:
        return FUNCTIONS[function].latex.replace("#", argument)

    def product(self, factors: Sequence[Node]) -> str:
        first, *rest = (self.write(factor, ["sum"]) for factor in factors)
        return first + "".join(
            (r" \cdot " if text[:1].isdigit() else r" \, ") + text for text in rest
        )

    def quotient(self, above: Node, below: Node) -> str:
        return rf"\frac{{{self.write(above)}}}{{{self.write(below)}}}"

    def power(self, base: Node, exponent: Node) -> str:
        text = self.operand(base)
        has_exponent = not base.children and any(mark in text for mark in "^'")
        return f"{self.group(text) if has_exponent else text}^{{{self.write(exponent)}}}"


def to_latex(
    tree: Node, columns: Sequence[str], constants: Sequence[str], symbols: Mapping[str, str]
) -> str:
    """`symbols` has the user's own LaTeX for some of the names."""
    if tuple(columns) == default_names(len(columns)):
        symbols = {name: f"x_{{{i}}}" for i, name in enumerate(columns)} | dict(symbols)
    spelled = ([symbols.get(n) or latex_symbol(n) for n in names] for names in (columns, constants))
    return _Latex(*spelled).write(tree)


def latex_symbol(name: str) -> str:
    if len(name) == 1 and name.isascii() and name.isalpha():
        return name
    text = rf"\mathrm{{{''.join(map(_character, name))}}}"
    # Brackets keep a name such as "2" or "a-b" from reading as mathematics.
    return text if name.replace(" ", "_").isidentifier() else f"[{text}]"


def _character(sign: str) -> str:
    if not sign.isprintable():
        return _ESCAPES[" "]
    if sign.isascii():
        return sign if sign.isalnum() else _ESCAPES.get(sign, f"{{{sign}}}")
    return _GREEK.get(unicodedata.normalize("NFKC", sign), rf"\mbox{{{sign}}}")
