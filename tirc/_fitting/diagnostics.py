"""When a fit should not be trusted: the warnings of `fit`, and the cautions of a summary."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset, Schema
from .._data.labels import Codes
from .._expr.tree import Node, indices
from .assumptions import Assumptions
from .convergence import NEARLY_ONE, diverging
from .counts import FALSE_ALARMS
from .deferred import Deferred, known
from .fit import Fit
from .links import LOGIT
from .loss import Loss
from .optimum import CLEAR_NATS, POOR, is_wild
from .profiles import Profiler
from .residuals import agreement
from .schur import solver_for
from .solver import CLEARLY_INDEPENDENT, MOST_PROBED, Solution, nats_lost
from .statistics import Statistics

CHANCE = 1e-3  # a poor fit that noise would match more often has found nothing
LOOSE = 0.3  # of their values; two constants with such errors may be nearly one
UNEVEN = 1.8  # the ratio of a constant's reach on one side to that on the other, or to its ±


def doubts(fit: Fit, solution: Solution, data: Dataset, assumptions: Assumptions) -> Iterator[str]:
    """Yields the text of each warning that `fit` and `refit` give about this fit."""
    names = [each.full_name for each in fit.parameters if each.vary]
    if fit.groups:
        free = len(fit.tables_of(fit.schema.group_codes))
        groups = zip(fit.groups, np.bincount(data.group_codes), strict=False)
        if small := [label for label, rows in groups if rows < free]:
            yield f"the groups {small[:20]} have too few rows for {free} constants of their own"
    endless = _divergence(solution, data, assumptions.loss, names)
    if fault := endless or _unsoundness(fit, solution, data, names):
        yield fault
    elif solution.twin:
        other = _listed(names, solution.twin)
        yield f"another solution fits equally well: {other}; choose with start or bounds"
    if solution.better:
        other = _listed(names, solution.better)
        yield f"the start led to a local optimum, and this one fits far better: {other}"
    if solution.abandoned:
        yield (
            f"the start led to a poor local optimum, {_listed(names, solution.abandoned)}, so the "
            "fit took a far better one; to stay near the start, give bounds"
        )
    solver = solution.solver
    if solver.is_dense and solver.nonlinear and is_wild(solver, solution.values):
        yield "the fitted formula may have a pole between the rows, or a wave faster than they are"
    if solver.bounds is not None:
        low, high = solver.bounds.T
        is_pressed = (solution.values == low) | (solution.values == high)
        if pressed := _named(names, np.flatnonzero(is_pressed)):
            yield (
                f"{pressed} ended on a bound; the errors leave the bounds out, "
                "and profile(X, y) gives limits within them"
            )
    yield from _of_constraints(fit, solution, data, assumptions)


def _divergence(solution: Solution, data: Dataset, loss: Loss, names: Sequence[str]) -> str | None:
    """Returns a warning if some constants serve only to take means to an end of their range."""
    if not loss.weights_follow_fit:
        return None
    if loss.is_separated(data, predictions := solution.predict(data)):
        tree = solution.solver.tree
        columns = separating_columns(tree, data, loss) or indices(tree, "column")
        return separation(columns, data.schema)
    if not (is_diverging := diverging(solution, data, predictions, loss)).any():
        return None
    return (
        f"the data cannot determine {_named(names, np.flatnonzero(is_diverging))}, since the "
        "rows that would are all 0, or all successes; the errors are infinite, and "
        "profile(X, y) gives the limits"
    )


def separation(columns: Iterable[int], schema: Schema) -> str:
    """Returns the warning that these columns separate the classes."""
    names = [schema.names[index] for index in sorted(schema.sources([*columns]))] or ["the groups"]
    return (
        f"the classes are perfectly separated by {', '.join(names[:20])}, so the best constants "
        "are infinite; these are merely large enough, and profile(X, y) gives their limits"
    )


def separating_columns(tree: Node, data: Dataset, loss: Loss) -> list[int]:
    """Returns those of the tree's columns that alone tell every row's class, by a threshold."""
    if loss.link is not LOGIT or (data.y % 1).any():
        return []
    used = np.array(indices(tree, "column"), int)
    failures, successes = (data.X[np.ix_(data.y == y, used)] for y in (0, 1))
    is_above = successes.min(axis=0, initial=np.inf) > failures.max(axis=0, initial=-np.inf)
    is_below = successes.max(axis=0, initial=-np.inf) < failures.min(axis=0, initial=np.inf)
    return [*used[is_above | is_below].tolist()]


def _listed(names: Sequence[str], values: Sequence[float]) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in zip(names, values, strict=True))


def _named(names: Sequence[str], chosen: Iterable[int]) -> str:
    return ", ".join(list(dict.fromkeys(names[index] for index in chosen))[:20])


@quietly
def _unsoundness(fit: Fit, solution: Solution, data: Dataset, names: Sequence[str]) -> str | None:
    """Returns the gravest reason why the data do not determine the fit, if there is one."""
    solver, view, statistics = solution.solver, solution.solver.data, fit.statistics_for("fit")
    if solution.unsettled:
        return (
            f"the fit stopped short of an optimum: {_named(names, solution.unsettled)} may be "
            "running off to zero or infinity, which the data cannot determine, so those errors "
            "are infinite; a simpler formula is called for"
        )
    is_doubtful = solution.independence <= CLEARLY_INDEPENDENT or statistics.degrees_of_freedom <= 0
    if is_doubtful and (lacking := _named(names, np.flatnonzero(statistics.undetermined))):
        return (
            f"the data cannot determine {lacking}, so the errors are infinite; hold a constant "
            "fixed, simplify the formula, or add rows"
        )
    if view.is_exact(solution.error):
        return None
    if fit.score < -1e-9 and data.variation:
        return f"the formula fits worse than a constant does: its R² is {fit.r2:.3g}"
    spent, degrees = statistics.spent, statistics.degrees_of_freedom
    if fit.score < POOR and solver.nonlinear and spent > 1:
        from scipy.special import fdtrc

        ratio = max(fit.score, 0) / (1 - fit.score) * degrees / (spent - 1)
        if fdtrc(spent - 1, degrees, ratio) > CHANCE:
            return (
                "the formula fits no better than it would fit noise, "
                "so the data cannot determine its shape"
            )
    return None


def _of_constraints(
    fit: Fit, solution: Solution, data: Dataset, assumptions: Assumptions
) -> Iterator[str]:
    """Yields a warning if the constraints were not proved, or if the data contradict them."""
    if not (assumptions.requirements and (text := assumptions.requirements.text)):
        return
    if not solution.is_proved:
        yield f"the formula obeys {text} on a dense sample, but that could not be proved"
    if solution.unconstrained:
        view = solution.solver.data
        unconstrained = solution.solver.predict(solution.unconstrained, data)
        held, free = map(view.squared_error, (solution.predict(data), unconstrained))
        r2 = 1 - data.relative_error(data.squared_error(unconstrained))
        if nats_lost(held, free, view) > CLEAR_NATS or (fit.r2 or 0) < r2 - POOR:
            yield f"the data contradict {text}: R² is {fit.r2:.4g} with that, and {r2:.4g} without"


def with_cautions(fit: Fit, data: Dataset, assumptions: Assumptions) -> Fit:
    """Gives a fit the cautions of its summary.

    They are judged when first wanted, on a copy of the rows or of a sample of very many. A large
    copy is not kept, so its cautions are judged at once.
    """
    rows = data.thinned(limits.KEPT_ROWS)
    judge = partial(_cautions, fit, replace(rows, X=rows.X.copy(), y=rows.y.copy()), assumptions)
    is_small = rows.X.size < 100 * limits.KEPT_ROWS
    return replace(fit, cautions=Deferred(judge) if is_small else known(judge()))


def _cautions(fit: Fit, data: Dataset, assumptions: Assumptions) -> list[str]:
    """Returns the cautions about residuals and errors; with groups, only about residuals."""
    expression, statistics = fit.expression, fit.statistics_for("summary")
    solver = solver_for(expression, data, fit.bounds)
    predictions = solver.predict(expression.values, data)
    view = assumptions.loss.view(data, predictions)
    has_noise = assumptions.loss.is_likelihood and statistics.degrees_of_freedom > 0
    has_noise &= not assumptions.tolerance
    if view.is_exact(view.squared_error(predictions)) or not has_noise:
        return []
    found = [*_of_residuals(indices(fit.common_tree, "column"), view, predictions, statistics)]
    if solver.is_dense and not (fit.groups or statistics.undetermined.any()):
        solution = solver.on(view).measure(expression.values)
        found += _of_pairs(solution, statistics, [each.full_name for each in fit.free])
        if len(data.y) == statistics.rows and len(fit.free) <= MOST_PROBED:
            found += _of_uneven_errors(fit, solution, data, assumptions)
    return found


def _of_residuals(
    used: list[int], view: Dataset, predictions: Floats, statistics: Statistics
) -> Iterator[str]:
    """Yields a caution if neighbouring residuals correlate, or an F test finds lack of fit."""
    from scipy.special import fdtrc, ndtri

    residuals, X, groups = view.residuals(predictions), view.X[:, used], view.group_codes
    # Along each column, and along the prediction; a group's rows follow each other.
    axes = [*X.T[:MOST_PROBED]]
    if len(used) > 1:
        axes.append(predictions)
    for axis in axes:
        if agreement(_ranks(groups, axis), residuals) > -ndtri(2 * FALSE_ALARMS / len(axes)):
            yield (
                "The residuals run in a pattern: neighbouring rows miss on the same side. The "
                "formula is missing something, or the rows are not independent."
            )
            break
    points, roots = _ranks(groups, X), np.sqrt(view.row_weights)
    sums = np.bincount(points, residuals * roots)
    between = float((sums**2 / np.bincount(points, roots**2)).sum())
    within, replicates = float(residuals @ residuals) - between, len(points) - points.max() - 1
    spare = points.max() + 1 - statistics.spent
    if min(spare, replicates) > 0 and within > 1e-12 * between:
        ratio = between / spare / (within / replicates)
        if (chance := fdtrc(spare, replicates, ratio)) < 2 * FALSE_ALARMS:
            yield (
                "Lack of fit: the curve misses the replicates by more than they scatter "
                f"(F = {ratio:.3g}, p = {chance:.1g})."
            )


def _ranks(groups: Codes, X: Floats) -> Codes:
    """Ranks the rows by their group, and then by X. Replicates have one rank."""
    return np.unique(np.column_stack([groups, X]), axis=0, return_inverse=True)[1].ravel()


def _of_pairs(solution: Solution, statistics: Statistics, names: Sequence[str]) -> Iterator[str]:
    """Yields a caution if two loosely determined constants are almost perfectly correlated."""
    correlations = statistics.root.correlations()
    is_loose = statistics.errors > LOOSE * np.abs(solution.values)
    pairs = [pair for pair in combinations(range(len(names)), 2) if is_loose[list(pair)].all()]
    pair = max(pairs, key=lambda pair: abs(correlations[pair]), default=None)
    if pair and abs(correlations[pair]) > NEARLY_ONE:
        yield (
            f"{names[pair[0]]} and {names[pair[1]]} are nearly one constant: the data determine "
            "only a combination of them. Hold one fixed, or measure over a wider range."
        )


def _of_uneven_errors(
    fit: Fit, solution: Solution, data: Dataset, assumptions: Assumptions
) -> Iterator[str]:
    """Yields a caution that names the constants whose profile limits are far from their ±."""
    statistics = fit.statistics_for("summary")
    noise = assumptions.loss.noise(data, solution.predict(data), statistics.degrees_of_freedom)
    profiler, uneven = Profiler(solution, data, assumptions, noise), []
    for index, (each, error) in enumerate(zip(fit.free, statistics.errors, strict=True)):
        if not solution.root.has_slope[index]:  # a jump's error is no linear one
            continue
        ends = profiler.limits(index, statistics.root, statistics.errors, 2)
        reaches = [abs(end - solution.values[index]) / (2 * error or 1) for end in ends]
        if max(reaches) > UNEVEN * min(*reaches, 1):
            uneven.append(each.full_name)
    if uneven:
        yield f"The errors of {', '.join(uneven)} are uneven, so ± misleads: use profile(X, y)."
