"""`Result`: the front that a search found, and its saved form."""

import html
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from .._data.table import read_table
from . import storage
from .formula import Formula
from .plot import plot_result
from .selection import RULES, Candidate
from .storage import FilePath

STOP_REASONS = (
    "generations", "converged", "exact", "constant", "max_time", "callback", "interrupted", "unfinished",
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
    _rule: str
    _rows: int
    history: tuple[Progress, ...]
    evaluations: int
    seed: int
    stop_reason: str

    @property
    def front(self) -> tuple[Formula, ...]:
        """Models whose size and `r2` both rise strictly."""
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
        table = read_table(self.front[0]._read_features(X)[0], y, sample_weight)
        if not table.variation:
            raise ValueError("y is constant on the held-out rows, so they cannot rank the models")
        return self.front[np.argmin([m._squared_error(table) for m in self.front])]

    def plot(self, X: Any = None, y: Any = None) -> Any:
        """A matplotlib figure of the front; with data, also of predicted against observed."""
        return plot_result(self._candidates, self.best, X, y)

    def save(self, path: FilePath) -> None:
        """Writes JSON that `tirc.load` reads."""
        content = {
            "feature_names": self.best.feature_names,
            "front": [{**c.model._encode(), "nats": c.nats} for c in self._candidates],
            "select": self._rule,
            "rows": self._rows,
            "history": self.history,
            "evaluations": self.evaluations,
            "seed": self.seed,
            "stop_reason": self.stop_reason,
        }
        storage.write(path, "tirc.result", content)

    def _table(self) -> list[tuple[str, str, str, str]]:
        best = self.best
        # Enough decimals for the models to differ.
        closest = min((b.r2 - a.r2 for a, b in pairwise(self._candidates)), default=1)
        decimals = int(np.clip(np.ceil(-np.log10(closest)), 4, 10))
        return [
            (
                "*" if c.model is best else "",
                str(c.model.size),
                f"{c.r2:.{decimals}f}",
                str(c.model),
            )
            for c in self._candidates
        ]

    def __repr__(self) -> str:
        rows = [("", "size", "R2", "formula"), *self._table()]
        width = max(len(row[2]) for row in rows)
        lines = (f"{mark:1} {size:>4}  {r2:>{width}}  {text}" for mark, size, r2, text in rows)
        return "\n".join([*lines, f"* best, by {self._rule}"])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: tuple[str, ...]) -> str:
            bold = ' style="font-weight:bold"' if cells[0] else ""
            left = (f'<{tag} style="text-align:left">{html.escape(cell)}</{tag}>' for cell in cells)
            return f"<tr{bold}>{''.join(left)}</tr>"

        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>* best, by {self._rule}'
            f"</caption><thead>{row('th', ('', 'size', 'R²', 'formula'))}</thead>"
            f"<tbody>{''.join(row('td', cells) for cells in self._table())}</tbody></table>"
        )
