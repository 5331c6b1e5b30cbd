"""What is taken to be alike among a searched formula's constants, before the rows are seen.

A table's values scatter about their mean, and a regression's slopes about zero.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.evaluation import evaluate, evaluate_with_gradient
from .._expr.tree import (
    Expression,
    Node,
    constant,
    contains,
    in_reading_order,
    indices,
    nodes,
    number,
    number_in,
    replaced,
    substituted,
    tables,
    total,
)
from .links import Link
from .residuals import wild_ones

MOST_HITS = 0.2  # of a category's labels


class Prior(NamedTuple):
    """The `contrasts` of the values in `places`, less `centre`, are independent and alike."""

    places: list[int]
    contrasts: Floats
    centre: float = 0.0
    is_logarithmic: bool = False  # it holds for the values' logarithms
    codes: int | None = None  # the column of the category, unless it is a prior of slopes
    hits: int = 0  # further labels, which are free of it


def table_priors(expression: Expression, data: Dataset) -> list[Prior]:
    """Returns a prior for each table. Factors of one sign scatter by their ratios.

    A few labels that stand far from all others, as the hits of a screen do, are free of it.
    """
    tree, values = expression
    found = []
    factors = {child for node in nodes(tree) if node.kind == "product" for child in node.children}
    for node in (n for n in tables(tree) if n.children[0].index != data.schema.group_codes):
        codes, *leaves = node.children
        leaves = _without_hits(leaves, values)
        places = [leaf.index for leaf in leaves if leaf.kind == "constant"]
        held = [number_in(leaf) or 0.0 for leaf in leaves if leaf.kind != "constant"]
        steps = np.arange(1.0, count := len(leaves))[:, None]  # Helmert's, which are orthonormal
        contrasts = np.tri(count - 1, count) - np.eye(count - 1, count, 1) * steps
        contrasts /= np.sqrt(steps * (steps + 1))
        contrasts = contrasts[:, [leaf.kind == "constant" for leaf in leaves]]
        is_ratio = node in factors and {*np.sign([values[i] for i in places] + held)} in ({1}, {-1})
        centre = sum(math.log(abs(value)) if is_ratio else value for value in held)
        hits = len(node.children) - 1 - count
        found.append(Prior(places, contrasts, centre, is_ratio, codes.index, hits))
    return found


@quietly
def _without_hits(leaves: list[Node], values: Sequence[float]) -> list[Node]:
    """Drops the fitted labels, up to a fifth of all, whose values are wild beside the others'."""
    levels = [values[k.index] if k.kind == "constant" else number_in(k) or 0.0 for k in leaves]
    is_hit = wild_ones(np.subtract(levels, np.median(levels)), MOST_HITS)
    return [k for k, hit in zip(leaves, is_hit, strict=True) if not (hit and k.kind == "constant")]


def regression_priors(link: Link, expression: Expression, data: Dataset) -> list[Prior]:
    """Returns the tables' priors, and last that of the slopes, which add up on the link's scale."""
    X = data.thinned(limits.JUDGED_ROWS).X
    slopes = _slope_prior(expression, X, link.slopes(evaluate(expression, X)))
    return [*table_priors(expression, data), *filter(None, [slopes])]


@quietly
def _slope_prior(expression: Expression, X: Floats, link_slopes: Floats | float) -> Prior | None:
    """Returns the prior that a regression's slopes are alike in size on standardised columns.

    A square or a product counts by what it adds to the plain columns, so that no origin matters.
    `link_slopes` are the mean's derivatives by the sum of the terms.
    """
    labelled = {i for node in tables(expression.tree) for i in indices(node, "constant")}
    plain, places = in_reading_order(_holding(expression, labelled))
    columns = evaluate_with_gradient(plain, X)[1] / link_slopes
    columns = columns[:, np.isfinite(columns).all(axis=0)]
    sizes = np.abs(columns).max(axis=1, initial=1e-300)
    columns = columns / sizes[:, None]
    columns -= columns.mean(axis=1, keepdims=True)
    if not (is_slope := columns.std(axis=1) > 1e-9).any():
        return None
    products = (node for node in nodes(plain.tree) if node.kind == "product" and _degree(node) > 1)
    higher = [k.index for node in products for k in node.children if k.kind == "constant"]
    is_higher, columns = np.isin(np.arange(len(places)), higher)[is_slope], columns[is_slope]
    shares = np.linalg.lstsq(columns[~is_higher].T, columns[is_higher].T, rcond=1e-10)[0]
    columns[is_higher] -= shares.T @ columns[~is_higher]
    mixing = np.eye(len(columns))
    mixing[np.ix_(~is_higher, is_higher)] = shares
    contrasts = columns.std(axis=1)[:, None] * mixing * sizes[is_slope]
    return Prior(np.array(places)[is_slope].tolist(), contrasts)


def free_part(expression: Expression, places: Collection[int]) -> Expression:
    """Returns the formula with only those constants free that have no prior.

    Those whose indices are in `places` become numbers, and a new constant moves each table.
    """
    tree, values = expression
    moved = {
        node: total([node, constant(len(values) + index)])
        for index, node in enumerate(tables(tree))
        if any(i in places for i in indices(node, "constant")) and not contains(node, "number")
    }
    whole = Expression(substituted(tree, moved), (*values, *[0.0] * len(tables(tree))))
    return in_reading_order(_holding(whole, places))[0]


def _holding(expression: Expression, places: Collection[int]) -> Expression:
    tree, values = expression
    return Expression(replaced(tree, "constant", {i: number(values[i]) for i in places}), values)


def _degree(product: Node) -> int:
    moving = (factor for factor in product.children if contains(factor, "column"))
    return sum(1 + (k.kind == "power" and number_in(k.children[1]) == 2) for k in moving)
