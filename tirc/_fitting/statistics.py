"""What a fit tells of its constants' errors, given that the formula's structure is right."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .loss import Loss
from .scatter import Level, Noise, ProportionalScatter, Scatter

SINGULAR = 1e-11  # of the largest singular value, for columns of unit length
FEWEST_DIGITS = 6
# How far rounded constants may move the predictions: as a share of the residuals, or for an
# exact fit of y's spread.
ROUNDING_SHARE, EXACT_ROUNDING_SHARE = 1e-3, 2e-7


@dataclass(frozen=True)
class Statistics:
    """Weights are scaled so that the largest is 1."""

    # R with RᵀR = JᵀWJ, so that the covariance is noise²·(RᵀR)⁻¹. This factor keeps the digits
    # that the covariance itself loses where constants are strongly correlated.
    jacobian_root: tuple[tuple[float, ...], ...]
    rows: int
    rmse: float
    noise: float  # the standard deviation of a row with weight 1
    new_row_noise: float  # that of a typical row
    text_tolerance: float  # for the length of R·(change in the constants)
    loss: Loss
    chi_squared: float | None  # given error bars
    degrees_of_freedom: int
    is_noise_known: bool  # from error bars or from counting, and not from the residuals
    sse: float
    dispersion: float = 1.0
    nats: float | None = None  # minus the log-likelihood
    is_weighted: bool = False
    span: tuple[float, float] | None = None  # around the rows, for a formula of one column
    robust_loss: tuple[float, float] | None = field(default=None, compare=False)
    # The constants that have no finite optimum, so that the Jacobian says nothing of their errors.
    unsettled: tuple[int, ...] = field(default=(), compare=False)
    baselines: tuple[
        int, ...
    ] = ()  # the first labels that are held, since others would repeat them
    is_shrunk: bool = False  # the constants were drawn together, which their errors leave out

    @property
    def scatter(self) -> Scatter:
        """The distribution of new rows."""
        is_symmetric = self.loss.name == "relative" and self.nats is None
        return ProportionalScatter() if is_symmetric else self.loss.scatter

    @property
    def noise_model(self) -> Noise:
        return Noise(self.noise, self.new_row_noise, self.is_noise_known, self.dispersion)

    @property
    def _lacks_noise(self) -> bool:
        return self.degrees_of_freedom <= 0 and not self.is_noise_known

    def aicc(self, dispersion: float = 1.0) -> float:
        """An unknown noise counts as one more constant. `dispersion` is that of counts."""
        is_counted = self.loss.is_counted
        has_scale = dispersion != 1 if is_counted else not self.is_noise_known
        constants = self.rows - self.degrees_of_freedom + has_scale
        if (spare := self.rows - constants - 1) <= 0:
            return math.inf
        nats = self.nats
        if nats is None:  # in a file of version 2
            nats = (
                self.rows / 2 * math.log(2 * math.pi * math.e * max(self.sse / self.rows, 1e-300))
            )
        return 2 * nats / (dispersion if is_counted else 1) + 2 * constants * self.rows / spare

    def level(self, probability: float) -> Level:
        degrees = math.inf if self.is_noise_known else max(self.degrees_of_freedom, 1)
        return Level(probability, degrees)

    def quantile(self, probability: float) -> float:
        """Student's, unless the noise is known."""
        return self.level(probability).quantile

    @cached_property
    def _root(self) -> Floats:
        return np.array(self.jacobian_root, float, ndmin=2)

    @cached_property
    def _decomposition(self) -> tuple[Floats, NDArray[np.bool_]]:
        return decompose(self._root)

    @property
    def undetermined(self) -> NDArray[np.bool_]:
        found = self._decomposition[1] | self._lacks_noise
        found[list(self.unsettled)] = True
        return found

    @property
    def linear_errors(self) -> Floats:
        """What the Jacobian says, whether or not that holds."""
        lengths: Floats = np.hypot.reduce(self._decomposition[0], axis=1, initial=0.0)
        return self.noise * lengths

    @property
    def errors(self) -> Floats:
        return np.where(self.undetermined, np.inf, self.linear_errors)

    @property
    def correlations(self) -> Floats:
        spread = self._decomposition[0]
        with np.errstate(all="ignore"):
            directions = spread / np.hypot.reduce(spread, axis=1, initial=0.0, keepdims=True)
        return np.nan_to_num(directions @ directions.T)

    @property
    def covariance(self) -> Floats:
        with np.errstate(all="ignore"):
            products = self.correlations * self.errors * self.errors[:, None]
        return np.where(self.undetermined | self.undetermined[:, None], np.inf, products)

    def curve_errors(self, gradient: Floats) -> Floats:
        """The standard error of the formula's value, from a row of derivatives per constant.

        It is infinite where the value moves along a direction that the data leave open.
        """
        if self._lacks_noise:
            return np.full(gradient.shape[1], np.inf)
        lengths = column_lengths(self._decomposition[0].T @ gradient)
        if self._decomposition[1].any():
            # The fit's own rows have scaled slopes up to 1, whose rounding must not count.
            lengths[self._moves_freely(gradient, 1e-2)] = np.inf
        return np.where(lengths == np.inf, np.inf, self.noise * lengths)

    @quietly
    def _moves_freely(self, gradient: Floats, least_slope: float) -> NDArray[np.bool_]:
        lengths, singular, directions = _directions(self._root)
        scaled = np.clip(gradient / lengths[:, None], -1e300, 1e300)
        free = np.abs(directions[len(singular) :] @ scaled).max(axis=0, initial=0.0)
        return np.asarray(free > 1e-5 * np.abs(scaled).max(axis=0, initial=least_slope))

    def steepest_steps(self, gradient: Floats) -> Floats:
        """For each value, the step of one standard error in the constants that raises it most."""
        spread = self._decomposition[0]
        pulls = spread.T @ (gradient / np.abs(gradient).max(axis=0, initial=0.0))
        steps: Floats = spread @ (pulls / np.hypot.reduce(pulls, axis=0, initial=0.0))
        return self.noise * steps.T

    def error_along(self, gradient: Floats) -> float:
        """Of a function of the constants; infinite if it moves with an undetermined direction."""
        if gradient[list(self.unsettled)].any():
            return math.inf
        if self._decomposition[1].any() and self._moves_freely(gradient[:, None], 0.0)[0]:
            return math.inf
        return float(self.curve_errors(gradient[:, None])[0])

    def digits(self, values: Sequence[float]) -> int:
        """The fewest with which the written formula still is the fitted one."""
        for digits in range(FEWEST_DIGITS, 17):
            change = np.subtract(rounded(values, digits), values)
            with np.errstate(all="ignore"):
                if np.hypot.reduce(self._root @ change, initial=0.0) <= self.text_tolerance:
                    return digits
        return 17


