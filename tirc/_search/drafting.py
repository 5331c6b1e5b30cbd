"""Makes a proposal of a sum of products: simplifies it, fits it, and writes it plainly."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._data.arrays import Floats
from .._data.dataset import Dataset, canonical_columns, distinct_columns, is_binary, widened
from .._expr.definitions import definitions_in
from .._expr.origins import take_origins
from .._expr.presentation import name_constants, standardise
from .._expr.products import (
    Product,
    Value,
    calls,
    column_exponents,
    constant_term,
    copied,
    from_expression,
    to_expression,
)
from .._expr.simplification import simplify, straighten, take_roots, take_thresholds
from .._expr.tir import Tir, as_tir
from .._fitting.conventions import conventional
from .._fitting.fit import Fit
from .._fitting.labelling import fitted_apart, labelled
from .._fitting.priors import table_priors
from .._fitting.schur import solver_for
from .._fitting.snapping import fit_products, refined, sharpened, snapped
from .._fitting.solver import CLEARLY_INDEPENDENT
from .price import curve_nats, pooled_terms, price_of, structure_nats, with_half_powers
from .problem import Problem
from .proposal import Proposal

LABELLED_SHARE = 0.5  # of the values that a formula may have, since labelling takes many fits


class Drafter:
    """Each method returns None for terms that the options rule out."""

    def __init__(self, problem: Problem, sample: Dataset, view: Dataset) -> None:
        """Takes the sample, and its `view` with the working weights and targets of the search."""
        self.problem, self.settings, self.loss = problem, problem.settings, problem.assumptions.loss
        self.sample, self.view = sample, view
        self.first_view = self.loss.first_view(sample)
        self.switches = {
            i
            for i in np.flatnonzero(is_binary(sample.box, sample.X)).tolist()
            if problem.data.box[i].tolist() == [0, 1] and i not in sample.schema.coded
        }
        self.positive = set(np.flatnonzero(self.boxes[0][:, 0] >= 0).tolist())

    @cached_property
    def boxes(self) -> list[Floats]:
        """Where a formula should keep clear of poles, from the most to the least demanding."""
        requirements, box = self.problem.assumptions.requirements, self.problem.data.box
        domains = [requirements.domain] if requirements and requirements.text else []
        return [*domains, widened(box, self.sample.X), box]

    @cached_property
    def columns(self) -> list[int]:
        """The distinct columns that vary, in an order that does not depend on the user's."""
        firsts = distinct_columns(self.sample, self.sample)
        return [i for i in canonical_columns(self.sample) if firsts.get(i) == i]

    def __call__(self, terms: list[Product], rows: Dataset | None = None) -> Proposal | None:
        """Drafts a member of the population that works on these `rows`, or other terms without.

        Those rows' own weights stay only for one group, or for an exact fit, whose small terms
        they alone can find.
        """
        rows, terms = rows or self.view, copied(terms)
        multiplies_out = not self.settings.wide and _has_origins(terms)
        if multiplies_out and (tir := as_tir(to_expression(terms)[0])):
            terms = from_expression(tir.expression)
        if not self._tidy(terms) or self._has_too_many_values(terms):
            return None
        error = fit_products(terms, rows, self.boxes).error
        terms = self._sharpened(terms, rows)
        if any(call.function == "step" for _, _, call in calls(terms)):
            self._tidy(terms)  # two thresholds may have come to one gap
        if not (rows is self.view or self.view.schema.groups or rows.is_exact(error)):
            fit_products(terms, rows := self.view, self.boxes)
        return self._proposal(terms, rows, terms)

    def labelled(self, proposal: Proposal | None) -> Proposal | None:
        """Gives constants a value for each label or group, wherever the evidence pays for that."""
        groups = self.sample.schema.groups
        if not (proposal and (groups or (proposal.fit.used and self.sample.varying_codes))):
            return proposal
        fit, rows = self.searched(proposal), self.rows_for_labels(proposal)
        is_pooled = groups and not fit.tables_of(rows.schema.group_codes)
        starts = [fit, fitted_apart(fit, rows)[0]] if is_pooled else [fit]
        found = labelled(
            starts,
            rows,
            self.boxes,
            self.settings.max_size,
            most_values=self.settings.most_values * LABELLED_SHARE,
        )
        if found is fit:
            return proposal
        if proposal.terms is not None:
            return self._proposal(from_expression(found.expression), self.view, proposal.terms)
        usual = conventional(solver_for(found.expression, rows).measure(found.values), found.names)
        return proposal._replace(fit=found.with_values(usual.values), rows=None)

    def searched(self, proposal: Proposal) -> Fit:
        """Returns a proposal's formula on the scale that it was fitted on, in its usual form."""
        if proposal.terms is None:
            return proposal.fit
        standardise(terms := copied(proposal.terms), has_sine="sin" in self.settings.functions)
        return self._fit_of(terms, True)

    def rows_for_labels(self, proposal: Proposal) -> Dataset:
        """Returns the sample on that scale."""
        return self.view if proposal.terms is not None else proposal.rows or self.first_view

    def snapped(self, proposal: Proposal, worth: float = 1.0) -> Proposal | None:
        """Holds constants at plain values where the rows, of this `worth` each, allow that.

        Each coefficient that suits only one unit is first set free. None if nothing changes.
        """
        if proposal.terms is None:
            return None
        terms, rows = copied(proposal.terms), proposal.rows or self.view
        for value in structure_nats(terms, len(rows.X.T))[1] if self.settings.wide else ():
            value.fitted = True
            freed = to_expression(terms)[0]
            solution = solver_for(freed, rows).measure(freed.values)
            value.fitted = solution.independence >= CLEARLY_INDEPENDENT**2
        if terms != proposal.terms:
            self._tidy(terms)
        terms = self._sharpened(snapped(terms, rows, self.boxes, self._tidy, worth), rows)
        if to_expression(terms)[0].tree == to_expression(proposal.terms)[0].tree:
            return None
        found = self._proposal(terms, rows, proposal.terms)
        return found and (as_given(found) if proposal.bends is None else found)

    def _fit_of(self, terms: list[Product], has_roots: bool) -> Fit:
        return Fit.unfitted(to_expression(terms, has_roots)[0], self.sample.schema)

    def _has_too_many_values(self, terms: list[Product]) -> bool:
        most = self.settings.most_values
        return most < math.inf and len(to_expression(terms)[1]) > most

    def _sharpened(self, terms: list[Product], rows: Dataset) -> list[Product]:
        has_steps = "step" in self.settings.functions
        return sharpened(terms, rows, self.boxes, self._tidy) if has_steps else terms

    def _tidy(self, terms: list[Product]) -> bool:
        """Simplifies the terms in place. False if that brings out a forbidden constant term."""
        if self.settings.wide and not self.loss.is_counted:
            straighten(terms, self.switches)
        take_thresholds(terms, self.positive)
        keeps_tir, has_lines = not self.settings.wide, "id" in self.settings.functions
        if has_lines:
            take_roots(terms, self.positive, keeps_tir)
        simplify(terms, keeps_tir)
        if has_lines and take_roots(terms, self.positive, keeps_tir):  # simplifying bares some
            simplify(terms, keeps_tir)
        if self.settings.wide and self.problem.origins:
            take_origins(terms, self.problem.origins)
        return self.settings.intercept or not constant_term(terms)

    def _proposal(
        self, terms: list[Product], rows: Dataset, former: list[Product]
    ) -> Proposal | None:
        """Writes and prices the formula of the mean that these terms stand for."""
        settings, link = self.settings, self.loss.link
        is_free = settings.wide or any(call.function == "table" for _, _, call in calls(terms))
        tir = None if is_free else as_tir(to_expression(terms)[0])
        if not (is_free or (tir and self._keeps_to_options(tir := tir.tidied(), former))):
            return None
        if tir and self.problem.makes_models:  # multiplying out may have freed some constants
            values = refined(tir.expression, rows, self.boxes).values
            fit = Fit.unfitted(tir.with_values(values), rows.schema)
            priced = with_half_powers(from_expression(tir.expression))
        else:
            standardise(shown := copied(terms), has_sine="sin" in settings.functions)
            priced = link.unlinked_terms(with_half_powers(shown))
            name_constants(shown)
            is_capped = "max_size" in self.problem.choices
            if is_capped and self._fit_of(shown, True).size > settings.max_size:
                shown = copied(terms)
            if any(term.powers for term in terms):
                shown = link.unlinked_terms(shown)
            elif self.loss.is_counted:
                shown = [Product(Value(self.sample.mean, True))]
            fit = self._fit_of(shown, "sqrt" in settings.functions)
        price = price_of(priced, self.problem)
        is_listed = _is_power_law(pooled_terms(priced, rows.schema))
        is_listed |= bool(definitions_in(fit.tree))
        own_rows = None if rows is self.view else rows
        return Proposal(fit, price, price, table_priors, is_listed, terms=terms, rows=own_rows)

    def _keeps_to_options(self, tir: Tir, former: list[Product]) -> bool:
        """Checks the terms and exponents that multiplying out gave. A guess may bring its own."""
        shapes, (low, high) = tir.p + tir.q, self.settings.exponents
        brought = column_exponents(former)
        return (
            len(shapes) <= min(self.settings.max_terms, max(len(self.sample.y) - 2, 0))
            and all(low <= k <= high or k in brought for _, factors in shapes for _, k in factors)
            and bool(np.isfinite(tir.expression.values).all())
        )


def as_given(proposal: Proposal) -> Proposal:
    """Treats a proposal as the user's own guess, which costs no more than a standard curve."""
    price = min(proposal.price, curve_nats(None))
    return proposal._replace(price=price, bends=None, priors=None, is_listed=True)


def _is_power_law(terms: Sequence[Product]) -> bool:
    """Tells whether the terms are one product of powers of columns, with or without a constant."""
    powers = [term.powers for term in terms if term.powers]
    return len(powers) <= 1 and all(isinstance(k.base, int) for each in powers for k in each)


def _has_origins(terms: list[Product]) -> bool:
    """Tells whether a column is measured from an origin, which the TIR form must multiply out."""
    shifts = (constant_term(call.terms) for _, _, call in calls(terms))
    return any(term and not term.coefficient.fitted and term != Product() for term in shifts)
