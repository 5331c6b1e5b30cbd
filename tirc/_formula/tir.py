"""The TIR form g((intercept + p) / (1 + q)): its parts, and its value on rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TypeAlias

import numpy as np

from .. import _core
from .._data import limits
from .._data.arrays import Floats, row_blocks

Factors: TypeAlias = tuple[tuple[int, int], ...]
# The engine's view: a term is its function's code and its (variable, exponent) pairs.
Shape: TypeAlias = tuple[int, Factors]
Structure: TypeAlias = tuple[int, tuple[Shape, ...], tuple[Shape, ...]]
Columns: TypeAlias = dict[Shape, Floats]

NAMES = ("id", "tanh", "sin", "cos", "log", "exp", "sqrt", "atan", "tan")
CODES = {name: code for code, name in enumerate(NAMES)}
TERM_FUNCTIONS = NAMES[:7]
OUTER_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "id": np.asarray,
    "atan": np.arctan,
    "tan": np.tan,
    "tanh": np.tanh,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
}
# A term of q with just this weight marks a denominator whose 1 is lost in rounding.
LIMIT = 1e100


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
                limits.whole_number("a column index", column, 0, limits.FEATURES - 1),
                limits.whole_number("an exponent", power, -limits.EXPONENT, limits.EXPONENT),
            )
            for column, power in exponents.items()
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
    intercept: float = 0.0

    @property
    def size(self) -> int:
        """The paper's count of the nodes in the expression tree."""
        nodes = sum(3 + 3 * len(factors) for _, factors in shapes(self))
        return 2 + nodes + (2 if self.q else 0)


def make_term(shape: Shape, weight: float = 0.0) -> Term:
    """Skips the checks, for shapes that are known to be sound."""
    term = object.__new__(Term)
    vars(term).update(_shape=shape, weight=float(weight))
    return term


def from_structure(structure: Structure) -> Tir:
    g, p, q = structure
    return Tir(tuple(map(make_term, p)), tuple(map(make_term, q)), NAMES[g])


def to_structure(formula: Tir) -> Structure:
    listed, count = shapes(formula), len(formula.p)
    return CODES[formula.g], listed[:count], listed[count:]


def renumbered(formula: Tir, columns: Mapping[int, int]) -> Tir:
    """The same formula on other column numbers. Columns without a number are left out."""

    def moved(terms: tuple[Term, ...]) -> Iterator[Term]:
        for term in terms:
            powers: dict[int, int] = {}
            for column, power in term.exponents.items():
                if column in columns:
                    powers[columns[column]] = powers.get(columns[column], 0) + power
            if factors := tuple(sorted(pair for pair in powers.items() if pair[1])):
                yield make_term((term._shape[0], factors), term.weight)

    return Tir(tuple(moved(formula.p)), tuple(moved(formula.q)), formula.g, formula.intercept)


def in_lowest_terms(formula: Tir) -> tuple[Tir, float]:
    """The formula without the common factor `LIMIT`, if it has it, and the constant beside q."""
    if all(term.weight != LIMIT for term in formula.q):
        return formula, 1.0
    p, q = (tuple(make_term(t._shape, t.weight / LIMIT) for t in s) for s in (formula.p, formula.q))
    return Tir(p, q, formula.g, formula.intercept / LIMIT), 0.0


def shapes(formula: Tir) -> tuple[Shape, ...]:
    return tuple(term._shape for term in formula.p + formula.q)


def used_columns(*formulas: Tir) -> list[int]:
    return sorted({i for formula in formulas for _, factors in shapes(formula) for i, _ in factors})


def term_columns(formulas: Iterable[Tir], X: Floats) -> Columns:
    """Evaluates each distinct term of the formulas once."""
    formulas = list(formulas)
    distinct = list(dict.fromkeys(shape for formula in formulas for shape in shapes(formula)))
    if not distinct:
        return {}
    places = {column: place for place, column in enumerate(used_columns(*formulas))}
    exponents = np.zeros((len(distinct), len(places)), np.intc)
    for row, (_, factors) in zip(exponents, distinct, strict=True):
        for column, power in factors:
            row[places[column]] = power
    functions = np.array([function for function, _ in distinct], np.intc)
    values = _core.evaluate_terms(np.asfortranarray(X[:, list(places)]), exponents, functions)
    return dict(zip(distinct, values.T, strict=True))


def weighted_sum(constant: float, terms: tuple[Term, ...], columns: Columns, rows: int) -> Floats:
    total = np.full(rows, constant)
    for term in terms:
        total += term.weight * columns[term._shape]
    return total


@np.errstate(all="ignore")
def combine(formula: Tir, columns: Columns, rows: int) -> Floats:
    """The formula's value, from its terms' columns."""
    ratio = weighted_sum(formula.intercept, formula.p, columns, rows)
    if formula.q:
        ratio /= weighted_sum(1.0, formula.q, columns, rows)
    return OUTER_FUNCTIONS[formula.g](ratio)


def evaluate(formula: Tir, X: Floats) -> Floats:
    values = np.empty(len(X))
    for rows in row_blocks(len(X)):
        values[rows] = combine(formula, term_columns([formula], X[rows]), len(X[rows]))
    return values
