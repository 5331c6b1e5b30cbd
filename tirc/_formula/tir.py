"""The TIR form g((intercept + p) / (1 + q)): its parts, and its tree."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import TypeAlias

import numpy as np

from .. import _core
from .._data import limits
from .._data.arrays import Floats
from .functions import CODES, NAMES, TERM_FUNCTIONS
from .size import tree_size
from .tree import (
    ONE,
    Expression,
    Node,
    call,
    column,
    constant,
    number,
    power,
    product,
    quotient,
    total,
)

Factors: TypeAlias = tuple[tuple[int, int], ...]
# The engine's view: a term is its function's code and its (variable, exponent) pairs.
Shape: TypeAlias = tuple[int, Factors]
Structure: TypeAlias = tuple[int, tuple[Shape, ...], tuple[Shape, ...]]
Columns: TypeAlias = dict[Shape, Floats]


@dataclass(frozen=True, init=False, repr=False)
class Term:
    """``weight * function(x[i]**k * ...)``, where `exponents` maps each column i to its k."""

    _shape: Shape
    weight: float

    def __init__(self, function: str, exponents: Mapping[int, int], weight: float = 1.0) -> None:
        code = CODES[limits.one_of("function", function, TERM_FUNCTIONS)]
        if not isinstance(exponents, Mapping):
            raise TypeError(f"exponents must map column indices to powers, not be {exponents!r}")
        pairs = (
            (
                limits.whole_number("a column index", index, 0, limits.FEATURES - 1),
                limits.whole_number("an exponent", exponent, -limits.EXPONENT, limits.EXPONENT),
            )
            for index, exponent in exponents.items()
        )
        factors = tuple(sorted(pair for pair in pairs if pair[1]))
        if not factors:
            raise ValueError("a term needs at least one exponent that is not zero")
        vars(self).update(_shape=(code, factors), weight=limits.real_number("weight", weight))

    @property
    def function(self) -> str:
        return NAMES[self._shape[0]]

    @property
    def exponents(self) -> Mapping[int, int]:
        return MappingProxyType(dict(self._shape[1]))

    def __repr__(self) -> str:
        return f"Term({self.function!r}, {dict(self.exponents)}, {self.weight!r})"


@dataclass(frozen=True)
class Tir:
    p: tuple[Term, ...]
    q: tuple[Term, ...] = ()
    g: str = "id"
    intercept: float | None = 0.0  # None: there is none to fit
    q_constant: bool = True  # False: the denominator has no 1, and one weight of q is held at 1

    @cached_property
    def size(self) -> int:
        """The paper's count of the nodes in the expression tree."""
        return tree_size(Tir(self.p, self.q, self.g).expression().tree)

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple(term._shape for term in self.p + self.q)

    @property
    def structure(self) -> Structure:
        return CODES[self.g], self.shapes[: len(self.p)], self.shapes[len(self.p) :]

    @property
    def coefficients(self) -> tuple[float, ...]:
        """The weights of p and of q, and then the intercept."""
        return (*(term.weight for term in self.p + self.q), self.intercept or 0.0)

    def with_coefficients(self, values: Iterable[float]) -> "Tir":
        *weights, intercept = map(float, values)
        terms, count = tuple(map(make_term, self.shapes, weights)), len(self.p)
        kept = None if self.intercept is None else intercept
        return replace(self, p=terms[:count], q=terms[count:], intercept=kept)

    def expression(self, origins: Sequence[float] | None = None) -> Expression:
        """Its constants are the `coefficients`. q's terms are measured from the `origins`."""
        weights = [constant(index) for index in range(len(self.shapes))]
        above = [term_tree(term._shape, w) for term, w in zip(self.p, weights, strict=False)]
        if self.intercept is not None:
            # "3 - x" reads better than "-x + 3".
            leads = self.intercept > 0 and bool(self.p) and self.p[0].weight < 0
            above.insert(0 if leads else len(above), constant(len(weights)))
        ratio = self._over_denominator(total(above), weights[len(self.p) :], origins)
        return Expression(call(self.g, ratio), self.coefficients)

    def _over_denominator(
        self, above: Node, weights: list[Node], origins: Sequence[float] | None
    ) -> Node:
        shapes = self.shapes[len(self.p) :]
        if origins is not None:
            centred = (
                product([weight, total([term_tree(shape), number(-origin)])])
                for weight, shape, origin in zip(weights, shapes, origins, strict=True)
            )
            return quotient(above, total([ONE, *centred]))
        if self.q_constant:
            return quotient(above, total([ONE, *map(term_tree, shapes, weights)]))
        weights[[term.weight for term in self.q].index(1)] = ONE
        if len(shapes) > 1 or shapes[0][0] != CODES["id"]:
            return quotient(above, total(map(term_tree, shapes, weights)))
        # A denominator that is one product joins the factors: x*sin(t), not sin(t)/(1/x).
        inverse = tuple((index, -exponent) for index, exponent in shapes[0][1])
        if len(self.p) == 1 and self.intercept is None:
            return _monomial(constant(0), inverse, term_tree(self.p[0]._shape))
        return _monomial(ONE, inverse, above) if self.p else _monomial(above, inverse)


@lru_cache(maxsize=1024)
def term_tree(shape: Shape, weight: Node = ONE) -> Node:
    function, factors = shape
    if function == CODES["id"]:
        return _monomial(weight, factors)
    return product([weight, call(NAMES[function], _monomial(ONE, factors))])


def _monomial(first: Node, factors: Factors, last: Node = ONE) -> Node:
    above = (power(column(i), number(k)) for i, k in factors if k > 0)
    below = (power(column(i), number(-k)) for i, k in factors if k < 0)
    return quotient(product([first, *above, last]), product(below))


def make_term(shape: Shape, weight: float = 0.0) -> Term:
    """Skips the checks, for shapes that are known to be sound."""
    term = object.__new__(Term)
    vars(term).update(_shape=shape, weight=float(weight))
    return term


def from_structure(structure: Structure) -> Tir:
    g, p, q = structure
    return Tir(tuple(map(make_term, p)), tuple(map(make_term, q)), NAMES[g])


def renumbered(tir: Tir, columns: Mapping[int, int]) -> Tir:
    """The same terms on other column numbers. Columns without a number are left out."""

    def moved(terms: tuple[Term, ...]) -> Iterator[Term]:
        for term in terms:
            powers: dict[int, int] = {}
            for index, exponent in term.exponents.items():
                if index in columns:
                    powers[columns[index]] = powers.get(columns[index], 0) + exponent
            if factors := tuple(sorted(pair for pair in powers.items() if pair[1])):
                yield make_term((term._shape[0], factors), term.weight)

    return replace(tir, p=tuple(moved(tir.p)), q=tuple(moved(tir.q)))


def used_columns(shapes: Iterable[Shape]) -> list[int]:
    return sorted({index for _, factors in shapes for index, _ in factors})


def term_columns(shapes: Iterable[Shape], X: Floats) -> Columns:
    """Evaluates each distinct term once."""
    if not (distinct := list(dict.fromkeys(shapes))):
        return {}
    places = {index: place for place, index in enumerate(used_columns(distinct))}
    exponents = np.zeros((len(distinct), len(places)), np.intc)
    for row, (_, factors) in zip(exponents, distinct, strict=True):
        for index, exponent in factors:
            row[places[index]] = exponent
    functions = np.array([function for function, _ in distinct], np.intc)
    values = _core.evaluate_terms(np.asfortranarray(X[:, list(places)]), exponents, functions)
    return dict(zip(distinct, values.T, strict=True))
