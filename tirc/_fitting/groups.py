"""Fits one formula to several groups of rows at once, with some constants shared among them.

Each group has a small system of its own, and the shared constants join those through a Schur
complement. So time and memory are linear in the number of groups.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._data.arrays import Floats, quietly, row_blocks
from .._data.dataset import Dataset
from .._expr.evaluation import compile_tree, evaluate_with_gradient, linear_constants
from .._expr.tree import Expression, Node, column, constant, indices, replaced, total
from .._programs import Constraints, Program, refine_groups
from .residuals import Slopes
from .solver import (
    MOST_STEPS,
    TOLERANCE,
    AnySolver,
    AnyValues,
    Solution,
    Solver,
    Values,
    holding,
    open_bounds,
)

SINGULAR = 1e-14  # of a system's eigenvalues, on unit columns
TRIALS = 10  # of ever more damped steps


class GroupSolver:
    """Its values are those of each group in turn, and a shared constant has one value in all."""

    def __init__(
        self, tree: Node, is_shared: Sequence[bool], data: Dataset, bounds: Floats | None = None
    ) -> None:
        self.tree, self.data, self.bounds = tree, data, bounds
        self.is_shared, self.count = np.array(is_shared, bool), len(is_shared)
        self.used = indices(tree, "column")
        # Each constant is 0 plus a column of each row's own value, so one pass serves all groups.
        places = {index: column(self.count + place) for place, index in enumerate(self.used)}
        shifted = {i: total([column(i), constant(i)]) for i in range(self.count)}
        self.program = compile_tree(
            replaced(replaced(tree, "column", places), "constant", shifted), self.count
        )

    def on(self, data: Dataset) -> "GroupSolver":
        return GroupSolver(self.tree, self.is_shared.tolist(), data, self.bounds)

    def within(self, bounds: Floats | None) -> "GroupSolver":
        return GroupSolver(self.tree, self.is_shared.tolist(), self.data, bounds)

    def predict(self, values: AnyValues, data: Dataset, gradient: Floats | None = None) -> Floats:
        """`gradient` receives the derivatives by each row's own constants."""
        matrix = np.reshape(values, (-1, self.count))
        rows = np.hstack([matrix[data.group_codes], data.X[:, self.used]])
        return self.program.evaluate(rows, np.zeros(self.count), gradient)

    @quietly
    def refine(
        self,
        values: AnyValues,
        steps: int = MOST_STEPS,
        tolerance: float = TOLERANCE,
        constraints: Constraints | None = None,
    ) -> Solution:
        """Damped Gauss-Newton steps, after each of which every group's own constants settle."""
        matrix, error = self._settled(self._clipped(np.reshape(values, (-1, self.count))), steps)
        damping, gain = 1e-6, 0.0
        for _ in range(steps if self.is_shared.any() and error < math.inf else 0):
            grams, pulls, scales = self._linearised(matrix)
            gain = float((self._step(grams, pulls, 0) * pulls).sum()) / max(error, 1e-300)
            if gain <= max(tolerance, 1e-14) or error <= 100 * self.data.rounding:
                break
            for _ in range(TRIALS):
                trial = self._clipped(matrix + self._step(grams, pulls, damping) / scales)
                trial_error = self._error(trial)
                if not trial_error < error * (1 - gain / 2):
                    trial, trial_error = self._settled(trial, 5)
                if trial_error < error:
                    break
                damping = max(damping * 20, 1e-8)
            else:
                break
            is_slow = error - trial_error < tolerance * error
            matrix, error, damping = trial, trial_error, damping / 20
            if is_slow:
                break
        solution = self.measure(tuple(matrix.ravel().tolist()))
        return solution._replace(remaining_gain=gain if gain < 1 else 0)

    def refine_each(self, starts: Floats, steps: int, tolerance: float) -> Floats:
        solutions = [self.refine(tuple(row.tolist()), steps, tolerance) for row in starts]
        for row, solution in zip(starts, solutions, strict=True):
            row[:] = solution.values
        return np.array([solution.error for solution in solutions])

    @quietly
    def measure(self, values: AnyValues) -> Solution:
        """Each group's root is for its own constants and the shared ones, given all the rows."""
        matrix, values = np.reshape(values, (-1, self.count)), (*map(float, values),)
        if (error := self._error(matrix)) == math.inf:
            return Solution(
                self, values, error, np.zeros((len(matrix), self.count, self.count)), 0, 0
            )
        grams, _, scales = self._linearised(matrix, holds_bounds=False)
        shared, local = self.is_shared, ~self.is_shared
        complements = self._complements(grams, _inverse(_block(grams, local, local)))
        grams[np.ix_(np.arange(len(grams)), shared, shared)] += (
            complements.sum(axis=0) - complements
        )
        sizes, directions = np.linalg.eigh(grams)
        sizes = np.sqrt(np.where(sizes > SINGULAR * sizes[:, -1:], sizes, 0))
        roots = (directions * sizes[:, None]).transpose(0, 2, 1) * scales[:, None] * self.data.unit
        roots *= np.einsum("gii->gi", grams)[:, None] != 0  # rounding must not pass for a slope
        return Solution(self, values, error, np.nan_to_num(roots), 0, float(sizes.min(initial=1)))

    def pole_guard(self, values: AnyValues, *boxes: Floats) -> Constraints | None:
        return None

    def curves(self, values: AnyValues) -> Iterator[tuple[Solver, Values]]:
        matrix, shared = np.reshape(values, (-1, self.count)), np.flatnonzero(self.is_shared)
        for solver, row in zip(self._holding_shared, matrix, strict=True):
            if solver.bounds is not None:
                solver.bounds[shared] = row[shared, None]  # the compiled fitter reads them there
            yield solver, tuple(row.tolist())

    def rank(self, solution: Solution) -> int:
        ranks, shared = solution.jacobian_root.any(axis=2).sum(axis=1), int(self.is_shared.sum())
        held = 0 if self.bounds is None else int(self._is_held()[:, ~self.is_shared].sum())
        return int(np.maximum(ranks - shared, 0).sum()) + shared - held

    @cached_property
    def parts(self) -> list[Solver]:
        """A solver for each group alone."""
        blank, groups = Expression(self.tree, (0.0,) * self.count), self.data.by_group
        first = Solver(blank, groups[0])
        bounds = (
            [None] * len(groups) if self.bounds is None else self.bounds.reshape(len(groups), -1, 2)
        )
        pairs = zip(groups, bounds, strict=True)
        return [Solver(blank, group, ends, first) for group, ends in pairs]

    @cached_property
    def _holding_shared(self) -> list[Solver]:
        shared, blank = np.flatnonzero(self.is_shared).tolist(), (0.0,) * self.count
        return [
            solver.within(holding(solver.bounds, blank, shared)) if shared else solver
            for solver in self.parts
        ]

    @cached_property
    def _of_one_group(self) -> tuple[Program, NDArray[np.bool_]]:
        """The program, and which of its constants are linear."""
        linear = linear_constants(self.tree)
        is_linear = np.array([linear >> index & 1 for index in range(self.count)], bool)
        return compile_tree(self.tree, self.count), is_linear

    def _is_held(self) -> NDArray[np.bool_]:
        bounds = np.zeros((0, 2)) if self.bounds is None else self.bounds
        return np.reshape(bounds[:, 0] == bounds[:, 1], (-1, self.count))

    def _clipped(self, matrix: Floats) -> Floats:
        if self.bounds is None:
            return matrix
        return np.clip(matrix.ravel(), *self.bounds.T).reshape(matrix.shape)

    def _error(self, matrix: Floats) -> float:
        return self.data.squared_error(self.predict(matrix, self.data))

    def _settled(self, matrix: Floats, steps: int) -> tuple[Floats, float]:
        if not self.is_shared.all():
            matrix = matrix.copy()
            bounds = open_bounds(matrix.size) if self.bounds is None else self.bounds.copy()
            bounds = bounds.reshape(*matrix.shape, 2)
            bounds[:, self.is_shared] = matrix[:, self.is_shared, None]
            program, is_linear = self._of_one_group
            flags = (is_linear & np.isinf(bounds).all(axis=2)).view(np.uint8)
            tolerance = TOLERANCE if steps > 50 else 1e-7
            refine_groups(program, flags, *self.data.runs, bounds, matrix, steps, tolerance)
        return matrix, self._error(matrix)

    def _linearised(
        self, matrix: Floats, holds_bounds: bool = True
    ) -> tuple[Floats, Floats, Floats]:
        """Each group's JᵀJ and Jᵀr on unit columns, and the columns' lengths."""
        width, data = self.count + 1, self.data
        columns = np.empty((width, len(data.y)))
        columns[-1] = data.residuals(self.predict(matrix, data, columns[:-1]))
        columns[:-1] *= (1 if data.root_weights is None else data.root_weights) / data.unit
        columns[~np.isfinite(columns)] = 0
        units = np.maximum(np.abs(columns).max(axis=1), 1e-300)
        columns /= units[:, None]
        sums = np.zeros(len(matrix) * width * width)
        for rows in row_blocks(len(data.y)):
            cells = data.group_codes[rows] * width * width + np.arange(width * width)[:, None]
            products = columns[:, None, rows] * columns[None, :, rows]
            sums += np.bincount(cells.ravel(), products.ravel(), len(sums))
        grams = sums.reshape(-1, width, width)
        squares = np.einsum("gii->gi", grams)[:, :-1]
        lengths = np.sqrt(np.where(self.is_shared, squares.sum(axis=0), squares))
        lengths[lengths == 0] = 1
        pulls = grams[:, :-1, -1] / lengths * units[-1]
        grams = grams[:, :-1, :-1] / lengths[:, None] / lengths[:, :, None]
        scales = lengths * units[:-1]
        if self.bounds is not None:
            joint = np.where(self.is_shared, pulls.sum(axis=0), pulls).ravel()
            pressed = np.where(joint > 0, self.bounds[:, 1], self.bounds[:, 0]) == matrix.ravel()
            is_free = ~(pressed.reshape(matrix.shape) if holds_bounds else self._is_held())
            grams, pulls = grams * is_free[:, None] * is_free[:, :, None], pulls * is_free
            # A held constant gets a vast curvature of its own, and so no error.
            grams += np.eye(self.count) * ~is_free[:, None]
            scales = np.where(is_free, scales, scales * 1e100)
        return grams, pulls, scales

    def _complements(self, grams: Floats, inverses: Floats) -> Floats:
        """What each group tells of the shared constants, once its own have adjusted."""
        shared, local = self.is_shared, ~self.is_shared
        across = _block(grams, local, shared)
        return _block(grams, shared, shared) - across.transpose(0, 2, 1) @ inverses @ across

    def _step(self, grams: Floats, pulls: Floats, damping: float) -> Floats:
        shared, local = self.is_shared, ~self.is_shared
        inverses = _inverse(_block(grams, local, local) + damping * np.eye(local.sum()))
        across = _block(grams, local, shared)
        alone = np.einsum("gij,gj->gi", inverses, pulls[:, local])
        system = self._complements(grams, inverses).sum(axis=0) + damping * np.eye(shared.sum())
        pull = pulls[:, shared].sum(axis=0) - np.einsum("gij,gi->j", across, alone)
        step = np.empty(pulls.shape)
        step[:, shared] = common = _inverse(system[None])[0] @ pull
        step[:, local] = alone - (inverses @ across) @ common
        return step


