"""The compiled population, seen in the user's column numbers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._data.table import Table, widened
from .._formula.functions import CODES
from .._formula.tir import Structure, Tir, from_structure, renumbered
from .presets import Settings
from .threads import default_threads, score_children

CACHE_BYTES = 480 * 2**20  # for all threads together
FEWEST_ROWS_TO_SPLIT = 51


class Survivor(NamedTuple):
    formula: Tir
    nats: float = 0.0  # to name its structure
    risk: float = 0.0  # in nats too


class Population:
    def __init__(
        self,
        sample: Table,
        whole: Table,
        stand_ins: dict[int, int],
        settings: Settings,
        threads: int | None,
    ) -> None:
        """`stand_ins` maps each column that may be used to the one that is searched for it."""
        self.settings = settings
        self.columns = sorted(set(stand_ins.values()))
        self.to_user = dict(enumerate(self.columns))
        places = {column: place for place, column in self.to_user.items()}
        self.to_engine = {column: places[stand_in] for column, stand_in in stand_ins.items()}
        rows = len(sample.y)
        held_out = rows // 10 if settings.holdout and rows >= FEWEST_ROWS_TO_SPLIT else 0
        scored = sample.take(slice(held_out, None))
        X = np.asfortranarray(sample.X[:, self.columns])
        self.engine = _core.Engine(
            X,
            sample.y,
            np.ones(rows) if sample.weights is None else np.sqrt(sample.weights),
            whole.box[self.columns],
            widened(whole.box[self.columns], X),
            settings,
            functions=[CODES[name] for name in settings.functions],
            outers=[CODES[name] for name in settings.outer_functions],
            held_out=held_out,
            spread=math.sqrt(scored.variation) * scored.unit,
            exact=sample.exact_error,
            threads=threads or default_threads(rows, settings.population),
            cache_bytes=CACHE_BYTES,
        )

    def advance(self, seed: int, generation: int, deadline: float) -> bool:
        """False, with nothing changed, if the deadline came first. The first one keeps a part."""
        self.engine.breed(seed, generation)
        if not score_children(self.engine, deadline) and generation > 0:
            return False
        self.engine.survive(replace=self.settings.generational)
        return True

    def admit(self, formulas: Sequence[Tir]) -> None:
        """Lets the formulas compete with the members."""
        structures = [renumbered(formula, self.to_engine).structure for formula in formulas]
        for start in range(0, len(structures), self.settings.population):
            self._score(structures[start : start + self.settings.population])
            self.engine.survive(replace=False)

    def restore(self, members: list[Structure], champions: list[Structure]) -> None:
        """From what the engine's `members` and `champions` returned."""
        self._score(champions)
        self.engine.survive(replace=True)
        self._score(members)
        self.engine.reinstate()

    def members(self) -> list[Tir]:
        return [self._formula(structure) for structure in self.engine.members()]

    def front(self) -> list[Survivor]:
        return [Survivor(self._formula(found), *costs) for found, *costs in self.engine.front()]

    def _score(self, structures: list[Structure]) -> None:
        self.engine.adopt(structures)
        score_children(self.engine, math.inf)

    def _formula(self, structure: Structure) -> Tir:
        return renumbered(from_structure(structure), self.to_user)
