"""One search from start to stop: the loop over generations."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .._model.result import Result
from .._search.options import draw_seed
from .._search.problem import Problem
from .checkpoint import Checkpoint
from .progress import advance_bar, progress_bar
from .search import Search, open_search
from .stopping import StopRequest

# Kept back from `max_time` for the refit on the rows outside the sample, up to half of it.
SECONDS_PER_EXTRA_ROW = 1e-6
# Seconds in which further models of the front are still begun.
OVERTIME, INTERRUPTED_OVERTIME = 0.4, 0.15


@dataclass(frozen=True)
class Run:
    seed: int | None
    threads: int | None
    deadline: float  # on the wall clock, which other machines share
    progress: bool | None
    callback: Callable[[Search], object] | None
    checkpoint: Path | None
    stop: StopRequest | None = None


def perform(problem: Problem, run: Run) -> Result:
    refit_time = max(len(problem.table.y) - problem.settings.max_rows, 0) * SECONDS_PER_EXTRA_ROW
    deadline = run.deadline - min(refit_time, (run.deadline - time.time()) / 2)
    checkpoint = Checkpoint(run.checkpoint, problem) if run.checkpoint else None
    snapshot = checkpoint.read(run.seed) if checkpoint else None
    start = snapshot or (draw_seed() if run.seed is None else run.seed)
    search = open_search(problem, run.threads, start, deadline)
    checkpoint = checkpoint if search._is_repeatable else None
    try:
        stop_reason = _loop(search, run, deadline, checkpoint)
        if checkpoint:
            checkpoint.write(search._snapshot())
        if stop_reason != "interrupted":
            return search._result(stop_reason, max(run.deadline, time.time()) + OVERTIME)
    except KeyboardInterrupt:
        pass  # no checkpoint here: the interrupt may have come in the middle of a step
    return search._result("interrupted", time.time() + INTERRUPTED_OVERTIME)


def _loop(search: Search, run: Run, deadline: float, checkpoint: Checkpoint | None) -> str:
    total = search._problem.settings.generations
    with progress_bar(run.progress, total, "gen", search.generation) as bar:
        while not (stop_reason := search._stop_reason()):
            if checkpoint and checkpoint.is_due():
                checkpoint.write(search._snapshot())
            if run.stop and run.stop.is_made():
                return "interrupted"
            if time.time() >= deadline or not search._advance(deadline):
                return "max_time"
            advance_bar(bar, *search._history[-1])
            if run.callback and run.callback(search):
                return "callback"
        return stop_reason
