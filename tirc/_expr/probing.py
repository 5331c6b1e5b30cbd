"""Tells which constants of a formula only repeat others, from its gradient on random rows."""

from collections.abc import Sequence

import numpy as np

from .._data.arrays import quietly
from .._data.limits import SKETCHED_ROWS
from .._programs import orthonormalise
from .evaluation import evaluate_with_gradient
from .tree import Expression, Node, column, indices, replaced, tables


@quietly
def probed(tree: Node, order: Sequence[int]) -> tuple[set[int], set[int]]:
    """Returns the constants that have an effect, and those with one that all before them lack."""
    rng, used = np.random.default_rng(0), indices(tree, "column")
    X = rng.uniform(0.1, 2, (SKETCHED_ROWS, len(used) + 1))
    for node in tables(tree):
        X[:, used.index(node.children[0].index)] = rng.integers(len(node.children) - 1, size=len(X))
    tree = replaced(tree, "column", {old: column(new) for new, old in enumerate(used)})
    values = tuple(rng.uniform(0.5, 1.5, max(order, default=0) + 1).tolist())
    gradient = evaluate_with_gradient(Expression(tree, values), X)[1][[*order]]
    gradient /= np.maximum(np.abs(gradient).max(axis=1, keepdims=True), 1e-300) * SKETCHED_ROWS
    orthonormalise(basis := gradient.copy(), len(basis))
    return {*np.compress(gradient.any(axis=1), order)}, {*np.compress(basis.any(axis=1), order)}
