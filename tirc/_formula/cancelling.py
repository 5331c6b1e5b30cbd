"""Rewrites ratios so that interval arithmetic can tell the sign of their slope."""

import numpy as np

from .compiling import evaluate
from .tree import (
    ONE,
    Expression,
    Node,
    contains,
    number,
    parts,
    product,
    quotient,
    rebuilt,
    total,
    unsigned,
)


def with_single_uses(node: Node) -> Node:
    """(a·u + b)/(c·u + d) becomes a/c + (b − a·d/c)/(c·u + d). The tree has no constants.

    Bounds take the two u's as unrelated, so they never show that u/(1 + u) rises to its limit.
    """
    if not node.children:
        return node
    node = rebuilt(node.kind, [with_single_uses(child) for child in node.children])
    if node.kind != "quotient" or not (below := _line(node.children[1])):
        return node
    (u, c, d), factors = below, parts(node.children[0], "product")
    for place, factor in enumerate(factors):
        if c and (above := _line(factor)) and above[0] == u:
            _, a, b = above
            ratio = total([number(a / c), quotient(number(b - a * d / c), node.children[1])])
            return product([*factors[:place], *factors[place + 1 :], ratio])
    return node


def _line(node: Node) -> tuple[Node, float, float] | None:
    """u, a and b, if the node is a·u + b."""
    moving = [term for term in parts(node, "sum") if contains(term, "column")]
    if len(moving) != 1:
        return None
    is_negated, term = unsigned(moving[0])
    term, divisor = term.children if _is_divided_by_number(term) else (term, ONE)
    factors = parts(term, "product")
    slope = quotient(product(own for own in factors if not contains(own, "column")), divisor)
    level = total(own for own in parts(node, "sum") if own is not moving[0])
    a, b = (float(evaluate(Expression(own, ()), np.zeros((1, 1)))[0]) for own in (slope, level))
    return product(own for own in factors if contains(own, "column")), -a if is_negated else a, b


def _is_divided_by_number(node: Node) -> bool:
    return node.kind == "quotient" and not contains(node.children[1], "column")
