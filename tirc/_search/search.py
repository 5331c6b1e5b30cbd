"""`Search`: one search, advanced a generation at a time."""

import math
import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data.table import distinct_columns, draw_sample
from .._fit.driver import squared_error
from .._fit.losses import SQUARED
from .._formula.tree import Expression, number
from .._model.formula import Formula
from .._model.result import Progress, Result
from .finisher import Haste
from .focus import Focus, refocused, search_view, with_extra_rows
from .front import final_front, finisher_for, fitted_members
from .guesses import read_guesses
from .options import CHECKS, check_options, draw_seed, read_formulas
from .populations import Populations, State
from .problem import Problem, read_problem

SEARCH_OPTIONS = [
    name for name in CHECKS if name not in ("callback", "checkpoint", "runs", "executor")
]
EXACT_PATIENCE = 40  # generations for which an exact fit has not shrunk
FEWEST_ROWS = 3  # a term and an intercept must leave a row over
REFOCUS_GENERATIONS = (4, 12, 30, 70, 150, 300)
# A formula with more constants can come within `exact_error` of a law that it is not.
FEW_CONSTANTS, STRICTER = 4, 1e-4


class Snapshot(NamedTuple):
    """With the problem, all that is needed to go on exactly as the search would have."""

    seed: int
    history: list[Progress]
    state: State | None  # None if there was nothing to search
    focus: Focus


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
            members = self._populations.members() if self._populations else []
            finisher = finisher_for(self._problem, self._sample, self._view, Haste())
        return fitted_members(members, finisher)

    def step(self) -> None:
        """Runs one generation."""
        self._advance(math.inf)

    def inject(self, models: Iterable[Formula | str]) -> None:
        """Refits the formulas here, and lets them compete for a place in the population."""
        given = read_formulas("models", models)
        guesses = read_guesses(given, self._problem.data, self._problem.settings)
        with self._lock:
            if self._populations:
                self._populations.admit([guess.form for guess in guesses])

    def result(self) -> Result:
        """The front so far. The search can go on afterwards."""
        return self._result(self._stop_reason() or "unfinished", Haste())

    def __reduce__(self) -> tuple[Any, ...]:
        return open_search, (self._problem, self._threads, self._snapshot(), math.inf)

    def _open(
        self, problem: Problem, threads: int | None, start: int | Snapshot, deadline: float
    ) -> None:
        table = problem.table
        self._problem, self._threads, self._lock = problem, threads, threading.Lock()
        self._seed = start.seed if isinstance(start, Snapshot) else start
        rng = np.random.default_rng(self._seed)
        self._stream = int(rng.integers(2**63))
        self._drawn = draw_sample(table, problem.settings.max_rows, rng)
        self._stand_ins = distinct_columns(table, self._drawn)
        self._history: list[Progress] = []
        self._is_repeatable = True  # unless a deadline cut the first population short
        self._exactness: tuple[int, bool] | None = None  # of the best model since that last gain
        if isinstance(start, Snapshot):
            self._history = list(start.history)
            self._focus_on(start.focus, start.state)
            return
        focus = Focus()
        if table.variation and not self._drawn.variation:
            level = Expression(number(self._drawn.mean), ())
            focus = refocused(focus, level, self._drawn, table, SQUARED)
        self._focus_on(focus, None)
        if self._populations:
            self._is_repeatable = self._populations.start(self._stream, deadline)
            self._populations.admit([guess.form for guess in problem.guesses])
        self._record()

    def _focus_on(self, focus: Focus, state: State | None) -> None:
        problem, populations = self._problem, None
        sample = with_extra_rows(self._drawn, problem.table, focus)
        view = search_view(sample, problem.assumptions.loss, focus)
        if self._stand_ins and sample.variation and len(problem.table.y) >= FEWEST_ROWS:
            populations = Populations(view, problem, self._stand_ins, self._threads)
            if state:
                populations.restore(state)
        self._focus, self._sample, self._view, self._populations = focus, sample, view, populations

    def _advance(self, deadline: float) -> bool:
        with self._lock:
            following, populations = self.generation + 1, self._populations
            if populations and not populations.advance(self._stream, following, deadline):
                return False
            if populations and self._is_time_to_refocus(populations, following):
                self._refocus(populations.state()._replace(losses=[], last_gain=following))
            self._record()
            return True

    def _is_time_to_refocus(self, populations: Populations, generation: int) -> bool:
        problem = self._problem
        is_sampled = len(problem.table.y) > len(self._drawn.y) and problem.settings.refine
        is_settled = generation - populations.last_gain == EXACT_PATIENCE - 1
        return (is_sampled or problem.assumptions.loss.name == "huber") and (
            generation in REFOCUS_GENERATIONS or (is_settled and populations.is_exact())
        )

    def _refocus(self, state: State) -> None:
        if best := self._best_on_sample():
            loss = self._problem.assumptions.loss
            focus = refocused(self._focus, best._expression, self._drawn, self._problem.table, loss)
            if focus != self._focus:
                self._focus_on(focus, state)

    def _best_on_sample(self) -> Formula | None:
        problem = replace(self._problem, data=self._problem.data._replace(table=self._sample))
        best = self._populations.best() if self._populations else []
        return next(
            iter(fitted_members(best, finisher_for(problem, self._sample, self._view, Haste()))),
            None,
        )

    def _record(self) -> None:
        error, size = self._populations.most_accurate() if self._populations else (1.0, 2)
        latest = Progress(len(self._history), 1 - error, size)
        if self._history and (self._history[-1].r2, -self._history[-1].size) > (latest.r2, -size):
            latest = self._history[-1]._replace(generation=latest.generation)
        self._history.append(latest)

    def _stop_reason(self) -> str | None:
        settings, populations = self._problem.settings, self._populations
        if not populations:
            return "constant"
        if self.generation >= settings.generations:
            return "generations"
        quiet = self.generation - populations.last_gain
        if settings.stop_when_exact and quiet >= EXACT_PATIENCE and populations.is_exact():
            if not self._exactness or self._exactness[0] != populations.last_gain:
                with self._lock:
                    self._exactness = populations.last_gain, self._holds_on_all_rows()
            if self._exactness[1]:
                return "exact"
        return "converged" if populations.has_converged(self.generation) else None

    def _holds_on_all_rows(self) -> bool:
        table, best = self._problem.table, self._best_on_sample()
        if best is None:
            return False
        bar = (
            table.exact_error
            * table.variation
            * (1 if len(best.constants) <= FEW_CONSTANTS else STRICTER)
        )
        return squared_error(best._expression, table) <= max(2 * bar, 1e3 * table.rounding)

    def _result(self, stop_reason: str, haste: Haste) -> Result:
        problem = self._problem
        with self._lock:
            survivors = self._populations.front() if self._populations else []
            history = tuple(self._history)
            finisher = finisher_for(problem, self._sample, self._view, haste)
        return Result(
            *final_front(survivors, finisher),
            problem.settings.select,
            len(problem.table.y),
            history,
            problem.settings.population * len(history) if self._populations else 0,
            self._seed,
            stop_reason,
        )

    def _snapshot(self) -> Snapshot:
        with self._lock:
            state = self._populations.state() if self._populations else None
            return Snapshot(self._seed, list(self._history), state, self._focus)


def open_search(
    problem: Problem, threads: int | None, start: int | Snapshot, deadline: float
) -> Search:
    """A search of a checked problem, from a seed or from a snapshot."""
    search = Search.__new__(Search)
    search._open(problem, threads, start, deadline)
    return search
