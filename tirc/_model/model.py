"""`Model`: a `Formula` of the TIR form, which shows its terms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .. import _core
from .._data import limits
from .._data.arrays import Floats, row_blocks
from .._data.inputs import read_names
from .._data.reading import Data, Layout
from .._data.table import Table
from .._fit.assumptions import Assumptions
from .._fit.doubts import doubts
from .._fit.driver import Solver
from .._fit.finishing import Finished
from .._fit.optimum import Optimum
from .._fit.solving import solve
from .._fit.tir_fit import TirFitter
from .._fit.tir_forms import is_as_good, without_noise
from .._fit.uncertainty import Statistics, reordered
from .._formula.functions import CODES, OUTER_FUNCTIONS
from .._formula.notation import to_text
from .._formula.tir import Term, Tir, make_term, term_columns, term_tree, used_columns
from .._formula.tree import in_reading_order, nodes, parts
from .call import Call, remember
from .encoding import encode_tir
from .formula import Formula
from .storage import Document

# `p`, `q` and `intercept` show a denominator without a constant times this, so that the 1 of the
# TIR form is lost in rounding.
LIMIT_SCALE = 1e100
STARTING_ROWS = 20_000
NOISE_BELOW_ZERO = 0.2  # of the largest y


@dataclass(frozen=True, init=False, repr=False)
class Model(Formula):
    """The immutable formula ``g((intercept + sum(p)) / (1 + sum(q)))``."""

    _tir: Tir = field(kw_only=True)

    def __init__(
        self,
        p: Iterable[Term],
        q: Iterable[Term] = (),
        g: str = "id",
        intercept: float = 0.0,
        feature_names: Iterable[object] | None = None,
    ) -> None:
        tir = Tir(
            _read_terms("p", p),
            _read_terms("q", q),
            limits.one_of("outer function", g, OUTER_FUNCTIONS),
            limits.real_number("intercept", intercept) or None,
        )
        names = None if feature_names is None else read_names(feature_names)
        vars(self).update(vars(self._from_tir(tir, None if names is None else Layout(names))))

    @property
    def p(self) -> tuple[Term, ...]:
        return self._shown(self._tir.p)

    @property
    def q(self) -> tuple[Term, ...]:
        return self._shown(self._tir.q)

    @property
    def g(self) -> str:
        return self._tir.g

    @property
    def intercept(self) -> float:
        return (self._tir.intercept or 0.0) * self._scale

    @property
    def size(self) -> int:
        """The paper's count of the nodes in the expression tree."""
        return self._tir.size

    @property
    def _scale(self) -> float:
        return 1.0 if self._tir.q_constant else LIMIT_SCALE

    def _shown(self, terms: tuple[Term, ...]) -> tuple[Term, ...]:
        return tuple(make_term(term._shape, term.weight * self._scale) for term in terms)

    def _evaluate(self, X: Floats) -> Floats:
        """A term that divides by zero leaves the model undefined, whatever becomes of it."""
        values = super()._evaluate(X)
        divisors = {
            (factor.children[0] if factor.kind == "power" else factor)
            for node in nodes(self._expression.tree)
            if node.kind == "quotient"
            for factor in parts(node.children[1], "product")
        }
        for index in (node.index for node in divisors if node.kind == "column"):
            values[(X[:, index] == 0) & np.isfinite(values)] = np.nan
        return values

    def _refitted(
        self, data: Data, assumptions: Assumptions, options: Mapping[str, Any]
    ) -> tuple[Formula, list[str]]:
        """With groups, bounds or counts, the result is a plain `Formula`."""
        if data.grouping or options["bounds"] is not None or assumptions.likelihood.size_option:
            return super()._refitted(data, assumptions, options)
        table, own = data.table, self._tir
        tir = replace(own, intercept=own.intercept or 0.0 if assumptions.intercept else None)
        _check_defined(tir, table, data.layout.columns)
        # The best fit may take the argument of these to the edge of their domain.
        boxes = [] if tir.g in ("log", "sqrt") else [table.box]
        fitter = TirFitter(assumptions.likelihood.first_view(table.thinned(STARTING_ROWS)), boxes)
        fitted = without_noise(fitter.fit(tir, from_own=True), fitter)
        if self.r2 is not None and own.intercept is None and fitted.tir.p:
            bare = fitter.polish(replace(fitted.tir, intercept=None))
            fitted = (
                bare if is_as_good(bare.fit.error, fitted.fit.error, 1, fitter.table) else fitted
            )
        nearby = fitter.polish(tir)
        tir = nearby.tir if 2 * nearby.fit.error < fitted.fit.error else fitted.tir
        finished, _ = solve(lambda view: Optimum(fitter.polish(tir, view).fit), table, assumptions)
        model = self._from_finished_tir(tir, finished, data, remember(data, options))
        # The form has its own order of constants, and unused ones.
        fit = Solver(model._expression, finished.fit.solver.table).measure(model._values)
        read = finished._replace(fit=fit, statistics=(model._fitted_statistics("refit"),))
        names = model._constant_names
        model._with_cautions(table, assumptions)
        return model, list(doubts(read, Optimum(read.fit), table, assumptions, names))

    def _encode(self) -> Document:
        return encode_tir(self._tir) | self._encode_fit()

    @classmethod
    def _from_tir(
        cls,
        tir: Tir,
        layout: Layout | None,
        statistics: Statistics | None = None,
        r2: float | None = None,
    ) -> Self:
        if len(tir.shapes) > limits.MODEL_TERMS:
            raise ValueError(f"a model has at most {limits.MODEL_TERMS:,} terms")
        last = max(used_columns(tir.shapes), default=-1)
        if layout and last >= (count := len(layout.columns)):
            raise ValueError(f"a term uses column {last}, but there are {count} feature_names")
        expression = in_reading_order(tir.expression())[0]
        return cls._make(expression, layout, None, statistics, r2)._with(_tir=tir)

    @classmethod
    def _from_finished_tir(cls, tir: Tir, finished: Finished, data: Data, call: Call) -> Self:
        """The constants of `finished` are the form's coefficients."""
        tir = tir.with_coefficients(finished.fit.values)
        expression, order = in_reading_order(tir.expression())
        statistics = reordered(finished.statistics[0], order)
        model = cls._make(expression, data.layout, None, statistics, finished.r2)
        return model._with(_tir=tir, _call=call)


