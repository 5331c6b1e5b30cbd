"""A file from which a killed search goes on."""

import contextlib
import hashlib
import itertools
import math
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .._data import limits
from .._data.arrays import row_blocks
from .._engines import COMPOUND
from .._expr.functions import CODES, NAMES, OUTER_FUNCTIONS
from .._expr.tir import Structure, read_shape, used_columns
from .._expr.tree import Expression
from .._results import storage
from .._results.encoding import decode_history, decode_tree, encode_tree
from .._results.migrations import Document, earlier_checkpoints
from .._results.storage import listed
from .._search.islands import State
from .._search.problem import Problem
from .evolution import Snapshot
from .forms import Filling, Form
from .presets import OWN_PRESETS
from .sampling import Adjustments

SHORTEST_INTERVAL = 1.0  # seconds
WORK_PER_WRITE = 20  # so writing takes at most a twentieth of the time


class Checkpoint:
    def __init__(self, path: Path, problem: Problem) -> None:
        self.path, self.problem = path, problem
        self.identity = _identity(problem, problem.choices["preset"])
        self.due = 0.0

    def is_due(self) -> bool:
        return time.monotonic() >= self.due

    def write(self, snapshot: Snapshot) -> None:
        started = time.monotonic()
        content = {
            "identity": self.identity,
            "seed": snapshot.seed,
            "history": snapshot.history,
            "order": snapshot.order,
            "has_codes": any(each.sources for each in self.problem.data.schema.coded.values()),
            "focus": _encode_adjustments(snapshot.adjustments),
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
        differences, snapshot = storage.read(self.path, {"tirc.checkpoint": self._decode})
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

    def _decode(self, document: Document) -> tuple[list[str], Snapshot]:
        """With the ways in which its search differs from this one."""
        saved, expected = dict(document["identity"]), self.identity
        if saved.get("preset") in OWN_PRESETS and self.problem.settings.wide:  # it has their forms
            expected = _identity(self.problem, saved["preset"])
        differences = [key for key in expected | saved if saved.get(key) != expected.get(key)]
        if not (history := decode_history(document)):
            raise ValueError("the history is empty")
        is_wide, state = saved.get("preset") in ("default", "wide"), document["state"]
        state = None if state is None else _decode_state(state, len(history) - 1, is_wide)
        seed = limits.whole_number("seed", document["seed"], 0, limits.SEED)
        if differences:
            return differences, Snapshot(seed, history, state, Adjustments(), None)
        if state:
            members = itertools.chain(*state.members, *state.champions)
            shapes = (term for _, p, q in members for term in p + q if term[0] != COMPOUND)
            most_variables = 2 * (
                limits.ARGUMENTS if self.problem.form else len(self.problem.data.X.T)
            )
            if (
                state.member_count > self.problem.choices.get("population", limits.POPULATION)
                or max(used_columns(shapes), default=0) >= most_variables
            ):
                raise ValueError("it has more members, or more columns, than its search")
        order, columns = document["order"], range(self.problem.data.features)
        if order is not None and sorted(listed(document, "order")) != [*columns]:
            raise ValueError("order must list each column once")
        adjustments = self._decode_adjustments(document["focus"])
        return [], Snapshot(seed, history, state, adjustments, order and [*map(int, order)])

    def _decode_adjustments(self, saved: Document) -> Adjustments:
        data, guide = self.problem.data, None
        rows = (
            limits.whole_number("a row", i, 0, len(data.y) - 1) for i in listed(saved, "extra_rows")
        )
        if saved["guide"] is not None:
            guide = _decode_expression(saved["guide"], len(data.X.T))
        filling = self.problem.form and _decode_filling(saved["filling"], self.problem.form)
        return Adjustments((*rows,), guide, bool(saved["is_due"]), filling)


def has_factors(path: Path) -> bool:
    """Whether a search that is to go on from this path has its categories as 0/1 factors."""
    readers = {"tirc.checkpoint": lambda document: not document["has_codes"]}
    return any(storage.read(p, readers) for p in (path, *earlier_checkpoints(path)) if p.exists())


def path_beside(path: Path, problem: Problem, seed: int | None) -> Path:
    """For one of several searches, such as the folds of a cross-validation."""
    for earlier in earlier_checkpoints(path):
        with contextlib.suppress(ValueError):
            Checkpoint(earlier, problem).read(seed)
            return earlier
    identity = sorted(_identity(problem, problem.choices["preset"]).items())
    digest = hashlib.sha256(repr((identity, seed)).encode()).hexdigest()
    return path.with_name(f"{path.name}.{digest[:16]}")


def _identity(problem: Problem, preset: str) -> dict[str, str]:
    """The user's own choices, not the preset's values, which a later release may improve.

    A later call may run longer, or pick differently.
    """
    choices = {k: v for k, v in problem.choices.items() if k not in ("generations", "select")}
    data, X = problem.data, problem.data.X[:, : problem.data.features]
    digest = hashlib.sha256(repr(X.shape).encode())
    for values in (X, data.y, data.weights):
        for rows in row_blocks(0 if values is None else len(values)):
            digest.update(np.ascontiguousarray(np.asarray(values)[rows], "<f8").data)
    guesses = [
        _encode(guess.tir.structure)
        if guess.tir and (guess.is_model or preset not in ("default", "wide"))
        else encode_tree(guess.fit.expression.tree)
        for guess in problem.guesses
    ]
    return {
        "data": digest.hexdigest(),
        "guesses": hashlib.sha256(repr(guesses).encode()).hexdigest(),
        **{name: str(value) for name, value in (choices | {"preset": preset}).items()},
    }


def _encode_adjustments(adjustments: Adjustments) -> Document:
    rows, guide, is_due, filling = adjustments
    return {
        "extra_rows": rows,
        "guide": guide and _encode_expression(guide),
        "is_due": is_due,
        "filling": filling
        and filling._asdict() | {"parts": [*map(_encode_expression, filling.parts)]},
    }


def _encode_expression(expression: Expression) -> Document:
    return {"tree": encode_tree(expression.tree), "values": expression.values}


def _decode_expression(saved: Document, columns: int) -> Expression:
    values = _numbers(saved, "values")
    return Expression(decode_tree(saved["tree"], columns, len(values)), values)


def _decode_filling(saved: Document, form: Form) -> Filling:
    pairs = zip(listed(saved, "parts"), form.calls, strict=True)
    parts = tuple(_decode_expression(part, len(call.children)) for part, call in pairs)
    is_shared = tuple(map(bool, listed(saved, "is_shared")))
    values, prices, count = _numbers(saved, "values"), _numbers(saved, "prices"), len(form.names)
    if (
        (len(is_shared), len(prices)) != (count, len(parts))
        or len(values) % (count or 1)
        or len(values) < count
    ):
        raise ValueError("the filling does not match the form")
    return Filling(values, is_shared, parts, prices)


def _numbers(saved: Document, field: str) -> tuple[float, ...]:
    return tuple(limits.real_number(f"one of the {field}", v) for v in listed(saved, field))


def _encode_state(state: State) -> Document:
    return {
        "members": [list(map(_encode, each)) for each in state.members],
        "champions": [list(map(_encode, each)) for each in state.champions],
        "losses": [loss if loss < math.inf else None for loss in state.losses],
        "last_gain": state.last_gain,
        "advances": state.advances,
    }


def _decode_state(document: Document, generation: int, is_wide: bool) -> State:
    members, champions = (
        [list(map(_decode, each)) for each in listed(document, field)]
        for field in ("members", "champions")
    )
    if not 0 < len(members) == len(champions) or any(len(each) > 1 for each in champions):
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
        [
            [limits.real_number("an advance", count, 0) for count in (varied, tuned)]
            for varied, tuned in listed(document, "advances")
        ],
        is_wide,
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
        return read_shape(function, dict(parts))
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
