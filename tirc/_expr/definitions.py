"""The user's own functions and a form's unknown parts, as they stand in a tree."""

from collections.abc import Callable

from .._data import limits
from .tree import Node, nodes, rebuilt, replaced, total


class Definition(str):
    """Text such as "mm(u) = u/(K + u)". It is the kind of a call's node, so a tree holds it all."""

    arguments: int
    constants: tuple[str, ...]  # a call's operands are the arguments, and then these
    body: Node  # whose columns are the operands

    @property
    def operands(self) -> int:
        return self.arguments + len(self.constants)


class Part(str):
    """Text such as "f()". It is the kind of the node that calls an unknown part of a form."""


def with_parts(tree: Node, fill: Callable[[Part, list[Node]], Node]) -> Node:
    """With what `fill` makes of each part and its arguments."""
    if not tree.children:
        return tree
    children = [with_parts(child, fill) for child in tree.children]
    return (
        fill(tree.kind, children) if isinstance(tree.kind, Part) else rebuilt(tree.kind, children)
    )


def without_parts(tree: Node) -> Node:
    """Some function of its arguments stands in for each, so that the tree has values."""
    return with_parts(tree, lambda _, arguments: Node("asinh", (total(arguments),)))


def is_defined(kind: str) -> bool:
    return isinstance(kind, Definition)


def name_of(kind: str) -> str:
    """Of any function, as it is called."""
    return kind.partition("(")[0]


def definitions_in(tree: Node) -> list[Definition]:
    return [*{node.kind: None for node in nodes(tree) if isinstance(node.kind, Definition)}]


def expanded(tree: Node) -> Node:
    """With each call of a user's function written out."""
    return _expanded(tree)[0]


def _expanded(node: Node) -> tuple[Node, int, int]:
    """With bounds on its count of nodes and on its depth, which calls within calls multiply."""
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
