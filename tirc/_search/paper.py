"""The paper's algorithm: F. O. de França, Genetic Programming and Evolvable Machines 24:13 (2023).

An individual is g((w₀ + Σ wⱼ·tⱼ(x)) / (1 + Σ vₖ·uₖ(x))), and one linear regression gives all its
coefficients (`_fitting/regression.py`). Each generation breeds children by tournament, crossover
and mutation (`_engine/variation.pyx`), and scores them by R² on rows that are partly held out. In
TIR they replace their parents; in TIRMOO, NSGA-II keeps the best by R² and size. The defaults of
`Settings` are the paper's Table 1.

At the end the front is refitted on all rows by the same regression. Nothing is simplified, snapped
or added, and the front is all that a result has.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from .._data.dataset import Dataset
from .._expr.tir import Tir
from .._fitting.fit import Fit
from .._fitting.regression import regressed
from .._results.selection import Candidate, Outcome, pareto_front
from .evolution import Evolution
from .finish import Finish
from .problem import Problem
from .ranking import on_all_rows
from .settings import Settings


def _tirmoo(rows: int, penalised: bool = False, select: str = "accuracy") -> Settings:
    return Settings(max(5, min(15, rows // 10)), penalty=0.01 * penalised, select=select)


def _tir(rows: int, penalised: bool = False) -> Settings:
    return replace(_tirmoo(rows, penalised), generational=True)


def _few_points(rows: int, features: int) -> bool:
    return rows * features <= 1000


# Each system of the paper. They take the numbers of rows and of features.
PAPER_PRESETS: dict[str, Callable[[int, int], Settings]] = {
    "it": lambda n, d: replace(_tir(n), outer_functions=("id",), rational=False),
    "tir": lambda n, d: _tir(n),
    "tir-samples": lambda n, d: _tir(n, penalised=n <= 100),
    "tir-dim": lambda n, d: _tir(n, penalised=d <= 6),
    "tir-points": lambda n, d: _tir(n, penalised=_few_points(n, d)),
    "tirmoo": lambda n, d: _tirmoo(n),
    "tirmoo-points": lambda n, d: _tirmoo(n, penalised=_few_points(n, d)),
    "tirmoo-select": lambda n, d: _tirmoo(n, select="within95"),
    "tirmoo-sel-points": lambda n, d: _tirmoo(
        n, select="within95" if _few_points(n, d) else "accuracy"
    ),
}


class PaperEvolution(Evolution):
    """It runs all its generations on one sample, with the columns in the user's order."""

    @staticmethod
    def merged(
        candidates: Sequence[Candidate], problem: Problem
    ) -> tuple[tuple[Candidate, ...], tuple[Candidate, ...]]:
        return pareto_front(candidates, problem.settings.penalty), ()

    def members(self) -> list[Fit]:
        with self._lock:
            members, finish = self.islands.members() if self.islands else [], self.finish()
        found = _regressed([member.fit.tir for member in members if member.fit.tir], self.sample)
        return [*filter(None, map(finish.unscored, found))]

    def _column_order(self) -> None:
        return None

    def _is_exact(self) -> bool:
        return False

    def _is_time_to_readjust(self, generation: int) -> bool:
        return False

    def _finisher(self) -> Callable[[Finish, float], Outcome]:
        problem, members = self.problem, self.islands.front() if self.islands else []
        tirs = [guess.tir for guess in problem.guesses if guess.tir]
        tirs += [member.fit.tir for member in members if member.fit.tir] or [Tir("id", (), (), ())]

        def outcome(finish: Finish, deadline: float) -> Outcome:
            data = problem.data if time.time() + 1 < deadline else finish.sample
            found = [
                *map(finish.scored, _regressed(tirs, data if finish.is_sampled else finish.sample))
            ]
            guesses, scored = found[: len(problem.guesses)], [*filter(None, found)]
            if finish.is_sampled:
                scored = on_all_rows(scored, finish, data is problem.data, deadline)
            front, rule = self.merged(scored, problem)[0], problem.settings.select
            return Outcome(front, (), (*guesses,), rule, len(problem.data.y))

        return outcome


def _regressed(tirs: Sequence[Tir], data: Dataset) -> list[Candidate]:
    return [Candidate(Fit.unfitted(tir.tidied(), data.schema)) for tir in regressed(tirs, data)]
