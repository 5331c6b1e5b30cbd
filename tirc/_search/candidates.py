"""Gathers all that competes for a result: survivors, guesses, standard curves and regressions."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from .._data.dataset import Dataset
from .._expr.curves import CURVES
from .._expr.functions import FUNCTIONS
from .._expr.parsing import free_name, parse_curve
from .._expr.products import Product, Value, from_expression
from .._expr.tree import (
    Expression,
    Node,
    column,
    indices,
    nodes,
    number,
    parts,
    replaced,
    total,
    without_intercept,
)
from .._fitting.conventions import align, conventional
from .._fitting.fit import Fit
from .._fitting.optimum import QUICK, THOROUGH, Effort, find_optimum
from .._fitting.regression import started
from .._fitting.sharing import FEW_GROUPS, GroupFitter, shared_in, sharing_nats
from .._fitting.solver import Solution, Solver
from .._results.selection import Candidate
from .engine_rows import search_variables
from .finish import Finish
from .labelling import varying_codes
from .problem import Problem
from .score import looseness
from .threads import mapped

MOST_SNAPPED = 8
FEW_CONSTANTS = 3  # such a formula is always snapped, since one idle term may hide a law
CURVE_ROWS = 400  # on which a curve gets its first constants
LARGEST_CONSTANT = 1e300  # a curve with a larger one has run off to where floats end
PER_POPULATION = 8  # survivors that are tried on all groups
MOST_SHARED = 16  # formulas for which the groups' sharing is worked out

Item = TypeVar("Item")


def in_time(items: Iterable[Item], deadline: float, fewest: int = 1) -> Iterator[Item]:
    """So many in any case, and the others until the deadline."""
    for count, item in enumerate(items, 1):
        yield item
        if count >= fewest and time.time() > deadline:
            return


def gather(
    survivors: Sequence[Candidate],
    regressions: Sequence[Candidate],
    finish: Finish,
    deadline: float,
) -> tuple[list[Candidate], list[Candidate | None]]:
    """Scored on the sample; and the guesses as they were given, or None for one that has no fit.

    After the deadline, no further formula is begun.
    """
    problem = finish.problem
    survivors = [finish.of_terms([Product(Value(1, True))])] * problem.assumptions.intercept + [
        *survivors
    ]
    given = [Candidate(guess.fit, is_guess=True) for guess in problem.guesses]
    if problem.data.schema.groups:
        guesses = [next(on_groups([guess], finish), None) for guess in given]
        grouped = on_groups(_for_groups(survivors, finish, deadline), finish, deadline)
        return [*filter(None, (*guesses, *grouped))], guesses
    guesses = [*map(finish.scored, given)]
    found = [] if problem.makes_models else [*filter(None, guesses)]
    for guess in problem.guesses:  # a `Model` competes in that form, and may lose idle terms
        if guess.tir and (problem.makes_models or guess.is_model):
            tir = started(guess.tir, finish.view, may_lack_intercept=True)
            survivors.insert(
                0, replace(finish.of_terms(from_expression(tir.expression)), is_guess=True)
            )
    for regression in filter(None, map(finish.scored, in_time(regressions, deadline))):
        if not looseness(regression.fit):  # it may be the law, so it is snapped and priced as one
            survivors.append(finish.of_terms(regression.terms or []))
        else:
            found.append(regression)
    found += _finished(survivors, finish, deadline)
    if problem.settings.catalogue and time.time() < deadline:
        curves = _curves(found, finish, deadline)
        found = [c for c in found if not any(_respells(c, curve) for curve in curves)] + curves
    return found, guesses


def likeliest(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: candidate.nats)[:MOST_SNAPPED]


def _finished(survivors: Sequence[Candidate], finish: Finish, deadline: float) -> list[Candidate]:
    """Snaps the likeliest, and the first that broke a constraint, which snapping may mend."""

    def fit(survivor: Candidate) -> tuple[Candidate | None, Candidate | None]:
        return (plain := finish.simplified(survivor)), finish.scored(plain)

    first = [fit(survivor) for survivor in survivors if survivor.rows is None]
    others = [survivor for survivor in survivors if survivor.rows]
    if varying_codes(finish.sample):  # many differed only in what they made of a category
        others = [*{survivor.fit.tree: survivor for survivor in reversed(others)}.values()][::-1]
    pairs = first + mapped(fit, others, finish.scoring_threads, deadline)
    found = [scored for _, scored in pairs]
    best = np.argsort([c.nats if c else math.inf for c in found], kind="stable")[:MOST_SNAPPED]
    lost = [place for place, (plain, scored) in enumerate(pairs) if plain and not scored]
    short = [i for i, c in enumerate(found) if c and len(c.fit.titles) <= FEW_CONSTANTS]

    def snap(place: int) -> None:
        if (plain := pairs[place][0]) and time.time() < deadline:
            plainer = finish.snapped(plain)
            if plainer and plainer.fit.tree != plain.fit.tree:
                found[place] = finish.scored(plainer) or found[place]

    mapped(
        snap, [*{*best.tolist(), *lost[:MOST_SNAPPED], *short}], finish.scoring_threads, deadline
    )
    return [*filter(None, found)]


def _curves(others: Sequence[Candidate], finish: Finish, deadline: float) -> list[Candidate]:
    """Along the one column that varies, or else along any that a likely formula uses alone."""
    found: list[Candidate] = []
    best, rows = likeliest(others), finish.sample_view
    # Beside an exact fit, further constants can earn nothing.
    exact = [len(c.fit.names) for c in best if 1 - c.fit.score <= finish.sample.exact_error]
    names = [name for name in CURVES if all(len(parse_curve(name).constants) <= k for k in exact)]
    for index in _curve_columns(best, finish):
        curves = _fitted_curves(finish, rows, index, deadline, names)
        found += filter(None, mapped(finish.scored, curves, finish.scoring_threads, deadline))
        # A quick fit may have missed the curve that the likeliest searched formula is.
        for first in best[:1]:
            reached = {c.curve for c in found if c.fit.score >= first.fit.score - 1e-9}
            if (name := first.fit.curve) and name not in reached:
                again = _fitted_curves(finish, rows, index, deadline, [name], THOROUGH)
                found += filter(None, map(finish.scored, again))
    return found


def _fitted_curves(
    finish: Finish,
    rows: Dataset,
    index: int,
    deadline: float,
    names: Sequence[str] = (*CURVES,),
    effort: Effort = QUICK,
) -> list[Candidate]:
    """Those that the options allow. `rows` are weighted for the user's loss."""
    problem, few, schema = finish.problem, rows.thinned(CURVE_ROWS), finish.sample.schema
    if resists := finish.loss.resists_outliers:
        few = _without_outliers(few, index, finish)
    origin = search_variables([index], problem.data.box, wide=True)[-1].origin
    shifted = total([column(index), number(-origin)]) if origin else column(index)

    def fitted(name: str) -> Candidate | None:
        tree, constants = parse_curve(name)
        if not _may_compete(name, tree, problem) or len(constants) + 1 >= len(problem.data.y):
            return None
        x = shifted if CURVES[name].takes_origin else column(index)
        blank = Expression(replaced(tree, "column", {0: x}), (0.0,) * len(constants))
        solution = find_optimum(Solver(blank, few), {}, effort=effort)
        if not (solution.error < math.inf and np.abs(solution.values).max() < LARGEST_CONSTANT):
            return None
        free_names = [free_name(constant, schema.columns) for constant in constants]
        fit = Fit.unfitted(conventional(solution, constants).expression, schema, free_names)
        return Candidate(fit, rows=few if resists else None, curve=name)

    return [*filter(None, mapped(fitted, names, finish.threads, deadline))]


