"""Training rows, and the sample of them that a search works on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats
from .inputs import read_vector, read_weights

EPSILON = float(np.finfo(np.float64).eps)
TAIL = 0.05  # of the rows
SMALLEST_SHARE = 1e-70  # of the largest y, for which a relative error can be asked


@dataclass(frozen=True, eq=False)
class Table:
    """Finite rows. Weights are positive and at most 1, or None where all are equal."""

    X: Floats
    y: Floats
    weights: Floats | None

    def take(self, rows: slice | NDArray[Any]) -> "Table":
        weights = None if self.weights is None else self.weights[rows]
        return Table(self.X[rows], self.y[rows], weights)

    def thinned(self, most_rows: int) -> "Table":
        """Up to so many rows, in no rhythm that a wave could share."""
        if len(self.y) <= most_rows:
            return self
        steps = np.arange(most_rows) * (np.sqrt(5) - 1) / 2 % 1
        return self.take(np.sort((steps * len(self.y)).astype(np.intp)))

    @cached_property
    def root_weights(self) -> Floats | None:
        return None if self.weights is None else np.sqrt(self.weights)

    @cached_property
    def box(self) -> Floats:
        """The lowest and the highest value of each column."""
        return np.column_stack([self.X.min(axis=0), self.X.max(axis=0)])

    @cached_property
    def unit(self) -> float:
        """A power of two near y's magnitude. Errors are in this unit, so no square overflows."""
        return float(np.ldexp(0.5, np.frexp(np.abs(self.y).max())[1]))

    @cached_property
    def mean(self) -> float:
        first = self.y[0] / self.unit  # so that a constant y is its own mean, to the last bit
        shift = np.average(self.y / self.unit - first, weights=self.weights)
        return float((first + shift) * self.unit)

    @cached_property
    def variation(self) -> float:
        """The squared error of the mean."""
        return self.squared_error(self.mean)

    @cached_property
    def rounding(self) -> float:
        """The squared error that the rounding of y itself amounts to."""
        return self.squared_error(0.0) * EPSILON**2

    @cached_property
    def exact_error(self) -> float:
        """A value of 1 − R² below which only rounding is left."""
        rounding = len(self.y) * (4 * EPSILON) ** 2 / self.variation if self.variation else 0
        return max(rounding, 1e-18)

    @np.errstate(all="ignore")
    def squared_error(self, predictions: Floats | float, rows: slice = slice(None)) -> float:
        squares = np.square(predictions / self.unit - self.y[rows] / self.unit)
        total = float((squares if self.weights is None else squares * self.weights[rows]).sum())
        return np.inf if np.isnan(total) else total

    def relative_error(self, squared_error: float) -> float:
        """1 − R². Where y is constant, any miss counts as R² = 0."""
        return squared_error / self.variation if self.variation else float(squared_error > 0)


def read_table(X: Floats, y: Any, sample_weight: Any) -> Table:
    if len(X) == 0:
        raise ValueError("X has no rows")
    table = Table(X, read_vector("y", y, len(X)), None)
    if (weights := read_weights(sample_weight, len(X))) is None:
        return table
    weights = weights / weights.max()
    if not weights.all():
        table, weights = table.take(weights > 0), weights[weights > 0]
    return table if weights.min() == 1 else Table(table.X, table.y, weights)


def relative_view(table: Table) -> Table:
    """With weights that make errors relative to y, down to a floor for a y that crosses zero."""
    sizes = np.abs(table.y) / table.unit
    sizes += max(np.quantile(sizes[sizes > 0], TAIL), SMALLEST_SHARE)
    weights = np.square(sizes.min() / sizes) * (1 if table.weights is None else table.weights)
    return Table(table.X, table.y, np.maximum(weights / weights.max(), SMALLEST_SHARE**2))


def draw_sample(table: Table, max_rows: int, rng: np.random.Generator) -> Table:
    """Up to `max_rows` shuffled rows. If that is all rows, their given order has no effect."""
    if len(table.y) > max_rows:
        return table.take(rng.choice(len(table.y), max_rows, replace=False))
    order = np.lexsort([table.y] if table.weights is None else [table.weights, table.y])
    rows_as_bytes = np.ascontiguousarray(table.X[order]).view(f"V{8 * table.X.shape[1]}")
    order = order[np.argsort(rows_as_bytes[:, 0], kind="stable")]
    return table.take(rng.permutation(order))


@np.errstate(all="ignore")
def widened(box: Floats, X: Floats) -> Floats:
    """Where new rows may fall: each end moves out as far again as its tail of X is long.

    A column that keeps its sign keeps it, and nears zero by a ratio rather than by a step. In
    whole numbers, though, a rare 1 suggests that 0 may come too.
    """
    inner = np.quantile(X, [TAIL, 1 - TAIL], axis=0).T
    by_step = box + (box - inner)
    by_ratio = np.where(box == 0, 0, box * (box / inner))
    counted = np.maximum(np.abs(box) / 20, by_step * np.sign(box)) * np.sign(box)
    towards_zero = np.where((X % 1 == 0).all(axis=0)[:, None], counted, by_ratio)
    return np.ascontiguousarray(np.where(box * [1, -1] >= 0, towards_zero, by_step))


def distinct_columns(table: Table, sample: Table) -> dict[int, int]:
    """Maps each column that varies to the first column that equals it."""
    stand_ins: dict[int, int] = {}
    alike: dict[int, list[int]] = {}
    for column in np.flatnonzero(table.box[:, 0] < table.box[:, 1]).tolist():
        earlier = alike.setdefault(hash((sample.X[:, column] + 0.0).tobytes()), [])
        equal = (i for i in earlier if np.array_equal(table.X[:, i], table.X[:, column]))
        stand_ins[column] = next(equal, column)
        if stand_ins[column] == column:
            earlier.append(column)
    return stand_ins
