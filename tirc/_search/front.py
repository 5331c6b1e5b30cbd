"""From the structures that a search kept to models that are fitted and scored on all rows."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from .._data.table import Table
from .._formula.tir import Tir
from .._model.formula import Formula
from .._model.selection import Candidate, pareto_front
from .finisher import Finisher, Haste
from .population import Survivor
from .problem import Problem
from .tir_finisher import PaperFinisher, TirFinisher
from .wide_finisher import WideFinisher

CONSTANT = Survivor(Tir(()))
BATCH = 100  # formulas whose columns are held at once


def finisher_for(problem: Problem, sample: Table, view: Table, haste: Haste) -> Finisher:
    settings = problem.settings
    kind = (
        WideFinisher if settings.wide_share else TirFinisher if settings.refine else PaperFinisher
    )
    return kind(problem, sample, view, haste)


def final_front(
    survivors: Sequence[Survivor], finisher: Finisher
) -> tuple[tuple[Candidate, ...], tuple[Candidate | None, ...]]:
    """The front, and how each guess fared."""
    problem, deadline = finisher.problem, finisher.haste.deadline
    constant = [CONSTANT] if problem.assumptions.intercept else []
    # The user's guesses compete whatever the search's guards made of them, and cost nothing to
    # name, since they were not searched for.
    guesses = tuple(finisher.candidates([Survivor(guess.form) for guess in problem.guesses]))
    found = [*guesses, *finisher.candidates(constant if problem.settings.offer_constant else [])]
    if deadline == math.inf:
        found += _with_stand_ins(survivors, finisher)
    else:
        likeliest = sorted(survivors, key=lambda survivor: survivor.loss)[:1]
        for survivor in likeliest + [own for own in survivors if own is not likeliest[0]]:
            found += _with_stand_ins([survivor], finisher)
            if time.time() > deadline:
                break
    front = merged_front(found, problem) or merged_front(finisher.candidates(constant), problem)
    if not front:
        raise ValueError(f"no formula was found that obeys {problem.assumptions.constraints_text}")
    return front, guesses


def merged_front(candidates: Sequence[Candidate | None], problem: Problem) -> tuple[Candidate, ...]:
    rows = len(problem.table.y) if problem.settings.refine else None
    return pareto_front([own for own in candidates if own], problem.settings.penalty, rows)


def fitted_members(members: Sequence[Survivor], finisher: Finisher) -> tuple[Formula, ...]:
    batches = (members[start : start + BATCH] for start in range(0, len(members), BATCH))
    return tuple(model for batch in batches for model in finisher.formulas(batch) if model)


def _with_stand_ins(survivors: Sequence[Survivor], finisher: Finisher) -> list[Candidate | None]:
    """A row outside the sample may be outside g's domain; the terms are still of use without g."""
    found = finisher.candidates(survivors)
    if not (finisher.is_sampled and "id" in finisher.problem.settings.outer_functions):
        return found
    bare = [
        survivor._replace(form=replace(survivor.form, g="id"))
        for survivor, candidate in zip(survivors, found, strict=True)
        if candidate is None and isinstance(survivor.form, Tir)
    ]
    return found + finisher.candidates(bare)
