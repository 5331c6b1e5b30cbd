"""An `Evolution` is one search, which is advanced a generation at a time.

Its islands breed on a *sample* of the rows, through a *view* that weights the sample for the user's
loss. Now and then both are *adjusted* to the best model so far; see `sampling.py`. At any
generation, `outcome` finishes the front into a result, and the search can still go on.
"""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import EPSILON, Dataset, canonical_columns, distinct_columns, draw_sample
from .._expr.tree import Expression, number
from .._fitting.fit import Fit
from .._fitting.losses import SQUARED
from .._fitting.solver import SAME_VALUE
from .._results.selection import Outcome, Progress
from .contest import Contest
from .drift import leaves_noise, measure_drift
from .finish import Finish
from .gathering import gather
from .groups import on_all_groups, with_few_groups
from .guesses import Guess
from .islands import Islands, State, island_views
from .population import Population
from .problem import Problem
from .proposal import Contender, Proposal
from .ranking import Standings, merged, ranked, weighed
from .regressions import regressions
from .risks import MadeUpRows
from .sampling import Adjustments, label_levels, readjusted, search_view, with_extra_rows
from .settings import TURNS

EXACT_PATIENCE = 40  # generations for which an exact fit has not shrunk
FEWEST_ROWS = 3  # a term and an intercept must leave a row over
GUIDES = 2  # regressions, of which the likeliest gives the labels their first levels
ADJUSTING_GENERATIONS = TURNS[2::2]  # in the first three, the categories' labels get new levels
# A formula with more constants can come within `exact_error` of a law that it is not.
TRUSTED_CONSTANTS, STRICTER = 4, 1e-4


class Snapshot(NamedTuple):
    """All that is needed, with the problem, to go on exactly as the search would have."""

    seed: int
    history: list[Progress]
    state: State | None  # None if there was nothing to search
    adjustments: Adjustments
    order: list[int] | None  # in which the engine has the columns, if not in the user's


def merit(progress: Progress) -> tuple[float, int]:
    """Returns a key that is larger for the more accurate model, and then for the smaller."""
    return progress.r2, -progress.size


def _is_exact_on(data: Dataset, fit: Fit) -> bool:
    """Tells whether a formula matches each row. Those near zero count as the lowest tenth does.

    The total error cannot see a miss among the small rows.
    """
    sizes = np.abs(data.y)
    least = np.quantile(sizes[sizes > EPSILON * sizes.max()], 0.1, method="lower")
    return bool((np.abs(fit.predict(data) - data.y) <= SAME_VALUE * np.maximum(sizes, least)).all())


