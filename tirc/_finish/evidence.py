"""The score of a fitted formula, in nats: its residuals, constants, structure and risks."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.quantities import parse_unit
from .._data.table import Table
from .._engine.description import unit_nats
from .._fit.groups import predictions_and_slopes
from .._fit.sharing import constants_nats, scarce_rows_nats
from .._fit.uncertainty import reordered
from .._formula.compiling import linear_constants
from .._formula.dimensions import constant_units
from .._formula.tree import Expression, indices
from .._model.curve import NewRows
from .._model.formula import Formula
from .._score.gaussian import closeness
from .._score.prior import curve_nats, linear_model_nats, plain_terms, structure_nats, unlisted_nats
from .._score.risks import probes_in, risk_nats
from .._search.problem import Problem

PROBES = 128
JUDGED_GROUPS = 5  # for their risks
SPARE_ROWS = 5  # to each constant beyond two; with fewer, some structure fits closely by chance
FULLY_PRICED_NATS = 20  # about two terms, so that noise and short laws get no discount
PRECISE_NATS = 2.0  # for the further digits of a constant in a close fit
FARTHEST = 30  # half ranges of y; a formula that has no value there counts as so far
OUTLOOK = 1 / 3  # of the column's span
VAGUE_NATS = 3.0  # the most that a constant pays for an error as large as itself


class Evidence(NamedTuple):
    residuals: float
    description: float

    def length(self, worth: float) -> float:
        """`worth` is how much a row counts."""
        return worth * self.residuals + self.description


class Judge:
    def __init__(self, problem: Problem, sample: Table, wide_box: Floats) -> None:
        self.problem, self.sample, self.wide_box = problem, sample, wide_box
        self.likelihood = problem.assumptions.likelihood

    @quietly
    def evidence(
        self, formula: Formula, score: float, curve: str | None, is_guess: bool
    ) -> Evidence:
        """From the formula as it is written, and the rows."""
        rows, constants = len(self.problem.table.y), len(formula._places)
        description = self._constants_nats(formula) + self.structure_nats(
            formula._expression, curve, is_guess
        )
        if formula._used:
            members = formula._members[:JUDGED_GROUPS]
            description += float(
                np.mean(
                    [
                        risk_nats(own._expression, self.sample, self._probes, 1 - score)
                        for own in members
                    ]
                )
            )
        if self.problem.settings.catalogue and self.sample.levels is not None and formula._used:
            description += self._outlook_nats(formula)
        scarcity = SPARE_ROWS * (constants - 2) / max(rows - constants, 1)
        return Evidence(
            self._residual_nats(formula), description * (1 if formula.groups else max(1, scarcity))
        )

    @cached_property
    def _probes(self) -> Floats:
        return probes_in(self.wide_box, self.sample.X, PROBES)

    def _outlook_nats(self, formula: Formula) -> float:
        """For leaving y's range a little beyond the rows."""
        y, (low, high) = self.sample.y, self.sample.box.T
        values = formula._values_on(NewRows(np.linspace(high, high + (high - low) * OUTLOOK, 20)))
        excess = np.max([values.max() - y.max(), y.min() - values.min(), 0])
        return float(np.log1p(np.fmin(2 * excess / np.ptp(y), FARTHEST) ** 2))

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
        rows, count = len(self.problem.table.y), len(formula._constant_names)
        nats = (
            constants_nats(formula._groups.is_shared, self.sample)
            if formula._groups
            else count / 2 * math.log(rows)
        )
        if not (formula._used and count):
            return nats
        if not self.problem.settings.wide:  # the wide search snaps such constants instead
            nats += PRECISE_NATS * count * closeness(1 - (formula.r2 or 0))
        if self.problem.exponents is not None and formula._units:
            units = constant_units(formula._expression, formula._units).values()
            nats += unit_nats(sum(not parse_unit(own).dimensionless for own in units))
        if not (self.problem.settings.wide or self.likelihood.is_linked):
            return nats
        errors = np.array([_unit_free_errors(own) for own in formula._members])
        shares = np.nan_to_num(
            errors / np.abs(formula._values).reshape(errors.shape), nan=0, posinf=1e3
        )
        return nats + VAGUE_NATS * float(np.minimum(np.median(shares, axis=0) ** 2, 1).sum())

    def structure_nats(
        self, expression: Expression, curve: str | None, is_guess: bool = False
    ) -> float:
        """The price. A held coefficient that suits only one unit costs what a fitted one does."""
        if curve:
            return curve_nats(curve)
        if not indices(expression.tree, "column"):
            return 0.0
        settings = self.problem.settings
        nats, unit_bound = structure_nats(terms := plain_terms(expression), len(self.sample.X.T))
        nats -= (1 - settings.price_share) * max(nats - FULLY_PRICED_NATS, 0)
        nats += len(unit_bound) / 2 * math.log(len(self.problem.table.y)) * settings.wide
        nats += unlisted_nats(terms) * settings.catalogue
        if self.likelihood.is_linked and (features := len(self.sample.X.T)) > 1:
            nats = min(nats, linear_model_nats(terms, features))
        return min(nats, curve_nats(None)) if is_guess else nats


def _unit_free_errors(formula: Formula) -> Floats:
    """A factor's is with the nonlinear constants held, or that of a in a*x^b follows x's unit."""
    statistics = formula._fitted_statistics("a score")
    mask = linear_constants(formula._expression.tree)
    errors = statistics.errors
    if linear := [index for index in range(len(errors)) if mask >> index & 1]:
        errors[linear] = reordered(statistics, linear).errors
    return errors