def _without_outliers(data: Dataset, index: int, finish: Finish) -> Dataset:
    """They hardly count. The median of two rows on either side tells them before any fit does."""
    groups = data.group_codes
    order, medians = np.lexsort([data.X[:, index], groups]), np.empty(len(data.y))
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(data.y[rows], 2, "reflect"), 5)
        medians[rows] = np.median(windows[:, [0, 1, 3, 4]], axis=1)
    working = finish.loss.working(data, medians)
    return working.applied_to(data) if working else data


def _may_compete(name: str, tree: Node, problem: Problem) -> bool:
    settings, kinds = problem.settings, {node.kind for node in nodes(tree)}
    is_proportion = problem.assumptions.loss.link.mean_range == (0, 1)
    if CURVES[name].same_as or (CURVES[name].is_probability and not is_proportion):
        return False
    if any(node.kind == "power" and node.children[0].kind == "number" for node in nodes(tree)):
        kinds.add("exp")
    if "functions" in problem.choices and not kinds & FUNCTIONS.keys() <= set(settings.functions):
        return False
    if "exponents" in problem.choices and "power" in kinds:
        return False
    terms = len(parts(without_intercept(tree), "sum"))
    return terms <= settings.max_terms and (settings.intercept or without_intercept(tree) == tree)


def _respells(candidate: Candidate, curve: Candidate) -> bool:
    """As a*(1 - 1/(1 + b*x)) does Michaelis and Menten's law, which should be printed as usual."""
    fit, usual = candidate.fit, curve.fit
    return (
        not candidate.is_guess
        and math.isclose(fit.score, usual.score)
        and len(fit.names) == len(usual.names)
        and fit.size != usual.size
        and fit.curve == curve.curve
    )


def _curve_columns(candidates: Iterable[Candidate], finish: Finish) -> list[int]:
    varying, count = finish.sample.varying_columns, len(finish.sample.schema.names)
    used = [varying, *(indices(candidate.fit.tree, "column") for candidate in candidates)]
    return [*dict.fromkeys(each[0] for each in used if len(each) == 1 and each[0] < count)][:2]


