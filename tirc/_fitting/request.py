"""Carries out a call of `fit` or `refit`: from a tree and its options to a fit and its warnings."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from .._data.dataset import Dataset, canonical_order
from .._data.matching import places_of
from .._expr.tree import Expression, constant, indices, number, replaced, without_intercept
from .assumptions import Assumptions, plain_ends
from .constants import Constants, read_shared
from .conventions import align, check_direction, conventional, facing_alike, turned
from .diagnostics import doubts, with_cautions
from .effects import effects_on
from .estimation import recorded, solve
from .fit import Fit
from .regression import check_defined, started
from .sharing import GroupFitter
from .solver import Solution, Solver, holding, open_bounds
from .tables import baselines, best_optimum, on_present_labels, with_held_labels


def fit_constants(
    fit: Fit,
    data: Dataset,
    assumptions: Assumptions,
    options: Mapping[str, Any],
    former: Mapping[int, float] | None = None,
) -> Fit:
    """Takes start, fixed, bounds, shared and seed. `former` values are a hint, and no more."""
    tree, names, labels = fit.tree, fit.names, data.schema.groups
    if options.get("shared") is not None and not labels:
        raise ValueError("shared needs groups")
    is_shared = read_shared(options.get("shared"), names)
    every = Constants(names, labels, is_shared or [False] * len(names))
    start, fixed = (every.numbers(option, options.get(option)) for option in ("start", "fixed"))
    bounds = every.bounds(options.get("bounds"), start | fixed)
    fixed |= _baselines(fit, fixed, bounds, bool(labels)) if fit.tables else {}
    seed = limits.whole_number("seed", options.get("seed", 0), 0, limits.SEED)

    # A constant that is fixed alike in all groups becomes a number, and others are held by bounds.
    held = [{fixed.get(p) for p in range(i, every.total, len(names))} for i in range(len(names))]
    free = [i for i, values in enumerate(held) if len(values) > 1 or None in values]
    leaves = {
        i: constant(free.index(i)) if i in free else number(fixed[i]) for i in range(len(names))
    }
    tree = replaced(tree, "constant", leaves) if fixed else tree
    kept = [place for place in range(every.total) if place % len(names) in free]
    if partly := [place for place in kept if place in fixed]:
        bounds = holding(bounds, tuple(fixed.get(p, 0) for p in range(every.total)), partly)
    bounds = None if bounds is None else bounds[kept]
    given = start if former is None else former
    begun = {new: given[place] for new, place in enumerate(kept) if place in given}
    whole_start = tuple(begun.values()) if len(begun) == len(kept) else None
    blank, names = Expression(tree, (0.0,) * len(free)), tuple(names[i] for i in free)
    data = data.take(canonical_order(data)) if labels else data

    def least_squares(view: Dataset) -> Solution:
        if not (labels and free):
            return best_optimum(
                Solver(blank, view, bounds), begun, seed, former is None or bool(fit.tir)
            )
        fitter = GroupFitter(blank, view, bounds, begun if former is None else None)
        align(fitter, names, begun)
        if is_shared is None:
            ends = open_bounds(len(kept)) if bounds is None else bounds
            ends = ends.reshape(-1, len(free), 2)
            may_share = (ends == ends[0]).all(axis=(0, 2))
            found = fitter.fit_sharing(may_share.tolist())
            if apart := turned(names, np.reshape(found.values, (-1, len(free)))):
                return fitter.fit_sharing((may_share & ~np.isin(names, [*apart])).tolist())
            return found
        starts = [np.reshape(whole_start, (-1, len(free)))] if whole_start else []
        sharing = [is_shared[i] for i in free]
        return fitter.fit(sharing, *starts, *facing_alike(names, fitter.separate, sharing))

    solution = conventional(solve(least_squares, data, assumptions, whole_start), names, begun)
    remembered = {
        option: {name: convert(value) for name, value in options[option].items()}
        for option, convert in (("bounds", plain_ends), ("fixed", float))
        if options.get(option) is not None
    }
    if numbers := fit.options.get("fixed"):  # which a former fit has put into the tree
        remembered["fixed"] = numbers | remembered.get("fixed", {})
    fit = recorded(Fit(blank, names, data.schema, fit.tir), solution, data, assumptions)
    if fit.score == -math.inf:
        raise ValueError("no constants were found with which the formula has a finite error")
    fit = replace(fit, options={**fit.options, **remembered})
    _check_direction(fit, options.get("bounds"))
    for doubt in doubts(fit, solution, data, assumptions):
        warnings.warn(doubt, stacklevel=3 if former is None else 4)
    fit = with_held_labels(with_cautions(fit, data, assumptions, solution.solver.bounds))
    return effects_on(data)(fit)


def _baselines(
    fit: Fit, fixed: Mapping[int, float], bounds: Floats | None, has_groups: bool
) -> dict[int, float]:
    for node, (title, category) in fit.tables.items():
        if has_groups:
            raise ValueError(
                f"{title}[{category}] does not go with groups; leave out groups=, and index by "
                "that column each constant that differs between them"
            )
        if fixed.keys() >= set(indices(node, "constant")):
            raise ValueError(
                f"every value of {title} is fixed; give those as a column of X instead"
            )
    found = baselines(replaced(fit.tree, "constant", {i: number(v) for i, v in fixed.items()}))
    for place, value in found.items():
        if bounds is not None and not bounds[place, 0] <= value <= bounds[place, 1]:
            raise ValueError(
                f"{fit.names[place]} is a baseline, held at {value:g}, which is outside its "
                "bounds; hold it at another value with fixed"
            )
    return found


def _check_direction(fit: Fit, bounds: Any) -> None:
    """The constants that were fixed, by this fit or by the one that it refits, count too."""
    fixed = fit.options.get("fixed", {})
    if not (fixed or bounds or fit.shared_names) or not fit.names or fit.tables:
        return
    # A value for a label overrides that for all groups.
    numbers = {name.partition("[")[0]: fixed[name] for name in sorted(fixed, key=len)}
    gone = [name for name in numbers if name not in fit.names]
    names = (*fit.names, *gone)
    ends = Constants(names, fit.groups, [False] * len(names)).bounds(bounds, {})
    signed = [] if ends is None else np.flatnonzero((ends[:, 0] >= 0) | (ends[:, 1] <= 0)).tolist()
    values = np.reshape(fit.values, (-1, len(fit.names)))
    padding = np.zeros((len(values), len(gone)))
    check_direction(
        names,
        np.hstack([values, padding + [numbers[name] for name in gone]]),
        np.hstack([[each.errors for each in fit.statistics_by_group], padding]),
        {*numbers, *(names[place % len(names)] for place in signed)},
        fit.shared_names,
    )


def refit_constants(
    former: Fit, data: Dataset, assumptions: Assumptions, options: Mapping[str, Any]
) -> Fit:
    """It keeps what was fixed, and the bounds unless the call gives them."""
    options, (former, data) = dict(options), on_present_labels(former, data)
    if keeps_bounds := options["bounds"] is None:
        options["bounds"] = former.options.get("bounds")
    start, values = _start_of_refit(former, data, assumptions, options)
    fixed = former.options.get("fixed", {})
    options["fixed"] = _still_named(fixed, start) or None
    if keeps_bounds:
        options["bounds"] = _still_named(options["bounds"] or {}, start) or None
    numbers = {n: v for n, v in fixed.items() if n.partition("[")[0] not in former.titles}
    start = replace(start, options={"fixed": numbers} if numbers else {})
    return fit_constants(start, data, assumptions, options, values)


def _still_named(given: Mapping[str, Any], fit: Fit) -> dict[str, Any]:
    """The entries for this fit's constants and groups, as it spells those."""
    found = {}
    for full_name, value in given.items():
        name, bracket, label = full_name.partition("[")
        place = places_of([label[:-1]], fit.groups)[0] if bracket else 0
        if fit.tables and full_name in (*fit.names, *fit.titles):
            found[full_name] = value
        elif name in fit.names and place >= 0:
            found[f"{name}[{fit.groups[place]}]" if bracket else name] = value
    return found


def _start_of_refit(
    fit: Fit, data: Dataset, assumptions: Assumptions, options: Mapping[str, Any]
) -> tuple[Fit, dict[int, float]]:
    """The formula to fit, and its former values. With groups, bounds or counts it is no `Model`."""
    loss, count = assumptions.loss, len(fit.names)
    if fit.tir and not (data.schema.groups or options["bounds"] or loss.is_counted):
        check_defined(fit.tir, data)
        was_left_out = fit.r2 is not None and fit.tir.intercept is None
        tir = replace(
            fit.tir, intercept=fit.tir.intercept or 0.0 if assumptions.intercept else None
        )
        start = Fit.unfitted(started(tir, loss.first_view(data), was_left_out), data.schema)
        return start, dict(enumerate(start.values))
    drops_intercept = not assumptions.intercept and fit.options.get("intercept", True)
    tree = without_intercept(fit.tree) if drops_intercept else fit.tree
    start = Fit.unfitted(Expression(tree, fit.values[:count]), data.schema, fit.names)
    groups = len(fit.members) if data.schema.groups == fit.groups else 1
    order = [fit.names.index(name) for name in start.names]
    return start, dict(enumerate(fit.values[g * count + i] for g in range(groups) for i in order))
