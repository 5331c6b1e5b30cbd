"""Plainer ways to write a fitted TIR form.

The default fit lets a denominator lose its constant, so it finds x·sin(t) as K·sin(t)/(1 + K/x)
with a huge K. Where the form allows, such a formula is divided through, and no K is left.
Otherwise the denominator is marked as having no constant.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .. import _core
from .._data.arrays import Floats, quietly
from .._data.table import Table
from .._formula.functions import CODES
from .._formula.tir import Term, Tir, make_term
from .tir_fit import TirFit, TirFitter

SLIGHT = 0.02  # a constant below this share of the denominator's mean may be mere noise
ROUNDING = 1e-13


@quietly
def divided_through(fitted: TirFit, fitter: TirFitter, exponents: tuple[int, int]) -> TirFit:
    """An equally good form that is plainer, or that gives the denominator a real constant."""
    tir = fitted.tir
    if not tir.q or any(term.function != "id" for term in tir.p + tir.q):
        return fitted
    slight = _has_slight_constant(tir, fitter)
    forms = [
        form
        for form in _quotients(tir, keep_constant=not slight)
        if (slight or _intricacy(form) < _intricacy(tir))
        and all(
            np.isfinite(_core.term_bounds(shape, fitter.boxes[-1])).all()
            and all(exponents[0] <= power <= exponents[1] for _, power in shape[1])
            for shape in form.shapes
        )
    ]
    for form in sorted(forms, key=_intricacy):
        trial, spared = fitter.fit(form), max(1, len(tir.shapes) - len(form.shapes))
        if is_as_good(trial.fit.error, fitted.fit.error, spared, fitter.table):
            return trial
    return fitted


@quietly
def without_noise(fitted: TirFit, fitter: TirFitter) -> TirFit:
    """Without a part of p that is rounding error, or a denominator's constant that is noise."""
    error = fitted.fit.error
    for simplify in (_without_rounding, _without_denominator_constant):
        if plainer := simplify(fitted.tir, fitter):
            trial = fitter.polish(plainer)
            fitted = trial if is_as_good(trial.fit.error, error, 1, fitter.table) else fitted
    return fitted


def with_plain_roots(tir: Tir, box: Floats) -> Tir:
    """sqrt(x⁴) is x²."""

    def plain(term: Term) -> Term:
        powers = term.exponents.items()
        if term.function != "sqrt" or any(k % (2 if box[i, 0] >= 0 else 4) for i, k in powers):
            return term
        return make_term((CODES["id"], tuple((i, k // 2) for i, k in powers)))

    p, q = (tuple({t._shape: t for t in map(plain, side)}.values()) for side in (tir.p, tir.q))
    return replace(tir, p=p, q=q)


def is_as_good(error: float, former: float, spared: int, table: Table) -> bool:
    """By BIC, for a formula with `spared` fewer coefficients."""
    rows = len(table.y)
    return error <= max(former * math.pow(rows, spared / rows), table.exact_error * table.variation)


def _without_rounding(tir: Tir, fitter: TirFitter) -> Tir | None:
    fitter.load(tir)
    terms = np.abs(sum(term.weight * fitter.columns[term._shape] for term in tir.p)).max()
    if abs(tir.intercept or 0) < ROUNDING * terms:
        return replace(tir, intercept=None)
    if tir.p and tir.q and terms < ROUNDING * abs(tir.intercept or 0):
        return replace(tir, p=())  # the search always gives p a term, even for 1/(1 + x)
    return None


def _without_denominator_constant(tir: Tir, fitter: TirFitter) -> Tir | None:
    if not _has_slight_constant(tir, fitter):
        return None
    weights, mean = np.array([term.weight for term in tir.q]), fitter.mean_denominator(tir)
    largest = weights[np.argmax(np.abs(weights * fitter.origins(tir)))]
    # The terms of q take over the constant's share, so the denominator keeps its mean.
    scaled = np.array(tir.coefficients) / largest * (mean - 1) / mean
    scaled[len(tir.p) : -1] = weights / largest
    return replace(tir.with_coefficients(scaled), q_constant=False) if 1 in scaled else None


def _intricacy(tir: Tir) -> tuple[int, int]:
    """At one size, S/(1 + S) is plainer than 1/(1 + 1/S), and has a value at S = 0."""
    return tir.size, sum(power < 0 for _, factors in tir.shapes for _, power in factors)


def _has_slight_constant(tir: Tir, fitter: TirFitter) -> bool:
    return bool(tir.q) and SLIGHT * abs(fitter.mean_denominator(tir)) > 1


def _quotients(tir: Tir, keep_constant: bool) -> Iterator[Tir]:
    """Both sides over each term of q; the intercept turns into a term, or is taken as noise."""

    def over(terms: list[dict[int, int]], divisor: Term) -> tuple[Term, ...]:
        quotients = (
            {
                i: powers.get(i, 0) - divisor.exponents.get(i, 0)
                for i in {*powers, *divisor.exponents}
            }
            for powers in terms
        )
        listed = (tuple(sorted(pair for pair in q.items() if pair[1])) for q in quotients)
        return tuple(make_term((CODES["id"], factors)) for factors in listed if factors)

    p, q = ([dict(term.exponents) for term in side] for side in (tir.p, tir.q))
    for divisor in tir.q:
        for numerator in (p, [*p, {}]):
            if above := over(numerator, divisor):
                below = over([*q, {}] if keep_constant else q, divisor)
                yield replace(tir, p=above, q=below)
