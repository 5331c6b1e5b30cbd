"""Integrates a fitted system at a user's times, from its own first state or from another."""

from functools import partial
from typing import Any

import numpy as np

from .._data.arrays import Floats
from .._data.columns import as_array, one_or_each, read_column
from .._data.matching import places_of
from ._courses import filled
from ._fitted import CALLS, TOLERANCE, Fitted
from ._integration import Flow


def simulated(fitted: Fitted, times: Any, start: Any, inputs: Any, group: Any) -> dict[str, Floats]:
    """Checks the arguments of `System.simulate`, and returns each state's values."""
    (courses, trial, *_), times = fitted, read_column("times", as_array("times", times).ravel())
    run = places_of([group], courses.labels)[0] if group is not None else 0
    needs_run = start is None or (inputs is None and courses.inputs[1:])
    if run < 0 or (group is None and courses.labels[1:] and needs_run) or not len(times):
        raise ValueError(f"beside times, give group= among {courses.labels}, or start= and inputs")
    flow = Flow(trial.trees, trial.values[: trial.count], courses.known, 1e150)
    a, b = courses.edges[run : run + 2]
    known, pieces = courses.known[a:b], [k for k, row in enumerate(trial.edges) if a <= row < b]
    if inputs is not None:
        known = np.transpose([times, *_read("inputs", inputs, courses.inputs[1:], len(times))])
        known, pieces = known[times.argsort()], pieces[:1]
    origins, starts = courses.known[np.take(trial.edges, pieces), 0], trial.starts[pieces]
    if start is not None:
        origins, starts = times[:1], np.transpose(_read("start", start, courses.states, 1))
    at, every, scales = known[:, 0], np.r_[times, origins[0]], courses.scales
    is_beyond = every.min() < at[0] or every.max() > at[-1]
    if is_beyond and flow.is_driven and np.ptp(known[:, 1:], axis=0).any():
        raise ValueError(f"the inputs are known only from time {at[0]:g} to {at[-1]:g}")
    clock = np.unique(np.r_[times, origins, at])
    each = map(partial(filled, at), known.T[1:], courses.inputs[1:])  # which refuses a jump
    table = np.transpose([clock, *(np.interp(clock, at, own) for own in each)])
    found, places = np.empty((len(clock), flow.n)), np.searchsorted(origins, times, "right") - 1
    # Each time is reached from the piece that it lies in, and backwards if it is before the first.
    for k in np.unique(places):
        end, first = (np.min if k < 0 else np.max)(times[places == k]), starts[max(k, 0)]
        a, b = np.searchsorted(clock, [origins[max(k, 0)], end]).tolist()
        rows, calls = np.r_[a : b : np.sign(b - a) or 1, b], iter(range(1, CALLS + 50 * len(clock)))
        floors = np.clip(np.abs(first), scales / 100, scales)[None]
        found[rows] = flow.follow(first, table[rows], floors, TOLERANCE, calls)[:, 0]
    return dict(zip(courses.states, found[np.searchsorted(clock, times)].T.copy(), strict=True))


def _read(option: str, given: Any, names: tuple[str, ...], rows: int) -> list[Floats]:
    """Returns the values that an option has for each of the names, on so many rows."""
    keys = {*getattr(given, "keys", list)()}
    if odd := {*names} ^ keys if option == "start" else {*names} - keys:  # inputs may be a table
        raise ValueError(f"{option} must map just {names} to their values, but differs in {odd}")
    return [read_column(name, one_or_each(name, given[name], rows)) for name in names]
