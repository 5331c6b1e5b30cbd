"""Plainer ways to write a fitted formula.

The default fit lets a denominator lose its constant, so it finds x·sin(t) as K·sin(t)/(1 + K/x)
with a huge K. Where the form allows, such a formula is divided through, and no K is left.
Otherwise K becomes `LIMIT`, and is left out when the formula is written.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .. import _core
from .._formula.tir import (
    CODES,
    LIMIT,
    Term,
    Tir,
    make_term,
    shapes,
    to_structure,
    weighted_sum,
)
from .fitting import Fitter

SLIGHT = 0.02  # a constant below this share of the denominator's mean may be mere noise
ROUNDING = 1e-13


@np.errstate(all="ignore")
def divided_through(formula: Tir, fitter: Fitter, exponents: tuple[int, int]) -> Tir:
    """An equally good form that is plainer, or that gives the denominator a real constant."""
    if not formula.q or any(term.function != "id" for term in formula.p + formula.q):
        return formula
    slight = _has_slight_constant(formula, fitter)
    forms = [
        form
        for form in _quotients(formula, keep_constant=not slight)
        if (slight or _intricacy(form) < _intricacy(formula))
        and all(
            np.isfinite(_core.term_bounds(shape, fitter.box)).all()
            and all(exponents[0] <= power <= exponents[1] for _, power in shape[1])
            for shape in shapes(form)
        )
    ]
    own_fitter = Fitter(forms, fitter.table, fitter.box, refine=True)
    for form in sorted(forms, key=_intricacy):
        fitted = own_fitter.fit(form)
        spared = max(1, len(shapes(formula)) - len(shapes(form)))
        if _is_as_good(own_fitter.error(fitted), fitter.error(formula), spared, fitter):
            return fitted
    return formula


@np.errstate(all="ignore")
def without_noise(formula: Tir, fitter: Fitter) -> Tir:
    """Without a part of p that is rounding error, or a denominator's constant that is noise."""
    error = fitter.error(formula)
    terms = np.abs(weighted_sum(0.0, formula.p, fitter.columns, len(fitter.table.y))).max()
    bare = formula
    if abs(formula.intercept) < ROUNDING * terms:
        bare = replace(formula, intercept=0.0)
    elif formula.q and terms < ROUNDING * abs(formula.intercept):
        # The search always gives p a term, even for 1/(1 + x).
        bare = replace(formula, p=tuple(make_term(shape) for shape in to_structure(formula)[1]))
    if bare is not formula and _is_as_good(fitter.error(bare), error, 1, fitter):
        formula = bare
    if _has_slight_constant(formula, fitter):
        limit = _in_the_limit(formula, fitter)
        formula = limit if _is_as_good(fitter.error(limit), error, 1, fitter) else formula
    return formula


def _intricacy(formula: Tir) -> tuple[int, int]:
    """At one size, S/(1 + S) is plainer than 1/(1 + 1/S), and has a value at S = 0."""
    return formula.size, sum(power < 0 for _, factors in shapes(formula) for _, power in factors)


def _has_slight_constant(formula: Tir, fitter: Fitter) -> bool:
    return SLIGHT * abs(fitter.mean_denominator(formula)) > 1


def _is_as_good(error: float, former: float, spared: int, fitter: Fitter) -> bool:
    """By BIC, for a formula with `spared` fewer coefficients."""
    table, rows = fitter.table, len(fitter.table.y)
    return error <= max(former * math.pow(rows, spared / rows), table.exact_error * table.variation)


def _quotients(formula: Tir, keep_constant: bool) -> Iterator[Tir]:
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

    p, q = ([dict(term.exponents) for term in side] for side in (formula.p, formula.q))
    for divisor in formula.q:
        for numerator in (p, [*p, {}]):
            if above := over(numerator, divisor):
                yield Tir(above, over([*q, {}] if keep_constant else q, divisor), formula.g)


def _in_the_limit(formula: Tir, fitter: Fitter) -> Tir:
    _, p, q = to_structure(formula)
    mean = fitter.mean_denominator(formula)
    # The terms of q take over the constant's share, so the denominator keeps its mean.
    below = np.array([term.weight for term in formula.q]) * (mean / (mean - 1))
    unit = below[np.argmax(np.abs(below * [fitter.origins[shape] for shape in q]))]
    above = np.array([*(term.weight for term in formula.p), formula.intercept]) / unit * LIMIT
    return Tir(
        tuple(map(make_term, p, above[:-1])),
        tuple(map(make_term, q, below / unit * LIMIT)),
        formula.g,
        float(above[-1]),
    )
