"""Reads a table of time courses, and sorts its rows by run and by time.

A *state* is a quantity that has an equation. An *input* is one that is known, and is taken to be
linear between its rows. The time is the first input. A *run* is one experiment.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Floats
from .._data.columns import as_vector, missing_in, read_column
from .._data.frames import find_features
from .._data.labels import Label, read_labels
from ._limits import RUNS, VALUES


class Courses(NamedTuple):
    """The measurements, with a row for each time of each run."""

    states: tuple[str, ...]
    inputs: tuple[str, ...]
    labels: tuple[Label, ...]  # of the runs, or none without groups
    edges: tuple[int, ...]  # the first row of each run, and then the number of rows
    y: Floats  # a column for each state, with NaN where it was not measured
    known: Floats  # a column for each input
    path: Floats  # y with its gaps filled, and NaN only for a state that was never measured
    counts: Any  # of each state's measurements
    scales: Floats  # each state's largest magnitude, or else the least of the others

    def cuts(self, most: int) -> list[tuple[int, ...]]:
        """Lists ways to cut the runs, from about so many pieces to whole runs."""
        found, ends = dict[tuple[int, ...], None](), [*pairwise(self.edges)]
        for length in max(len(self.y) / most, 5) * np.array([1, 3.5, 3.5**2, np.inf]):
            rows = (i for a, b in ends for i in np.linspace(a, b, int((b - a) / length), False))
            found[(*sorted({*self.edges, *map(int, rows)}),)] = None
        return [*found]


def columns_of(data: Any, time: str, groups: Any) -> tuple[dict[str, Any], Any]:
    """Returns the table's columns by name, and apart from those the rows' labels or None."""
    named = [time, groups] if isinstance(groups, str) else [time]
    features = find_features(data, text=" ".join(map(str, named)))
    columns = dict(zip(features.names, features.columns, strict=True))
    if len(columns.keys() & {n for n in named if isinstance(n, str)}) < len(named):
        raise ValueError(f"time and groups are {named!s:.60}, but the columns are {[*columns]}")
    labels = columns.pop(groups) if named[1:] else groups
    return columns, None if groups is None else as_vector("groups", labels, features.rows)


def read_courses(columns: Any, labels: Any, states: Sequence[str], inputs: list[str]) -> Courses:
    """Reads these states and inputs. A state that is no column was not measured."""
    if (rows := len(columns[inputs[0]])) * len(states) > VALUES:
        raise ValueError(f"the {rows:,} rows times the states are over {VALUES:,}; thin them")
    table = np.full((rows, len(inputs) + len(states)), np.nan)
    for i, name in (each for each in enumerate([*inputs, *states]) if each[1] in columns):
        has_value = ~missing_in(columns[name])
        table[has_value, i] = read_column(f"column {name!r}", columns[name], has_value)
    kept, runs = ~np.isnan(table).all(axis=1), np.zeros(rows) if labels is None else labels
    if (lacks := kept & (np.isnan(table[:, 0]) | missing_in(runs))).any():
        raise ValueError(f"row {lacks.argmax()} has values, but no time or no group")
    if np.isnan(table[:, len(inputs) :]).all():
        raise ValueError(f"none of the states {[*states]} is measured in the columns {[*columns]}")
    named, codes = ((), 0 * kept[kept]) if labels is None else read_labels("groups", runs, kept)
    if len(named) > RUNS or np.nanmax(np.abs(table)) > 1e100:
        raise ValueError(f"there may be at most {RUNS} runs, and no value above 1e100")
    known, y = np.hsplit(table[kept][np.lexsort([*table[kept].T[::-1], codes])], [len(inputs)])
    edges, path = (0, *np.cumsum(np.bincount(codes)).tolist()), y.copy()
    counts, scales = np.isfinite(y).sum(axis=0), np.abs(np.nan_to_num(y)).max(axis=0)
    for a, b in pairwise(edges):
        for i, name in enumerate(inputs):
            known[a:b, i] = filled(known[a:b, 0], known[a:b, i], name)
        for i in np.flatnonzero(counts).tolist():
            own = np.nanmean(y[:, i]) if np.isnan(y[a:b, i]).all() else y[a:b, i]
            path[a:b, i] = filled(known[a:b, 0], own + np.zeros(b - a))
    if all(known[a, 0] == known[b - 1, 0] for a, b in pairwise(edges)):
        raise ValueError("there are too few rows: a run needs at least two different times")
    scales[scales == 0] = min(scales[scales > 0], default=1)
    return Courses((*states,), (*inputs,), named, edges, y, known, path, counts, scales)


def filled(times: Floats, values: Floats, name: str | None = None) -> Floats:
    """Fills the gaps in a column, whose times are sorted. With a `name`, it is that input's."""
    at, given = times[~np.isnan(values)], values[~np.isnan(values)]
    if name and (not len(at) or np.diff(given)[np.diff(at) == 0].any()):
        raise ValueError(f"in one run, the input {name!r} has no value, or two at one time")
    if name and np.ptp(given) and np.ptp(at) < np.ptp(times):
        raise ValueError(f"the input {name!r} is known only from time {at[0]:g} to {at[-1]:g}")
    return np.where(np.isnan(values), np.interp(times, at, given), values)
