"""Scores the engine's children on one or more threads."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from ._core import Engine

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
    abandoned = threading.Event()
    owners: dict[int, int] = {}

    def score(thread: int, part: int) -> bool:
        start = engine.score(thread, part, parts, 0)
        # The engine pauses often, so that signals and the clock get their turn.
        while start is not None and not abandoned.is_set() and time.time() < deadline:
            start = engine.score(thread, part, parts, start)
        return start is None

    def work(thread: int) -> bool:
        """Its own parts, whose terms it has seen before, and then any that are left."""
        wanted = dict.fromkeys([*range(thread, parts, threads), *reversed(range(parts))])
        claimed = (part for part in wanted if owners.setdefault(part, thread) == thread)
        return all(not abandoned.is_set() and score(thread, part) for part in claimed)

    if threads == 1:
        return score(0, 0)
    with ThreadPoolExecutor(threads - 1, thread_name_prefix="tirc") as pool:
        try:
            others = [pool.submit(work, thread) for thread in range(1, threads)]
            return all([work(0), *(other.result() for other in others)])
        finally:
            abandoned.set()
