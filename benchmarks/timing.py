"""Times an action, or two of them in turns so that both meet the same machine."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Timed(NamedTuple):
    seconds: float
    answer: Any


def timed(action: Callable[[], object]) -> Timed:
    started, answer = time.perf_counter(), action()
    return Timed(time.perf_counter() - started, answer)


def race(
    first: Callable[[], object], second: Callable[[], object], rounds: int
) -> tuple[Timed, Timed]:
    """The best time of each, with its answer."""
    best = [timed(first), timed(second)]
    for _ in range(rounds - 1):
        for place, action in enumerate((first, second)):
            best[place] = min(best[place], timed(action), key=lambda own: own.seconds)
    return best[0], best[1]
