"""Exports a formula as Python, C or SymPy. Names and labels never become code."""

import inspect
import json
import math
import re
from collections.abc import Sequence
from typing import Any

from .._data import matching
from .._data.dataset import Schema
from .._data.frames import are_placeholders
from .._data.labels import free_name
from .definitions import expanded
from .functions import FUNCTIONS
from .printing import Notation
from .tree import Expression, Node, contains, indices, nodes, tables, with_numbers

_COLUMN = '''def _column(X, place, name, is_named):
    """A frame's by its name, and an array's by its place."""
    fields = getattr(getattr(X, "dtype", None), "names", None)
    keys = X if isinstance(X, dict) else getattr(X, "column_names", getattr(X, "columns", fields))
    if keys is None:
        array = _plain(X) if isinstance(X, np.ndarray) else np.array(_plain(X), object)
        return array if array.ndim == 1 else array[:, place]
    keys = {str(key): key for key in keys}
    unnamed = ([f"{prefix}{i}" for i in range(len(keys))] for prefix in ("x", "", "column_"))
    if name not in keys and is_named and list(keys) not in unnamed:
        raise KeyError(f"X is missing the column {name!r}")
    return _plain(X[keys[name] if name in keys else list(keys.values())[place]])


def _plain(values):
    """NumPy would strip the unit of a quantity of pint, pint-pandas or astropy."""
    is_pint = hasattr(type(values), "magnitude") or hasattr(getattr(values, "dtype", None), "units")
    if is_pint or hasattr(getattr(values, "unit", None), "is_equivalent"):
        raise TypeError("X holds a quantity; pass plain numbers in the formula's units")
    return values
'''
_PAIRS = """def _pairs(*columns):
    for i, column in enumerate(columns := [*columns]):
        columns[i] = column.to_pylist() if hasattr(column, "to_pylist") else list(column)
        _places(columns[i], [], True)  # which refuses a missing label
    return [*map(pair_label, *columns)]
"""
_LABELS = '''def _places(labels, known, takes_new):
    labels = labels.to_pylist() if hasattr(labels, "to_pylist") else list(labels)
    places = np.array(places_of(labels, known), int)
    for label, place in zip(labels, places):
        is_missing = str(label) in ("None", "nan", "<NA>", "NaT") and not isinstance(label, str)
        if is_missing or place < -takes_new or (place < 0 and str(label) == ""):
            raise ValueError(f"the label {label!r} is missing, unknown or unclear")
    return places


def _averaged(formula, places, counts):
    """A row with a new label gets the mean over the known ones."""
    for i, column in enumerate(places):
        if (column < 0).any():
            known = (np.where(column < 0, k, column) for k in range(counts[i]))
            each = [_averaged(formula, [*places[:i], k, *places[i + 1 :]], counts) for k in known]
            return np.where(column < 0, np.mean(each, axis=0), each[0])
    return formula(*places)
'''


class _Code(Notation):
    """Writes what Python and C have in common: safe identifiers, and numbers in full."""

    def __init__(self, schema: Schema, tree: Node) -> None:
        columns = [_identifier(column, name) for column, name in enumerate(schema.columns)]
        super().__init__(columns, (), {n: f"table{i}" for i, n in enumerate(tables(tree))})

    def number(self, value: float) -> str:
        return repr(value)


class _Python(_Code):
    def call(self, function: str, argument: str) -> str:
        return FUNCTIONS[function].numpy.replace("#", argument)

    def table(self, node: Node) -> str:
        codes, *values = map(self.write, node.children)
        return f"np.array([{', '.join(values)}])[{codes}]"


class _C(_Code):
    def call(self, function: str, argument: str) -> str:
        text = FUNCTIONS[function].c.replace("#", argument)
        return f"({text})" if text.startswith("(") else text

    def power(self, base: Node, exponent: Node) -> str:
        return f"pow({self.write(base)}, {self.exponent(exponent)})"


def _identifier(column: int, name: str) -> str:
    """Makes a name safe in code. Its index keeps it apart from other names and keywords."""
    readable = re.sub("[^A-Za-z0-9]+", "_", name).strip("_")[:40]
    return f"x{column}" if readable in ("", f"x{column}") else f"x{column}_{readable}"


