"""Formulas and results as JSON of the current version. Decoding checks every value it takes."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from .._data import limits
from .._data.dataset import Schema
from .._data.frames import read_names
from .._data.labels import Category, Label
from .._data.units import Units
from .._expr.defining import read_definitions
from .._expr.folding import folded
from .._expr.functions import FUNCTIONS, NAMES
from .._expr.tir import Tir, read_tir
from .._expr.tree import Node, column, constant, indices, number, rebuilt, tables
from .._fitting.assumptions import plain_ends, read_ends
from .._fitting.fit import Fit, known
from .._fitting.jacobian import Root
from .._fitting.losses import read_loss
from .._fitting.parameters import HOLDS, Parameter
from .._fitting.scatter import Noise
from .._fitting.statistics import Statistics
from .migrations import Document
from .selection import RULES, STOP_REASONS, Candidate, Outcome, Progress
from .storage import listed

_OPERANDS = {name: function.arguments for name, function in FUNCTIONS.items()} | {
    "negative": 1,
    "quotient": 2,
    "power": 2,
}
_NATS = ("residuals", "description", "charge")


def encode_formula(fit: Fit) -> Document:
    return _encode_common(fit) | _encode_fit(fit)


def decode_formula(document: Document) -> Fit:
    return _decode_fit(document, document)


def encode_outcome(outcome: Outcome) -> Document:
    def encode(candidate: Candidate) -> Document:
        nats = {part: getattr(candidate, part) for part in _NATS}
        return (
            _encode_fit(candidate.fit)
            | nats
            | {"score": candidate.fit.score, "parts": candidate.parts}
        )

    front = outcome.front
    return {
        **_encode_common(outcome.pick().fit),
        "front": [*map(encode, front)],
        "guesses": [guess and encode(guess) for guess in outcome.guesses],
        "shortlist": [front.index(c) if c in front else encode(c) for c in outcome.rivals],
        "row_worth": front[0].worth,
        "select": outcome.rule,
        "rows": outcome.rows,
        "history": outcome.history,
        "evaluations": outcome.evaluations,
        "seed": outcome.seed,
        "stop_reason": outcome.stop_reason,
        "target": outcome.target,
        "linear": outcome.linear,
        "remarks": outcome.remarks,
    }


def decode_outcome(document: Document) -> Outcome:
    worth = limits.real_number("row_worth", document["row_worth"], 1 / limits.ROWS, 1)

    def decode(entry: Document) -> Candidate:
        limits.real_number("r2", entry["r2"])
        score = limits.real_number("score", entry["score"], high=1)
        residuals, description, charge = (limits.real_number(part, entry[part]) for part in _NATS)
        fit = replace(_decode_fit(entry, document), score=score)
        return Candidate(
            fit, residuals, description, worth, charge, (*map(str, listed(entry, "parts")),)
        )

    front = tuple(map(decode, listed(document, "front")))
    if not front or any(
        a.fit.score >= b.fit.score or a.fit.size >= b.fit.size for a, b in pairwise(front)
    ):
        raise ValueError("the front must have models, whose size and score rise")
    rivals = (
        decode(entry)
        if isinstance(entry, dict)
        else front[limits.whole_number("a place", entry, 0, len(front) - 1)]
        for entry in listed(document, "shortlist")
    )
    r2, rmse = (limits.real_number("linear", v) for v in document["linear"] or (0, 0))
    return Outcome(
        front,
        tuple(rivals),
        tuple(None if entry is None else decode(entry) for entry in listed(document, "guesses")),
        limits.one_of("rule", document["select"], RULES),
        limits.whole_number("rows", document["rows"], 1, limits.ROWS),
        tuple(decode_history(document)),
        limits.whole_number("evaluations", document["evaluations"], 0, 2**63),
        limits.whole_number("seed", document["seed"], 0, limits.SEED),
        limits.one_of("stop_reason", document["stop_reason"], STOP_REASONS),
        str(document["target"]),
        (r2, rmse) if document["linear"] else None,
        tuple(map(str, listed(document, "remarks"))),
    )


def decode_history(document: Document) -> list[Progress]:
    return [
        Progress(
            limits.whole_number("generation", generation, place, place),
            limits.real_number("r2", r2, high=1),
            limits.whole_number("size", size, 2, 2**31),
        )
        for place, (generation, r2, size) in enumerate(listed(document, "history"))
    ]


def encode_tree(node: Node) -> list[Any]:
    return [node.kind, *(map(encode_tree, node.children) if node.children else [node.value])]


def decode_tree(root: Any, columns: int, constants: int) -> Node:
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
    """What the formulas of a result have alike."""
    call = fit.fingerprint and {"fingerprint": fit.fingerprint, "options": fit.options}
    names = fit.schema.names if fit.schema.is_named else None
    return {
        "feature_names": names,
        "categories": fit.schema.categories,
        "group_column": fit.schema.group_column,
        "call": call,
    }


def _encode_fit(fit: Fit) -> Document:
    statistics, units = fit.statistics, fit.schema.units
    parameters = [(*p[:3], *plain_ends(p[3:5]), p.held) for p in fit.parameters]
    return {
        **(
            _encode_tir(fit.tir)
            if fit.tir
            else {"tree": encode_tree(fit.tree), "parameters": parameters}
        ),
        "r2": fit.r2,
        "fit": statistics
        and vars(statistics)
        | {
            "loss": statistics.loss.name,
            "root": [
                statistics.root.common.tolist(),
                statistics.root.codes,
                statistics.root.blocks.tolist(),
            ],
        },
        "units": units and units._asdict(),
        "cautions": fit.cautions.value,
        "ranges": fit.ranges.value,
        "effects": fit.effects.value,
    }


def _decode_fit(entry: Document, document: Document) -> Fit:
    schema = _decode_schema(entry, document)
    if "tree" in entry:
        parameters = tuple(_decode_parameter(*each) for each in listed(entry, "parameters"))
        tree = decode_tree(entry["tree"], len(schema.columns) if schema else 0, len(parameters))
        fit = Fit(tree, parameters, schema or Schema(is_named=False)).rewritten({})
        _check_tables(fit)
    else:
        fit = Fit.of_tir(_decode_tir(entry), schema)
    statistics = None if entry["fit"] is None else _decode_statistics(entry["fit"], fit)
    fingerprint, options = _decode_call(document["call"])
    fit = replace(
        fit,
        statistics=statistics,
        r2=None if entry["r2"] is None else limits.real_number("r2", entry["r2"], high=1),
        fingerprint=fingerprint,
        options=options,
        cautions=known(list(map(str, listed(entry, "cautions")))),
        ranges=known({n: read_ends("a range", ends) for n, ends in entry["ranges"].items()}),
        effects=known({n: limits.real_number("an effect", v) for n, v in entry["effects"].items()}),
    )
    return fit


def _decode_parameter(
    name: Any, label: Any, value: Any, low: Any, high: Any, held: Any
) -> Parameter:
    if not (isinstance(name, str) and isinstance(label, str | None) and held in (None, *HOLDS)):
        raise TypeError("a parameter's name and label must be text")
    return Parameter(
        name,
        label,
        limits.real_number("a constant", value),
        *read_ends("bounds", (low, high)),
        held,
    )


def _check_tables(fit: Fit) -> None:
    for codes, *values in (node.children for node in tables(fit.tree)):
        category = fit.schema.coded.get(codes.index) if codes.kind == "column" else None
        if not category or [value.kind for value in values] != ["constant"] * len(category.labels):
            raise ValueError("a table needs a category's codes, and a constant for each label")


def _decode_schema(entry: Document, document: Document) -> Schema | None:
    if (names := _decode_names(document, "feature_names")) is None:
        return None
    categories = tuple(
        Category(
            str(name),
            tuple(
                limits.whole_number("a category's column", i, 0, len(names) - 1) for i in sources
            ),
            _decode_labels(labels),
            bool(is_coded),
        )
        for name, sources, labels, is_coded in listed(document, "categories")
    )
    return Schema(
        names, _decode_units(entry["units"], len(names)), categories, document["group_column"]
    )


def _decode_names(document: Document, field: str) -> tuple[str, ...] | None:
    if document[field] is None:
        return None
    if not all(isinstance(name, str) for name in listed(document, field)):
        raise TypeError(f"{field} must be text")
    return read_names(document[field])


def _encode_tir(tir: Tir) -> Document:
    terms = [
        {"function": NAMES[code], "exponents": factors, "weight": weight}
        for (code, factors), weight in zip(tir.p + tir.q, tir.weights, strict=True)
    ]
    p, q = terms[: len(tir.p)], terms[len(tir.p) :]
    return {"g": tir.g, "intercept": tir.intercept, "p": p, "q": q, "q_intercept": tir.q_intercept}


def _decode_tir(document: Document) -> Tir:
    p, q = (
        [(t["function"], dict(listed(t, "exponents")), t["weight"]) for t in listed(document, side)]
        for side in "pq"
    )
    return read_tir(document["g"], p, q, document["intercept"], document["q_intercept"])


def _decode_statistics(document: Document, fit: Fit) -> Statistics:
    root, constants = _decode_root(*document["root"], fit), len(fit.free)
    rows = limits.whole_number("rows", document["rows"], 1, limits.ROWS)
    sizes = {
        field: limits.real_number(field, document[field], 0, math.inf)
        for field in ("rmse", "text_tolerance")
    }
    chi, loss = document["chi_squared"], read_loss(document["loss"])
    chi = None if chi is None else limits.real_number("chi_squared", chi, 0, math.inf)
    nats, span = document["nats"], document["span"] and listed(document, "span")
    low, high = (limits.real_number("an end of span", end) for end in span or (0, 0))
    robust = document.get("robust_loss")
    total, unit = (limits.real_number("robust_loss", v, 0, math.inf) for v in robust or (0, 0))
    return Statistics(
        root,
        rows,
        loss=loss,
        chi_squared=chi,
        degrees_of_freedom=limits.whole_number(
            "degrees_of_freedom", document["degrees_of_freedom"], -limits.ROWS, rows
        ),
        noise=Noise(
            *(limits.real_number("noise", v, 0) for v in document["noise"][:2]),
            bool(document["noise"][2]),
            limits.real_number("noise", document["noise"][3], 0),
        ),
        sse=limits.real_number("sse", document["sse"], 0, math.inf),
        nats=limits.real_number("nats", nats),
        is_weighted=bool(document["is_weighted"]),
        span=(low, high) if span else None,
        robust_loss=(total, unit) if robust else None,
        unsettled=_decode_places(document.get("unsettled", []), constants),
        is_symmetric=bool(document["is_symmetric"]),
        is_shrunk=bool(document.get("is_shrunk")),
        **sizes,
    )


def _decode_places(places: Any, count: int) -> tuple[int, ...]:
    return tuple(limits.whole_number("a constant's place", p, 0, count - 1) for p in places)


def _decode_root(common: Any, codes: Any, blocks: Any, fit: Fit) -> Root:
    fold = folded(fit.expression.tree, codes)
    own, shared = fold.indices[:, fold.is_own], np.count_nonzero(~fold.is_own)
    rows = np.array(common, float).reshape(len(common), shared)
    if codes is None:
        return Root(rows)
    return Root(rows, codes, own, np.array(blocks, float).reshape(len(own), -1, len(fold.is_own)))


def _decode_labels(labels: Any) -> tuple[Label, ...]:
    if not (
        labels
        and isinstance(labels, list)
        and all(isinstance(label, str | int | float) for label in labels)
    ):
        raise ValueError("labels must be text or numbers")
    return tuple(labels)


def _decode_call(document: Document | None) -> tuple[str | None, dict[str, Any]]:
    """Its options are checked as a user's are, when they are used."""
    if document is None:
        return None, {}
    options = document["options"]
    if not (
        isinstance(document["fingerprint"], str)
        and isinstance(options, dict)
        and all(isinstance(options.get(name, {}), dict) for name in ("bounds", "fixed"))
    ):
        raise ValueError("the call needs a fingerprint and its options")
    return document["fingerprint"], options


def _decode_units(document: Document | None, columns: int) -> Units | None:
    if document is None:
        return None
    units = Units(tuple(listed(document, "columns")), document["y"])
    if len(units.columns) != columns or not all(
        isinstance(u, str | None) for u in (*units.columns, units.y)
    ):
        raise ValueError("the units must be text or null, for each column and for y")
    return units
