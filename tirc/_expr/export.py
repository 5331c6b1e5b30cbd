"""A formula as Python, C or SymPy. Names and labels never become code."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from .._data.dataset import Schema
from .._data.labels import Label
from .functions import FUNCTIONS
from .printing import Notation
from .tree import Expression, Node, column, indices, nodes, number, product, replaced, total


class _Code(Notation):
    def __init__(self, schema: Schema, tree: Node) -> None:
        columns = [_identifier(column, name) for column, name in enumerate(schema.columns)]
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


def _indicators(schema: Schema) -> dict[int, tuple[int, int, Label]]:
    """For each 0/1 column: the user's column, and the label's number and text."""
    found = [
        (c, place, label) for c, labels in schema.categories for place, label in enumerate(labels)
    ]
    return dict(enumerate(found, len(schema.names)))


def _with_shared_numbers(
    expression: Expression, is_shared: Sequence[bool]
) -> tuple[Node, dict[int, Sequence[float]]]:
    """And by index, each group's value of the constants that are left in the tree."""
    (tree, values), count = expression, len(is_shared) or len(expression.values)
    by_group: dict[int, Sequence[float]] = {
        i: values[i::count] for i, shared in enumerate(is_shared) if not shared
    }
    numbers = {i: number(values[i]) for i in range(count) if i not in by_group}
    return replaced(tree, "constant", numbers), by_group


def to_python(expression: Expression, is_shared: Sequence[bool], schema: Schema) -> str:
    tree, by_group = _with_shared_numbers(expression, is_shared)
    notation, indicators = _Python(schema, tree), _indicators(schema)
    lines = [
        f"X = np.asarray(X, dtype={'object' if indicators or schema.groups else 'float'})",
        "X = X[:, None] if X.ndim == 1 else X",
    ]
    for i in (used := sorted(indices(tree, "column"))):
        source = f"X[:, {i}]"
        if i in indicators:
            source = f"(X[:, {indicators[i][0]}] == {indicators[i][2]!r})"
        source += ".astype(float)" * bool(indicators or schema.groups)
        lines.append(f"{notation.symbols['column'][i]} = {source}  # {schema.columns[i]!r}")
    if schema.groups:
        lines.append(f"places = { {label: place for place, label in enumerate(schema.groups)}!r}")
        lines.append("group = [places[label] for label in groups]")
        lines += [f"c{i} = np.array({list(values)!r})[group]" for i, values in by_group.items()]
    value = notation.write(tree)
    lines.append(f"return {value}" if used else f"return np.full(len(X), {value})")
    head = "import math\n\n" * any(node.kind == "erf" for node in nodes(tree))
    arguments = "X, groups" if schema.groups else "X"
    return f"{head}import numpy as np\n\n\ndef predict({arguments}):\n{_indented(lines)}"


def to_c(expression: Expression, is_shared: Sequence[bool], schema: Schema) -> str:
    """A category's column, and the argument `group`, hold the label's number."""
    tree, by_group = _with_shared_numbers(expression, is_shared)
    notation, indicators, lines = _C(schema, tree), _indicators(schema), []
    for i in sorted(indices(tree, "column")):
        source = f"x[{indicators[i][0]}] == {indicators[i][1]}" if i in indicators else f"x[{i}]"
        symbol, name = notation.symbols["column"][i], _c_comment(schema.columns[i])
        lines.append(f"const double {symbol} = {source}; /* {name} */")
    lines = lines or ["(void)x;"]
    lines += [f"/* group {i}: {_c_comment(str(label))} */" for i, label in enumerate(schema.groups)]
    for i, values in by_group.items():
        lines.append(f"static const double all_c{i}[] = {{{', '.join(map(repr, values))}}};")
        lines.append(f"const double c{i} = all_c{i}[group];")
    lines += ["(void)group;"] * bool(schema.groups and not by_group)
    arguments = "const double *x" + ", int group" * bool(schema.groups)
    body = _indented([*lines, f"return {notation.write(tree)};"])
    return f"#include <math.h>\n\ndouble predict({arguments})\n{{\n{body}}}\n"


def _indented(lines: Sequence[str]) -> str:
    return "".join(f"    {line}\n" for line in lines)


def _c_comment(name: str) -> str:
    """On one line, and with nothing that ends a comment, opens one or forms a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", r"\\", json.dumps(name))


def to_sympy(expression: Expression, is_shared: Sequence[bool], schema: Schema) -> Any:
    try:
        import sympy
    except ImportError as error:
        raise ImportError("to_sympy needs SymPy: pip install sympy") from error

    tree, by_group = _with_shared_numbers(expression, is_shared)
    first, source = len(schema.columns), schema.group_column or "group"
    names = [*schema.columns, *(f"{source}[{label}]" for label in schema.groups)]
    sums = {
        index: total(product([number(v), column(first + g)]) for g, v in enumerate(values))
        for index, values in by_group.items()
    }

    def convert(node: Node) -> Any:
        children = [convert(child) for child in node.children]
        # SymPy would multiply out k*(t - t0), and split its exp into factors that overflow.
        may_evaluate = not any(part.kind == "sum" for part in nodes(node))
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

    return convert(replaced(tree, "constant", sums))
