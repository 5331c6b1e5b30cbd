"""The rules that pick one model of a front. They see errors only as shares of a constant's."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .formula import Formula

RESOLUTION = 1e-15  # of R² near 1
TIED_NATS = 0.01


class Candidate(NamedTuple):
    model: Formula
    score: float  # R², or its like under another loss
    nats: float  # what the model costs to describe, beyond its residuals
    residuals: float = 0.0  # in its score, before they are weighed by the worth of a row
    worth: float = 1.0

    def at_worth(self, worth: float) -> "Candidate":
        return self._replace(nats=self.nats + (worth - self.worth) * self.residuals, worth=worth)


def _residual_nats(candidate: Candidate, rows: int) -> float:
    return rows / 2 * math.log(max(1 - candidate.score, RESOLUTION))


def scored(
    model: Formula, score: float, residuals: float, description: float, rows: int
) -> Candidate:
    """The candidate whose description length is the sum of those two, in nats."""
    plain = _residual_nats(Candidate(model, score, 0), rows)
    return Candidate(model, score, residuals + description - plain, residuals)


def description_length(candidate: Candidate, rows: int) -> float:
    return _residual_nats(candidate, rows) + candidate.nats


def _likelihood_nats(candidate: Candidate, rows: int) -> float:
    """Counts know their noise, so for them it is no matter of shares."""
    fit = candidate.model._statistics
    return fit.sse / 2 if fit and fit.likelihood.size_option else _residual_nats(candidate, rows)


def _aic(candidate: Candidate, rows: int) -> float:
    return _likelihood_nats(candidate, rows) + len(candidate.model.constants)


def _bic(candidate: Candidate, rows: int) -> float:
    return _likelihood_nats(candidate, rows) + len(candidate.model.constants) / 2 * math.log(rows)


COSTS = {"aic": _aic, "bic": _bic, "mdl": description_length}


def _lowest(
    cost: Callable[[Candidate, int], float],
) -> Callable[[Sequence[Candidate], int], Formula]:
    return lambda front, rows: min(front, key=lambda candidate: cost(candidate, rows)).model


def _within95(front: Sequence[Candidate], rows: int) -> Formula:
    best = front[-1].score
    return next(
        candidate.model for candidate in front if candidate.score >= best - 0.05 * abs(best)
    )


RULES: dict[str, Callable[[Sequence[Candidate], int], Formula]] = {
    "accuracy": lambda front, rows: front[-1].model,
    "within95": _within95,
    **{name: _lowest(cost) for name, cost in COSTS.items()},
}


def _is_roundabout(candidate: Candidate, rival: Candidate, rows: int) -> bool:
    """Like tan(u) for a tiny u, beside u."""
    gain = _residual_nats(rival, rows) - _residual_nats(candidate, rows)
    return gain < TIED_NATS and candidate.nats > rival.nats + 1


def pareto_front(
    candidates: Sequence[Candidate], penalty: float, rows: int | None = None
) -> tuple[Candidate, ...]:
    """Those whose size and penalised R² both rise strictly.

    Given the `rows`, no candidate displaces the one with the shortest description, nor a plainer
    one of its size that fits as well.
    """
    if rows and not penalty and candidates:
        candidates = sorted(candidates, key=lambda c: (description_length(c, rows), c.model.size))
        kept, firsts = candidates[0], {c.model.size: c for c in reversed(candidates)}
        candidates = [kept] + [
            c
            for c in candidates
            if (c.model.size > kept.model.size or c.score < kept.score)
            and not _is_roundabout(c, firsts[c.model.size], rows)
        ]
    front, best = [], -math.inf
    for candidate in sorted(candidates, key=lambda c: (c.model.size, -c.score, c.nats)):
        if (fitness := candidate.score - penalty * candidate.model.size) > best:
            front.append(candidate)
            best = fitness
    return tuple(front)
