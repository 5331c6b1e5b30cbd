"""`Result`: the front that a search found, and its saved form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from . import storage
from .bands import NewRows
from .formula import Formula, check_band, warn_of_undefined
from .plot import DrawnCurve, grid_for, plot_front
from .plotted import points_of
from .report import Report, report
from .rows import read_own_data, read_rows, rows_of
from .selection import RESOLUTION, RULES, Candidate
from .shortlist import Rival, consensus, joint_band, weighted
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
    _rivals: tuple[Candidate, ...] = ()  # for the shortlist; without any, the front serves
    _row_worth: float = 1.0

    @property
    def front(self) -> tuple[Formula, ...]:
        """Models whose size rises and whose loss falls, both strictly."""
        return tuple(candidate.model for candidate in self._candidates)

    @property
    def best(self) -> Formula:
        """The model of the front that the `select` option picks."""
        return self.select()

    @cached_property
    def shortlist(self) -> tuple[Rival, ...]:
        """The distinct formulas that the data do not rule out, likeliest first, with weights."""
        return weighted(self._rivals or self._candidates, self._rows)

    def predict(self, X: Any, average: bool = False, groups: Any = None) -> Floats:
        """The values of `best`, or with `average` the consensus of the shortlist."""
        if not average:
            return self.best.predict(X, groups)
        warn_of_undefined(values := consensus(self.shortlist, self._read_rows(X, groups)))
        return values

    def interval(
        self,
        X: Any,
        level: float = 0.95,
        kind: str = "prediction",
        *,
        groups: Any = None,
        sigma: Any = None,
        exposure: Any = None,
        trials: Any = None,
    ) -> tuple[Floats, Floats]:
        """As `Formula.interval`, but over the shortlist, so with doubt about the structure."""
        check_band(level, kind)
        rows = self._read_rows(X, groups, sigma=sigma, exposure=exposure, trials=trials)
        warn_of_undefined(consensus(self.shortlist, rows))
        return joint_band(self.shortlist, rows, self._row_worth, level, kind)

    def select(
        self,
        rule: str | None = None,
        *,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> Formula:
        """The model that a rule picks, or the most accurate one on held-out X and y."""
        if X is None and y is None and sample_weight is None:
            rule = self._rule if rule is None else limits.one_of("rule", rule, RULES)
            return RULES[rule](self._candidates, self._rows)
        if X is None or y is None or rule is not None:
            raise ValueError("select takes either a rule, or both X and y")
        used = set().union(*(own._used for own in self.front))
        data = read_own_data(
            self.best, X, y, {"sample_weight": sample_weight, "groups": groups}, used
        )
        table, rows = data.table, rows_of(self.best, data)
        if not table.variation:
            raise ValueError("y is constant on the held-out rows, so they cannot rank the models")
        return self.front[np.argmin([table.squared_error(m._values_on(rows)) for m in self.front])]

    def plot(self, X: Any = None, y: Any = None, groups: Any = None, **sizes: Any) -> Any:
        """A matplotlib figure of the front.

        With data it also shows the pick, its rivals and their band, or for several columns
        predicted against observed.
        """
        if (X is None) != (y is None):
            raise ValueError("plot takes both X and y, or neither")
        is_squared = all(own.score == own.model.r2 for own in self._candidates)
        points = None if X is None else points_of(self.best, X, y, groups, sizes)
        x = points and points.x
        return plot_front(
            [model.size for model in self.front],
            [max(1 - own.score, RESOLUTION) for own in self._candidates],
            self._pick,
            "1 − R²" if is_squared else "loss over that of a constant",
            points,
            [] if x is None else self._curves(grid_for(x, beyond=0.3)),
        )

    def save(self, path: FilePath) -> None:
        """Writes JSON that `tirc.load` reads."""
        content = {
            **self.best._encode_common(),
            "front": [_encode(own) for own in self._candidates],
            "guesses": [own and _encode(own) for own in self._guesses],
            "shortlist": [
                self._candidates.index(own) if own in self._candidates else _encode(own)
                for own in self._rivals
            ],
            "row_worth": self._row_worth,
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

    def _read_rows(self, X: Any, groups: Any, **extras: Any) -> NewRows:
        used = set().union(*(own.formula._used for own in self.shortlist))
        return read_rows(self.best, X, groups, used, **extras)

    def _curves(self, grid: Floats) -> list[DrawnCurve]:
        """For each group: the pick, and those of the shortlist that need no other column."""
        pick, curves = self.best, []
        rivals = [own for own in self.shortlist if own.formula._used <= pick._used]
        for group in range(len(pick.groups)) or [None]:
            rows, bands = pick._along(grid, group), {}
            if rivals and (fit := pick._statistics):
                kind = "mean" if fit.likelihood.size_option else "prediction"
                bands["95% band"] = joint_band(rivals, rows, self._row_worth, 0.95, kind)
            others = [
                (own.formula._values_on(rows), own.weight)
                for own in rivals
                if own.formula is not pick
            ]
            curves.append(DrawnCurve(grid, pick._values_on(rows), bands, others))
        return curves

    def _report(self) -> Report:
        return report(
            self._candidates,
            self._pick,
            self._guesses,
            self._rule,
            self._rows,
            self.shortlist,
            self._row_worth,
        )

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()


def _encode(candidate: Candidate) -> Document:
    return {
        **candidate.model._encode(),
        "score": candidate.score,
        "nats": candidate.nats,
        "residuals": candidate.residuals,
    }
