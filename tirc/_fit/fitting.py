"""Coefficients for a given structure: the rearranged regression, then Gauss-Newton steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import _core
from .._data.arrays import Floats, row_blocks
from .._data.table import EPSILON, Table
from .._formula.tir import (
    CODES,
    OUTER_FUNCTIONS,
    Columns,
    Tir,
    combine,
    from_structure,
    make_term,
    shapes,
    term_columns,
    to_structure,
    weighted_sum,
)

MOST_STEPS = 20
SETTLED = 1e-6  # a relative gain below this ends the refinement
STEP_LENGTHS = (1, 1 / 3, 1 / 10, 1 / 30)
CLEARANCE = 0.01  # of the denominator's mean; refinement keeps this far from a pole

# g′, from g's argument and its value.
SLOPES: dict[str, Callable[[Floats, Floats], Floats | float]] = {
    "id": lambda ratio, value: 1.0,
    "atan": lambda ratio, value: 1 / (1 + ratio**2),
    "tan": lambda ratio, value: 1 + value**2,
    "tanh": lambda ratio, value: 1 - value**2,
    "log": lambda ratio, value: 1 / ratio,
    "exp": lambda ratio, value: value,
    "sqrt": lambda ratio, value: 0.5 / value,
}


class Regression(NamedTuple):
    """A linear problem whose solution is a step: for p, for q, and then for the intercept."""

    A: Floats
    target: Floats
    weights: Floats | None


class Fitter:
    """Fits formulas to a table that is small enough for their columns to be kept.

    With `refine`, the regression holds the denominator's mean at 1, and steps on the true error
    follow. Without it, the fit is the paper's, which holds the denominator's constant at 1.
    """

    def __init__(self, formulas: Sequence[Tir], table: Table, box: Floats, refine: bool):
        self.table, self.box, self.refine = table, box, refine
        self.columns = term_columns(formulas, table.X)
        with np.errstate(all="ignore"):
            self.origins = {
                shape: float(np.average(self.columns[shape], weights=table.weights)) * refine
                for shape in {shape for formula in formulas for shape in to_structure(formula)[2]}
            }

    @np.errstate(all="ignore")
    def fit(self, formula: Tir) -> Tir:
        blank = from_structure(to_structure(formula))
        if not formula.p and not formula.q and formula.g == "id":
            return replace(blank, intercept=self.table.mean)
        fitted = self._moved(blank, _solve(self._rearranged(blank, self.columns, self.table)))
        if not self.refine:
            return fitted
        # Under heavy noise the regression can fail where steps from a constant succeed.
        flat = replace(blank, intercept=float(_inverse(blank.g, np.array([self.table.mean]))[0]))
        return self._refined(min(fitted, flat, key=self.error))

    @np.errstate(all="ignore")
    def extend(self, formulas: Sequence[Tir], table: Table) -> list[Tir]:
        """Refits to a larger table in one pass, which is exact for the linear regressions.

        For the others it is one Gauss-Newton step, from a start that is already close.
        """
        if not self.refine:
            formulas = [from_structure(to_structure(formula)) for formula in formulas]
        systems = [_core.NormalEquations(len(formula.p + formula.q)) for formula in formulas]
        regression = self.linearised if self.refine else self._rearranged
        for rows, columns in _blocks(formulas, table):
            block = table.take(rows)
            for formula, system in zip(formulas, systems, strict=True):
                system.add(*regression(formula, columns, block))
        return [self._moved(f, s.solve()) for f, s in zip(formulas, systems, strict=True)]

    def error(self, formula: Tir) -> float:
        return self.table.squared_error(combine(formula, self.columns, len(self.table.y)))

    def mean_denominator(self, formula: Tir) -> float:
        q = zip(to_structure(formula)[2], formula.q, strict=True)
        return 1 + sum(term.weight * self.origins[shape] for shape, term in q)

    def linearised(self, formula: Tir, columns: Columns, table: Table) -> Regression:
        rows = len(table.y)
        ratio = weighted_sum(formula.intercept, formula.p, columns, rows)
        if not formula.q and formula.g == "id":
            return Regression(self._design(formula, columns, ratio), table.y - ratio, table.weights)
        denominator = weighted_sum(1.0, formula.q, columns, rows)
        ratio /= denominator
        value = OUTER_FUNCTIONS[formula.g](ratio)
        slope = SLOPES[formula.g](ratio, value) / denominator
        target = (table.y - value) / slope
        weights = slope**2 if table.weights is None else slope**2 * table.weights
        if (lost := ~np.isfinite(target * weights)).any():
            ratio[lost] = target[lost] = weights[lost] = 0
        return Regression(self._design(formula, columns, ratio), target, weights)

    def _rearranged(self, formula: Tir, columns: Columns, table: Table) -> Regression:
        z = _inverse(formula.g, table.y)
        return Regression(self._design(formula, columns, z), z, table.weights)

    def _design(self, formula: Tir, columns: Columns, ratio: Floats) -> Floats:
        _, p, q = to_structure(formula)
        A = np.empty((len(ratio), len(p + q)), order="F")
        for j, shape in enumerate(p):
            A[:, j] = columns[shape]
        for j, shape in enumerate(q, len(p)):
            A[:, j] = ratio * (self.origins[shape] - columns[shape])
        return A

    def _moved(self, formula: Tir, step: Floats) -> Tir:
        count, listed = len(formula.p), shapes(formula)
        origins = [self.origins[shape] for shape in listed[count:]]
        # A denominator that needs no constant is reached as a limit, by large weights.
        constant = 1 - (step[count:-1] * origins).sum() or EPSILON
        weights = (
            [t.weight for t in formula.p + formula.q] + [formula.intercept] + step
        ) / constant
        if not np.isfinite(weights).all():
            return formula
        terms = tuple(map(make_term, listed, weights.tolist()))
        return Tir(terms[:count], terms[count:], formula.g, float(weights[-1]))

    def _refined(self, formula: Tir) -> Tir:
        error, exact = self.error(formula), self.table.exact_error * self.table.variation
        clearance = self._clearance(formula)
        least = min(clearance / 2, CLEARANCE) if clearance > 0 else -np.inf
        for _ in range(MOST_STEPS):
            step = _solve(self.linearised(formula, self.columns, self.table))
            for length in STEP_LENGTHS:
                trial = self._moved(formula, length * step)
                gain = error - (trial_error := self.error(trial))
                if gain >= 0 and (trial_error < exact or not self._clearance(trial) < least):
                    formula, error = trial, trial_error
                    break
            else:
                break
            if gain <= SETTLED * error:
                break
        return formula

    def _clearance(self, formula: Tir) -> float:
        """The lowest that the denominator may get in the box, as a share of its mean."""
        mean = np.float64(self.mean_denominator(formula))
        lowest = (
            min(term.weight / mean * end for end in _core.term_bounds(shape, self.box))
            for shape, term in zip(to_structure(formula)[2], formula.q, strict=True)
        )
        return float(1 / mean + sum(lowest))


def relative_errors(formulas: Sequence[Tir], table: Table) -> list[float]:
    """1 − R² of each formula's own predictions; infinite if any of them is not finite."""
    totals = np.zeros(len(formulas))
    for rows, columns in _blocks(formulas, table):
        count = len(table.y[rows])
        totals += [table.squared_error(combine(f, columns, count), rows) for f in formulas]
    return [table.relative_error(total) for total in totals.tolist()]


def _blocks(formulas: Sequence[Tir], table: Table) -> Iterator[tuple[slice, Columns]]:
    return ((rows, term_columns(formulas, table.X[rows])) for rows in row_blocks(len(table.y)))


def _inverse(g: str, y: Floats) -> Floats:
    if (z := _core.invert(CODES[g], y)) is None:
        raise ValueError(f"y has values that the outer function {g} cannot reach")
    return z


def _solve(regression: Regression) -> Floats:
    system = _core.NormalEquations(regression.A.shape[1])
    system.add(*regression)
    return system.solve()