@quietly
def column_lengths(matrix: Floats) -> Floats:
    """As `hypot` gives them, which is slow, and is left for squares that overflow or vanish."""
    lengths: Floats = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    is_extreme = ~((lengths > 1e-140) & (lengths < 1e140))
    lengths[is_extreme] = np.hypot.reduce(matrix[:, is_extreme], axis=0, initial=0.0)
    return lengths


def rounded(values: Sequence[float], digits: int) -> list[float]:
    found = (float(f"{value:.{digits}g}") for value in values)
    return [new if math.isfinite(new) else old for new, old in zip(found, values, strict=True)]


def as_rows(root: Floats) -> tuple[tuple[float, ...], ...]:
    """Without its rows of zeros."""
    is_pivot = root.any(axis=1)
    return tuple(
        map(tuple, (root[is_pivot] if is_pivot.any() else np.zeros((1, root.shape[1]))).tolist())
    )


def text_tolerance(error: float, data: Dataset) -> float:
    if data.is_exact(error):
        return EXACT_ROUNDING_SHARE * math.sqrt(data.variation) * data.unit
    return ROUNDING_SHARE * math.sqrt(error) * data.unit


def standard_errors(root: Floats, error: float, data: Dataset) -> Floats:
    """Of a fit by least squares, from its squared error in the data's unit."""
    spread, undetermined = decompose(root)
    noise = math.sqrt(error / max(len(data.y) - spread.shape[1], 1)) * data.unit
    return np.where(undetermined, np.inf, noise * np.hypot.reduce(spread, axis=1, initial=0.0))


def decompose(root: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """S with SSᵀ = (RᵀR)⁻¹ where R determines it, and the constants that it does not determine."""
    if not root.size:
        return np.zeros((root.shape[1], 0)), np.ones(root.shape[1], bool)
    lengths, singular, directions = _directions(root)
    spread = directions[: len(singular)].T / singular / lengths[:, None]
    return spread, np.abs(directions[len(singular) :]).max(axis=0, initial=0.0) > 1e-6


def _directions(root: Floats) -> tuple[Floats, Floats, Floats]:
    """The columns' lengths; and for unit columns, the singular values that count, and all axes."""
    lengths = np.maximum(np.hypot.reduce(root, axis=0, initial=0.0), 1e-290)
    _, singular, directions = np.linalg.svd(root / lengths)
    return lengths, singular[singular > SINGULAR * singular[0]], directions
