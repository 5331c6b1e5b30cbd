"""The compiled population, seen in the user's column numbers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .._data.table import Table
from .._engines import COMPOUND, Engine
from .._formula.tir import Structure, Tir, from_structure, renumbered
from .compounds import expanded, to_products, to_structure
from .engine_rows import engine_rows, search_variables
from .guesses import Form
from .problem import Problem
from .threads import default_threads, score_children

CACHE_BYTES = 128 * 2**20  # for all threads and populations together


class Share(NamedTuple):
    """Which of how many populations of a search."""

    place: int
    of: int


class Survivor(NamedTuple):
    form: Form
    rows: Table | None = None  # that it was found on, with the weights of its population
    loss: float = 0.0


class Population:
    def __init__(
        self,
        sample: Table,
        problem: Problem,
        first_equal: dict[int, int],
        threads: int | None,
        share: Share,
    ) -> None:
        """`first_equal` maps each column that may be used to the one that is searched for it."""
        size = len(range(share.place, problem.settings.population, share.of))
        self.settings, self.sample = replace(problem.settings, population=size), sample
        self.columns = sorted(set(first_equal.values()))
        self.variables = search_variables(self.columns, problem.table.box, self.settings)
        places = {column: place for place, column in enumerate(self.columns)}
        self.to_engine = {column: places[first] for column, first in first_equal.items()}
        self.engine = Engine(
            engine_rows(sample, problem, self.variables),
            self.settings,
            threads or default_threads(len(sample.y), self.settings),
            CACHE_BYTES // share.of,
        )

    def breed_and_score(self, seed: int, generation: int, deadline: float) -> bool:
        """False if the deadline came first. The members change only in `survive`."""
        self.engine.breed(seed, generation)
        return score_children(self.engine, deadline)

    def survive(self) -> None:
        self.engine.survive(replace=self.settings.generational)

    def admit(self, forms: Sequence[Form]) -> None:
        """Lets the formulas compete with the members."""
        structures = (
            renumbered(form, self.to_engine).structure
            if isinstance(form, Tir)
            else to_structure(form, self.to_engine)
            for form in forms
        )
        self.admit_structures([structure for structure in structures if structure])

    def admit_structures(self, structures: list[Structure]) -> None:
        for start in range(0, len(structures), self.settings.population):
            self._score(structures[start : start + self.settings.population])
            self.engine.survive(replace=False)

    def restore(self, members: list[Structure], champions: list[Structure]) -> None:
        """From what the engine's `members` and `champions` returned."""
        self._score(champions)
        self.engine.survive(replace=True)
        self._score(members[: self.settings.population])
        self.engine.reinstate()

    def members(self) -> list[Form]:
        return [
            self.form(structure)
            for structure in self.engine.members()
            if self._keeps_to_options(structure)
        ]

    def front(self) -> list[Survivor]:
        return [
            Survivor(self.form(structure, coefficients), self.sample, loss)
            for structure, _, _, loss, coefficients in self.engine.front(self.settings.rivals)
            if self._keeps_to_options(structure)
        ]

    def form(self, structure: Structure, coefficients: Sequence[float] | None = None) -> Form:
        _, p, q = structure
        if all(
            function != COMPOUND and all(i < len(self.columns) for i, _ in factors)
            for function, factors in p + q
        ):
            return renumbered(from_structure(structure), dict(enumerate(self.columns)))
        if not self.settings.wide:
            return expanded(structure, self.variables)
        blank = [1.0] * len(p) + [0.0] * len(q) + [float(self.settings.intercept), 1.0]
        return to_products(structure, coefficients or blank, self.variables)

    def _keeps_to_options(self, structure: Structure) -> bool:
        """Expanding a variable that has its own origin adds terms, and changes exponents."""
        if self.settings.wide or all(
            i < len(self.columns) for _, own in structure[1] + structure[2] for i, _ in own
        ):
            return True
        shapes, (low, high) = expanded(structure, self.variables).shapes, self.settings.exponents
        return len(shapes) <= min(self.settings.max_terms, len(self.sample.y) - 2) and all(
            low <= exponent <= high for _, factors in shapes for _, exponent in factors
        )

    def _score(self, structures: list[Structure]) -> None:
        self.engine.adopt(structures)
        score_children(self.engine, math.inf)
