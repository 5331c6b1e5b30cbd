"""Carries out a call of `fit` or `refit`: from a tree and its options to a fit and its warnings."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._data import limits
from .._data.dataset import Dataset, canonical_order
from .._data.matching import loose
from .._expr.folding import folded
from .._expr.tree import indices, number, without_intercept
from .assumptions import Assumptions, plain_ends
from .catalogue import levels_of, written_name
from .conventions import conventional, turned
from .diagnostics import doubts, with_cautions
from .directions import check_direction
from .effects import effects_on
from .estimation import recorded, solve
from .fit import Fit
from .label_starts import best_optimum
from .labelling import labelled
from .links import LOGIT
from .parameters import Parameter, read_shared, with_options
from .schur import solver_for
from .solver import Solution
from .tables import by_groups, on_present_labels, pooled, with_baselines
from .tir_weights import check_defined, started


def fit_constants(
    fit: Fit,
    data: Dataset,
    assumptions: Assumptions,
    options: Mapping[str, Any],
    former: Fit | None = None,
) -> Fit:
    """Fits a formula under the options start, fixed, bounds, shared and seed, and warns of doubts.

    A `former` fit passes on what it held, and its values as a hint.
    """
    if options.get("shared") is not None and not data.schema.groups:
        raise ValueError("shared needs groups")
    shared = read_shared(options.get("shared"), [*fit.slots.values()])
    seed = limits.whole_number("seed", options.get("seed", 0), 0, limits.SEED)
    levels = levels_of(written_name(fit.tree, fit.names)) if assumptions.loss.link is LOGIT else []
    probabilities = {fit.parameters[index].name for index in levels}
    if data.schema.groups:
        data = data.take(canonical_order(data))
    if data.schema.categories:
        fit, data = on_present_labels(fit, data)
        fit = by_groups(fit, shared or ())
    parameters, given = with_options(fit.parameters, options)
    if former:
        parameters, given = _carried(parameters, former, options["keeps_bounds"])
    for index, each in enumerate(parameters):
        if each.name in probabilities and each.low < 1 and each.high > 0:
            parameters[index] = each._replace(low=max(each.low, 0), high=min(each.high, 1))
    fit = replace(fit, parameters=(*parameters,))
    fit = with_baselines(_with_fixed_numbers(fit, options))

    def solved(fit: Fit, keeps_start: bool) -> Solution:
        start = {i: each.value for i, each in enumerate(fit.free) if each.full_name in given}

        def least_squares(view: Dataset) -> Solution:
            solver = solver_for(fit.expression, view, fit.bounds)
            return best_optimum(solver, fit.names, start, seed, keeps_start)

        whole = fit.values if len(start) == len(fit.free) else None
        return conventional(solve(least_squares, data, assumptions, whole), fit.names, start)

    solution = solved(fit, not former or bool(fit.tir))
    if shared is None:
        fit = _shared_by_evidence(fit.with_values(solution.values), data, assumptions)
        given = {each.full_name for each in fit.free}
        solution = solved(fit, True)
    bounds = {name: plain_ends(ends) for name, ends in (options.get("bounds") or {}).items()}
    kept = {**fit.options, "bounds": bounds} if bounds else fit.options
    fit = recorded(fit, solution, data, assumptions)
    if fit.score == -math.inf:
        raise ValueError("no constants were found with which the formula has a finite error")
    if kept:
        fit = replace(fit, options={**fit.options, **kept})
    check_direction(fit)
    for doubt in doubts(fit, solution, data, assumptions):
        warnings.warn(doubt, stacklevel=4 if former else 3)
    return effects_on(data)(with_cautions(fit, data, assumptions))


def _with_fixed_numbers(fit: Fit, options: Mapping[str, Any]) -> Fit:
    """Writes a constant that the call fixes at one value for all rows as that number."""
    numbers = {}
    for slot in fit.slots if len(fit.free) < len(fit.parameters) else ():
        first, *rest = (fit.parameters[index] for index in indices(slot, "constant"))
        is_uniform = all((each.held, each.value) == ("fixed", first.value) for each in rest)
        is_for_all = not slot.children or first.name in (options.get("fixed") or {})
        if not first.vary and is_uniform and is_for_all:
            numbers[slot] = first.value
    fixed = fit.options.get("fixed", {}) | {fit.slots[slot]: v for slot, v in numbers.items()}
    if numbers:
        fit = fit.rewritten({slot: number(value) for slot, value in numbers.items()})
    kept = {"fixed": fixed} if fixed else {}
    return fit if kept == fit.options else replace(fit, options=kept)


def _shared_by_evidence(fit: Fit, data: Dataset, assumptions: Assumptions) -> Fit:
    """Pools the constants that the groups need not have for themselves."""
    view = assumptions.loss.view(data, fit.predict(data))
    fold = folded(fit.tree, fit.schema.group_codes)
    names = [fit.parameters[index].name for index in fold.indices[0]]
    found = labelled([fit], view)
    # Where groups run against each other, a shared direction would swap the top and bottom of some.
    apart = turned(names, np.array([member.values for member in found.members]))
    return labelled([fit], view, apart=apart) if apart else found


def refit_constants(
    former: Fit, data: Dataset, assumptions: Assumptions, options: Mapping[str, Any]
) -> Fit:
    """Fits a formula to other rows. Groups, bounds or counts make a `Model` a `Formula`."""
    loss, bounds = assumptions.loss, options["bounds"]
    fit = pooled(former, former.tables_of(former.schema.group_codes))
    unbounded = tuple(Parameter(each.name, each.label, each.value) for each in fit.parameters)
    fit = replace(fit, parameters=unbounded, schema=data.schema)
    if bounds is None:  # a group that is new gets those that were given for all
        kept = fit.options.get("bounds", {})
        bounds = {name: ends for name, ends in kept.items() if name in fit.slots.values()}
    if fit.tir and not (data.schema.groups or bounds or loss.is_counted):
        check_defined(fit.tir, data)
        was_left_out = fit.r2 is not None and fit.tir.intercept is None
        intercept = (fit.tir.intercept or 0.0) if assumptions.intercept else None
        tir = replace(fit.tir, intercept=intercept)
        fit = former = Fit.unfitted(started(tir, loss.first_view(data), was_left_out), data.schema)
    else:
        drops_intercept = not assumptions.intercept and fit.options.get("intercept", True)
        tree = without_intercept(fit.common_tree) if drops_intercept else fit.tree
        fit = replace(fit, tree=tree, tir=None).rewritten({})
    given = {**options, "bounds": bounds, "keeps_bounds": options["bounds"] is None}
    return fit_constants(fit, data, assumptions, given, former)


def _carried(
    parameters: list[Parameter], former: Fit, keeps_bounds: bool
) -> tuple[list[Parameter], set[str]]:
    """Gives each parameter that the former fit had its value, its bounds, and what fixed it.

    With the table come the full names of all, since each has a value to start from.
    """
    known = {(p.name, spelt(p.label)): p for spelt in (loose, str) for p in former.parameters}
    for index, each in enumerate(parameters):
        old = known.get((each.name, str(each.label))) or known.get((each.name, loose(each.label)))
        if old:
            bounded = old._replace(label=each.label) if keeps_bounds else each
            parameters[index] = bounded.at(old.value, "fixed" if old.held == "fixed" else None)
    return with_options(parameters, {})[0], {each.full_name for each in parameters}
