"""Values that are derived from a formula's constants, with their errors."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats
from .._formula.compiling import evaluate_with_gradient
from .._formula.notation import text_symbol
from .._formula.parsing import parse_quietly
from .._formula.tree import Expression, Node, constant, indices, replaced


class Estimate(NamedTuple):
    value: float
    error: float  # one standard error

    def __str__(self) -> str:
        return f"{self.value:.6g} ± {self.error:.2g}"


def read_quantity(text: str, names: Sequence[str]) -> tuple[Node, list[str]]:
    """A tree, and the names of its constants, which are among the given ones."""
    if not isinstance(text, str):
        raise TypeError(f'estimate takes text, such as "log(2)/k", not {text!r:.60}')
    if labelled := sorted(
        (n for n in names if not n.isidentifier() and n in text), key=len, reverse=True
    ):
        pattern = rf"(?<![\w`])(?:{'|'.join(map(re.escape, labelled))})"
        text = re.sub(pattern, lambda match: text_symbol(match[0]), text)
    elif match := re.search(r"\w+\[[^]]*\]", text):
        raise ValueError(f"{match[0]} is none of the constants, which are {list(names[:30])}")
    tree, unknown = parse_quietly(text, names)
    if unknown:
        raise ValueError(
            f"estimate names {list(unknown)}, but the constants are {list(names[:30])}"
        )
    used = indices(tree, "column")
    leaves = {index: constant(place) for place, index in enumerate(used)}
    return replaced(tree, "column", leaves), [names[index] for index in used]


def value_and_slopes(tree: Node, values: Sequence[float]) -> tuple[float, Floats]:
    found, gradient = evaluate_with_gradient(Expression(tree, tuple(values)), np.zeros((1, 1)))
    if not math.isfinite(found[0]):
        raise ValueError("the expression has no finite value at the fitted constants")
    return float(found[0]), gradient[:, 0]
