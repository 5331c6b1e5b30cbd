"""What a search hands over: its candidates, their front, and the rules that pick one of it.

The *front* has the most accurate formula of each size that beats all smaller ones.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from .._fitting.fit import Fit

RESOLUTION = 1e-15  # of R² near 1
TIED_NATS = 0.01
STOP_REASONS = (
    "generations", "converged", "exact", "constant",
    "max_time", "callback", "interrupted", "unfinished",
)  # fmt: skip


@dataclass(frozen=True)
class Candidate:
    """A formula of a result, with its score."""

    fit: Fit
    residuals: float = 0.0  # what they cost, in nats, if every row counts in full
    description: float = 0.0  # what the formula itself costs
    worth: float = 1.0  # how much a row counts
    charge: float = 0.0  # what it costs further, or less, beside the other candidates
    parts: tuple[str, ...] = ()  # of a form, each as "f(T) = …"

    @property
    def nats(self) -> float:
        """Its description length."""
        return self.worth * self.residuals + (self.description + self.charge)


Scored = TypeVar("Scored", bound=Candidate)


class Progress(NamedTuple):
    """The most accurate model up to one generation, by the search's own score."""

    generation: int
    r2: float
    size: int


class Outcome(NamedTuple):
    """All that a search hands over."""

    front: tuple[Candidate, ...]
    rivals: tuple[Candidate, ...]  # for the shortlist; without any, the front serves
    guesses: tuple[Candidate | None, ...]  # None for one that could not be fitted
    select: str  # the rule that picks
    rows: int
    history: tuple[Progress, ...] = ()
    evaluations: int = 0
    seed: int = 0
    stop_reason: str = "unfinished"
    target: str = "y"  # its name
    linear: tuple[float, float] | None = None  # the R² and the RMSE of a linear regression
    baseline: float | None = None  # the loss's own measure, of a regression under that loss
    remarks: tuple[str, ...] = ()  # sentences for the printout, which needed the rows

    @property
    def tolerance(self) -> float | None:
        """The worst error that was asked for, if any."""
        return self.front[0].fit.options.get("tolerance")

    @property
    def _shown_columns(self) -> frozenset[int]:
        """The columns whose labels the user can see. A guess is printed without its tables."""
        guessed = columns_of(guess.fit for guess in self.guesses if guess)
        listed = columns_of(candidate.fit for candidate in self.front + self.rivals)
        return listed | (guessed - self.front[0].fit.schema.coded.keys())

    def showing(self, listed: Sequence[Fit]) -> "Outcome":
        """Drops the rivals that are not `listed`, and the labels that only a guess has."""
        kept = self._replace(rivals=tuple(rival for rival in self.rivals if rival.fit in listed))
        columns = kept._shown_columns  # noqa: SLF001
        guesses = (g and replace(g, fit=g.fit.without_rows(columns)) for g in self.guesses)
        return kept._replace(guesses=(*guesses,))

    def without_rows(self) -> "Outcome":
        """Drops what tells of single rows, and the labels that the user cannot see."""
        columns = self._shown_columns
        return self.with_fits(lambda fit: fit.without_rows(columns))

    def with_fits(self, change: Callable[[Fit], Fit]) -> "Outcome":
        """Changes each formula. One that is both on the front and a rival stays one candidate."""
        changed = {
            id(c): Candidate(change(c.fit), c.residuals, c.description, c.worth, c.charge, c.parts)
            for c in (*self.front, *self.rivals, *filter(None, self.guesses))
        }
        front, rivals = (tuple(changed[id(c)] for c in each) for each in (self.front, self.rivals))
        guesses = tuple(guess and changed[id(guess)] for guess in self.guesses)
        return self._replace(front=front, rivals=rivals, guesses=guesses)

    def pick(self, rule: str | None = None) -> Candidate:
        """Returns the candidate of the front that this rule picks, or else the search's own."""
        if (rule := rule or self.select) in CRITERIA:
            return min(self.front, key=lambda candidate: CRITERIA[rule](candidate, self.rows))
        best = self.front[-1].fit.score
        bar = best - 0.05 * abs(best) if rule == "within95" else best
        return next(candidate for candidate in self.front if candidate.fit.score >= bar)


def columns_of(fits: Iterable[Fit]) -> frozenset[int]:
    """Returns the columns that any of these formulas uses."""
    return frozenset(column for fit in fits for column in fit.columns)


def error_nats(score: float, rows: int) -> float:
    """Returns the cost of the residuals as Gaussian noise, less that of a constant's."""
    return rows / 2 * math.log(max(1 - score, RESOLUTION))


def _information(candidate: Candidate, rows: int, nats_per_constant: float) -> float:
    """Returns an information criterion in nats. Counts know their noise, so they use deviance."""
    fit, statistics = candidate.fit, candidate.fit.statistics
    is_counted = statistics and statistics.loss.is_counted
    misfit = statistics.sse / 2 if statistics and is_counted else error_nats(fit.score, rows)
    return misfit + len(fit.free) * nats_per_constant


CRITERIA: dict[str, Callable[[Candidate, int], float]] = {
    "aic": lambda candidate, rows: _information(candidate, rows, 1),
    "bic": lambda candidate, rows: _information(candidate, rows, math.log(rows) / 2),
    "mdl": lambda candidate, rows: candidate.nats,
}
RULES: tuple[str, ...] = ("accuracy", "within95", *CRITERIA)


def _is_roundabout(candidate: Candidate, rival: Candidate, rows: int) -> bool:
    """Tells whether a candidate is a dearer way to write its rival, as tan(u) is for a tiny u."""
    gain = error_nats(rival.fit.score, rows) - error_nats(candidate.fit.score, rows)
    return gain < TIED_NATS and candidate.nats + gain > rival.nats + 1


def pareto_front(
    candidates: Sequence[Scored], penalty: float, rows: int | None = None
) -> tuple[Scored, ...]:
    """Returns the candidates whose size and penalised score both rise strictly.

    Given the `rows`, no candidate displaces the one with the shortest description, nor a plainer
    one of its size that fits as well. No other member is beaten by a smaller candidate.
    """
    if rows and not penalty and candidates:
        candidates = sorted(candidates, key=lambda c: (c.nats, c.fit.size))
        kept, firsts = candidates[0], {c.fit.size: c for c in reversed(candidates)}
        bar = max(c.fit.score for c in candidates if c.fit.size <= kept.fit.size)
        candidates = [kept] + [
            c
            for c in candidates
            if (c.fit.score > bar if c.fit.size > kept.fit.size else c.fit.score < kept.fit.score)
            and not _is_roundabout(c, firsts[c.fit.size], rows)
        ]
    front, best = [], -math.inf
    for candidate in sorted(candidates, key=lambda c: (c.fit.size, -c.fit.score, c.nats)):
        if (fitness := candidate.fit.score - penalty * candidate.fit.size) > best:
            front.append(candidate)
            best = fitness
    return tuple(front)
