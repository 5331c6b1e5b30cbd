"""The score of a fitted formula, in nats: its residuals, constants, structure and risks."""

from dataclasses import replace
from functools import cached_property

from .._data.arrays import quietly
from .._data.dataset import Dataset
from .._data.units import parse_unit
from .._engine.description import unit_nats
from .._expr.dimensions import constant_units
from .._expr.tree import Expression
from .._fitting.fit import Fit
from .._fitting.labelling import constants_nats, scarce_rows_nats
from .._fitting.measurements import CLOSE_FIT, closeness
from .._fitting.priors import free_part
from .._fitting.residuals import slopes_of
from .problem import Problem
from .proposal import Contender, Proposal
from .risks import (
    MadeUpRows,
    lucky_sign_nats,
    outlook_nats,
    pole_and_wave_nats,
    unseen_period_nats,
    wildness_nats,
)

LOG_SCALE_NATS = 10.0
PLENTY = 1000  # rows, on which a loose fit's price is doubled
JUDGED_GROUPS = 5  # for their risks
SPARE_ROWS = 5  # to each constant beyond two; with fewer, some structure fits closely by chance
# For a constant's further digits in a close fit; or Kepler's planets get an exponent of 1.4998.
PRECISE_NATS = 2.0


class Score:
    def __init__(self, problem: Problem, sample: Dataset) -> None:
        self.problem, self.settings, self.sample = problem, problem.settings, sample
        self.loss, self.rows = problem.assumptions.loss, len(problem.data.y)
        self.made_up = MadeUpRows(sample)

    @cached_property
    def levels(self) -> int:
        """The distinct rows of X."""
        return len({x.tobytes() for x in self.sample.X})

    @quietly
    def __call__(self, candidate: Contender) -> Contender:
        """Gives a contender its nats, which follow from its text and from the rows."""
        fit, (places, description, _) = candidate.fit, candidate.shrinkage
        free = free_part(fit.expression, places) if places else fit.expression
        count = 0 if fit.groups else len(free.values)
        description += self._constants_nats(fit, len(free.values)) * _scarcity(count, self.rows)
        if fit.used:
            # Replicates make constants more precise, but rule out no more chance shapes.
            proposal = candidate.proposal
            shape = proposal.price + self._risk_nats(fit) + self._margin(fit, proposal)
            is_given = proposal.bends is None and len(fit.slots) < self.levels
            description += shape * _scarcity(count, self.rows if is_given else self.levels)
        residuals = self._residual_nats(candidate, free)
        return replace(candidate, residuals=residuals, description=description, worth=1, charge=0)

    def _margin(self, fit: Fit, proposal: Proposal) -> float:
        """Charges a loose fit, since with enough rows any further bend would gain something.

        So all that goes beyond a regression's main effects must lower the error by a share.
        """
        if not (self.settings.wide and looseness(fit)) or proposal.bends is None:
            return 0.0
        nats = proposal.bends * self.rows / PLENTY
        nats += unseen_period_nats(fit.members[0], self.sample, self.rows)
        if not self.problem.expects_a_curve:
            nats += lucky_sign_nats(fit, self.made_up)
        return nats * looseness(fit)

    def _risk_nats(self, fit: Fit) -> float:
        members = fit.members[:JUDGED_GROUPS]
        nats = sum(pole_and_wave_nats(member, self.sample) for member in members)
        nats /= len(members)
        if self.problem.expects_a_curve and not fit.groups:
            nats += outlook_nats(fit, self.made_up)
        return nats + wildness_nats(fit, self.made_up, self.rows)

    def _residual_nats(self, candidate: Contender, free: Expression) -> float:
        """Returns the residuals' nats on all rows, plus what leaving a row out adds to them."""
        fit = candidate.fit
        statistics, rows = fit.statistics_for("a score"), len(self.sample.y)
        predictions, slopes = slopes_of(free, self.sample.X, fit.schema.group_codes)
        nats = self.loss.left_out_nats(self.sample, predictions, slopes)
        nats = min(nats, rows * candidate.proposal.log_nats + LOG_SCALE_NATS)
        if fit.groups:
            nats += 2 * scarce_rows_nats(len(free.values), rows)
        if statistics.rows == rows:
            return nats
        return nats + statistics.nats - self.loss.nats(self.sample, predictions)

    def _constants_nats(self, fit: Fit, count: int) -> float:
        digits = PRECISE_NATS * closeness(1 - (fit.r2 or 0))
        own = len(fit.tables_of(fit.schema.group_codes))
        shared = count - own * len(fit.groups)
        nats = constants_nats(shared, own, self.problem.data) + (shared + own) * digits
        if self.problem.exponents is not None and fit.schema.units and fit.used:
            units = constant_units(fit.members[0], fit.schema.units).values()
            nats += unit_nats(sum(not parse_unit(unit).dimensionless for unit in units))
        return nats


def looseness(fit: Fit) -> float:
    """Returns 0 for a close fit, which may be the law, and 1 from twice the error of such."""
    return min(max((1 - (fit.r2 or 0)) / CLOSE_FIT - 1, 0), 1)


def _scarcity(constants: int, rows: int) -> float:
    """The factor on its costs where so many rows leave few to spare."""
    return max(SPARE_ROWS * (constants - 2) / max(rows - constants, 1), 1)
