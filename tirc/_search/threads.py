"""Scores the engine's children on one or more threads."""

import _thread
import os
import time
from collections.abc import Callable

from .._core import Engine

ROWS_PER_THREAD = 1500  # below this, a thread costs more than it gives
MOST_DEFAULT_THREADS = 8
PARTS_PER_THREAD = 12


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_threads(rows: int, population: int) -> int:
    worthwhile = rows * min(population, 1000) // (1000 * ROWS_PER_THREAD)
    return max(1, min(available_cores(), MOST_DEFAULT_THREADS, worthwhile))


def score_children(engine: Engine, deadline: float) -> bool:
    """False if the deadline came first. No thread outlives the call, so a fork is safe."""
    threads = engine.threads
    parts = threads * PARTS_PER_THREAD if threads > 1 else 1
    owners: dict[int, int] = {}
    scored: set[int] = set()
    failures: list[BaseException] = []

    def work(thread: int) -> None:
        """Its own parts, whose terms it has seen before, and then any that are left."""
        for part in dict.fromkeys([*range(thread, parts, threads), *reversed(range(parts))]):
            if failures or owners.setdefault(part, thread) != thread:
                continue
            start = engine.score(thread, part, parts, 0)
            # The engine pauses often, so that signals and the clock get their turn.
            while start is not None and not failures and time.time() < deadline:
                start = engine.score(thread, part, parts, start)
            if start is not None:
                return
            scored.add(part)

    _on_threads(work, threads, failures)
    return len(scored) == parts


def _on_threads(work: Callable[[int], None], threads: int, failures: list[BaseException]) -> None:
    """Bare threads and locks, since a Ctrl-C inside `threading`'s Python code can break it."""
    running: list[_thread.LockType] = []

    def assist(thread: int, lock: _thread.LockType) -> None:
        try:
            work(thread)
        except BaseException as failure:
            failures.append(failure)
        lock.release()

    def join() -> None:
        for lock in running:
            with lock:
                pass

    try:
        for thread in range(1, threads):
            lock = _thread.allocate_lock()
            lock.acquire()
            _thread.start_new_thread(assist, (thread, lock))
            running.append(lock)
        work(0)
        join()
    except BaseException as failure:
        failures.insert(0, failure)
        join()
    if failures:
        raise failures[0]
