"""From the structures that a search kept to models that are fitted and scored on all rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

from .._data.table import Table, widened
from .._fit.evidence import left_out_nats, model_nats
from .._fit.tir_fit import TirFitter, measured, regressed, tidied
from .._fit.tir_forms import divided_through, without_noise
from .._formula.tir import Tir
from .._model.formula import Formula
from .._model.model import Model
from .._model.selection import Candidate, pareto_front
from .population import Survivor
from .problem import Problem
from .wide_front import WideFinisher

CONSTANT = Survivor(Tir(()))
BATCH = 100  # formulas whose columns are held at once


def final_front(
    survivors: Sequence[Survivor], problem: Problem, sample: Table, hurried: bool
) -> tuple[Candidate, ...]:
    """In a hurry, the coefficients stay those of the sample. R² is always on all rows."""
    settings, rows = problem.settings, len(problem.table.y)
    survivors = [CONSTANT, *survivors] if settings.offer_constant else survivors
    candidates = _candidates(survivors, problem, sample, hurried)
    if rows > len(sample.y) and "id" in settings.outer_functions:
        # A row outside the sample may be outside g's domain; the terms are still of use.
        bare = [
            survivor._replace(form=replace(survivor.form, g="id"))
            for survivor, candidate in zip(survivors, candidates, strict=True)
            if candidate.r2 == -math.inf and isinstance(survivor.form, Tir)
        ]
        candidates += _candidates(bare, problem, sample, hurried)
    return merged_front(candidates, problem) or tuple(
        _candidates([CONSTANT], problem, sample, hurried)
    )


def merged_front(candidates: Sequence[Candidate], problem: Problem) -> tuple[Candidate, ...]:
    rows = len(problem.table.y) if problem.settings.refine else None
    return pareto_front([c for c in candidates if c.r2 > -math.inf], problem.settings.penalty, rows)


def fitted_members(
    members: Sequence[Survivor], problem: Problem, sample: Table
) -> tuple[Formula, ...]:
    if problem.settings.wide_share:
        return tuple(WideFinisher(problem, sample, False).formulas(members))
    batches = (members[start : start + BATCH] for start in range(0, len(members), BATCH))
    return tuple(model for batch in batches for model in _models(batch, problem, sample, False))


def _candidates(
    survivors: Sequence[Survivor], problem: Problem, sample: Table, hurried: bool
) -> list[Candidate]:
    if problem.settings.wide_share:
        return WideFinisher(problem, sample, hurried).candidates(survivors)
    return [
        Candidate(
            model,
            -math.inf if model.r2 is None else model.r2,
            model_nats(model._coefficient_count, survivor.nats, survivor.risk, len(problem.table.y))
            + left_out_nats(model._expression, sample),
        )
        for survivor, model in zip(
            survivors, _models(survivors, problem, sample, hurried), strict=True
        )
    ]


def _models(
    survivors: Sequence[Survivor], problem: Problem, sample: Table, hurried: bool
) -> list[Model]:
    tirs = [survivor.form for survivor in survivors if isinstance(survivor.form, Tir)]
    # A sample of all the rows is preferred, as its order does not depend on the user's.
    table = problem.table if len(problem.table.y) > len(sample.y) else sample
    fitted_on = sample if hurried else table
    if problem.settings.refine:
        fitter = TirFitter(sample, [widened(problem.table.box, sample.X), problem.table.box])
        rough = (divided_through(fitter.fit(t), fitter, problem.settings.exponents) for t in tirs)
        plain = (tidied(without_noise(fitted, fitter).tir) for fitted in rough)
        fits = [fitter.polish(tir, fitted_on) for tir in plain]
    else:
        fits = [measured(tidied(tir), fitted_on) for tir in regressed(tirs, fitted_on)]
    return [Model._from_tir_fit(fitted, table, problem.names) for fitted in fits]
