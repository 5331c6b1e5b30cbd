"""Drives the compiled fitter: from given constants to the nearest optimum, and its statistics."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .._data.arrays import Floats
from .._data.dataset import Dataset
from .._expr.evaluation import compile_tree, linear_constants
from .._expr.tree import Expression, Node
from .._programs import Constraints, Fitter, Program
from .statistics import decompose

PROOF_BOXES = 200  # in which a proof that a formula is finite may split the domain
MOST_STEPS = 500
TOLERANCE = 1e-13  # a gain below this share of the error ends a fit
CLEARLY_INDEPENDENT = 1e-5  # a Jacobian whose `independence` is above this has full rank

Values = tuple[float, ...]
AnyValues = Sequence[float] | Floats


class Solution(NamedTuple):
    """Where a solver stands."""

    solver: "AnySolver"
    values: Values
    error: float  # squared, in the data's unit
    jacobian_root: Floats
    remaining_gain: float  # the share of the error that a further step promised to remove
    independence: float  # from 0, where some constant's effect is that of the others, to 1
    twin: Values | None = None  # another solution that fits as well
    better: Values | None = None  # than the sound optimum that a start led to
    abandoned: Values | None = None  # an optimum that a start led to, and that explains too little
    unsettled: tuple[int, ...] = ()  # the places of values that have not reached an optimum
    unconstrained: Values | None = None  # if constraints moved the constants
    is_proved: bool = True  # to obey the constraints

    @property
    def expression(self) -> Expression:
        return Expression(self.solver.tree, self.values)

    def predict(self, data: Dataset) -> Floats:
        return self.solver.predict(self.values, data)


class AnySolver(Protocol):
    """One tree on one dataset. With groups, the values are those of each group in turn."""

    tree: Node
    count: int  # of the tree's constants
    data: Dataset
    bounds: Floats | None  # the two ends of each value

    def on(self, data: Dataset) -> "AnySolver": ...

    def within(self, bounds: Floats | None) -> "AnySolver": ...

    def predict(self, values: AnyValues, data: Dataset) -> Floats: ...

    def refine(
        self,
        values: AnyValues,
        steps: int = MOST_STEPS,
        tolerance: float = TOLERANCE,
        constraints: Constraints | None = None,
    ) -> Solution: ...

    def refine_each(self, starts: Floats, steps: int, tolerance: float) -> Floats:
        """Moves each row of values in place, and returns their errors."""

    def measure(self, values: AnyValues) -> Solution: ...

    def pole_guard(self, values: AnyValues, *boxes: Floats) -> Constraints | None: ...

    def curves(self, values: AnyValues) -> Iterator[tuple["Solver", Values]]:
        """Each group's solver, in which only its own constants are free, and its values."""

    def rank(self, solution: Solution) -> int:
        """How many constants the rows determine."""


class Solver:
    """One tree, compiled, on one dataset, whose groups it ignores."""

    def __init__(
        self,
        expression: Expression,
        data: Dataset,
        bounds: Floats | None = None,
        like: "Solver | None" = None,
    ) -> None:
        """`like` is a solver of the same tree, whose program it shares."""
        self.tree, self.data, self.count = expression.tree, data, len(expression.values)
        self.blank = Expression(self.tree, (0.0,) * self.count)
        self.program: Program = like.program if like else compile_tree(self.tree, self.count)
        self.linear: int = like.linear if like else linear_constants(self.tree)
        ends = () if bounds is None else np.isinf(bounds).tolist()
        is_open = [*map(all, ends)] or [True] * self.count
        self.bounds = None if bounds is None or all(is_open) else np.ascontiguousarray(bounds)
        flags = bytes(self.linear >> index & is_open[index] for index in range(self.count))
        self.nonlinear = [index for index, flag in enumerate(flags) if not flag]
        self.fitter = Fitter(
            self.program, flags, data.X, data.y, data.root_weights, data.unit, data.rounding,
            self.bounds,
        )  # fmt: skip

    def on(self, data: Dataset) -> "Solver":
        return self if data is self.data else Solver(self.blank, data, self.bounds, self)

    def within(self, bounds: Floats | None) -> "Solver":
        return Solver(self.blank, self.data, bounds, self)

    def predict(self, values: AnyValues, data: Dataset) -> Floats:
        return self.program.evaluate(data.X, np.array(values, float))

    def refine(
        self,
        values: AnyValues,
        steps: int = MOST_STEPS,
        tolerance: float = TOLERANCE,
        constraints: Constraints | None = None,
    ) -> Solution:
        """A step is taken only if it keeps to the `constraints`."""
        constants = np.array([values], float)
        return self._solution(
            constants, self.fitter.refine(constants, steps, tolerance, constraints)
        )

    def refine_each(self, starts: Floats, steps: int, tolerance: float) -> Floats:
        return self.fitter.refine(starts, steps, tolerance)

    def measure(self, values: AnyValues) -> Solution:
        """Leaves the constants as they are."""
        constants = np.array([values], float)
        return self._solution(constants, self.fitter.refine(constants, 0, 0, project=False))

    def pole_guard(self, values: AnyValues, *boxes: Floats) -> Constraints | None:
        """The first of the boxes on which the formula is finite, as a constraint to keep."""
        guards = (Constraints(box) for box in boxes)
        constants = np.array(values, float)
        return next((g for g in guards if self.program.obeys(constants, g, PROOF_BOXES)), None)

    def curves(self, values: AnyValues) -> Iterator[tuple["Solver", Values]]:
        yield self, (*values,)

    def rank(self, solution: Solution) -> int:
        if solution.independence > CLEARLY_INDEPENDENT:
            return self.count
        return len(decompose(solution.jacobian_root)[0].T)

    def _solution(self, constants: Floats, errors: Floats) -> Solution:
        root = self.fitter.jacobian_root()
        return Solution(
            self,
            tuple(constants[0].tolist()),
            float(errors[0]),
            np.where(np.isfinite(root), root, 0),
            self.fitter.remaining_gain,
            self.fitter.independence,
        )


def open_bounds(count: int) -> Floats:
    return np.tile([-np.inf, np.inf], (count, 1))


def holding(bounds: Floats | None, values: AnyValues, places: list[int]) -> Floats:
    """Bounds that keep the values in these places as they are."""
    held = open_bounds(len(values)) if bounds is None else bounds.copy()
    held[places] = np.array(values)[places, None]
    return held


def nats_lost(error: float, best: float, data: Dataset) -> float:
    """From one squared error to another. Differences within rounding do not count."""
    floor = max(data.exact_error * data.variation, 1e4 * data.rounding, 1e-300)
    return len(data.y) / 2 * (math.log(max(error, floor)) - math.log(max(best, floor)))
