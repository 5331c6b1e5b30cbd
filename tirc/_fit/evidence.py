"""What a fitted model costs to describe, beyond its residuals: the basis of the "mdl" rule."""

import math

import numpy as np

from .._data.arrays import Floats
from .._data.table import Table
from .._formula.compiling import evaluate_with_gradient
from .._formula.tree import Expression

STRUCTURE_SHARE = 0.75  # the code that names structures is not the shortest possible
# Residuals with a mean size of 1 take as many nats in Laplace's code, as those with a root mean
# square of this take in Gauss's.
LAPLACE_TO_GAUSS = math.sqrt(2 * math.e / math.pi)
SPARE_ROWS = 4  # to a term; with fewer, some structure fits closely by chance
NOISE_FLOOR = 0.1  # of the mean prediction, for noise that grows with the prediction


def model_nats(
    constants: int, structure: float, risk: float, rows: int, share: float = STRUCTURE_SHARE
) -> float:
    cost = constants / 2 * math.log(rows) + share * structure + risk
    scarcity = SPARE_ROWS * (constants - 1) / max(rows - constants, 1)
    return cost * max(1, scarcity)


@np.errstate(all="ignore")
def left_out_nats(expression: Expression, table: Table) -> float:
    """What the residuals cost beyond their plain squares, when each row is left out in turn.

    That takes back what a term gained by fitting one row. They go in the shortest of three codes,
    so where noise has heavy tails or grows with y, fitting the noisiest rows earns little.
    """
    predictions, gradient = evaluate_with_gradient(expression, table.X)
    if table.relative_error(table.squared_error(predictions)) <= table.exact_error:
        return 0.0
    scales = 1.0 if table.root_weights is None else table.root_weights
    columns, residuals = gradient * scales, (table.y - predictions) / table.unit * scales
    left_out = _left_out(residuals, _orthonormal(columns))
    sizes = np.abs(predictions) / table.unit
    sizes += NOISE_FLOOR * sizes.mean()
    # This code gets its own best coefficients, or a term would earn by mending the plain fit's.
    basis = _orthonormal(columns / sizes)
    relative = _left_out(_beyond(basis, residuals / sizes), basis)
    spread = min(
        _root_mean_square(left_out),
        LAPLACE_TO_GAUSS * left_out.mean(),
        _root_mean_square(relative) * np.exp(np.log(sizes).mean()),
    )
    ratio = spread / _root_mean_square(residuals)
    return len(residuals) * math.log(ratio) if 0 < ratio < math.inf else 0.0


def _root_mean_square(values: Floats) -> np.float64:
    return np.float64(np.sqrt(np.square(values).mean()))


def _left_out(residuals: Floats, basis: Floats) -> Floats:
    leverages: Floats = np.square(basis).sum(axis=0)
    return np.abs(residuals) / np.maximum(1 - leverages, 1e-12)


def _beyond(basis: Floats, column: Floats) -> Floats:
    within: Floats = np.einsum("i,ij", np.einsum("ij,j", basis, column), basis)
    return column - within


def _orthonormal(columns: Floats) -> Floats:
    """By Gram-Schmidt, since BLAS's rounding varies with its threads."""
    basis: Floats = columns / np.maximum(np.abs(columns).max(axis=1, keepdims=True), 1e-300)
    for j in range(len(basis)):
        column = _beyond(basis[:j], basis[j])
        length = np.sqrt(np.square(column).sum())
        basis[j] = column / length if length > 1e-12 else 0
    return basis
