"""Squared errors: the likelihood that the others are variations of."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.reading import Data
from .._data.table import EXACT, Table
from .._formula.products import Product
from .left_out import Slopes, refitted
from .smooth_errors import smooth_share

CLOSE_FIT = 0.01  # of 1 − R²; a closer fit is likely the law
WILD = 6  # times the median residual, which is four standard deviations
MOST_WILD = 0.05  # of the rows
NOISE_FLOOR = 0.1  # of the mean prediction, for noise that grows with the prediction


class Noise(NamedTuple):
    scale: float  # the standard deviation of a row with weight 1 in the `information_view`
    new_row: float  # that of a typical row, as `row_noise` takes it
    is_known: bool  # from error bars or from counting, and not from the residuals
    dispersion: float = 1.0  # the variance over that which the weights imply


class Working(NamedTuple):
    """What a search fits by least squares in place of the rows themselves."""

    factors: Floats  # on the weights
    targets: Floats | None = None  # in place of y

    def applied_to(self, table: Table) -> Table:
        y = table.y if self.targets is None else self.targets
        return replace(table, y=y).reweighted(self.factors)


class Likelihood:
    """Gaussian noise. Every likelihood is fitted by least squares on its own views of the rows."""

    name = "squared"
    size_option: str | None = None  # the option that says how much each row counted
    is_linked = False  # a search finds the `linked` mean, and not the mean itself
    mean_range = (-math.inf, math.inf)
    weights_follow_fit = False
    search_follows_fit = False  # it has `working` values

    def prepared(self, data: Data) -> Data:
        """Raises if the data do not suit it."""
        return data

    def first_view(self, table: Table) -> Table:
        """The weights to use before there is any fit."""
        return table

    def view(self, table: Table, predictions: Floats) -> Table:
        """The weights whose least squares improve on these predictions."""
        return table

    def information_view(self, table: Table, predictions: Floats) -> Table:
        """The weights whose Jacobian gives the constants' errors."""
        return self.view(table, predictions)

    def working(self, table: Table, predictions: Floats | None) -> Working | None:
        """For a search whose best model predicts this, or None to keep to the first view."""
        return None

    def linked(self, means: Floats) -> Floats:
        return means

    def unlinked_terms(self, terms: list[Product]) -> list[Product]:
        """The formula of the mean, from one that a search found."""
        return terms

    def level(self, table: Table) -> float:
        """The best constant."""
        return table.mean

    def error(self, table: Table, predictions: Floats) -> float:
        """What orders a front: like a mean squared error, in any unit."""
        return table.squared_error(predictions)

    def rise(self, table: Table, predictions: Floats, best: Floats) -> float:
        """Of the loss, from the `best` predictions to these."""
        return table.squared_error(predictions) - table.squared_error(best)

    def rise_unit(self, table: Table, best: Floats, noise: Noise) -> float:
        """The rise at one standard error."""
        return (noise.scale / table.unit) ** 2

    def sse(self, table: Table, predictions: Floats) -> float:
        return table.chi_squared(table.squared_error(predictions))

    def nats(self, table: Table, predictions: Floats) -> float:
        """Minus the log-likelihood."""
        rows, error = len(table.y), table.squared_error(predictions)
        nats = rows / 2 * math.log(2 * math.pi) + weights_nats(table)
        if table.is_absolute:
            return nats + rows * math.log(table.sigma) + table.chi_squared(error) / 2
        variance = max(error, table.exact_error * table.variation, 1e-300) / rows
        return nats + rows * (math.log(variance) / 2 + math.log(table.unit) + 0.5)

    def noise(self, table: Table, predictions: Floats, degrees: int) -> Noise:
        scale = table.sigma
        if not table.is_absolute:
            scale = math.sqrt(table.squared_error(predictions) / max(degrees, 1)) * table.unit
        return Noise(scale, scale / typical_root_weight(table), table.is_absolute)

    def row_noise(self, means: Floats, noise: Noise, sizes: Floats | float = 1.0) -> Floats:
        """The standard deviation of a new row."""
        return np.full(len(means), noise.new_row)

    def interval(
        self,
        means: Floats,
        errors: Floats,
        quantile: float,
        noise: Noise | None,
        sizes: Floats | float,
    ) -> tuple[Floats, Floats]:
        """For a new row with this `noise`, or without it for the mean."""
        spread = errors if noise is None else np.hypot(errors, self.row_noise(means, noise))
        return means - quantile * spread, means + quantile * spread

    def may_scatter(self, table: Table) -> bool:
        """Whether the residuals can be larger than the likelihood expects."""
        return True

    def is_separated(self, table: Table, predictions: Floats) -> bool:
        """Whether ever larger constants would fit ever better."""
        return False

    @quietly
    def left_out_nats(self, table: Table, predictions: Floats, slopes: Slopes) -> float:
        """Those of each row when it is left out of the fit, under the likeliest kind of noise.

        They are up to a constant of the table. Leaving a row out takes back what a term gained by
        fitting it.
        """
        rows, residuals = len(table.y), table.residuals(predictions)
        columns = slopes.times(table.root_weights)
        floor = math.sqrt(table.exact_error * table.variation / rows) or 1e-300
        leverages = refitted(residuals, columns)[1]
        # In a close fit, a row far from the others is no outlier, and its noise should not decide.
        error = table.relative_error(float(np.square(residuals / (1 - leverages)).sum()))
        power = 1 if table.spans_decades else 1 - closeness(error) / 2
        power = 0.5 if slopes.own else power  # nor is the end of a small group
        spread = max(root_mean_square(residuals / (1 - leverages) ** power), floor)
        if table.is_absolute:
            return bounded_nats(rows * (spread * table.unit / table.sigma) ** 2, rows)
        r2 = 1 - table.relative_error(float(np.square(residuals).sum()))
        spreads = [max(spread * smooth_share(table, residuals, len(slopes.values), r2), floor)]
        spreads.append(max(_spread_with_outliers(table, residuals, columns, power), floor))
        sizes = np.abs(predictions) / table.unit
        # This code gets its own best constants, or a term would earn by mending the plain fit's.
        sizes += NOISE_FLOOR * sizes.mean()
        relative, leverages = refitted(residuals / sizes, columns.times(1 / sizes))
        own = root_mean_square(relative / (1 - leverages) ** power) * _geometric_mean(sizes)
        spreads.append(max(own * smooth_share(table, relative, len(slopes.values), r2), floor))
        if table.spans_decades:
            sizes = np.abs(table.residuals(0 * predictions))
            logs = np.log(table.y / predictions)
            own = root_mean_square(logs / (1 - refitted(logs, columns.times(1 / sizes))[1]))
            spreads.append(max(own, math.sqrt(EXACT)) * _geometric_mean(sizes))
        return rows * math.log(min((own for own in spreads if own > 0), default=math.inf))


