"""Carries out a call of `fit` or `refit`: from a tree and its options to a fit and its doubts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data import limits
from .._data.reading import Data
from .._data.table import Table, canonical_order
from .._formula.tree import Expression, Node, constant, number, replaced
from .assumptions import Assumptions
from .constants import Constants, read_shared
from .doubts import doubts
from .driver import Solver, holding, open_bounds
from .finishing import Finished
from .optimum import Optimum, find_optimum
from .sharing import GroupFitter, shared_in
from .solving import solve


class Outcome(NamedTuple):
    finished: Finished
    names: Sequence[str]  # of the constants that were not fixed
    doubts: list[str]
    table: Table  # in the order that was fitted


def fit_tree(
    tree: Node,
    names: Sequence[str],
    data: Data,
    assumptions: Assumptions,
    options: Mapping[str, Any],
    former: Mapping[int, float] | None = None,
) -> Outcome:
    """Takes start, fixed, bounds, shared and seed. `former` values are a hint, and no more."""
    labels = data.grouping.labels if data.grouping else ()
    if options.get("shared") is not None and not labels:
        raise ValueError("shared needs groups")
    is_shared = read_shared(options.get("shared"), names)
    every = Constants(names, labels, is_shared or [False] * len(names))
    start, fixed = (every.numbers(option, options.get(option)) for option in ("start", "fixed"))
    bounds = every.bounds(options.get("bounds"), start | fixed)
    seed = limits.whole_number("seed", options.get("seed", 0), 0, limits.SEED)

    # A constant that is fixed alike in all groups becomes a number, and others are held by bounds.
    held = [{fixed.get(p) for p in range(i, every.total, len(names))} for i in range(len(names))]
    free = [i for i, own in enumerate(held) if len(own) > 1 or None in own]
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
    blank, names = Expression(tree, (0.0,) * len(free)), [names[i] for i in free]
    table = data.table.take(canonical_order(data.table)) if labels else data.table

    def least_squares(view: Table) -> Optimum:
        if not (labels and free):
            return find_optimum(Solver(blank, view, bounds), begun, seed, former is None)
        fitter = GroupFitter(blank, view, bounds, begun if former is None else None)
        if is_shared is None:
            ends = open_bounds(len(kept)) if bounds is None else bounds
            ends = ends.reshape(-1, len(free), 2)
            return Optimum(fitter.fit_sharing((ends == ends[0]).all(axis=(0, 2)).tolist()))
        starts = [np.reshape(whole_start, (-1, len(free)))] if whole_start else []
        return Optimum(fitter.fit([is_shared[i] for i in free], *starts))

    finished, optimum = solve(least_squares, table, assumptions, whole_start)
    sharing = shared_in(finished.fit)
    constants = Constants(names, labels if free else (), sharing)
    found = [
        *_of_small_groups(table, constants),
        *doubts(finished, optimum, table, assumptions, constants.full_names()),
    ]
    return Outcome(finished, names, found, table)


def _of_small_groups(table: Table, constants: Constants) -> list[str]:
    own = list(constants.is_shared).count(False)
    groups = zip(constants.labels, table.by_group if constants.labels else [], strict=True)
    if small := [label for label, rows in groups if len(rows.y) < own]:
        return [f"the groups {small[:20]} have too few rows for {own} constants of their own"]
    return []
