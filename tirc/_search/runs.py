"""Runs searches from start to stop, here or on an executor, and merges their fronts.

A `StopRequest` carries Ctrl-C to the workers.
"""

import math
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from .._results.selection import STOP_REASONS, Outcome
from .checkpoint import Checkpoint
from .drafting import LABELLED_SHARE
from .evolution import Evolution, merit
from .options import draw_seed
from .paper import PaperEvolution
from .problem import Problem
from .progress import advance_bar, progress_bar
from .proposal import Contender
from .shortening import Shortening
from .threads import MOST_DEFAULT_THREADS, available_cores, lasting_threads
from .turns import Turns

# Kept back from `max_time` for the final fits, up to half of it.
FINISH_SHARE, SECONDS_PER_EXTRA_ROW, SECONDS_PER_GROUP = 0.2, 1e-6, 2e-3
# A fit cannot be cut short, and all those of a formula take this times its rows and values squared.
SECONDS_PER_PRODUCT = 1e-8
# Seconds in which further models of the front are still begun.
OVERTIME, INTERRUPTED_OVERTIME = 0.4, 0.15

ASKING_INTERVAL = 0.1  # seconds between two looks at Dask's stop event


class StopRequest:
    """Asks runs to stop, by a file that they look for, or by an event of Dask's scheduler."""

    def __init__(self, dask_client: Any = None) -> None:
        name = f"tirc-stop-{uuid.uuid4().hex}"
        self.path, self.asked = Path(tempfile.gettempdir(), name), 0.0
        self.event: Any = None
        if dask_client is not None:
            from distributed import Event

            self.event = Event(name, dask_client)

    def make(self) -> None:
        if self.event is None:
            self.path.touch()
        else:
            self.event.set()

    def withdraw(self) -> None:
        self.path.unlink(missing_ok=True)

    def is_made(self) -> bool:
        if self.event is None:
            return self.path.exists()
        if time.monotonic() < self.asked + ASKING_INTERVAL:
            return False
        self.asked = time.monotonic()
        return bool(self.event.is_set())


@dataclass(frozen=True)
class Run:
    """How one search is to be run, as opposed to what it searches for."""

    seed: int | None
    threads: int | None
    deadline: float  # on the wall clock, which other machines share
    progress: bool | None
    callback: Callable[[Evolution], object] | None
    checkpoint: Path | None
    stop: StopRequest | None = None
    share: float = 1.0  # of the time that is left when it starts, since other outputs wait


Job = tuple[Problem, Run]
Keep = Callable[[int, Outcome], None]  # takes a job's index and its outcome


def kind_of(problem: Problem) -> type[Evolution]:
    """Returns the class of search that suits the problem."""
    if problem.form:
        return Turns
    if problem.assumptions.tolerance:
        return Shortening
    return PaperEvolution if problem.settings.is_paper else Evolution


@lasting_threads()
def perform(problem: Problem, run: Run) -> Outcome:
    """Runs one search until it stops, and finishes it. Ctrl-C keeps the front so far."""
    if run.share < 1:
        run = replace(run, deadline=time.time() + (run.deadline - time.time()) * run.share)
    refit_time = max(len(problem.data.y) - problem.settings.max_rows, 0) * SECONDS_PER_EXTRA_ROW
    refit_time += len(problem.data.schema.groups) * SECONDS_PER_GROUP
    left = run.deadline - time.time()
    kept_back = min(max(refit_time, FINISH_SHARE * left), left / 2) if left < math.inf else 0
    deadline = run.deadline - kept_back
    checkpoint = Checkpoint(run.checkpoint, problem) if run.checkpoint else None
    snapshot = checkpoint.read(run.seed) if checkpoint else None
    start = snapshot or (draw_seed() if run.seed is None else run.seed)
    timely = _with_timely_formulas(problem, deadline - time.time())
    evolution = kind_of(problem)(timely, run.threads, start, deadline)
    checkpoint = checkpoint if evolution.is_repeatable else None
    try:
        stop_reason = _loop(evolution, run, deadline, checkpoint)
        if checkpoint:
            checkpoint.write(evolution.snapshot())
        if stop_reason != "interrupted":
            end = max(run.deadline, time.time()) + OVERTIME * run.share
            outcome = evolution.outcome(stop_reason, end)
            is_late = time.time() > run.deadline or timely is not problem
            return outcome._replace(stop_reason="max_time") if is_late else outcome
    except KeyboardInterrupt:
        pass  # no checkpoint here: the interrupt may have come in the middle of a step
    return evolution.outcome("interrupted", time.time() + INTERRUPTED_OVERTIME)


