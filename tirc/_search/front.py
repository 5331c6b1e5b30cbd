"""From the structures that a search kept to models that are fitted and scored on all rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

from .._data.table import Table
from .._fit.evidence import model_nats
from .._fit.fitting import Fitter, relative_errors
from .._fit.simplify import divided_through, without_noise
from .._formula.tir import Tir
from .._model.model import Model, scored_model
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


def fitted_models(formulas: Sequence[Tir], problem: Problem, sample: Table) -> tuple[Model, ...]:
    models: list[Model] = []
    for start in range(0, len(formulas), BATCH):
        fitted, fitter = _on_sample(formulas[start : start + BATCH], problem, sample)
        models += (model for model, _ in _on_all_rows(fitted, problem, fitter, hurried=False))
    return tuple(models)


def _candidates(
    survivors: Sequence[Survivor], problem: Problem, sample: Table, hurried: bool
) -> list[Candidate]:
    fitted, fitter = _on_sample([survivor.formula for survivor in survivors], problem, sample)
    if fitter.refine:
        fitted = [divided_through(f, fitter, problem.settings.exponents) for f in fitted]
        fitter = Fitter(fitted, sample, problem.table.box, refine=True)
    rows, scored = len(problem.table.y), _on_all_rows(fitted, problem, fitter, hurried)
    return [
        Candidate(model, r2, model_nats(formula, survivor.nats, survivor.risk, fitter, rows))
        for formula, survivor, (model, r2) in zip(fitted, survivors, scored, strict=True)
    ]


def _on_sample(
    formulas: Sequence[Tir], problem: Problem, sample: Table
) -> tuple[list[Tir], Fitter]:
    fitter = Fitter(formulas, sample, problem.table.box, problem.settings.refine)
    return [fitter.fit(formula) for formula in formulas], fitter


def _on_all_rows(
    formulas: Sequence[Tir], problem: Problem, fitter: Fitter, hurried: bool
) -> list[tuple[Model, float]]:
    # A sample of all the rows is preferred, as its order does not depend on the user's.
    table = problem.table if len(problem.table.y) > len(fitter.table.y) else fitter.table
    if table is not fitter.table and not hurried:
        formulas = fitter.extend(formulas, table)
    if fitter.refine:
        formulas = [without_noise(formula, fitter) for formula in formulas]
    formulas = [_tidied(formula) for formula in formulas]
    return [
        (scored_model(formula, problem.names, 1 - error), 1 - error)
        for formula, error in zip(formulas, relative_errors(formulas, table), strict=True)
    ]


def _tidied(formula: Tir) -> Tir:
    """Without the terms that the fit gave no weight, and with the rest in reading order."""
    p, q = (
        sorted(
            (term for term in side if term.weight),
            key=lambda term: (len(term.exponents), tuple(term.exponents.items()), term.function),
        )
        for side in (formula.p, formula.q)
    )
    return replace(formula, p=tuple(p), q=tuple(q))
