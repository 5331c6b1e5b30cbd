"""Reads typed equations into a tree for each state's rate.

The trees' columns are the states and then the inputs, and all trees have one list of constants.
"""

import re
from collections.abc import Collection
from typing import Any

from .._expr.parsing import parse
from .._expr.printing import text_symbol
from .._expr.tree import column, constant, indices, replaced
from ._limits import CONSTANTS, STATES

_NAME = r"`(?:[^`]|``)*`|[^\W\d]\w*"
_EQUATION = re.compile(rf"\s*(?:({_NAME})\s*['′’]|d({_NAME})\s*/\s*d({_NAME}))\s*=(.*)", re.S)
# An equation ends at a semicolon or with its line, unless an operator carries it on.
_STATEMENT = re.compile(r"(?:`[^`]*`|[-+*/^(,]\s*|\s*[-+*/)]|[^;\n])+")


def read_equations(text: str, columns: Collection[str], time: str, declared: set[str]) -> Any:
    """Parses equations. Returns the trees, and the names of the constants, states and inputs."""
    sides, constants, trees = _right_sides(text, columns, time), dict[str, int](), []
    names = [*dict.fromkeys([*sides, time, *columns])]
    alias = [] if "t" in (*names, *declared) else ["t"]  # as in dx/dt, whatever the time's name
    for tree, own in (parse(side, [*names, *alias], declared) for side in sides.values()):
        shared = (constant(constants.setdefault(name, len(constants))) for name in own)
        tree = replaced(tree, "constant", dict(enumerate(shared)))
        trees.append(replaced(tree, "column", {len(names): column(len(sides))}))
    if not 0 < len(sides) <= STATES or len(constants) > CONSTANTS:
        raise ValueError(f"a system has 1 to {STATES} states, and {CONSTANTS} constants")
    if lacking := {name[:-3] for name in declared if name.endswith("(0)")} - {*sides}:
        raise ValueError(f"the state {min(lacking)} has no equation")
    used = sorted({*range(len(sides) + 1)}.union(*(indices(tree, "column") for tree in trees)))
    trees = [replaced(tree, "column", {j: column(i) for i, j in enumerate(used)}) for tree in trees]
    return (*trees,), [*constants], [*sides], [names[i] for i in used[len(sides) :]]


def _right_sides(text: str, columns: Collection[str], time: str) -> dict[str, str]:
    """Splits the text into its equations, and returns each state's right side."""
    sides, spelled = dict[str, str](), {text_symbol(name): name for name in columns}
    for line in filter(str.strip, _STATEMENT.findall(re.sub("(`[^`]*`)|#.*", r"\1", str(text)))):
        if not (match := _EQUATION.fullmatch(line)) or match[3] not in (None, "t", time):
            raise ValueError(f"{line.strip()!r:.60} is no first-order x' = … or dx/dt = …")
        state = spelled.get(word := match[1] or match[2], word.strip("`"))
        if state in (*sides, time) or not match[4].strip():
            raise ValueError(f"the state {state} has no equation, or has two, or is the time")
        sides[state] = match[4]
    unused = {name.strip().casefold(): name for name in columns if name not in (*sides, time)}
    if slips := [name for name in sides if name not in columns and name.casefold() in unused]:
        raise ValueError(f"{slips[0]} is no column, but {unused[slips[0].casefold()]!r} is one")
    return sides
