"""Writes a tree as text, or as LaTeX that both pdflatex and MathJax know."""

import math
import re
import sys
import unicodedata
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from .._data.frames import default_names
from .._data.labels import PAIRED
from .definitions import is_defined, name_of
from .functions import FUNCTIONS
from .tree import Node, indices, number_in, parts, tables, unsigned

INDENT = "    "
MOST_SHOWN = 4  # rivals or correlations, in a printout
_SPELLED = {"±": "+/-", "χ": "chi"}
_SUMS = ("sum", "negative")
_PRODUCTS = (*_SUMS, "product", "quotient")
_ESCAPES = {
    **{sign: "\\" + sign for sign in "_%#&${} "},
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
}
_SIGNS = dict.fromkeys("\u00c5\u212b", r"\mathring{A}") | {
    "ħ": r"{\hbar}",
    "ℏ": r"{\hbar}",
    "ℓ": r"{\ell}",
    "°": r"{}^{\circ}",
    "∞": r"{\infty}",
}
_ACCENTS = {
    unicodedata.lookup(f"COMBINING {mark}"): command
    for mark, command in {
        "ACUTE ACCENT": "acute", "GRAVE ACCENT": "grave", "CIRCUMFLEX ACCENT": "hat",
        "TILDE": "tilde", "DIAERESIS": "ddot", "MACRON": "bar", "DOT ABOVE": "dot",
        "CARON": "check", "BREVE": "breve",
    }.items()
}  # fmt: skip
_GREEK = {
    unicodedata.lookup(f"GREEK {case} LETTER {name.replace('mbda', 'mda')}"): f"{{\\{name}}}"
    for case, names in {
        "SMALL": "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi "
        "rho sigma tau upsilon phi chi psi omega",
        "CAPITAL": "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega",
    }.items()
    for name in names.split()
}


@dataclass
class Notation:
    """Writes a tree in plain text, as a person would. Subclasses respell the parts."""

    columns: Sequence[str]  # the text of each, as for the constants and the tables
    constants: Sequence[str]
    tables: Mapping[Node, str]
    pi = "pi"

    def table(self, node: Node) -> str:
        return self.tables[node]

    def number(self, value: float) -> str:
        """Writes a number with as few digits as give that very value."""
        if value == math.pi and self.pi not in (*self.columns, *self.constants):
            return self.pi
        digits = len(Decimal(repr(value)).normalize().as_tuple().digits)
        return f"{value:.{digits - 1}e}" if 0 < value < 1e-3 else f"{value:.{max(digits, 6)}g}"

    def group(self, text: str) -> str:
        return f"({text})"

    def call(self, function: str, argument: str) -> str:
        return f"{name_of(function)}({argument})"

    def product(self, factors: Sequence[Node]) -> str:
        first, *rest = factors
        return "*".join([self.write(first, _SUMS), *(self.write(f, _PRODUCTS) for f in rest)])

    def quotient(self, above: Node, below: Node) -> str:
        return f"{self.write(above, _SUMS)}/{self.write(below, _PRODUCTS)}"

    def power(self, base: Node, exponent: Node) -> str:
        return f"{self.operand(base)}**{self.exponent(exponent)}"

    def exponent(self, node: Node) -> str:
        value = number_in(node)
        is_whole = value and value % 1 == 0 and 0 < value < 1e6
        return f"{value:.0f}" if is_whole else self.operand(node)

    def operand(self, node: Node) -> str:
        return self.write(node, (*_PRODUCTS, "power"))

    def write(self, node: Node, grouped: Sequence[str] = ()) -> str:
        """Writes a node, in brackets if it is of one of the `grouped` kinds."""
        if node.kind in grouped:
            return self.group(self.write(node))
        match node.kind:
            case "column" | "constant":
                return (self.columns if node.kind == "column" else self.constants)[node.index]
            case "number":
                return self.number(node.value)
            case "table":
                return self.table(node)
            case "negative":
                return "-" + self.write(node.children[0], _SUMS)
            case "sum":
                signed = map(unsigned, node.children[1:])
                rest = (f" {'-' if minus else '+'} {self.write(n, _SUMS)}" for minus, n in signed)
                return self.write(node.children[0]) + "".join(rest)
            case "product":
                return self.product(node.children)
            case "quotient":
                return self.quotient(*node.children)
            case "power":
                return self.power(*node.children)
        return self.call(node.kind, ", ".join(map(self.write, node.children)))


