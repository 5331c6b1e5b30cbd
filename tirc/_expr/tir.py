"""The TIR form is g((intercept + p) / (q_intercept + q)), where p and q are sums of terms.

A `Tir` writes itself as a tree. `as_tir` goes the other way, by putting a tree over one
denominator.
"""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from .. import _core
from .._data import limits
from .._data.arrays import Floats, quietly
from .evaluation import value_of
from .functions import CODES, NAMES, OUTER_FUNCTIONS, TERM_FUNCTIONS
from .size import tree_size
from .tree import (
    ONE,
    Expression,
    Node,
    call,
    column,
    constant,
    contains,
    in_reading_order,
    number,
    number_in,
    parts,
    power,
    product,
    quotient,
    total,
    unsigned,
)

Factors: TypeAlias = tuple[tuple[int, int], ...]
# As the engine has it: a term is its function's code and its (column, exponent) pairs.
Shape: TypeAlias = tuple[int, Factors]
Structure: TypeAlias = tuple[int, tuple[Shape, ...], tuple[Shape, ...]]
Terms: TypeAlias = Sequence[tuple[str, Mapping[int, int], float]]  # function, exponents, weight


@dataclass(frozen=True)
class Tir:
    """Holds a formula of the TIR form: its outer function, its terms and their weights."""

    g: str
    p: tuple[Shape, ...]
    q: tuple[Shape, ...]
    weights: tuple[float, ...]  # of p, and then of q
    intercept: float | None = 0.0  # None: there is none to fit
    q_intercept: float = 1.0  # where it is 0, the first weight of q that is 1 is not fitted

    @classmethod
    def blank(cls, structure: Structure) -> "Tir":
        """Makes a formula of this structure whose weights are all 0."""
        g, p, q = structure
        return cls(NAMES[g], p, q, (0.0,) * len(p + q))

    @property
    def structure(self) -> Structure:
        return CODES[self.g], self.p, self.q

    @cached_property
    def size(self) -> int:
        """Returns the paper's count of the nodes in the expression tree."""
        return tree_size(Tir.blank(self.structure).expression.tree)

    @property
    def expression(self) -> Expression:
        return self._in_reading_order[0]

    def with_coefficients(self, values: Iterable[float]) -> "Tir":
        """Returns a copy with these values: the weights, and then the intercept."""
        *weights, intercept = map(float, values)
        kept = None if self.intercept is None else intercept
        return replace(self, weights=tuple(weights), intercept=kept)

    def with_values(self, values: Sequence[float]) -> "Tir":
        """Returns a copy with these values for the constants of its expression."""
        coefficients = np.array([*self.weights, self.intercept or 0.0])
        coefficients[self._in_reading_order[1]] = values
        return self.with_coefficients(coefficients)

    def tidied(self) -> "Tir":
        """Returns a copy without the terms of weight 0, and with the rest in reading order."""

        def reading_order(term: tuple[Shape, float]) -> tuple[int, Factors, str]:
            (function, factors), _ = term
            return len(factors), factors, NAMES[function]

        terms = list(zip(self.p + self.q, self.weights, strict=True))
        p = dict(sorted((term for term in terms[: len(self.p)] if term[1]), key=reading_order))
        q = dict(sorted((term for term in terms[len(self.p) :] if term[1]), key=reading_order))
        intercept = self.intercept or (None if p or self.intercept is None else 0.0)
        return Tir(self.g, (*p,), (*q,), (*p.values(), *q.values()), intercept, self.q_intercept)

    @cached_property
    def _in_reading_order(self) -> tuple[Expression, list[int]]:
        """Returns the expression, and each constant's index among the coefficients."""
        weights = [constant(index) for index in range(len(self.weights))]
        above = list(map(term_tree, self.p, weights))
        if self.intercept is not None:
            # "3 - x" reads better than "-x + 3".
            leads = self.intercept > 0 and bool(self.p) and self.weights[0] < 0
            above.insert(0 if leads else len(above), constant(len(weights)))
        tree = call(self.g, self._over_denominator(total(above), weights[len(self.p) :]))
        return in_reading_order(Expression(tree, (*self.weights, self.intercept or 0.0)))

    def _over_denominator(self, above: Node, weights: list[Node]) -> Node:
        if self.q_intercept:
            below = [number(self.q_intercept), *map(term_tree, self.q, weights)]
            return quotient(above, total(below))
        if 1 in (values := self.weights[len(self.p) :]):
            weights[values.index(1)] = ONE
        if weights != [ONE] or self.q[0][0] != CODES["id"]:
            return quotient(above, total(map(term_tree, self.q, weights)))
        # A denominator that is one product joins the factors: x*sin(t), not sin(t)/(1/x).
        inverse = _raised(self.q[0][1], -1)
        if len(self.p) == 1 and self.intercept is None:
            return _monomial(constant(0), inverse, term_tree(self.p[0]))
        return _monomial(ONE, inverse, above) if self.p else _monomial(above, inverse)


