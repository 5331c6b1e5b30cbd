"""A formula's values, errors and bands on rows that have been read."""

from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly, row_blocks
from .._data.labels import Codes
from .._fit.uncertainty import Statistics
from .._formula.compiling import evaluate_with_gradient
from .._formula.tree import Expression


class NewRows(NamedTuple):
    X: Floats
    groups: Codes | None = None
    sigma: Floats | None = None  # their own error bars
    sizes: Floats | float = 1.0  # their exposure or trials


@quietly
def curve_errors(expression: Expression, statistics: Statistics, X: Floats) -> Floats:
    errors = np.empty(len(X))
    for rows in row_blocks(len(X)):
        errors[rows] = statistics.curve_errors(evaluate_with_gradient(expression, X[rows])[1])
    return errors


@quietly
def band(
    values: Floats, errors: Floats, statistics: Statistics, rows: NewRows, level: float, kind: str
) -> tuple[Floats, Floats]:
    quantile, noise = statistics.quantile((1 + level) / 2), statistics.noise_model
    if kind == "prediction" and rows.sigma is not None:
        errors, kind = np.hypot(errors, rows.sigma), "mean"
    return statistics.likelihood.interval(
        values, errors, quantile, noise if kind == "prediction" else None, rows.sizes
    )
