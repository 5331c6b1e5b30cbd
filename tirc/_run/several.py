"""Independent searches, here or on an executor, and the merging of their fronts."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, Future, as_completed, wait
from copy import copy
from dataclasses import replace

import numpy as np

from .._finish.verdict import merged
from .._model.result import STOP_REASONS, Progress, Result
from .._search.options import draw_seed
from .._search.problem import Problem
from .checkpoint import Checkpoint
from .progress import advance_bar, progress_bar
from .single import Run, perform
from .stopping import StopRequest


def perform_runs(problem: Problem, run: Run, count: int, executor: Executor | None) -> Result:
    if executor and run.callback:
        raise ValueError("a callback cannot follow searches that run on an executor")
    seed = _common_seed(problem, run)
    parts = [_part(run, seed, index, executor is not None) for index in range(count)]
    results: dict[int, Result] = {}
    with progress_bar(run.progress, count, "run") as bar:

        def keep(index: int, result: Result) -> None:
            results[index] = result
            best = max((own.history[-1] for own in results.values()), key=_merit)
            advance_bar(bar, len(results), best.r2, best.size)

        try:
            if executor:
                _on_executor(problem, parts, executor, keep)
            else:
                _in_turn(problem, parts, keep)
        except KeyboardInterrupt:
            if not results:
                raise
            results = {i: replace(own, stop_reason="interrupted") for i, own in results.items()}
    return _merge([results[index] for index in sorted(results)], seed, problem)


def _common_seed(problem: Problem, run: Run) -> int:
    if run.seed is not None:
        return run.seed
    saved = Checkpoint(run.checkpoint, problem).read(None) if run.checkpoint else None
    return saved.seed if saved else draw_seed()


def _part(run: Run, seed: int, index: int, remote: bool) -> Run:
    """The first part is the search that `runs=1` would be."""
    # An executor's workers already fill the cores.
    run = replace(run, seed=seed, progress=False, threads=run.threads or (1 if remote else None))
    if index == 0:
        return run
    own_seed = np.random.SeedSequence(seed, spawn_key=[index]).generate_state(1, np.uint64)[0]
    path = run.checkpoint and run.checkpoint.with_name(f"{run.checkpoint.name}.{index}")
    return replace(run, seed=int(own_seed), checkpoint=path)


def _in_turn(problem: Problem, parts: Sequence[Run], keep: Callable[[int, Result], None]) -> None:
    for index, part in enumerate(parts):
        keep(index, result := perform(problem, part))
        if result.stop_reason in ("max_time", "callback", "interrupted"):
            return


def _on_executor(
    problem: Problem, parts: Sequence[Run], executor: Executor, keep: Callable[[int, Result], None]
) -> None:
    """On Ctrl-C, the runs that have begun stop and hand in their fronts."""
    is_dask = type(executor).__module__.startswith("distributed")
    client = getattr(executor, "_client", None) if is_dask else None
    # As a task's result, the data goes to each Dask worker once, and outlives a worker's death.
    shared = problem if client is None else client.submit(copy, problem, pure=False)
    stop = StopRequest(client)
    futures: dict[Future[Result | None], int] = {}
    try:
        for index, part in enumerate(parts):
            future = executor.submit(_perform_unless_stopped, shared, replace(part, stop=stop))
            futures[future] = index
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


def _perform_unless_stopped(problem: Problem, run: Run) -> Result | None:
    return None if run.stop and run.stop.is_made() else perform(problem, run)


def _collect(
    futures: Mapping[Future[Result | None], int],
    keep: Callable[[int, Result], None],
    skips_failures: bool = False,
) -> None:
    for future in as_completed(futures):
        if not (skips_failures and future.exception()) and (result := future.result()):
            keep(futures[future], result)


def _merit(progress: Progress) -> tuple[float, int]:
    return progress.r2, -progress.size


def _merge(results: Sequence[Result], seed: int, problem: Problem) -> Result:
    histories = [result.history for result in results]
    history = tuple(
        max((h[min(i, len(h) - 1)] for h in histories), key=_merit)._replace(generation=i)
        for i in range(max(map(len, histories)))
    )
    # Each run's scores are at its own worth of a row, so they are put on the first run's.
    worth = results[0]._row_worth
    front, rivals = merged(
        [c.at_worth(worth) for result in results for c in (*result._candidates, *result._rivals)],
        problem,
    )
    return replace(
        results[0],
        _candidates=front,
        _rivals=rivals,
        history=history,
        evaluations=sum(result.evaluations for result in results),
        seed=seed,
        stop_reason=max((result.stop_reason for result in results), key=STOP_REASONS.index),
    )
