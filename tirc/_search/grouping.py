"""Fits the proposals to all groups."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._data.dataset import Dataset
from .._expr.tree import Expression
from .._fitting.conventions import align, conventional
from .._fitting.sharing import FEW_GROUPS, GroupFitter, shared_in, sharing_nats
from .._fitting.solver import Solution, Solver
from .contest import Contest
from .proposal import Contender, Proposal
from .standard_curves import without_outliers

FEW_CONSTANTS = 3
PER_POPULATION = 8  # survivors that are tried on all groups
MOST_SHARED = 16  # formulas for which the groups' sharing is worked out


def on_groups(candidates: Iterable[Proposal], contest: Contest) -> Iterator[Contender | None]:
    """Fitted to all groups: every guess and the constant, and the likeliest of the others."""
    finish = contest.finish
    data, others = finish.draft.first_view, []
    if finish.loss.resists_outliers:
        columns = data.varying_columns
        data = (
            without_outliers(data, columns[0], finish.loss)
            if len(columns) == 1
            else finish.draft.view
        )
    few = _few_groups(data)

    def scored(candidate: Proposal, solution: Solution) -> Contender | None:
        if solution.error < math.inf and solution.solver.data is not data:
            expression = Expression(solution.solver.tree, solution.values[: solution.solver.count])
            align(fitter := GroupFitter(expression, data, effort=None), candidate.fit.names, {})
            solution = fitter.fit(shared_in(solution), fitter.separate, is_final=False)
        if solution.error < math.inf:
            solution = solution.solver.refine(solution.values, 100, 1e-9)
            solution = conventional(solution, candidate.fit.names)
        return finish(candidate, solution)

    for candidate in {(c.fit.tree, c.price): c for c in candidates}.values():
        expression = candidate.fit.expression
        if not candidate.fit.names:
            yield finish(candidate, Solver(expression, data).measure(()))
        elif (candidate.bends is None and not candidate.curve) or not candidate.fit.used:
            yield scored(candidate, _shared(candidate, GroupFitter(expression, few, effort=None)))
        else:
            others.append(candidate)
    chosen = contest.each(
        lambda pair: (pair[0], _shared(*pair)), _promising(others, few, contest), PER_POPULATION
    )
    chosen.sort(key=lambda each: sharing_nats(each[1]) + each[0].price)
    yield from contest.each(lambda pair: scored(*pair), chosen, 1)


def _promising(
    candidates: Sequence[Proposal], data: Dataset, contest: Contest
) -> Iterator[tuple[Proposal, GroupFitter]]:
    """By their fits to each group apart.

    That flatters long formulas, so the shortest go on too, and any that beats all as short as it.
    """
    found = []
    shortest = sorted(candidates, key=lambda each: len(each.fit.names))
    for candidate, fitter in contest.each(
        lambda c: (c, GroupFitter(c.fit.expression, data, effort=None)), shortest, PER_POPULATION
    ):
        if fitter.separate_error < math.inf:
            found.append((fitter.promise() + candidate.price, candidate, fitter))
    taken: Counter[int] = Counter()
    for place, (_, candidate, fitter) in enumerate(sorted(found, key=lambda entry: entry[0])):
        taken[fitter.count] += 1
        is_short = fitter.count < FEW_CONSTANTS and taken[fitter.count] <= FEW_CONSTANTS
        is_on_front = fitter.count == min(taken) and taken[fitter.count] == 1
        if place < MOST_SHARED or is_short or is_on_front:
            yield candidate, fitter


def _shared(candidate: Proposal, fitter: GroupFitter) -> Solution:
    align(fitter, candidate.fit.names, {})
    return fitter.fit_sharing([True] * fitter.count, is_final=False)


def _few_groups(data: Dataset) -> Dataset:
    """Enough to choose formulas and what they share. The groups' names have no say."""
    if len(groups := data.by_group) <= FEW_GROUPS:
        return data
    order = sorted(range(len(groups)), key=lambda i: groups[i].fingerprint)[:FEW_GROUPS]
    few = data.take(np.isin(data.group_codes, order))
    return replace(few, groups=np.unique(few.group_codes, return_inverse=True)[1])
