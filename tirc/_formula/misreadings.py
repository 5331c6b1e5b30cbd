"""Warns of text that could mean two things, and says how it was read."""

import difflib
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from .tokens import Token


def misreadings(
    tokens: Sequence[Token], constants: Sequence[str], columns: Sequence[str]
) -> Iterator[str]:
    """`constants` are those that the user typed."""
    raised = {a.text for a, b in pairwise(tokens) if b.text in ("^", "**")}
    words = {token.text for token in tokens}
    for name in constants:
        fitted = f"{name!r} is no column, so it is fitted as a constant"
        if name == "x" and "x0" in columns and "x0" in words:
            yield (
                "'x0' is read as the first column of X, and 'x' is fitted as a constant; "
                'if x is the column, pass feature_names=["x"], or call the constant xc'
            )
        elif name == "e" and name in raised:
            yield f"{fitted}; for Euler's number, write exp(...) in place of e^..."
        elif name in ("PI", "Pi"):
            yield f"{fitted}; for 3.14159..., write pi"
        elif similar := _similar_column(name, columns):
            yield f"{fitted}; did you mean {similar!r}?"
        elif factor := _hidden_factor(name, constants, columns):
            yield f"{fitted}; for a product, write {name.removesuffix(factor)}*{factor}"


def _hidden_factor(name: str, constants: Sequence[str], columns: Sequence[str]) -> str | None:
    """The column that ends the name, after one letter or after another name."""
    for column in columns:
        first = name.removesuffix(column)
        if first != name and (len(first) == 1 or first in constants or first in columns):
            return None if name in ("max", "min") else column
    return None


def _similar_column(name: str, columns: Sequence[str]) -> str | None:
    def bare(text: str) -> str:
        return re.sub(r"[\W_]", "", text.casefold())

    own = bare(name)
    for other in columns:
        plain = bare(other)
        if own == plain or (
            min(len(own), len(plain)) > 2
            and difflib.SequenceMatcher(None, own, plain).ratio() > 0.74
        ):
            return other
    return None
