"""Holds the constants of a searched formula at plain values, wherever the data allow that.

An exponent of 1.98 ± 0.03 becomes 2, and a coefficient near 0 takes its term with it. Each such
*snap* saves a constant, and is kept if the refitted formula loses less log-likelihood than the
prior odds of the plain value allow.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .._data.arrays import Floats
from .._data.dataset import Dataset
from .._data.units import parse_unit
from .._expr.dimensions import constant_units
from .._expr.products import (
    Call,
    Power,
    Product,
    Value,
    calls,
    constant_term,
    copied,
    is_list,
    sums,
    to_expression,
)
from .._expr.simplification import rescale, sharpen
from .._expr.tree import Expression, indices
from .jumps import switches_in, with_located_jumps
from .schur import solver_for
from .solver import Solution, nats_lost
from .statistics import standard_errors

REFIT_STEPS, PRECISION = 60, 1e-3  # of each refit; the latter is in standard errors
REFIT_WORK = 2_000_000  # steps, times rows, times constants; it bounds the refit of a long formula
TRIAL_STEPS, TRIAL_PRECISION = 10, 0.1  # of a fit that only decides on a move
# How much likelier a plain value is beforehand than a stretch of other values one unit long.
# Those of a whole number also serve a phase of whole quarter turns.
WHOLE_ODDS, HALF_ODDS, UNIT_ODDS = 1.5, 0.2, 0.5
PINNED = 0.02  # the largest standard error with which a coefficient may become 1
IDLE_TERM_NATS = 2  # that a term saves beyond its coefficient
EXACT_SLACK = 1e4  # standard errors; those of an exact fit measure only rounding

# It simplifies terms in place, and tells whether the options allow the result.
Tidy = Callable[[list[Product]], bool]


class _Snap(NamedTuple):
    """A proposal to hold one constant at a plain value."""

    margin: float  # in nats; what it saves, less what it is expected to cost
    allowance: float  # the nats of log-likelihood that it may cost
    position: int  # of the constant
    plain: float  # infinite, for a coefficient beside which the held terms of its sum vanish


def refined(
    expression: Expression,
    data: Dataset,
    boxes: Sequence[Floats],
    steps: int = REFIT_STEPS,
    bounds: Floats | None = None,
    precision: float = PRECISION,
) -> Solution:
    """Fits a formula from its own values. If it starts finite on one of the boxes, it stays so."""
    solver, values = solver_for(expression, data, bounds), expression.values
    guard = solver.pole_guard(values, *boxes)
    return solver.refine(values, steps, precision**2 / len(data.y), guard)


def fit_products(
    terms: list[Product],
    data: Dataset,
    boxes: Sequence[Floats],
    steps: int = REFIT_STEPS,
    precision: float = PRECISION,
    moves_jumps: bool = True,
) -> Solution:
    """Fits the terms in place, and returns the solution."""
    expression, values = to_expression(terms)
    steps = min(steps, max(REFIT_WORK // (len(data.y) * len(values) + 1), TRIAL_STEPS))
    solution = refined(expression, data, boxes, steps, None, precision)
    solution = with_located_jumps(solution, steps) if moves_jumps else solution
    for value, number in zip(values, solution.expression.values, strict=True):
        value.number = number
    return solution


def snapped(
    terms: list[Product], data: Dataset, boxes: Sequence[Floats], tidy: Tidy, worth: float
) -> list[Product]:
    """Returns the terms after every snap that the data allow, the most promising first.

    `worth` is the effective sample size as a share of the rows. A refused snap is tried again only
    after all the others.
    """
    first, solution = terms, fit_products(terms, data, boxes)
    refused = set[tuple[int, float]]()
    while solution.error < math.inf:
        snaps = sorted(_snaps(terms, solution, data, worth), reverse=True)
        in_steps = {i for u in switches_in(solution.solver.tree) for i in indices(u, "constant")}
        for snap in sorted(snaps, key=lambda each: (each.position, each.plain) in refused):
            values = to_expression(trial := copied(terms))[1]
            _hold(trial, snap.position, snap.plain)
            if tidy(trial):
                # A scan for thresholds is costly, and only a snap inside a step moves one.
                effort = TRIAL_STEPS, TRIAL_PRECISION, snap.position in in_steps
                trial_solution = fit_products(trial, data, boxes, *effort)
                cost = worth * nats_lost(trial_solution.error, solution.error, data)
                if len(trial_solution.values) < len(solution.values) and cost <= snap.allowance:
                    break
            refused.add((snap.position, snap.plain))
        else:
            break
        terms, solution, moved = trial, trial_solution, _positions(trial)
        refused = {(moved[id(values[i])], plain) for i, plain in refused if id(values[i]) in moved}
    if terms is not first:
        fit_products(terms, data, boxes)
    return terms


def sharpened(
    terms: list[Product], data: Dataset, boxes: Sequence[Floats], tidy: Tidy
) -> list[Product]:
    """Returns the terms with steps for steep sigmoids, unless the rows show how those rise."""
    if not (sharpen(sharp := copied(terms), data.X) and tidy(sharp)):
        return terms
    error, best = (fit_products(each, data, boxes).error for each in (sharp, terms))
    return sharp if nats_lost(error, best, data) <= _term_nats(data) else terms


def plainer_terms(terms: list[Product]) -> Iterator[list[Product]]:
    """Yields copies of the terms with one constant held, whatever that does to the error.

    A coefficient is held at 0, and an exponent or a phase at a plain value.
    """
    positions = _positions(terms)
    for value, plain, odds in _plain_values(terms):
        if value.fitted and odds in (None, WHOLE_ODDS, HALF_ODDS):
            _hold(trial := copied(terms), positions[id(value)], plain)
            yield trial


def _positions(terms: list[Product]) -> dict[int, int]:
    """Maps the identity of each fitted value to its position among the constants."""
    return {id(value): index for index, value in enumerate(to_expression(terms)[1])}


def _term_nats(data: Dataset) -> float:
    """Returns the log-likelihood that a fit may lose when a term and its constant go."""
    return math.log(len(data.y)) / 2 + IDLE_TERM_NATS


def _snaps(
    terms: list[Product], solution: Solution, data: Dataset, worth: float
) -> Iterator[_Snap]:
    """Yields the snaps that the constants' standard errors do not rule out."""
    expression, values = to_expression(terms)
    units = constant_units(expression, data.schema.units) if data.schema.units else {}
    positions = {id(value): index for index, value in enumerate(values)}
    squared_error = max(solution.error, data.rounding) / worth
    errors = standard_errors(solution.root, squared_error, data).tolist()
    is_exact = data.is_exact(solution.error)
    for value, plain, odds in _plain_values(terms):
        if not value.fitted:
            continue
        index = positions[id(value)]
        error = min(max(errors[index] * (EXACT_SLACK if is_exact else 1), 1e-300), 1e300)
        if odds is None:
            allowance = _term_nats(data)
        else:
            allowance = max(math.log(odds / math.sqrt(2 * math.pi)) - math.log(error), 0.5)
        distance = min(abs(value.number - (0 if plain == math.inf else plain)) / error, 1e3)
        # A 1 inside a function suits only one unit, so the data must pin it down.
        is_pure = index not in units or parse_unit(units[index]).dimensionless
        is_pinned = odds != UNIT_ODDS or (error < PINNED and is_pure)
        if is_pinned and distance**2 / 2 < 2 * allowance:
            yield _Snap(allowance - distance**2 / 2, allowance, index, plain)


