"""The populations of one search, which advance together and pass their fronts on.

There is one for the user's weights. Where y spans decades, squared errors see only its largest
rows, so a second one weighs each row by its relative error. With groups, the largest have
one each.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .._data.table import Table, relative_view
from .._formula.tir import Structure
from .guesses import Form
from .population import Population, Share, Survivor
from .problem import Problem

FEWEST_MEMBERS = 10  # of a population that is split off
SEARCHED_GROUPS = 3
FEWEST_GROUP_ROWS = 6
MIGRATION_INTERVAL = 5  # generations
ROWS_PER_NAT = 500  # a gain counts from one nat, or on more rows from this share of the error
MOST_DEMANDED = 0.05  # of the error, where `least_gain` would be more


class State(NamedTuple):
    """Each list has an entry for each population."""

    members: list[list[Structure]]
    champions: list[list[Structure]]
    losses: list[float]  # the lowest ones, as of the last gain
    last_gain: int  # the generation

    @property
    def member_count(self) -> int:
        return sum(map(len, self.members))


class Islands:
    def __init__(
        self, view: Table, problem: Problem, first_equal: dict[int, int], threads: int | None
    ) -> None:
        """`view` is the sample, weighted for the user's loss."""
        self.settings, views = problem.settings, [view]
        if view.groups is not None:
            groups = [
                own for own in view.by_group if len(own.y) >= FEWEST_GROUP_ROWS and own.variation
            ]
            groups.sort(key=lambda own: (-len(own.y), -own.variation * own.unit**2))
            views = [
                replace(own.take(slice(self.settings.max_rows)), groups=None)
                for own in (view, *groups[:SEARCHED_GROUPS])
            ]
        elif self.settings.relative_view and view.weights is None and view.spans_decades:
            views.append(relative_view(view))
        views = views[: max(self.settings.population // FEWEST_MEMBERS, 1)]
        self.all = [
            Population(own, problem, first_equal, threads, Share(place, len(views)))
            for place, own in enumerate(views)
        ]
        self.losses, self.last_gain = [math.inf] * len(views), 0

    def start(self, seed: int, deadline: float) -> bool:
        """False if the deadline left some of the first population unscored."""
        is_whole = True
        for place, own in enumerate(self.all):
            is_whole &= own.breed_and_score(seed + place, 0, deadline)
            own.survive()
        return is_whole

    def advance(self, seed: int, generation: int, deadline: float) -> bool:
        """False, with nothing changed, if the deadline came first."""
        for place, own in enumerate(self.all):
            if not own.breed_and_score(seed + place, generation, deadline):
                return False
        for own in self.all:
            own.survive()
        if len(self.all) > 1 and generation % MIGRATION_INTERVAL == 0:
            fronts = [[found[0] for found in own.engine.front(1)] for own in self.all]
            for own, front in zip(self.all, [*fronts[1:], fronts[0]], strict=True):
                own.admit_structures(front)
        self._note_gains(generation)
        return True

    def admit(self, forms: Sequence[Form]) -> None:
        for own in self.all:
            own.admit(forms)

    def members(self) -> list[Survivor]:
        return [Survivor(form) for own in self.all for form in own.members()]

    def front(self) -> list[Survivor]:
        return [survivor for own in self.all for survivor in own.front()]

    def best(self) -> list[Survivor]:
        """The one of lowest loss, if there is any, by relative errors where those count too."""
        return sorted(self.all[-1].front(), key=lambda survivor: survivor.loss)[:1]

    def has_converged(self, generation: int) -> bool:
        """A search that gained late may gain again after a longer pause."""
        patience, late = self.settings.patience, int(self.settings.late_patience * self.last_gain)
        return patience is not None and generation - self.last_gain >= max(patience, late)

    def most_accurate(self) -> tuple[float, int]:
        """The error and the size, under the user's weights."""
        return self.all[0].engine.most_accurate()

    def is_exact(self) -> bool:
        own = self.all[-1]
        return own.engine.most_accurate()[0] <= 2 * own.sample.exact_error

    def state(self) -> State:
        return State(
            [own.engine.members() for own in self.all],
            [own.engine.champions() for own in self.all],
            list(self.losses),
            self.last_gain,
        )

    def restore(self, state: State) -> None:
        """A state of an earlier release may have another number of populations."""
        for place, own in enumerate(self.all):
            source = min(place, len(state.members) - 1)
            own.restore(state.members[source], state.champions[source])
        self.last_gain = state.last_gain
        if len(state.losses) == len(self.all):
            self.losses = list(state.losses)

    def _note_gains(self, generation: int) -> None:
        for place, own in enumerate(self.all):
            loss, rows = own.engine.lowest_loss(), min(len(own.sample.y), ROWS_PER_NAT)
            least = max(2 / rows, min(self.settings.least_gain / loss, MOST_DEMANDED))
            if loss < self.losses[place] * math.exp(-least):
                self.losses[place], self.last_gain = loss, generation
