"""The solver for very many labels, whose time and memory are linear in their number.

Given the shared constants, each label's own ones are a small fit of their own. So steps are taken
in the shared ones alone, on what is left of the Jacobian once the own ones have adjusted. That is
the root of a Schur complement.
"""

import math
from functools import cached_property

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.folding import folded, largest_category
from .._expr.tree import Expression, tables
from .._programs import Constraints
from .batch import Batch
from .jacobian import SINGULAR, Root
from .solver import MOST_STEPS, TOLERANCE, AnyValues, Solution, Solver

MANY_VALUES = 150  # from which one dense system is the slower way


def solver_for(expression: Expression, data: Dataset, bounds: Floats | None = None) -> Solver:
    """Returns the dense solver, or this one for many values by groups or by one category."""
    if len(expression.values) > MANY_VALUES:
        codes = {node.children[0].index for node in tables(expression.tree)}
        if len(codes) == 1 or data.schema.group_codes in codes:
            return SchurSolver(expression, data, bounds)
    return Solver(expression, data, bounds)


class SchurSolver(Solver):
    """Steps in the shared constants alone. Its steps are not kept clear of poles."""

    is_dense = False

    @cached_property
    def batch(self) -> Batch:
        codes = largest_category(self.tree, self.data.schema.group_codes)
        labels, width = folded(self.tree, codes).indices.shape
        if labels * width**2 > limits.BLOCK_VALUES:
            raise ValueError(
                f"{labels:,} groups with {width} constants each, shared ones included, are too "
                "many; the groups times the square of the constants may be "
                f"{limits.BLOCK_VALUES:,}"
            )
        return Batch(self, codes)

    @quietly
    def refine(
        self,
        values: AnyValues,
        steps: int = MOST_STEPS,
        tolerance: float = TOLERANCE,
        constraints: Constraints | None = None,
    ) -> Solution:
        """Takes damped Gauss-Newton steps, after each of which the labels' own constants settle."""
        batch, is_shared = self.batch, ~self.batch.fold.is_own
        low, high = batch.bounds.transpose(2, 0, 1)
        matrix, damping, gain = np.clip(batch.fold.matrix(values), low, high), 1e-6, 0.0
        error = batch.refine(matrix, steps, tolerance, holds_shared=True).sum()
        for _ in range(steps if is_shared.any() and error < math.inf else 0):
            roots = batch.linearised(matrix)[1]
            downhill = np.einsum("gij,gi->gj", roots[..., :-1], roots[..., -1])
            downhill = np.where(is_shared, downhill.sum(axis=0), downhill)
            roots[..., :-1] *= (matrix != np.where(downhill > 0, high, low))[:, None]  # on a bound
            shared = np.concatenate(roots)[:, :-1][:, is_shared]
            lengths = np.maximum(np.hypot.reduce(shared), 1e-300)
            common = Root.of_labels(roots, batch.fold).common / [*lengths, self.data.unit]
            gain = np.square(common[:, :-1] @ _damped_step(common, 0)).sum() / max(error, 1e-300)
            if gain <= max(tolerance, 1e-14) or error <= 100 * self.data.rounding:
                break
            while damping < 1e6:
                trial = matrix.copy()
                trial[:, is_shared] += _damped_step(common, damping) * self.data.unit / lengths
                trial = np.clip(trial, low, high)
                lower = batch.refine(trial, steps, tolerance, holds_shared=True).sum()
                if lower < error:
                    break
                damping = max(damping * 20, 1e-8)
            else:
                break
            matrix, error, damping = trial, lower, damping / 20
        solution = self.measure(batch.fold.values(matrix))
        return solution._replace(remaining_gain=gain if gain < 1 else 0)

    def refine_each(self, starts: Floats, steps: int, tolerance: float) -> Floats:
        solutions = [self.refine(row, steps, tolerance) for row in starts]
        starts[:] = np.reshape([solution.values for solution in solutions], starts.shape)
        return np.array([solution.error for solution in solutions])

    @quietly
    def measure(self, values: AnyValues) -> Solution:
        errors, roots = self.batch.linearised(self.batch.fold.matrix(values))
        root = Root.of_labels(roots[..., :-1], self.batch.fold)
        return Solution(self, (*np.asarray(values).tolist(),), float(errors.sum()), root, 0, 0)

    def pole_guard(self, values: AnyValues, *boxes: Floats) -> Constraints | None:
        return None


def _damped_step(system: Floats, damping: float) -> Floats:
    """Solves a least-squares system on unit columns, whose last column is the residuals."""
    left, sizes, axes = np.linalg.svd(system[:, :-1], full_matrices=False)
    factors = np.where(sizes > SINGULAR, sizes / (sizes**2 + damping), 0)
    return np.asarray(axes.T @ (factors * (left.T @ system[:, -1])))
