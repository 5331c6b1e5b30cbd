"""The one loop in which proposals are made and finished. It alone watches the deadline."""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from .finish import Finish
from .proposal import Contender, Proposal
from .settings import COSTLY_ROWS
from .threads import on_threads

Item = TypeVar("Item")
Made = TypeVar("Made")


class Contest:
    """After the deadline, no further formula is begun."""

    def __init__(self, finish: Finish, threads: int = 1, deadline: float = math.inf) -> None:
        self.finish, self.threads, self.deadline = finish, threads, deadline
        self.started, self.entered = time.time(), 0

    def each(
        self,
        work: Callable[[Item], Made],
        items: Iterable[Item],
        fewest: int = 0,
        is_compiled: bool = False,
    ) -> list[Made]:
        """Works on the `fewest` first items in any case, and on the others while there is time."""
        # On few rows a finish is mostly Python, which holds the GIL.
        threads = self.threads if is_compiled or len(self.finish.sample.y) >= COSTLY_ROWS else 1
        listed, indices, found = [*items], itertools.count(), {}
        failures: list[BaseException] = []

        def work_on_items(thread: int) -> None:
            while (index := next(indices)) < len(listed):
                if failures or (index >= fewest and time.time() > self.deadline):
                    return
                found[index] = work(listed[index])

        on_threads(work_on_items, threads, failures)
        return [found[index] for index in sorted(found)]

    def enter(
        self, proposals: Sequence[Proposal | None], fewest: int = 0
    ) -> list[Contender | None]:
        """Finishes the proposals, in their order. One that has no score gives None."""
        self.entered += len(proposals)
        return self.each(self.finish, proposals, fewest)

    def has_time(self, seconds: float) -> bool:
        """Tells whether so many seconds are left."""
        return time.time() + seconds < self.deadline

    def affords_all_rows(self) -> bool:
        """Tells whether there is time to refit a few formulas on all rows, and keeps it back."""
        share = len(self.finish.problem.data.y) / len(self.finish.sample.y)
        seconds = share * (time.time() - self.started) / max(self.entered, 1)
        if is_afforded := self.has_time(3 * seconds):
            self.deadline -= seconds
        return is_afforded
