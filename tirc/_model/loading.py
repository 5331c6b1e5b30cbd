"""`load`: saved formulas and results, of this format version and of earlier ones."""

from dataclasses import replace
from itertools import pairwise

from .._data import limits
from .._data.reading import Layout
from .call import known
from .encoding import (
    decode_call,
    decode_categories,
    decode_expression,
    decode_groups,
    decode_names,
    decode_statistics,
    decode_tir,
    decode_units,
)
from .formula import Formula
from .model import LIMIT_SCALE, Model
from .result import STOP_REASONS, Progress, Result
from .selection import RULES, Candidate
from .storage import Document, FilePath, listed, read


def load(path: FilePath) -> Result | Formula:
    """The `Result`, `Model` or `Formula` that `save` wrote."""
    return read(path, {"tirc.result": _decode_result, "tirc.model": _decode_model})


def decode_history(document: Document) -> list[Progress]:
    return [
        Progress(
            limits.whole_number("generation", generation, place, place),
            limits.real_number("r2", r2, high=1),
            limits.whole_number("size", size, 2, 2**31),
        )
        for place, (generation, r2, size) in enumerate(listed(document, "history"))
    ]


def _decode_model(document: Document) -> Result | Formula:
    return _decode_formula(document, document)


def _decode_formula(entry: Document, document: Document) -> Formula:
    names, version = decode_names(document), document["version"]
    r2 = None if entry["r2"] is None else limits.real_number("r2", entry["r2"], high=1)
    if version == 1:
        return _decode_version_1(entry, None if names is None else Layout(names), r2)
    count = len(names or ())
    categories = decode_categories(document, count) if version > 2 else ()
    layout = (
        None if names is None else Layout(names, decode_units(entry["units"], count), categories)
    )
    if "tree" in entry:
        expression, constants = decode_expression(entry, len(layout.columns) if layout else 0)
        formula = Formula._make(expression, layout, constants, None, r2)
    else:
        formula = Model._from_tir(decode_tir(entry), layout, None, r2)
    statistics = decode_statistics(entry["fit"], count := len(formula._constant_names), version)
    if version == 2:
        return formula._with(_statistics=statistics)
    return formula._with(
        _statistics=statistics,
        _groups=decode_groups(entry["groups"], statistics, count),
        _call=decode_call(document["call"]),
        _cautions=known(list(map(str, listed(entry, "cautions")))),
    )


def _decode_version_1(entry: Document, layout: Layout | None, r2: float | None) -> Model:
    """It has the weights as `Model` shows them, and no errors."""
    tir = decode_tir({**entry, "q_constant": True})
    if r2 is not None and any(term.weight == LIMIT_SCALE for term in tir.q):
        unscaled = tir.with_coefficients(value / LIMIT_SCALE for value in tir.coefficients)
        tir = replace(unscaled, q_constant=False)
    return Model._from_tir(replace(tir, intercept=tir.intercept or None), layout, None, r2)


def _decode_result(document: Document) -> Result | Formula:
    is_new = document["version"] > 2
    worth = document["row_worth"] if is_new else 1.0
    worth = limits.real_number("row_worth", worth, 1 / limits.ROWS, 1)

    def candidate(entry: Document) -> Candidate:
        score = entry["r2" if document["version"] == 1 else "score"]
        limits.real_number("r2", entry["r2"])
        return Candidate(
            _decode_formula(entry, document),
            limits.real_number("score", score, high=1),
            limits.real_number("nats", entry["nats"]),
            limits.real_number("residuals", entry["residuals"]) if is_new else 0.0,
            worth,
        )

    front = tuple(map(candidate, listed(document, "front")))
    guesses = [] if document["version"] == 1 else listed(document, "guesses")
    if not front or any(
        a.score >= b.score or a.model.size >= b.model.size for a, b in pairwise(front)
    ):
        raise ValueError("the front must have models, whose size and score rise")
    rivals = []
    if is_new:
        rivals = [
            candidate(own)
            if isinstance(own, dict)
            else front[limits.whole_number("a place", own, 0, len(front) - 1)]
            for own in listed(document, "shortlist")
        ]
    return Result(
        front,
        tuple(None if entry is None else candidate(entry) for entry in guesses),
        limits.one_of("rule", document["select"], RULES),
        limits.whole_number("rows", document["rows"], 1, limits.ROWS),
        tuple(decode_history(document)),
        limits.whole_number("evaluations", document["evaluations"], 0, 2**63),
        limits.whole_number("seed", document["seed"], 0, limits.SEED),
        limits.one_of("stop_reason", document["stop_reason"], STOP_REASONS),
        tuple(rivals),
        worth,
    )