def read_shape(function: str, exponents: Mapping[int, int]) -> Shape:
    """Checks a term that a user or a file gave, and returns it as the engine has it."""
    code = CODES[limits.one_of("function", function, TERM_FUNCTIONS)]
    if not isinstance(exponents, Mapping):
        raise TypeError(f"exponents must map column indices to powers, not be {exponents!r}")
    factors = _merged(
        (
            limits.whole_number("a column index", index, 0, limits.FEATURES - 1),
            limits.whole_number("an exponent", exponent, -limits.EXPONENT, limits.EXPONENT),
        )
        for index, exponent in exponents.items()
    )
    if not factors:
        raise ValueError("a term needs at least one exponent that is not zero")
    return code, factors


def read_tir(g: str, p: Terms, q: Terms, intercept: float | None, q_intercept: float) -> Tir:
    """Checks the parts that a user or a file gave, and builds a `Tir` from them."""
    if len(p) + len(q) > limits.CONSTANTS:
        raise ValueError(f"a model has at most {limits.CONSTANTS:,} terms")
    if not (limits.real_number("q_intercept", q_intercept) or q):
        raise ValueError("with q_intercept=0, q needs a term")
    above, below = (tuple(read_shape(*term[:2]) for term in side) for side in (p, q))
    return Tir(
        limits.one_of("outer function", g, OUTER_FUNCTIONS),
        above,
        below,
        tuple(limits.real_number("weight", weight) for _, _, weight in (*p, *q)),
        None if intercept is None else limits.real_number("intercept", intercept),
        float(q_intercept),
    )


@lru_cache(maxsize=1024)
def term_tree(shape: Shape, weight: Node = ONE) -> Node:
    function, factors = shape
    if function == CODES["id"]:
        return _monomial(weight, factors)
    return product([weight, call(NAMES[function], _monomial(ONE, factors))])


def _monomial(first: Node, factors: Factors, last: Node = ONE) -> Node:
    """Builds the tree of a product of powers, between a `first` and a `last` factor."""
    above = (power(column(i), number(k)) for i, k in factors if k > 0)
    below = (power(column(i), number(-k)) for i, k in factors if k < 0)
    return quotient(product([first, *above, last]), product(below))


def renumbered(structure: Structure, columns: Mapping[int, int]) -> Structure:
    """Moves the terms to other column indices. Columns without a new one are left out."""

    def moved(shapes: Iterable[Shape]) -> Iterator[Shape]:
        for function, factors in shapes:
            if known := _merged((columns[i], k) for i, k in factors if i in columns):
                yield function, known

    g, p, q = structure
    return g, (*moved(p),), (*moved(q),)


def used_columns(shapes: Iterable[Shape]) -> list[int]:
    return sorted({index for _, factors in shapes for index, _ in factors})


def term_columns(shapes: Iterable[Shape], X: Floats) -> dict[Shape, Floats]:
    """Evaluates each distinct term once."""
    if not (distinct := list(dict.fromkeys(shapes))):
        return {}
    positions = {index: position for position, index in enumerate(used_columns(distinct))}
    exponents = np.zeros((len(distinct), len(positions)), np.intc)
    for row, (_, factors) in zip(exponents, distinct, strict=True):
        for index, exponent in factors:
            row[positions[index]] = exponent
    functions = np.array([function for function, _ in distinct], np.intc)
    values = _core.evaluate_terms(np.asfortranarray(X[:, list(positions)]), exponents, functions)
    return dict(zip(distinct, values.T, strict=True))


class _NotTirError(Exception):
    """Says that a tree has no TIR form, or none within the limits."""


class _Piece(NamedTuple):
    """Holds a product of powers, times at most one function of another such product."""

    powers: Factors = ()
    function: Shape | None = None


_Sum: TypeAlias = dict[_Piece, float]
_ONE: _Sum = {_Piece(): 1.0}


@quietly
def as_tir(expression: Expression) -> Tir | None:
    """Returns the same function in the TIR form, or None if it has no such form."""
    tree, values = expression
    factors = parts(unsigned(tree)[1], "product")
    moving = [factor for factor in factors if contains(factor, "column")]
    readings = [("id", tree)]
    if tree.kind in OUTER_FUNCTIONS:
        readings.append((tree.kind, tree.children[0]))
    elif len(moving) == 1 and moving[0].kind in ("exp", "sqrt"):  # they take in a coefficient
        g, (inner,), _ = moving[0]
        scale = product(factor for factor in factors if factor is not moving[0])
        if g == "exp":
            readings.append((g, total([inner, call("log", call("abs", scale))])))
        else:
            readings.append((g, product([scale, scale, inner])))
    for g, ratio in readings:
        with contextlib.suppress(_NotTirError):
            return _normalised(g, *_fraction(ratio, values))
    return None


