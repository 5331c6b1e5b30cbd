"""Formulas and results as JSON of the current version; docs/formats.md describes the fields.

The tables below list each record's fields with their checks, which are those of `fields.py`.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from .._data import limits
from .._data.dataset import Schema
from .._data.frames import read_names
from .._data.labels import Category
from .._data.units import Units
from .._expr.defining import read_definitions
from .._expr.folding import folded
from .._expr.functions import FUNCTIONS, NAMES
from .._expr.tir import Tir, read_tir
from .._expr.tree import Node, column, constant, indices, number, rebuilt, tables
from .._fitting.assumptions import plain_ends, read_ends
from .._fitting.deferred import known
from .._fitting.fit import Fit
from .._fitting.gaps import Gap
from .._fitting.jacobian import Root
from .._fitting.losses import read_loss
from .._fitting.parameters import HOLDS, Parameter
from .._fitting.scatter import Noise
from .._fitting.statistics import Statistics
from . import fields as f
from .migrations import Document
from .selection import RULES, STOP_REASONS, Candidate, Outcome, Progress

_OPERANDS = {name: function.arguments for name, function in FUNCTIONS.items()}
_OPERANDS |= {"negative": 1, "quotient": 2, "power": 2}
_MATRIX, _TEXT_OR_NULL = f.each(f.each(f.number)), f.optional(f.text)
_LABELS = f.each(f.of_type(str | int | float, "text or numbers"))
_TERMS = f.each(f.record({"function": f.text, "exponents": f.array, "weight": f.number}))
_PARAMETER = f.row(f.text, _TEXT_OR_NULL, f.number, read_ends, f.optional(f.choice(HOLDS)))
HISTORY = f.each(f.row(f.whole(0), f.share, f.whole(2), make=Progress))

# What the formulas of a result have in common. The call's options are checked when they are used.
_COMMON = {
    "feature_names": f.optional(f.each(f.text)),
    "categories": f.each(f.row(f.text, f.each(f.whole(0)), _LABELS, f.flag, make=Category)),
    "group_column": _TEXT_OR_NULL,
    "call": f.optional(f.record({"fingerprint": f.text, "options": f.mapping})),
}
_STATISTICS = {
    "root": f.row(_MATRIX, f.optional(f.whole(0)), f.each(_MATRIX)),
    "rows": f.whole(1, limits.ROWS),
    "noise": f.row(f.size, f.size, f.flag, f.size, make=Noise),
    "loss": lambda _, name: read_loss(name),
    "chi_squared": f.optional(f.size),
    "degrees_of_freedom": f.whole(-limits.ROWS, limits.ROWS),
    "nats": f.number,
    "span": f.optional(f.row(f.number, f.number)),
    "robust_loss": f.optional(f.row(f.size, f.size)),
    "unsettled": f.each(f.whole(0)),
    **dict.fromkeys(["rmse", "text_tolerance", "sse"], f.size),
    **dict.fromkeys(["is_weighted", "is_symmetric"], f.flag),
    "shrunk": f.each(f.choice(["labels", "slopes"])),
    "worst_error": f.optional(f.size),
    "measure": f.optional(f.number),
}
# A fit computes these only when they are asked for.
_DEFERRED = {
    "cautions": f.each(f.text),
    "ranges": f.by_name(read_ends),
    "gaps": f.each(f.row(f.row(f.text, f.text), f.row(*[f.row(*[f.number] * 4)] * 4), make=Gap)),
    "effects": f.by_name(f.number),
}
_FORMULA = {
    "r2": f.optional(f.share),
    "fit": f.optional(f.record(_STATISTICS)),
    "units": f.optional(f.record({"columns": f.each(_TEXT_OR_NULL), "y": _TEXT_OR_NULL}, Units)),
    **_DEFERRED,
}
_MODEL = {"g": f.text, "intercept": f.optional(f.number), "q_intercept": f.number}
_COSTS = dict.fromkeys(["residuals", "description", "charge"], f.number)
_CANDIDATE = {**_COSTS, "parts": f.each(f.text)}
_OUTCOME = {
    "select": f.choice(RULES),
    "rows": f.whole(1, limits.ROWS),
    "history": HISTORY,
    "evaluations": f.whole(0),
    "seed": f.whole(0),
    "stop_reason": f.choice(STOP_REASONS),
    "target": f.text,
    "linear": f.optional(f.row(f.number, f.number)),
    "baseline": f.optional(f.number),
    "remarks": f.each(f.text),
}


def encode_formula(fit: Fit) -> Document:
    """Writes the fields of a formula's file."""
    return _encode_common(fit) | _encode_fit(fit)


