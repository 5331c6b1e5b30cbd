"""What a formula is charged for how it may behave on new rows."""

import math

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.table import TAIL, Table
from .._engine.description import pole_risk, reach_risk, wave_nats
from .._formula.compiling import compile_tree, evaluate
from .._formula.tree import Expression, indices, nodes
from .._programs import Constraints
from .gaussian import closeness

PROOF_BOXES = 200
MOST_HEADROOM = 10


def probes_in(wide_box: Floats, X: Floats, count: int) -> Floats:
    """Rows in which each column is at one end of the wide box, or as in some row of X."""
    ends = np.random.default_rng(0).integers(3, size=(count, X.shape[1]))
    probes: Floats = np.choose(ends, [*wide_box.T, X[np.arange(count) % len(X)]])
    return probes


def headroom(table: Table) -> float:
    """Where y spans decades, it grows by a ratio as far again as its upper tail is long."""
    if not table.spans_decades:
        return 1.0
    inner, largest = np.quantile(np.abs(table.y), [1 - TAIL, 1]).tolist()
    return float(min(largest / inner, MOST_HEADROOM))


@quietly
def risk_nats(expression: Expression, table: Table, probes: Floats, error: float) -> float:
    """For a pole between the rows, for straying just beyond them, and for a wave's frequency.

    `error` is 1 − R². A close fit is likely the law, and may stray.
    """
    tree, values = expression
    program, constants = compile_tree(tree, len(values)), np.array(values, float)
    nats = 0.0
    if not program.obeys(constants, Constraints(table.box), PROOF_BOXES):
        nats += pole_risk(len(table.y))
    farthest = np.abs(program.evaluate(probes, constants) - table.mean).max()
    reach = farthest / np.abs(table.y - table.mean).max() / headroom(table) if farthest else 0
    nats += reach_risk(2 * reach) * (1 - closeness(error))
    for node in nodes(tree):
        if node.kind in ("sin", "cos") and indices(node, "constant") and indices(node, "column"):
            angles = evaluate(Expression(node.children[0], values), table.X)
            nats += wave_nats(float(np.ptp(angles)) / (2 * math.pi))
    return nats
