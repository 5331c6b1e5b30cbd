"""What a formula is charged for how it may behave on new rows."""

import math
from collections.abc import Callable

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.table import Table
from .._engine.description import pole_risk, wave_nats
from .._formula.compiling import compile_tree, evaluate
from .._formula.tree import Expression, contains, nodes
from .._programs import Constraints

PROOF_BOXES = 200
FARTHEST = 30  # half ranges of y; a formula that has no value there counts as so far
OUTLOOK = 1 / 3  # of the column's span


@quietly
def risk_nats(expression: Expression, table: Table) -> float:
    """For a pole between the rows, and for the choice of a wave's frequency."""
    tree, values = expression
    program, constants = compile_tree(tree, len(values)), np.array(values, float)
    is_finite = program.obeys(constants, Constraints(table.box), PROOF_BOXES)
    nats = 0.0 if is_finite else pole_risk(len(table.y))
    for node in nodes(tree):
        if node.kind in ("sin", "cos") and contains(node, "constant") and contains(node, "column"):
            angles = evaluate(Expression(node.children[0], values), table.X)
            nats += wave_nats(float(np.ptp(angles)) / (2 * math.pi))
    return nats


def outlook_nats(predict: Callable[[Floats], Floats], table: Table) -> float:
    """For a curve that leaves y's range a little beyond the rows."""
    y, (low, high) = table.y, table.box.T
    values = predict(np.linspace(high, high + (high - low) * OUTLOOK, 20))
    excess = np.max([values.max() - y.max(), y.min() - values.min(), 0])
    return float(np.log1p(np.fmin(2 * excess / np.ptp(y), FARTHEST) ** 2))
