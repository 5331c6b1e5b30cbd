"""What a formula does where there are no rows: beside them, and a little beyond."""

import math
import zlib
from collections.abc import Collection

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset, widened
from .._data.limits import COMPARED_ROWS, JUDGED_ROWS
from .._engine.description import pole_risk, wave_nats
from .._expr.evaluation import evaluate
from .._expr.tree import Expression, contains, indices, nodes
from .._fitting.fit import Fit
from .._fitting.proofs import holds
from .._fitting.solver import PROOF_BOXES
from .._programs import Constraints

OUTLOOK = 1 / 3  # of a column's span
FEWEST_PERIODS, ROWS_PER_PERIOD = 1.9, 8
DISGUISE_ROWS = 160  # on which a loose fit pays twice for a table or an indicator in disguise
# These are in ranges of y.
EXPLOSION = 10
UNDEFINED = 30  # a formula that has no value beside the rows counts as so far away
WILDEST = 1e100


class MadeUpRows:
    """Each column's values follow from that column alone, so the others' order has no effect."""

    def __init__(self, sample: Dataset) -> None:
        self.sample, rng = sample, np.random.default_rng(0)
        self.starts = rng.integers(len(sample.y), size=JUDGED_ROWS)
        self.low, self.high = sample.y.min(), sample.y.max()
        # Rows anywhere in the box where new ones may fall. All formulas share them, and a column is
        # filled in when the first one uses it.
        self._beside = self._blank(self.starts)
        self._moving: dict[int, bool] = {}
        self._beyond: dict[tuple[int, ...], Dataset] = {}

    def explosion_nats(self, fit: Fit) -> float:
        """Charges for the farthest that a formula leaves y's range beside the rows."""
        self._filled(fit.columns)
        excess = np.nan_to_num(self._excess(fit, self._beside), nan=UNDEFINED).max()
        return math.log1p((excess / EXPLOSION) ** 2)

    def outlook_nats(self, fit: Fit) -> float:
        """Charges a curve that leaves y's range a little beyond the rows."""
        excess = self._excess(fit, self.beyond(fit.columns)).max()
        return float(np.log1p(np.fmin(2 * excess, UNDEFINED) ** 2))

    def beyond(self, columns: Collection[int]) -> Dataset:
        """Returns rows with one column after another taken past its upper end."""
        if (key := (*columns,)) not in self._beyond:
            moved = self._filled(columns)
            rows = self._blank(np.tile(self.starts[:COMPARED_ROWS], max(len(moved), 1)), columns)
            for place, i in enumerate(moved):
                low, high = self.sample.box[i]
                own = slice(place * COMPARED_ROWS, (place + 1) * COMPARED_ROWS)
                rows.X[own, i] = high + (high - low) * np.linspace(0, OUTLOOK, COMPARED_ROWS)
            self._beyond[key] = rows
        return self._beyond[key]

    @quietly
    def _excess(self, fit: Fit, rows: Dataset) -> Floats:
        """Returns how far a formula leaves y's range, in such ranges; NaN where it has no value."""
        low, high, values = self.low, self.high, fit.predict(rows)
        gaps = np.maximum(values - high, low - values) / (high - low)
        return np.asarray(gaps.clip(0, WILDEST))

    def _filled(self, columns: Collection[int]) -> list[int]:
        """Fills in these columns beside the rows, and returns those that move.

        A column of codes, or of just two values, keeps to the values that it has.
        """
        for i in (i for i in columns if i not in self._moving):
            x = self.sample.X[:, i]
            levels, ranks = np.unique(x, return_inverse=True)
            beside = x[self.starts]
            if moves := len(levels) > 2 and i not in self.sample.schema.coded:
                rng = np.random.default_rng(zlib.crc32(ranks.tobytes()))
                low, high = widened(self.sample.box[[i]], x[:, None])[0]
                beside = low + (high - low) * rng.random(len(beside))
            self._beside.X[:, i], self._moving[i] = beside, moves
        return [i for i in columns if self._moving[i]]

    def _blank(self, starts: np.ndarray, columns: Collection[int] = ()) -> Dataset:
        """Returns some of the sample's rows, with only their groups and these columns."""
        sample, X = self.sample, np.zeros((len(starts), len(self.sample.X.T)), order="F")
        for i in (*columns, *range(sample.features, len(X.T))):
            X[:, i] = sample.X[starts, i]
        return Dataset.of_new_rows(X)


def is_bounded(expression: Expression, data: Dataset) -> bool:
    """Proves that a formula has no pole between the rows, nor a spike that is one in disguise."""
    reach = EXPLOSION**2 * np.abs(data.y).max()
    return holds(expression, Constraints(data.box, (-reach, reach)), PROOF_BOXES)


@quietly
def pole_and_wave_nats(expression: Expression, data: Dataset) -> float:
    """Charges for a pole between the rows, and for choosing a frequency or a jump's position."""
    tree, values = expression
    nats = 0.0 if holds(expression, Constraints(data.box), PROOF_BOXES) else pole_risk(len(data.y))
    nats += len({node for node in nodes(tree) if node.kind == "step"}) * math.log(len(data.y)) / 2
    for node in nodes(tree):
        if node.kind in ("sin", "cos") and contains(node, "constant") and contains(node, "column"):
            angles = evaluate(Expression(node.children[0], values), data.X)
            nats += wave_nats(float(np.ptp(angles)) / (2 * math.pi))
    return nats


@quietly
def untraced_wave_nats(expression: Expression, data: Dataset, rows: int) -> float:
    """Charges for a wave, unless the formula is a curve whose rows show it to repeat.

    With few distinct values to a period it is a table in disguise, and pays far more.
    """
    nats, is_curve = 0.0, len(indices(expression.tree, "column")) == 1
    for node in nodes(expression.tree):
        if node.kind in ("sin", "cos", "tan"):
            angles = evaluate(Expression(node.children[0], expression.values), data.X)
            periods = np.ptp(angles) / (2 * math.pi)
            lack = ROWS_PER_PERIOD * max(periods, 1) / len(np.unique(angles))
            if not (is_curve and periods > FEWEST_PERIODS and lack < 1):
                nats = max(nats, (1 + rows / DISGUISE_ROWS) * max(lack, 1) ** 2)
    return nats
