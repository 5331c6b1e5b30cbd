"""The reasons not to take a fit's constants at their word, which `fit` and `refit` warn of."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._data.arrays import quietly
from .._data.table import Table
from .._score.families import SEPARATION
from .assumptions import Assumptions
from .driver import CLEARLY_INDEPENDENT, Solver, holding, nats_lost
from .finishing import Finished
from .optimum import CLEAR_NATS, CONVERGED, POOR, Optimum, is_wild

CHANCE = 1e-3  # a poor fit that noise would match more often has found nothing
VAGUE = 2  # an error of so many times its constant calls for a closer look
# Two errors from its optimum, a constant should cost 2 nats.
EXPECTED_NATS = (0.1, 1000)


def doubts(
    finished: Finished,
    optimum: Optimum,
    table: Table,
    assumptions: Assumptions,
    names: Sequence[str],
) -> Iterator[str]:
    """`names` has one for each of the fit's values."""
    fit, likelihood = finished.fit, assumptions.likelihood
    if likelihood.is_separated(table, finished.predictions):
        yield SEPARATION
    elif unsound := _unsoundness(finished, table, names):
        yield unsound
    elif optimum.twin and np.allclose(fit.values, optimum.fit.values, rtol=0.3, atol=0):
        other = _listed(names, optimum.twin)
        yield f"another solution fits equally well: {other}; choose with start or bounds"
    if optimum.better:
        other = _listed(names, optimum.better.values)
        yield f"the start led to a local optimum, and this one fits far better: {other}"
    solver = fit.solver
    if isinstance(solver, Solver) and solver.nonlinear and is_wild(solver, fit.values):
        yield "the fitted formula may have a pole between the rows, or a wave faster than they are"
    if solver.bounds is not None:
        low, high = solver.bounds.T
        ends = zip(names, (low < high) & ((fit.values == low) | (fit.values == high)), strict=True)
        if pressed := list(dict.fromkeys(name for name, is_on in ends if is_on)):
            yield f"{', '.join(pressed)} ended on a bound, so the errors are only approximate"
    yield from _of_constraints(finished, table, assumptions)


def _listed(names: Sequence[str], values: Sequence[float]) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in zip(names, values, strict=True))


@quietly
def _unsoundness(finished: Finished, table: Table, names: Sequence[str]) -> str | None:
    fit, statistics = finished.fit, finished.statistics[0]
    solver, view = fit.solver, fit.solver.table
    if fit.independence <= CLEARLY_INDEPENDENT or statistics.degrees_of_freedom <= 0:
        lacking = np.concatenate([own.undetermined for own in finished.statistics])
        if undetermined := list(dict.fromkeys(np.array(names)[lacking].tolist())):
            return (
                f"the data cannot determine {', '.join(undetermined[:20])}, so the errors are "
                "infinite; hold a constant fixed, simplify the formula, or add rows"
            )
    if view.is_exact(fit.error):
        return None
    is_short = fit.remaining_gain > max(CONVERGED, 0.1 / len(table.y))
    running = _running_off(finished, solver, names) if isinstance(solver, Solver) else []
    if is_short or running:
        return (
            f"the fit stopped short of an optimum, so its errors do not hold; "
            f"{', '.join(running) or 'a constant'} may be running off to zero or infinity, "
            "which the data cannot determine, and which calls for a simpler formula"
        )
    if finished.score < -1e-9 and table.variation:
        return f"the formula fits worse than a constant does: its R² is {finished.r2:.3g}"
    spent, degrees = len(table.y) - statistics.degrees_of_freedom, statistics.degrees_of_freedom
    if finished.score < POOR and isinstance(solver, Solver) and solver.nonlinear and spent > 1:
        from scipy.special import fdtrc

        ratio = max(finished.score, 0) / (1 - finished.score) * degrees / (spent - 1)
        if fdtrc(spent - 1, degrees, ratio) > CHANCE:
            return (
                "the formula fits no better than it would fit noise, "
                "so the data cannot determine its shape"
            )
    return None


def _running_off(finished: Finished, solver: Solver, names: Sequence[str]) -> list[str]:
    """The nonlinear constants whose error is large, and far from what moving them shows."""
    fit, statistics = finished.fit, finished.statistics[0]
    suspects = [
        i for i in solver.nonlinear if not solver.linear >> i & 1 and fit.jacobian_root[:, i].any()
    ]
    if not suspects or solver.bounds is not None or finished.free_predictions is not None:
        return []
    errors, found = statistics.errors, []
    for i in (i for i in suspects if errors[i] > VAGUE * abs(fit.values[i])):
        for sign in (-1, 1):
            moved = tuple((fit.values + sign * 2 * statistics.covariance[i] / errors[i]).tolist())
            error = solver.within(holding(None, moved, [i])).refine(moved, 30, 1e-6).error
            nats = (error - fit.error) / (statistics.noise / solver.table.unit) ** 2 / 2
            found += [] if EXPECTED_NATS[0] < nats < EXPECTED_NATS[1] else [names[i]]
    return list(dict.fromkeys(found))


def _of_constraints(finished: Finished, table: Table, assumptions: Assumptions) -> Iterator[str]:
    if not (assumptions.requirements and (text := assumptions.requirements.text)):
        return
    if not finished.is_proved:
        yield f"the formula obeys {text} on a dense sample, but that could not be proved"
    if finished.free_predictions is not None:
        view = finished.fit.solver.table
        held, free = map(view.squared_error, (finished.predictions, finished.free_predictions))
        r2 = 1 - table.relative_error(table.squared_error(finished.free_predictions))
        if nats_lost(held, free, view) > CLEAR_NATS or finished.r2 < r2 - POOR:
            yield (
                f"the data contradict {text}: "
                f"R² is {finished.r2:.4g} with that, and {r2:.4g} without"
            )
