"""Gathers all that competes for a search's result: survivors, guesses and standard curves."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from .._fit.driver import Solver
from .._fit.optimum import THOROUGH
from .._formula.tir import Tir
from .._formula.tree import indices
from .._model.formula import Formula
from .._search.guesses import Guess
from .._search.population import Survivor
from .._search.threads import mapped
from .catalogue import curve_drafts
from .drafts import Draft
from .final_fit import Contender, FinalFit
from .grouped import on_groups
from .stepwise import stepwise

CONSTANT = Survivor(Tir(()))
MOST_SNAPPED = 8
FEW_CONSTANTS = 3  # such a formula is always snapped, since one idle term may hide a law
PER_POPULATION = 8  # survivors that are tried on all groups
BATCH = 100  # formulas whose columns are held at once

Item = TypeVar("Item")


class Field(NamedTuple):
    contenders: list[Contender]
    guesses: list[Contender | None]  # as they were given; None for one that could not be fitted


def in_time(items: Iterable[Item], deadline: float) -> Iterator[Item]:
    """The first in any case, and the others until the deadline."""
    for item in items:
        yield item
        if time.time() > deadline:
            return


def gather(survivors: Sequence[Survivor], final: FinalFit, deadline: float) -> Field:
    """Fitted on the sample. After the deadline, no further formula is begun."""
    problem, drafter = final.problem, final.drafter
    survivors = sorted(survivors, key=lambda own: own.loss)
    constant = [CONSTANT] * problem.assumptions.intercept
    if problem.settings.paper_fit:
        return _by_regression(survivors, final, deadline)
    given = [_given(guess, final) for guess in problem.guesses]
    if problem.data.grouping:
        guesses = [own and next(on_groups([own], final), None) for own in given]
        found = on_groups(_group_drafts([*constant, *survivors], final, deadline), final)
        return Field([own for own in (*guesses, *found) if own], guesses)
    guesses = [final.on_sample(own) for own in given]
    # The default search returns only `Model`s, so there a guess competes in that form.
    tirs = [
        Survivor(own.form)
        for own in problem.guesses
        if own.given and own.form and drafter.makes_models
    ]
    drafts = [own and own._replace(is_guess=True) for own in map(drafter.draft, tirs)]
    drafts += map(drafter.draft, constant)
    fitted = [(draft, final.on_sample(draft)) for draft in drafts]
    fitted += mapped(partial(_fitted, final), survivors, final.threads, deadline)
    field = _with_plainer(fitted, final, deadline)
    field += [own for own in guesses if own and (own.draft.tir or not drafter.makes_models)]
    if final.likelihood.is_linked and time.time() < deadline:
        field += in_time(stepwise(final), deadline)
    if problem.settings.catalogue and time.time() < deadline:
        curves = _curves(field, final, deadline)
        field = [own for own in field if not any(_respells(own, curve) for curve in curves)]
        field += curves
    return Field(field, guesses)


def plainer_at(worth: float, field: Sequence[Contender], final: FinalFit) -> Iterator[Contender]:
    """Rows that are worth little allow the likeliest formulas to be snapped further."""
    for own in sorted(field, key=lambda own: own.evidence.length(worth))[:MOST_SNAPPED]:
        draft = final.drafter.plainer(own.draft, worth)
        if draft and len(draft.expression.values) < len(own.draft.expression.values):
            yield from filter(None, [final.on_sample(draft)])


def fitted_members(members: Sequence[Survivor], final: FinalFit) -> Iterator[Formula]:
    """Fitted on the sample, without their evidence."""
    for start in range(0, len(members), BATCH):
        batch = members[start : start + BATCH]
        final.drafter.forget_columns()
        if final.problem.settings.paper_fit:
            drafts: Iterable[Draft | None] = final.drafter.by_regression(_tirs(batch), final.sample)
        else:
            drafts = map(final.drafter.draft, batch)
        for draft in filter(None, drafts):
            fit = Solver(draft.expression, final.sample_view).measure(draft.expression.values)
            if finished := final.finished(draft, fit, final.sample):
                yield final.formula(draft, finished)


def without_outer_function(own: Contender, final: FinalFit) -> Contender | None:
    """A row outside the sample may be outside g's domain; the terms are still of use without g."""
    tir = own.draft.tir
    if not (tir and tir.g != "id" and "id" in final.problem.settings.outer_functions):
        return None
    return final.on_sample(final.drafter.draft(Survivor(replace(tir, g="id"))))


def _fitted(final: FinalFit, survivor: Survivor) -> tuple[Draft | None, Contender | None]:
    draft = final.drafter.draft(survivor)
    return draft, final.on_sample(draft)


