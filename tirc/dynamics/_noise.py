"""Weighs the states' residuals against each other.

A state's noise is constant below its *knee*, and in proportion to the state above it. Residuals
are taken on the scale knee·asinh(y/knee), on which such noise is even. Its size is estimated, and
the states of one *pool* have one size, each in its own unit.
"""

from collections.abc import Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from ._courses import Courses

FEWEST_VALUES = 5  # from which a state's own noise can be estimated
KNEES = np.array([1e8, 0.3, 0.1, 0.03, 0.01])  # in a state's largest magnitudes; the first is none


class Noise(NamedTuple):
    knees: Floats
    pools: Any
    sizes: Floats  # the knees, or else the largest magnitudes
    sigma: Floats | None  # the units, if they are not the sizes

    def weighed(self, courses: Courses, path: Floats, least: float) -> tuple[float, Floats, Floats]:
        """Returns minus a path's log-likelihood, its residuals over the noise, and its weights.

        A residual counts as at least the share `least` of its state's size.
        """
        (knees, pools, sizes, sigma), is_measured = self, np.isfinite(courses.y)
        misses = knees * (np.arcsinh(np.nan_to_num(courses.y) / knees) - np.arcsinh(path / knees))
        units = sizes if sigma is None else sigma
        squares = np.square(is_measured * np.hypot(misses, least * sizes) / units).sum(axis=0)
        variances = np.bincount(pools, squares) / np.bincount(pools, courses.counts)
        weights = is_measured / (noise := units * np.sqrt(variances[pools]))
        return courses.counts @ np.log(noise), weights * misses, weights / np.hypot(1, path / knees)


def read_noise(courses: Courses, sigma: Any, loss: str | None, smooth: Any = None) -> Noise:
    """Returns the noise that the options describe, or else that shown around a `smooth` path."""
    (states, *_, y, _, _, counts, scales), knees = courses, KNEES[0] * courses.scales
    if limits.one_of("loss", loss or "squared", ("squared", "relative")) == "relative":
        # A value of zero, or a change of sign, shows that small values have no relative precision.
        least = np.maximum(np.fmin.reduce(y), -np.fmax.reduce(y))
        knees = np.where(least > 0, least, scales) * KNEES[-1]
    elif smooth is not None and loss is None and sigma is None:
        variances = (KNEES[:, None, None] * scales) ** 2 + smooth**2 + 0 * y
        squares = np.nanmean((y - smooth) ** 2 / variances, axis=1, keepdims=True) + 1e-300
        criteria = np.nansum(np.log(variances) + np.log(squares), axis=1)
        knees = KNEES[np.argmin(criteria + np.log(counts) * (KNEES[:, None] < 1), axis=0)] * scales
    if sigma is None:
        pools = np.where(counts < FEWEST_VALUES, counts.argmax(), range(len(counts)))
        return Noise(knees, pools, np.minimum(knees, scales), None)
    given = sigma if isinstance(sigma, Mapping) else dict.fromkeys(states, sigma)
    if loss == "relative" or not {*compress(states, counts)} <= {*given} <= {*states}:
        raise ValueError('sigma needs a value for each measured state, and no loss="relative"')
    units = [limits.real_number("sigma", given.get(x, 1), 1e-100, 1e100) for x in states]
    return Noise(knees, 0 * counts, scales, np.array(units))
