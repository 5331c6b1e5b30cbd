"""What a loss tells a fit and a search.

The compiled fitter knows only weighted least squares. So a loss gives it *views* of the rows: the
same rows, with weights or targets whose least squares are a step down the loss. `descent.py`
repeats such steps. The losses themselves are listed in `losses.py`.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.columns import Flags
from .._data.dataset import Dataset
from .links import IDENTITY
from .residuals import Slopes
from .scatter import Noise, Scatter, UnknownScatter


class Working(NamedTuple):
    """The working weights and targets of one Newton step: the Hessian, and the step itself."""

    factors: Floats  # on the rows' own weights
    targets: Floats | None = None  # in place of y

    def applied_to(self, data: Dataset) -> Dataset:
        y = data.y if self.targets is None else self.targets
        return replace(data, y=y).reweighted(self.factors)


class Loss(ABC):
    """The interface of all losses. A new one derives from `RowLoss` or from `Family`."""

    name: str  # as the `loss` option has it
    link = IDENTITY  # on whose scale a search works
    scatter = Scatter()  # of new rows
    size_option: str | None = None  # for counts, the option that says what each is out of
    weights_follow_fit = True  # or else it is plain least squares
    search_follows_fit = True  # it has `working` values
    resists_outliers = False
    measure_name: str | None = None  # of its own `measure`, unless that is the RMSE

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Loss) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def is_counted(self) -> bool:
        """Whether y is a count, whose noise follows from its mean."""
        return self.size_option is not None

    @property
    def is_likelihood(self) -> bool:
        """Whether it gives the rows a probability, as tests and intervals of new rows need."""
        return not isinstance(self.scatter, UnknownScatter)

    def prepared(self, data: Dataset) -> Dataset:
        """Returns the data as the loss needs them, or raises if they do not suit it."""
        return data

    def first_view(self, data: Dataset) -> Dataset:
        """Weighs the rows for the first fit, before there is any prediction."""
        return data

    def view(self, data: Dataset, predictions: Floats) -> Dataset:
        """Weighs the rows so that least squares have the loss's gradient at these predictions."""
        return data

    def information_view(self, data: Dataset, predictions: Floats) -> Dataset:
        """Weighs the rows so that the Jacobian gives the constants' standard errors."""
        return self.view(data, predictions)

    def working(self, data: Dataset, predictions: Floats | None) -> Working | None:
        """Returns what a search should fit, given its best predictions; None for the first view."""
        return None

    def level(self, data: Dataset) -> float:
        """Returns the best constant prediction."""
        return data.mean

    def rise(self, data: Dataset, predictions: Floats, best: Floats) -> float:
        """Returns how much the loss rises from the `best` predictions to these."""
        return self.error(data, predictions) - self.error(data, best)

    def sse(self, data: Dataset, predictions: Floats) -> float:
        """Returns the total that `Formula.sse` reports."""
        return min(self.error(data, predictions), 1e300)

    def measure(self, data: Dataset, predictions: Floats) -> float:
        """Returns the figure by which users of this loss judge a fit."""
        return data.rmse(data.squared_error(predictions))

    def miss_units(self, data: Dataset) -> Floats:
        """Returns the unit in which each row's miss is counted for the worst error."""
        return np.broadcast_to(1.0, len(data.y))

    @quietly
    def misses(self, data: Dataset, predictions: Floats) -> Floats:
        """Returns how far each row is missed, whatever its weight."""
        return np.abs(predictions - data.y) / self.miss_units(data)

    def robust_loss(
        self, data: Dataset, predictions: Floats, degrees: int
    ) -> tuple[float, float] | None:
        """Returns what `compare` tests in place of `nats`, and its rise at one standard error."""
        return None

    def may_scatter(self, data: Dataset) -> bool:
        """Tells whether the residuals can be larger than the likelihood expects."""
        return True

    def is_separated(self, data: Dataset, predictions: Floats) -> bool:
        """Tells whether ever larger constants would fit ever better."""
        return False

    def saturated_rows(self, data: Dataset, predictions: Floats) -> Flags:
        """Marks the rows whose y is at an end of its range, which their mean all but reaches."""
        return np.zeros(len(data.y), bool)

    @abstractmethod
    def error(self, data: Dataset, predictions: Floats) -> float:
        """Returns the loss's value, in any unit. It is 0 for a perfect fit, and orders a front."""

    @abstractmethod
    def rise_unit(self, data: Dataset, best: Floats, noise: Noise) -> float:
        """Returns the `rise` when a constant moves by one standard error."""

    @abstractmethod
    def nats(self, data: Dataset, predictions: Floats) -> float:
        """Returns minus the log-likelihood."""

    @abstractmethod
    def noise(self, data: Dataset, predictions: Floats, degrees: int) -> Noise:
        """Estimates the noise from residuals with so many degrees of freedom."""

    @abstractmethod
    def left_out_nats(self, data: Dataset, predictions: Floats, slopes: Slopes) -> float:
        """Returns `nats` with each row predicted by the others, up to a constant of the data.

        Leaving a row out takes back what a term gained by fitting that row alone.
        """


class Family(Loss):
    """A likelihood whose noise follows the mean, as in a generalised linear model."""

    @abstractmethod
    def deviations(self, data: Dataset, predictions: Floats) -> Floats:
        """Returns the standard deviation of each row with weight 1, up to the dispersion."""

    @abstractmethod
    def deviances(self, y: Floats, means: Floats) -> Floats:
        """Returns twice the log-likelihood that each row loses against a perfect fit."""

    def view(self, data: Dataset, predictions: Floats) -> Dataset:
        return data.with_deviations(self.deviations(data, predictions))

    @quietly
    def error(self, data: Dataset, predictions: Floats) -> float:
        return data.total(self.deviances(data.y, predictions)) / data.sigma**2

    def rise_unit(self, data: Dataset, best: Floats, noise: Noise) -> float:
        return noise.dispersion

    def pearson(self, data: Dataset, predictions: Floats) -> float:
        """Returns Pearson's χ²."""
        view = self.view(data, predictions)
        return view.chi_squared(view.squared_error(predictions))


def bounded_nats(deviance: float, rows: int) -> float:
    """Converts a deviance to nats. A known noise is taken to be larger where it plainly is."""
    return deviance / 2 if deviance <= rows else rows / 2 * (1 + math.log(deviance / rows))
