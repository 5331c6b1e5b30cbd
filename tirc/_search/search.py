"""`Search`: one population, advanced a generation at a time."""

import math
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._data.table import distinct_columns, draw_sample
from .._model.formula import Formula
from .._model.result import Progress, Result
from .front import final_front, fitted_members
from .guesses import read_guesses
from .options import CHECKS, check_options, draw_seed, read_formulas
from .population import Survivor
from .populations import Populations, State
from .problem import Problem, read_problem

SEARCH_OPTIONS = [
    name for name in CHECKS if name not in ("callback", "checkpoint", "runs", "executor")
]
PATIENCE = 40  # generations for which an exact fit has not shrunk
FEWEST_ROWS = 3  # a term and an intercept must leave a row over


class Snapshot(NamedTuple):
    """With the problem, all that is needed to go on exactly as the search would have."""

    seed: int
    history: list[Progress]
    state: State | None  # None if there was nothing to search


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
        return fitted_members(members, self._problem, self._sample)

    def step(self) -> None:
        """Runs one generation."""
        self._advance(math.inf)

    def inject(self, models: Iterable[Formula | str]) -> None:
        """Refits the models here, and lets them compete for a place in the population."""
        problem, given = self._problem, read_formulas("models", models)
        formulas = read_guesses(given, problem.table, problem.names, problem.settings)
        with self._lock:
            if self._populations:
                self._populations.admit([guess.form for guess in formulas])

    def result(self) -> Result:
        """The front so far. The search can go on afterwards."""
        return self._result(self._stop_reason() or "unfinished")

    def __reduce__(self) -> tuple[Any, ...]:
        return open_search, (self._problem, self._threads, self._snapshot(), math.inf)

    def _open(
        self, problem: Problem, threads: int | None, start: int | Snapshot, deadline: float
    ) -> None:
        table, settings = problem.table, problem.settings
        self._problem, self._threads, self._lock = problem, threads, threading.Lock()
        self._seed = start.seed if isinstance(start, Snapshot) else start
        rng = np.random.default_rng(self._seed)
        self._stream = int(rng.integers(2**63))
        self._sample = draw_sample(table, settings.max_rows, rng)
        self._history: list[Progress] = []
        self._populations: Populations | None = None
        stand_ins = distinct_columns(table, self._sample)
        if stand_ins and self._sample.variation and len(table.y) >= FEWEST_ROWS:
            self._populations = Populations(self._sample, table.box, stand_ins, settings, threads)
        if isinstance(start, Snapshot):
            self._history = list(start.history)
            if self._populations and start.state:
                self._populations.restore(start.state)
            return
        if self._populations:
            self._populations.start(self._stream, deadline)
            self._populations.admit([guess.form for guess in problem.guesses])
        self._record()

    def _advance(self, deadline: float) -> bool:
        with self._lock:
            following = self.generation + 1
            if self._populations and not self._populations.advance(
                self._stream, following, deadline
            ):
                return False
            self._record()
            return True

    def _record(self) -> None:
        error, size = self._populations.most_accurate() if self._populations else (1.0, 2)
        latest = Progress(len(self._history), 1 - error, size)
        if self._history and (self._history[-1].r2, -self._history[-1].size) > (latest.r2, -size):
            latest = self._history[-1]._replace(generation=latest.generation)
        self._history.append(latest)

    def _stop_reason(self) -> str | None:
        settings = self._problem.settings
        if not self._populations:
            return "constant"
        if self.generation >= settings.generations:
            return "generations"
        quiet = self.generation - self._populations.last_gain
        if settings.stop_when_exact and quiet >= PATIENCE and self._populations.is_exact():
            return "exact"
        if settings.patience and quiet >= max(settings.patience, self._populations.last_gain // 2):
            return "converged"
        return None

    def _result(self, stop_reason: str) -> Result:
        problem = self._problem
        with self._lock:
            survivors = self._populations.front() if self._populations else []
            history = tuple(self._history)
        # The user's guesses stand as they are, whatever the search's guards made of them, and
        # cost nothing to name, since they were not searched for.
        survivors += [Survivor(guess.form) for guess in problem.guesses]
        return Result(
            final_front(survivors, problem, self._sample, hurried=stop_reason == "interrupted"),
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
            return Snapshot(self._seed, list(self._history), state)


def open_search(
    problem: Problem, threads: int | None, start: int | Snapshot, deadline: float
) -> Search:
    """A search of a checked problem, from a seed or from a snapshot."""
    search = Search.__new__(Search)
    search._open(problem, threads, start, deadline)
    return search
