"""The wide search's survivors as formulas: refitted, snapped and written plainly."""

import math
from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from typing import NamedTuple

from .._data.table import Table
from .._fit.driver import Solver
from .._fit.finishing import finish
from .._fit.losses import SQUARED
from .._fit.snapping import IDLE_TERM_NATS, fit_products, snapped
from .._formula.presenting import present
from .._formula.products import Product, from_expression, sums, to_expression
from .._formula.simplifying import simplify
from .._formula.tir import Tir
from .._model.formula import Formula
from .._model.selection import Candidate, description_length
from .finisher import Finisher
from .population import Survivor
from .tir_finisher import TirFinisher

NEAR_NATS = 25  # only formulas this close to the pick are worth snapping
FEW_ROWS = 20  # on so few, one constant less can make up for any distance
MOST_SNAPPED = 6
FEW_CONSTANTS = 3


class _Draft(NamedTuple):
    terms: list[Product]
    survivor: Survivor
    rows: Table  # with the weights to fit by


class WideFinisher(Finisher):
    def candidates(self, survivors: Sequence[Survivor]) -> list[Candidate | None]:
        drafts = [self._draft(survivor) for survivor in survivors]
        found = [self._candidate(draft, self.sample) for draft in drafts]
        lengths = [description_length(own, len(self.table.y)) if own else math.inf for own in found]
        # Snapping may take away what broke a constraint, such as an intercept.
        lost = sorted(
            (i for i, own in enumerate(found) if not own), key=lambda i: survivors[i].loss
        )
        nearest = sorted(range(len(drafts)), key=lengths.__getitem__)[:MOST_SNAPPED]
        margin = NEAR_NATS if len(self.table.y) > FEW_ROWS else math.inf
        near = (place for place in nearest if lengths[place] <= lengths[nearest[0]] + margin)
        # Where y spans decades, an idle intercept alone can put the law far behind.
        short = [
            place
            for place, own in enumerate(found)
            if own and len(own.model.constants) <= FEW_CONSTANTS and self.table.spans_decades
        ]
        for place in () if self.haste.skips_refit else {*near, *lost[:MOST_SNAPPED], *short}:
            draft = self._snapped(drafts[place])
            if plainer := self._candidate(draft, self.sample):
                drafts[place], found[place] = draft, plainer
        return (
            [self._candidate(draft, self.table) for draft in drafts] if self.is_sampled else found
        )

    def formulas(self, survivors: Sequence[Survivor]) -> list[Formula | None]:
        fits = (self._formula(self._draft(survivor), self.table) for survivor in survivors)
        return [found and found[0] for found in fits]

    @cached_property
    def _tir_finisher(self) -> TirFinisher:
        return TirFinisher(self.problem, self.sample, self.view, self.haste)

    def _draft(self, survivor: Survivor) -> _Draft:
        """Relative weights stay only for an exact fit, whose small terms they alone can find."""
        rows, terms = survivor.rows or self.view, deepcopy(survivor.form)
        if isinstance(terms, Tir):
            terms = from_expression(self._tir_finisher.plain_fit(terms, rows).tir.expression())
        simplify(terms)
        error = fit_products(terms, rows, self.boxes).error
        if rows is not self.view and not rows.is_exact(error):
            fit_products(terms, rows := self.view, self.boxes)
        return _Draft(terms, survivor, rows)

    def _snapped(self, draft: _Draft) -> _Draft:
        terms = snapped(draft.terms, draft.rows, self.boxes)
        before, after = (
            sum(bool(term.powers) for own in sums(found) for term in own)
            for found in (draft.terms, terms)
        )
        nats = draft.survivor.nats - IDLE_TERM_NATS * (before - after)
        return _Draft(terms, draft.survivor._replace(nats=nats), draft.rows)

    def _formula(self, draft: _Draft, table: Table) -> tuple[Formula, float] | None:
        terms, assumptions = deepcopy(draft.terms), self.problem.assumptions
        refits = self.refits and table is self.table
        if refits and draft.rows is self.view and assumptions.loss is SQUARED:
            fit_products(terms, table, self.boxes)
        present(terms, has_sine="sin" in self.problem.settings.functions)
        expression = to_expression(terms, roots="sqrt" in self.problem.settings.functions)[0]
        fit = Solver(expression, self.whole_view if refits else self.view).measure(
            expression.values
        )
        finished = finish(fit, table, assumptions)
        if not (finished and finished.score > -math.inf):
            return None
        return Formula._from_finished(finished, self.problem.data), finished.score

    def _candidate(self, draft: _Draft, table: Table) -> Candidate | None:
        found = self._formula(draft, table)
        return found and self.candidate(*found, draft.survivor, draft.rows is not self.view, 1)