def _for_groups(
    survivors: Sequence[Candidate], finish: Finish, deadline: float
) -> Iterator[Candidate]:
    """The best of each population and the short ones, snapped, and the curves."""
    taken: Counter[int] = Counter()
    found = []
    for survivor in in_time(survivors, deadline, PER_POPULATION):
        taken[id(survivor.rows)] += 1
        plain, is_early = finish.simplified(survivor), taken[id(survivor.rows)] <= PER_POPULATION
        if plain and (is_early or len(plain.fit.names) <= FEW_CONSTANTS):
            found.append(finish.snapped(plain) or plain)
    yield from found
    if finish.settings.catalogue and time.time() < deadline:
        rows = max(finish.sample_view.by_group, key=lambda group: (len(group.y), group.variation))
        for index in _curve_columns(found[1:4], finish):
            yield from _fitted_curves(finish, rows, index, deadline)


def on_groups(
    candidates: Iterable[Candidate], finish: Finish, deadline: float = math.inf
) -> Iterator[Candidate | None]:
    """Fitted to all groups: every guess and the constant, and the likeliest of the others."""
    data, others = finish.sample_view, []
    if finish.loss.resists_outliers:
        columns = data.varying_columns
        data = _without_outliers(data, columns[0], finish) if len(columns) == 1 else finish.view
    few = _few_groups(data)

    def scored(candidate: Candidate, solution: Solution) -> Candidate | None:
        if solution.error < math.inf and solution.solver.data is not data:
            expression = Expression(solution.solver.tree, solution.values[: solution.solver.count])
            align(fitter := GroupFitter(expression, data, effort=None), candidate.fit.names, {})
            solution = fitter.fit(shared_in(solution), fitter.separate, is_final=False)
        if solution.error < math.inf:
            solution = solution.solver.refine(solution.values, 100, 1e-9)
            solution = conventional(solution, candidate.fit.names)
        return finish.scored_at(candidate, solution, finish.sample)

    for candidate in {(c.fit.tree, c.is_guess): c for c in candidates}.values():
        expression = candidate.fit.expression
        if not candidate.fit.names:
            yield finish.scored_at(candidate, Solver(expression, data).measure(()), finish.sample)
        elif candidate.is_guess or not candidate.fit.used:
            yield scored(candidate, _shared(candidate, GroupFitter(expression, few, effort=None)))
        else:
            others.append(candidate)
    # Half of the time goes to the choice, where the fits to all groups are yet to come.
    halfway = deadline if few is data else (time.time() + deadline) / 2
    promising = in_time(_promising(others, few, finish, halfway), halfway, PER_POPULATION)
    chosen = [(candidate, _shared(candidate, fitter)) for candidate, fitter in promising]
    chosen.sort(key=lambda each: sharing_nats(each[1]) + finish.score.structure_nats(each[0]))
    yield from itertools.starmap(scored, in_time(chosen, math.inf if few is data else deadline))


def _promising(
    candidates: Sequence[Candidate], data: Dataset, finish: Finish, deadline: float
) -> Iterator[tuple[Candidate, GroupFitter]]:
    """By their fits to each group apart.

    That flatters long formulas, so the shortest go on too, and any that beats all as short as it.
    """
    found = []
    shortest = sorted(candidates, key=lambda each: len(each.fit.names))
    for candidate in in_time(shortest, deadline, PER_POPULATION):
        fitter = GroupFitter(candidate.fit.expression, data, effort=None)
        if fitter.separate_error < math.inf:
            found.append(
                (fitter.promise() + finish.score.structure_nats(candidate), candidate, fitter)
            )
    taken: Counter[int] = Counter()
    for place, (_, candidate, fitter) in enumerate(sorted(found, key=lambda entry: entry[0])):
        taken[fitter.count] += 1
        is_short = fitter.count < FEW_CONSTANTS and taken[fitter.count] <= FEW_CONSTANTS
        is_on_front = fitter.count == min(taken) and taken[fitter.count] == 1
        if place < MOST_SHARED or is_short or is_on_front:
            yield candidate, fitter


def _shared(candidate: Candidate, fitter: GroupFitter) -> Solution:
    align(fitter, candidate.fit.names, {})
    return fitter.fit_sharing([True] * fitter.count, is_final=False)


def _few_groups(data: Dataset) -> Dataset:
    """Enough to choose formulas and what they share. The groups' names have no say."""
    if len(groups := data.by_group) <= FEW_GROUPS:
        return data
    order = sorted(range(len(groups)), key=lambda i: groups[i].fingerprint)[:FEW_GROUPS]
    few = data.take(np.isin(data.group_codes, order))
    return replace(few, groups=np.unique(few.group_codes, return_inverse=True)[1])
