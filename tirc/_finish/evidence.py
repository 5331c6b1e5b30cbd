"""The score of a fitted formula, in nats: its residuals, constants, structure and risks."""

import math
from typing import NamedTuple

from .._data.arrays import quietly
from .._data.quantities import parse_unit
from .._data.table import Table
from .._engine.description import unit_nats
from .._fit.groups import predictions_and_slopes
from .._fit.sharing import constants_nats, scarce_rows_nats
from .._formula.dimensions import constant_units
from .._formula.tree import Expression
from .._model.formula import Formula
from .._score.gaussian import closeness
from .._score.prior import curve_nats, linear_model_nats, plain_terms, structure_nats, unlisted_nats
from .._score.risks import outlook_nats, risk_nats
from .._search.problem import Problem
from .drafts import Draft

JUDGED_GROUPS = 5  # for their risks
SPARE_ROWS = 5  # to each constant beyond two; with fewer, some structure fits closely by chance
FULLY_PRICED_NATS = 20  # about two terms, so that noise and short laws get no discount


class Evidence(NamedTuple):
    residuals: float
    description: float

    def length(self, worth: float) -> float:
        """`worth` is how much a row counts."""
        return worth * self.residuals + self.description


class Judge:
    def __init__(self, problem: Problem, sample: Table) -> None:
        self.problem, self.settings, self.sample = problem, problem.settings, sample
        self.likelihood, self.rows = problem.assumptions.likelihood, len(problem.table.y)
        # The standard curves tell what the law of one column is like, and little of any other.
        self.expects_a_curve = self.settings.catalogue and len(sample.varying_columns) == 1

    @quietly
    def evidence(self, formula: Formula, draft: Draft) -> Evidence:
        """From the formula as it is written, and the rows."""
        description = self._constants_nats(formula)
        if formula._used:
            description += self.structure_nats(draft._replace(expression=formula._expression))
            description += self._risk_nats(formula)
        if not formula.groups:
            constants = len(formula._places)
            description *= max(SPARE_ROWS * (constants - 2) / max(self.rows - constants, 1), 1)
        return Evidence(self._residual_nats(formula), description)

    def structure_nats(self, draft: Draft) -> float:
        """The price. A held coefficient that suits only one unit costs what a fitted one does."""
        features = len(self.sample.X.T)
        if draft.curve:
            return curve_nats(draft.curve) + math.log(len(self.sample.varying_columns))
        nats, unit_bound = structure_nats(terms := plain_terms(draft.expression), features)
        nats -= (1 - self.settings.price_share) * max(nats - FULLY_PRICED_NATS, 0)
        nats += len(unit_bound) / 2 * math.log(self.rows) if self.settings.unit_bound_nats else 0
        nats += unlisted_nats(terms) * self.expects_a_curve
        if self.likelihood.is_linked and features > 1:
            nats = min(nats, linear_model_nats(terms, features))
        return min(nats, curve_nats(None)) if draft.is_guess else nats

    def _risk_nats(self, formula: Formula) -> float:
        members = formula._members[:JUDGED_GROUPS]
        nats = sum(risk_nats(own._expression, self.sample) for own in members) / len(members)
        if self.expects_a_curve and not formula.groups:
            nats += outlook_nats(formula._evaluate, self.sample)
        return nats

    def _residual_nats(self, formula: Formula) -> float:
        """On all rows, and what leaving a row out adds to that on the sample."""
        statistics, rows = formula._fitted_statistics("a score"), len(self.sample.y)
        expression = Expression(formula._expression.tree, formula._values)
        found = predictions_and_slopes(expression, formula._constants.is_shared, self.sample)
        nats = self.likelihood.left_out_nats(self.sample, *found)
        if formula.groups:
            nats += 2 * scarce_rows_nats(len(formula._places), rows)
        if statistics.rows == rows:
            return nats
        return nats + (statistics.nats or 0) - self.likelihood.nats(self.sample, found[0])

    def _constants_nats(self, formula: Formula) -> float:
        digits = self.settings.precise_nats * closeness(1 - (formula.r2 or 0))
        nats = len(formula._constant_names) * (math.log(self.rows) / 2 + digits)
        if formula._groups:
            nats = constants_nats(formula._groups.is_shared, self.sample)
        if self.problem.exponents is not None and formula._units and formula._used:
            units = constant_units(formula._expression, formula._units).values()
            nats += unit_nats(sum(not parse_unit(own).dimensionless for own in units))
        return nats
