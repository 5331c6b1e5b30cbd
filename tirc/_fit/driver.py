"""Drives the compiled fitter: from given constants to the nearest optimum, and its statistics."""

import math
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, row_blocks
from .._data.table import Table
from .._formula.compiling import compile_tree, linear_constants
from .._formula.tree import Expression
from .._programs import Constraints, Fitter

MOST_STEPS = 500
TOLERANCE = 1e-13  # a gain below this share of the error ends a fit
PROOF_BOXES = 200


class Fit(NamedTuple):
    expression: Expression
    error: float  # squared, in the table's unit
    jacobian_root: Floats
    remaining_gain: float  # the share of the error that a further step promised to remove
    independence: float  # from 0, where some constant's effect is that of the others, to 1


class Solver:
    """One tree, compiled, on one table."""

    def __init__(self, expression: Expression, table: Table) -> None:
        self.tree, self.table, count = expression.tree, table, len(expression.values)
        self.program = compile_tree(self.tree, count)
        linear = linear_constants(self.tree)
        self.nonlinear = [index for index in range(count) if not linear >> index & 1]
        flags = bytes(linear >> index & 1 for index in range(count))
        self.fitter = Fitter(
            self.program, flags, table.X, table.y, table.root_weights, table.unit, table.rounding
        )

    def refine(
        self,
        values: tuple[float, ...],
        steps: int = MOST_STEPS,
        tolerance: float = TOLERANCE,
        constraints: Constraints | None = None,
    ) -> Fit:
        """A step is taken only if it keeps to the `constraints`."""
        constants = np.array([values], float)
        return self._fit(constants, self.fitter.refine(constants, steps, tolerance, constraints))

    def measure(self, values: tuple[float, ...]) -> Fit:
        """Leaves the constants as they are."""
        constants = np.array([values], float)
        return self._fit(constants, self.fitter.refine(constants, 0, 0, project=False))

    def pole_guard(self, values: tuple[float, ...], *boxes: Floats) -> Constraints | None:
        """The first of the boxes on which the formula is finite, as a constraint to keep."""
        guards = (Constraints(box) for box in boxes)
        constants = np.array(values, float)
        return next((g for g in guards if self.program.obeys(constants, g, PROOF_BOXES)), None)

    def _fit(self, constants: Floats, errors: Floats) -> Fit:
        return Fit(
            Expression(self.tree, tuple(constants[0].tolist())),
            float(errors[0]),
            self.fitter.jacobian_root(),
            self.fitter.remaining_gain,
            self.fitter.independence,
        )


def squared_error(expression: Expression, table: Table) -> float:
    """Of the formula's own predictions; infinite if any of them is not finite."""
    program = compile_tree(expression.tree, len(expression.values))
    constants = np.array(expression.values, float)
    return math.fsum(
        table.squared_error(program.evaluate(table.X[rows], constants), rows)
        for rows in row_blocks(len(table.y))
    )
