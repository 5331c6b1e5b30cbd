"""Training rows, and the sample of them that a search works on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, quietly

EPSILON = float(np.finfo(np.float64).eps)
EXACT = 1e-22  # of 1 − R²; normal equations seldom do better
TAIL = 0.05  # of the rows
ROUNDED = 0.5  # a column with fewer distinct values, as a share of its rows, counts as rounded
FINGERPRINT_ROWS = 2000  # by which columns that may be equal are found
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

    def reweighted(self, factors: Floats) -> "Table":
        return make_table(
            self.X, self.y, factors if self.weights is None else factors * self.weights
        )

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
    def decile_ratio(self) -> float:
        """Of |y|'s ninth decile to its first, or 1 if that is zero."""
        low, high = np.quantile(np.abs(self.y), [0.1, 0.9]).tolist()
        return float(high / low) if low else 1.0

    @property
    def spans_decades(self) -> bool:
        return self.decile_ratio > 100

    @cached_property
    def rounding(self) -> float:
        """The squared error that the rounding of y itself amounts to."""
        return self.squared_error(0.0) * EPSILON**2

    @cached_property
    def exact_error(self) -> float:
        """A value of 1 − R² below which only rounding is left."""
        return max(16 * self.rounding / self.variation if self.variation else 0, EXACT)

    @quietly
    def squared_error(self, predictions: Floats | float, rows: slice = slice(None)) -> float:
        squares = np.square(predictions / self.unit - self.y[rows] / self.unit)
        total = float((squares if self.weights is None else squares * self.weights[rows]).sum())
        return np.inf if np.isnan(total) else total

    def is_exact(self, squared_error: float) -> bool:
        return self.relative_error(squared_error) <= self.exact_error

    def relative_error(self, squared_error: float) -> float:
        """1 − R². Where y is constant, any miss counts as R² = 0."""
        return squared_error / self.variation if self.variation else float(squared_error > 0)


def make_table(X: Floats, y: Floats, weights: Floats | None) -> Table:
    """From weights of any positive scale."""
    if weights is None:
        return Table(X, y, None)
    weights = np.maximum(weights / weights.max(), np.finfo(float).tiny)
    return Table(X, y, None if weights.min() == 1 else weights)


def relative_view(table: Table) -> Table:
    """With weights that make errors relative to y, down to a floor for a y that crosses zero."""
    sizes = np.abs(table.y) / table.unit
    sizes += max(np.quantile(sizes[sizes > 0], TAIL), SMALLEST_SHARE)
    return table.reweighted(np.square(sizes.min() / sizes))


def draw_sample(table: Table, max_rows: int, rng: np.random.Generator) -> Table:
    """Up to `max_rows` shuffled rows. If that is all rows, their given order has no effect."""
    if len(table.y) > max_rows:
        return table.take(rng.choice(len(table.y), max_rows, replace=False))
    order = np.lexsort([table.y] if table.weights is None else [table.weights, table.y])
    rows_as_bytes = np.ascontiguousarray(table.X[order]).view(f"V{8 * table.X.shape[1]}")
    order = order[np.argsort(rows_as_bytes[:, 0], kind="stable")]
    return table.take(rng.permutation(order))


@quietly
def widened(box: Floats, X: Floats) -> Floats:
    """Where new rows may fall: each end moves out as far again as its tail of X is long.

    A column that keeps its sign keeps it, and nears zero by a ratio rather than by a step. In
    rounded numbers, though, a rare value next to zero suggests that zero may come too.
    """
    inner = np.quantile(X, [TAIL, 1 - TAIL], axis=0).T
    # Rows that tie at an end, as on a grid, leave no tail; only a column of two values has none.
    is_binary = ((box[:, 0] == X) | (box[:, 1] == X)).all(axis=0)[:, None]
    is_tied = (inner == box) & ~is_binary
    inner = np.where(is_tied, box + TAIL * (box[:, ::-1] - box), inner)
    by_step = box + (box - inner)
    towards_zero = np.where(box == 0, 0, box * (box / inner))
    for column in np.flatnonzero((by_step * box <= 0).any(axis=1) & (box[:, 0] * box[:, 1] > 0)):
        towards_zero[column] *= not _may_round_to_zero(X[:, column])
    towards_zero = np.where(is_tied & (by_step * box <= 0), box, towards_zero)
    return np.ascontiguousarray(np.where(box * [1, -1] >= 0, towards_zero, by_step))


def _may_round_to_zero(column: Floats) -> bool:
    """If values repeat, and the least of them is no farther from zero than from the next few."""
    sizes = np.unique(np.abs(column))
    return len(sizes) < ROUNDED * len(column) and 2 * sizes[0] <= sizes[:5][-1]


def distinct_columns(table: Table, sample: Table) -> dict[int, int]:
    """Maps each column that varies to the first column that equals it."""
    stand_ins: dict[int, int] = {}
    alike: dict[int, list[int]] = {}
    rows = np.ascontiguousarray(sample.X[:FINGERPRINT_ROWS].T) + 0.0
    for column in np.flatnonzero(table.box[:, 0] < table.box[:, 1]).tolist():
        earlier = alike.setdefault(hash(rows[column].tobytes()), [])
        equal = (i for i in earlier if np.array_equal(table.X[:, i], table.X[:, column]))
        stand_ins[column] = next(equal, column)
        if stand_ins[column] == column:
            earlier.append(column)
    return stand_ins