def _tirs(survivors: Iterable[Survivor]) -> list[Tir]:
    return [own.form for own in survivors if isinstance(own.form, Tir)]


def _by_regression(survivors: Sequence[Survivor], final: FinalFit, deadline: float) -> Field:
    """The paper's presets refit on all rows at once, if there is time."""
    problem = final.problem
    table = problem.table if final.is_sampled and time.time() + 1 < deadline else final.sample
    guesses = _tirs(Survivor(own.form) for own in problem.guesses if own.form)
    tirs = [*guesses, *_tirs(survivors or [CONSTANT])]
    found = [final.on_sample(own) for own in final.drafter.by_regression(tirs, table)]
    return Field([own for own in found if own], found[: len(guesses)])


def _given(guess: Guess, final: FinalFit) -> Draft | None:
    if guess.given:
        return Draft(guess.given, names=guess.names, is_guess=True)
    draft = guess.form and final.drafter.draft(Survivor(guess.form))
    return draft._replace(is_guess=True) if draft else None


def _with_plainer(
    fitted: Sequence[tuple[Draft | None, Contender | None]], final: FinalFit, deadline: float
) -> list[Contender]:
    """Snaps the likeliest, and the first that broke a constraint, which snapping may mend."""
    found = [own for _, own in fitted]
    lengths = [own.evidence.length(1) if own else math.inf for own in found]
    likeliest = np.argsort(lengths, kind="stable")[:MOST_SNAPPED].tolist()
    lost = [place for place, own in enumerate(found) if not own][:MOST_SNAPPED]
    short = [
        i for i, own in enumerate(found) if own and len(own.formula.constants) <= FEW_CONSTANTS
    ]

    def snap(place: int) -> None:
        if (draft := fitted[place][0]) and time.time() < deadline:
            plainer = final.drafter.plainer(draft)
            if plainer and plainer.expression.tree != draft.expression.tree:
                found[place] = final.on_sample(plainer) or found[place]

    mapped(snap, [*{*likeliest, *lost, *short}], final.threads, deadline)
    return [own for own in found if own]


def _curves(field: Sequence[Contender], final: FinalFit, deadline: float) -> list[Contender]:
    """Along the one column that varies, or else along any that a likely formula uses alone."""
    problem = final.problem
    found: list[Contender] = []
    likeliest = sorted(field, key=lambda own: own.evidence.length(1))[:MOST_SNAPPED]
    for index in _curve_columns([own.draft for own in likeliest], final):
        drafts = in_time(curve_drafts(problem, final.sample_view, index), deadline)
        found += filter(None, map(final.on_sample, drafts))
        # A quick fit may have missed the curve that the likeliest searched formula is.
        for best in likeliest[:1]:
            reached = {own.draft.curve for own in found if own.score >= best.score - 1e-9}
            if (name := best.formula.name) and name not in reached:
                drafts = curve_drafts(problem, final.sample_view, index, [name], THOROUGH)
                found += filter(None, map(final.on_sample, drafts))
    return found


def _respells(own: Contender, curve: Contender) -> bool:
    """As a*(1 - 1/(1 + b*x)) does Michaelis and Menten's law, which should be printed as usual."""
    return (
        not own.draft.is_guess
        and math.isclose(own.score, curve.score)
        and len(own.formula.constants) == len(curve.formula.constants)
        and own.formula.size != curve.formula.size
        and own.formula.name == curve.draft.curve
    )


def _curve_columns(drafts: Iterable[Draft], final: FinalFit) -> list[int]:
    varying, count = final.sample.varying_columns, len(final.problem.data.layout.names)
    used = [varying, *(indices(own.expression.tree, "column") for own in drafts)]
    return [*dict.fromkeys(own[0] for own in used if len(own) == 1 and own[0] < count)][:2]


def _group_drafts(
    survivors: Sequence[Survivor], final: FinalFit, deadline: float
) -> Iterator[Draft]:
    """The best of each population and the short ones, snapped, and the curves."""
    taken: Counter[int] = Counter()
    drafts = []
    for survivor in in_time(survivors, deadline):
        taken[id(survivor.rows)] += 1
        draft = final.drafter.draft(survivor)
        if draft and (
            taken[id(survivor.rows)] <= PER_POPULATION
            or len(draft.expression.values) <= FEW_CONSTANTS
        ):
            drafts.append(final.drafter.plainer(draft) or draft)
    yield from in_time(drafts, deadline)
    if final.problem.settings.catalogue and time.time() < deadline:
        rows = max(final.sample_view.by_group, key=lambda own: (len(own.y), own.variation))
        for index in _curve_columns(drafts[1:4], final):
            yield from in_time(curve_drafts(final.problem, rows, index), deadline)
