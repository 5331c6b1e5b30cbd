"""Every limit on a user's input stands here, with the checks of single values."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from .. import _core, _engines

ROWS = 100_000_000
FEATURES = 100_000
PAPER_FEATURES = 5_000  # the paper's random terms have half of all the variables
Y_MAGNITUDE = 1e280  # beyond it or its reciprocal, sums overflow or lose their digits
POPULATION = 100_000
GENERATIONS = 10_000_000
TERMS = _engines.MAX_TERMS
SIZE = 1_000_000_000
LEAST_SIZE = 8  # of a formula with a column, as of a*x
EXPONENT = _core.MAX_EXPONENT
FIT_COLUMNS = _core.MAX_COLUMNS
TEXT_LENGTH = 100_000
DEPTH = 50  # of a formula's tree
CONSTANTS = 1_000  # of a formula, where each label's value and each term of a `Model` counts
NONLINEAR_CONSTANTS = 100  # among them, where one with a value for each label counts once
DEFINITIONS = 20  # of the user's own functions
OPERANDS = _engines.MAX_OPERANDS  # of one: its arguments and its constants
DEFINITION_SIZE = 60  # nodes
PARTS = 5  # of a form
ARGUMENTS = 20  # of a part
OUTPUTS = 1_000
BASE_UNITS = _engines.MAX_BASE_UNITS
GROUPS = 5_000
BLOCK_VALUES = 50_000_000  # the groups, times the square of one group's constants
SEARCHED_GROUPS = 1_000
CATEGORIES = 100  # labels in one column
LEVELLED_LABELS = 30  # groups and labels together, with a tolerance
KEPT_ROWS = 20_000  # a formula remembers the weights of so many, and so many stand for more
JUDGED_ROWS = 1_000  # on which something is measured that more rows would hardly change
SKETCHED_ROWS = 400  # or points of a grid, that show a shape
COMPARED_ROWS = 100  # on which each of many formulas or labels is set beside the others
THREADS = 64
RUNS = 10_000
SEED = 2**128
FILE_BYTES = 256 * 2**20


def whole_number(name: str, value: object, low: int, high: int) -> int:
    allowed = f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}"
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(allowed)
    if not low <= int(value) <= high:
        raise ValueError(allowed)
    return int(value)


def real_number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    error: type[Exception] = TypeError
    if isinstance(value, float | Real) and not isinstance(value, bool):
        if math.isfinite(value) and low <= float(value) <= high:
            return float(value)
        error = ValueError
    span = f" from {low:g} to {high:g}" if math.isfinite(low) else ""
    raise error(f"{name} must be a finite number{span}, not {value!r:.60}")


def one_of(name: str, value: object, allowed: Collection[str]) -> str:
    if not (isinstance(value, str) and value in allowed):
        raise ValueError(f"unknown {name} {value!r}; allowed: {', '.join(allowed)}")
    return str(value)
