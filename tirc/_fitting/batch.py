"""Fits one formula to the rows of each label apart, for all labels in one compiled call."""

from collections.abc import Iterator

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import EPSILON
from .._expr.evaluation import compile_tree, linear_constants
from .._expr.folding import folded
from .._expr.tree import Expression
from .._programs import refine_groups
from .solver import AnyValues, Solver


class Batch:
    """Fits all labels' constants, as a matrix with a row for each label; see `folding.py`."""

    def __init__(self, solver: Solver, codes: int | None) -> None:
        self.fold, self.data = folded(solver.tree, codes), solver.data
        self.bounds = np.stack([self.fold.matrix(ends) for ends in solver.ends.T], axis=2)
        labels, width = self.fold.indices.shape
        self.blank = Expression(self.fold.tree, (0.0,) * width)
        linear = linear_constants(self.fold.tree)
        self.is_linear = np.array([linear >> i & 1 for i in range(width)], bool)
        rows = self.data.take(np.argsort(self.data.codes(codes), kind="stable"))
        own, largest = rows.codes(codes), np.zeros(labels)
        # Each label has its own unit, so that a small one is fitted as closely as a large one.
        np.maximum.at(largest, own, np.abs(rows.y))
        self.units = np.ldexp(0.5, np.frexp(largest)[1])
        squares = np.square(rows.y / self.units[own] * EPSILON) * rows.row_weights
        edges = np.searchsorted(own, np.arange(labels + 1))
        roundings = np.bincount(own, squares, labels).astype(float)
        self._rows = rows.X, rows.y, rows.root_weights, edges, self.units, roundings

    @quietly
    def refine(
        self, matrix: Floats, steps: int, tolerance: float, holds_shared: bool = False
    ) -> Floats:
        """Refines each label's constants in place, and returns the errors in the data's unit."""
        bounds = self._holding_shared(matrix) if holds_shared else self.bounds
        flags = (self.is_linear & np.isinf(bounds).all(axis=2)).view(np.uint8)
        program = compile_tree(self.fold.tree, len(self.is_linear))
        errors = refine_groups(program, flags, *self._rows, bounds, matrix, steps, tolerance)
        return errors * np.square(self.units / self.data.unit)

    def linearised(self, matrix: Floats) -> tuple[Floats, Floats]:
        """Returns each label's error, and the root of its Jacobian with the residuals beside it."""
        (labels, width), flags = matrix.shape, np.zeros(matrix.shape, np.uint8)
        roots, program = np.zeros((labels, width, width + 1)), compile_tree(self.fold.tree, width)
        errors = refine_groups(program, flags, *self._rows, self.bounds, matrix.copy(), 0, 0, roots)
        roots[~np.isfinite(roots)] = 0
        return errors * np.square(self.units / self.data.unit), roots

    def parts(self, values: AnyValues | None = None) -> Iterator[tuple[int, Solver]]:
        """Yields a solver for each label that has rows, with the shared `values` held if given."""
        bounds = self.bounds if values is None else self._holding_shared(self.fold.matrix(values))
        for label, rows in enumerate(self.data.split(self.fold.codes)):
            if len(rows.y):
                yield label, Solver(self.blank, rows, bounds[label])

    def _holding_shared(self, matrix: Floats) -> Floats:
        return np.where(self.fold.is_own[:, None], self.bounds, matrix[..., None])
