"""Prepares a sample for the compiled engine, which sees *variables* in place of columns.

A variable is a column, perhaps less an origin. With the rows go the boxes in which a formula must
be defined, the user's constraints, and the products of variables whose units suit a formula.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats
from .._data.dataset import TAIL, Dataset, widened
from .._engines import PROBE_ROWS
from .._expr.evaluation import steps_of
from .._expr.tir import Factors
from .._fitting.assumptions import Assumptions, Requirements
from .problem import Problem
from .variables import Variable

FEWEST_ROWS_TO_SPLIT = 51
MOST_HEADROOM = 10
GAP_RATIO = 0.4  # of the least magnitude to the tenth percentile
MOST_SUBSETS = 4000
MOST_MONOMIALS = 100
HIGHEST_POWER = 6


class Dimensions(NamedTuple):
    """The units of the variables, and the products of them that a formula may use."""

    exponents: Floats  # of the base units, in a row for each variable and then one for y
    pure_numbers: list[Factors]  # products without a dimension, the smallest first
    like_y: list[Factors]  # products with y's


class EngineRows:
    """What the engine knows of the data. `Data` in `_engine/problem.pxd` explains the fields."""

    def __init__(self, sample: Dataset, problem: Problem, variables: Sequence[Variable]) -> None:
        """Puts the sample, its boxes and the constraints in terms of these variables."""
        settings, requirements = problem.settings, _linked(problem.assumptions)
        columns, origins = [v.column for v in variables], [v.origin for v in variables]
        X, rows = np.asfortranarray(sample.X[:, columns]), len(sample.y)
        box = problem.data.box[columns]
        domain = requirements.domain[columns] if requirements else box.copy()
        for index, (_, _, levels) in enumerate(variables):
            if levels:
                X[:, index] = np.take(levels, X[:, index].astype(np.intp))
                box[index] = domain[index] = min(levels), max(levels)
        wide_box = widened(box, X)
        if any(origins):
            X, box, wide_box = X - origins, (box.T - origins).T, (wide_box.T - origins).T
        self.X, self.y, self.box, self.wide_box = X, sample.y, box, wide_box
        self.root_weights = _root_weights(sample, is_exact=settings.is_paper)
        self.probes = _probes(wide_box, X)
        self.mean_logs = _mean_logs(X, box) if settings.wide else np.zeros(len(columns))
        self.gaps = _gaps(X, box) if settings.charge_risks else np.zeros(len(columns))
        # The paper fits on nine tenths of the rows, and scores on the rest.
        self.held_out = rows // 10 if settings.is_paper and rows >= FEWEST_ROWS_TO_SPLIT else 0
        scored = sample.take(slice(self.held_out, None))
        self.spread = math.sqrt(scored.variation) * scored.unit
        self.headroom, self.noise = _headroom(sample), _noise(sample)
        self.exact = sample.exact_error
        self.requirements = requirements and requirements._replace(
            domain=(domain.T - origins).T, slopes=requirements.slopes[columns]
        )
        self.plain_features = plain = origins.count(0)
        exponents = problem.exponents
        self.dimensions = None if exponents is None else _dimensions(exponents, columns, plain)
        self.definitions = [
            (each.arguments, len(each.constants), steps_of(each.body))
            for each in settings.definitions
        ]


def _root_weights(sample: Dataset, is_exact: bool) -> Floats:
    """Returns the square roots of the weights, rounded to 24 bits unless `is_exact`.

    Scaled weights differ in their last bits, and should still lead the search the same way.
    """
    if sample.root_weights is None:
        return np.ones(len(sample.y))
    digits, exponents = np.frexp(sample.root_weights)
    return sample.root_weights if is_exact else np.ldexp(np.rint(digits * 2**24), exponents - 24)


def _linked(assumptions: Assumptions) -> Requirements | None:
    """Returns the user's constraints, if there are any, with y's range on the link's scale."""
    requirements = assumptions.requirements
    if not (requirements and requirements.text):
        return None
    with np.errstate(all="ignore"):
        low, high = assumptions.loss.link.linked(np.array(requirements.y_range)).tolist()
    return requirements._replace(y_range=(low, high))


