"""`Result`: the front that a search found, and its saved form."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from . import storage
from .formula import Formula
from .plot import plot_front
from .report import Report, report
from .selection import RESOLUTION, RULES, Candidate
from .storage import Document, FilePath

STOP_REASONS = (
    "generations", "converged", "exact", "constant",
    "max_time", "callback", "interrupted", "unfinished",
)  # fmt: skip


class Progress(NamedTuple):
    """The most accurate model up to one generation, by the search's own score."""

    generation: int
    r2: float
    size: int


@dataclass(frozen=True, repr=False)
class Result:
    """The trade-off between size and accuracy that a search found."""

    _candidates: tuple[Candidate, ...]
    _guesses: tuple[Candidate | None, ...]  # None for one that could not be fitted
    _rule: str
    _rows: int
    history: tuple[Progress, ...]
    evaluations: int
    seed: int
    stop_reason: str

    @property
    def front(self) -> tuple[Formula, ...]:
        """Models whose size rises and whose loss falls, both strictly."""
        return tuple(candidate.model for candidate in self._candidates)

    @property
    def best(self) -> Formula:
        """The model of the front that the `select` option picks."""
        return self.select()

    def predict(self, X: Any) -> Floats:
        return self.best.predict(X)

    def select(
        self, rule: str | None = None, *, X: Any = None, y: Any = None, sample_weight: Any = None
    ) -> Formula:
        """The model that a rule picks, or the most accurate one on held-out X and y."""
        if X is None and y is None and sample_weight is None:
            rule = self._rule if rule is None else limits.one_of("rule", rule, RULES)
            return RULES[rule](self._candidates, self._rows)
        if X is None or y is None or rule is not None:
            raise ValueError("select takes either a rule, or both X and y")
        table = self.front[0]._read_data(X, y, {"sample_weight": sample_weight}).table
        if not table.variation:
            raise ValueError("y is constant on the held-out rows, so they cannot rank the models")
        return self.front[np.argmin([m._squared_error(table) for m in self.front])]

    def plot(self, X: Any = None, y: Any = None) -> Any:
        """A matplotlib figure of the front; with data, also of predicted against observed."""
        if (X is None) != (y is None):
            raise ValueError("plot takes both X and y, or neither")
        is_squared = all(own.score == own.model.r2 for own in self._candidates)
        return plot_front(
            [model.size for model in self.front],
            [max(1 - own.score, RESOLUTION) for own in self._candidates],
            self._pick,
            "1 − R²" if is_squared else "loss over that of a constant",
            None if X is None else self.best._points(X, y),
        )

    def save(self, path: FilePath) -> None:
        """Writes JSON that `tirc.load` reads."""
        content = {
            "feature_names": self.best.feature_names,
            "front": [_encode(own) for own in self._candidates],
            "guesses": [own and _encode(own) for own in self._guesses],
            "select": self._rule,
            "rows": self._rows,
            "history": self.history,
            "evaluations": self.evaluations,
            "seed": self.seed,
            "stop_reason": self.stop_reason,
        }
        storage.write(path, "tirc.result", content)

    @property
    def _pick(self) -> int:
        best = self.best
        return next(place for place, own in enumerate(self._candidates) if own.model is best)

    def _report(self) -> Report:
        return report(self._candidates, self._pick, self._guesses, self._rule, self._rows)

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()


def _encode(candidate: Candidate) -> Document:
    return {**candidate.model._encode(), "score": candidate.score, "nats": candidate.nats}