def to_text(tree: Node, columns: Sequence[str], constants: Sequence[str] = ()) -> str:
    """Writes a tree as text that the parser reads back."""
    named = table_names(tree, columns, constants).items()
    spelled = {node: f"{name}[{', '.join(map(text_symbol, by))}]" for node, (name, by) in named}
    notation = Notation([*map(text_symbol, columns)], [*map(text_symbol, constants)], spelled)
    return notation.write(tree)


def table_names(
    tree: Node, columns: Sequence[str], constants: Sequence[str]
) -> dict[Node, tuple[str, list[str]]]:
    """Maps each table to its own name, and those of the one or two columns that index it."""
    names = {}
    for node in tables(tree):
        category = columns[node.children[0].index].removesuffix("[]")
        names[node] = constants[indices(node, "constant")[0]], category.split(PAIRED)
    return names


def text_symbol(name: str) -> str:
    """Puts an odd name in backticks, so that "a + b" does not read as mathematics."""
    if name.isidentifier():
        return name
    escaped = "".join(sign if sign.isprintable() else repr(sign)[1:-1] for sign in name)
    return f"`{escaped.replace('`', '``')}`"


def printable(label: object) -> str:
    """Returns a label's text, quoted and escaped if it has unprintable characters."""
    return str(label) if str(label).isprintable() else text_symbol(str(label))


def for_console(text: str) -> str:
    """Transliterates the characters that standard output cannot encode."""
    from anyascii import anyascii

    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = (sign for sign in set(text) if not sign.encode(encoding, "ignore"))
    return text.translate({ord(s): _SPELLED.get(s) or anyascii(s) or "?" for s in lacking})