def _with_timely_formulas(problem: Problem, seconds: float) -> Problem:
    """Limits the values of one formula, if all labels together could not be fitted in time."""
    data, settings = problem.data, problem.settings
    rows = min(len(data.y), settings.max_rows)
    most = math.sqrt((max(seconds, 0) + 1) / (SECONDS_PER_PRODUCT * rows))
    if data.schema.groups or sum(data.varying_codes.values()) <= LABELLED_SHARE * most:
        return problem
    return replace(problem, settings=replace(settings, most_values=most))


def _loop(evolution: Evolution, run: Run, deadline: float, checkpoint: Checkpoint | None) -> str:
    """Advances the search until something stops it, and returns the reason."""
    total = evolution.problem.settings.generations
    with progress_bar(run.progress, total, "gen", evolution.generation) as bar:
        while not (stop_reason := evolution.stop_reason()):
            if checkpoint and checkpoint.is_due():
                checkpoint.write(evolution.snapshot())
            if run.stop and run.stop.is_made():
                return "interrupted"
            if time.time() >= deadline or not evolution.advance(deadline):
                return "max_time"
            advance_bar(bar, *evolution.history[-1])
            if run.callback and run.callback(evolution):
                return "callback"
        return stop_reason


def perform_runs(
    problems: Sequence[Problem], runs: Sequence[Run], count: int, executor: Executor | None
) -> list[Outcome]:
    """Runs `count` searches of each problem, and returns a merged outcome for each problem.

    Without a callback or an executor, several problems run at once and share the threads.
    """
    first, outcomes = runs[0], dict[int, Outcome]()
    if executor and first.callback:
        raise ValueError("a callback cannot follow searches that run on an executor")
    threads = first.threads or min(available_cores(), MOST_DEFAULT_THREADS)
    workers = 1 if first.callback else min(threads, len(problems))
    own = first.threads if workers == 1 else threads // workers
    if executor:  # whose workers already fill the cores
        own = first.threads or 1
    seeds = [_common_seed(problem, run) for problem, run in zip(problems, runs, strict=True)]
    waves = 1 if executor else math.ceil(len(problems) / workers)
    jobs: list[Job] = []
    for part in range(count):
        for problem, run, seed in zip(problems, runs, seeds, strict=True):
            share = 1 / max(waves - len(jobs) // workers, 1)
            jobs.append((problem, _part(replace(run, threads=own, share=share), seed, part)))
    with progress_bar(first.progress, len(jobs), "run") as bar:

        def keep(index: int, outcome: Outcome) -> None:
            outcomes[index] = outcome
            best = max((each.history[-1] for each in outcomes.values()), key=merit)
            advance_bar(bar, len(outcomes), best.r2, best.size)

        try:
            if executor:
                _on_executor(jobs, executor, keep)
            elif workers > 1:
                with ThreadPoolExecutor(workers) as pool:
                    _on_executor(jobs, pool, keep)
            else:
                _in_turn(jobs, keep)
        except KeyboardInterrupt:
            if not outcomes:
                raise
            outcomes = {i: each._replace(stop_reason="interrupted") for i, each in outcomes.items()}
    found = []
    for index, (problem, seed) in enumerate(zip(problems, seeds, strict=True)):
        own_runs = [outcomes[i] for i in sorted(outcomes) if i % len(problems) == index]
        if not own_runs:  # Ctrl-C or the clock kept it from starting, so it gets a first population
            bare = perform(problem, replace(jobs[index][1], deadline=0, checkpoint=None))
            own_runs = [bare._replace(stop_reason=_gravest_reason(outcomes.values()))]
        found.append(_merge(own_runs, seed, problem) if count > 1 else own_runs[0])
    return found


def _gravest_reason(outcomes: Iterable[Outcome]) -> str:
    """Returns the reason for which several runs count as having stopped."""
    return max((outcome.stop_reason for outcome in outcomes), key=STOP_REASONS.index)


def _common_seed(problem: Problem, run: Run) -> int:
    """Returns the seed from which a problem's runs derive theirs: given, saved or drawn."""
    if run.seed is not None:
        return run.seed
    saved = Checkpoint(run.checkpoint, problem).read(None) if run.checkpoint else None
    return saved.seed if saved else draw_seed()


def _part(run: Run, seed: int, index: int) -> Run:
    """Gives one of several runs its seed and checkpoint. The first is the search of `runs=1`."""
    run = replace(run, seed=seed, progress=False)
    if index == 0:
        return run
    part_seed = np.random.SeedSequence(seed, spawn_key=[index]).generate_state(1, np.uint64)[0]
    path = run.checkpoint and run.checkpoint.with_name(f"{run.checkpoint.name}.{index}")
    return replace(run, seed=int(part_seed), checkpoint=path)


def _in_turn(jobs: Sequence[Job], keep: Keep) -> None:
    """Runs the jobs one by one. A problem that its callback or the clock stopped gets no more."""
    stopped = set()
    for index, (problem, run) in enumerate(jobs):
        if problem not in stopped:
            keep(index, outcome := perform(problem, run))
            if outcome.stop_reason == "interrupted":
                raise KeyboardInterrupt
            if outcome.stop_reason in ("max_time", "callback"):
                stopped.add(problem)


def _on_executor(jobs: Sequence[Job], executor: Executor, keep: Keep) -> None:
    """Runs the jobs on an executor. On Ctrl-C, those that have begun stop and keep their fronts."""
    is_dask = type(executor).__module__.startswith("distributed")
    client = getattr(executor, "_client", None) if is_dask else None
    # As a task's result, the data goes to each Dask worker once, and outlives a worker's death.
    shared = {
        problem: problem if client is None else client.submit(copy, problem, pure=False)
        for problem in dict(jobs)
    }
    stop = StopRequest(client)
    futures: dict[Future[Outcome | None], int] = {}
    try:
        for index, (problem, run) in enumerate(jobs):
            stoppable = replace(run, stop=stop)
            futures[executor.submit(_perform_unless_stopped, shared[problem], stoppable)] = index
        _collect(futures, keep)
    except BaseException as failure:
        stop.make()
        if isinstance(failure, KeyboardInterrupt):
            _collect(futures, keep, skips_failures=True)
        else:
            wait([future for future in futures if not future.cancel()])
        raise
    finally:
        stop.withdraw()


def _perform_unless_stopped(problem: Problem, run: Run) -> Outcome | None:
    return None if run.stop and run.stop.is_made() else perform(problem, run)


def _collect(
    futures: Mapping[Future[Outcome | None], int], keep: Keep, skips_failures: bool = False
) -> None:
    """Passes each outcome to `keep` as it arrives."""
    pending = set(futures)
    while pending:  # in short waits, since Ctrl-C cannot break one on Windows
        done, pending = wait(pending, 0.1, FIRST_COMPLETED)
        for future in done:
            if not (skips_failures and future.exception()) and (outcome := future.result()):
                keep(futures[future], outcome)


def _merge(outcomes: Sequence[Outcome], seed: int, problem: Problem) -> Outcome:
    """Merges the fronts and the histories of one problem's runs."""
    histories = [outcome.history for outcome in outcomes]
    history = tuple(
        max((h[min(i, len(h) - 1)] for h in histories), key=merit)._replace(generation=i)
        for i in range(max(map(len, histories)))
    )
    every = [cast(Contender, c) for each in outcomes for c in each.front + each.rivals]
    front, rivals = kind_of(problem).merged(every, problem)
    worth = front[0].worth  # one result has one
    guesses = (
        g and replace(g, worth=worth, charge=g.charge + (g.worth - worth) * g.residuals)
        for g in outcomes[0].guesses
    )
    return outcomes[0]._replace(
        front=front,
        rivals=rivals,
        guesses=(*guesses,),
        history=history,
        evaluations=sum(outcome.evaluations for outcome in outcomes),
        seed=seed,
        stop_reason=_gravest_reason(outcomes),
    )