def _plain_values(terms: list[Product]) -> Iterator[tuple[Value, float, float | None]]:
    """Yields each constant with a plain value for it, and that value's prior odds.

    The odds are None where the value removes a term.
    """
    waves = (call for _, _, call in calls(terms) if call.function in ("sin", "cos"))
    phases = {id(constant_term(wave.terms)) for wave in waves}
    plain_sums = {id(call.terms) for _, _, call in calls(terms) if call.function == "id"}
    for addends in sums(terms):
        is_plain, fitted = id(addends) in plain_sums, [t for t in addends if t.coefficient.fitted]
        if is_plain and 0 < len(fitted) == len(addends) - 1:
            yield from ((term.coefficient, math.inf, None) for term in fitted)
        is_argument = not (is_plain or addends is terms)  # which must keep a column
        for term in addends:
            number = term.coefficient.number
            if id(term) in phases:
                yield term.coefficient, round(number / (math.pi / 2)) * math.pi / 2, WHOLE_ODDS
            elif len(addends) > 1 + (is_argument and bool(term.powers and constant_term(addends))):
                yield term.coefficient, 0, None
            if addends is not terms and id(term) not in phases and abs(abs(number) - 1) < 0.1:
                yield term.coefficient, math.copysign(1, number), UNIT_ODDS
            for power in term.powers:
                yield from _plain_exponents(power.exponent)
    for operand in (t for _, _, call in calls(terms) if is_list(call.function) for t in call.terms):
        for power in operand.powers:
            yield from _plain_exponents(power.exponent)
        if operand.powers and abs(operand.coefficient.number - 1) < 0.1:
            yield operand.coefficient, 1, UNIT_ODDS


def _plain_exponents(exponent: Value) -> Iterator[tuple[Value, float, float]]:
    """Yields the nearest whole exponent and the nearest half, each with its odds."""
    yield exponent, round(exponent.number), WHOLE_ODDS
    yield exponent, math.floor(exponent.number) + 0.5, HALF_ODDS


def _hold(terms: list[Product], position: int, plain: float) -> None:
    """Holds one constant at the plain value of a snap, in place."""
    value = to_expression(terms)[1][position]
    if plain == math.inf:
        for product, power, call in list(calls(terms)):
            for leading in (term for term in call.terms if term.coefficient is value):
                call.terms = [term for term in call.terms if term.coefficient.fitted]
                rescale(product, power, call, leading)
        return
    value.number, value.fitted = plain, False
    for product, power, call in calls(terms):
        phase = constant_term(call.terms)
        if call.function in ("sin", "cos") and phase and phase.coefficient is value:
            _drop_phase(product, power, call, phase)


def _drop_phase(product: Product, power: Power, call: Call, phase: Product) -> None:
    """Removes a phase of whole quarter turns, which changes only the function and the sign."""
    quarters = round(phase.coefficient.number / (math.pi / 2)) + (call.function == "cos")
    call.function, phase.coefficient = "cos" if quarters % 2 else "sin", Value(0)
    if quarters % 4 > 1 and power.exponent.number % 2 == 1:
        product.coefficient.number *= -1
