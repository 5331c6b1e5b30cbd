"""Finds the names in a typed formula that are no column, but may have been meant as one."""

import difflib
import re
from collections.abc import Container, Sequence

from .._data.frames import are_placeholders
from .functions import SPELLINGS
from .printing import text_symbol
from .probing import probed
from .tree import Node, column, constant, indices, nodes, unsigned

ALIKE = 0.74  # of two names' letters
SHORT = 2  # letters; so short a name is like any other
NUMBERED = re.compile(r"[^\W\d_]\d+")  # as the slope b100 is, beside the column x100
# Usual names of constants, beside those of the standard curves.
USUAL = re.compile(
    r"c\d+|K[acdps]|[TC][cgmp]|Ea|R[ps]|V[dm]|kB|pH|d[GHS]|max|min"
    r"|alpha|base|const|delta|intercept|offset|period|phase|rate|slope|theta|width"
)


class Slips:
    """Judges the constants' names in one formula against the names of the columns."""

    def __init__(
        self, tree: Node, constants: Sequence[str], columns: Sequence[str], usual: Container[str]
    ) -> None:
        """Takes in `usual` the names that the standard curves give their constants."""
        self.tree, self.constants, self.columns, self.usual = tree, constants, columns, usual
        self.used = {_source(columns[index]) for index in indices(tree, "column")}

    def meant_by(self, name: str) -> str | None:
        """Returns what else this constant may stand for, as that should be written, or None."""
        if re.fullmatch(r"x\d*", name) and len(self.columns) > 1 and are_placeholders(self.columns):
            return f"one of the columns {self.columns[0]} to {self.columns[-1]}"
        is_usual = name.rstrip("_") in self.usual or bool(USUAL.fullmatch(name))
        products = (self._run_together(name, index) for index in range(len(self.columns)))
        if not is_usual and (product := next(filter(None, products), None)):
            return product
        misspelt = (each for each in self.columns if self._misspells(name, each, is_usual))
        return next(map(text_symbol, misspelt), None)

    def _misspells(self, name: str, other: str, is_usual: bool) -> bool:
        """Tells whether a constant's name is likely a misspelling of the `other`, a column's."""
        if name.startswith(other) and re.fullmatch(r"\d+|_\w*", name[len(other) :]):
            return False  # as x0 and dose50 are
        is_used = _source(other) in self.used
        if is_used and (is_usual or NUMBERED.fullmatch(name)):
            return False
        typed, plain = _bare(name), _bare(other)
        is_long = min(len(typed), len(plain)) > SHORT
        is_alike = typed == plain or (
            is_long and difflib.SequenceMatcher(None, typed, plain).ratio() > ALIKE
        )
        if is_used:
            return is_alike and is_long and self._is_idle(name)
        if is_alike and typed[:1] == plain[:1] and not is_usual:
            return True
        return (is_alike or (is_long and plain.startswith(typed))) and self._is_idle(name)

    def _run_together(self, name: str, index: int) -> str | None:
        """Returns the product, power or call that has lost its signs, as in bx, x2 and logx."""
        other = self.columns[index]
        match = other in name and re.fullmatch(rf"(.*?){re.escape(other)}([2-9]?)", name)
        if not match:
            return None
        first, last = match[1], other + (f"^{match[2]}" if match[2] else "")
        if not other.isidentifier() or self._stands_beside(name, index):
            return None
        if not first:
            return last if self._is_idle(name) else None
        if first in SPELLINGS:
            return f"{first}({last})"
        is_factor = first in (*self.constants, *self.columns, "pi")
        return f"{first}*{last}" if is_factor or re.fullmatch(r"[^\W\d_]\d*", first) else None

    def _stands_beside(self, name: str, index: int) -> bool:
        """Tells whether a constant stands beside the column in its name, as in bx*x and Kx + x."""
        pair = {constant(self.constants.index(name)), column(index)}
        return any(pair <= {unsigned(c)[1] for c in node.children} for node in nodes(self.tree))

    def _is_idle(self, name: str) -> bool:
        """Tells whether the other constants can do all that it does, as b can in b*temp."""
        index = self.constants.index(name)
        has_effect, is_new = probed(self.tree, sorted(range(len(self.constants)), key=index.__eq__))
        return index in has_effect - is_new


def _source(name: str) -> str:
    """Returns a category's name for any of its factors, and any other name as it is."""
    return name.partition("[")[0]


def _bare(name: str) -> str:
    """Returns a name's letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", name.casefold())
