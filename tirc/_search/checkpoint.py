"""A checkpoint is a file from which a killed search goes on.

It holds a snapshot, and an identity made of the data and the user's choices, so that no other
search takes it for its own.
"""

import contextlib
import hashlib
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from .._data.arrays import row_blocks
from .._results import fields as f
from .._results import storage
from .._results.encoding import encode_tree
from .._results.migrations import Document, earlier_checkpoints
from .evolution import Snapshot
from .presets import OWN_PRESETS, WIDE_PRESETS
from .problem import Problem
from .snapshots import decode_snapshot, encode_snapshot, encode_structure

SHORTEST_INTERVAL = 1.0  # seconds
WORK_PER_WRITE = 20  # so writing takes at most a twentieth of the time


class Checkpoint:
    """Writes one search's snapshots to a path, and reads the latest back."""

    def __init__(self, path: Path, problem: Problem) -> None:
        self.path, self.problem = path, problem
        self.identity = _identity(problem, problem.choices["preset"])
        self.due = 0.0

    def is_due(self) -> bool:
        return time.monotonic() >= self.due

    def write(self, snapshot: Snapshot) -> None:
        """Saves the snapshot and schedules the next write. Only the first may raise."""
        started = time.monotonic()
        has_codes = any(each.sources for each in self.problem.data.schema.coded.values())
        content = {"identity": self.identity, "has_codes": has_codes, **encode_snapshot(snapshot)}
        content["pairs"] = self.problem.data.schema.pairs
        try:
            storage.write(self.path, "tirc.checkpoint", content)
        except OSError as error:
            if not self.due:  # the first write, before any work that could be lost
                raise
            warnings.warn(f"the checkpoint could not be written: {error}", stacklevel=1)
        now = time.monotonic()
        self.due = now + max(SHORTEST_INTERVAL, WORK_PER_WRITE * (now - started))

    def read(self, seed: int | None) -> Snapshot | None:
        """Returns the saved snapshot, or None if there is no file yet.

        The file of another search raises a ValueError. Without a `seed`, any seed matches.
        """
        if not self.path.exists():
            return None
        differences, snapshot = storage.read(
            self.path, {"tirc.checkpoint": partial(self._decode, seed)}
        )
        if differences:
            raise ValueError(
                f"the checkpoint {self.path} does not match this call: it was written with "
                f"different {', '.join(differences)}. Delete it, or give another path."
            )
        return snapshot

    def _decode(self, seed: int | None, document: Document) -> tuple[list[str], Snapshot | None]:
        """Returns how the file's search differs from this one, or else its snapshot."""
        saved, expected = f.mapping("identity", document["identity"]), self.identity
        if saved.get("preset") in OWN_PRESETS and self.problem.settings.wide:  # it has their forms
            expected = _identity(self.problem, saved["preset"])
        differences = [key for key in expected | saved if saved.get(key) != expected.get(key)]
        if seed not in (None, document["seed"]):
            differences.append("seed")
        if len(document["history"]) - 1 > self.problem.settings.generations:
            differences.append("generations")
        if differences:
            return differences, None
        if _pairs_in(document) != self.problem.data.schema.pairs:  # as may one of `path_beside`
            warnings.warn(f"{self.path} has other pairs of categories; starting anew", stacklevel=1)
            return [], None
        return [], decode_snapshot(document, self.problem, saved.get("preset") in WIDE_PRESETS)


def has_factors(path: Path) -> bool:
    """Tells whether the search saved at this path has its categories as 0/1 factors."""
    readers = {"tirc.checkpoint": lambda document: not document["has_codes"]}
    return any(storage.read(p, readers) for p in (path, *earlier_checkpoints(path)) if p.exists())


def saved_pairs(path: Path) -> list[tuple[int, ...]] | None:
    """Returns the pairs of categories in the search saved at this path, or None without a file."""
    return storage.read(path, {"tirc.checkpoint": _pairs_in}) if path.exists() else None


def _pairs_in(document: Document) -> list[tuple[int, ...]]:
    pairs = f.each(f.row(f.whole(0), f.whole(0)))("pairs", document.get("pairs", []))
    return [*map(tuple, pairs)]


def path_beside(path: Path, problem: Problem, seed: int | None) -> Path:
    """Returns the path for one of several searches, such as the folds of a cross-validation."""
    for earlier in earlier_checkpoints(path):
        with contextlib.suppress(ValueError):
            Checkpoint(earlier, problem).read(seed)
            return earlier
    identity = sorted(_identity(problem, problem.choices["preset"]).items())
    digest = hashlib.sha256(repr((identity, seed)).encode()).hexdigest()
    return path.with_name(f"{path.name}.{digest[:16]}")


def _identity(problem: Problem, preset: str) -> dict[str, str]:
    """Returns what a saved search must share with this one: data, guesses and the user's choices.

    The preset's values are left out, since a later release may improve them. So are `generations`
    and `select`, since a later call may run longer, or pick differently.
    """
    choices = {k: v for k, v in problem.choices.items() if k not in ("generations", "select")}
    data = problem.data
    X = data.X[:, : data.features - len(data.schema.pairs)]  # the pairs follow from the rest
    digest = hashlib.sha256(repr(X.shape).encode())
    for values in (X, data.y, data.weights):
        for rows in row_blocks(0 if values is None else len(values)):
            digest.update(np.ascontiguousarray(np.asarray(values)[rows], "<f8").data)
    guesses = [
        encode_structure(guess.tir.structure)
        if guess.tir and (guess.is_model or preset not in WIDE_PRESETS)
        else encode_tree(guess.fit.expression.tree)
        for guess in problem.guesses
    ]
    return {
        "data": digest.hexdigest(),
        "guesses": hashlib.sha256(repr(guesses).encode()).hexdigest(),
        **{name: str(value) for name, value in (choices | {"preset": preset}).items()},
    }
