"""Known laws: drawing rows from them, and judging whether a formula is the law."""

import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import tirc

FUNCTIONS = ["sin", "cos", "tanh", "exp", "sqrt", "log", "arcsin", "arccos"]
MATHS = {name: getattr(np, name) for name in FUNCTIONS} | {"ln": np.log, "pi": np.pi}
FRESH_ROWS = 1000
SPARE_CONSTANTS = 2


class Equation(NamedTuple):
    name: str
    formula: str
    ranges: str  # name:low:high, with a fourth field log, logsigned or int, for each variable
    constants: int | None = None  # how many a scientist would fit

    @property
    def rows(self) -> int:
        return 300 if self.constants is None else 200


def read_equations(path: Path) -> list[Equation]:
    table = pd.read_csv(path, sep="\t").filter(Equation._fields)
    return [Equation(**record) for record in table.to_dict("records")]


def with_idle_columns(equation: Equation, count: int) -> Equation:
    """They have the ranges of the equation's own columns."""
    own = [field.partition(":")[2] for field in equation.ranges.split()]
    idle = (f"idle{i}:{own[i % len(own)]}" for i in range(count))
    return equation._replace(ranges=" ".join([equation.ranges, *idle]))


@np.errstate(all="ignore")
def sample(
    equation: Equation, rows: int, rng: np.random.Generator, wider: bool = False
) -> tuple[pd.DataFrame, np.ndarray]:
    fields = (field.split(":") for field in equation.ranges.split())
    columns = {name: _draw(rng, 20 * rows, wider, *rest) for name, *rest in fields}
    # `lambda` is a word of Python's.
    names = MATHS | columns | {"LAMBDA": columns.get("lambda")}
    y = eval(re.sub(r"\blambda\b", "LAMBDA", equation.formula), names)
    kept = np.flatnonzero((np.abs(y) > 1e-38) & (np.abs(y) < 1e38))[:rows]
    return pd.DataFrame(columns).iloc[kept], y[kept]


def _draw(
    rng: np.random.Generator, count: int, wider: bool, low: str, high: str, kind: str = ""
) -> np.ndarray:
    a, b = float(low), float(high)
    if kind == "log" and b < 0:
        return -_draw(rng, count, wider, str(-b), str(-a), kind)
    if kind.startswith("log"):
        a, b = (a / 2, b * 2) if wider else (a, b)
        sizes = np.exp(rng.uniform(np.log(a), np.log(b), count))
        return sizes * rng.choice([-1, 1], count) if kind == "logsigned" else sizes
    if wider:
        a, b = max(a - (b - a) / 2, a / 2 if a >= 0 else -np.inf), b + (b - a) / 2
    return (
        rng.integers(np.ceil(a), b + 1, count).astype(float) if kind else rng.uniform(a, b, count)
    )


def agreement(formula: tirc.Formula, X: pd.DataFrame, y: np.ndarray) -> float:
    return np.mean(np.abs(formula.predict(X) - y) <= 1e-7 * np.abs(y) + 1e-9 * np.median(np.abs(y)))


def is_the_law(
    formula: tirc.Formula,
    equation: Equation,
    rng: np.random.Generator,
    clean: tuple[pd.DataFrame, np.ndarray] | None = None,
) -> bool:
    """A formula that was found under noise is first refitted to the `clean` rows."""
    with warnings.catch_warnings(action="ignore"):
        try:
            formula = formula.refit(*clean) if clean else formula
        except ValueError:
            return False
        return bool(
            agreement(formula, *sample(equation, FRESH_ROWS, rng)) >= 0.99
            and agreement(formula, *sample(equation, FRESH_ROWS, rng, wider=True)) >= 0.75
        )


def is_plain_enough(formula: tirc.Formula, equation: Equation) -> bool:
    return len(formula.constants) <= (equation.constants or np.inf) + SPARE_CONSTANTS
