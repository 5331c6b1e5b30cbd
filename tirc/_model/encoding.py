"""The parts of a formula as JSON. Decoding checks every value that it takes."""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from .._data import limits
from .._data.inputs import read_names
from .._data.labels import Category, Label
from .._data.units import Units
from .._fit.uncertainty import Statistics, decompose
from .._formula.functions import FUNCTIONS, OUTER_FUNCTIONS
from .._formula.tir import Term, Tir
from .._formula.tree import Expression, Node, column, constant, indices, number, rebuilt
from .._score.likelihoods import LIKELIHOODS
from .call import Call
from .groups import Groups
from .storage import Document, listed

_OPERANDS = {name: own.arguments for name, own in FUNCTIONS.items()} | {
    "negative": 1,
    "quotient": 2,
    "power": 2,
}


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


def encode_fit(statistics: Statistics | None, groups: Groups | None) -> Document:
    """Groups differ only in their values and in their roots."""
    fit = statistics and {
        field.name: getattr(statistics, field.name) for field in fields(statistics)
    }
    if groups is None:
        return {"fit": fit, "groups": None}
    own = {"roots": [each.jacobian_root for each in groups.statistics], **groups._asdict()}
    return {
        "fit": fit,
        "groups": {name: value for name, value in own.items() if name != "statistics"},
    }


def decode_statistics(document: Document | None, constants: int, version: int) -> Statistics | None:
    if document is None:
        return None
    root = _decode_root(listed(document, "jacobian_root"), constants)
    rows = limits.whole_number("rows", document["rows"], 1, limits.ROWS)
    sizes = {
        field: limits.real_number(field, document[field], 0, math.inf)
        for field in ("rmse", "noise", "new_row_noise", "text_tolerance")
    }
    chi, loss = document["chi_squared"], limits.one_of("loss", document["loss"], LIKELIHOODS)
    chi = None if chi is None else limits.real_number("chi_squared", chi, 0, math.inf)
    if version == 2:
        document = {
            "degrees_of_freedom": rows - decompose(np.array(root, ndmin=2))[0].shape[1],
            "is_noise_known": chi is not None and loss == "squared",
            "sse": min(sizes["rmse"] * sizes["rmse"] * rows, 1e300) if chi is None else chi,
            "dispersion": 1, "nats": None, "is_weighted": False, "span": None,
        }  # fmt: skip
    nats, span = document["nats"], document["span"] and listed(document, "span")
    low, high = (limits.real_number("an end of span", end) for end in span or (0, 0))
    return Statistics(
        root,
        rows,
        loss=loss,
        chi_squared=chi,
        degrees_of_freedom=limits.whole_number(
            "degrees_of_freedom", document["degrees_of_freedom"], -limits.ROWS, rows
        ),
        is_noise_known=bool(document["is_noise_known"]),
        sse=limits.real_number("sse", document["sse"], 0, math.inf),
        dispersion=limits.real_number("dispersion", document["dispersion"], 0, math.inf),
        nats=None if nats is None else limits.real_number("nats", nats),
        is_weighted=bool(document["is_weighted"]),
        span=(low, high) if span else None,
        **sizes,
    )


def _decode_root(rows: list[Any], constants: int) -> tuple[tuple[float, ...], ...]:
    root = tuple(
        tuple(limits.real_number("an entry of jacobian_root", v) for v in row) for row in rows
    )
    if {len(row) for row in root} != {constants} or len(root) > 2 * constants + 1:
        raise ValueError("jacobian_root must have a column for each constant")
    return root


def decode_groups(
    document: Document | None, statistics: Statistics | None, constants: int
) -> Groups | None:
    if document is None:
        return None
    labels, name = _decode_labels(listed(document, "labels")), document["column"]
    is_shared = tuple(map(bool, listed(document, "is_shared")))
    values = tuple(
        tuple(limits.real_number("a constant", v) for v in own)
        for own in listed(document, "values")
    )
    roots = [_decode_root(root, constants) for root in listed(document, "roots")]
    widths = {len(is_shared), *map(len, values)}
    is_whole = widths == {constants} and len(labels) == len(values) == len(roots)
    if not (statistics and is_whole and isinstance(name, str | None)):
        raise ValueError("each group needs a label, its constants and their errors")
    return Groups(
        labels,
        name,
        is_shared,
        values,
        tuple(replace(statistics, jacobian_root=root) for root in roots),
    )


def decode_categories(document: Document, columns: int) -> tuple[Category, ...]:
    return tuple(
        Category(
            limits.whole_number("a category's column", index, 0, columns - 1),
            _decode_labels(labels),
        )
        for index, labels in listed(document, "categories")
    )


def _decode_labels(labels: Any) -> tuple[Label, ...]:
    if not (
        labels
        and isinstance(labels, list)
        and all(isinstance(own, str | int | float) for own in labels)
    ):
        raise ValueError("labels must be text or numbers")
    return tuple(labels)


def decode_call(document: Document | None) -> Call | None:
    """Its options are checked as a user's are, when they are used."""
    if document is None:
        return None
    options = document["options"]
    if not (
        isinstance(document["fingerprint"], str)
        and isinstance(options, dict)
        and all(isinstance(options.get(name, {}), dict) for name in ("bounds", "fixed"))
    ):
        raise ValueError("the call needs a fingerprint and its options")
    return Call(document["fingerprint"], options)


def decode_units(document: Document | None, columns: int) -> Units | None:
    if document is None:
        return None
    units = Units(tuple(listed(document, "columns")), document["y"])
    if len(units.columns) != columns or not all(
        isinstance(u, str | None) for u in (*units.columns, units.y)
    ):
        raise ValueError("the units must be text or null, for each column and for y")
    return units
