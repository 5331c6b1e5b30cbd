"""The score of a fitted formula, in nats: its residuals, constants, structure and risks.

It is a description length, so the lowest wins. `Charges` has its settings.
"""

import math
from collections.abc import Container
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._data.arrays import quietly
from .._data.dataset import Dataset
from .._data.units import parse_unit
from .._engine.description import unit_nats
from .._expr.dimensions import constant_units
from .._expr.tree import Expression
from .._fitting.estimation import scores
from .._fitting.fit import Fit
from .._fitting.labelling import constants_nats, scarce_rows_nats
from .._fitting.measurements import CLOSE_FIT, closeness
from .._fitting.priors import free_part
from .._fitting.residuals import Slopes, refitted, slopes_of
from .problem import Problem
from .proposal import Contender, Proposal
from .risks import DISGUISE_ROWS, MadeUpRows, pole_and_wave_nats, untraced_wave_nats
from .settings import SAMPLED_GROUPS

SPIKE = 0.8  # the leverage from which a row is one
MISSING_NATS = 1e6  # for missing a tolerance


class Score:
    """Scores the formulas of one problem on its sample."""

    def __init__(self, problem: Problem, sample: Dataset) -> None:
        self.problem, self.charges, self.sample = problem, problem.settings.charges, sample
        self.loss, self.rows = problem.assumptions.loss, len(problem.data.y)
        self.made_up = MadeUpRows(sample)

    @cached_property
    def levels(self) -> int:
        """The number of distinct rows of X."""
        return len({x.tobytes() for x in self.sample.X})

    @quietly
    def __call__(self, contender: Contender) -> Contender:
        """Gives a contender its nats, which follow from its text and from the rows."""
        fit, proposal, (shrunk, priors, *_) = contender.fit, contender.proposal, contender.shrinkage
        if tolerance := self.problem.assumptions.tolerance:
            return replace(contender, description=_shortness(fit, tolerance), worth=1, charge=0)
        free = free_part(fit.expression, shrunk) if shrunk else fit.expression
        constants, shape = self._constants_nats(fit, len(free.values)), 0.0
        if fit.used:
            shape = proposal.price + self._risk_nats(fit) + self._margin(fit, proposal)
        description = priors + constants + shape
        description += self._chance_nats(contender, len(free.values), constants, shape)
        disguise = 1 + looseness(fit) * self.rows / DISGUISE_ROWS
        description += self.charges.run_off * disguise * _run_off_nats(fit, shrunk)
        residuals = self._residual_nats(contender, free)
        return replace(contender, residuals=residuals, description=description, worth=1, charge=0)

    @quietly
    def at_best(self, proposal: Proposal) -> Contender:
        """Scores a proposal without its risks, so that its finish can only add to the nats.

        That holds where least squares is the loss, and there are no groups.
        """
        predictions, slopes = slopes_of(proposal.fit.expression, self.sample.X)
        r2, score = scores(self.sample, predictions, self.loss)
        fit = replace(proposal.fit, r2=r2, score=score)
        residuals = self.loss.left_out_nats(self.sample, predictions, slopes)
        description = proposal.price + self._constants_nats(fit, len(fit.values))
        return Contender(fit, residuals=residuals, description=description, proposal=proposal)

    def _residual_nats(self, contender: Contender, free: Expression) -> float:
        """Returns the residuals' nats on all rows, plus what leaving a row out adds to them."""
        fit = contender.fit
        statistics, rows = fit.statistics_for("a score"), len(self.sample.y)
        predictions, slopes = slopes_of(free, self.sample.X, fit.schema.group_codes)
        nats = self.loss.left_out_nats(self.sample, predictions, slopes)
        if looseness(fit):  # a close fit competes with its own snapped form, on y's scale
            nats = min(nats, rows * contender.proposal.log_nats + self.charges.log_scale)
        if fit.groups:
            nats += 2 * scarce_rows_nats(len(free.values), rows)
        elif share := self.charges.spikes * looseness(fit):
            nats += share * _spike_nats(self.loss.view(self.sample, predictions), slopes)
        if statistics.rows == rows:
            return nats
        return nats + statistics.nats - self.loss.nats(self.sample, predictions)

    def _constants_nats(self, fit: Fit, count: int) -> float:
        """Returns the cost of so many constants, which need more digits in a close fit."""
        own = len(fit.tables_of(fit.schema.group_codes))
        shared = count - own * len(fit.groups)
        nats = constants_nats(shared, own, self.problem.data)
        nats += (shared + own) * self.charges.digits * closeness(1 - (fit.r2 or 0))
        if self.problem.exponents is not None and fit.schema.units and fit.used:
            units = constant_units(fit.members[0], fit.schema.units).values()
            nats += unit_nats(sum(not parse_unit(unit).dimensionless for unit in units))
        return nats

    def _chance_nats(
        self, contender: Contender, count: int, constants: float, shape: float
    ) -> float:
        """Charges for few spare rows, on which some formula fits well by chance.

        Chance explains no more than the rows that the constants can pass through. So each constant
        pays at most what one row gains, and spare rows that agree closely always count.
        """
        fit, spare = contender.fit, self.charges.spare_rows * (count - 2)
        # Replicates make constants more precise, but rule out no more chance shapes.
        is_given = contender.proposal.bends is None and len(fit.slots) < self.levels
        shapes = self.rows if is_given else self.levels
        nats = constants * max(spare / max(self.rows - count, 1) - 1, 0)
        nats += shape * max(spare / max(shapes - count, 1) - 1, 0)
        gain = -math.log(min(max(1 - fit.score, self.sample.exact_error), 1)) / 2
        return 0.0 if fit.groups else min(nats, count * gain * self.rows / shapes)

    def _risk_nats(self, fit: Fit) -> float:
        """Charges for what a formula does where there are no rows."""
        members, charges, made_up = fit.members[:SAMPLED_GROUPS], self.charges, self.made_up
        nats = sum(pole_and_wave_nats(member, self.sample) for member in members)
        nats *= charges.poles_and_waves / len(members)
        if self.problem.expects_a_curve and not fit.groups:
            nats += charges.outlook * made_up.outlook_nats(fit)
        return nats + charges.explosion * made_up.explosion_nats(fit)

    def _margin(self, fit: Fit, proposal: Proposal) -> float:
        """Charges a loose fit, since with enough rows any further bend would gain something.

        So all that goes beyond a regression's main effects must lower the error by a share.
        """
        if not (self.problem.settings.wide and looseness(fit)) or proposal.bends is None:
            return 0.0
        charges = self.charges
        nats = charges.margin * self.rows * proposal.bends
        nats += charges.untraced_wave * untraced_wave_nats(fit.members[0], self.sample, self.rows)
        return nats * looseness(fit)


