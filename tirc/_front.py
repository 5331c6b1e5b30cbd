"""From the structures that a search kept to models that are fitted and scored on all rows."""

from collections.abc import Sequence
from dataclasses import replace

from ._data import Table
from ._evidence import model_nats
from ._fitting import Fitter, relative_errors
from ._formula import Formula
from ._model import Model, scored_model
from ._population import Finalist
from ._problem import Problem
from ._selection import Candidate, pareto_front
from ._simplify import divided_through, without_noise

CONSTANT = Finalist(Formula(()))
BATCH = 100  # formulas whose columns are held at once


def final_front(
    finalists: Sequence[Finalist], problem: Problem, sample: Table
) -> tuple[Candidate, ...]:
    settings = problem.settings
    if settings.guided or not finalists:
        finalists = [CONSTANT, *finalists]
    fitted, fitter = _on_sample([finalist.formula for finalist in finalists], problem, sample)
    if settings.refined:
        fitted = [divided_through(formula, fitter, settings.exponents) for formula in fitted]
        fitter = Fitter(fitted, sample, problem.table.box, refine=True)
    rows = len(problem.table.y)
    candidates = [
        Candidate(model, r2, model_nats(formula, finalist.nats, finalist.risk, fitter, rows))
        for formula, finalist, (model, r2) in zip(
            fitted, finalists, _on_all_rows(fitted, problem, fitter), strict=True
        )
    ]
    return pareto_front(candidates, settings.penalty) or final_front([], problem, sample)


def fitted_models(
    formulas: Sequence[Formula], problem: Problem, sample: Table
) -> tuple[Model, ...]:
    models: list[Model] = []
    for start in range(0, len(formulas), BATCH):
        fitted, fitter = _on_sample(formulas[start : start + BATCH], problem, sample)
        models += (model for model, _ in _on_all_rows(fitted, problem, fitter))
    return tuple(models)


def _on_sample(
    formulas: Sequence[Formula], problem: Problem, sample: Table
) -> tuple[list[Formula], Fitter]:
    fitter = Fitter(formulas, sample, problem.table.box, problem.settings.refined)
    return [fitter.fit(formula) for formula in formulas], fitter


def _on_all_rows(
    formulas: Sequence[Formula], problem: Problem, fitter: Fitter
) -> list[tuple[Model, float]]:
    table = fitter.table
    if len(problem.table.y) > len(table.y):
        table = problem.table
        formulas = fitter.extend(formulas, table)
    if fitter.refine:
        formulas = [without_noise(formula, fitter) for formula in formulas]
    formulas = [_tidied(formula) for formula in formulas]
    return [
        (scored_model(formula, problem.names, 1 - error), 1 - error)
        for formula, error in zip(formulas, relative_errors(formulas, table), strict=True)
    ]


def _tidied(formula: Formula) -> Formula:
    """Without the terms that the fit gave no weight, and with the rest in reading order."""
    p, q = (
        sorted(
            (term for term in side if term.weight),
            key=lambda term: (len(term.exponents), tuple(term.exponents.items()), term.function),
        )
        for side in (formula.p, formula.q)
    )
    return replace(formula, p=tuple(p), q=tuple(q))
