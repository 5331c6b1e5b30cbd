"""The parts of a formula as JSON. Decoding checks every value that it takes."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from .._data import limits
from .._data.inputs import read_names
from .._data.units import Units
from .._fit.losses import LOSSES
from .._fit.uncertainty import Statistics
from .._formula.functions import FUNCTIONS, OUTER_FUNCTIONS
from .._formula.tir import Term, Tir
from .._formula.tree import Expression, Node, column, constant, indices, number, rebuilt
from .storage import Document, listed

_OPERANDS = dict.fromkeys([*FUNCTIONS, "negative"], 1) | {"quotient": 2, "power": 2}


def decode_names(document: Document, field: str = "feature_names") -> tuple[str, ...] | None:
    if document[field] is None:
        return None
    if not all(isinstance(name, str) for name in listed(document, field)):
        raise TypeError(f"{field} must be text")
    return read_names(document[field])


def encode_expression(expression: Expression, names: Sequence[str]) -> Document:
    def encode(node: Node) -> list[Any]:
        return [node.kind, *(map(encode, node.children) if node.children else [node.value])]

    return {"tree": encode(expression.tree), "constants": names, "values": expression.values}


def decode_expression(document: Document, columns: int) -> tuple[Expression, tuple[str, ...]]:
    names = decode_names(document, "constants") or ()
    values = tuple(limits.real_number("a constant", v) for v in listed(document, "values"))

    def decode(entry: Any, depth: int) -> Node:
        if not (isinstance(entry, list) and len(entry) > 1 and depth <= 2 * limits.DEPTH):
            raise ValueError("the tree has a part that is no node, or is too deep")
        kind, first, *rest = entry
        if kind == "number":
            return number(limits.real_number("a number", first))
        if kind == "column":
            return column(limits.whole_number("a column", first, 0, columns - 1))
        if kind == "constant":
            return constant(limits.whole_number("a constant's index", first, 0, len(values) - 1))
        limits.one_of("kind of node", kind, [*_OPERANDS, "sum", "product"])
        if _OPERANDS.get(kind, 1 + len(rest)) != 1 + len(rest):
            raise ValueError(f"a {kind} has {1 + len(rest)} operands")
        return rebuilt(kind, [decode(child, depth + 1) for child in (first, *rest)])

    tree = decode(document["tree"], 0)
    if not len(names) == len(values) == len(indices(tree, "constant")):
        raise ValueError("the constants, their values and the tree do not match")
    return Expression(tree, values), names


def encode_tir(tir: Tir) -> Document:
    p, q = (
        [
            {"function": t.function, "exponents": list(t.exponents.items()), "weight": t.weight}
            for t in side
        ]
        for side in (tir.p, tir.q)
    )
    return {"g": tir.g, "intercept": tir.intercept, "p": p, "q": q, "q_constant": tir.q_constant}


def decode_tir(document: Document) -> Tir:
    p, q = (
        tuple(
            Term(term["function"], dict(listed(term, "exponents")), term["weight"])
            for term in listed(document, side)
        )
        for side in "pq"
    )
    intercept, q_constant = document["intercept"], document["q_constant"]
    if not (q_constant is True or (q_constant is False and any(term.weight == 1 for term in q))):
        raise ValueError("q_constant must be true, or false where a weight of q is 1")
    return Tir(
        p,
        q,
        limits.one_of("outer function", document["g"], OUTER_FUNCTIONS),
        None if intercept is None else limits.real_number("intercept", intercept),
        q_constant,
    )


def encode_statistics(statistics: Statistics | None) -> Document | None:
    return asdict(statistics) if statistics else None


def decode_statistics(document: Document | None, constants: int) -> Statistics | None:
    if document is None:
        return None
    root = tuple(
        tuple(limits.real_number("an entry of jacobian_root", value) for value in row)
        for row in listed(document, "jacobian_root")
    )
    if {len(row) for row in root} != {constants} or len(root) > constants + 1:
        raise ValueError("jacobian_root must have a column for each constant")
    sizes = {
        field: limits.real_number(field, document[field], 0, math.inf)
        for field in ("rmse", "noise", "new_row_noise", "text_tolerance")
    }
    chi = document["chi_squared"]
    return Statistics(
        root,
        limits.whole_number("rows", document["rows"], 1, limits.ROWS),
        loss=limits.one_of("loss", document["loss"], LOSSES),
        chi_squared=None if chi is None else limits.real_number("chi_squared", chi, 0, math.inf),
        **sizes,
    )


def encode_units(units: Units | None) -> Document | None:
    return units and units._asdict()


def decode_units(document: Document | None, columns: int) -> Units | None:
    if document is None:
        return None
    units = Units(tuple(listed(document, "columns")), document["y"])
    if len(units.columns) != columns or not all(
        isinstance(u, str | None) for u in (*units.columns, units.y)
    ):
        raise ValueError("the units must be text or null, for each column and for y")
    return units
