"""A `Dataset` holds the rows that have been read, and its `Schema` says what the columns mean.

From them a search gets its sample, its distinct columns and the box where new rows may fall.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import limits
from .arrays import TINY, Floats, quietly
from .labels import Category, Codes, Label, added_names, free_name
from .units import Units

EPSILON = float(np.finfo(np.float64).eps)
EXACT = 1e-22  # of 1 − R²; normal equations seldom do better
DECADES = 1000  # the ratio of |y|'s ninth decile to its first that calls for relative errors
TAIL = 0.05  # of the rows
ROUNDED = 0.5  # a column with fewer distinct values, as a share of its rows, counts as rounded
SMALLEST_SHARE = 1e-70  # of the largest y, for which a relative error can be asked


class Schema(NamedTuple):
    """Says what the columns of a formula and of a dataset stand for."""

    names: tuple[str, ...] = ()  # of the user's columns
    units: Units | None = None
    categories: tuple[Category, ...] = ()  # the groups, if there are any, are the last
    group_column: str | None = None  # if the groups were given by its name
    is_named: bool = True  # or else the names are only placeholders, for a model built by hand

    @property
    def columns(self) -> tuple[str, ...]:
        """Lists the user's names, and then those of the columns that the categories add."""
        return self.names + (added_names(self.categories, self.names) if self.categories else ())

    @property
    def added_columns(self) -> list[tuple[Category, range]]:
        """Pairs each category with the indices of its own columns."""
        ends = accumulate((category.width for category in self.categories), initial=len(self.names))
        return [*zip(self.categories, starmap(range, pairwise(ends)), strict=True)]

    @property
    def coded(self) -> dict[int, Category]:
        """Maps each column that holds a category's codes to that category."""
        return {added.start: each for each, added in self.added_columns if each.is_coded}

    @property
    def pairs(self) -> list[tuple[int, ...]]:
        """Lists the two columns of each pair of categories."""
        return [each.sources for each in self.categories if len(each.sources) > 1]

    @property
    def groups(self) -> tuple[Label, ...]:
        """Returns the groups' labels, which are empty without groups."""
        has_groups = self.categories and not self.categories[-1].sources
        return self.categories[-1].labels if has_groups else ()

    @property
    def group_codes(self) -> int | None:
        """Returns the index of the column that holds the groups' codes, which is the last."""
        return self.added_columns[-1][1].start if self.groups else None

    def with_groups(self, labels: tuple[Label, ...], column: str | None) -> "Schema":
        """Returns the schema with these groups in place of its own; without labels, with none."""
        kept = [category for category in self.categories if category.sources]
        name = column or free_name("group", self.names)
        groups = [Category(name, (), labels, True)] if labels else []
        return self._replace(categories=(*kept, *groups), group_column=column)

    def sources(self, columns: Collection[int]) -> frozenset[int]:
        """Returns the user's columns from which these columns come."""
        found = (c.sources for c, added in self.added_columns if any(i in added for i in columns))
        return frozenset(i for i in columns if i < len(self.names)).union(*found)

    def showing(self, columns: Collection[int]) -> "Schema":
        """Returns the schema with the labels hidden that none of these columns stands for."""
        shown = (
            category.showing({i - added.start for i in columns if i in added})
            for category, added in self.added_columns
        )
        return self._replace(categories=(*shown,))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Holds finite rows.

    Weights are positive and at most 1, or None where all are equal. Among new rows, one with a
    label that the fit did not see has NaN in that category's columns.
    """

    X: Floats
    y: Floats
    weights: Floats | None = None
    sigma: float = 1.0  # the user's own weights are `weights` over its square
    is_absolute: bool = False  # `sigma` is the noise of a row with weight 1, and not just a scale
    sizes: Floats | None = None  # each row's exposure or trials, by which y has been divided
    schema: Schema = field(default_factory=Schema)
    given: Mapping[str, Any] = field(default_factory=dict)  # the user's per-row options
    totals: int | None = None  # the user's row that holds the others' totals, and is left out

    @classmethod
    def of_new_rows(cls, X: Floats) -> "Dataset":
        """Makes a dataset of rows whose y is not known."""
        return cls(X, np.broadcast_to(np.nan, len(X)))

    def take(self, rows: slice | NDArray[Any]) -> "Dataset":
        """Returns a dataset of these rows. It does not keep the `given` options."""
        weights = None if self.weights is None else self.weights[rows]
        sizes = None if self.sizes is None else self.sizes[rows]
        X, y = self.X[rows], self.y[rows]
        return Dataset(X, y, weights, self.sigma, self.is_absolute, sizes, self.schema)

    def reweighted(self, factors: Floats) -> "Dataset":
        """Returns the dataset with each weight multiplied by a positive factor."""
        weights = factors if self.weights is None else factors * self.weights
        largest = float(weights.max())
        weights = np.maximum(weights / largest, TINY)
        sigma = self.sigma / largest**0.5
        return replace(self, weights=None if weights.min() == 1 else weights, sigma=sigma)

    def with_deviations(self, deviations: Floats) -> "Dataset":
        """Returns the dataset with each row's noise multiplied by a positive factor."""
        least = float(deviations.min())
        return replace(self, sigma=self.sigma * least).reweighted(np.square(least / deviations))

    def thinned(self, most_rows: int) -> "Dataset":
        """Returns up to so many rows. They are random, as a wave could alias with even steps."""
        if len(self.y) <= most_rows:
            return self
        rows = np.random.default_rng(0).choice(len(self.y), most_rows, replace=False, shuffle=False)
        return self.take(np.sort(rows))

    def codes(self, column: int | None) -> Codes:
        """Returns the number of each row's label in a column of codes. Without one, all are 0."""
        if column is None:
            return np.zeros(len(self.y), np.intp)
        return self.X[:, column].astype(np.intp)

    @property
    def group_codes(self) -> Codes:
        """Returns the index of each row's group, which is 0 without groups."""
        return self.codes(self.schema.group_codes)

    @property
    def features(self) -> int:
        """Counts the columns, without that of the groups."""
        return len(self.X.T) - bool(self.schema.groups)

    @property
    def varying_columns(self) -> list[int]:
        """Lists the columns that have several values, without that of the groups."""
        return [i for i, (low, high) in enumerate(self.box[: self.features].tolist()) if low < high]

    @property
    def varying_codes(self) -> dict[int, int]:
        """Maps each column of codes that has several values to its number of labels."""
        varying = self.varying_columns
        return {i: len(each.labels) for i, each in self.schema.coded.items() if i in varying}

    def split(self, column: int | None) -> list["Dataset"]:
        """Returns the rows of each label in a column of codes, up to the last that has any."""
        order = np.argsort(codes := self.codes(column), kind="stable")
        return [*map(self.take, np.split(order, np.cumsum(np.bincount(codes))[:-1]))]

    @cached_property
    def root_weights(self) -> Floats | None:
        return None if self.weights is None else np.sqrt(self.weights)

    @property
    def row_weights(self) -> Floats:
        """Returns each row's weight, also where all are equal."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def _total_weight(self) -> float:
        return len(self.y) if self.weights is None else float(self.weights.sum())

    @property
    def row_sizes(self) -> Floats:
        """Returns each row's exposure or trials, which is 1 where none were given."""
        return np.ones(len(self.y)) if self.sizes is None else self.sizes

    @property
    def deviations(self) -> Floats | float:
        """Returns each row's error bar, which is only relative unless `is_absolute`."""
        return self.sigma if self.root_weights is None else self.sigma / self.root_weights

    @cached_property
    def fingerprint(self) -> str:
        """Hashes y and the weights, whatever the order of the rows.

        Weights count to seven digits, as they are ratios.
        """
        keys = (self.y + 0.0).view(np.uint64)  # adding 0 turns −0 into 0
        if self.weights is not None:
            bits = self.weights.astype(np.float32).view(np.uint32)
            keys += bits.astype(np.uint64) << np.uint64(7)
        digest = f"{int(_hashed(keys).sum()):016x}"
        return f"{digest} {self.sigma:.6g}" if self.is_absolute else digest

    @cached_property
    def box(self) -> Floats:
        """Returns the lowest and the highest value of each column."""
        return np.array([self.X.min(axis=0), self.X.max(axis=0)]).T.copy()

    @cached_property
    def unit(self) -> float:
        """Returns a power of two near y's magnitude.

        Errors are in this unit, so that no square overflows.
        """
        return math.ldexp(0.5, math.frexp(np.abs(self.y).max())[1])

    @cached_property
    def mean(self) -> float:
        """Returns the weighted mean of y."""
        first = self.y[0] / self.unit  # so that a constant y is its own mean, to the last bit
        shifts = self.y / self.unit - first
        total = (shifts if self.weights is None else shifts * self.weights).sum()
        return float((first + total / self._total_weight) * self.unit)

    @cached_property
    def variation(self) -> float:
        """Returns the total sum of squares, which is the squared error of the mean."""
        return self.squared_error(self.mean)

    @cached_property
    def spans_decades(self) -> bool:
        """Tells whether |y|'s ninth decile is far above its first, which is not zero."""
        low, high = np.quantile(np.abs(self.y), [0.1, 0.9]).tolist()
        return bool(low and high / low > DECADES)

    @cached_property
    def rounding(self) -> float:
        """Returns the squared error that the rounding of y itself amounts to."""
        return self.squared_error(0.0) * EPSILON**2

    @cached_property
    def exact_error(self) -> float:
        """Returns the value of 1 − R² below which only rounding is left."""
        return max(16 * self.rounding / self.variation if self.variation else 0, EXACT)

    @quietly
    def squared_error(self, predictions: Floats | float) -> float:
        """Returns the weighted sum of the squared residuals, in the data's `unit`."""
        return self.total(np.square(predictions / self.unit - self.y / self.unit))

    def total(self, losses: Floats) -> float:
        """Sums the rows' losses by their weights. The sum is infinite if one has no value."""
        found = float((losses if self.weights is None else losses * self.weights).sum())
        return max(found, 0.0) if math.isfinite(found) else math.inf

    def rmse(self, squared_error: float) -> float:
        """Converts a squared error to the root of its weighted mean, in y's units."""
        return math.sqrt(squared_error / self._total_weight) * self.unit

    def residuals(self, predictions: Floats) -> Floats:
        """Returns the weighted residuals, in the data's `unit`."""
        residuals = self.y / self.unit - predictions / self.unit
        return residuals if self.root_weights is None else residuals * self.root_weights

    def chi_squared(self, squared_error: float) -> float:
        """Converts a squared error to y's units, under the user's own weights."""
        root = squared_error**0.5 * self.unit / self.sigma
        return min(root * root, 1e300)

    def is_exact(self, squared_error: float) -> bool:
        """Tells whether a squared error is no more than rounding explains."""
        return self.relative_error(squared_error) <= self.exact_error

    def relative_error(self, squared_error: float) -> float:
        """Converts a squared error to 1 − R². Where y is constant, any miss counts as R² = 0."""
        return squared_error / self.variation if self.variation else float(squared_error > 0)


