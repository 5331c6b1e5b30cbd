"""Scores the engine's children on one or more threads."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from ._core import Engine

ROWS_PER_THREAD = 1500  # below this, a thread costs more than it gives
MOST_DEFAULT_THREADS = 8


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_threads(rows: int, population: int) -> int:
    worthwhile = rows * min(population, 1000) // (1000 * ROWS_PER_THREAD)
    return max(1, min(available_cores(), MOST_DEFAULT_THREADS, worthwhile))


def score_children(engine: Engine, deadline: float) -> bool:
    """False if the deadline came first. No thread outlives the call, so a fork is safe."""
    abandoned = threading.Event()

    def score(share: int) -> bool:
        start = engine.score(share, 0)
        # The engine pauses often, so that signals and the clock get their turn.
        while start is not None and not abandoned.is_set() and time.time() < deadline:
            start = engine.score(share, start)
        return start is None

    if engine.shares == 1:
        return score(0)
    with ThreadPoolExecutor(engine.shares - 1, thread_name_prefix="tirc") as pool:
        try:
            others = [pool.submit(score, share) for share in range(1, engine.shares)]
            return all([score(0), *(other.result() for other in others)])
        finally:
            abandoned.set()
