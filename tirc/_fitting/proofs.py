"""Tells whether a formula obeys the constraints: by interval arithmetic, or on a dense sample."""

import numpy as np

from .._data.arrays import Floats, quietly
from .._expr.definitions import expanded
from .._expr.evaluation import compile_tree, evaluate, value_of
from .._expr.folding import folded, largest_category
from .._expr.tree import (
    ONE,
    Expression,
    Node,
    contains,
    indices,
    nodes,
    number,
    parts,
    product,
    quotient,
    rebuilt,
    total,
    unsigned,
    with_numbers,
)
from .._programs import Constraints
from .assumptions import Requirements

BOXES = 20_000  # into which a proof may split the domain
POINTS = 2000  # of the domain, at which the optimiser holds the constraints
NUDGE = 1e-5  # of the domain's width, over which a slope is measured
HALVINGS = 35  # of the distance between two points, that bring them to the two sides of a jump


def is_proved(expression: Expression, requirements: Requirements) -> bool:
    """Tells whether interval arithmetic proves the constraints, for every label.

    Values are bounded as `predict` computes them. Slopes are those of the exact function.
    """
    codes = largest_category(tree := expression.tree)
    members = [expression] if codes is None else folded(tree, codes).members(expression.values)
    return all(_is_proved(member, requirements) for member in members)


def _is_proved(expression: Expression, requirements: Requirements) -> bool:
    domain, y_range, slopes, _ = requirements
    if not holds(expression, Constraints(domain, y_range)):
        return False
    if not slopes.any():
        return True
    plainer = Expression(_with_single_uses(with_numbers(*expression)), ())
    return any(holds(form, Constraints(domain, slopes=slopes)) for form in (plainer, expression))


@quietly
def seems_to_obey(expression: Expression, requirements: Requirements) -> bool:
    """Tells whether the formula obeys the constraints on a dense sample of the domain.

    It must still be proved finite, which no sample can show.
    """
    domain, (low, high), slopes, _ = requirements
    if not holds(expression, Constraints(domain)):
        return False
    points = domain_points(domain, indices(expression.tree, "column"), 10 * POINTS)
    values = evaluate(expression, points)
    rounding = 1e-14 * np.abs(values).max()
    for column in np.flatnonzero(slopes).tolist():
        for pair in (nudged(points, column, domain), across_jumps(expression, points, column)):
            before, after = (evaluate(expression, X) for X in pair)
            if (slopes[column] * (after - before) < -rounding).any():
                return False
    return bool(low <= values.min() and values.max() <= high)


def domain_points(domain: Floats, used: list[int], count: int = POINTS) -> Floats:
    """Returns random points of the domain, many near its ends, where constraints often bind."""
    rng = np.random.default_rng(0)
    shares = rng.random((count, len(used)))
    kinds = rng.integers(6, size=shares.shape)
    shares = np.choose(kinds, [0, 1, shares**6, 1 - shares**6, shares, shares])
    points = np.tile(domain[:, 0], (count, 1))
    points[:, used] = domain[used, 0] * (1 - shares) + domain[used, 1] * shares
    return points


def nudged(points: Floats, column: int, domain: Floats) -> tuple[Floats, Floats]:
    """Returns pairs of points of the domain that are a small step apart in one column."""
    low, high = domain[column]
    before, after = points.copy(), points.copy()
    before[:, column] = np.minimum(points[:, column], high - NUDGE * (high - low))
    after[:, column] = np.minimum(before[:, column] + NUDGE * (high - low), high)
    return before, after


def across_jumps(expression: Expression, points: Floats, column: int) -> tuple[Floats, Floats]:
    """Returns pairs of points that differ by a hair in one column, with a step between them."""
    ends = np.sort([points[:, column], np.roll(points[:, column], 1)], axis=0)
    befores, afters = [points[:0]], [points[:0]]
    for node in nodes(expanded(expression.tree)):
        if node.kind != "step" or column not in indices(node, "column"):
            continue
        step, before, after = expression._replace(tree=node), points.copy(), points.copy()
        before[:, column], after[:, column] = ends
        is_across = evaluate(step, before) != evaluate(step, after)
        before, after = before[is_across], after[is_across]
        for _ in range(HALVINGS):
            middle = (before + after) / 2
            is_short = evaluate(step, middle) == evaluate(step, before)
            before[is_short], after[~is_short] = middle[is_short], middle[~is_short]
        # Neither side is the jump itself, where step(u) and step(−u) are both 0.
        hair = after - before
        befores.append(np.maximum(before - hair, points.min(axis=0)))
        afters.append(np.minimum(after + hair, points.max(axis=0)))
    return np.vstack(befores), np.vstack(afters)


def holds(expression: Expression, constraints: Constraints, boxes: int = BOXES) -> bool:
    """Tells whether the constraints are proved on a domain that is split into so many boxes."""
    tree, values = expression
    return compile_tree(tree, len(values)).obeys(np.array(values, float), constraints, boxes)


def _with_single_uses(node: Node) -> Node:
    """Rewrites (a·u + b)/(c·u + d) as a/c + (b − a·d/c)/(c·u + d), in a tree without constants.

    Interval arithmetic takes two uses of u as unrelated, so it would never show that u/(1 + u)
    rises to its limit.
    """
    if not node.children:
        return node
    node = rebuilt(node.kind, [_with_single_uses(child) for child in node.children])
    if node.kind != "quotient" or not (below := _line(node.children[1])):
        return node
    u, c, d = below
    factors = parts(node.children[0], "product")
    for index, factor in enumerate(factors):
        if c and (above := _line(factor)) and above[0] == u:
            _, a, b = above
            ratio = total([number(a / c), quotient(number(b - a * d / c), node.children[1])])
            return product([*factors[:index], *factors[index + 1 :], ratio])
    return node


def _line(node: Node) -> tuple[Node, float, float] | None:
    """Returns u, a and b if the node is a·u + b, and otherwise None."""
    moving = [term for term in parts(node, "sum") if contains(term, "column")]
    if len(moving) != 1:
        return None
    is_negated, term = unsigned(moving[0])
    is_divided = term.kind == "quotient" and not contains(term.children[1], "column")
    term, divisor = term.children if is_divided else (term, ONE)
    factors = parts(term, "product")
    coefficient = product(factor for factor in factors if not contains(factor, "column"))
    slope = quotient(coefficient, divisor)
    level = total(other for other in parts(node, "sum") if other is not moving[0])
    a, b = (value_of(Expression(part, ())) for part in (slope, level))
    u = product(factor for factor in factors if contains(factor, "column"))
    return u, -a if is_negated else a, b
