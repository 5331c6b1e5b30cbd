"""A formula is a tree of `Node`s, which the constructors here keep in a plain form.

In that form no sum stands directly in a sum, nor a product in a product, numbers are not negative,
a minus stands in front of its product or quotient, and a factor of 1 is left out.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple


class Node(NamedTuple):
    """A leaf is a "column" or a "constant", whose `value` is its index, or a "number".

    The other kinds are "sum", "product", "quotient", "power", "negative", and each function.
    A *table* is a constant with a value for each label. It is of the kind "table", and its children
    are a column of codes, and then a constant or a number for each label.
    """

    kind: str
    children: tuple["Node", ...] = ()
    value: float = 0

    @property
    def index(self) -> int:  # type: ignore[override]
        return int(self.value)


class Expression(NamedTuple):
    """Pairs a tree with the values of its constants."""

    tree: Node
    values: tuple[float, ...]


ZERO, ONE = Node("number", (), 0.0), Node("number", (), 1.0)


def column(index: int) -> Node:
    return Node("column", (), index)


def constant(index: int) -> Node:
    return Node("constant", (), index)


def number(value: float) -> Node:
    plain = Node("number", (), abs(float(value)))
    return negative(plain) if value < 0 else plain


def negative(node: Node) -> Node:
    return node.children[0] if node.kind == "negative" else Node("negative", (node,))


def unsigned(node: Node) -> tuple[bool, Node]:
    """Returns whether the node is negated, and the node without its minus."""
    return (True, node.children[0]) if node.kind == "negative" else (False, node)


def parts(node: Node, kind: str) -> tuple[Node, ...]:
    """Returns the terms of a sum or the factors of a product. Any other node is its own part."""
    return node.children if node.kind == kind else (node,)


def total(terms: Iterable[Node]) -> Node:
    """Builds the sum of the terms, which is 0 if there are none."""
    flat = tuple(part for term in terms for part in parts(term, "sum"))
    return Node("sum", flat) if len(flat) > 1 else flat[0] if flat else ZERO


def product(factors: Iterable[Node]) -> Node:
    """Builds the product of the factors, which is 1 if there are none."""
    flat: list[Node] = []
    negated = False
    for minus, factor in map(unsigned, factors):
        negated ^= minus
        if factor != ONE:
            flat += parts(factor, "product")
    plain = Node("product", tuple(flat)) if len(flat) > 1 else flat[0] if flat else ONE
    return negative(plain) if negated else plain


def quotient(above: Node, below: Node) -> Node:
    (minus_above, above), (minus_below, below) = unsigned(above), unsigned(below)
    plain = above if below == ONE else Node("quotient", (above, below))
    return negative(plain) if minus_above != minus_below else plain


def power(base: Node, exponent: Node) -> Node:
    return base if exponent == ONE else Node("power", (base, exponent))


def call(function: str, *arguments: Node) -> Node:
    return arguments[0] if function == "id" else Node(function, arguments)


def table(codes: int, values: Iterable[Node]) -> Node:
    return Node("table", (column(codes), *values))


def tables(tree: Node) -> list[Node]:
    """Lists the distinct tables, in reading order."""
    return list({node: None for node in nodes(tree) if node.kind == "table"})


def rebuilt(kind: str, children: Sequence[Node]) -> Node:
    """Builds a node of any kind from its children, in the plain form."""
    match kind:
        case "sum":
            return total(children)
        case "product":
            return product(children)
        case "quotient":
            return quotient(*children)
        case "power":
            return power(*children)
        case "negative":
            return negative(*children)
    return call(kind, *children)


def number_in(node: Node) -> float | None:
    """Returns the value of a number, with its sign, or None for any other node."""
    minus, node = unsigned(node)
    return None if node.kind != "number" else -node.value if minus else node.value


def nodes(tree: Node) -> list[Node]:
    """Lists all nodes of the tree, in reading order."""
    found, waiting = [], [tree]
    while waiting:
        found.append(node := waiting.pop())
        if node.children:
            waiting += node.children[::-1]
    return found


def contains(tree: Node, kind: str) -> bool:
    waiting = [tree]
    for node in waiting:
        if node.kind == kind:
            return True
        waiting += node.children
    return False


def indices(tree: Node, kind: str) -> list[int]:
    """Lists the indices of the distinct columns or constants, in reading order."""
    return list({int(node.value): None for node in nodes(tree) if node.kind == kind})


def divisors(tree: Node) -> set[int]:
    """Returns the columns by which, or by a power of which, the tree divides."""
    below = (node.children[1] for node in nodes(tree) if node.kind == "quotient")
    factors = (factor for node in below for factor in parts(node, "product"))
    bases = (factor.children[0] if factor.kind == "power" else factor for factor in factors)
    return {base.index for base in bases if base.kind == "column"}


def with_leaves(tree: Node, replace: Callable[[Node], Node]) -> Node:
    """Rebuilds the tree with what `replace` makes of each leaf."""
    if not tree.children:
        return replace(tree)
    return rebuilt(tree.kind, [with_leaves(child, replace) for child in tree.children])


def replaced(tree: Node, kind: str, replacements: Mapping[int, Node]) -> Node:
    """Returns the tree with other nodes in place of some of its columns or constants."""

    def replace(leaf: Node) -> Node:
        return replacements.get(leaf.index, leaf) if leaf.kind == kind else leaf

    return with_leaves(tree, replace)


def substituted(tree: Node, replacements: Mapping[Node, Node]) -> Node:
    """Returns the tree with other nodes in place of some whole subtrees."""
    if tree in replacements or not tree.children:
        return replacements.get(tree, tree)
    return rebuilt(tree.kind, [substituted(child, replacements) for child in tree.children])


def with_numbers(tree: Node, values: Iterable[float]) -> Node:
    """Returns the tree with each constant's value in its place."""
    return replaced(tree, "constant", dict(enumerate(map(number, values))))


def without_intercept(tree: Node) -> Node:
    """Drops the constants that are added to the whole formula, or to its numerator."""
    if tree.kind == "quotient":
        return quotient(without_intercept(tree.children[0]), tree.children[1])
    terms = parts(tree, "sum")
    kept = [term for term in terms if contains(term, "column") and term.kind != "table"]
    return total(kept) if kept else tree


def in_reading_order(expression: Expression) -> tuple[Expression, list[int]]:
    """Renumbers the constants in reading order, and drops those that are not used.

    It returns the new expression, and the former index of each of its constants.
    """
    order = indices(expression.tree, "constant")
    if order == list(range(len(expression.values))):
        return expression, order
    renumbering = {former: constant(index) for index, former in enumerate(order)}
    values = tuple(expression.values[former] for former in order)
    return Expression(replaced(expression.tree, "constant", renumbering), values), order
