"""A formula in LaTeX, using only what both plain LaTeX and MathJax know."""

import unicodedata
from collections.abc import Sequence

from .._data.inputs import default_names
from .notation import Notation
from .tir import Tir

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
    times = r" \, "

    def number(self, value: float) -> str:
        digits, _, exponent = super().number(value).partition("e")
        return rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else digits

    def power(self, symbol: str, exponent: int) -> str:
        return f"{symbol}^{{{exponent}}}"

    def call(self, function: str, argument: str) -> str:
        if function == "sqrt":
            return rf"\sqrt{{{argument}}}"
        return rf"\{'arctan' if function == 'atan' else function}\left({argument}\right)"

    def group(self, text: str) -> str:
        return rf"\left({text}\right)"

    def fraction(self, above: str, below: str, group_above: bool, group_below: bool) -> str:
        return rf"\frac{{{above}}}{{{below}}}"


def to_latex(formula: Tir, names: Sequence[str]) -> str:
    if tuple(names) == default_names(len(names)):
        return _Latex([f"x_{{{i}}}" for i in range(len(names))]).formula(formula)
    return _Latex([_symbol(name) for name in names]).formula(formula)


def _symbol(name: str) -> str:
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
