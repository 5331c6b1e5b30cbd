"""What a summary says in plain words when a fit should not be trusted."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from .._data.arrays import Floats
from .._data.table import Table
from .._formula.tree import Expression, indices
from .._score.worth import agreement
from .assumptions import Assumptions
from .constants import Constants
from .driver import Fit
from .groups import solver_for
from .profiles import Profiler
from .uncertainty import Statistics

LEVEL = 0.01  # each test raises a false alarm this often
NEARLY_ONE, LOOSE = 0.99, 0.3  # a correlation, between constants with errors of this share
UNEVEN = 1.8  # the ratio of a constant's reach on one side to that on the other, or to its ±
MOST_PROBED = 12  # constants


def cautions(
    expression: Expression,
    constants: Constants,
    bounds: Floats | None,
    table: Table,
    assumptions: Assumptions,
    statistics: Statistics,
) -> list[str]:
    """`table` may be a sample of the rows. With groups, only the residuals are judged."""
    names, is_shared = constants.names, constants.is_shared
    solver = solver_for(expression, is_shared, table, bounds)
    predictions = solver.predict(expression.values, table)
    view = assumptions.likelihood.view(table, predictions)
    if view.is_exact(view.squared_error(predictions)) or statistics.degrees_of_freedom <= 0:
        return []
    found = [*_of_residuals(indices(expression.tree, "column"), view, predictions, statistics)]
    if not (is_shared or statistics.undetermined.any()):
        fit = solver.on(view).measure(expression.values)
        found += _of_pairs(fit, statistics, names)
        if len(table.y) == statistics.rows and len(names) <= MOST_PROBED:
            found += _of_uneven_errors(fit, table, assumptions, statistics, names)
    return found


def _of_residuals(
    used: list[int], view: Table, predictions: Floats, statistics: Statistics
) -> Iterator[str]:
    from scipy.special import fdtrc, ndtri

    residuals = view.residuals(predictions)
    X, rows = view.X[:, used], len(residuals)
    groups = np.zeros((rows, 0)) if view.groups is None else view.groups[:, None]
    # Along each column, and along the prediction; a group's rows follow each other.
    axes = [*X.T[:MOST_PROBED], *[predictions] * (len(used) > 1)]
    for axis in axes:
        ranks = np.unique(np.column_stack([groups, axis]), axis=0, return_inverse=True)[1]
        found = agreement(ranks.reshape(-1, 1).astype(float), residuals)
        if found.correlation * math.sqrt(found.levels) > -ndtri(2 * LEVEL / len(axes)):
            yield (
                "The residuals run in a pattern: neighbouring rows miss on the same side. The "
                "formula is missing something, or the rows are not independent."
            )
            break
    places = np.unique(np.column_stack([groups, X]), axis=0, return_inverse=True)[1].ravel()
    roots = np.ones(rows) if view.root_weights is None else view.root_weights
    between = float(
        (np.bincount(places, residuals * roots) ** 2 / np.bincount(places, roots**2)).sum()
    )
    within, replicates = float(residuals @ residuals) - between, rows - places.max() - 1
    spare = places.max() + 1 - (statistics.rows - statistics.degrees_of_freedom)
    if min(spare, replicates) > 0 and within > 1e-12 * between:
        ratio = between / spare / (within / replicates)
        if (chance := fdtrc(spare, replicates, ratio)) < 2 * LEVEL:
            yield (
                "Lack of fit: the curve misses the replicates by more than they scatter "
                f"(F = {ratio:.3g}, p = {chance:.1g})."
            )


def _of_pairs(fit: Fit, statistics: Statistics, names: Sequence[str]) -> Iterator[str]:
    correlations, is_loose = statistics.correlations, statistics.errors > LOOSE * np.abs(fit.values)
    pairs = [pair for pair in combinations(range(len(names)), 2) if is_loose[list(pair)].all()]
    pair = max(pairs, key=lambda own: abs(correlations[own]), default=None)
    if pair and abs(correlations[pair]) > NEARLY_ONE:
        yield (
            f"{names[pair[0]]} and {names[pair[1]]} are nearly one constant: the data determine "
            "only a combination of them. Hold one fixed, or measure over a wider range."
        )


def _of_uneven_errors(
    fit: Fit, table: Table, assumptions: Assumptions, statistics: Statistics, names: Sequence[str]
) -> Iterator[str]:
    profiler, uneven = Profiler(fit, table, assumptions, statistics), []
    for place, (name, error) in enumerate(zip(names, statistics.errors, strict=True)):
        if not fit.jacobian_root[:, place].any():  # a jump's error is no linear one
            continue
        step = statistics.correlations[place] * statistics.errors
        reaches = [
            abs(profiler.limit([place], sign * step, 2) - fit.values[place]) / (2 * error or 1)
            for sign in (-1, 1)
        ]
        if max(reaches) > UNEVEN * min(*reaches, 1):
            uneven.append(name)
    if uneven:
        yield f"The errors of {', '.join(uneven)} are uneven, so ± misleads: use profile(X, y)."
