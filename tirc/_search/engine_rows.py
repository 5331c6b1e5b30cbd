"""The rows as the engine sees them, and what it knows of each of their variables."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core import PROBE_ROWS
from .._data.arrays import Floats
from .._data.table import Table, widened
from .presets import Settings

FEWEST_ROWS_TO_SPLIT = 51
FAR = 5  # ranges from zero, beyond which a column is also searched from an origin of its own
GAP_RATIO = 0.4  # of the least magnitude to the tenth percentile


class Variable(NamedTuple):
    """A column, less an origin."""

    column: int
    origin: float = 0.0


class EngineRows(NamedTuple):
    """As in `Data` of `_engine/problem.pxd`."""

    X: Floats
    y: Floats
    root_weights: Floats
    box: Floats
    wide_box: Floats
    probes: Floats
    mean_logs: Floats
    gaps: Floats
    plain_features: int
    held_out: int
    spread: float
    exact: float


def search_variables(columns: Sequence[int], box: Floats, settings: Settings) -> list[Variable]:
    variables = [Variable(column) for column in columns]
    for column in columns if settings.wide_share else ():
        low, high = box[column].tolist()
        if min(abs(low), abs(high)) > FAR * (high - low):
            variables.append(Variable(column, round(low, -math.floor(math.log10(high - low)))))
    return variables


def engine_rows(
    sample: Table, box: Floats, variables: Sequence[Variable], settings: Settings
) -> EngineRows:
    columns, origins = (list(values) for values in zip(*variables, strict=True))
    X, rows = np.asfortranarray(sample.X[:, columns]), len(sample.y)
    own_box, wide_box = box[columns], widened(box[columns], X)
    if any(origins):
        X, own_box, wide_box = X - origins, (own_box.T - origins).T, (wide_box.T - origins).T
    held_out = rows // 10 if settings.holdout and rows >= FEWEST_ROWS_TO_SPLIT else 0
    scored, zeros = sample.take(slice(held_out, None)), np.zeros(len(columns))
    return EngineRows(
        X,
        sample.y,
        np.ones(rows) if sample.root_weights is None else sample.root_weights,
        own_box,
        wide_box,
        _probes(X, wide_box),
        np.log(np.where(X == 0, np.abs(own_box).max(axis=1), np.abs(X))).mean(axis=0)
        if settings.wide_share
        else zeros,
        _gaps(X, own_box) if settings.charge_risks else zeros,
        origins.count(0),
        held_out,
        math.sqrt(scored.variation) * scored.unit,
        sample.exact_error,
    )


def _probes(X: Floats, wide_box: Floats) -> Floats:
    """Rows in which each variable is at one end of the wide box, or as in some row of X."""
    ends = np.random.default_rng(0).integers(3, size=(PROBE_ROWS, X.shape[1]))
    probes: Floats = np.choose(ends, [*wide_box.T, X[np.arange(PROBE_ROWS) % len(X)]])
    return probes


def _gaps(X: Floats, box: Floats) -> Floats:
    """Half the least magnitude of a variable with both signs, if its values crowd against that."""
    gaps = np.zeros(len(box))
    for column in np.flatnonzero((box[:, 0] < 0) & (box[:, 1] > 0) & (len(X) > 50)):
        least, tenth = np.quantile(np.abs(X[:, column]), [0, 0.1])
        gaps[column] = least / 2 * (tenth > least > GAP_RATIO * tenth)
    return gaps
