"""Keeps a search's contenders, so that they can be weighed again under another score."""

from dataclasses import replace
from typing import NamedTuple

from numpy.typing import ArrayLike

import tirc
from tirc._data.dataset import Dataset
from tirc._search.charges import Charges
from tirc._search.contest import Contest
from tirc._search.finish import Finish
from tirc._search.gathering import gather
from tirc._search.problem import Problem
from tirc._search.proposal import Contender
from tirc._search.ranking import ranked


class Field(NamedTuple):
    """The contenders of one search. It can be pickled."""

    problem: Problem
    sample: Dataset
    contenders: list[Contender]

    def result(self, **charges: float) -> tirc.Result:
        """Weighs them with these of the score's `Charges` in place of its own."""
        settings = replace(self.problem.settings, charges=Charges(**charges))
        finish = Finish(replace(self.problem, settings=settings), self.sample, self.sample)
        return tirc.Result(ranked([*map(finish.score, self.contenders)], [], Contest(finish)))


def searched(X: ArrayLike, y: ArrayLike, preset: str, seed: int, **options: object) -> Field:
    evolution = tirc.Search(X, y, preset=preset, seed=seed, n_threads=1, **options)._evolution
    while not evolution.stop_reason():
        evolution.advance()
    contenders, _ = gather(evolution.islands.front(), evolution.regressions, evolution.contest())
    return Field(evolution.problem, evolution.sample, contenders)
