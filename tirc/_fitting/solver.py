"""Drives the compiled fitter: from given constants to the nearest optimum, and its statistics."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats
from .._data.dataset import Dataset
from .._expr.evaluation import compile_tree, linear_constants
from .._expr.tree import Expression
from .._programs import Constraints, Fitter, Program
from .jacobian import Root

PROOF_BOXES = 200  # in which a proof that a formula is finite may split the domain
MOST_STEPS = 500
TOLERANCE = 1e-13  # a gain below this share of the error ends a fit
ROUGH_STEPS, ROUGH_TOLERANCE = 40, 1e-6  # the same, for a fit that is only a start or a probe
NEGLIGIBLE = 1e-7  # errors that differ by less than this share are equal
SAME_VALUE = 1e-9  # the same, for predictions
MANY_ROWS = 5000  # a sample of so many rows stands in for a larger dataset
FARTHEST = 1e6  # spans or standard errors; a limit that is not found within so many is open
MOST_PROBED = 12  # constants or columns, for work on each one or on each pair
CLEARLY_INDEPENDENT = 1e-5  # a Jacobian whose `independence` is above this has full rank

Values = tuple[float, ...]
AnyValues = Sequence[float] | Floats
Start = Mapping[int, float]  # the values that are given for some of the constants, by their indices


class Solution(NamedTuple):
    """The constants at which a solver stopped, with their error and their Jacobian."""

    solver: "Solver"
    values: Values
    error: float  # squared, in the data's unit
    root: Root  # of the weighted Jacobian
    remaining_gain: float  # the share of the error that a further step promised to remove
    independence: float  # from 0, where some constant's effect is that of the others, to 1
    twin: Values | None = None  # another solution that fits as well
    better: Values | None = None  # than the sound optimum that a start led to
    abandoned: Values | None = None  # an optimum that a start led to, and that explains too little
    unsettled: tuple[int, ...] = ()  # the indices of values that have not reached an optimum
    unconstrained: Values | None = None  # if constraints moved the constants
    is_proved: bool = True  # to obey the constraints

    @property
    def expression(self) -> Expression:
        return Expression(self.solver.tree, self.values)

    @property
    def rank(self) -> int:
        """How many constants the rows determine."""
        return len(self.values) if self.independence > CLEARLY_INDEPENDENT else self.root.rank

    def predict(self, data: Dataset) -> Floats:
        return self.solver.predict(self.values, data)


class Solver:
    """Fits the constants of one compiled tree to one dataset by least squares."""

    is_dense = True  # it solves for all constants in one system

    def __init__(
        self,
        expression: Expression,
        data: Dataset,
        bounds: Floats | None = None,
        like: "Solver | None" = None,
    ) -> None:
        """Compiles the tree, unless `like` is a solver of the same tree that has done so."""
        self.tree, self.data, self.count = expression.tree, data, len(expression.values)
        self.blank = Expression(self.tree, (0.0,) * self.count)
        self.program: Program = like.program if like else compile_tree(self.tree, self.count)
        self.linear: int = like.linear if like else linear_constants(self.tree)
        is_unbounded = bounds is None or np.isinf(bounds).all()
        self.bounds = None if is_unbounded else np.ascontiguousarray(bounds)

    @cached_property
    def ends(self) -> Floats:
        """The two bounds of each constant, also where all are open."""
        return np.full((self.count, 2), [-np.inf, np.inf]) if self.bounds is None else self.bounds

    @cached_property
    def is_projected(self) -> list[bool]:
        """For each constant, whether it is solved for at once: it is linear, and has no bounds."""
        bounded = () if self.bounds is None else {*np.isfinite(self.bounds).nonzero()[0].tolist()}
        return [bool(self.linear >> i & 1) and i not in bounded for i in range(self.count)]

    @property
    def nonlinear(self) -> list[int]:
        """The indices of the other constants."""
        return [index for index, flag in enumerate(self.is_projected) if not flag]

    @cached_property
    def fitter(self) -> Fitter:
        data, flags = self.data, bytes(self.is_projected)
        rows = data.X, data.y, data.root_weights, data.unit, data.rounding
        return Fitter(self.program, flags, *rows, self.bounds)

    def on(self, data: Dataset) -> "Solver":
        """Returns a solver of the same formula on other rows."""
        return self if data is self.data else type(self)(self.blank, data, self.bounds, self)

    def within(self, bounds: Floats | None) -> "Solver":
        """Returns a solver of the same formula with other bounds."""
        return type(self)(self.blank, self.data, bounds, self)

    def holding(self, values: AnyValues, indices: list[int]) -> "Solver":
        """Returns a solver whose bounds keep some constants at these values."""
        held = self.ends.copy()
        held[indices] = np.array(values)[indices, None]
        return self.within(held)

    def predict(self, values: AnyValues, data: Dataset) -> Floats:
        return self.program.evaluate(data.X, np.array(values, float))

    def refine(
        self,
        values: AnyValues,
        steps: int = MOST_STEPS,
        tolerance: float = TOLERANCE,
        constraints: Constraints | None = None,
    ) -> Solution:
        """Steps from the values to the nearest optimum, without leaving the `constraints`."""
        constants = np.array([values], float)
        errors = self.fitter.refine(constants, steps, tolerance, constraints)
        return self._solution(constants, errors)

    def refine_each(self, starts: Floats, steps: int, tolerance: float) -> Floats:
        """Refines each row of constants in place, and returns their errors."""
        return self.fitter.refine(starts, steps, tolerance)

    def measure(self, values: AnyValues) -> Solution:
        """Returns the error and the Jacobian at these values, without moving them."""
        constants = np.array([values], float)
        return self._solution(constants, self.fitter.refine(constants, 0, 0, project=False))

    def pole_guard(self, values: AnyValues, *boxes: Floats) -> Constraints | None:
        """Returns the first box on which the formula is finite, as a constraint to keep."""
        guards = (Constraints(box) for box in boxes)
        constants = np.array(values, float)
        return next((g for g in guards if self.program.obeys(constants, g, PROOF_BOXES)), None)

    def _solution(self, constants: Floats, errors: Floats) -> Solution:
        root = self.fitter.jacobian_root()
        return Solution(
            self,
            tuple(constants[0].tolist()),
            float(errors[0]),
            Root(np.where(np.isfinite(root), root, 0)),
            self.fitter.remaining_gain,
            self.fitter.independence,
        )


def nats_lost(error: float, best: float, data: Dataset) -> float:
    """Returns the log-likelihood that is lost as the squared error grows from `best`.

    Differences within rounding do not count.
    """
    floor = max(data.exact_error * data.variation, 1e4 * data.rounding, 1e-300)
    return len(data.y) / 2 * (math.log(max(error, floor)) - math.log(max(best, floor)))