def decode_formula(document: Document) -> Fit:
    """Reads and checks the fields of a formula's file."""
    return _decode_fit(document, f.decoded(document, _COMMON))


def encode_outcome(outcome: Outcome) -> Document:
    """Writes the fields of a result's file. A rival on the front becomes its index there."""

    def encode(candidate: Candidate) -> Document:
        own = {name: getattr(candidate, name) for name in _CANDIDATE}
        return _encode_fit(candidate.fit) | own | {"score": candidate.fit.score}

    front = outcome.front
    return {
        **_encode_common(outcome.pick().fit),
        **{name: getattr(outcome, name) for name in _OUTCOME},
        "front": [*map(encode, front)],
        "guesses": [guess and encode(guess) for guess in outcome.guesses],
        "shortlist": [front.index(c) if c in front else encode(c) for c in outcome.rivals],
        "row_worth": front[0].worth,
    }


def decode_outcome(document: Document) -> Outcome:
    """Reads and checks the fields of a result's file."""
    worth = limits.real_number("row_worth", document["row_worth"], 1 / limits.ROWS, 1)
    common = f.decoded(document, _COMMON)

    def candidate(name: str, entry: Document) -> Candidate:
        scores = f.decoded(f.mapping(name, entry), {"r2": f.share, "score": f.share})
        fit = replace(_decode_fit(entry, common), **scores)
        return Candidate(fit, worth=worth, **f.decoded(entry, _CANDIDATE))

    def rival(name: str, entry: Document | int) -> Candidate:
        return candidate(name, entry) if isinstance(entry, dict) else front[f.whole(0)(name, entry)]

    front: tuple[Candidate, ...] = f.each(candidate)("front", document["front"])
    steps = pairwise(each.fit for each in front)
    if not front or any(a.score >= b.score or a.size >= b.size for a, b in steps):
        raise ValueError("the front must have models, whose size and score rise")
    rivals = f.each(rival)("shortlist", document["shortlist"])
    guesses = f.each(f.optional(candidate))("guesses", document["guesses"])
    return Outcome(front, rivals, guesses, **f.decoded(document, _OUTCOME))


def encode_tree(node: Node) -> list[Any]:
    """Writes a node as a list of its kind and its children, or a leaf's value."""
    return [node.kind, *(map(encode_tree, node.children) if node.children else [node.value])]


def decode_tree(root: Any, columns: int, constants: int) -> Node:
    """Reads a tree that may use so many columns, and must use so many constants."""

    def decode(entry: Any, depth: int) -> Node:
        if not (isinstance(entry, list) and len(entry) > 1 and depth <= 2 * limits.DEPTH):
            raise ValueError("the tree has a part that is no node, or is too deep")
        kind, first, *rest = entry
        if kind == "number":
            return number(limits.real_number("a number", first))
        if kind == "column":
            return column(limits.whole_number("a column", first, 0, columns - 1))
        if kind == "constant":
            return constant(limits.whole_number("a constant's index", first, 0, constants - 1))
        if isinstance(kind, str) and "=" in kind:
            count = (kind := read_definitions([kind])[0]).operands
        else:
            limits.one_of("kind of node", kind, [*_OPERANDS, "sum", "product", "table"])
            count = _OPERANDS.get(kind, 1 + len(rest))
        if count != 1 + len(rest):
            raise ValueError(f"a {kind} has {1 + len(rest)} operands")
        return rebuilt(kind, [decode(child, depth + 1) for child in (first, *rest)])

    if len(indices(tree := decode(root, 0), "constant")) != constants:
        raise ValueError("the constants and the tree do not match")
    return tree


def _encode_common(fit: Fit) -> Document:
    """Writes what all formulas of a result have in common."""
    schema = fit.schema
    call = fit.fingerprint and {"fingerprint": fit.fingerprint, "options": fit.options}
    names = schema.names if schema.is_named else None
    return dict(zip(_COMMON, (names, schema.categories, schema.group_column, call), strict=True))