class Evolution:
    """tirc's own search. `PaperEvolution`, `Shortening` and `Turns` replace some of its steps."""

    def __init__(
        self,
        problem: Problem,
        threads: int | None,
        start: int | Snapshot,
        deadline: float = math.inf,
    ) -> None:
        """Draws the sample, and starts from a seed or goes on from a snapshot."""
        self.whole, problem = problem, with_few_groups(problem)
        data = problem.data
        if isinstance(start, Snapshot) and start.state:  # whose preset may have had more members
            population = max(problem.settings.population, start.state.member_count)
            problem = replace(problem, settings=replace(problem.settings, population=population))
        self.problem, self.threads, self._lock = problem, threads, threading.Lock()
        self.seed = start.seed if isinstance(start, Snapshot) else start
        rng = np.random.default_rng(self.seed)
        self._stream = int(rng.integers(2**63))
        self._order = start.order if isinstance(start, Snapshot) else self._column_order()
        self._drawn = draw_sample(data, problem.settings.max_rows, rng, self._order)
        firsts = distinct_columns(data, self._drawn)
        self._first_equal = {i: firsts[i] for i in self._order or firsts if i in firsts}
        self._judgements: dict[tuple[str, int], bool] = {}  # by the test and the last gain
        self.history: list[Progress] = []
        self.is_repeatable = True  # unless a deadline cut the first population short
        if isinstance(start, Snapshot):
            self.history = list(start.history)
            self._adjust(start.adjustments._replace(is_due=False), start.state)
            if start.state and start.adjustments.is_due:
                self._readjust(start.state)
            return
        self._adjust(self._first_adjustments(), None)
        self.is_repeatable = self.islands.start(self._stream, self.regressions, deadline)
        self.islands.admit(problem.guesses)
        self._record()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.whole, self.threads, self.snapshot())

    @property
    def generation(self) -> int:
        return len(self.history) - 1

    @cached_property
    def regressions(self) -> list[Proposal]:
        """Returns the regressions that seed the first population and compete in the finish."""
        return regressions(self._first_finish.draft)

    @cached_property
    def _first_finish(self) -> Finish:
        """Returns the finish on the sample as it was drawn, before any adjustment."""
        view = search_view(self._drawn, self.problem.assumptions.loss, Adjustments())
        return Finish(self.problem, self._drawn, view)

    def advance(self, deadline: float = math.inf) -> bool:
        """Breeds one generation. Returns False and changes nothing if the deadline came first."""
        with self._lock:
            following, islands = self.generation + 1, self.islands
            if not islands.advance(self._stream, following, deadline):
                return False
            if islands and self._is_time_to_readjust(following):
                self._readjust(islands.state()._replace(losses=[], last_gain=following))
            self._record()
            return True

    def admit(self, guesses: Sequence[Guess]) -> None:
        """Lets the guesses compete with the members of each population."""
        with self._lock:
            self.islands.admit(guesses)

    def members(self) -> list[Fit]:
        """Fits the members on the sample, and returns those that obey the options."""
        with self._lock:
            members, finish = self.islands.members(), self.contest().finish
        proposals = filter(None, (finish.draft(member.terms) for member in members))
        fits = [found.fit for found in map(finish.unscored, proposals) if found]
        return [replace(fit, schema=self.whole.data.schema) for fit in fits]

    def stop_reason(self) -> str | None:
        """Returns why the search should stop now, or None if it should go on."""
        if not self.islands:
            return "constant"
        if self.generation >= self.problem.settings.generations:
            return "generations"
        if self._is_exact():
            return "exact"
        return "converged" if self._has_converged() else None

    def outcome(self, stop_reason: str, deadline: float = math.inf) -> Outcome:
        """Finishes the front so far into a result.

        After the deadline, no further formula is begun, and none is refitted on all rows.
        """
        with self._lock:
            finisher, history = self._finisher(), tuple(self.history)
            contest = self.contest(deadline)
        if self.whole.data is not self.problem.data:  # half of the time is left for all groups
            contest.deadline = (time.time() + deadline) / 2
        found = finisher(contest)
        if self.whole.data is not self.problem.data:
            found = on_all_groups(found, self.whole, deadline)
        if stop_reason == "exact" and not _is_exact_on(self.whole.data, found.pick("mdl").fit):
            stop_reason = "converged"
        return found._replace(
            history=history,
            evaluations=self.problem.settings.population * len(history) if self.islands else 0,
            seed=self.seed,
            stop_reason=stop_reason,
        )

    def snapshot(self) -> Snapshot:
        with self._lock:
            state = self.islands.state() if self.islands else None
            return Snapshot(self.seed, list(self.history), state, self._adjustments, self._order)

    def contest(self, deadline: float = math.inf) -> Contest:
        """Opens a contest on the rows as the search now sees them."""
        threads = self.islands.populations[0].engine.threads if self.islands else 1
        return Contest(Finish(self.problem, self.sample, self._view), threads, deadline)

    @staticmethod
    def merged(candidates: Sequence[Contender], problem: Problem) -> Standings:
        """Weighs the candidates of several runs anew, and returns their front and rivals."""
        sample = problem.data.thinned(problem.settings.max_rows)
        drift = measure_drift(candidates, sample, problem)
        return merged(weighed(candidates, problem, drift, MadeUpRows(sample)), problem)

    def _column_order(self) -> list[int] | None:
        """Returns the order of the engine's columns, so that the user's order changes nothing."""
        return canonical_columns(self.problem.data)

    def _has_converged(self) -> bool:
        """Tells whether gains have stopped. Only residuals with a pattern get a long wait."""
        if self.islands.has_converged(self.generation):
            return True
        settings, waited = self.problem.settings, self.generation - self.islands.last_gain
        has_waited = bool(settings.patience) and waited >= settings.noise_patience
        return has_waited and self._judged(self._leaves_noise)

    def _wait_for_shrinking(self, generation: int) -> int:
        """Returns how many more generations an exact fit has, in which to get shorter.

        A search that chooses its own length waits at most a generation for each node.
        """
        size = self.islands.populations[-1].engine.most_accurate()[1]
        wait = min(size, EXACT_PATIENCE) if self.problem.settings.patience else EXACT_PATIENCE
        return self.islands.last_gain + wait - generation

    def _is_exact(self) -> bool:
        """Tells whether a fit that is exact on all rows has stopped shrinking."""
        is_settled = self.islands.is_exact() and self._wait_for_shrinking(self.generation) <= 0
        return is_settled and self._judged(self._holds_on_all_rows)

    def _judged(self, test: Callable[[Fit], bool]) -> bool:
        """Puts the best model to a test. That takes a fit, so it is done once after each gain."""
        if (key := (test.__name__, self.islands.last_gain)) not in self._judgements:
            with self._lock:
                best = self._best_on_sample()
                self._judgements[key] = best is not None and test(best)
        return self._judgements[key]

    def _finisher(self) -> Callable[[Contest], Outcome]:
        """Returns the finish of the search so far, which needs nothing of its later state."""
        members, regressions = self.islands.front(), self.regressions
        return lambda contest: ranked(*gather(members, regressions, contest), contest)

    def _first_adjustments(self) -> Adjustments:
        """Gives a constant sample some rows that differ, and categories a first guide."""
        adjustments, data = Adjustments(), self.problem.data
        if data.variation and not self._drawn.variation:
            level = Expression(number(self._drawn.mean), ())
            adjustments = readjusted(adjustments, level, self._drawn, data, SQUARED)
        if self._drawn.varying_codes:
            likeliest = sorted(self.regressions, key=self._first_finish.rough_nats)[:GUIDES]
            scored = filter(None, map(self._first_finish, likeliest))
            if best := min(scored, key=lambda candidate: candidate.nats, default=None):
                adjustments = adjustments._replace(guide=best.fit.expression)
        return adjustments

    def _most_accurate(self) -> tuple[float, int]:
        """Returns the 1 − R² and the size of the most accurate model, under the user's weights."""
        return self.islands.populations[0].engine.most_accurate() if self.islands else (1.0, 2)

    def _adjust(self, adjustments: Adjustments, state: State | None) -> None:
        """Builds the sample, its view and the islands, and restores their members from `state`."""
        problem, populations = self._bred_problem(adjustments), []
        sample = with_extra_rows(self._drawn, problem.data, adjustments)
        view = search_view(sample, problem.assumptions.loss, adjustments)
        if self._first_equal and sample.variation and len(problem.data.y) >= FEWEST_ROWS:
            levels = label_levels(sample, view, problem.assumptions.loss, adjustments.guide)
            views = island_views(view, problem.settings)
            populations = [
                Population(rows, problem, self._first_equal, self.threads, i, len(views), levels)
                for i, rows in enumerate(views)
            ]
        islands = Islands(populations, problem)
        if state:
            islands.restore(state)
        self._adjustments, self.islands = adjustments, islands
        self.sample, self._view = sample, view

    def _bred_problem(self, adjustments: Adjustments) -> Problem:
        """Returns the problem as the populations get it."""
        return self.problem

    def _is_time_to_readjust(self, generation: int) -> bool:
        """Tells whether the sample and its view should now follow the best model."""
        is_sampled = len(self.problem.data.y) > len(self._drawn.y)
        is_settled = self._wait_for_shrinking(generation) == 1
        if generation in ADJUSTING_GENERATIONS[:3] and self.sample.varying_codes:
            return True
        return (is_sampled or self.problem.assumptions.loss.search_follows_fit) and (
            generation in ADJUSTING_GENERATIONS or (is_settled and self.islands.is_exact())
        )

    def _readjust(self, state: State) -> None:
        """Adjusts the sample and its view to the best model, if that changes them."""
        if not (best := self._best_on_sample()):
            return
        data, loss = self.problem.data, self.problem.assumptions.loss
        adjustments = readjusted(self._adjustments, best.expression, self._drawn, data, loss)
        if adjustments != self._adjustments:
            self._adjust(adjustments, state)

    def _record(self) -> None:
        """Appends the best model up to this generation to the history."""
        error, size = self._most_accurate()
        latest = Progress(len(self.history), 1 - error, size)
        best = max([latest, *self.history[-1:]], key=merit)
        self.history.append(best._replace(generation=latest.generation))

    def _leaves_noise(self, best: Fit) -> bool:
        """Tells whether the best model's residuals are noise, and not just rounding."""
        loss, columns = self.problem.assumptions.loss, self.islands.populations[0].columns
        return not self.islands.is_exact() and leaves_noise(best, self.sample, loss, columns)

    def _holds_on_all_rows(self, best: Fit) -> bool:
        """Tells whether the best model is exact on all rows, and not only on the sample."""
        if not _is_exact_on(data := self.problem.data, best):
            return False
        bar = data.exact_error * data.variation
        bar *= 1 if len(best.free) <= TRUSTED_CONSTANTS else STRICTER
        error = data.squared_error(best.predict(data))
        return error <= max(2 * bar, 1e3 * data.rounding)

    def _best_on_sample(self) -> Fit | None:
        """Fits the member of lowest loss to its optimum, since the search's steps may diverge.

        It is the last population's, which goes by relative errors where those count too.
        """
        if not (self.islands and (front := self.islands.populations[-1].front())):
            return None
        finish = self.contest().finish
        proposal = finish.draft.labelled(finish.draft(front[0].terms, front[0].rows))
        return found.fit if proposal and (found := finish.unscored(proposal)) else None
