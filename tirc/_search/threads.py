"""Chooses how many threads to use, and breeds, scores and refits on them."""

import _thread
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from queue import SimpleQueue

from .._engines import Engine
from .settings import Settings

ROWS_FOR_TWO_THREADS = 500  # below this, a thread costs more than it gives
ROWS_PER_THREAD = 1500  # for each further one
MOST_DEFAULT_THREADS = 8
PARTS_PER_THREAD = 12


class _Helper:
    """A bare thread that runs the jobs in its inbox, until None arrives."""

    def __init__(self) -> None:
        self.inbox = SimpleQueue[Callable[[], None] | None]()
        self.process, self.started = os.getpid(), list[int]()
        self.alive = _thread.allocate_lock()

    def start(self) -> None:
        self.alive.acquire()
        # One call both starts the thread and notes that, so no signal can come between.
        self.started.extend(map(_thread.start_new_thread, [self._serve], [()]))

    def end(self) -> None:
        """Dismisses the thread and waits for it, unless a fork has left it behind."""
        self.inbox.put(None)
        if self.started and self.process == os.getpid():
            with self.alive:
                pass

    def _serve(self) -> None:
        try:
            for job in iter(self.inbox.get, None):
                job()
        finally:
            self.alive.release()


_helpers: ContextVar[list[_Helper] | None] = ContextVar("helpers", default=None)


def available_cores() -> int:
    """Counts the cores that this process may run on, within the quota of its cgroups.

    `PYTHON_CPU_COUNT` overrides the count, on every version of Python.
    """
    import proclimits

    given = os.environ.get("PYTHON_CPU_COUNT", "")
    if given.isdecimal() and int(given):
        return int(given)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, proclimits.get_cpu_limit() or math.inf))


def default_threads(rows: int, settings: Settings) -> int:
    """Returns as many threads as the work of a generation is worth."""
    work = rows * min(settings.population, 1000) // 1000 * (2 if settings.wide else 1)
    worthwhile = 1 + (work >= ROWS_FOR_TWO_THREADS) + work // ROWS_PER_THREAD
    return min(available_cores(), MOST_DEFAULT_THREADS, worthwhile) if worthwhile > 1 else 1


@contextmanager
def lasting_threads() -> Iterator[None]:
    """Keeps the helper threads that start inside the block waiting for work, until it ends."""
    token = _helpers.set(helpers := list[_Helper]())
    try:
        yield
    finally:
        _helpers.reset(token)
        for helper in helpers:
            helper.end()


def score_children(engine: Engine, deadline: float) -> bool:
    """Scores the engine's children, and returns False if the deadline came first.

    It breeds them too, unless they were adopted.
    """
    threads = engine.threads
    parts = threads * PARTS_PER_THREAD if threads > 1 else 1
    owners: dict[int, int] = {}
    scored: set[int] = set()
    failures: list[BaseException] = []

    def work(thread: int) -> None:
        """Scores this thread's parts, and then any that are left, as after a fork."""
        for part in dict.fromkeys([*range(thread, parts, threads), *reversed(range(parts))]):
            if failures or owners.setdefault(part, thread) != thread:
                continue
            engine.breed(thread, part, parts)
            start = engine.score(thread, part, parts, 0)
            # The engine pauses often, so that signals and the clock get their turn.
            while start is not None and not failures and time.time() < deadline:
                start = engine.score(thread, part, parts, start)
            if start is not None:
                return
            scored.add(part)

    on_threads(work, threads, failures)
    return len(scored) == parts


def on_threads(work: Callable[[int], None], threads: int, failures: list[BaseException]) -> None:
    """Runs `work` here and on the helper threads, and raises the first failure.

    Each failure joins `failures` at once, so that the `work` on other threads can give up.

    It uses bare threads and locks, since a Ctrl-C inside `threading`'s Python code can break that.
    """
    running: list[_thread.LockType] = []
    has_ended: list[bool] = []
    gate, kept = _thread.allocate_lock(), _helpers.get()
    helpers = [] if kept is None else kept

    def assist(thread: int) -> None:
        """Enrols this helper and works. One that starts after the end does nothing."""
        with (lock := _thread.allocate_lock()):
            with gate:
                if has_ended:
                    return
                running.append(lock)
            try:
                work(thread)
            except BaseException as failure:
                failures.append(failure)

    def join() -> None:
        """Lets no more helpers enrol, and waits for those that have. Ends those not kept."""
        with gate:
            has_ended.append(True)
        for lock in running:
            with lock:
                pass
        for helper in helpers if kept is None else ():
            helper.end()

    try:
        for thread in range(1, threads):
            if thread > len(helpers):
                helpers.append(_Helper())
                helpers[-1].start()
            helpers[thread - 1].inbox.put(partial(assist, thread))
        work(0)
        join()
    except BaseException as failure:
        failures.insert(0, failure)
        join()
    if failures:
        raise failures[0]
