"""Random starting values for a formula's constants, at the scales that its data suggests.

Each part of the tree is asked for a size, from the top down. A function wants an argument near
1, a term wants the size of the terms beside it, and the last factor of a product makes up what
the others leave. So the draws suit any units.
"""

import math

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.definitions import expanded
from .._expr.evaluation import evaluate
from .._expr.tree import (
    Expression,
    Node,
    column,
    constant,
    contains,
    indices,
    substituted,
    tables,
    with_leaves,
)

POSITIVE_SHARE = 0.4  # of the draws; scientists write their signs out
PEAKS = 5  # of the periodogram, which serve as frequencies
MOST_CELLS = 2**20  # of the grid on which it is computed
PADDING = 4  # so that a peak is located to a fraction of its width


def draw_starts(
    expression: Expression, data: Dataset, count: int, rng: np.random.Generator
) -> Floats:
    """Returns a row of random constants for each draw. All labels of a table get one value."""
    alike = {node: indices(node, "constant") for node in tables(expression.tree)}
    firsts = {node: constant(own[0]) if own else node.children[1] for node, own in alike.items()}
    tree = substituted(expression.tree, firsts) if firsts else expression.tree
    expression = expression._replace(tree=expanded(tree))
    draws = _Draws(expression, data, count, rng)
    with np.errstate(all="ignore"):
        draws.aim(expression.tree, data.y[draws.rows])
    starts = np.ascontiguousarray(draws.here[:, : draws.constant_count])
    for own in alike.values():
        starts[:, own] = starts[:, own[:1]]
    starts[:2] = [[0], [1]]  # with which many formulas are a constant, and so fit as the mean does
    return starts


