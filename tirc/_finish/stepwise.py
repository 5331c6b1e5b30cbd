"""Generalised linear models of the plain columns, each with one column more than the last.

A search of counts sees the likelihood only near its own best model, so it can miss these.
"""

from collections.abc import Iterator

import numpy as np

from .._data.arrays import quietly
from .._data.table import Table
from .._formula.functions import CODES
from .._formula.tir import from_structure
from .._programs import orthonormalise
from .._score.left_out import unit_rows
from .._search.population import Survivor
from .drafts import Drafter
from .final_fit import Contender, FinalFit


def stepwise(final: FinalFit) -> Iterator[Contender]:
    sample, settings = final.sample, final.problem.settings
    used: list[int] = []
    means = np.full(len(sample.y), sample.mean)
    if "id" not in settings.functions or not settings.exponents[0] <= 1 <= settings.exponents[1]:
        return
    while len(used) < min(settings.max_terms, len(sample.y) - 2):
        working = final.likelihood.working(sample, means)
        view = working.applied_to(sample) if working else sample
        if (column := _most_useful(view, used)) is None:
            return
        used.append(column)
        terms = tuple((CODES["id"], ((own, 1),)) for own in sorted(used))
        linear = Survivor(from_structure((CODES["id"], terms, ())))
        draft = Drafter(final.problem, sample, view).draft(linear)
        if not (found := final.on_sample(draft)):
            return
        yield found
        means = found.formula._predictions(sample)


@quietly
def _most_useful(view: Table, used: list[int]) -> int | None:
    """The column that lowers the squared error most, beside those in use."""
    roots = np.ones(len(view.y)) if view.root_weights is None else view.root_weights
    columns = view.X.T * roots
    rows = unit_rows(np.vstack([roots, columns[used], columns, view.y * roots])).copy("C")
    orthonormalise(rows, 1 + len(used))
    columns, residuals = rows[1 + len(used) : -1], rows[-1]
    lengths = np.square(columns).sum(axis=1)
    gains = np.where(lengths > 1e-12, (columns * residuals).sum(axis=1) ** 2 / lengths, 0)
    return int(gains.argmax()) if gains.max() > 0 else None
