"""Fits a survivor by least squares on the search's rows, and writes it plainly."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats
from .._data.table import Table, widened
from .._fit.driver import CLEARLY_INDEPENDENT, Fit, Solver, nats_lost
from .._fit.groups import predictions_and_slopes
from .._fit.snapping import fit_products, snapped
from .._fit.tir_fit import TirFit, TirFitter, regressed, tidied, with_sorted_terms
from .._fit.tir_forms import divided_through, with_plain_roots, without_noise
from .._formula.presenting import present
from .._formula.products import (
    Product,
    Value,
    constant_term,
    copied,
    from_expression,
    to_expression,
)
from .._formula.simplifying import simplify
from .._formula.tir import Tir
from .._formula.tree import Expression
from .._score.likelihoods import SQUARED
from .._score.prior import structure_nats
from .._search.population import Survivor
from .._search.problem import Problem


class Draft(NamedTuple):
    """A formula of the mean, with constants that are good on the sample."""

    expression: Expression
    tir: Tir | None = None  # if it is to be a `Model`; the expression is then its own
    terms: list[Product] | None = None  # as searched, if it may be snapped
    rows: Table | None = None  # those of an exact fit, or of one group, that it was fitted to
    names: Sequence[str] | None = None
    curve: str | None = None
    is_guess: bool = False


class Drafter:
    def __init__(self, problem: Problem, sample: Table, view: Table) -> None:
        """`view` is the sample as the search saw it."""
        self.problem, self.settings = problem, problem.settings
        self.sample, self.view = sample, view
        self.likelihood = problem.assumptions.likelihood
        self.makes_models = not (self.settings.wide or self.likelihood.is_linked)
        self._fitters: dict[int, TirFitter] = {}

    @cached_property
    def boxes(self) -> list[Floats]:
        """Where a formula should keep clear of poles, from the most to the least demanding."""
        requirements = self.problem.assumptions.requirements
        domains = [requirements.domain] if requirements and requirements.text else []
        box = self.problem.table.box
        return [*domains, widened(box, self.sample.X), box]

    def forget_columns(self) -> None:
        self._fitters.clear()

    def by_regression(self, tirs: Sequence[Tir], table: Table) -> list[Draft]:
        """The paper's final fit."""
        return [Draft((own := tidied(tir)).expression(), own) for tir in regressed(tirs, table)]

    def draft(self, survivor: Survivor) -> Draft | None:
        """Another population's weights stay only for one group, or for an exact fit, whose small
        terms they alone can find.
        """
        rows, form = survivor.rows or self.view, survivor.form
        if isinstance(form, Tir):
            fitted = self._plain_fit(form, rows)
            if not self._keeps(rows, fitted.fit):
                fitted = self._plain_fit(form, rows := self.view)
            fitted = self._without_idle_intercept(fitted, rows)
            if self.makes_models:
                return Draft(fitted.tir.expression(), fitted.tir, rows=self._unless_view(rows))
            form = from_expression(fitted.tir.expression())
        simplify(form := copied(form))
        if not self._keeps(rows, fit_products(form, rows, self.boxes)):
            fit_products(form, rows := self.view, self.boxes)
        return self._from_terms(form, rows) if self._is_allowed(form) else None

    def plainer(self, draft: Draft, worth: float = 1.0) -> Draft | None:
        """With each coefficient that suits only one unit set free, and then all of them snapped."""
        if draft.terms is None:
            return None
        terms, rows = copied(draft.terms), draft.rows or self.view
        for value in structure_nats(terms, len(rows.X.T))[1] if self.settings.wide else ():
            value.fitted = True
            freed = to_expression(terms)[0]
            fit = Solver(freed, rows).measure(freed.values)
            value.fitted = fit.independence >= CLEARLY_INDEPENDENT**2
        simplify(terms)
        return self._from_terms(snapped(terms, rows, self.boxes, self._is_allowed, worth), rows)

    def _keeps(self, rows: Table, fit: Fit) -> bool:
        return rows is self.view or self.view.groups is not None or rows.is_exact(fit.error)

    def _is_allowed(self, terms: list[Product]) -> bool:
        """Simplifying may bring out a constant term."""
        return self.settings.intercept or not constant_term(terms)

    def _from_terms(self, terms: list[Product], rows: Table) -> Draft:
        written, functions = copied(terms), self.settings.functions
        present(written, has_sine="sin" in functions)
        if any(term.powers for term in terms):
            written = self.likelihood.unlinked_terms(written)
        elif self.likelihood.is_linked:
            written = [Product(Value(self.sample.mean, True))]
        expression = to_expression(written, roots="sqrt" in functions)[0]
        return Draft(expression, None, terms, self._unless_view(rows))

    def _unless_view(self, rows: Table) -> Table | None:
        return None if rows is self.view else rows

    def _fitter(self, rows: Table) -> TirFitter:
        return self._fitters.setdefault(id(rows), TirFitter(rows, self.boxes))

    def _plain_fit(self, tir: Tir, rows: Table) -> TirFit:
        fitter = self._fitter(rows)
        tir = tir if self.settings.intercept else replace(tir, intercept=None)
        tir = with_plain_roots(tir, self.boxes[-1]) if "id" in self.settings.functions else tir
        plain = divided_through(fitter.fit(with_sorted_terms(tir)), fitter, self.settings.exponents)
        plain = without_noise(plain, fitter)
        tidy = tidied(plain.tir)
        return plain if tidy == plain.tir else fitter.polish(tidy)

    def _without_idle_intercept(self, fitted: TirFit, rows: Table) -> TirFit:
        """If it does not earn the cost of a constant. Within exp or a link it is the scale."""
        tir, cost = fitted.tir, math.log(len(rows.y)) / 2
        if (
            not tir.p
            or tir.intercept is None
            or tir.g == "exp"
            or self.likelihood.is_linked
            or not 0 < fitted.fit.error < math.inf
        ):
            return fitted
        # The intercept is the last constant, so this is its effect beyond that of the others.
        shift = float(np.linalg.qr(fitted.fit.jacobian_root).R[-1, -1]) * tir.intercept / rows.unit
        if nats_lost(fitted.fit.error + shift * shift, fitted.fit.error, rows) > 10 * cost:
            return fitted
        bare = self._fitter(rows).polish(replace(tir, intercept=None))
        before, after = (self._left_out_nats(own.fit, rows) for own in (fitted, bare))
        return bare if after - before < cost else fitted

    def _left_out_nats(self, fit: Fit, rows: Table) -> float:
        likelihood, rows = (self.likelihood, self.sample) if rows is self.view else (SQUARED, rows)
        return likelihood.left_out_nats(rows, *predictions_and_slopes(fit.expression, (), rows))
