"""Writes a tree in one of several languages, which differ only in their spelling."""

import math
from collections.abc import Sequence
from decimal import Decimal

from .tree import Node, number_in, unsigned

_SUMS = ("sum", "negative")
_PRODUCTS = (*_SUMS, "product", "quotient")


class Notation:
    """Plain text, as a person would write it. Subclasses respell the parts."""

    pi = "pi"

    def __init__(self, columns: Sequence[str], constants: Sequence[str] = ()) -> None:
        self.symbols = {"column": columns, "constant": constants}

    def number(self, value: float) -> str:
        """With as few digits as give that very value."""
        if value == math.pi and not any(self.pi in names for names in self.symbols.values()):
            return self.pi
        digits = len(Decimal(repr(value)).normalize().as_tuple().digits)
        return f"{value:.{digits - 1}e}" if 0 < value < 1e-3 else f"{value:.{max(digits, 6)}g}"

    def group(self, text: str) -> str:
        return f"({text})"

    def call(self, function: str, argument: str) -> str:
        return f"{function}({argument})"

    def product(self, factors: Sequence[Node]) -> str:
        first, *rest = factors
        return "*".join([self.write(first, _SUMS), *(self.write(f, _PRODUCTS) for f in rest)])

    def quotient(self, above: Node, below: Node) -> str:
        return f"{self.write(above, _SUMS)}/{self.write(below, _PRODUCTS)}"

    def power(self, base: Node, exponent: Node) -> str:
        return f"{self.operand(base)}**{self.exponent(exponent)}"

    def exponent(self, node: Node) -> str:
        value = number_in(node)
        return (
            str(int(value)) if value and value % 1 == 0 and 0 < value < 1e6 else self.operand(node)
        )

    def operand(self, node: Node) -> str:
        return self.write(node, (*_PRODUCTS, "power"))

    def write(self, node: Node, grouped: Sequence[str] = ()) -> str:
        """In brackets, if it is of one of the `grouped` kinds."""
        if node.kind in grouped:
            return self.group(self.write(node))
        match node.kind:
            case "column" | "constant":
                return self.symbols[node.kind][node.index]
            case "number":
                return self.number(node.value)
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
    return Notation([*map(text_symbol, columns)], [*map(text_symbol, constants)]).write(tree)


def text_symbol(name: str) -> str:
    """Backticks keep a name such as "a + b" from reading as mathematics."""
    if name.isidentifier():
        return name
    return f"`{(name if name.isprintable() else repr(name)[1:-1]).replace('`', '``')}`"