def relative_view(data: Dataset) -> Dataset:
    """Reweights the rows so that errors are relative to y.

    A floor under |y| keeps the weights finite where y crosses zero.
    """
    sizes = np.abs(data.y) / data.unit
    sizes += max(np.quantile(sizes[sizes > 0], TAIL), SMALLEST_SHARE)
    return replace(data.with_deviations(sizes), is_absolute=False)


def draw_sample(
    data: Dataset, max_rows: int, rng: np.random.Generator, columns: Sequence[int] | None = None
) -> Dataset:
    """Draws up to `max_rows` shuffled rows. If that is all, their given order has no effect."""
    if len(data.y) > max_rows:
        return data.take(rng.choice(len(data.y), max_rows, replace=False))
    return data.take(rng.permutation(canonical_order(data, columns)))


def canonical_order(data: Dataset, columns: Sequence[int] | None = None) -> NDArray[np.intp]:
    """Returns an order of the rows that follows from their content alone.

    It compares the `columns` in the order given.
    """
    keys = (data.group_codes, data.weights, data.y)
    order = np.lexsort([key for key in keys if key is not None])
    X = data.X[order] if columns is None else data.X[order[:, None], columns]
    rows_as_bytes = np.ascontiguousarray(X).view(f"V{8 * X.shape[1]}")
    return order[np.argsort(rows_as_bytes[:, 0], kind="stable")]


