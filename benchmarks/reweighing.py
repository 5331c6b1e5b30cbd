"""Keeps a search's candidates, so that they can be weighed again under another score."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike

import tirc
from tirc._data.dataset import Dataset
from tirc._results.selection import Candidate
from tirc._search.candidates import gather
from tirc._search.finish import Finish
from tirc._search.problem import Problem
from tirc._search.ranking import ranked


class Contest(NamedTuple):
    """It can be pickled."""

    problem: Problem
    sample: Dataset
    candidates: list[Candidate]

    def result(self) -> tirc.Result:
        finish = Finish(self.problem, self.sample, self.sample)
        return tirc.Result(ranked([*map(finish.score, self.candidates)], [], finish))


def searched(X: ArrayLike, y: ArrayLike, preset: str, seed: int) -> Contest:
    evolution = tirc.Search(X, y, preset=preset, seed=seed, n_threads=1)._evolution
    while not evolution.stop_reason():
        evolution.advance()
    candidates, _ = gather(
        evolution.islands.front(), evolution.regressions, evolution.finish(), math.inf
    )
    return Contest(evolution.problem, evolution.sample, candidates)
