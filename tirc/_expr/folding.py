"""A formula with tables of one category is a plain formula with constants for each label.

*Folding* shows it that way: each table becomes one constant, and the values become a matrix with a
row for each label. That serves all that goes label by label, in time that is linear in the labels.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._data.arrays import Floats
from .._data.columns import Flags
from .evaluation import evaluate_with_gradient
from .tree import (
    Expression,
    Node,
    column,
    constant,
    indices,
    number_in,
    replaced,
    substituted,
    tables,
    total,
)


class Folded(NamedTuple):
    """Holds the plain formula, and where each label's constants stand among all the values."""

    tree: Node  # with its constants in reading order
    codes: int | None  # the category's column
    is_own: Flags  # for each constant, whether it has a value for each label, or else is shared
    indices: NDArray[np.intp]  # for each label and constant: of the formula's value, or −1
    held: Floats  # the table's number, where the index is −1

    def matrix(self, values: ArrayLike) -> Floats:
        """Arranges the formula's values in a row for each label."""
        fitted = np.append(values, 0)[self.indices]
        return np.ascontiguousarray(np.where(self.indices < 0, self.held, fitted))

    def values(self, matrix: Floats) -> Floats:
        """Undoes `matrix`."""
        found = np.zeros(self.indices.max(initial=-1) + 2)
        found[self.indices] = matrix
        return found[:-1]

    def members(self, values: ArrayLike) -> list[Expression]:
        """Returns the plain formula of each label."""
        return [Expression(self.tree, (*row,)) for row in self.matrix(values).tolist()]

    def with_gradient(self, matrix: Floats, X: Floats) -> tuple[Floats, Floats]:
        """Evaluates each row with its label's constants, and differentiates it by those."""
        if not self.is_own.any():
            return evaluate_with_gradient(Expression(self.tree, (*matrix[0],)), X)
        # Each own constant is 0 plus a column of the rows' values, so one pass serves all labels.
        own = np.flatnonzero(self.is_own).tolist()
        labels = np.nan_to_num(X[:, self.codes]).astype(np.intp)
        shifted = {i: total([column(len(X.T) + k), constant(i)]) for k, i in enumerate(own)}
        tree = replaced(self.tree, "constant", shifted)
        expression = Expression(tree, tuple(matrix[0] * ~self.is_own))
        return evaluate_with_gradient(expression, np.c_[X, matrix[:, own][labels]])


@lru_cache(maxsize=64)
def folded(tree: Node, codes: int | None) -> Folded:
    """Folds the tables that go by this column. Without any there is one label."""
    own = [node for node in tables(tree) if node.children[0].index == codes]
    marked = substituted(tree, {node: constant(-1 - i) for i, node in enumerate(own)})
    order = indices(marked, "constant")
    labels = len(own[0].children) - 1 if own else 1
    leaves = [own[-1 - i].children[1:] if i < 0 else [constant(i)] * labels for i in order]
    found = [[k.index if k.kind == "constant" else -1 for k in each] for each in leaves]
    held = [[number_in(leaf) or 0.0 for leaf in each] for each in leaves]
    return Folded(
        replaced(marked, "constant", {old: constant(new) for new, old in enumerate(order)}),
        codes,
        np.array(order) < 0,
        np.array(found, np.intp).reshape(-1, labels).T,
        np.array(held).reshape(-1, labels).T,
    )


def largest_category(tree: Node, groups: int | None = None) -> int | None:
    """Returns the column by which to fold a formula: the groups', or that with most values."""
    sizes: dict[int, int] = {}
    for codes, *leaves in (node.children for node in tables(tree)):
        sizes[codes.index] = sizes.get(codes.index, 0) + len(leaves)
    return groups if groups in sizes else max(sizes, key=sizes.__getitem__, default=None)