def _shortness(fit: Fit, tolerance: float) -> float:
    """Ranks the formulas that keep to a tolerance by their size, and behind them all the others.

    Those go by their worst errors, and pay a nat for each thousandth more.
    """
    share = worst_error(fit) / tolerance
    return fit.size + share if share <= 1 else MISSING_NATS + 1000 * math.log(min(share, 1e300))


def worst_error(fit: Fit) -> float:
    """Returns the largest miss of a finished formula."""
    return fit.statistics_for("a score").worst_error or 0.0


def looseness(fit: Fit) -> float:
    """Returns 0 for a close fit, which may be the law, and 1 from twice the error of such."""
    return min(max((1 - (fit.r2 or 0)) / CLOSE_FIT - 1, 0), 1)


def _spike_nats(view: Dataset, slopes: Slopes) -> float:
    """Charges for the few rows that some constants have nearly to themselves.

    The likelihood forgives a wide prediction of such a row, but the error on new rows does not.
    """
    leverages = refitted(view.y, slopes.times(view.root_weights))[1]
    variances = np.clip((1 - SPIKE) / (1 - leverages), 1, len(view.y))
    return len(view.y) / 2 * float(np.log(variances.mean()))


def _run_off_nats(fit: Fit, shrunk: Container[int]) -> float:
    """Charges for each constant whose standard error is over ten times its value.

    It has run off toward a limit, where the formula is a simpler one in disguise. A table counts
    by its best determined label.
    """
    shares = np.nan_to_num(fit.statistics_for("a score").errors / np.abs(fit.values))
    least: dict[str, float] = {}
    for index, each in enumerate(fit.free):
        if each.label is not None or index not in shrunk:
            least[each.name] = min(least.get(each.name, 1e6), shares[index] / 10)
    return float(np.log(np.fmax([*least.values()], 1)).sum())
