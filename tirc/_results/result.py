"""`Result`: what users do with the outcome of a search, and `load`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from .._data import limits
from .._data.arrays import Floats
from .._fitting.fit import Fit
from . import storage
from .encoding import decode_formula, decode_outcome, encode_outcome
from .formula import Formula, check_band, warn_of_undefined
from .migrations import Document
from .model import formula_of
from .plots import plot_front, points_of
from .report import report
from .rows import read_data_for, read_rows, with_groups_of
from .selection import RULES, Outcome, Progress
from .shortlist import Shortlist
from .storage import FilePath


class Rival(NamedTuple):
    formula: Formula
    weight: float


@dataclass(frozen=True, repr=False)
class Result:
    """The trade-off between size and accuracy that a search found."""

    _outcome: Outcome

    @property
    def front(self) -> tuple[Formula, ...]:
        """Models whose size rises and whose loss falls, both strictly."""
        return tuple(self._formulas[candidate.fit] for candidate in self._outcome.front)

    @property
    def best(self) -> Formula:
        """The model of the front that the `select` option picks."""
        return self.select()

    @property
    def shortlist(self) -> tuple[Rival, ...]:
        """The distinct formulas that the data do not rule out, likeliest first, with weights."""
        fits, weights, _ = self._shortlist
        return tuple(map(Rival, (self._formulas[fit] for fit in fits), weights))

    @property
    def history(self) -> tuple[Progress, ...]:
        """The most accurate model so far, in each generation."""
        return self._outcome.history

    @property
    def evaluations(self) -> int:
        """The population times the generations, counting the first."""
        return self._outcome.evaluations

    @property
    def seed(self) -> int:
        """It repeats the run."""
        return self._outcome.seed

    @property
    def stop_reason(self) -> str:
        """Why the search ended."""
        return self._outcome.stop_reason

    def predict(self, X: Any, average: bool = False, groups: Any = None) -> Floats:
        """The values of `best`, or with `average` the consensus of the shortlist."""
        if not average:
            return self.best.predict(X, groups)
        rows = read_rows(self._outcome.pick().fit, X, groups, self._shortlist.used)
        warn_of_undefined(values := self._shortlist.consensus(rows))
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
        extras = {"sigma": sigma, "exposure": exposure, "trials": trials}
        rows = read_rows(self._outcome.pick().fit, X, groups, self._shortlist.used, **extras)
        warn_of_undefined(self._shortlist.consensus(rows))
        return self._shortlist.band(rows, level, kind)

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
            rule = None if rule is None else limits.one_of("rule", rule, RULES)
            return self._formulas[self._outcome.pick(rule).fit]
        if X is None or y is None or rule is not None:
            raise ValueError("select takes either a rule, or both X and y")
        fits = [candidate.fit for candidate in self._outcome.front]
        used = set().union(*(fit.used for fit in fits))
        options = {"sample_weight": sample_weight, "groups": groups}
        data = with_groups_of(fits[0], read_data_for(fits[0], X, y, options, used))
        if not data.variation:
            raise ValueError("y is constant on the held-out rows, so they cannot rank the models")
        return self._formulas[min(fits, key=lambda fit: data.squared_error(fit.predict(data)))]

    def plot(self, X: Any = None, y: Any = None, groups: Any = None, **sizes: Any) -> Any:
        """A matplotlib figure of the front.

        With data it also shows the pick, its rivals and their band, or for several columns
        predicted against observed.
        """
        if (X is None) != (y is None):
            raise ValueError("plot takes both X and y, or neither")
        points = None if X is None else points_of(self._outcome.pick().fit, X, y, groups, sizes)
        return plot_front(self._outcome, points)

    def save(self, path: FilePath) -> None:
        """Writes JSON that `tirc.load` reads."""
        storage.write(path, "tirc.result", encode_outcome(self._outcome))

    @cached_property
    def _formulas(self) -> dict[Fit, Formula]:
        candidates = self._outcome.rivals + self._outcome.front
        return {candidate.fit: formula_of(candidate.fit) for candidate in candidates}

    @cached_property
    def _shortlist(self) -> Shortlist:
        return Shortlist.of(self._outcome)

    def __repr__(self) -> str:
        return report(self._outcome).text()

    def _repr_html_(self) -> str:
        return report(self._outcome).html()


def load(path: FilePath) -> Result | Formula:
    """The `Result`, `Model` or `Formula` that `save` wrote."""
    readers: dict[str, Callable[[Document], Result | Formula]] = {
        "tirc.result": lambda document: Result(decode_outcome(document)),
        "tirc.model": lambda document: formula_of(decode_formula(document)),
    }
    return storage.read(path, readers)
