"""`Model`: the view of a formula of the TIR form, which shows its terms."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .._data import limits
from .._data.dataset import Schema
from .._data.frames import read_names
from .._expr.functions import NAMES
from .._expr.tir import Factors, Tir, read_shape, read_tir
from .._fitting.fit import Fit
from .formula import Formula, viewed
from .frozen import Frozen


@dataclass(frozen=True, init=False, repr=False)
class Term:
    """The immutable term ``weight * function(x[i]**k * ...)`` of a `Model`.

    Parameters
    ----------
    function : {"id", "tanh", "sin", "cos", "log", "exp", "sqrt"}
        Like the other arguments, it is kept as an attribute.
    exponents : mapping of int to int
        The power k of each column i.
    weight : float, default 1.0
        The factor before the function.

    Examples
    --------
    >>> print(tirc.Model([tirc.Term("sin", {0: 2, 3: -1}, 0.5)]))
    0.5*sin(x0**2/x3)
    """

    function: str
    _factors: Factors
    weight: float

    def __init__(self, function: str, exponents: Mapping[int, int], weight: float = 1.0) -> None:
        _, factors = read_shape(function, exponents)
        object.__setattr__(self, "function", str(function))
        object.__setattr__(self, "_factors", factors)
        object.__setattr__(self, "weight", limits.real_number("weight", weight))

    @property
    def exponents(self) -> Mapping[int, int]:
        """The power of each column, by its index."""
        return Frozen(self._factors)

    def __repr__(self) -> str:
        return f"Term({self.function!r}, {dict(self.exponents)}, {self.weight!r})"


@dataclass(frozen=True, init=False, repr=False)
class Model(Formula):
    """A `Formula` of the TIR form, ``g((intercept + sum(p)) / (q_intercept + sum(q)))``.

    The arguments are its attributes. It is undefined wherever one of its terms divides by zero.
    `refit` fits an intercept too, unless a search left it out and the data do not call for one.

    Parameters
    ----------
    p, q : iterable of Term
    g : {"id", "atan", "tan", "tanh", "log", "exp", "sqrt"}, default "id"
    intercept, q_intercept : float, default 0.0 and 1.0
    feature_names : iterable, optional
        Without them, the columns are x0, x1, ...

    Examples
    --------
    >>> model = tirc.Model([tirc.Term("id", {0: 1}, 6)], [tirc.Term("id", {0: 1})], q_intercept=2)
    >>> model.predict([1, 4]).round(6)
    array([2., 4.])
    """

    def __init__(
        self,
        p: Iterable[Term],
        q: Iterable[Term] = (),
        g: str = "id",
        intercept: float = 0.0,
        feature_names: Iterable[object] | None = None,
        q_intercept: float = 1.0,
    ) -> None:
        above, below = (
            [(term.function, term.exponents, term.weight) for term in _read_terms(side, terms)]
            for side, terms in (("p", p), ("q", q))
        )
        intercept = limits.real_number("intercept", intercept)
        tir = read_tir(g, above, below, intercept or None, q_intercept)
        schema = None if feature_names is None else Schema(read_names(feature_names))
        object.__setattr__(self, "_fit", Fit.of_tir(tir, schema))

    @property
    def p(self) -> tuple[Term, ...]:
        """The terms of the numerator."""
        return self._terms[: len(self._tir.p)]

    @property
    def q(self) -> tuple[Term, ...]:
        """The terms of the denominator."""
        return self._terms[len(self._tir.p) :]

    @property
    def g(self) -> str:
        """The outer function."""
        return self._tir.g

    @property
    def intercept(self) -> float:
        """The numerator's constant."""
        return self._tir.intercept or 0.0

    @property
    def q_intercept(self) -> float:
        """The denominator's constant; 0 where it has none, as in ``sin(t)/(1/x)``."""
        return self._tir.q_intercept

    @property
    def _tir(self) -> Tir:
        assert self._fit.tir
        return self._fit.tir

    @property
    def _terms(self) -> tuple[Term, ...]:
        pairs = zip(self._tir.p + self._tir.q, self._tir.weights, strict=True)
        return tuple(Term(NAMES[code], dict(factors), weight) for (code, factors), weight in pairs)


def formula_of(fit: Fit) -> Formula:
    """Wraps a fit as a `Model` if it is held to the TIR form, and else as a `Formula`."""
    return viewed(fit, Model if fit.tir else Formula)


def _read_terms(side: str, terms: Iterable[Term]) -> tuple[Term, ...]:
    found = tuple(terms) if isinstance(terms, Iterable) else None
    if found is None or not all(isinstance(term, Term) for term in found):
        raise TypeError(f"{side} must be a list of tirc.Term")
    return found
