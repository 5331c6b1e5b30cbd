"""The engine's *variables*: the columns, and those that are far from zero again from an origin."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats

FAR = 5  # ranges from zero, beyond which a column is also searched from an origin of its own
FAR_FOR_POWERS = 2  # the same, where there is no constant inside a term to do that
MOST_ORIGINS = 20


class Variable(NamedTuple):
    """A column less an origin. For a category, each label is replaced by its level of y."""

    column: int
    origin: float = 0.0
    levels: tuple[float, ...] = ()


def search_variables(columns: Sequence[int], box: Floats, wide: bool) -> list[Variable]:
    """Returns a variable for each column, and then a shifted one for each that is far from zero."""
    variables = [Variable(column) for column in columns]
    lows, highs = box[columns].T
    distance = FAR if wide else FAR_FOR_POWERS
    is_far = np.minimum(np.abs(lows), np.abs(highs)) / distance > highs - lows
    for index in np.flatnonzero(is_far & (highs > lows))[:MOST_ORIGINS]:
        low, high = float(lows[index]), float(highs[index])
        origin, digits = (low, 1) if wide else (low / 2 + high / 2, 2)
        origin = round(origin, digits - math.ceil(math.log10(high - low)))
        variables.append(Variable(columns[index], origin))
    return variables


def far_zero_nats(low: float, high: float) -> float:
    """Returns the price of using a column's own zero, of which rows far from it tell little."""
    return math.log(max(max(low, -high) / (high - low) / FAR, 1))
