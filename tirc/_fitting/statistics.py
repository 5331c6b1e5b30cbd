"""What a fit tells of its constants' errors, given that the formula's structure is right."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.columns import Flags
from .._data.dataset import Dataset
from .deferred import Deferred, known
from .jacobian import Root
from .loss import Loss
from .residuals import Slopes
from .scatter import Level, Noise, ProportionalScatter, Scatter

FEWEST_DIGITS = 6
# How far rounded constants may move the predictions: as a share of the residuals, or for an
# exact fit of y's spread.
ROUNDING_SHARE, EXACT_ROUNDING_SHARE = 1e-3, 2e-7


@dataclass(frozen=True)
class Statistics:
    """The noise of a fit, and the errors of the parameters that vary.

    Weights are scaled so that their mean is 1, and the noise is no single row's.
    """

    root: Root  # of the weighted Jacobian
    rows: int
    rmse: float
    noise: Noise
    text_tolerance: float  # for the length of R·(change in the constants)
    loss: Loss
    chi_squared: float | None  # given error bars
    degrees_of_freedom: int
    sse: float
    nats: float  # minus the log-likelihood
    is_weighted: bool = False
    deferred_span: Deferred[tuple[float, float] | None] = field(default_factory=lambda: known(None))
    robust_loss: tuple[float, float] | None = field(default=None, compare=False)
    # The constants that have no finite optimum, so that the Jacobian says nothing of their errors.
    unsettled: tuple[int, ...] = field(default=(), compare=False)
    # What a search drew together, which the errors leave out: "labels", "slopes", or both.
    shrunk: tuple[str, ...] = ()
    worst_error: float | None = None  # these two are not in earlier files
    measure: float | None = None  # the loss's own
    is_symmetric: bool = False  # its intervals are so, although its loss is relative

    def for_mean_weight(self, data: Dataset) -> "Statistics":
        """Rescales those of a solver, whose largest weight is 1. The errors stay as they are."""
        if data.weights is None:
            return self
        factor, root = 1 / math.sqrt(data.weights.mean()), self.root
        common, blocks = (np.nan_to_num(factor * each) for each in (root.common, root.blocks))
        root = replace(root, common=common, blocks=blocks)  # a vast slope must stay finite
        noise = self.noise._replace(scale=factor * self.noise.scale)
        return replace(self, root=root, noise=noise, text_tolerance=factor * self.text_tolerance)

    @property
    def span(self) -> tuple[float, float] | None:
        """The ends around the rows, if one column of numbers is used."""
        return self.deferred_span.value

    @property
    def scatter(self) -> Scatter:
        """The distribution of new rows."""
        return ProportionalScatter() if self.is_symmetric else self.loss.scatter

    @property
    def spent(self) -> int:
        """The number of constants that the rows determine."""
        return self.rows - self.degrees_of_freedom

    @property
    def _lacks_noise(self) -> bool:
        return self.degrees_of_freedom <= 0 and not self.noise.is_known

    def aicc(self, dispersion: float = 1.0) -> float:
        """Returns Akaike's criterion for few rows, given the `dispersion` of counts.

        An unknown noise counts as one more constant.
        """
        is_counted = self.loss.is_counted
        constants = self.spent + (dispersion != 1 if is_counted else not self.noise.is_known)
        if (spare := self.rows - constants - 1) <= 0:
            return math.inf
        return 2 * self.nats / (dispersion if is_counted else 1) + 2 * constants * self.rows / spare

    def level(self, confidence: float) -> Level:
        """Returns the level of a two-sided interval: Student's, unless the noise is known."""
        degrees = math.inf if self.noise.is_known else max(self.degrees_of_freedom, 1)
        return Level((1 + confidence) / 2, degrees)

    @property
    def undetermined(self) -> Flags:
        """For each constant, whether its error is infinite."""
        found = self.root.undetermined | self._lacks_noise
        found[list(self.unsettled)] = True
        return found

    @property
    def errors(self) -> Floats:
        """The constants' standard errors."""
        return np.where(self.undetermined, np.inf, self.noise.scale * self.root.errors)

    @quietly
    def covariance(self, chosen: Sequence[int]) -> Floats:
        """Returns the covariance matrix of the chosen constants."""
        errors, is_open = self.errors[chosen], self.undetermined[chosen]
        products = self.root.correlations(chosen)[:, chosen] * errors * errors[:, None]
        return np.where(is_open | is_open[:, None], np.inf, products)

    @quietly
    def curve_errors(self, slopes: Slopes, least_slope: float = 1e-2) -> Floats:
        """Returns the standard errors of values with these slopes.

        The fit's own rows have slopes up to 1 on unit columns, whose rounding must not count.
        """
        lengths = self.root.errors_along(slopes, least_slope)
        return np.where((lengths == np.inf) | self._lacks_noise, np.inf, self.noise.scale * lengths)

    @quietly
    def digits(self, values: Sequence[float]) -> int:
        """Returns the fewest digits with which the written formula still is the fitted one."""
        for digits in range(FEWEST_DIGITS, 17):
            change = np.subtract(rounded(values, digits), values)
            if self.root.length(change) <= self.text_tolerance:
                return digits
        return 17


def rounded(values: Sequence[float], digits: int) -> list[float]:
    """Rounds to significant digits, unless that overflows."""
    found = (float(f"{value:.{digits}g}") for value in values)
    return [new if math.isfinite(new) else old for new, old in zip(found, values, strict=True)]


def text_tolerance(error: float, data: Dataset) -> float:
    """Returns how far rounding may move the predictions of a fit with this squared error."""
    if data.is_exact(error):
        return EXACT_ROUNDING_SHARE * math.sqrt(data.variation) * data.unit
    return ROUNDING_SHARE * math.sqrt(error) * data.unit


def standard_errors(root: Root, error: float, data: Dataset) -> Floats:
    """Returns the standard errors of a fit by least squares with this squared error."""
    noise = math.sqrt(error / max(len(data.y) - root.rank, 1)) * data.unit
    return np.where(root.undetermined, np.inf, noise * root.errors)
