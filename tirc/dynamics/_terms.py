"""The terms from which a search builds rates, and their prices.

A *term* is an expression whose first constant is a weight. Most come from a dictionary of what
rate laws are made of. `tirc.evolve`, on the slopes of the smoothed states, adds any others.
"""

import itertools
import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from typing import Any

from .._data.arrays import Floats
from .._evolve import evolve
from .._expr.definitions import expanded
from .._expr.functions import WIDE_FUNCTIONS
from .._expr.parsing import parse_quietly
from .._expr.tree import (
    ONE,
    Expression,
    Node,
    column,
    constant,
    in_reading_order,
    nodes,
    number,
    number_in,
    parts,
    power,
    product,
    quotient,
    replaced,
    unsigned,
)
from .._results.formula import fit_of

# The price of each kind of node. A wave pays twice, since few columns are angles.
NODE_NATS = defaultdict(lambda: 2.5, constant=0, number=0, product=0, negative=0, sin=5.0, cos=5.0)
MOST_CONSTANTS = 3  # in an evolved term
BRIEF = {"population": 200, "generations": 10, "max_rows": 130, "progress": False}
# Each stands alone and, through u, beside any other column. K starts at several values.
SHAPES = ["u*sin(x)", "u*cos(x)", "sin(x)*cos(u)", "sin(x)*cos(x)"]
OF_POSITIVE = ["u*log(x)", "x*log(x)", "u*sqrt(x)", "u/x", "u*x**K", "u*exp(-x/K)", "x*exp(-x/K)"]
OF_POSITIVE += ["u*x/(K + x)", "u/(K + x)", "u*x**2/(K**2 + x**2)", "u/(K**2 + x**2)"]
SHARES, EXPONENTS = (0.03, 0.1, 0.3, 1.0), (0.7, 1.5)  # the former are of a column's largest value


def dictionary(table: Floats, columns: Sequence[int], functions: Sequence[str]) -> list[Expression]:
    """Lists the products of up to three columns, and the shapes that the `functions` allow."""
    found, barred = [], {*WIDE_FUNCTIONS} - {*functions}
    for chosen in (c for k in range(4) for c in combinations_with_replacement(columns, k)):
        powers = (power(column(i), number(k)) for i, k in Counter(chosen).items())
        found.append(Expression(product([constant(0), *powers]), (1.0,)))
    for i, text in itertools.product(columns, SHAPES + OF_POSITIVE):
        shape, top = parse_quietly(f"w*{text}", ["x", "u"]).tree, table[:, i].max()
        is_allowed = barred.isdisjoint(node.kind for node in nodes(shape))
        if is_allowed and (text in SHAPES or table[:, i].min() > -top * SHARES[0]):
            starts = EXPONENTS if "**K" in text else [top * share for share in SHARES]
            others = [column(j) for j in columns if j != i] + [ONE] * ("(u)" not in text)
            for other, K in itertools.product(others, starts):
                tree = replaced(shape, "column", {0: column(i), 1: other})
                found.append(Expression(tree, (1.0, K) if "K" in text else (1.0,)))
    return found


def evolved(table: Floats, columns: list[int], rates: Floats, options: Any) -> Iterator[Expression]:
    """Yields the terms of the formulas that a short search finds for one state's rates."""
    with warnings.catch_warnings(action="ignore"):
        result = evolve(table[:, columns], rates, **options | BRIEF)
    if result.stop_reason == "interrupted":
        raise KeyboardInterrupt
    for tree, values in (fit_of(formula).expression for formula in result.front):
        tree = replaced(expanded(tree), "column", dict(enumerate(map(column, columns))))
        for _, term in map(unsigned, parts(tree, "sum")):
            above, below = term.children if term.kind == "quotient" else (term, ONE)
            factors = [each for each in parts(above, "product") if each.kind != "constant"]
            term = quotient(product([constant(len(values)), *factors]), below)
            found = in_reading_order(Expression(term, (*values, 1.0)))[0]
            # A sum as a factor is several terms, whose weights would repeat this one.
            if len(found.values) <= MOST_CONSTANTS and all(each.kind != "sum" for each in factors):
                yield found


def price(node: Node, columns: int) -> float:
    """Returns the nats that it takes to choose a term's structure, given so many columns."""
    if node.kind == "power" and (exponent := number_in(node.children[1]) or 0.5) % 1 == 0:
        return abs(exponent) * price(node.children[0], columns)
    own = math.log(2 * columns) if node.kind == "column" else NODE_NATS[node.kind]
    return own + sum(price(child, columns) for child in node.children)
