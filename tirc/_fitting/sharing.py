"""Finds the optimum of a fit to groups, and decides which constants they share."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.tree import Expression, Node
from .groups import GroupSolver
from .loss import bounded_nats
from .optimum import (
    CLEAR_NATS,
    QUICK,
    THOROUGH,
    TIED_NATS,
    Effort,
    find_optimum,
    is_wild,
    with_located_jumps,
)
from .solver import Solution, Solver, nats_lost
from .starts import draw_starts
from .symmetries import plainest

FEW_GROUPS = 30  # up to so many, each gets as much effort as a fit of its own
HOPELESS_NATS = 10  # behind the best sharing so far, from where no more is shared
LENDERS = 20  # groups whose solutions the others try as starts
SHARING_STEPS, SHARING_TOLERANCE = 40, 1e-6  # of the fits that decide what is shared


class GroupFitter:
    """One formula on a dataset with groups."""

    def __init__(
        self,
        expression: Expression,
        data: Dataset,
        bounds: Floats | None = None,
        start: Mapping[int, float] | None = None,
        effort: Effort | None = THOROUGH,
    ) -> None:
        """`start` is by place among all groups' values. Without `effort`, the expression's own
        values and a few draws are the only starts.
        """
        self.tree: Node = expression.tree
        self.data, self.bounds, self.count = data, bounds, len(expression.values)
        self.groups = len(data.by_group)
        self.apart = self.solver([False] * self.count)
        first = self.apart.parts[0].on(data)
        if effort:
            pooled = find_optimum(first, {}, effort=effort)
        else:
            pooled = first.refine(expression.values, SHARING_STEPS, SHARING_TOLERANCE)
        self.pooled = np.tile(pooled.values, (self.groups, 1))
        self.separate = self._separately(expression, start or {}, effort)
        self.separate_error = data.squared_error(
            self.apart.predict(tuple(self.separate.ravel().tolist()), data)
        )

    def promise(self) -> float:
        """About the nats of the best sharing: the separate fits' error, and some constants."""
        rows, spent = len(self.data.y), self.count * self.groups
        nats = nats_lost(self.separate_error * rows / max(rows - spent, 1), 1, self.data)
        return nats + constants_nats([False] * self.count, self.data) / 4

    def solver(self, is_shared: Sequence[bool]) -> GroupSolver:
        return GroupSolver(self.tree, is_shared, self.data, self.bounds)

    def fit(self, is_shared: Sequence[bool], *starts: Floats, is_final: bool = True) -> Solution:
        """From the separate fits, from the pooled one, and from any further starts."""
        solver = self.solver(is_shared)
        origins = [self.separate, *[self.pooled] * any(is_shared), *starts] if is_final else starts
        joined = (np.where(is_shared, np.median(origin, axis=0), origin) for origin in origins)
        solutions = (
            solver.refine(tuple(start.ravel().tolist()), SHARING_STEPS, SHARING_TOLERANCE)
            for start in joined
        )
        best = min(solutions, key=lambda solution: solution.error)
        return with_located_jumps(solver, solver.refine(best.values) if is_final else best)

    @quietly
    def fit_sharing(self, may_share: Sequence[bool], is_final: bool = True) -> Solution:
        """Shares one constant after another, and keeps the cheapest sharing on that way."""
        is_shared = [False] * self.count
        best = latest = self.apart.measure(tuple(self.separate.ravel().tolist()))
        cost = sharing_nats(best)
        while latest.error < math.inf and not sharing_nats(latest) > cost + HOPELESS_NATS:
            matrix = np.reshape(latest.values, self.separate.shape)
            trials = [
                self.fit(
                    [shared or j == i for j, shared in enumerate(is_shared)], matrix, is_final=False
                )
                for i in _most_alike(latest, is_shared, may_share)[: self.count if is_final else 2]
            ]
            if not trials:
                break
            is_shared = shared_in(latest := min(trials, key=lambda trial: trial.error))
            if sharing_nats(latest) < cost:
                best, cost = latest, sharing_nats(latest)
        if all(may_share):
            pooled = self.solver([True] * self.count).measure(tuple(self.pooled.ravel().tolist()))
            best = pooled if sharing_nats(pooled) < cost else best
        matrix = np.reshape(best.values, self.separate.shape)
        return self.fit(shared_in(best), matrix) if is_final else best

    def _separately(
        self, expression: Expression, start: Mapping[int, float], effort: Effort | None
    ) -> Floats:
        """Each group's own optimum. Among equal ones, it is the one nearest to the pooled fit."""
        found, parts = self.pooled.copy(), self.apart.parts
        pairs = zip(parts, found, strict=True)
        errors = [
            part.fitter.refine(row[None], SHARING_STEPS, SHARING_TOLERANCE)[0]
            for part, row in pairs
        ]
        if not parts[0].nonlinear:
            return found

        def offer(group: int, values: Floats, error: float) -> None:
            solver, offered = parts[group], tuple(values.tolist())
            gain = nats_lost(errors[group], error, solver.data) if error < math.inf else 0
            if gain > 100 * TIED_NATS and gain > CLEAR_NATS * is_wild(solver, offered):
                found[group], errors[group] = plainest(solver, offered)[0], error

        draws = draw_starts(expression, parts[0].data, QUICK.draws // 4, np.random.default_rng(0))
        draws[0] = expression.values
        for group, solver in enumerate(parts):
            given = {
                i: start[place]
                for i in range(self.count)
                if (place := group * self.count + i) in start
            }
            if given or (effort and (self.groups <= FEW_GROUPS or group < LENDERS)):
                solution = find_optimum(solver, given, effort=effort or QUICK)
                errors[group] = math.inf if given else errors[group]
                offer(group, np.array(solution.values), solution.error)
            else:
                offer(group, *_best_start(solver, draws.copy()))
        for group, solver in enumerate(parts) if not start else ():
            offer(group, *_best_start(solver, found[:LENDERS].copy()))
        return found


def shared_in(solution: Solution) -> list[bool]:
    return solution.solver.is_shared.tolist() if isinstance(solution.solver, GroupSolver) else []


def constants_nats(is_shared: Sequence[bool], data: Dataset) -> float:
    """A group's own constant is only as precise as that group's rows make it."""
    local = sum(math.log(len(group.y) + 1) for group in data.by_group)
    return sum(math.log(len(data.y)) if shared else local for shared in is_shared) / 2


def sharing_nats(solution: Solution) -> float:
    """The residuals count by their degrees of freedom, since groups may have few rows to spare."""
    data, is_shared = solution.solver.data, shared_in(solution)
    rows, spent = len(data.y), sum(1 if shared else len(data.by_group) for shared in is_shared)
    if not (solution.error < math.inf and spent < rows):
        return math.inf
    if data.is_absolute:
        residual = bounded_nats(data.chi_squared(solution.error), rows)
    else:
        residual = nats_lost(solution.error, 1, data)
    return residual + constants_nats(is_shared, data) + scarce_rows_nats(spent, rows)


def scarce_rows_nats(constants: int, rows: int) -> float:
    """Half of Akaike's correction for few rows."""
    return constants * (constants + 1) / max(rows - constants, 1e-3) / 2


def _most_alike(
    solution: Solution, is_shared: Sequence[bool], may_share: Sequence[bool]
) -> list[int]:
    """The constants that may yet be shared, by how little they differ against their errors."""
    matrix = np.reshape(solution.values, (-1, len(is_shared)))
    lengths = np.maximum(np.hypot.reduce(solution.jacobian_root, axis=1), 1e-290)
    spreads = np.linalg.pinv(solution.jacobian_root / lengths[:, None], rcond=1e-10)
    precisions = lengths / np.maximum(np.hypot.reduce(spreads, axis=2), 1e-290)
    distances = np.minimum(np.abs(matrix - np.median(matrix, axis=0)) * precisions, 1e3)
    order = np.argsort(np.square(distances).sum(axis=0), kind="stable").tolist()
    return [i for i in order if may_share[i] and not is_shared[i]]


def _best_start(solver: Solver, starts: Floats) -> tuple[Floats, float]:
    starts = starts[np.argsort(solver.fitter.refine(starts, 0, 0), kind="stable")[:2]]
    errors = solver.fitter.refine(starts, SHARING_STEPS // 2, SHARING_TOLERANCE)
    return starts[errors.argmin()], float(errors.min())
