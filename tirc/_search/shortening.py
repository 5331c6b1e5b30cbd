"""The search for the shortest formula within a tolerance.

Whenever a member keeps to the tolerance, it is put aside, and the population is held to about its
size. So no time goes into long formulas, whose accuracy nobody asked for.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from .._data import limits
from .._data.dataset import Dataset
from .._expr.products import to_expression
from .._expr.size import tree_size
from .._expr.tir import Structure, as_tir
from .._expr.tree import Expression
from .._fitting.fit import Fit
from .._results.selection import Outcome
from .contest import Contest
from .evolution import Evolution
from .gathering import gather
from .islands import State
from .population import Member
from .problem import Problem
from .proposal import Proposal
from .ranking import ranked
from .sampling import Adjustments
from .score import worst_error
from .settings import Settings

INTERVAL = 3  # generations between two looks for a shorter formula
SLACK = 3  # in size; a shorter formula often comes from one that is a little longer
PEAK = 1.3  # a worst error is at least about so many times the RMSE of least squares
OFFERS = 6  # members that a population offers at each look


class Shortening(Evolution):
    """Keeps the shortest formula so far among its adjustments."""

    @cached_property
    def _verdicts(self) -> dict[tuple[Structure, Adjustments], Fit | None]:
        """The members that were tried, which saves time and changes no result."""
        return {}

    @property
    def _size_to_beat(self) -> float:
        shortest = self._adjustments.shortest
        return self._proposal(shortest).fit.size if shortest else math.inf

    def _has_converged(self) -> bool:
        may_stop = bool(self.problem.settings.patience)
        return super()._has_converged() or (may_stop and self._size_to_beat <= limits.LEAST_SIZE)

    def _bred_problem(self, adjustments: Adjustments) -> Problem:
        if not adjustments.shortest:
            return self.problem
        size = self._proposal(adjustments.shortest).fit.size
        return replace(self.problem, settings=held_to(self.problem.settings, size))

    def _is_time_to_readjust(self, generation: int) -> bool:
        return generation % INTERVAL == 0 or super()._is_time_to_readjust(generation)

    def _readjust(self, state: State) -> None:
        if shorter := self._shorter():
            self._adjust(self._adjustments._replace(shortest=shorter.expression), state)
        elif super()._is_time_to_readjust(state.last_gain):
            super()._readjust(state)

    def _shorter(self) -> Fit | None:
        """Returns a member's formula that keeps to the tolerance, and is the shortest so far."""
        size, population = self._size_to_beat, self.islands.populations[0]
        view, tolerance = population.sample, self.problem.assumptions.tolerance or 0
        bar = most_error(view, tolerance) / view.variation
        hopes = [each for each in population.front() if each.loss < bar and _size(each) < size]
        hopes.sort(key=_size)
        for member in hopes[:OFFERS] + hopes[OFFERS:][-1:]:
            if (key := (member.structure, self._adjustments)) not in self._verdicts:
                self._verdicts[key] = self._kept(member)
            if (fit := self._verdicts[key]) and fit.size < size:
                return fit
        return None

    def _kept(self, member: Member) -> Fit | None:
        """Returns a member's finished formula, if that keeps to the tolerance on all rows."""
        finish, tolerance = self.contest().finish, self.problem.assumptions.tolerance or 0
        found = finish(finish.draft.labelled(finish.draft(member.terms, member.rows)))
        if found and finish.is_sampled and worst_error(found.fit) <= tolerance:
            found = finish.on_all_rows(found, True)
        return found.fit if found and worst_error(found.fit) <= tolerance else None

    def _proposal(self, shortest: Expression) -> Proposal:
        tir = as_tir(shortest) if self.problem.makes_models else None
        return Proposal(Fit.unfitted(tir or shortest, self._drawn.schema), 0)

    def _finisher(self) -> Callable[[Contest], Outcome]:
        members, shortest = self.islands.front(), self._adjustments.shortest
        known = [self._proposal(shortest)] if shortest else []
        size = self._size_to_beat
        regressions = [each for each in self.regressions if each.fit.size <= size]
        return lambda contest: ranked(*gather(members, regressions, contest, known), contest)


def held_to(settings: Settings, size: int) -> Settings:
    """Returns the settings once a formula of this size is good enough.

    From then on, hardly any gain in accuracy makes the search wait.
    """
    most = min(settings.max_size, max(size + SLACK, limits.LEAST_SIZE))
    patience = settings.patience and settings.patience // 2
    return replace(settings, max_size=most, patience=patience, most_demanded=math.inf)


def most_error(view: Dataset, tolerance: float) -> float:
    """Returns the squared error above which a formula cannot be brought within the tolerance."""
    return len(view.y) * (tolerance / PEAK) ** 2 / view.chi_squared(1)


def _size(member: Member) -> int:
    return tree_size(to_expression(member.terms)[0].tree)