def _normalised(g: str, above: _Sum, below: _Sum) -> Tir:
    """Builds a `Tir` from a fraction, scaled so that the denominator has a 1."""
    pieces = [*above, *below]
    if common := next((piece.powers for piece in pieces if piece.function and piece.powers), None):
        divisor = {_Piece(_raised(common, -1)): 1.0}
        above, below = _times(above, divisor), _times(below, divisor)
    if any(piece.function and piece.powers for piece in [*above, *below]):
        raise _NotTirError
    scale = np.float64(below.get(_Piece()) or next(filter(None, below.values()), 1))

    def weights_of(side: _Sum) -> dict[Shape, float]:
        terms = ((piece, weight) for piece, weight in side.items() if any(piece))
        return {k.function or (CODES["id"], k.powers): float(w / scale) for k, w in terms}

    p, q = weights_of(above), weights_of(below)
    intercept = float(above[_Piece()] / scale) if _Piece() in above else None
    q_intercept = float(bool(below.get(_Piece())) or not q)
    return Tir(g, (*p,), (*q,), (*p.values(), *q.values()), intercept, q_intercept)


def _fraction(node: Node, values: tuple[float, ...] = ()) -> tuple[_Sum, _Sum]:
    """Multiplies a node out into a numerator and a denominator."""
    if not contains(node, "column"):
        return {_Piece(): value_of(Expression(node, values))}, _ONE
    if node.kind == "column":
        return {_Piece(((node.index, 1),)): 1.0}, _ONE
    if node.kind in TERM_FUNCTIONS:
        return {_Piece((), (CODES[node.kind], _bare_product(node.children[0]))): 1.0}, _ONE
    if node.kind == "power":
        return _power(node.children[0], number_in(node.children[1]), values)
    if node.kind not in ("sum", "product", "quotient", "negative"):
        raise _NotTirError
    above, below = _fraction(node.children[0], values)
    for top, bottom in (_fraction(child, values) for child in node.children[1:]):
        if node.kind == "sum" and bottom == below:
            above = _plus(above, top)
        elif node.kind == "sum":
            above, below = _plus(_times(above, bottom), _times(top, below)), _times(below, bottom)
        else:
            top, bottom = (top, bottom) if node.kind == "product" else _inverted(top, bottom)
            above, below = _times(above, top), _times(below, bottom)
    return _times(above, {_Piece(): -1.0}) if node.kind == "negative" else above, below


def _inverted(above: _Sum, below: _Sum) -> tuple[_Sum, _Sum]:
    """Returns the reciprocal of a fraction. A lone product gets negative powers."""
    (piece, weight), *others = above.items()
    if others or piece.function or not weight:
        return below, above
    return _times(below, {_Piece(_raised(piece.powers, -1)): 1 / weight}), _ONE


def _power(base: Node, exponent: float | None, values: tuple[float, ...]) -> tuple[_Sum, _Sum]:
    """Returns the fraction for a whole or half power of the base."""
    if exponent is None or abs(exponent) > limits.EXPONENT or 2 * exponent % 1:
        raise _NotTirError
    if exponent % 1:
        root = CODES["sqrt"], _raised(_bare_product(base), int(2 * exponent))
        return {_Piece((), root): 1.0}, _ONE
    if base.kind == "column" and exponent:
        return {_Piece(((base.index, int(exponent)),)): 1.0}, _ONE
    top, bottom = _fraction(base, values) if exponent > 0 else _inverted(*_fraction(base, values))
    above = below = _ONE
    for _ in range(abs(int(exponent))):
        above, below = _times(above, top), _times(below, bottom)
    return above, below


def _bare_product(node: Node) -> Factors:
    """Returns the factors of a product of whole powers that has no coefficient."""

    def is_bare(part: Node) -> bool:
        if part.kind in ("product", "quotient"):
            return all(map(is_bare, part.children))
        base = part.children[0] if part.kind == "power" else part
        return base.kind == "column" or number_in(base) == 1

    if not is_bare(node):
        raise _NotTirError
    ((piece,), _) = _fraction(node)
    if piece.function or not piece.powers:
        raise _NotTirError
    return piece.powers


def _raised(powers: Factors, exponent: int) -> Factors:
    return tuple((index, k * exponent) for index, k in powers)


def _merged(powers: Iterable[tuple[int, int]]) -> Factors:
    """Adds up the exponents of each column, and drops those that come to 0."""
    exponents: Counter[int] = Counter()
    for index, exponent in powers:
        exponents[index] += exponent
    return tuple(sorted(pair for pair in exponents.items() if pair[1]))


def _plus(first: _Sum, second: _Sum) -> _Sum:
    return first | {piece: first.get(piece, 0) + weight for piece, weight in second.items()}


def _times(first: _Sum, second: _Sum) -> _Sum:
    if second is _ONE or first is _ONE:
        return first if second is _ONE else second
    if len(first) * len(second) > limits.CONSTANTS:
        raise _NotTirError
    found: _Sum = {}
    for (a, u), (b, v) in itertools.product(first.items(), second.items()):
        piece = _Piece(_merged(a.powers + b.powers), a.function or b.function)
        if (a.function and b.function) or any(abs(k) > limits.EXPONENT for _, k in piece.powers):
            raise _NotTirError
        found[piece] = found.get(piece, 0) + u * v
    return found
