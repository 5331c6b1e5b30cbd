"""The wide search's survivors as formulas: refitted, snapped to plain values, and written plainly."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

from .._data.table import Table, widened
from .._fit.driver import Solver
from .._fit.evidence import left_out_nats, model_nats
from .._fit.snapping import IDLE_TERM_NATS, fit_products, snapped
from .._fit.tir_fit import TirFitter, tidied
from .._fit.tir_forms import divided_through, without_noise
from .._formula.presenting import present
from .._formula.products import Product, from_expression, sums, to_expression
from .._formula.simplifying import simplify
from .._formula.tir import Tir
from .._model.formula import Formula
from .._model.selection import Candidate, description_length
from .population import Survivor
from .problem import Problem

NEAR_NATS = 25  # only formulas this close to the pick are worth snapping
MOST_SNAPPED = 6
EXACT_NATS_PER_ROW = 7  # earned by a fit that is exact even on the smallest y


class _Draft(NamedTuple):
    terms: list[Product]
    survivor: Survivor
    rows: Table  # with the weights to fit by


class WideFinisher:
    def __init__(self, problem: Problem, sample: Table, hurried: bool) -> None:
        self.problem, self.sample, self.hurried = problem, sample, hurried
        self.boxes = [widened(problem.table.box, sample.X), problem.table.box]

    def candidates(self, survivors: Sequence[Survivor]) -> list[Candidate]:
        drafts = [self._draft(survivor) for survivor in survivors]
        rough = [self._candidate(draft, self.sample) for draft in drafts]
        lengths = [description_length(own, len(self.problem.table.y)) for own in rough]
        nearest = sorted(range(len(drafts)), key=lengths.__getitem__)[:MOST_SNAPPED]
        for place in () if self.hurried else nearest:
            if lengths[place] <= lengths[nearest[0]] + NEAR_NATS:
                drafts[place] = self._snapped(drafts[place])
                rough[place] = self._candidate(drafts[place], self.sample)
        if len(self.problem.table.y) == len(self.sample.y):
            return rough
        return [self._candidate(draft, self.problem.table) for draft in drafts]

    def formulas(self, survivors: Sequence[Survivor]) -> list[Formula]:
        table = self.problem.table
        return [self._formula(self._draft(survivor), table) for survivor in survivors]

    def _draft(self, survivor: Survivor) -> _Draft:
        """Relative weights stay only for an exact fit, whose small terms they alone can find."""
        own = survivor.rows or self.sample
        terms = survivor.form
        if isinstance(terms, Tir):
            fitter = TirFitter(own, self.boxes)
            fitted = divided_through(fitter.fit(terms), fitter, self.problem.settings.exponents)
            terms = from_expression(tidied(without_noise(fitted, fitter).tir).expression())
        terms = deepcopy(terms)
        simplify(terms)
        error = fit_products(terms, own, self.boxes).error
        if own is not self.sample and own.relative_error(error) > own.exact_error:
            fit_products(terms, own := self.sample, self.boxes)
        return _Draft(terms, survivor, own)

    def _snapped(self, draft: _Draft) -> _Draft:
        terms = snapped(draft.terms, draft.rows, self.boxes)
        before, after = (
            sum(bool(term.powers) for own in sums(found) for term in own)
            for found in (draft.terms, terms)
        )
        nats = draft.survivor.nats - IDLE_TERM_NATS * (before - after)
        return _Draft(terms, draft.survivor._replace(nats=nats), draft.rows)

    def _formula(self, draft: _Draft, table: Table) -> Formula:
        terms = deepcopy(draft.terms)
        if table is not self.sample and draft.rows is self.sample and not self.hurried:
            fit_products(terms, table, self.boxes)
        present(terms)
        expression = to_expression(terms, roots="sqrt" in self.problem.settings.functions)[0]
        fit = Solver(expression, self.sample if self.hurried else table).measure(expression.values)
        return Formula._from_fit(fit, table, self.problem.names)

    def _candidate(self, draft: _Draft, table: Table) -> Candidate:
        formula, rows = self._formula(draft, table), len(self.problem.table.y)
        constants = max(formula._coefficient_count, 1)
        nats = model_nats(constants, draft.survivor.nats, draft.survivor.risk, rows, share=1)
        nats += left_out_nats(formula._expression, self.sample)
        nats -= 0 if draft.rows is self.sample else EXACT_NATS_PER_ROW * rows
        return Candidate(formula, -math.inf if formula.r2 is None else formula.r2, nats)
