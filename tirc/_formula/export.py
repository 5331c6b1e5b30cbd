"""A formula as Python, C or SymPy. Names and labels never become code."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._data.labels import Label
from .._data.reading import Layout
from .functions import FUNCTIONS
from .notation import Notation
from .tree import Node, indices, nodes


class OwnConstants(NamedTuple):
    """The constants that are left in a tree, since they differ from group to group."""

    labels: Sequence[Label] = ()
    values: Mapping[int, Sequence[float]] = {}  # by the constant's index, one for each label


class _Code(Notation):
    def __init__(self, layout: Layout, tree: Node) -> None:
        columns = [_identifier(column, name) for column, name in enumerate(layout.columns)]
        super().__init__(
            columns, [f"c{i}" for i in range(1 + max(indices(tree, "constant"), default=0))]
        )

    def number(self, value: float) -> str:
        return repr(value)


class _Python(_Code):
    def call(self, function: str, argument: str) -> str:
        return FUNCTIONS[function].numpy.replace("#", argument)


class _C(_Code):
    def call(self, function: str, argument: str) -> str:
        text = FUNCTIONS[function].c.replace("#", argument)
        return f"({text})" if text.startswith("(") else text

    def power(self, base: Node, exponent: Node) -> str:
        return f"pow({self.write(base)}, {self.exponent(exponent)})"


def _identifier(column: int, name: str) -> str:
    """The index in front keeps it apart from other names, keywords and macros."""
    readable = re.sub("[^A-Za-z0-9]+", "_", name).strip("_")[:40]
    return f"x{column}" if readable in ("", f"x{column}") else f"x{column}_{readable}"


def _indicators(layout: Layout) -> dict[int, tuple[int, int, Label]]:
    """For each 0/1 column: the user's column, and the label's number and text."""
    found = [
        (c, place, label) for c, labels in layout.categories for place, label in enumerate(labels)
    ]
    return dict(enumerate(found, len(layout.names)))


def to_python(tree: Node, layout: Layout, own: OwnConstants) -> str:
    notation, indicators = _Python(layout, tree), _indicators(layout)
    lines = [
        f"X = np.asarray(X, dtype={'object' if indicators or own.labels else 'float'})",
        "X = X[:, None] if X.ndim == 1 else X",
    ]
    for i in (used := sorted(indices(tree, "column"))):
        source = f"X[:, {i}]"
        if i in indicators:
            source = f"(X[:, {indicators[i][0]}] == {indicators[i][2]!r})"
        source += ".astype(float)" * bool(indicators or own.labels)
        lines.append(f"{notation.symbols['column'][i]} = {source}  # {layout.columns[i]!r}")
    if own.labels:
        lines.append(f"places = { {label: place for place, label in enumerate(own.labels)}!r}")
        lines.append("group = [places[label] for label in groups]")
        lines += [f"c{i} = np.array({list(values)!r})[group]" for i, values in own.values.items()]
    value = notation.write(tree)
    lines.append(f"return {value}" if used else f"return np.full(len(X), {value})")
    head = "import math\n\n" * any(node.kind == "erf" for node in nodes(tree))
    arguments = "X, groups" if own.labels else "X"
    return f"{head}import numpy as np\n\n\ndef predict({arguments}):\n{_indented(lines)}"


def to_c(tree: Node, layout: Layout, own: OwnConstants) -> str:
    """A category's column, and the argument `group`, hold the label's number."""
    notation, indicators, lines = _C(layout, tree), _indicators(layout), []
    for i in sorted(indices(tree, "column")):
        source = f"x[{indicators[i][0]}] == {indicators[i][1]}" if i in indicators else f"x[{i}]"
        symbol, name = notation.symbols["column"][i], _c_comment(layout.columns[i])
        lines.append(f"const double {symbol} = {source}; /* {name} */")
    lines = lines or ["(void)x;"]
    lines += [f"/* group {i}: {_c_comment(str(label))} */" for i, label in enumerate(own.labels)]
    for i, values in own.values.items():
        lines.append(f"static const double all_c{i}[] = {{{', '.join(map(repr, values))}}};")
        lines.append(f"const double c{i} = all_c{i}[group];")
    lines += ["(void)group;"] * bool(own.labels and not own.values)
    arguments = "const double *x" + ", int group" * bool(own.labels)
    body = _indented([*lines, f"return {notation.write(tree)};"])
    return f"#include <math.h>\n\ndouble predict({arguments})\n{{\n{body}}}\n"


def _indented(lines: Sequence[str]) -> str:
    return "".join(f"    {line}\n" for line in lines)


def _c_comment(name: str) -> str:
    """On one line, and with nothing that ends a comment, opens one or forms a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", r"\\", json.dumps(name))


def to_sympy(tree: Node, names: Sequence[str]) -> Any:
    try:
        import sympy
    except ImportError as error:
        raise ImportError("to_sympy needs SymPy: pip install sympy") from error

    def convert(node: Node) -> Any:
        children = [convert(child) for child in node.children]
        # SymPy would multiply out k*(t - t0), and split its exp into factors that overflow.
        may_evaluate = not any(own.kind == "sum" for own in nodes(node))
        match node.kind:
            case "column":
                return sympy.Symbol(names[node.index])
            case "number" if node.value == math.pi:
                return sympy.pi
            case "number":
                is_whole = node.value % 1 == 0 and node.value <= 100
                return sympy.Integer(node.index) if is_whole else sympy.Float(node.value, 17)
            case "negative":
                return sympy.Mul(-1, children[0], evaluate=may_evaluate)
            case "sum":
                return sympy.Add(*children)
            case "product":
                return sympy.Mul(*children, evaluate=may_evaluate)
            case "quotient":
                inverse = sympy.Pow(children[1], -1, evaluate=may_evaluate)
                return sympy.Mul(children[0], inverse, evaluate=may_evaluate)
            case "power":
                return sympy.Pow(*children, evaluate=node.children[0].kind == "column")
            case "log10":
                return sympy.log(children[0], evaluate=False) / sympy.log(10)
            case "step":
                children.append(sympy.Integer(1))
        return getattr(sympy, FUNCTIONS[node.kind].sympy)(*children, evaluate=False)

    return convert(tree)