def _probes(wide_box: Floats, X: Floats) -> Floats:
    """Makes up rows in which each column is at an end of the wide box, or as in a row of X."""
    ends = np.random.default_rng(0).integers(3, size=(PROBE_ROWS, X.shape[1]))
    return np.asarray(np.choose(ends, [*wide_box.T, X[np.arange(PROBE_ROWS) % len(X)]]))


def _headroom(sample: Dataset) -> float:
    """Returns the factor by which a prediction may exceed the largest y.

    It is 1 unless y spans decades. Then y may grow again by the ratio that its upper tail spans.
    """
    if not sample.spans_decades:
        return 1.0
    inner, largest = np.quantile(np.abs(sample.y), [1 - TAIL, 1]).tolist()
    return float(min(largest / inner, MOST_HEADROOM))


def _noise(sample: Dataset) -> float:
    """Returns the 1 − R² that a known noise amounts to, or 0 if the noise is unknown."""
    if not sample.is_absolute:
        return 0.0
    squares = len(sample.y) * min(sample.sigma / sample.unit, 1e100) ** 2
    return min(sample.relative_error(squares), 1.0)


def _mean_logs(X: Floats, box: Floats) -> Floats:
    """Returns the mean logarithm of each variable's magnitude. A zero counts as the largest."""
    magnitudes = np.where(X == 0, np.abs(box).max(axis=1) + ~box.any(axis=1), np.abs(X))
    return np.asarray(np.log(magnitudes).mean(axis=0))


def _gaps(X: Floats, box: Floats) -> Floats:
    """Returns the half-width of the gap that each variable leaves around zero, or 0.

    A variable has a gap if it takes both signs, and its values crowd against their least magnitude.
    """
    least, tenth = np.quantile(np.abs(X), [0, 0.1], axis=0)
    has_both = (box[:, 0] < 0) & (box[:, 1] > 0) & (len(X) > 50)
    return np.where(has_both & (tenth > least) & (least > GAP_RATIO * tenth), least / 2, 0)


def _dimensions(exponents: Floats, columns: Sequence[int], plain: int) -> Dimensions:
    """Finds the products of the first `plain` variables that have no dimension, or have y's."""
    selected = exponents[[*columns, -1]]
    pure_numbers, like_y = [], []
    for subset, powers in _circuits(selected[[*range(plain), -1]]):
        factors = tuple(zip(subset, powers, strict=True))
        if subset[-1] < plain:
            pure_numbers.append(factors)
        elif len(subset) > 1 and abs(powers[-1]) == 1:
            like_y.append(tuple((i, -power * powers[-1]) for i, power in factors[:-1]))
    smallest = (
        sorted(found, key=lambda factors: sum(abs(power) for _, power in factors))[:MOST_MONOMIALS]
        for found in (pure_numbers, like_y)
    )
    return Dimensions(selected, *smallest)


def _circuits(exponents: Floats) -> Iterator[tuple[tuple[int, ...], list[int]]]:
    """Yields the minimal sets of rows whose units cancel, each with its whole powers."""
    count, rank = len(exponents), np.linalg.matrix_rank(exponents)
    by_size = (itertools.combinations(range(count), k + 1) for k in range(rank + 1))
    for subset in itertools.islice(itertools.chain(*by_size), MOST_SUBSETS):
        vectors, singular, _ = np.linalg.svd(exponents[list(subset)])
        null = vectors[:, -1]
        if len(subset) - np.count_nonzero(singular > 1e-9) != 1 or np.abs(null).min() < 1e-9:
            continue
        ratios = null / np.abs(null).min() * math.copysign(1, null[0])
        for powers in (ratios * multiple for multiple in (1, 2, 3)):
            if np.allclose(powers, np.rint(powers)) and np.abs(powers).max() < HIGHEST_POWER + 0.5:
                yield subset, np.rint(powers).astype(int).tolist()
                break
