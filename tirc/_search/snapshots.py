"""Writes a search's `Snapshot` as JSON and reads it back; docs/formats.md describes the fields."""

import itertools
import math
from functools import partial
from typing import Any

from .._data import limits
from .._engines import COMPOUND
from .._expr.functions import CODES, NAMES, OUTER_FUNCTIONS
from .._expr.tir import Structure, read_shape, used_columns
from .._expr.tree import Expression
from .._results import fields as f
from .._results.encoding import HISTORY, decode_tree, encode_tree
from .._results.migrations import Document
from .evolution import Snapshot
from .forms import Filling, Form
from .islands import State
from .problem import Problem
from .sampling import Adjustments

_CODE = f.whole(0, 2**30)
_PARTS = f.each(f.row(_CODE, _CODE, _CODE, f.flag, f.number))


def encode_snapshot(snapshot: Snapshot) -> Document:
    seed, history, state, (rows, guide, is_due, filling, shortest), order = snapshot
    focus = {"extra_rows": rows, "is_due": is_due, "guide": guide and _encode_expression(guide)}
    focus["shortest"] = shortest and _encode_expression(shortest)
    parts = filling and [*map(_encode_expression, filling.parts)]
    focus["filling"] = filling and filling._asdict() | {"parts": parts}
    found = {"seed": seed, "history": history, "order": order, "focus": focus}
    return found | {"state": state and _encode_state(state)}


def decode_snapshot(document: Document, problem: Problem, is_wide: bool) -> Snapshot:
    """Reads a snapshot, and checks each field against the problem.

    `is_wide` is false if the file's search was held to the TIR form.
    """
    data, history = problem.data, HISTORY("history", document["history"])
    if not history or [each.generation for each in history] != [*range(len(history))]:
        raise ValueError("the history must list each generation")
    members = f.each(lambda name, each: [*f.each(_decode_structure)(name, each)])
    state = {
        "members": members,
        "champions": members,
        "losses": f.each(lambda name, loss: math.inf if loss is None else f.number(name, loss)),
        "last_gain": f.whole(0, len(history) - 1),
        "advances": f.each(f.row(f.size, f.size)),
    }
    focus = {
        "extra_rows": f.each(f.whole(0, len(data.y) - 1)),
        "guide": f.optional(partial(_decode_expression, len(data.X.T))),
        "shortest": f.optional(partial(_decode_expression, len(data.X.T))),
        "is_due": f.flag,
        "filling": lambda name, saved: problem.form and _decode_filling(saved, problem.form),
    }
    table = {
        "seed": f.whole(0),
        "state": f.optional(f.record(state, partial(State, is_wide=is_wide))),
        "focus": f.record(focus, Adjustments),
        "order": f.optional(f.each(f.whole(0))),
    }
    seed, found, adjustments, order = f.decoded(document, table).values()
    if order is not None and sorted(order) != [*range(data.features)]:
        raise ValueError("order must list each column once")
    found = found and _checked(found, problem)
    return Snapshot(seed, [*history], found, adjustments, order and [*order])


def _checked(state: State, problem: Problem) -> State:
    """Returns the state, or raises if the problem's search could not have reached it."""
    if not 0 < len(state.members) == len(state.champions) or max(map(len, state.champions)) > 1:
        raise ValueError("each population needs its members, and at most one champion")
    members = itertools.chain(*state.members, *state.champions)
    used = used_columns(term for _, p, q in members for term in p + q if term[0] != COMPOUND)
    variables = 2 * (limits.ARGUMENTS if problem.form else problem.data.features)
    most = problem.choices.get("population", limits.POPULATION)
    if state.member_count > most or max(used, default=0) >= variables:
        raise ValueError("it has more members, or more columns, than its search")
    return state


def _encode_state(state: State) -> Document:
    return {
        "members": [[*map(encode_structure, each)] for each in state.members],
        "champions": [[*map(encode_structure, each)] for each in state.champions],
        "losses": [loss if loss < math.inf else None for loss in state.losses],
        "last_gain": state.last_gain,
        "advances": state.advances,
    }


def _encode_expression(expression: Expression) -> Document:
    return {"tree": encode_tree(expression.tree), "values": expression.values}


def _decode_expression(columns: int, name: str, saved: Document) -> Expression:
    values = f.each(f.number)(name, saved["values"])
    return Expression(decode_tree(saved["tree"], columns, len(values)), values)


def _decode_filling(saved: Document, form: Form) -> Filling:
    parts = f.row(*(partial(_decode_expression, len(call.children)) for call in form.calls))
    table = {
        "values": f.each(f.number),
        "is_shared": f.row(*[f.flag] * len(form.names)),
        "parts": parts,
        "prices": f.row(*[f.number] * len(form.calls)),
    }
    filling = Filling(**f.decoded(saved, table))
    if not len(form.matrix(filling)):
        raise ValueError("the filling does not match the form")
    return filling


def encode_structure(structure: Structure) -> list[Any]:
    """Returns the outer function's name, the numerator's terms and the denominator's."""
    g, *sides = structure
    return [NAMES[g], *([[NAMES.get(code, "compound"), parts] for code, parts in s] for s in sides)]


def _decode_structure(name: str, entry: Any) -> Any:
    def term(function: str, parts: Any) -> Any:
        if function == "compound":
            return COMPOUND, _PARTS(name, parts)
        return read_shape(function, dict(parts))

    side = f.each(f.row(f.text, f.array, make=term))
    g, p, q = f.row(f.choice(OUTER_FUNCTIONS), side, side)(name, entry)
    return CODES[g], p, q
