"""What a fitted model costs to describe, beyond its residuals: the basis of the "mdl" rule."""

import math

import numpy as np

from ._fitting import Fitter
from ._formula import Formula, combine

STRUCTURE_SHARE = 0.75


@np.errstate(all="ignore")
def model_nats(formula: Formula, structure_nats: float, fitter: Fitter, rows: int) -> float:
    coefficients = 1 + len(formula.p + formula.q)
    return coefficients / 2 * math.log(rows) + STRUCTURE_SHARE * structure_nats
