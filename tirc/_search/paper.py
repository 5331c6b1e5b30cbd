"""The paper's algorithm: F. O. de França, Genetic Programming and Evolvable Machines 24:13 (2023).

An individual is g((w₀ + Σ wⱼ·tⱼ(x)) / (1 + Σ vₖ·uₖ(x))), and one linear regression gives all its
coefficients (`_fitting/tir_weights.py`). Each generation breeds children by tournament, crossover
and mutation (`_engine/variation.pyx`), and scores them by R² on rows that are partly held out. In
TIR they replace their parents; in TIRMOO, NSGA-II keeps the best by R² and size. The defaults of
`Settings` are the paper's Table 1.

At the end the front is refitted on all rows by the same regression. Nothing is simplified, snapped
or added, and the front is all that a result has.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from .._data.dataset import Dataset
from .._expr.products import from_expression
from .._expr.tir import Tir
from .._fitting.fit import Fit
from .._fitting.tir_weights import regressed
from .._results.selection import Outcome, pareto_front
from .contest import Contest
from .evolution import Evolution
from .price import price_of
from .problem import Problem
from .proposal import Contender, Proposal
from .ranking import Standings, on_all_rows
from .settings import Settings

BATCH = 100  # formulas whose columns are held at once


def _tirmoo(rows: int, penalised: bool = False, select: str = "accuracy") -> Settings:
    """Returns the settings of TIRMOO, whose budget of terms grows with the rows."""
    return Settings(max(5, min(15, rows // 10)), penalty=0.01 if penalised else 0.0, select=select)


def _tir(rows: int, penalised: bool = False) -> Settings:
    """Returns the settings of TIR, in which children replace their parents."""
    return replace(_tirmoo(rows, penalised), generational=True)


def _few_points(rows: int, features: int) -> bool:
    """Tells whether the data is small by the paper's rule of points."""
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
    """Runs all its generations on one sample, with the columns in the user's order."""

    @staticmethod
    def merged(candidates: Sequence[Contender], problem: Problem) -> Standings:
        return pareto_front(candidates, problem.settings.penalty), ()

    def members(self) -> list[Fit]:
        with self._lock:
            members, finish = self.islands.members(), self.contest().finish
        proposals = _regressed([member.tir for member in members], self.sample, self.problem)
        return [found.fit for found in map(finish.unscored, proposals) if found]

    def _column_order(self) -> None:
        return None

    def _is_exact(self) -> bool:
        return False

    def _is_time_to_readjust(self, generation: int) -> bool:
        return False

    def _finisher(self) -> Callable[[Contest], Outcome]:
        survivors = [member.tir for member in self.islands.front()]
        return partial(_outcome, survivors or [Tir("id", (), (), ())])


def _outcome(survivors: list[Tir], contest: Contest) -> Outcome:
    """Refits the guesses and the survivors on all rows, if there is time, and keeps their front."""
    finish, problem = contest.finish, contest.finish.problem
    data = problem.data if finish.is_sampled and contest.has_time(1) else finish.sample
    tirs = [*(guess.tir for guess in problem.guesses if guess.tir), *survivors]
    found = contest.enter(_regressed(tirs, data, problem), len(tirs))
    guesses, scored = found[: len(problem.guesses)], [*filter(None, found)]
    if finish.is_sampled:
        guesses = [guess and finish.on_all_rows(guess, data is problem.data) for guess in guesses]
        scored = on_all_rows(scored, contest, data is problem.data)
    front = pareto_front(scored, problem.settings.penalty)
    return Outcome(front, (), (*guesses,), problem.settings.select, len(problem.data.y))


def _regressed(tirs: Sequence[Tir], data: Dataset, problem: Problem) -> list[Proposal]:
    """Proposes each structure with the coefficients of the paper's regression on these rows."""
    batches = (tirs[start : start + BATCH] for start in range(0, len(tirs), BATCH))
    solved = (tir for batch in batches for tir in regressed(batch, data))
    fits = (Fit.unfitted(tir.tidied(), data.schema) for tir in solved)
    return [
        Proposal(fit, price_of(from_expression(fit.expression), problem), rows=data) for fit in fits
    ]
