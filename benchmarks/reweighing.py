"""Keeps a search's contenders, so that they can be weighed again under another score."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike

import tirc
from tirc._data.table import Table
from tirc._finish.contest import Field, gather
from tirc._finish.final_fit import Contender, FinalFit
from tirc._finish.verdict import decide
from tirc._search.problem import Problem


class Contest(NamedTuple):
    """It can be pickled."""

    problem: Problem
    sample: Table
    contenders: list[Contender]

    def result(self) -> tirc.Result:
        final = FinalFit(self.problem, self.sample, self.sample)
        weighed = [
            own._replace(evidence=final.judge.evidence(own.formula, own.draft))
            for own in self.contenders
        ]
        front, _, rivals, worth = decide(Field(weighed, []), final)
        rows = len(self.sample.y)
        return tirc.Result(front, (), "mdl", rows, (), 0, 0, "converged", rivals, worth)


def searched(X: ArrayLike, y: ArrayLike, preset: str, seed: int) -> Contest:
    running = tirc.Search(X, y, preset=preset, seed=seed, n_threads=1)
    while not running._stop_reason():
        running.step()
    field = gather(running._islands.front(), running._final_fit(), math.inf)
    kept = [own._replace(finished=own.finished._replace(fit=None)) for own in field.contenders]
    return Contest(running._problem, running._sample, kept)
