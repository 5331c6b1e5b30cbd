"""The populations of one search, which advance together and pass their fronts on.

There is one for the user's weights. Where y spans decades, squared errors see only its largest
rows, so a second one weighs each row by its relative error. With groups, the largest have
one each.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .._data.dataset import Dataset, relative_view
from .._expr.tir import Structure
from .guesses import Guess
from .population import Member, Population
from .problem import Problem
from .proposal import Proposal
from .settings import SAMPLED_GROUPS, Settings

FEWEST_MEMBERS = 10  # of a population that is split off
FEWEST_GROUP_ROWS = 6
MIGRATION_INTERVAL = 5  # generations
ROWS_PER_NAT = 250  # a gain counts from one nat, or on more rows from this share of the error


class State(NamedTuple):
    """What a snapshot keeps of the islands. Each list has an entry for each population."""

    members: list[list[Structure]]
    champions: list[list[Structure]]
    losses: list[float]  # the lowest ones, as of the last gain
    last_gain: int  # the generation
    advances: list[list[float]]  # which decide the share of tuned children
    is_wide: bool  # or else the members are of the TIR form, on its origins

    @property
    def member_count(self) -> int:
        return sum(map(len, self.members))


class Islands:
    """Advances several populations in step, and notes when any of them last gained.

    Where there is nothing to search, there is no population, and the islands are false.
    """

    def __init__(self, populations: list[Population], problem: Problem) -> None:
        self.populations = populations
        self.migrates = len(populations) > 1 and not problem.form  # whose parts are unlike
        self.settings, self.box = problem.settings, problem.data.box
        self.losses, self.last_gain = [math.inf] * len(populations), 0

    def __bool__(self) -> bool:
        return bool(self.populations)

    def start(self, seed: int, regressions: Sequence[Proposal], deadline: float) -> bool:
        """Breeds the first generation. Returns False if the deadline left some of it unscored."""
        is_whole = True
        for index, population in enumerate(self.populations):
            is_whole &= population.breed_and_score(seed + index, 0, deadline)
            population.survive()
            population.seed(regressions)
        return is_whole

    def advance(self, seed: int, generation: int, deadline: float) -> bool:
        """Breeds one generation. Returns False and changes nothing if the deadline came first."""
        for index, population in enumerate(self.populations):
            if not population.breed_and_score(seed + index, generation, deadline):
                return False
        for population in self.populations:
            population.survive()
        if self.migrates and generation % MIGRATION_INTERVAL == 0:
            fronts = [[found[0] for found in each.engine.front(1)] for each in self.populations]
            for population, front in zip(self.populations, [*fronts[1:], fronts[0]], strict=True):
                population.admit_structures(front)
        self._note_gains(generation)
        return True

    def admit(self, guesses: Sequence[Guess]) -> None:
        for population in self.populations:
            population.admit(guesses)

    def members(self) -> list[Member]:
        return [member for population in self.populations for member in population.members()]

    def front(self) -> list[Member]:
        """Returns the fronts of all populations, with the lowest loss first."""
        found = (member for population in self.populations for member in population.front())
        return sorted(found, key=lambda member: member.loss)

    def has_converged(self, generation: int) -> bool:
        """Tells whether gains have stopped. A search that gained late is given longer."""
        patience, late = self.settings.patience, int(self.settings.late_patience * self.last_gain)
        return patience is not None and generation - self.last_gain >= max(patience, late)

    def is_exact(self) -> bool:
        """Tells whether a member fits the last population's rows exactly."""
        population = self.populations[-1]
        return population.engine.most_accurate()[0] <= 2 * population.sample.exact_error

    def state(self) -> State:
        return State(
            [population.engine.members() for population in self.populations],
            [population.engine.champions() for population in self.populations],
            list(self.losses),
            self.last_gain,
            [population.advances for population in self.populations],
            self.settings.wide,
        )

    def restore(self, state: State) -> None:
        """Gives the populations the members of a saved state.

        The saved search may have had another number of populations, or the TIR form alone.
        """
        is_widened = self.settings.wide and not state.is_wide
        for index, population in enumerate(self.populations):
            source = min(index, len(state.members) - 1)
            members, champions = (
                [population.from_tir_search(s, self.box) if is_widened else s for s in each[source]]
                for each in (state.members, state.champions)
            )
            population.restore(members, champions)
            if index < len(state.advances):
                population.advances = state.advances[index]
        self.last_gain = state.last_gain
        if len(state.losses) == len(self.populations) and not is_widened:
            self.losses = list(state.losses)

    def _note_gains(self, generation: int) -> None:
        """Makes this generation the last gain, if a population's lowest loss has clearly fallen."""
        for index, population in enumerate(self.populations):
            loss = population.engine.lowest_loss()
            rows = min(len(population.sample.y), ROWS_PER_NAT)
            least = max(2 / rows, min(self.settings.least_gain / loss, self.settings.most_demanded))
            if loss < self.losses[index] * math.exp(-least):
                self.losses[index], self.last_gain = loss, generation


def island_views(view: Dataset, settings: Settings) -> list[Dataset]:
    """Returns each population's rows. `view` is the sample, weighted for the user's loss."""
    views = [view]
    if view.schema.groups:
        every = view.split(view.schema.group_codes)
        groups = [rows for rows in every if len(rows.y) >= FEWEST_GROUP_ROWS and rows.variation]
        groups.sort(key=lambda rows: (-len(rows.y), -rows.variation * rows.unit**2))
        views += groups[:SAMPLED_GROUPS]
    elif settings.relative_view and view.weights is None and view.spans_decades:
        views.append(relative_view(view))
    return views[: max(settings.population // FEWEST_MEMBERS, 1)]
