"""Chooses how many threads to use, and breeds, scores and refits on them."""

import _thread
import itertools
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

from .._engines import Engine
from .settings import Settings

ROWS_FOR_TWO_THREADS = 500  # below this, a thread costs more than it gives
ROWS_PER_THREAD = 1500  # for each further one
MOST_DEFAULT_THREADS = 8
PARTS_PER_THREAD = 12

Item = TypeVar("Item")
Made = TypeVar("Made")
Inbox = SimpleQueue[Callable[[], None] | None]  # of one helper, which ends at None

_inboxes: ContextVar[list[Inbox] | None] = ContextVar("inboxes", default=None)


def available_cores() -> int:
    """Those it may run on, or fewer under the quota of its cgroup or of one above that."""
    import proclimits

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, proclimits.get_cpu_limit() or math.inf))


def default_threads(rows: int, settings: Settings) -> int:
    work = rows * min(settings.population, 1000) // 1000 * (2 if settings.wide else 1)
    worthwhile = 1 + (work >= ROWS_FOR_TWO_THREADS) + work // ROWS_PER_THREAD
    return min(available_cores(), MOST_DEFAULT_THREADS, worthwhile) if worthwhile > 1 else 1


@contextmanager
def lasting_threads() -> Iterator[list[Inbox]]:
    """Helpers that are started inside it wait for more work, until it ends."""
    token = _inboxes.set(inboxes := list[Inbox]())
    try:
        yield inboxes
    finally:
        for inbox in inboxes:
            inbox.put(None)
        _inboxes.reset(token)


def score_children(engine: Engine, deadline: float) -> bool:
    """Breeds them too, unless they were adopted. False if the deadline came first."""
    threads = engine.threads
    parts = threads * PARTS_PER_THREAD if threads > 1 else 1
    owners: dict[int, int] = {}
    scored: set[int] = set()
    failures: list[BaseException] = []

    def work(thread: int) -> None:
        """Its own parts, and then any that are left, as all are in the child of a fork."""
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

    _on_threads(work, threads, failures)
    return len(scored) == parts


def mapped(
    function: Callable[[Item], Made],
    items: Sequence[Item],
    threads: int,
    deadline: float,
    fewest: int,
) -> list[Made]:
    """Applies the function to the `fewest` first items, and to the others until the deadline."""
    places, found = itertools.count(), {}
    failures: list[BaseException] = []

    def work(thread: int) -> None:
        while (place := next(places)) < len(items):
            if failures or (place >= fewest and time.time() > deadline):
                return
            found[place] = function(items[place])

    _on_threads(work, threads, failures)
    return [found[place] for place in sorted(found)]


def _on_threads(work: Callable[[int], None], threads: int, failures: list[BaseException]) -> None:
    """Bare threads and locks, since a Ctrl-C inside `threading`'s Python code can break it."""
    running: list[_thread.LockType] = []
    has_ended: list[bool] = []
    gate = _thread.allocate_lock()

    def assist(thread: int) -> None:
        """A helper enrols itself, so that one which starts late can do no work unseen."""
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
        with gate:
            has_ended.append(True)
        for lock in running:
            with lock:
                pass

    try:
        with (
            lasting_threads() if (kept := _inboxes.get()) is None else nullcontext(kept) as inboxes
        ):
            for thread in range(1, threads):
                if thread > len(inboxes):
                    inboxes.append(SimpleQueue())
                    _thread.start_new_thread(_serve, (inboxes[-1],))
                inboxes[thread - 1].put(partial(assist, thread))
            work(0)
            join()
    except BaseException as failure:
        failures.insert(0, failure)
        join()
    if failures:
        raise failures[0]


def _serve(inbox: Inbox) -> None:
    for job in iter(inbox.get, None):
        job()