def term_text(term: Term, names: Sequence[str]) -> str:
    return to_text(term_tree(term._shape), names)


def can_reach(g: str, table: Table, forgives_noise: bool) -> bool:
    """Every g is monotone, so the ends of y decide. Noise may take a peak's tails below zero."""
    low, high = table.y.min(), table.y.max()
    if g == "exp" and forgives_noise and -low < NOISE_BELOW_ZERO * high:
        return True
    return _core.invert(CODES[g], [low, high]) is not None


def _check_defined(tir: Tir, table: Table, names: Sequence[str]) -> None:
    undefined = dict.fromkeys(tir.shapes, 0)
    for rows in row_blocks(len(table.y)):
        for shape, values in term_columns(tir.shapes, table.X[rows]).items():
            undefined[shape] += int(np.count_nonzero(~np.isfinite(values)))
    for shape, count in undefined.items():
        if count:
            raise ValueError(
                f"the term {term_text(make_term(shape), names)} is undefined or infinite "
                f"on {count} of {len(table.y)} rows"
            )
    if not can_reach(tir.g, table, forgives_noise=True):
        raise ValueError(f"y has values that the outer function {tir.g} cannot reach")


def _read_terms(side: str, terms: Iterable[Term]) -> tuple[Term, ...]:
    found = tuple(terms) if isinstance(terms, Iterable) else None
    if found is None or not all(isinstance(term, Term) for term in found):
        raise TypeError(f"{side} must be a list of tirc.Term")
    return found
