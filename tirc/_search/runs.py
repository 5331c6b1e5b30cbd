"""Independent searches, here or on an executor, and the merging of their fronts."""

from collections.abc import Generator, Sequence
from concurrent.futures import Executor, Future, as_completed
from contextlib import closing
from dataclasses import replace

import numpy as np

from .._model.result import STOP_REASONS, Progress, Result
from .checkpoint import Checkpoint
from .front import merged_front
from .options import draw_seed
from .problem import Problem
from .progress import advance_bar, progress_bar
from .run import Run, perform


def perform_runs(run: Run, count: int, executor: Executor | None) -> Result:
    if executor and run.callback:
        raise ValueError("a callback cannot follow searches that run on an executor")
    seed = _common_seed(run)
    parts = [_part(run, seed, index, executor is not None) for index in range(count)]
    results: dict[int, Result] = {}
    try:
        with (
            progress_bar(run.progress, count, "run") as bar,
            closing(_on_executor(parts, executor) if executor else _in_turn(parts)) as finished,
        ):
            for index, result in finished:
                results[index] = result
                best = max((r.history[-1] for r in results.values()), key=_merit)
                advance_bar(bar, len(results), best.r2, best.size)
    except KeyboardInterrupt:
        if not results:
            raise
        results = {i: replace(result, stop_reason="interrupted") for i, result in results.items()}
    return _merge([results[index] for index in sorted(results)], seed, run.problem)


def _common_seed(run: Run) -> int:
    if run.seed is not None:
        return run.seed
    saved = Checkpoint(run.checkpoint, run.problem).read(None) if run.checkpoint else None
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


def _in_turn(parts: Sequence[Run]) -> Generator[tuple[int, Result], None, None]:
    for index, part in enumerate(parts):
        yield index, (result := perform(part))
        if result.stop_reason in ("max_time", "callback", "interrupted"):
            return


def _on_executor(
    parts: Sequence[Run], executor: Executor
) -> Generator[tuple[int, Result], None, None]:
    futures: dict[Future[Result], int] = {}
    try:
        for index, part in enumerate(parts):
            futures[executor.submit(perform, part)] = index
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        for future in futures:
            future.cancel()


def _merit(progress: Progress) -> tuple[float, int]:
    return progress.r2, -progress.size


def _merge(results: Sequence[Result], seed: int, problem: Problem) -> Result:
    histories = [result.history for result in results]
    history = tuple(
        max((h[min(i, len(h) - 1)] for h in histories), key=_merit)._replace(generation=i)
        for i in range(max(map(len, histories)))
    )
    return replace(
        results[0],
        _candidates=merged_front([c for result in results for c in result._candidates], problem),
        history=history,
        evaluations=sum(result.evaluations for result in results),
        seed=seed,
        stop_reason=max((result.stop_reason for result in results), key=STOP_REASONS.index),
    )