def _spread_with_outliers(table: Table, residuals: Floats, slopes: Slopes, power: float) -> float:
    """If a few wild rows are named, and their y given outright. That is cheaper than a spike."""
    rows, sizes = len(residuals), np.abs(residuals)
    ordered = np.sort(sizes)
    is_kept = ~(sizes > max(WILD * ordered[rows // 2], ordered[-1 - int(MOST_WILD * rows)]))
    if is_kept.all():
        return math.inf
    left, leverages = refitted(residuals * is_kept, slopes.times(is_kept.astype(float)))
    spread = root_mean_square((left / (1 - leverages) ** power)[is_kept])
    outright = rows * np.maximum(sizes, math.sqrt(table.variation / rows))
    return _geometric_mean(np.where(is_kept, spread, outright))


def closeness(error: float) -> float:
    """From 0 for a loose fit to 1 for an exact one. `error` is 1 − R²."""
    return 1 - math.sqrt(min(max(error, 0) / CLOSE_FIT, 1))


def bounded_nats(deviance: float, rows: int) -> float:
    """For a known noise, which is taken to be larger where the residuals show that it is."""
    return deviance / 2 if deviance <= rows else rows / 2 * (1 + math.log(deviance / rows))


def weights_nats(table: Table) -> float:
    return 0.0 if table.weights is None else -float(np.log(table.weights).sum()) / 2


def typical_root_weight(table: Table) -> float:
    return 1.0 if table.weights is None else math.sqrt(np.median(table.weights))


def root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.square(values).mean()))


def _geometric_mean(values: Floats) -> float:
    return float(np.exp(np.log(values).mean()))
