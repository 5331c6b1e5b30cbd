"""From the structures that a search kept to models that are fitted and scored on all rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

from .._data.table import Table, widened
from .._fit.evidence import left_out_nats, model_nats
from .._fit.tir_fit import TirFitter, measured, regressed, tidied
from .._fit.tir_forms import divided_through, without_noise
from .._formula.tir import Tir
from .._model.model import Model
from .._model.selection import Candidate, pareto_front
from .population import Survivor
from .problem import Problem

CONSTANT = Survivor(Tir(()))
BATCH = 100  # formulas whose columns are held at once


def final_front(
    survivors: Sequence[Survivor], problem: Problem, sample: Table, hurried: bool
) -> tuple[Candidate, ...]:
    """In a hurry, the coefficients stay those of the sample. R² is always on all rows."""
    settings = problem.settings
    survivors = [CONSTANT, *survivors] if settings.offer_constant else survivors
    candidates = _candidates(survivors, problem, sample, hurried)
    if len(problem.table.y) > len(sample.y) and "id" in settings.outer_functions:
        # A row outside the sample may be outside g's domain; the terms are still of use.
        bare = [
            survivor._replace(formula=replace(survivor.formula, g="id"))
            for survivor, candidate in zip(survivors, candidates, strict=True)
            if candidate.r2 == -math.inf
        ]
        candidates += _candidates(bare, problem, sample, hurried)
    front = pareto_front(candidates, settings.penalty)
    return front or tuple(_candidates([CONSTANT], problem, sample, hurried))


def fitted_models(tirs: Sequence[Tir], problem: Problem, sample: Table) -> tuple[Model, ...]:
    batches = (tirs[start : start + BATCH] for start in range(0, len(tirs), BATCH))
    return tuple(model for batch in batches for model in _models(batch, problem, sample, False))


def _candidates(
    survivors: Sequence[Survivor], problem: Problem, sample: Table, hurried: bool
) -> list[Candidate]:
    models = _models([survivor.formula for survivor in survivors], problem, sample, hurried)
    return [
        Candidate(
            model,
            -math.inf if model.r2 is None else model.r2,
            model_nats(model._coefficient_count, survivor.nats, survivor.risk, len(problem.table.y))
            + left_out_nats(model._expression, sample),
        )
        for survivor, model in zip(survivors, models, strict=True)
    ]


def _models(tirs: Sequence[Tir], problem: Problem, sample: Table, hurried: bool) -> list[Model]:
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