def to_python(expression: Expression, schema: Schema) -> str:
    """Writes a module with a function `predict`, which needs only NumPy.

    It reads X as `Formula.predict` does: by name, with the same matching of labels.
    """
    tree = with_numbers(expanded(expression.tree), expression.values)
    notation, used = _Python(schema, tree), sorted(indices(tree, "column"))
    symbols, is_named = notation.columns, not are_placeholders(schema.names)

    def read(i: int) -> str:
        return f"_column(X, {i}, {schema.names[i]!r}, {is_named})"

    def read_labels(sources: Sequence[int]) -> str:
        columns = ", ".join(map(read, sources)) or "groups"
        return f"_pairs({columns})" if len(sources) > 1 else columns

    lines = [f"{symbols[i]} = np.asarray({read(i)}, float)" for i in used if i < len(schema.names)]
    if (name := schema.group_column) in schema.names:
        lines.append(f"groups = {read(schema.names.index(name))} if groups is None else groups")
    value = notation.write(tree)
    if not used:
        value = f"np.full(len(_column(X, 0, None, False)), {value})"
    helpers = [_COLUMN]
    categories = [(c, own) for c, own in schema.added_columns if {*own} & {*used} or not c.sources]
    if categories:
        lines.append(f"def formula({', '.join(f'label{k}' for k in range(len(categories)))}):")
        for k, (category, added) in enumerate(categories):
            for i in (i for i in used if i in added):
                factor = f"1.0 * (label{k} == {i - added.start})"
                lines.append(f"    {symbols[i]} = {f'label{k}' if category.is_coded else factor}")
        lines.append(f"    return {value}")
        labels = (
            f"_places({read_labels(sources)}, {[*known]!r}, {bool(sources)})"
            for (_, sources, known, _), _ in categories
        )
        counts = [len(category.labels) for category, _ in categories]
        value = f"_averaged(formula, [{', '.join(labels)}], {counts})"
        helpers += [_PAIRS] if any(len(each.sources) > 1 for each, _ in categories) else []
        helpers += [_LABELS, inspect.getsource(matching).split("\n", 2)[2]]
    head = "import math\nimport numpy as np\n" if contains(tree, "erf") else "import numpy as np\n"
    arguments = "X, groups=None" if schema.groups else "X"
    body = _indented([*lines, f"return {value}"])
    # A power of 0 may be infinite on the way to a finite value, as in a falling sigmoid.
    quiet = '@np.errstate(divide="ignore")\n' if contains(tree, "power") else ""
    return "\n\n".join([head, f"{quiet}def predict({arguments}):\n{body}", *helpers])


def to_c(expression: Expression, schema: Schema) -> str:
    """Writes a C function `predict`. A category's column, and `group`, hold a label's index.

    So do the arguments `pair0`, `pair1`, … for the pairs of categories that it uses.
    """
    tree = with_numbers(expanded(expression.tree), expression.values)
    notation, lines = _C(schema, tree), []
    sources, pairs = {}, list[str]()
    for category, added in schema.added_columns:
        code = f"x[{category.sources[0]}]" if category.sources else "group"
        if len(category.sources) > 1 and added.start in indices(tree, "column"):
            pairs.append(code := f"pair{len(pairs)}")
        for i in added:
            sources[i] = code if category.is_coded else f"{code} == {i - added.start}"
    for i in sorted(indices(tree, "column")):
        symbol, name = notation.columns[i], _c_comment(schema.columns[i])
        lines.append(f"const double {symbol} = {sources.get(i, f'x[{i}]')}; /* {name} */")
    for node, name in notation.tables.items():
        code, *numbers = map(notation.write, node.children)
        labels = enumerate(schema.coded[node.children[0].index].labels)
        lines.append(f"static const double all_{name}[] = {{")
        lines += [f"    {numbers[i]}, /* {i}: {_c_comment(str(label))} */" for i, label in labels]
        is_known = f"{code} >= 0 && {code} < {len(numbers)}"
        lines += ["};", f"const double {name} = {is_known} ? all_{name}[(int){code}] : NAN;"]
    lines.append("(void)x, (void)group;" if schema.groups else "(void)x;")  # either may be unused
    arguments = "const double *x, int group" if schema.groups else "const double *x"
    arguments += "".join(f", int {pair}" for pair in pairs)
    body = _indented([*lines, f"return {notation.write(tree)};"])
    return f"#include <math.h>\n\ndouble predict({arguments})\n{{\n{body}}}\n"


def _indented(lines: Sequence[str]) -> str:
    return "".join(f"    {line}\n" for line in lines)


def _c_comment(name: str) -> str:
    """Quotes a name for a C comment.

    The text has one line, and nothing that ends a comment, opens one or forms a trigraph.
    """
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", r"\\", json.dumps(name))


def to_sympy(expression: Expression, schema: Schema) -> Any:
    """Builds a SymPy expression that keeps the formula's own arrangement."""
    try:
        import sympy
    except ImportError as error:
        raise ImportError("to_sympy needs SymPy: pip install sympy") from error

    tree = with_numbers(expanded(expression.tree), expression.values)
    names = schema.columns

    def convert(node: Node) -> Any:
        children = [convert(child) for child in node.children]
        if node.kind == "table":
            name, _, labels, _ = schema.coded[node.children[0].index]
            factors = (free_name(f"{name}[{label}]", schema.names) for label in labels)
            return sympy.Add(*map(sympy.Mul, children[1:], map(sympy.Symbol, factors)))
        # SymPy would multiply out k*(t - t0), and split its exp into factors that overflow.
        may_evaluate = not any(part.kind in ("sum", "table") for part in nodes(node))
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
