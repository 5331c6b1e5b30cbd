"""Coefficients for the TIR form from one linear regression: the paper's fit, and a start."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .. import _core
from .._data import limits
from .._data.arrays import Floats, quietly, row_blocks
from .._data.dataset import Dataset
from .._expr.functions import CODES
from .._expr.printing import to_text
from .._expr.tir import Shape, Tir, term_columns, term_tree
from .optimum import CLEAR_NATS, is_wild
from .solver import ROUGH_STEPS, Solver, nats_lost

NOISE_BELOW_ZERO = 0.2  # of the largest y
SLIGHT = 0.02  # a constant below this share of the denominator's mean may be mere noise


def regressed(tirs: Sequence[Tir], data: Dataset) -> list[Tir]:
    """Fits each form as the paper does, in one pass and with 1 as the denominator's constant."""
    systems = [_core.RationalRegression(len(t.p), len(t.q), CODES[t.g]) for t in tirs]
    for rows in row_blocks(len(data.y)):
        block = data.take(rows)
        columns = term_columns((shape for tir in tirs for shape in tir.p + tir.q), block.X)
        for tir, system in zip(tirs, systems, strict=True):
            system.add(_design(tir, columns, len(block.y)), block.y, block.weights)
    return [
        Tir.blank(tir.structure).with_coefficients(np.nan_to_num(system.solve()))
        if tir.weights
        else _flat(Tir.blank(tir.structure), data)
        for tir, system in zip(tirs, systems, strict=True)
    ]


@quietly
def started(tir: Tir, data: Dataset, may_lack_intercept: bool = False) -> Tir:
    """Returns the form with weights near the best ones. Its own compete to be the start.

    The denominator may lose its constant, if BIC prefers that, and so may the numerator.
    """
    data = data.thinned(limits.KEPT_ROWS)
    centred = _centred_regression(tir, data)
    forms = [tir, _over(centred, centred.q_intercept), _flat(Tir.blank(tir.structure), data)]
    if tir.q and (abs(centred.q_intercept) < SLIGHT or not tir.q_intercept):
        largest = max(centred.weights[len(tir.p) :], key=abs)
        forms.append(replace(_over(centred, largest), q_intercept=0.0))
    if tir.intercept is None:
        forms = [replace(form, intercept=None) for form in forms]
    elif may_lack_intercept and tir.p:
        forms += [replace(form, intercept=None) for form in forms]

    def refined(form: Tir) -> tuple[float, Tir]:
        solver, values = Solver(form.expression, data), form.expression.values
        # The best fit may take the argument of these to the edge of their domain.
        guard = None if tir.g in ("log", "sqrt") else solver.pole_guard(values, data.box)
        found = solver.refine(values, ROUGH_STEPS, 1e-9, guard)
        bic = nats_lost(found.error, 1, data) + len(values) / 2 * math.log(len(data.y))
        return bic + CLEAR_NATS * is_wild(solver, found.values), form.with_values(found.values)

    usable = (form for form in forms if np.isfinite(form.expression.values).all())
    return min(map(refined, usable), key=lambda pair: pair[0])[1]


def can_reach(g: str, data: Dataset, forgives_noise: bool) -> bool:
    """Tells whether g can reach both ends of y. Noise may take a peak's tails below zero."""
    low, high = data.y.min(), data.y.max()
    if g == "exp" and forgives_noise and -low < NOISE_BELOW_ZERO * high:
        return True
    return _core.invert(CODES[g], [low, high]) is not None


def check_defined(tir: Tir, data: Dataset) -> None:
    undefined: Counter[Shape] = Counter()
    for rows in row_blocks(len(data.y)):
        for shape, values in term_columns(tir.p + tir.q, data.X[rows]).items():
            undefined[shape] += int(np.count_nonzero(~np.isfinite(values)))
    for shape, count in (+undefined).items():
        raise ValueError(
            f"the term {to_text(term_tree(shape), data.schema.columns)} is undefined or infinite "
            f"on {count} of {len(data.y)} rows"
        )
    if not can_reach(tir.g, data, forgives_noise=True):
        raise ValueError(f"y has values that the outer function {tir.g} cannot reach")


def _centred_regression(tir: Tir, data: Dataset) -> Tir:
    """Holds the denominator's mean at 1, so that shrinking all of it gains nothing."""
    terms = _design(tir, term_columns(tir.p + tir.q, data.X), len(data.y))
    below = terms[:, len(tir.p) :]
    means = np.average(below, axis=0, weights=data.weights) if tir.q else np.zeros(0)
    below -= means
    system = _core.RationalRegression(len(tir.p), len(tir.q), CODES[tir.g])
    if tir.g == "exp":
        # An error in log y counts as y times itself, and a y that is lost in noise not at all.
        is_clear = data.y > max(-data.y.min(), 0)
        y = np.where(is_clear, data.y, data.unit)
        data = replace(data, y=y).reweighted(np.square(is_clear * y / data.unit) + 1e-300)
    system.add(terms, data.y, data.weights)
    found = Tir.blank(tir.structure).with_coefficients(system.solve())
    return replace(found, q_intercept=float(1 - means @ np.array(found.weights[len(tir.p) :])))


def _over(tir: Tir, divisor: float) -> Tir:
    """Divides both sides by the divisor, and sets the denominator's constant to 1."""
    coefficients = np.divide([*tir.weights, tir.intercept or 0.0], divisor)
    return replace(tir.with_coefficients(coefficients), q_intercept=1.0)


def _design(tir: Tir, columns: Mapping[Shape, Floats], rows: int) -> Floats:
    return np.array([columns[shape] for shape in tir.p + tir.q]).reshape(-1, rows).T


def _flat(blank: Tir, data: Dataset) -> Tir:
    level = _core.invert(CODES[blank.g], [data.mean])
    return replace(blank, intercept=0.0 if level is None else float(level[0]))
