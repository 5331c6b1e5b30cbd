"""The score of a fitted formula, in nats: its residuals, constants, structure and risks."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from .._data.arrays import quietly
from .._data.dataset import Dataset
from .._data.units import parse_unit
from .._engine.description import unit_nats
from .._engine.prior import PRICES, price
from .._expr.curves import CURVES
from .._expr.dimensions import constant_units
from .._expr.products import Product, Value, calls, from_expression, to_parts
from .._expr.simplification import simplify
from .._expr.tree import Expression, Node, nodes
from .._fitting.fit import Fit
from .._fitting.groups import predictions_and_slopes
from .._fitting.measurements import CLOSE_FIT, closeness
from .._fitting.priors import free_part
from .._fitting.sharing import constants_nats, scarce_rows_nats
from .._results.selection import Candidate
from .problem import Problem
from .risks import (
    MadeUpRows,
    lucky_sign_nats,
    outlook_nats,
    pole_and_wave_nats,
    unseen_period_nats,
    wildness_nats,
)

REGRESSION_NATS = 3.0  # about the price of one plain term
HIGHER_NATS = 5.0  # about that of a square or a product
LOG_SCALE_NATS = 10.0
PLENTY = 1000  # rows, on which a loose fit's price is doubled
JUDGED_GROUPS = 5  # for their risks
SPARE_ROWS = 5  # to each constant beyond two; with fewer, some structure fits closely by chance
FULLY_PRICED_NATS = 20  # about two terms, so that noise and short laws get no discount
# The catalogue's share of the prior goes to its curves by their uses, and this much more to each.
SPARE_USES = 1.0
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
    def __call__(self, candidate: Candidate) -> Candidate:
        """With its nats, which follow from the formula as it is written and from the rows."""
        fit, (places, description, _) = candidate.fit, candidate.shrinkage
        free = free_part(fit.expression, places) if places else fit.expression
        count = 0 if fit.groups else len(free.values)
        description += self._constants_nats(fit, count) * _scarcity(count, self.rows)
        if fit.used:
            # Replicates make constants more precise, but rule out no more chance shapes.
            price = self.structure_nats(candidate)
            shape = price + self._risk_nats(fit) + self._margin(candidate, price)
            is_given = (candidate.curve or candidate.is_guess) and len(fit.names) < self.levels
            description += shape * _scarcity(count, self.rows if is_given else self.levels)
        residuals = self._residual_nats(candidate, free)
        return replace(candidate, residuals=residuals, description=description, worth=1, charge=0)

    def structure_nats(self, candidate: Candidate) -> float:
        """The price. A held coefficient that suits only one unit costs what a fitted one does."""
        features = len(self.sample.X.T) - len(self.sample.schema.coded)
        if candidate.price is not None:
            return candidate.price
        if candidate.regression:
            return REGRESSION_NATS + candidate.regression.price + candidate.regression.higher_price
        if candidate.curve:
            return curve_nats(candidate.curve) + math.log(len(self.sample.varying_columns))
        nats, unit_bound = structure_nats(plain_terms(candidate.fit.expression), features)
        nats -= PRICES["step"] * _repeated_switches(candidate.fit.tree)
        nats -= (1 - self.settings.price_share) * max(nats - FULLY_PRICED_NATS, 0)
        nats += len(unit_bound) / 2 * math.log(self.rows) if self.settings.unit_bound_nats else 0
        return min(nats, curve_nats(None)) if candidate.is_guess else nats

    def _margin(self, candidate: Candidate, price: float) -> float:
        """No loose fit is the law, and with enough rows any further bend would gain something.

        So all that goes beyond a regression's main effects must lower the error by a share.
        """
        fit, regression = candidate.fit, candidate.regression
        if not (self.settings.wide and looseness(fit)) or candidate.curve or candidate.is_guess:
            return 0.0
        nats = regression.higher * HIGHER_NATS if regression else price
        nats *= self.rows / PLENTY
        nats += unseen_period_nats(fit.members[0].expression, self.sample, self.rows)
        if not self.problem.expects_a_curve:
            nats += lucky_sign_nats(fit, self.made_up)
        return nats * looseness(fit)

    def _risk_nats(self, fit: Fit) -> float:
        members = fit.members[:JUDGED_GROUPS]
        nats = sum(pole_and_wave_nats(member.expression, self.sample) for member in members)
        nats /= len(members)
        if self.problem.expects_a_curve and not fit.groups:
            nats += outlook_nats(fit, self.made_up)
        return nats + wildness_nats(fit, self.made_up, self.rows)

    def _residual_nats(self, candidate: Candidate, free: Expression) -> float:
        """On all rows, and what leaving a row out adds to that on the sample."""
        fit = candidate.fit
        statistics, rows = fit.statistics_for("a score"), len(self.sample.y)
        predictions, slopes = predictions_and_slopes(free, fit.is_shared, self.sample)
        nats = self.loss.left_out_nats(self.sample, predictions, slopes)
        if candidate.regression:
            nats = min(nats, rows * candidate.regression.log_nats + LOG_SCALE_NATS)
        if fit.groups:
            nats += 2 * scarce_rows_nats(len(fit.places), rows)
        if statistics.rows == rows:
            return nats
        return nats + (statistics.nats or 0) - self.loss.nats(self.sample, predictions)

    def _constants_nats(self, fit: Fit, count: int) -> float:
        digits = PRECISE_NATS * closeness(1 - (fit.r2 or 0))
        nats = count * (math.log(self.rows) / 2 + digits)
        if fit.groups:
            nats = constants_nats(fit.is_shared, self.sample) + len(fit.names) * digits
        if self.problem.exponents is not None and fit.schema.units and fit.used:
            units = constant_units(fit.members[0].expression, fit.schema.units).values()
            nats += unit_nats(sum(not parse_unit(unit).dimensionless for unit in units))
        return nats


def looseness(fit: Fit) -> float:
    """0 for a close fit, which may be the law, and 1 from twice the error of the loosest such."""
    return min(max((1 - (fit.r2 or 0)) / CLOSE_FIT - 1, 0), 1)


def _repeated_switches(tree: Node) -> int:
    switches = [node for node in nodes(tree) if node.kind == "step"]
    return len(switches) - len({*switches})


def _scarcity(constants: int, rows: int) -> float:
    """The factor on its costs where so many rows leave few to spare."""
    return max(SPARE_ROWS * (constants - 2) / max(rows - constants, 1), 1)


def plain_terms(expression: Expression) -> list[Product]:
    """The form in which a formula is priced, however it is written."""
    simplify(terms := from_expression(expression))
    for _, power, call in calls(terms):
        only = call.terms[0] if call.function == "id" and len(call.terms) == 1 else Product()
        is_root = power.exponent == Value(0.5) and only.coefficient == Value(1)
        inner = only.powers[0] if is_root and len(only.powers) == 1 else power
        if isinstance(inner.base, int) and inner.exponent.number % 2 == 1:  # sqrt(x³) is x^1.5
            power.base, power.exponent = inner.base, Value(inner.exponent.number / 2)
    return terms


def structure_nats(terms: Sequence[Product], features: int) -> tuple[float, list[Value]]:
    """The price, and the held coefficients that suit only one unit of the columns."""
    listed = [to_parts(term) for term in terms if term.powers]
    nats, places = price([[part for part, _ in parts] for parts in listed], features)
    pairs = zip(listed, places, strict=True)
    return nats, [parts[i - 1][1] for parts, found in pairs for i in found]


def structure_price(expression: Expression, features: int) -> float:
    return structure_nats(plain_terms(expression), features)[0]


def curve_nats(name: str | None) -> float:
    """Of a standard curve; without a name, of one that has had no use."""
    total = sum(curve.uses + SPARE_USES for curve in CURVES.values() if not curve.same_as)
    return math.log(total / ((CURVES[name].uses if name else 0) + SPARE_USES))
