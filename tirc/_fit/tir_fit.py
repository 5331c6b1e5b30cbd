"""Coefficients for the TIR form: the paper's regression, and from there the true optimum."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import _core
from .._data.arrays import Floats, row_blocks
from .._data.table import EPSILON, Table
from .._formula.functions import CODES
from .._formula.tir import Columns, Factors, Term, Tir, from_structure, term_columns
from .driver import Fit, Solver

STEPS = 30
SHORTEST_STEP = 1e-3  # squared standard errors; a shorter step is not worth a pass


class TirFit(NamedTuple):
    tir: Tir
    fit: Fit


def regressed(tirs: Sequence[Tir], table: Table) -> list[Tir]:
    """The paper's fit, which holds the denominator's constant at 1. It takes one pass."""
    systems = [_core.RationalRegression(len(t.p), len(t.q), CODES[t.g]) for t in tirs]
    for rows in row_blocks(len(table.y)):
        block = table.take(rows)
        columns = term_columns((shape for tir in tirs for shape in tir.shapes), block.X)
        for tir, system in zip(tirs, systems, strict=True):
            system.add(_design(tir, columns, len(block.y)), block.y, block.weights)
    return [
        tir.with_coefficients(np.nan_to_num(system.solve())) if tir.shapes else _flat(tir, table)
        for tir, system in zip(tirs, systems, strict=True)
    ]


class TirFitter:
    """Fits TIR forms to their true error, on a table small enough for their columns to be kept.

    A denominator that starts clear of zero on one of the `boxes` stays so on the first of them.
    """

    def __init__(self, table: Table, boxes: Sequence[Floats]) -> None:
        self.table, self.boxes = table, boxes
        self.columns: Columns = {}

    def fit(self, tir: Tir, from_own: bool = False) -> TirFit:
        """With `from_own`, the form's present coefficients are among the starts."""
        blank = replace(from_structure(tir.structure), intercept=tir.intercept and 0.0)
        if not tir.q and tir.g == "id":
            return self.polish(blank if tir.p else _flat(blank, self.table))
        origins = self.origins(blank)
        solver = Solver(blank.expression(origins), self.table)
        # Under heavy noise the regression can fail where steps from a constant succeed.
        starts = [self._centred_regression(blank, origins), _flat(blank, self.table).coefficients]
        starts.sort(key=lambda start: solver.measure(start).error)
        if from_own:
            with np.errstate(all="ignore"):
                starts[1] = tuple(np.divide(tir.coefficients, self.mean_denominator(tir)).tolist())
        fits = (self._refined(solver, start, bool(tir.q)) for start in starts[: 1 + from_own])
        best = min(fits, key=lambda fit: fit.error)
        return measured(_uncentred(blank, best.expression.values, origins), self.table)

    def polish(self, tir: Tir, table: Table | None = None) -> TirFit:
        """Steps from the form's own coefficients, on this table or on a larger one."""
        solver = Solver(tir.expression(), table or self.table)
        fit = self._refined(solver, tir.coefficients, bool(tir.q))
        return TirFit(tir.with_coefficients(fit.expression.values), fit)

    def origins(self, tir: Tir) -> list[float]:
        """The means of q's terms."""
        self.load(tir)
        with np.errstate(all="ignore"):
            return [
                float(np.average(self.columns[shape], weights=self.table.weights))
                for shape in tir.structure[2]
            ]

    def mean_denominator(self, tir: Tir) -> float:
        weights = [term.weight for term in tir.q]
        return float(tir.q_constant + np.multiply(weights, self.origins(tir)).sum())

    def load(self, tir: Tir) -> None:
        missing = (shape for shape in tir.shapes if shape not in self.columns)
        self.columns |= term_columns(missing, self.table.X)

    def _refined(self, solver: Solver, start: tuple[float, ...], has_poles: bool) -> Fit:
        guard = solver.pole_guard(start, *self.boxes) if has_poles else None
        return solver.refine(start, STEPS, SHORTEST_STEP / len(solver.table.y), guard)

    def _centred_regression(self, tir: Tir, origins: Sequence[float]) -> tuple[float, ...]:
        """Holds the denominator's mean at 1, so that shrinking all of it gains nothing."""
        terms = _design(tir, self.columns, len(self.table.y))
        with np.errstate(all="ignore"):
            terms[:, len(tir.p) :] -= origins
        system, view = _core.RationalRegression(len(tir.p), len(tir.q), CODES[tir.g]), self.table
        if tir.g == "exp":
            # An error in log y counts as y times itself, and a y that is lost in noise not at all.
            is_clear = view.y > max(-view.y.min(), 0)
            y = np.where(is_clear, view.y, view.unit)
            view = replace(view, y=y).reweighted(np.square(is_clear * y / view.unit) + 1e-300)
        system.add(terms, view.y, view.weights)
        return tuple(system.solve().tolist())


def measured(tir: Tir, table: Table) -> TirFit:
    expression = tir.expression()
    return TirFit(tir, Solver(expression, table).measure(expression.values))


def with_sorted_terms(tir: Tir) -> Tir:
    """In reading order."""

    def place(term: Term) -> tuple[int, Factors, str]:
        return len(term._shape[1]), term._shape[1], term.function

    return replace(tir, p=tuple(sorted(tir.p, key=place)), q=tuple(sorted(tir.q, key=place)))


def tidied(tir: Tir) -> Tir:
    """Without the terms that the fit gave no weight, and with the rest in reading order."""
    p, q = (tuple(term for term in side if term.weight) for side in (tir.p, tir.q))
    intercept = tir.intercept or (None if p or tir.intercept is None else 0.0)
    return with_sorted_terms(replace(tir, p=p, q=q, intercept=intercept))


def _design(tir: Tir, columns: Columns, rows: int) -> Floats:
    return np.array([columns[shape] for shape in tir.shapes]).reshape(-1, rows).T


def _flat(blank: Tir, table: Table) -> Tir:
    level = _core.invert(CODES[blank.g], [table.mean])
    return blank.with_coefficients([0] * len(blank.shapes) + [0 if level is None else level[0]])


def _uncentred(blank: Tir, values: Sequence[float], origins: Sequence[float]) -> Tir:
    with np.errstate(all="ignore"):
        # A denominator that needs no constant is reached as a limit, by large weights.
        constant = 1 - np.multiply(values[len(blank.p) : -1], origins).sum() or EPSILON
        scaled = np.divide(values, constant)
    return blank.with_coefficients(scaled) if math.isfinite(scaled.sum()) else blank
