"""What a fitted model costs to describe, beyond its residuals: the basis of the "mdl" rule."""

import math

import numpy as np

from .._data.arrays import Floats
from .._formula.tir import Tir, combine
from .fitting import Fitter

STRUCTURE_SHARE = 0.75  # the code that names structures is not the shortest possible
# Residuals with a mean size of 1 take as many nats in Laplace's code, as those with a root mean
# square of this take in Gauss's.
LAPLACE_TO_GAUSS = math.sqrt(2 * math.e / math.pi)
SPARE_ROWS = 4  # to a term; with fewer, some structure fits closely by chance
NOISE_FLOOR = 0.1  # of the mean prediction, for noise that grows with the prediction


def model_nats(formula: Tir, structure: float, risk: float, fitter: Fitter, rows: int) -> float:
    count = 1 + len(formula.p + formula.q)
    cost = count / 2 * math.log(rows) + STRUCTURE_SHARE * structure + risk
    scarcity = SPARE_ROWS * (count - 1) / max(rows - count, 1)
    return cost * max(1, scarcity) + _left_out_nats(formula, fitter)


@np.errstate(all="ignore")
def _left_out_nats(formula: Tir, fitter: Fitter) -> float:
    """What the residuals cost beyond their plain squares, when each row is left out in turn.

    That takes back what a term gained by fitting one row. They go in the shortest of three codes,
    so where noise has heavy tails or grows with y, fitting the noisiest rows earns little.
    """
    table = fitter.table
    if table.relative_error(fitter.error(formula)) <= table.exact_error:
        return 0.0
    A, target, weights = fitter.linearised(formula, fitter.columns, table)
    root_weights = np.ones(len(target)) if weights is None else np.sqrt(weights)
    columns, residuals = (
        np.vstack([root_weights, A.T * root_weights]),
        target * root_weights / table.unit,
    )
    left_out = _left_out(residuals, _orthonormal(columns))
    sizes = np.abs(combine(formula, fitter.columns, len(target))) / table.unit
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
    return len(target) * math.log(ratio) if 0 < ratio < math.inf else 0.0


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
