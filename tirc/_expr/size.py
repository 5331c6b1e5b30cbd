"""Measures the size of any tree. For the TIR form that is the paper's count of nodes."""

from collections.abc import Iterator
from functools import lru_cache

from .definitions import is_defined
from .functions import CHOICES, OUTER_FUNCTIONS
from .tree import Node, contains, number_in, parts, unsigned


def tree_size(tree: Node) -> int:
    return 2 + _sum_size(tree.children[0] if tree.kind in OUTER_FUNCTIONS else tree)


def _sum_size(node: Node) -> int:
    return sum(_term_size(term) for term in parts(node, "sum"))


@lru_cache(maxsize=1024)  # the formulas of a front share their terms
def _term_size(term: Node) -> int:
    """Returns a term's size, which is 3, and 3 for each variable.

    A further factor costs 2, as a denominator does.
    """
    size = variables = 0
    has_numerator = False
    for factor, is_above in _factors(term, True):
        if not contains(factor, "column"):
            continue
        base = factor
        if factor.kind == "power":
            base, exponent = factor.children
            size += 0 if (number_in(exponent) or 0.5) % 1 == 0 else 1 + _sum_size(exponent)
        if base.kind in ("column", "table"):
            variables += 1
            continue
        has_numerator |= is_above
        if len(base.children) == 1 or base.kind in CHOICES or is_defined(base.kind):
            size += 2 + sum(_sum_size(child) + _coefficients(child) for child in base.children)
        elif base.children:
            size += 2 + _sum_size(base) + (_coefficients(base) if base is not factor else 0)
    return size + (3 + 3 * variables if variables else -2 * has_numerator)


def _coefficients(node: Node) -> int:
    """Counts the coefficients inside a function or a power, where the TIR form has none."""
    return sum(
        any(not contains(factor, "column") for factor, _ in _factors(term, True))
        for term in parts(node, "sum")
    )


def _factors(node: Node, is_above: bool) -> Iterator[tuple[Node, bool]]:
    """Yields each factor other than 1, and whether it stands in the numerator."""
    node = unsigned(node)[1]
    if node.kind in ("product", "quotient"):
        for index, child in enumerate(node.children):
            yield from _factors(child, is_above != (node.kind == "quotient" and index == 1))
    elif number_in(node) != 1:
        yield node, is_above