def solver_for(
    expression: Expression, is_shared: Sequence[bool], data: Dataset, bounds: Floats | None = None
) -> AnySolver:
    """`is_shared` is empty for a formula without groups."""
    if is_shared:
        return GroupSolver(expression.tree, is_shared, data, bounds)
    return Solver(expression, data, bounds)


def predictions_and_slopes(
    expression: Expression, is_shared: Sequence[bool], data: Dataset
) -> tuple[Floats, Slopes]:
    """`is_shared` is empty for a formula without groups."""
    if not is_shared:
        predictions, gradient = evaluate_with_gradient(expression, data.X)
        return predictions, Slopes(gradient)
    gradient = np.empty((len(is_shared), len(data.y)))
    solver = GroupSolver(expression.tree, is_shared, data)
    predictions = solver.predict(expression.values, data, gradient)
    order = np.argsort(is_shared, kind="stable")
    return predictions, Slopes(
        np.nan_to_num(gradient[order], posinf=0, neginf=0),
        data.groups,
        list(is_shared).count(False),
    )


def _block(grams: Floats, rows: NDArray[np.bool_], columns: NDArray[np.bool_]) -> Floats:
    return grams[:, rows][:, :, columns]


def _inverse(systems: Floats) -> Floats:
    """Of each, in the directions that it determines."""
    if not systems.size:
        return systems
    sizes, directions = np.linalg.eigh(np.nan_to_num(systems))
    inverses = np.where(sizes > SINGULAR, 1 / sizes, 0)
    return np.asarray((directions * inverses[:, None]) @ directions.transpose(0, 2, 1))
