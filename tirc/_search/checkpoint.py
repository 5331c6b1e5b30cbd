"""A file from which a killed search goes on."""

import hashlib
import time
from pathlib import Path
from typing import Any

import numpy as np

from .._data import limits
from .._data.arrays import row_blocks
from .._formula.functions import NAMES, OUTER_FUNCTIONS
from .._formula.tir import Structure, Term, Tir, used_columns
from .._model import storage
from .._model.loading import decode_history
from .._model.storage import Document, listed
from .problem import Problem
from .search import Snapshot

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
            "members": [_encode(structure) for structure in snapshot.members],
            "champions": [_encode(structure) for structure in snapshot.champions],
        }
        storage.write(self.path, "tirc.checkpoint", content)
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
        members, champions = (
            [_decode(entry) for entry in listed(document, field)]
            for field in ("members", "champions")
        )
        if not (history := decode_history(document)):
            raise ValueError("the history is empty")
        if identity == self.identity and (
            len(members) > self.problem.settings.population
            or max(used_columns(s for tir in members + champions for s in tir.shapes), default=0)
            >= len(self.problem.names)
        ):
            raise ValueError("it has more members, or more columns, than its search")
        return identity, Snapshot(
            limits.whole_number("seed", document["seed"], 0, limits.SEED),
            history,
            [formula.structure for formula in members],
            [formula.structure for formula in champions],
        )


def _identity(problem: Problem) -> dict[str, str]:
    """The user's own choices, not the preset's values, which a later release may improve.

    A later call may run longer, or pick differently.
    """
    choices = {k: v for k, v in problem.choices.items() if k not in ("generations", "select")}
    table, digest = problem.table, hashlib.sha256(repr(problem.table.X.shape).encode())
    for values in (table.X, table.y, table.weights):
        for rows in row_blocks(0 if values is None else len(values)):
            digest.update(np.ascontiguousarray(np.asarray(values)[rows], "<f8").data)
    guesses = repr([_encode(guess.structure) for guess in problem.guesses])
    return {
        "data": digest.hexdigest(),
        "guesses": hashlib.sha256(guesses.encode()).hexdigest(),
        **{name: str(value) for name, value in choices.items()},
    }


def _encode(structure: Structure) -> list[Any]:
    g, p, q = structure
    return [NAMES[g], *([[NAMES[code], factors] for code, factors in side] for side in (p, q))]


def _decode(entry: Any) -> Tir:
    g, *sides = entry
    p, q = (tuple(Term(function, dict(factors)) for function, factors in side) for side in sides)
    return Tir(p, q, limits.one_of("outer function", g, OUTER_FUNCTIONS))