def canonical_columns(data: Dataset) -> list[int]:
    """Orders the columns by a hash of how their ranks go with y's.

    So the order is the same whatever their names, positions and units.
    """
    rows = data.thinned(limits.KEPT_ROWS)
    ranks = np.unique(rows.y, return_inverse=True)[1].astype(np.uint64)

    def key(column: int) -> int:
        own_ranks = np.unique(rows.X[:, column], return_inverse=True)[1].astype(np.uint64)
        return int(_hashed(_hashed(own_ranks + np.uint64(1)) + ranks).sum())

    return sorted(range(data.features), key=key)


def _hashed(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scrambles each key by shifts and multiplications, as SplitMix64 does."""
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        keys = (keys ^ keys >> np.uint64(30)) * np.uint64(factor)
    return keys


def is_binary(box: Floats, X: Floats) -> NDArray[np.bool_]:
    """Tells for each column whether it takes no values but its two ends."""
    return np.asarray(((box[:, 0] == X) | (box[:, 1] == X)).all(axis=0))


@quietly
def widened(box: Floats, X: Floats) -> Floats:
    """Returns the box where new rows may fall: each end moves out by the length of its tail.

    A column that keeps its sign keeps it, and nears zero by a ratio rather than by a step. In
    rounded numbers, though, a rare value next to zero suggests that zero may come too.
    """
    inner = np.quantile(X, [TAIL, 1 - TAIL], axis=0).T
    # Rows that tie at an end, as on a grid, leave no tail; only a column of two values has none.
    is_tied = (inner == box) & ~is_binary(box, X)[:, None]
    inner = np.where(is_tied, box + TAIL * (box[:, ::-1] - box), inner)
    by_step = box + (box - inner)
    towards_zero = np.where(box == 0, 0, box * (box / inner))
    for column in np.flatnonzero((by_step * box <= 0).any(axis=1) & (box[:, 0] * box[:, 1] > 0)):
        towards_zero[column] *= not _may_round_to_zero(X[:, column])
    towards_zero = np.where(is_tied & (by_step * box <= 0), box, towards_zero)
    return np.ascontiguousarray(np.where(box * [1, -1] >= 0, towards_zero, by_step))


def _may_round_to_zero(column: Floats) -> bool:
    """Tells whether values repeat, and the least is as near to zero as to the next few."""
    sizes = np.unique(np.abs(column))
    return len(sizes) < ROUNDED * len(column) and 2 * sizes[0] <= sizes[:5][-1]


def distinct_columns(data: Dataset, sample: Dataset) -> dict[int, int]:
    """Maps each column that varies to the first column that equals it."""
    firsts: dict[int, int] = {}
    alike: dict[int, list[int]] = {}
    rows = np.ascontiguousarray(sample.X[: limits.JUDGED_ROWS].T) + 0.0
    for column in data.varying_columns:
        earlier = alike.setdefault(hash(rows[column].tobytes()), [])
        equal = (i for i in earlier if np.array_equal(data.X[:, i], data.X[:, column]))
        firsts[column] = next(equal, column)
        if firsts[column] == column:
            earlier.append(column)
    return firsts