class _Draws:
    """Draws the constants of one tree, for all draws at once.

    Each draw looks at two random rows, `here` and `there`, which also hold its constants.
    """

    def __init__(
        self, expression: Expression, data: Dataset, count: int, rng: np.random.Generator
    ) -> None:
        self.rng, self.count, self.data = rng, count, data
        self.constant_count = len(expression.values)
        self.undrawn = set(range(self.constant_count))
        used = indices(expression.tree, "column")
        self.columns = {index: column(self.constant_count + i) for i, index in enumerate(used)}
        self.rows, others = rng.integers(len(data.y), size=(2, count))
        ones, columns = np.ones((count, self.constant_count)), np.array(used, int)
        self.here = np.hstack([ones, data.X[self.rows[:, None], columns]])
        self.there = np.hstack([ones, data.X[others[:, None], columns]])
        self.all_positive = rng.random(count) < POSITIVE_SHARE

    def _assign(self, index: int, values: Floats) -> None:
        self.here[:, index] = self.there[:, index] = np.where(np.isfinite(values), values, 1)
        self.undrawn.discard(index)

    def aim(self, node: Node, wanted: Floats) -> None:
        """Draws the node's constants, so that its value is about `wanted`."""
        if not self._is_open(node):
            return
        match node.kind:
            case "constant":
                self._assign(node.index, np.where(self.all_positive, np.abs(wanted), wanted))
            case "negative":
                self.aim(node.children[0], -wanted)
            case "sum":
                self._aim_sum(node, wanted)
            case "product" | "quotient":
                self._aim_product(node, wanted)
            case "power":
                base, exponent = node.children
                self.aim(exponent, self._signed(0.2, 5))
                self.aim(base, np.abs(wanted) ** (1 / self._value(exponent, self.here)))
            case "sqrt":
                self.aim(node.children[0], wanted**2)
            case "abs":
                self.aim(node.children[0], wanted)
            case "sin" | "cos":
                self._aim_wave(node.children[0])
            case "min" | "max":
                self._aim_choice(node, wanted)
            case _:
                self.aim(node.children[0], self._signed(0.03, 30))

    def _aim_wave(self, angle: Node) -> None:
        """Draws the constants of an angle.

        Half of the draws are tuned to one of y's strongest frequencies, or for a square to half of
        one.
        """
        drawn = [index for index in indices(angle, "constant") if index in self.undrawn]
        # Starts are compared on a sample. Only the periodogram finds waves faster than that shows.
        self.aim(angle, self._sized(0.3, 2 * min(len(self.data.y), limits.JUDGED_ROWS)))
        if len(used := indices(angle, "column")) != 1:
            return
        x = self.columns[used[0]].index
        run = self.there[:, x] - self.here[:, x]
        wanted = self.rng.choice(strongest_frequencies(self.data, used[0]), self.count)
        wanted *= self.rng.choice([1, 1, 1, 0.5], self.count)

        def frequencies() -> Floats:
            rise = self._value(angle, self.there) - self._value(angle, self.here)
            return np.asarray(np.abs(rise / run))

        for index in drawn:
            before, values = frequencies(), self.here[:, index].copy()
            self._assign(index, 2 * values)
            power = np.rint(np.log2(frequencies() / before))
            is_tuned = (np.abs(power) == 1) & (np.arange(self.count) % 2 == 0)
            self._assign(index, values * np.where(is_tuned, (wanted / before) ** power, 1))

    def _aim_choice(self, node: Node, wanted: Floats) -> None:
        """Draws the two sides of a min or max so that they meet at a row."""
        first, second = sorted(node.children, key=self._freedom)
        self.aim(first, wanted * self._sized(0.3, 3))
        self.aim(second, self._value(first, self.there))

    def _aim_sum(self, node: Node, wanted: Floats) -> None:
        """Draws each term at the size that is wanted, or at the size of the terms before it."""
        known = [term for term in node.children if not self._is_open(term)]
        waiting = [term for term in node.children if self._is_open(term)]
        for term in sorted(waiting, key=lambda term: not contains(term, "column")):
            choices = [wanted * self._signed(0.3, 3)]
            if known:
                here = np.add.reduce([self._value(each, self.here) for each in known])
                there = np.add.reduce([self._value(each, self.there) for each in known])
                # -there puts a centre on a row, and what follows it a pole beyond one.
                choices += [-there, -there + (here - there) * 2, wanted - here]
                choices += [here * self._signed(0.03, 30), here * self._sized(0.03, 30)]
            self.aim(term, self._any_of(choices))
            known.append(term)

    def _aim_product(self, node: Node, wanted: Floats) -> None:
        """Draws the factors, of which the freest comes last and makes up what the others leave."""
        exponents = [1, -1] if node.kind == "quotient" else [1] * len(node.children)
        *first, (last, last_exponent) = sorted(
            zip(node.children, exponents, strict=True), key=lambda pair: self._freedom(pair[0])
        )
        here, there = np.ones((2, self.count))
        for factor, exponent in first:
            self.aim(factor, self._any_of([self._signed(0.1, 10), wanted**exponent]))
            here *= self._value(factor, self.here) ** exponent
            there *= self._value(factor, self.there) ** exponent
        # Far from zero, what matters of a factor is how much it changes.
        size = np.where((here != there) & (self.rng.random(self.count) < 0.3), here - there, here)
        self.aim(last, (wanted / size) ** last_exponent)

    def _freedom(self, node: Node) -> int:
        """Ranks how well the node can take any size: not at all, within its scale, or freely."""
        if not self._is_open(node):
            return 0
        if node.kind in ("product", "quotient", "negative"):
            return max(map(self._freedom, node.children))
        if node.kind in ("power", "sqrt", "abs"):
            return max(1, self._freedom(node.children[0]) - 1)
        if node.kind == "sum":
            return max(2, min(map(self._freedom, node.children)) - 1)
        return 5 if node.kind == "constant" else 1

    def _is_open(self, node: Node) -> bool:
        """Tells whether the node has a constant that is yet to be drawn."""
        if node.kind == "constant":
            return node.value in self.undrawn
        return any(map(self._is_open, node.children))

    def _value(self, node: Node, rows: Floats) -> Floats:
        """Evaluates the node for each draw, on that draw's row and with its constants."""
        if node.kind in ("constant", "column"):
            return rows[:, self._in_draws(node).index].copy()
        return evaluate(Expression(with_leaves(node, self._in_draws), ()), rows)

    def _in_draws(self, leaf: Node) -> Node:
        """Returns the column of `here` and `there` that holds a constant or a column."""
        if leaf.kind == "constant":
            return column(leaf.index)
        return self.columns[leaf.index] if leaf.kind == "column" else leaf

    def _sized(self, low: float, high: float) -> Floats:
        """Draws positive numbers whose logarithms are uniform."""
        return np.exp(self.rng.uniform(math.log(low), math.log(high), self.count))

    def _signed(self, low: float, high: float) -> Floats:
        signs: Floats = 2.0 * self.rng.integers(2, size=self.count) - 1
        return self._sized(low, high) * signs

    def _any_of(self, choices: list[Floats]) -> Floats:
        """Picks one of the choices at random for each draw."""
        picks = self.rng.integers(len(choices), size=self.count)
        return np.asarray(np.array(choices)[picks, np.arange(self.count)])


@quietly
def strongest_frequencies(data: Dataset, column: int) -> Floats:
    """Returns the angular frequencies of the highest peaks in y's periodogram along a column.

    The rows need not be evenly spaced, since they are gathered on a fine grid.
    """
    low, high = data.box[column]
    if not 0 < high - low < np.inf:
        return np.ones(1)
    position = (data.X[:, column] - low) / (high - low)
    y = data.y / data.unit
    centred = position - position.mean()
    signal = y - y.mean() - centred * (centred @ y) / (centred @ centred)
    cells = min(PADDING * len(y), MOST_CELLS)
    grid = np.bincount(np.rint(position * cells).astype(np.intp), signal)
    power = np.abs(np.fft.rfft(grid, PADDING * cells))[: PADDING * np.count_nonzero(grid) // 2 + 2]
    peaks = 1 + np.flatnonzero((power[1:-1] >= power[2:]) & (power[1:-1] > power[:-2]))
    highest = peaks[np.argsort(-power[peaks], kind="stable")[:PEAKS]] if len(peaks) else np.ones(1)
    return np.asarray(2 * np.pi * highest / PADDING / (high - low))
