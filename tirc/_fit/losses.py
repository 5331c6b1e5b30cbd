"""How errors count. Each loss is least squares with weights that follow the fit."""

import math

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.table import Table

HUBER_BEND = 1.345  # noise scales; it costs 5% of the efficiency under Gaussian noise
OUTLIER = 3.0  # noise scales, beyond which a search counts no more of a residual
MAD_TO_DEVIATION = 1.4826
TAIL_DEGREES = 3  # of the Student distribution that prices residuals with outliers
LEAST_SIZE = 0.1  # of |y|, for a prediction that has the wrong sign or is far too small


class Loss:
    """Squared errors."""

    name = "squared"

    def __reduce__(self) -> tuple[object, ...]:
        """There is one object of each loss, in every process."""
        return loss_named, (self.name,)

    def check(self, table: Table) -> None:
        """Raises if the loss does not suit y."""

    def first_view(self, table: Table) -> Table:
        """The weights to use before there is any fit."""
        return table

    def view(self, table: Table, predictions: Floats) -> Table:
        """The weights whose least squares improve on these predictions."""
        return table

    def search_factors(self, table: Table, predictions: Floats) -> Floats | None:
        """On the weights of a search whose best model predicts this, if they depend on it."""
        return None

    def error(self, table: Table, predictions: Floats) -> float:
        """Like a mean squared error, in any unit."""
        return table.squared_error(predictions)


class RelativeLoss(Loss):
    """Errors in proportion to the prediction. Dividing by y instead would pull the curve down."""

    name = "relative"

    def check(self, table: Table) -> None:
        if not (table.y.min() > 0 or table.y.max() < 0):
            raise ValueError(
                f'loss="relative" needs a y of one sign, but it runs from {table.y.min():g} to '
                f"{table.y.max():g}; leave out the rows that are lost in noise, or give sigma"
            )

    def first_view(self, table: Table) -> Table:
        return self.view(table, table.y)

    def view(self, table: Table, predictions: Floats) -> Table:
        sizes = np.maximum(predictions * np.sign(table.y), LEAST_SIZE * np.abs(table.y))
        return table.reweighted(np.square(sizes.min() / sizes))

    @quietly
    def error(self, table: Table, predictions: Floats) -> float:
        """The gamma deviance, which is close to the squared relative error."""
        excess = (table.y - predictions) / predictions
        deviance = np.where(np.abs(excess) < 1e-5, excess**2, 2 * (excess - np.log1p(excess)))
        return _or_infinite(np.average(deviance, weights=table.weights))


class HuberLoss(Loss):
    """Squared for small residuals, and linear for large ones."""

    name = "huber"

    @quietly
    def view(self, table: Table, predictions: Floats) -> Table:
        return table.reweighted(
            np.minimum(1, HUBER_BEND / np.abs(standardised(table, predictions)[0]))
        )

    @quietly
    def search_factors(self, table: Table, predictions: Floats) -> Floats:
        factors: Floats = np.clip(
            np.square(OUTLIER / standardised(table, predictions)[0]), 1e-100, 1
        )
        return factors

    @quietly
    def error(self, table: Table, predictions: Floats) -> float:
        return heavy_tailed_spread(weighted_residuals(table, predictions)) ** 2


SQUARED = Loss()
LOSSES = {loss.name: loss for loss in (SQUARED, RelativeLoss(), HuberLoss())}


def loss_named(name: str) -> Loss:
    return LOSSES[name]


def weighted_residuals(table: Table, predictions: Floats) -> Floats:
    """In the table's unit."""
    residuals = table.y / table.unit - predictions / table.unit
    return residuals if table.root_weights is None else residuals * table.root_weights


def standardised(table: Table, predictions: Floats) -> tuple[Floats, float]:
    """The weighted residuals over a scale that outliers do not affect, and that scale."""
    residuals = weighted_residuals(table, predictions)
    scale = _robust_scale(residuals)
    return residuals / scale, scale


def heavy_tailed_spread(residuals: Floats) -> float:
    """Residuals take as many nats in Student's code, as those of this size do in Gauss's."""
    scale = _robust_scale(residuals)
    for _ in range(8):
        squares = np.square(residuals / scale)
        scale *= math.sqrt(
            max(np.mean(squares * (TAIL_DEGREES + 1) / (TAIL_DEGREES + squares)), 0.01)
        )
    tails = np.log1p(np.square(residuals / scale) / TAIL_DEGREES).mean() * (TAIL_DEGREES + 1) / 2
    return _or_infinite(scale * np.exp(tails) * _STUDENT_TO_GAUSS)


_STUDENT_TO_GAUSS = (
    math.sqrt(TAIL_DEGREES / 2 / math.e)
    * math.gamma(TAIL_DEGREES / 2)
    / math.gamma((TAIL_DEGREES + 1) / 2)
)


def _robust_scale(residuals: Floats) -> float:
    return max(
        MAD_TO_DEVIATION * float(np.median(np.abs(residuals))),
        1e-15 * np.abs(residuals).max(),
        1e-150,
    )


def _or_infinite(value: float | np.floating) -> float:
    return float(value) if np.isfinite(value) else math.inf
