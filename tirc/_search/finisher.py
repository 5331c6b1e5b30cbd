"""What the final fits of all presets share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from .._data.arrays import Floats
from .._data.table import Table, widened
from .._fit.driver import squared_error
from .._fit.evidence import left_out_nats, model_nats
from .._fit.losses import SQUARED
from .._model.formula import Formula
from .._model.report import FEWEST_SPARE_ROWS
from .._model.selection import RESOLUTION, Candidate
from .population import Survivor
from .problem import Problem

# Where the report warns of too few rows anyway, a clear trend says more than the mean does.
CLEAR_TREND, TREND_NATS = 0.9, 4
BLURRED = 1e-12  # a score this close to 1 has lost the digits of its error
EXACT_NATS_PER_ROW = 7  # earned by a fit that is exact even on the smallest y


class Haste(NamedTuple):
    deadline: float = math.inf  # after it, no further model is begun
    skips_refit: bool = False  # the constants stay those of the sample; R² is always on all rows


class Finisher(ABC):
    def __init__(self, problem: Problem, sample: Table, view: Table, haste: Haste) -> None:
        """`view` is the sample with the weights that the search had for the user's loss."""
        self.problem, self.sample, self.view, self.haste = problem, sample, view, haste
        self.is_sampled = len(problem.table.y) > len(sample.y)
        # A sample of all the rows is preferred, as its order does not depend on the user's.
        self.table = problem.table if self.is_sampled else sample
        self.refits = self.is_sampled and not haste.skips_refit

    @abstractmethod
    def candidates(self, survivors: Sequence[Survivor]) -> list[Candidate | None]:
        """None for one that has no value on some row, or cannot meet the constraints."""

    @abstractmethod
    def formulas(self, survivors: Sequence[Survivor]) -> list[Formula | None]: ...

    @cached_property
    def boxes(self) -> list[Floats]:
        """Where a formula should keep clear of poles, from the most to the least demanding."""
        box, requirements = self.problem.table.box, self.problem.assumptions.requirements
        return [*([requirements.domain] if requirements else []), widened(box, self.sample.X), box]

    @cached_property
    def whole_view(self) -> Table:
        return self.problem.assumptions.loss.first_view(self.table)

    def candidate(
        self, formula: Formula, score: float, survivor: Survivor, is_relative: bool, share: float
    ) -> Candidate:
        """`share` is how much of the structure's nats count."""
        rows, constants = len(self.table.y), max(len(formula.constants), 1)
        nats = model_nats(constants, share * survivor.nats + survivor.risk, rows)
        nats += left_out_nats(formula._expression, self.sample, self.problem.assumptions)
        nats -= TREND_NATS * (rows <= FEWEST_SPARE_ROWS and score > CLEAR_TREND)
        if 1 - score < BLURRED and self.problem.assumptions.loss is SQUARED:
            error = self.table.relative_error(squared_error(formula._expression, self.table))
            nats += (
                rows / 2 * math.log(max(error, self.table.exact_error) / max(1 - score, RESOLUTION))
            )
        return Candidate(formula, score, nats - EXACT_NATS_PER_ROW * rows * is_relative)
