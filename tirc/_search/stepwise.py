"""Forward selection among given terms, by least squares. A category's offsets enter together."""

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.origins import shifted
from .._expr.products import Call, Power, Product, Value
from .._fitting.residuals import unit_rows
from .._programs import orthonormalise

HOPELESS_STEPS = 8  # without a better model, after which a path that cannot take all terms ends
SWEEPS = 8  # by which several categories' offsets are taken off
CONSTANT_NATS = 1.5  # about what a slope costs in the score


class Factor(NamedTuple):
    """A column less an origin, or its logarithm, or its root."""

    column: int
    function: str = "id"
    origin: float = 0.0

    def values(self, X: Floats) -> Floats:
        x = X[:, self.column] - self.origin
        return np.log(x) if self.function == "log" else np.sqrt(x) if self.function == "sqrt" else x

    def power(self) -> Power:
        if self.function == "log":
            return Power(Call("log", [Product(powers=[Power(self.column)])]))
        exponent = Value(0.5 if self.function == "sqrt" else 1)
        return Power(shifted(self.column, self.origin) if self.origin else self.column, exponent)


Term = tuple[Factor, ...]  # their product; a category's column stands alone


class Model(NamedTuple):
    terms: tuple[Term, ...]
    nats: float  # roughly, of its residuals and constants
    price: float  # of choosing the terms

    @property
    def cost(self) -> float:
        return self.nats + self.price


def label_counts(data: Dataset) -> dict[int, int]:
    """Maps the column of each category that varies, and the groups', to its labels' count."""
    groups = data.schema.group_codes
    return data.varying_codes | ({} if groups is None else {groups: len(data.schema.groups)})


@quietly
def forward_path(
    data: Dataset,
    start: Model,
    pool: Sequence[Term],
    most_terms: int,
    has_intercept: bool,
    choices: int,
    most_values: float = math.inf,
) -> list[Model]:
    """Returns ever longer models. Each has the further term of the pool that gains most.

    The pool is drawn from so many `choices`, by which a term is priced.
    """
    design, path = _Design(data, start.terms, pool, has_intercept), list[Model]()
    rows, total = len(data.y), design.error
    # Where every column counts, none gains much until most are in.
    takes_all = len({*design.columns}) == len(design.columns) < min(most_terms, rows)
    while len(design.taken) < most_terms and (index := design.most_useful(most_values)) >= 0:
        if data.is_exact(design.error):
            break
        design.take(index)
        nats = rows / 2 * math.log(max(design.error, 1e-24 * total))
        nats += CONSTANT_NATS * design.spent * rows / (rows - design.spent)
        price = start.price + math.log(math.comb(choices, len(path) + 1))
        path.append(Model(tuple(design.terms[i] for i in design.taken), nats, price))
        is_hopeless = min(path, key=lambda model: model.cost) not in path[-HOPELESS_STEPS:]
        if is_hopeless and not takes_all:
            break
    return path


@quietly
def likeliest_pairs(
    data: Dataset, main: Model, pairs: list[Term], has_intercept: bool, count: int
) -> list[Term]:
    """Keeps the products that go best with the main model's residuals, by one matrix product."""
    if len(pairs) <= count:
        return pairs
    design = _Design(data, main.terms, [], has_intercept)
    rows = {term[0]: index for index, term in enumerate(main.terms)}
    centred = design.values[:-1] / design.roots
    centred -= centred.mean(axis=1, keepdims=True)
    squares = np.square(centred) * design.roots
    gains = np.square(centred * design.left[-1] * design.roots @ centred.T) / (squares @ squares.T)
    return heapq.nlargest(count, pairs, key=lambda pair: gains[rows[pair[0]], rows[pair[1]]])


class _Design:
    """What is left of each term, and in the last row of y, beside the terms that are taken."""

    def __init__(
        self, data: Dataset, given: Sequence[Term], pool: Sequence[Term], has_intercept: bool
    ) -> None:
        """Takes the `given` terms, and leaves those of the `pool` to be chosen."""
        self.terms = terms = [*given, *pool]
        self.taken, self.has_intercept = list[int](), has_intercept
        self.roots, coded = np.sqrt(data.row_weights), label_counts(data)
        self.columns = [tuple(factor.column for factor in term) for term in terms]
        firsts = [term[0].column for term in terms]
        self.counts = np.array([coded.get(column, 2) - 1 for column in firsts])
        self.labels = {i: data.codes(column) for i, column in enumerate(firsts) if column in coded}
        self.indicators = {  # weighted, and of unit length within each label
            index: self.roots / np.sqrt(np.bincount(codes, self.roots**2))[codes]
            for index, codes in self.labels.items()
        }
        each = (
            unit_rows(np.array([f.values(data.X) for f in term])).prod(axis=0) for term in terms
        )
        self.values = np.array([*each, data.y / data.unit]) * self.roots
        self.left = self._remainders()
        for index in range(len(given)):
            self.take(index)

    @property
    def error(self) -> float:
        return float(np.square(self.left[-1]).sum())

    @property
    def spent(self) -> int:
        return 1 + int(self.counts[self.taken].sum())

    def most_useful(self, most_values: float) -> int:
        """Returns the term that gains most beyond chance, or −1 if the rows can afford none."""
        terms, rows = self.left[:-1], len(self.roots)
        lengths = np.einsum("ij,ij->i", terms, terms)
        gains = np.einsum("ij,j->i", terms, self.left[-1]) ** 2 / lengths
        gains[lengths < 1e-16 * rows] = -np.inf
        for index in self.labels:
            gains[index] = np.square(self._offsets(index, self.left[-1:])).sum()
        gains -= self.counts * self.error / (rows - self.spent)
        columns = {self.columns[index] for index in self.taken}  # each has only one transform
        gains[[each in columns for each in self.columns]] = -np.inf
        gains[self.spent + self.counts >= min(rows - 1, most_values)] = -np.inf
        return int(gains.argmax()) if gains.max(initial=-np.inf) > -np.inf else -1

    def take(self, index: int) -> None:
        self.taken.append(index)
        if index in self.labels:
            self.left = self._remainders()
            return
        shares = np.einsum("ij,j->i", self.left, self.left[index])
        self.left -= np.outer(np.nan_to_num(shares / shares[index]), self.left[index])

    def _offsets(self, index: int, rows: Floats) -> Floats:
        """Returns the part of each row that one category's offsets explain."""
        codes, indicator = self.labels[index], self.indicators[index]
        cells = codes + (codes.max() + 1) * np.arange(len(rows))[:, None]
        return np.asarray(np.bincount(cells.ravel(), (rows * indicator).ravel())[cells] * indicator)

    def _remainders(self) -> Floats:
        left = self.values.copy()
        categories = [index for index in self.taken if index in self.labels]
        for index in categories * (SWEEPS if len(categories) > 1 else 1):
            left -= self._offsets(index, left)
        basis = [self.roots] if self.has_intercept else []
        basis += [left[index] for index in self.taken if index not in self.labels]
        orthonormalise(left := np.vstack([*basis, left]), len(basis))
        return left[len(basis) :]
