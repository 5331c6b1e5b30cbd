"""What a fitted model costs to describe, beyond its residuals: the basis of the "mdl" rule."""

import math

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.table import Table
from .._formula.compiling import evaluate_with_gradient
from .._formula.tree import Expression
from .assumptions import Assumptions
from .losses import SQUARED, heavy_tailed_spread, weighted_residuals

# Residuals with a mean size of 1 take as many nats in Laplace's code, as those with a root mean
# square of this take in Gauss's.
LAPLACE_TO_GAUSS = math.sqrt(2 * math.e / math.pi)
SPARE_ROWS = 4  # to each constant beyond two; with fewer, some structure fits closely by chance
CLOSE_FIT = 0.01  # of 1 − R²
NOISE_FLOOR = 0.1  # of the mean prediction, for noise that grows with the prediction


def closeness(error: float) -> float:
    """From 0 for a loose fit to 1 for an exact one. `error` is 1 − R²."""
    return 1 - math.sqrt(min(max(error, 0) / CLOSE_FIT, 1))


def model_nats(constants: int, structure: float, rows: int) -> float:
    scarcity = SPARE_ROWS * (constants - 2) / max(rows - constants, 1)
    return (constants / 2 * math.log(rows) + structure) * max(1, scarcity)


@quietly
def left_out_nats(expression: Expression, table: Table, assumptions: Assumptions) -> float:
    """What the residuals cost beyond their loss, when each row is left out in turn.

    That takes back what a term gained by fitting one row.
    """
    predictions, gradient = evaluate_with_gradient(expression, table.X)
    if not table.exact_error < table.relative_error(table.squared_error(predictions)) < math.inf:
        return 0.0
    loss = assumptions.loss
    view = loss.view(table, predictions)
    columns = gradient if view.root_weights is None else gradient * view.root_weights
    residuals = weighted_residuals(table if loss.name == "huber" else view, predictions)
    basis = _orthonormal(columns)
    # In a close fit, a row far from the others is no outlier, and its own noise should not decide.
    error = view.relative_error(float(np.square(_left_out(residuals, basis, 1)).sum()))
    power = 1 if table.spans_decades else 1 - closeness(error) / 2
    left_out = _left_out(residuals, basis, power)
    measure = heavy_tailed_spread if loss.name == "huber" else _root_mean_square
    spread = measure(left_out)
    if loss is SQUARED and assumptions.sigma:
        # Residuals below the error bars earn no more than their χ² says.
        ratio = spread * table.unit / assumptions.sigma
        spread *= np.exp((ratio**2 - 1) / 2) / ratio if ratio < 1 else 1
    elif loss is SQUARED:
        others = _other_spreads(residuals, columns, predictions, table, power)
        spread = min([spread, LAPLACE_TO_GAUSS * left_out.mean(), *others])
    ratio = np.float64(spread) / measure(residuals)
    return len(residuals) * math.log(ratio) if 0 < ratio < math.inf else 0.0


def _other_spreads(
    residuals: Floats, columns: Floats, predictions: Floats, table: Table, power: float
) -> list[float]:
    """In codes for noise that grows with y, so the noisiest rows earn little."""
    sizes = np.abs(predictions) / table.unit
    sizes += NOISE_FLOOR * sizes.mean()
    # This code gets its own best coefficients, or a term would earn by mending the plain fit's.
    basis = _orthonormal(columns / sizes)
    relative = _left_out(_beyond(basis, residuals / sizes), basis, power)
    spreads = [_root_mean_square(relative) * _geometric_mean(sizes)]
    if table.spans_decades:
        scales = (
            np.abs(table.y) / table.unit * (1 if table.root_weights is None else table.root_weights)
        )
        logs = _left_out(np.log(table.y / predictions), _orthonormal(columns / scales), power)
        spreads.append(_root_mean_square(logs) * _geometric_mean(scales))
    return [spread for spread in spreads if spread > 0]


def _root_mean_square(values: Floats) -> float:
    return np.float64(np.sqrt(np.square(values).mean()))


def _geometric_mean(values: Floats) -> float:
    return float(np.exp(np.log(values).mean()))


def _left_out(residuals: Floats, basis: Floats, power: float) -> Floats:
    """At a power of 1/2, the residuals are merely brought to one variance."""
    leverages: Floats = np.einsum("ij,ij->j", basis, basis)
    return np.abs(residuals) / np.maximum(1 - leverages, 1e-12) ** power


def _beyond(basis: Floats, column: Floats) -> Floats:
    within: Floats = np.einsum("i,ij", np.einsum("ij,j", basis, column), basis)
    return column - within


def _orthonormal(columns: Floats) -> Floats:
    """By Gram-Schmidt, since BLAS's rounding varies with its threads."""
    basis: Floats = columns / np.maximum(np.abs(columns).max(axis=1, keepdims=True), 1e-300)
    for j in range(len(basis)):
        column = _beyond(basis[:j], basis[j])
        length = math.sqrt(np.einsum("j,j", column, column))
        basis[j] = column / length if length > 1e-12 else 0
    return basis
