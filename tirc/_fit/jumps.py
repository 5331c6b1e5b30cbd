"""Locates the jump of a `step`, which has no slope to follow, and gives its place an error."""

import math
from collections.abc import Iterator

import numpy as np

from .._data.arrays import Floats, quietly
from .._formula.compiling import evaluate_with_gradient
from .._formula.tree import Expression, Node, indices, nodes
from .driver import Fit, Solver, Values

GAPS = 64  # between rows, that one scan tries


def with_located_jumps(solver: Solver, fit: Fit) -> Fit:
    """Each jump goes to the middle of the gap between rows where it fits best."""
    for argument, index in _jumps(solver.tree):
        stride = 1 + len(solver.table.y) // GAPS
        while stride:
            trials, errors, _ = _scan(solver, fit.values, argument, index, stride)
            if len(errors) and errors.min() <= fit.error * (1 + 1e-9) + solver.table.rounding:
                fit = solver.refine(tuple(trials[errors.argmin()].tolist()))
            stride = 0 if stride == 1 else max(stride // 16, 1)
    return fit


@quietly
def with_jump_errors(fit: Fit, noise: float) -> Floats:
    """The Jacobian's root, with a row for each jump from the likelihood of the gaps around it."""
    solver, root = fit.solver, fit.jacobian_root
    if not isinstance(solver, Solver):
        return root
    for argument, index in _jumps(solver.tree):
        if root[:, index].any():
            continue
        trials, errors, widths = _scan(solver, fit.values, argument, index, 1)
        if len(errors):
            variance = max((noise / solver.table.unit) ** 2, 1e-300)
            chances = widths * np.exp((errors.min() - errors) / variance / 2)
            squares = (trials[:, index] - fit.values[index]) ** 2 + widths**2 / 12
            row = np.zeros(len(fit.values))
            row[index] = max(noise, 1e-150) / math.sqrt(np.average(squares, weights=chances))
            root = np.vstack([root, np.nan_to_num(row)])
    return root


def _jumps(tree: Node) -> Iterator[tuple[Node, int]]:
    for node in nodes(tree):
        if node.kind == "step" and (constants := indices(node, "constant")):
            yield node.children[0], constants[-1]


@quietly
def _scan(
    solver: Solver, values: Values, argument: Node, index: int, stride: int
) -> tuple[Floats, Floats, Floats]:
    """The constants with the jump in nearby gaps, their errors, and the gaps' widths."""
    heights, slopes = evaluate_with_gradient(Expression(argument, values), solver.table.X)
    crossings = values[index] - heights / slopes[index]
    crossings = np.unique(crossings[np.isfinite(crossings)])
    here = np.searchsorted(crossings, values[index])
    gaps = here + stride * np.arange(-GAPS, GAPS + 1)
    gaps = gaps[(gaps > 0) & (gaps < len(crossings))]
    trials = np.tile(values, (len(gaps), 1))
    trials[:, index] = (crossings[gaps - 1] + crossings[gaps]) / 2
    return trials, solver.fitter.refine(trials, 3, 1e-7), crossings[gaps] - crossings[gaps - 1]
