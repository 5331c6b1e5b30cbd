"""A file from which a killed search goes on."""

import hashlib
import math
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .._data import limits
from .._data.arrays import row_blocks
from .._engines import COMPOUND
from .._formula.functions import CODES, NAMES, OUTER_FUNCTIONS
from .._formula.tir import Structure, Term, Tir, used_columns
from .._formula.tree import Expression
from .._model import storage
from .._model.encoding import encode_expression
from .._model.loading import decode_history
from .._model.storage import Document, listed
from .._search.guesses import Guess
from .._search.islands import State
from .._search.problem import Problem
from .._search.searched_rows import Adjustments
from .search import Snapshot, sample_size

SHORTEST_INTERVAL = 1.0  # seconds
WORK_PER_WRITE = 20  # so writing takes at most a twentieth of the time


class Checkpoint:
    def __init__(self, path: Path, problem: Problem) -> None:
        self.path, self.problem = path, problem
        self.identity = _identity(problem)
        self.due = 0.0

    def is_due(self) -> bool:
        return time.monotonic() >= self.due

    def write(self, snapshot: Snapshot) -> None:
        started = time.monotonic()
        content = {
            "identity": self.identity,
            "seed": snapshot.seed,
            "history": snapshot.history,
            "focus": snapshot.adjustments._asdict(),
            "state": snapshot.state and _encode_state(snapshot.state),
        }
        try:
            storage.write(self.path, "tirc.checkpoint", content)
        except OSError as error:
            if not self.due:  # the first write, before any work that could be lost
                raise
            warnings.warn(f"the checkpoint could not be written: {error}", stacklevel=1)
        now = time.monotonic()
        self.due = now + max(SHORTEST_INTERVAL, WORK_PER_WRITE * (now - started))

    def read(self, seed: int | None) -> Snapshot | None:
        """None if there is no file yet. Without a `seed`, any seed matches."""
        if not self.path.exists():
            return None
        identity, snapshot = storage.read(self.path, {"tirc.checkpoint": self._decode})
        differences = [
            k for k in self.identity | identity if identity.get(k) != self.identity.get(k)
        ]
        if seed not in (None, snapshot.seed):
            differences.append("seed")
        if len(snapshot.history) - 1 > self.problem.settings.generations:
            differences.append("generations")
        if differences:
            raise ValueError(
                f"the checkpoint {self.path} does not match this call: it was written with "
                f"different {', '.join(differences)}. Delete it, or give another path."
            )
        return snapshot

    def _decode(self, document: Document) -> tuple[Document, Snapshot]:
        identity = dict(document["identity"])
        if not (history := decode_history(document)):
            raise ValueError("the history is empty")
        saved = _state_of_version_1(document) if document["version"] == 1 else document["state"]
        state = None if saved is None else _decode_state(saved, len(history) - 1)
        seed = limits.whole_number("seed", document["seed"], 0, limits.SEED)
        if identity == self.identity and state:
            members = state.members + state.champions
            shapes = (t for own in members for _, p, q in own for t in p + q if t[0] != COMPOUND)
            most_variables = 2 * len(self.problem.data.layout.columns)
            if (
                state.member_count > self.problem.choices.get("population", limits.POPULATION)
                or max(used_columns(shapes), default=0) >= most_variables
            ):
                raise ValueError("it has more members, or more columns, than its search")
        return identity, Snapshot(
            seed, history, state, self._decode_adjustments(document, identity)
        )

    def _decode_adjustments(self, document: Document, identity: Document) -> Adjustments:
        if document["version"] == 1 or identity != self.identity:
            return Adjustments()
        saved, rows = {"targets": None} | dict(document["focus"]), len(self.problem.table.y)
        extra = tuple(
            limits.whole_number("a row", i, 0, rows - 1) for i in listed(saved, "extra_rows")
        )

        def per_row(field: str, low: float) -> tuple[float, ...] | None:
            if saved[field] is None:
                return None
            if len(listed(saved, field)) != sample_size(self.problem) + len(extra):
                raise ValueError(f"{field} must have one for each row of the sample")
            return tuple(
                limits.real_number(f"one of {field}", x, low) for x in listed(saved, field)
            )

        return Adjustments(extra, per_row("factors", 1e-100), per_row("targets", -math.inf))


def _identity(problem: Problem) -> dict[str, str]:
    """The user's own choices, not the preset's values, which a later release may improve.

    A later call may run longer, or pick differently.
    """
    choices = {k: v for k, v in problem.choices.items() if k not in ("generations", "select")}
    table, digest = problem.table, hashlib.sha256(repr(problem.table.X.shape).encode())
    for values in (table.X, table.y, table.weights):
        for rows in row_blocks(0 if values is None else len(values)):
            digest.update(np.ascontiguousarray(np.asarray(values)[rows], "<f8").data)
    guesses = repr([_describe(guess) for guess in problem.guesses])
    return {
        "data": digest.hexdigest(),
        "guesses": hashlib.sha256(guesses.encode()).hexdigest(),
        **{name: str(value) for name, value in choices.items()},
    }


def _describe(guess: Guess) -> object:
    """Without fitted values. For the TIR form this must never change, or old files mismatch."""
    if isinstance(guess.form, Tir):
        return _encode(guess.form.structure)
    return guess.given and encode_expression(Expression(guess.given.tree, ()), ())["tree"]


def _encode_state(state: State) -> Document:
    return {
        "members": [list(map(_encode, own)) for own in state.members],
        "champions": [list(map(_encode, own)) for own in state.champions],
        "losses": [loss if loss < math.inf else None for loss in state.losses],
        "last_gain": state.last_gain,
    }


def _state_of_version_1(document: Document) -> Document:
    """It has one population, and only its history tells of the last gain."""
    best = [entry[1:] for entry in document["history"]]
    return {
        "members": [listed(document, "members")],
        "champions": [listed(document, "champions")],
        "losses": [],
        "last_gain": best.index(best[-1]),
    }


def _decode_state(document: Document, generation: int) -> State:
    members, champions = (
        [list(map(_decode, own)) for own in listed(document, field)]
        for field in ("members", "champions")
    )
    if not 0 < len(members) == len(champions) or any(len(own) > 1 for own in champions):
        raise ValueError("each population needs its members, and at most one champion")
    losses = [
        math.inf if x is None else limits.real_number("a loss", x)
        for x in listed(document, "losses")
    ]
    return State(
        members,
        champions,
        losses,
        limits.whole_number("last_gain", document["last_gain"], 0, generation),
    )


def _encode(structure: Structure) -> list[Any]:
    g, *sides = structure
    return [NAMES[g], *([[NAMES.get(code, "compound"), parts] for code, parts in s] for s in sides)]


def _decode(entry: Any) -> Structure:
    g, *sides = entry
    p, q = (tuple(_decode_term(*term) for term in side) for side in sides)
    return CODES[limits.one_of("outer function", g, OUTER_FUNCTIONS)], p, q


def _decode_term(function: str, parts: Any) -> Any:
    if function != "compound":
        return Term(function, dict(parts))._shape
    return COMPOUND, tuple(
        (
            *(
                limits.whole_number("a part's code", code, 0, 2**30)
                for code in (kind, parent, which)
            ),
            bool(fitted),
            limits.real_number("a part's value", value),
        )
        for kind, parent, which, fitted, value in parts
    )