def _encode_fit(fit: Fit) -> Document:
    """Writes what one formula has for itself."""
    entry = _encode_tir(fit.tir) if fit.tir else _encode_tree_form(fit)
    units = fit.schema.units and fit.schema.units._asdict()
    entry |= {"r2": fit.r2, "fit": None, "units": units}
    if statistics := fit.statistics:
        root = statistics.root
        matrices = (root.common.tolist(), root.codes, root.blocks.tolist())
        entry["fit"] = vars(statistics) | {"loss": statistics.loss.name, "root": matrices}
        entry["fit"]["span"] = entry["fit"].pop("deferred_span").value
    return entry | {name: getattr(fit, name).value for name in _DEFERRED}


def _decode_fit(entry: Document, common: Document) -> Fit:
    """Reads one formula, given the fields that it shares with the others."""
    own, call = f.decoded(entry, _FORMULA), common["call"] or {}
    schema = _decode_schema(own["units"], **common)
    if "tree" in entry:
        fit = _decode_tree_form(entry, schema or Schema(is_named=False))
    else:
        fit = Fit.of_tir(_decode_tir(entry), schema)
    for option in ("bounds", "fixed"):
        f.mapping(option, call.get("options", {}).get(option, {}))
    deferred: Document = {name: known(own[name]) for name in _DEFERRED}
    statistics = own["fit"] and _decode_statistics(own["fit"], fit)
    return replace(fit, statistics=statistics, r2=own["r2"], **call, **deferred)


def _decode_schema(units: Units | None, **common: Any) -> Schema | None:
    """Reads what the columns stand for, or returns None if they have no names."""
    if (names := common["feature_names"]) is None:
        return None
    schema = Schema(read_names(names), units, common["categories"], common["group_column"])
    for _, sources, labels, _ in schema.categories:
        has_source = max(sources) < len(names) if sources else schema.groups is labels
        if not (labels and has_source):
            raise ValueError("a category needs labels, and a column to read them from")
    if units and len(units.columns) != len(names):
        raise ValueError("the units must be text or null, for each column and for y")
    return schema


def _encode_tree_form(fit: Fit) -> Document:
    parameters = [(*p[:3], plain_ends((p.low, p.high)), p.held) for p in fit.parameters]
    return {"tree": encode_tree(fit.tree), "parameters": parameters}


def _decode_tree_form(entry: Document, schema: Schema) -> Fit:
    """Reads a tree with its parameters, and checks each table against its category."""
    rows = f.each(_PARAMETER)("parameters", entry["parameters"])
    tree = decode_tree(entry["tree"], len(schema.columns), len(rows))
    for codes, *values in (node.children for node in tables(tree)):
        category = schema.coded.get(codes.index) if codes.kind == "column" else None
        if not category or [value.kind for value in values] != ["constant"] * len(category.labels):
            raise ValueError("a table needs a category's codes, and a constant for each label")
    parameters = [Parameter._make((*first, *bounds, held)) for *first, bounds, held in rows]
    return Fit(tree, (*parameters,), schema).rewritten({})


def _encode_tir(tir: Tir) -> Document:
    terms = [
        {"function": NAMES[code], "exponents": factors, "weight": weight}
        for (code, factors), weight in zip(tir.p + tir.q, tir.weights, strict=True)
    ]
    sides = {"p": terms[: len(tir.p)], "q": terms[len(tir.p) :]}
    return {name: getattr(tir, name) for name in _MODEL} | sides


def _decode_tir(entry: Document) -> Tir:
    p, q = (
        [(t["function"], dict(t["exponents"]), t["weight"]) for t in _TERMS(side, entry[side])]
        for side in "pq"
    )
    return read_tir(p=p, q=q, **f.decoded(entry, _MODEL))


def _decode_statistics(fields: Document, fit: Fit) -> Statistics:
    """Gives the root the shape that the formula's free parameters call for."""
    common, codes, blocks = fields["root"]
    fold = folded(fit.expression.tree, codes)
    own, width = fold.indices[:, fold.is_own], len(fold.is_own)
    if max(fields["unsettled"], default=-1) >= len(fit.free):
        raise ValueError("unsettled must list constants")
    root = Root(np.reshape(common, (len(common), width - len(own.T))))
    if own.size:
        root = Root(root.common, codes, own, np.reshape(blocks, (len(own), -1, width)))
    fields["root"], fields["deferred_span"] = root, known(fields.pop("span"))
    return Statistics(**fields)
