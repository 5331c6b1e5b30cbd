"""The one final fit: from a draft to a formula under the user's assumptions, with its evidence."""

import math
from typing import NamedTuple

import numpy as np

from .._data.table import Table
from .._fit.driver import Fit, Solver
from .._fit.finishing import Finished, finish, scores
from .._fit.recognition import has_its_signs
from .._fit.snapping import STEPS
from .._formula.tree import without_intercept
from .._model.formula import Formula
from .._model.model import Model
from .._search.problem import Problem
from .drafts import Draft, Drafter
from .evidence import Evidence, Judge

PRECISION = 0.01  # standard errors, to which the constants are fitted
# Where a column tells some rows' class for certain, further steps only add overconfidence.
CLASS_PRECISION = 0.7
THREADED_ROWS = 3000  # on fewer, a fit is mostly Python, which holds the GIL


class Contender(NamedTuple):
    draft: Draft
    finished: Finished
    formula: Formula
    evidence: Evidence

    @property
    def score(self) -> float:
        return self.finished.score


class FinalFit:
    def __init__(self, problem: Problem, sample: Table, view: Table, threads: int = 1) -> None:
        self.problem, self.sample, self.likelihood = problem, sample, problem.assumptions.likelihood
        self.threads = threads if len(sample.y) >= THREADED_ROWS else 1
        self.is_sampled = len(problem.table.y) > len(sample.y)
        self.drafter = Drafter(problem, sample, view)
        self.judge = Judge(problem, sample)
        self.sample_view = self.likelihood.first_view(sample)

    def on_sample(self, draft: Draft | None) -> Contender | None:
        """None for a draft that has no value on some row, or cannot meet the constraints."""
        if draft is None:
            return None
        solver = Solver(draft.expression, self.sample_view)
        values, is_rough = draft.expression.values, draft.names is not None
        fit = self._refined(solver, values) if is_rough else solver.measure(values)
        return self.contender(draft, fit, self.sample)

    def on_all_rows(self, own: Contender, refits: bool) -> Contender | None:
        """Unless it `refits`, the constants and their errors stay the sample's."""
        table, values = self.problem.table, own.finished.fit.values
        if refits:
            solver = Solver(own.finished.fit.expression, self.likelihood.first_view(table))
            is_plain = not (self.problem.settings.paper_fit or self.likelihood.weights_follow_fit)
            refines = is_plain and own.draft.rows is None
            fit = self._refined(solver, values) if refines else solver.measure(values)
            return self.contender(own.draft, fit, table)
        r2, score = scores(table, own.finished.fit.solver.predict(values, table), self.likelihood)
        if score == -math.inf:
            return None
        residuals = own.evidence.residuals * len(table.y) / len(self.sample.y)
        finished = own.finished._replace(r2=r2, score=score)
        evidence = own.evidence._replace(residuals=residuals)
        return Contender(own.draft, finished, self.formula(own.draft, finished), evidence)

    def contender(self, draft: Draft, fit: Fit, table: Table) -> Contender | None:
        finished = self.finished(draft, fit, table)
        if not finished or (draft.curve and not has_its_signs(draft.curve, finished.fit.values)):
            return None
        formula = self.formula(draft, finished)
        evidence = self.judge.evidence(formula, draft)
        # The predictions of many contenders on many rows would fill the memory.
        light = finished._replace(predictions=np.zeros(0), free_predictions=None)
        return Contender(draft, light, formula, evidence) if evidence.length(1) < math.inf else None

    def finished(self, draft: Draft, fit: Fit, table: Table) -> Finished | None:
        tree, allows_intercept = draft.expression.tree, self.problem.assumptions.intercept
        if draft.is_guess and not allows_intercept and without_intercept(tree) != tree:
            return None
        precision = PRECISION if self.likelihood.may_scatter(table) else CLASS_PRECISION
        return finish(fit, table, self.problem.assumptions, precision=precision)

    def formula(self, draft: Draft, finished: Finished) -> Formula:
        data, call = self.problem.data, self.problem.call
        if draft.tir:
            return Model._from_finished_tir(draft.tir, finished, data, call)
        return Formula._from_finished(finished, data, call, draft.names)

    def _refined(self, solver: Solver, values: tuple[float, ...]) -> Fit:
        guard = solver.pole_guard(values, *self.drafter.boxes)
        return solver.refine(values, STEPS, PRECISION**2 / len(solver.table.y), guard)
