"""`Search`: one search, advanced a generation at a time."""

import math
import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data.table import distinct_columns, draw_sample
from .._finish.contest import fitted_members
from .._finish.final_fit import FinalFit
from .._finish.grouped import on_groups
from .._finish.verdict import judge
from .._model.formula import Formula
from .._model.result import Progress, Result
from .._score.likelihoods import SQUARED
from .._search.guesses import read_guesses
from .._search.islands import Islands, State
from .._search.options import CHECKS, check_options, draw_seed, read_formulas
from .._search.problem import Problem, read_problem
from .._search.searched_rows import Adjustments, readjusted, search_view, with_extra_rows

SEARCH_OPTIONS = [
    name for name in CHECKS if name not in ("callback", "checkpoint", "runs", "executor")
]
EXACT_PATIENCE = 40  # generations for which an exact fit has not shrunk
FEWEST_ROWS = 3  # a term and an intercept must leave a row over
ADJUSTING_GENERATIONS = (4, 12, 30, 70, 150, 300)
# A formula with more constants can come within `exact_error` of a law that it is not.
TRUSTED_CONSTANTS, STRICTER = 4, 1e-4


class Snapshot(NamedTuple):
    """With the problem, all that is needed to go on exactly as the search would have."""

    seed: int
    history: list[Progress]
    state: State | None  # None if there was nothing to search
    adjustments: Adjustments


