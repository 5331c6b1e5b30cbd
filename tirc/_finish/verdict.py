"""From the contenders to a result's front and its distinct rivals."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.arrays import quietly
from .._data.table import Table
from .._model.bands import NewRows
from .._model.selection import Candidate, description_length, pareto_front, scored
from .._model.shortlist import MOST_RIVALS
from .._score.worth import row_worth
from .._search.population import Survivor
from .._search.problem import Problem
from .contest import Field, gather, in_time, plainer_at, without_outer_function
from .evidence import Evidence
from .final_fit import Contender, FinalFit

WORTH_ROWS = 3000  # on which neighbours are compared
MOST_DIMENSIONS = 8  # in more, no rows are neighbours
LITTLE_WORTH = 0.1
COMPARED_ROWS = 100
SAME = 0.002  # of y's standard deviation; formulas that differ by less are one


class Verdict(NamedTuple):
    front: tuple[Candidate, ...]
    guesses: tuple[Candidate | None, ...]
    rivals: tuple[Candidate, ...]
    worth: float


def judge(survivors: Sequence[Survivor], final: FinalFit, deadline: float) -> Verdict:
    """After the deadline, no further formula is begun, and none is refitted on all rows."""
    started = time.time()
    field = gather(survivors, final, deadline)
    return decide(field, final, deadline, (time.time() - started) / max(len(field.contenders), 1))


def decide(
    field: Field, final: FinalFit, deadline: float = math.inf, seconds: float = 0
) -> Verdict:
    """A fit on the sample took about so many `seconds`."""
    problem, (contenders, guesses) = final.problem, field
    if not contenders:
        raise ValueError(f"no formula was found that obeys {problem.assumptions.constraints_text}")
    contenders.sort(key=lambda own: own.evidence.length(1))
    worth = 1.0 if problem.settings.paper_fit else _worth(contenders[0], final)
    if worth < LITTLE_WORTH and not problem.data.grouping and time.time() < deadline:
        contenders += in_time(plainer_at(worth, contenders, final), deadline)
    contenders = [_without_discount(own, contenders[0], worth) for own in contenders]
    if final.is_sampled:
        seconds *= len(problem.table.y) / len(final.sample.y)
        contenders, guesses = _on_all_rows(contenders, guesses, final, worth, deadline, seconds)
    front, rivals = merged([_candidate(own, worth, problem) for own in contenders], problem)
    if not (problem.settings.paper_fit or final.is_sampled):
        rivals[0].model._with_cautions(final.sample, problem.assumptions)
    return Verdict(
        front, tuple(own and _candidate(own, worth, problem) for own in guesses), rivals, worth
    )


def merged(
    candidates: Sequence[Candidate], problem: Problem
) -> tuple[tuple[Candidate, ...], tuple[Candidate, ...]]:
    """The front, and the distinct rivals, of which the first is on the front."""
    settings, rows = problem.settings, len(problem.table.y)
    if settings.paper_fit:
        return pareto_front(candidates, settings.penalty), ()
    front = pareto_front(candidates, settings.penalty, rows)
    first = min(front, key=lambda own: description_length(own, rows))
    others = sorted(candidates, key=lambda own: description_length(own, rows))
    others = [
        own for own in others if description_length(own, rows) >= description_length(first, rows)
    ]
    return front, _distinct([first, *others], problem.table)


def _candidate(own: Contender, worth: float, problem: Problem) -> Candidate:
    return scored(own.formula, own.score, *own.evidence, len(problem.table.y)).at_worth(worth)


def _worth(best: Contender, final: FinalFit) -> float:
    """From the residuals of the formula that is likeliest if every row counts in full."""
    rows = final.sample.take(slice(WORTH_ROWS))
    predictions = best.formula._predictions(rows)
    view, X = final.likelihood.view(rows, predictions), rows.X[:, np.ptp(rows.X, axis=0) > 0]
    if not best.formula._used or view.is_exact(view.squared_error(predictions)):
        return 1.0
    if not 0 < len(X.T) <= MOST_DIMENSIONS or not final.likelihood.may_scatter(rows):
        return 1.0
    if rows.groups is not None:  # far apart, so that neighbours are of one group
        X = X + np.outer(rows.groups, 2 * np.ptp(X, axis=0))
    return row_worth(X, view.residuals(predictions))


def _without_discount(own: Contender, best: Contender, worth: float) -> Contender:
    """Errors that run alike blur a formula's shape, but are no sign that there is none."""
    if own.formula._used:
        return own
    residuals, description = own.evidence
    excess = max(residuals - best.evidence.residuals, 0)
    return own._replace(evidence=Evidence(residuals, description + (1 - worth) * excess))


def _on_all_rows(
    contenders: Sequence[Contender],
    guesses: Sequence[Contender | None],
    final: FinalFit,
    worth: float,
    deadline: float,
    seconds: float,
) -> tuple[list[Contender], list[Contender | None]]:
    """Those that the sample leaves in the running. A refit takes about so many `seconds`."""
    problem = final.problem
    refits = time.time() + 3 * seconds < deadline
    front, rivals = merged([_candidate(own, worth, problem) for own in contenders], problem)
    kept = {id(own.model) for own in (*front, *rivals)}
    running = [own for own in contenders if id(own.formula) in kept or problem.settings.paper_fit]
    found = []
    for own in in_time(running, deadline - refits * seconds):
        whole = final.on_all_rows(own, refits)
        if whole is None and (bare := without_outer_function(own, final)):
            whole = final.on_all_rows(bare, refits)
        found += [whole] if whole else []
    for constant in (own for own in contenders if not own.formula._used):
        if all(own.formula._used for own in found):
            found += filter(None, [final.on_all_rows(constant, refits)])
    if not found:
        raise ValueError("no formula was found that has a value on every row")
    return found, [own and final.on_all_rows(own, refits) for own in guesses]


@quietly
def _distinct(candidates: Sequence[Candidate], table: Table) -> tuple[Candidate, ...]:
    """Without any that is the same as a likelier one, on some rows and half a span beyond them."""
    rows, (low, high) = _spread(table), table.box.T
    groups = None if rows.groups is None else np.tile(rows.groups, 2)
    points = NewRows(np.vstack([rows.X, rows.X + (high - low) / 2]), groups)
    tolerance = SAME * math.sqrt(table.variation / len(table.y)) * table.unit
    found: list[Candidate] = []
    known = np.empty((0, len(points.X)))
    for candidate in candidates:
        values = np.nan_to_num(candidate.model._values_on(points), nan=1e308)
        if not (np.abs(values - known) <= tolerance + 1e-6 * np.abs(known)).all(axis=1).any():
            found.append(candidate)
            known = np.vstack([known, values])
        if len(found) == MOST_RIVALS:
            break
    return tuple(found)


def _spread(table: Table) -> Table:
    """Rows at even steps of y's order, which does not depend on theirs."""
    rows = table.thinned(100 * COMPARED_ROWS)
    places = np.linspace(0, len(rows.y) - 1, COMPARED_ROWS).astype(np.intp)
    return rows.take(np.lexsort([rows.X[:, 0], rows.y])[places])
