"""A *form* is a formula with unknown parts, and a *filling* is a formula for each part.

The user writes the form, such as "A*exp(-t*f(T))", and the search looks for its filling.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset, Schema
from .._expr.definitions import Part, name_of, with_parts, without_parts
from .._expr.evaluation import evaluate
from .._expr.parsing import Parsed
from .._expr.printing import to_text
from .._expr.size import tree_size
from .._expr.tree import (
    ONE,
    ZERO,
    Expression,
    Node,
    constant,
    contains,
    indices,
    nodes,
    rebuilt,
    replaced,
    total,
    unsigned,
)
from .._fitting.fit import Fit
from .._fitting.tables import with_baselines


class Filling(NamedTuple):
    """A formula for each part of a form, with the values of the form's own constants."""

    values: tuple[float, ...]  # of the form's own constants: once, or for each group in turn
    is_shared: tuple[bool, ...]  # with groups, for each of those; the parts' always are
    parts: tuple[Expression, ...]  # whose columns are their arguments
    prices: tuple[float, ...]  # of the parts' structures, in nats

    def with_part(self, index: int, part: Expression, price: float) -> "Filling":
        """Returns the filling with one part and its price replaced."""
        return self._replace(
            parts=(*self.parts[:index], part, *self.parts[index + 1 :]),
            prices=(*self.prices[:index], price, *self.prices[index + 1 :]),
        )


class Form(NamedTuple):
    """A formula with unknown parts.

    In a filled tree, the form's own constants come first, and then those of each part.
    """

    tree: Node
    names: tuple[str, ...]  # of its own constants
    calls: tuple[Node, ...]  # of each part

    @property
    def least_size(self) -> int:
        """Returns the size of the form when each part is a constant."""
        return tree_size(with_parts(self.tree, lambda *_: constant(0)))

    def filled(self, node: Node, filling: Filling, probed: int | None = None) -> Node:
        """Returns the node with each part replaced by its formula.

        The `probed` part gets one more constant added, so that the slope by that constant is the
        slope by the part.
        """
        starts, kinds = self.starts(filling), [call.kind for call in self.calls]

        def fill(kind: Part, arguments: list[Node]) -> Node:
            tree, values = filling.parts[index := kinds.index(kind)]
            moved = {i: constant(starts[index] + i) for i in range(len(values))}
            tree = replaced(replaced(tree, "constant", moved), "column", dict(enumerate(arguments)))
            return total([tree, constant(starts[-1])]) if index == probed else tree

        return _without_idle_numbers(with_parts(node, fill))

    def starts(self, filling: Filling) -> list[int]:
        """Returns the index of each part's first constant, and then the count of all."""
        return [*accumulate((len(part.values) for part in filling.parts), initial=len(self.names))]

    def matrix(self, filling: Filling) -> Floats:
        """Returns all the constants, in a row for each group."""
        own = np.reshape(filling.values, (-1 if self.names else 1, len(self.names)))
        rest = [value for part in filling.parts for value in part.values]
        return np.hstack([own, np.tile(rest, (len(own), 1))])

    def with_matrix(self, filling: Filling, matrix: Floats) -> Filling:
        """Returns the filling with the constants of such a matrix."""
        starts, first = self.starts(filling), matrix[0].tolist()
        parts = zip(filling.parts, starts, starts[1:], strict=False)
        return filling._replace(
            values=(*matrix[:, : starts[0]].ravel().tolist(),),
            parts=tuple(Expression(part.tree, (*first[a:b],)) for part, a, b in parts),
        )


def read_form(parsed: Parsed, schema: Schema) -> Form:
    """Makes a form of parsed text, and refuses parts that cannot be searched."""
    tree, names = parsed
    calls = _calls_in(tree)
    if not calls:
        raise ValueError(
            'the form has no part to search for, such as the f of "A*exp(-t*f(T))"; to fit a whole '
            "formula, use tirc.fit"
        )
    if len(calls) > limits.PARTS:
        raise ValueError(f"a form has at most {limits.PARTS} parts")
    for call in calls:
        _check_part(call, calls, schema, names)
    fit = with_baselines(Fit.unfitted(Expression(tree, (0.0,) * len(names)), schema, names))
    return Form(fit.expression.tree, (*fit.names,), _calls_in(fit.expression.tree))


@quietly
def check_arguments(form: Form, data: Dataset) -> None:
    """Refuses an argument of a part that has no value on some row, whatever the constants are."""
    columns = data.schema.columns
    for call in form.calls:
        for argument in call.children:
            if not is_known(argument):
                continue
            rows = np.flatnonzero(~np.isfinite(evaluate(Expression(argument, ()), data.X)))
            if len(rows):
                first = data.X[rows[0]]
                values = (f"{columns[i]} = {first[i]:g}" for i in indices(argument, "column"))
                raise ValueError(
                    f"the argument {to_text(argument, columns, ()):.60} of the part "
                    f"{name_of(call.kind)} has no value on {len(rows)} of {len(data.y)} rows, "
                    f"first in row {rows[0]}, where {', '.join(values)}; drop those rows"
                )


def is_known(node: Node) -> bool:
    """Tells whether a node's values follow from the data alone, without any constant or part."""
    return not contains(node, "constant") and without_parts(node) == node


def _without_idle_numbers(node: Node) -> Node:
    """Drops what a part that is 0 or 1 leaves, as in x + 0, z*0 and exp(0). All constants stay."""
    if not node.children:
        return node
    children = [*map(_without_idle_numbers, node.children)]
    if node.kind == "sum":
        return total(child for child in children if child != ZERO)
    node = rebuilt(node.kind, children)
    if not is_known(node):
        return node
    bare = unsigned(node)[1]
    if ZERO in {"product": bare.children, "quotient": bare.children[:1]}.get(bare.kind, ()):
        return ZERO
    if contains(node, "column"):
        return node
    return {0.0: ZERO, 1.0: ONE}.get(evaluate(Expression(node, ()), np.zeros((1, 1)))[0], node)


def _calls_in(tree: Node) -> tuple[Node, ...]:
    """Returns the distinct calls of parts, in reading order."""
    return tuple(dict.fromkeys(node for node in nodes(tree) if isinstance(node.kind, Part)))


def _check_part(call: Node, calls: Sequence[Node], schema: Schema, names: Sequence[str]) -> None:
    name = name_of(call.kind)
    if sum(other.kind == call.kind for other in calls) > 1:
        raise ValueError(f"the part {name} must have the same arguments wherever it stands")
    if len(call.children) > limits.ARGUMENTS:
        raise ValueError(f"a part has at most {limits.ARGUMENTS} arguments")
    if contains(call, "table"):
        raise ValueError(f"a constant for each label must stand outside the part {name}")
    for argument in call.children:
        if not contains(argument, "column"):
            raise ValueError(
                f"the argument {to_text(argument, schema.columns, names):.60} of the part {name} "
                f"is no column; they are {list(schema.names[:20])}"
            )