def aligned(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> list[str]:
    """Lays out a table as lines. Cells are flush right, except in the `left` columns."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    pads = [str.ljust if index in left else str.rjust for index in range(len(widths))]
    padded = ([pads[i](cell, widths[i]) for i, cell in enumerate(row)] for row in rows)
    return ["  ".join(cells).rstrip() for cells in padded]


def broken(text: str, width: int) -> list[str]:
    """Breaks a formula into lines, each further one indented and begun by an operator.

    A break comes within as few brackets as fill a third of a line, and at a sum if it can.
    """
    breaks, depth = [], 0
    for match in re.finditer(r"`(?:[^`]|``)*`|\*\*|[()]| [-+] |[*/]", text):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if match[0] in (" + ", " - ", "*", "/"):
            breaks.append((match.start(), 2 * depth + (len(match[0]) == 1)))
    lines, start, room = [], 0, width
    while len(text) - start > room and (later := [each for each in breaks if each[0] > start + 1]):
        fitting = [each for each in later if each[0] - start <= room] or later[:1]
        full = [each for each in fitting if each[0] - start > room / 3] or fitting
        end = min(reversed(full), key=lambda each: each[1])[0]
        lines.append(text[start:end])
        start, room = end + (text[end] == " "), width - len(INDENT)
    first, *rest = [*lines, text[start:]]
    return [first, *(INDENT + line for line in rest)]


def has_factor_of(text: str, category: str) -> bool:
    """Tells whether a formula's text has a 0/1 factor of this column, typed or printed."""
    return "[" in text and (f"{category}[" in text or text_symbol(f"{category}[")[:-1] in text)


class _Latex(Notation):
    pi = r"\pi"

    def number(self, value: float) -> str:
        return latex_number(super().number(value))

    def group(self, text: str) -> str:
        return rf"\left({text}\right)"

    def call(self, function: str, argument: str) -> str:
        if is_defined(function):
            return latex_symbol(name_of(function)) + self.group(argument)
        return FUNCTIONS[function].latex.replace("#", argument)

    def product(self, factors: Sequence[Node]) -> str:
        first, *rest = (self.write(factor, ["sum"]) for factor in factors)
        joined = ((r" \cdot " if text[:1].isdigit() else r" \, ") + text for text in rest)
        return first + "".join(joined)

    def quotient(self, above: Node, below: Node) -> str:
        return rf"\frac{{{self.write(above)}}}{{{self.write(below)}}}"

    def power(self, base: Node, exponent: Node) -> str:
        text = self.operand(base)
        has_exponent = not base.children and any(mark in text for mark in "^'")
        return f"{self.group(text) if has_exponent else text}^{{{self.write(exponent)}}}"


def to_latex(
    tree: Node, columns: Sequence[str], constants: Sequence[str], symbols: Mapping[str, str]
) -> str:
    """Writes a tree as LaTeX. `symbols` has the user's own LaTeX for some of the names."""
    if tuple(columns) == default_names(len(columns)):
        symbols = {name: f"x_{{{i}}}" for i, name in enumerate(columns)} | dict(symbols)
    first, second = ([chosen_symbol(n, symbols) for n in names] for names in (columns, constants))
    indexed = {}
    for node, (name, by) in table_names(tree, columns, constants).items():
        subscript = ", ".join(chosen_symbol(each, symbols) for each in by)
        indexed[node] = f"{{{chosen_symbol(name, symbols)}}}_{{{subscript}}}"
    return _Latex(first, second, indexed).write(tree)


def latex_lines(tree: Node, columns: Sequence[str], constants: Sequence[str], width: int) -> str:
    """Writes LaTeX for an aligned environment, breaking a sum whose text exceeds the width."""
    lines, used = [""], 0
    for index, term in enumerate(parts(tree, "sum")):
        minus, plain = unsigned(term)
        length = len(to_text(plain, columns, constants))
        if used and used + length > width:
            lines, used = [*lines, r"\quad"], 0
        sign = " - " if minus else " + " if index else ""
        text = to_latex(plain, columns, constants, {})
        lines[-1] += sign + (rf"\left({text}\right)" if plain.kind == "sum" else text)
        used += length
    return r" \\ & ".join(lines)


def chosen_symbol(name: str, symbols: Mapping[str, str]) -> str:
    """Returns the user's own LaTeX for a name, or else the usual one."""
    return symbols.get(name, "").strip("$ ") or latex_symbol(name)


def latex_symbol(name: str) -> str:
    """Writes a name as LaTeX: one letter in italics, and anything else upright."""
    if len(name) == 1 and name.isascii() and name.isalpha():
        return name
    text = rf"\mathrm{{{''.join(map(_character, name))}}}"
    # Brackets keep a name such as "2" or "a-b" from reading as mathematics.
    return text if name.replace(" ", "_").isidentifier() else f"[{text}]"


def latex_number(text: str) -> str:
    """Rewrites a number such as "1.5e-07" as LaTeX."""
    digits, _, exponent = text.partition("e")
    return rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else text.replace("inf", r"\infty")


def _character(sign: str) -> str:
    """Writes one character of a name for LaTeX's mathematical mode."""
    if not sign.isprintable():
        return _ESCAPES[" "]
    if sign.isascii():
        return sign if sign.isalnum() else _ESCAPES.get(sign, f"{{{sign}}}")
    if sign in _SIGNS:
        return _SIGNS[sign]
    # pdflatex knows few letters beyond ASCII, so the others are transliterated.
    from anyascii import anyascii

    kind, plain = unicodedata.decomposition(sign), unicodedata.normalize("NFKC", sign)
    letter, *marks = list(unicodedata.normalize("NFD", sign))
    if marks and all(mark in _ACCENTS for mark in marks):
        accents = "".join(rf"\{_ACCENTS[mark]}{{" for mark in marks)
        return accents + _character(letter) + "}" * len(marks)
    text = _GREEK.get(plain) or "".join(map(_character, anyascii(sign) or f"U+{ord(sign):X}"))
    if "<sub>" in kind:
        return f"{{}}_{{{text}}}"
    return f"{{}}^{{{text}}}" if "<super>" in kind else text


def latex_unit(unit: str) -> str:
    """Writes a unit such as "kg*m/s^2" as LaTeX."""
    parts = re.split(r"\^([-\d.]+)", unit)
    plain = (
        "".join(r"\," if sign == "*" else _character(sign) for sign in part) for part in parts[::2]
    )
    powers = [*(f"^{{{power}}}" for power in parts[1::2]), ""]
    return rf"\mathrm{{{''.join(a + b for a, b in zip(plain, powers, strict=True))}}}"