class Search:
    """A search that its caller steps. It starts at generation 0, with a first population.

    It takes the options of `evolve`, except `callback`, `checkpoint`, `runs` and `executor`.
    `generations` and `max_time` do not hold `step` back: the caller owns the loop.
    """

    def __init__(self, X: Any, y: Any, **options: Any) -> None:
        options = check_options(options, SEARCH_OPTIONS)
        seed = options["seed"] if "seed" in options else draw_seed()
        self._open(read_problem(X, y, options), options.get("n_threads"), seed, math.inf)

    @property
    def generation(self) -> int:
        """The number of steps taken."""
        return len(self._history) - 1

    @property
    def population(self) -> tuple[Formula, ...]:
        """The members, best first. They are fitted on each access, which takes a moment."""
        with self._lock:
            members = self._islands.members() if self._islands else []
            final = self._final_fit()
        return tuple(fitted_members(members, final))

    def step(self) -> None:
        """Runs one generation."""
        self._advance(math.inf)

    def inject(self, models: Iterable[Formula | str]) -> None:
        """Refits the formulas here, and lets them compete for a place in the population."""
        given = read_formulas("models", models)
        problem = self._problem
        guesses = read_guesses(
            given, problem.data, problem.settings, problem.assumptions.likelihood
        )
        with self._lock:
            if self._islands:
                self._islands.admit([guess.form for guess in guesses if guess.form])

    def result(self) -> Result:
        """The front so far. The search can go on afterwards."""
        return self._result(self._stop_reason() or "unfinished", math.inf)

    def __reduce__(self) -> tuple[Any, ...]:
        return open_search, (self._problem, self._threads, self._snapshot(), math.inf)

    def _open(
        self, problem: Problem, threads: int | None, start: int | Snapshot, deadline: float
    ) -> None:
        table = problem.table
        if isinstance(start, Snapshot) and start.state:  # whose preset may have had more members
            population = max(problem.settings.population, start.state.member_count)
            problem = replace(problem, settings=replace(problem.settings, population=population))
        self._problem, self._threads, self._lock = problem, threads, threading.Lock()
        self._seed = start.seed if isinstance(start, Snapshot) else start
        rng = np.random.default_rng(self._seed)
        self._stream = int(rng.integers(2**63))
        self._drawn = draw_sample(table, sample_size(problem), rng)
        self._first_equal = distinct_columns(table, self._drawn)
        self._history: list[Progress] = []
        self._is_repeatable = True  # unless a deadline cut the first population short
        self._exactness: tuple[int, bool] | None = None  # of the best model since that last gain
        if isinstance(start, Snapshot):
            self._history = list(start.history)
            self._adjust(start.adjustments, start.state)
            return
        adjustments = Adjustments()
        if table.variation and not self._drawn.variation:
            level = self._drawn.mean
            adjustments = readjusted(
                adjustments, lambda rows: np.full(len(rows.y), level), self._drawn, table, SQUARED
            )
        self._adjust(adjustments, None)
        if self._islands:
            self._is_repeatable = self._islands.start(self._stream, deadline)
            self._islands.admit([guess.form for guess in problem.guesses if guess.form])
        self._record()

    def _adjust(self, adjustments: Adjustments, state: State | None) -> None:
        problem, islands = self._problem, None
        sample = with_extra_rows(self._drawn, problem.table, adjustments)
        view = search_view(sample, problem.assumptions.likelihood, adjustments)
        if self._first_equal and sample.variation and len(problem.table.y) >= FEWEST_ROWS:
            islands = Islands(view, problem, self._first_equal, self._threads)
            if state:
                islands.restore(state)
        self._adjustments, self._islands = adjustments, islands
        self._sample, self._view = sample, view

    def _advance(self, deadline: float) -> bool:
        with self._lock:
            following, islands = self.generation + 1, self._islands
            if islands and not islands.advance(self._stream, following, deadline):
                return False
            if islands and self._is_time_to_readjust(islands, following):
                self._readjust(islands.state()._replace(losses=[], last_gain=following))
            self._record()
            return True

    def _is_time_to_readjust(self, islands: Islands, generation: int) -> bool:
        problem = self._problem
        is_sampled = len(problem.table.y) > len(self._drawn.y) and not problem.settings.paper_fit
        is_settled = generation - islands.last_gain == EXACT_PATIENCE - 1
        return (is_sampled or problem.assumptions.likelihood.search_follows_fit) and (
            generation in ADJUSTING_GENERATIONS or (is_settled and islands.is_exact())
        )

    def _readjust(self, state: State) -> None:
        if not (best := self._best_on_sample()):
            return
        table, likelihood = self._problem.table, self._problem.assumptions.likelihood
        adjustments = readjusted(
            self._adjustments, best._predictions, self._drawn, table, likelihood
        )
        if adjustments != self._adjustments:
            self._adjust(adjustments, state)

    def _final_fit(self) -> FinalFit:
        threads = self._islands.all[0].engine.threads if self._islands else 1
        return FinalFit(self._problem, self._sample, self._view, threads)

    def _best_on_sample(self) -> Formula | None:
        best, final = self._islands.best() if self._islands else [], self._final_fit()
        if self._problem.data.grouping:
            found = on_groups(filter(None, map(final.drafter.draft, best)), final)
            return next((own.formula for own in found if own), None)
        return next(fitted_members(best, final), None)

    def _record(self) -> None:
        error, size = self._islands.most_accurate() if self._islands else (1.0, 2)
        latest = Progress(len(self._history), 1 - error, size)
        if self._history and (self._history[-1].r2, -self._history[-1].size) > (latest.r2, -size):
            latest = self._history[-1]._replace(generation=latest.generation)
        self._history.append(latest)

    def _stop_reason(self) -> str | None:
        settings, islands = self._problem.settings, self._islands
        if not islands:
            return "constant"
        if self.generation >= settings.generations:
            return "generations"
        quiet = self.generation - islands.last_gain
        if settings.stop_when_exact and quiet >= EXACT_PATIENCE and islands.is_exact():
            if not self._exactness or self._exactness[0] != islands.last_gain:
                with self._lock:
                    self._exactness = islands.last_gain, self._holds_on_all_rows()
            if self._exactness[1]:
                return "exact"
        return "converged" if islands.has_converged(self.generation) else None

    def _holds_on_all_rows(self) -> bool:
        table, best = self._problem.table, self._best_on_sample()
        if best is None:
            return False
        bar = table.exact_error * table.variation
        bar *= 1 if len(best.constants) <= TRUSTED_CONSTANTS else STRICTER
        error = table.squared_error(best._predictions(table))
        return error <= max(2 * bar, 1e3 * table.rounding)

    def _result(self, stop_reason: str, deadline: float) -> Result:
        problem = self._problem
        with self._lock:
            survivors = self._islands.front() if self._islands else []
            history = tuple(self._history)
            final = self._final_fit()
        front, guesses, rivals, worth = judge(survivors, final, deadline)
        return Result(
            front,
            guesses,
            problem.settings.select,
            len(problem.table.y),
            history,
            problem.settings.population * len(history) if self._islands else 0,
            self._seed,
            stop_reason,
            rivals,
            worth,
        )

    def _snapshot(self) -> Snapshot:
        with self._lock:
            state = self._islands.state() if self._islands else None
            return Snapshot(self._seed, list(self._history), state, self._adjustments)


def sample_size(problem: Problem) -> int:
    """Groups keep all their rows, and each population takes its own share of them."""
    rows = len(problem.table.y)
    return rows if problem.data.grouping else min(rows, problem.settings.max_rows)


def open_search(
    problem: Problem, threads: int | None, start: int | Snapshot, deadline: float
) -> Search:
    """A search of a checked problem, from a seed or from a snapshot."""
    search = Search.__new__(Search)
    search._open(problem, threads, start, deadline)
    return search
