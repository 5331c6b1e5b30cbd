"""A call of a user's function, or of a form's unknown part, is a node whose kind is text.

That text is a subclass of `str`, so the tree itself holds all that the call needs.
"""

from collections.abc import Callable

from .._data import limits
from .tree import Node, nodes, rebuilt, replaced, total


class Definition(str):
    """Is text such as "mm(u) = u/(K + u)", and the kind of the node that calls it."""

    arguments: int
    constants: tuple[str, ...]  # a call's operands are the arguments, and then these
    body: Node  # whose columns are the operands

    @property
    def operands(self) -> int:
        return self.arguments + len(self.constants)


class Part(str):
    """Is text such as "f()", and the kind of the node that calls an unknown part of a form."""


def with_parts(tree: Node, fill: Callable[[Part, list[Node]], Node]) -> Node:
    """Replaces each part by what `fill` makes of it and its arguments."""
    if not tree.children:
        return tree
    children = [with_parts(child, fill) for child in tree.children]
    if isinstance(tree.kind, Part):
        return fill(tree.kind, children)
    return rebuilt(tree.kind, children)


def without_parts(tree: Node) -> Node:
    """Replaces each part by some function of its arguments, so that the tree has values."""
    return with_parts(tree, lambda _, arguments: Node("asinh", (total(arguments),)))


def is_defined(kind: str) -> bool:
    return isinstance(kind, Definition)


def name_of(kind: str) -> str:
    """Returns the name by which a function is called, whether built in or defined."""
    return kind.partition("(")[0]


def definitions_in(tree: Node) -> list[Definition]:
    """Lists the distinct functions of the user's that the tree calls."""
    return [*{node.kind: None for node in nodes(tree) if isinstance(node.kind, Definition)}]


def expanded(tree: Node) -> Node:
    """Returns the tree with each call of a user's function written out."""
    return _expanded(tree)[0]


def _expanded(node: Node) -> tuple[Node, int, int]:
    """Returns the expanded node, with bounds on its count of nodes and on its depth.

    Calls within calls multiply both, so it refuses a tree that grows too large.
    """
    if not node.children:
        return node, 1, 1
    children, sizes, depths = zip(*map(_expanded, node.children), strict=True)
    if not isinstance(node.kind, Definition):
        return rebuilt(node.kind, children), 1 + sum(sizes), 1 + max(depths)
    steps = nodes(body := node.kind.body)
    size = sum(sizes[step.index] if step.kind == "column" else 1 for step in steps)
    depth = max(depths) + _expanded(body)[2]
    if size > limits.TEXT_LENGTH // 10 or depth > 3 * limits.DEPTH:
        raise ValueError("these functions within functions make the formula too long")
    return replaced(body, "column", dict(enumerate(children))), size, depth
