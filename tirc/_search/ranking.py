"""From the scored candidates to a result's front and its distinct rivals."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._data.arrays import quietly
from .._data.dataset import Dataset, is_binary
from .._expr.tir import Tir
from .._fitting.diagnostics import with_cautions
from .._fitting.fit import Fit
from .._fitting.regression import started
from .._fitting.tables import with_held_labels
from .._results.selection import Candidate, Outcome, pareto_front
from .._results.shortlist import MOST_RIVALS
from .candidates import in_time, likeliest
from .drift import Drift, measure_drift
from .finish import Finish
from .problem import Problem
from .risks import MadeUpRows
from .weighing import row_worth, with_drift, with_head_start, with_typical_first

LITTLE_WORTH = 0.1
COMPARED_ROWS = 100
SAME = 0.002  # of y's standard deviation; formulas that differ by less are one


def ranked(
    candidates: Sequence[Candidate],
    guesses: Sequence[Candidate | None],
    finish: Finish,
    deadline: float = math.inf,
    seconds: float = 0,
) -> Outcome:
    """A fit on the sample took about so many `seconds`. After the deadline, none is begun."""
    problem = finish.problem
    if not candidates:
        aim = problem.assumptions.constraints_text
        raise ValueError(
            f"no formula was found that {f'obeys {aim}' if aim else 'has a value on every row'}"
        )
    drift = measure_drift(candidates, finish.sample, finish.loss, len(problem.data.y))
    found = with_drift(candidates, drift, worth := row_worth(candidates, drift))
    if worth < LITTLE_WORTH and not problem.data.schema.groups and time.time() < deadline:
        found += in_time(_snapped_further(found, finish, worth), deadline)
    found = weighed(found, problem, drift, finish.score.made_up)
    if finish.is_sampled:
        seconds *= len(problem.data.y) / len(finish.sample.y)
        refits = time.time() + 3 * seconds < deadline
        running = {id(c) for kept in merged(found, problem) for c in kept}
        found = [c for c in found if id(c) in running or not c.fit.used]
        found = on_all_rows(found, finish, refits, deadline - refits * seconds)
        found = weighed(found, problem, drift, finish.score.made_up)
        guesses = [guess and finish.on_all_rows(guess, refits) for guess in guesses]

    def kept(candidate: Candidate) -> Candidate:
        fit = candidate.fit
        parts = tuple(f"{call} = {fit.line(of=tree)}" for call, tree in candidate.part_trees)
        return replace(candidate, fit=with_held_labels(fit), parts=parts, terms=None, rows=None)

    front, rivals = merged(found, problem)
    if rivals and not finish.is_sampled:
        first = rivals[0]
        cautioned = replace(first, fit=with_cautions(first.fit, finish.sample, problem.assumptions))
        front, rivals = (
            tuple(cautioned if c is first else c for c in front),
            (cautioned, *rivals[1:]),
        )
    given = tuple(guess and kept(*with_drift([guess], drift, found[0].worth)) for guess in guesses)
    finished = {id(c): kept(c) for c in front + rivals}
    front, rivals = (tuple(finished[id(c)] for c in each) for each in (front, rivals))
    return Outcome(front, rivals, given, problem.settings.select, len(problem.data.y))


def weighed(
    candidates: Sequence[Candidate], problem: Problem, drift: Drift, made_up: MadeUpRows
) -> list[Candidate]:
    """With their charges beside each other, and the likeliest first."""
    found = with_drift(candidates, drift, row_worth(candidates, drift))
    if problem.expects_a_curve:
        found = with_head_start(found)
    found = with_typical_first(found, merged(found, problem)[1], made_up)
    return sorted(found, key=lambda candidate: candidate.nats)


def merged(
    candidates: Sequence[Candidate], problem: Problem
) -> tuple[tuple[Candidate, ...], tuple[Candidate, ...]]:
    """The front, and the distinct rivals, of which the first is on the front."""
    front = pareto_front(candidates, problem.settings.penalty, len(problem.data.y))
    first = min(front, key=lambda candidate: candidate.nats)
    others = sorted((c for c in candidates if c.nats >= first.nats), key=lambda c: c.nats)
    return front, _distinct([first, *others], problem.data)


def _snapped_further(
    candidates: Sequence[Candidate], finish: Finish, worth: float
) -> Iterator[Candidate]:
    """Rows that are worth little allow that."""
    for candidate in likeliest(candidates):
        plainer = finish.snapped(candidate, worth)
        if (
            plainer
            and len(plainer.fit.names) < len(candidate.fit.names)
            and not candidate.regression
        ):
            yield from filter(None, [finish.scored(plainer)])


def on_all_rows(
    candidates: Sequence[Candidate], finish: Finish, refits: bool, deadline: float
) -> list[Candidate]:
    """Those that the sample leaves in the running."""
    found = []
    for candidate in in_time(candidates, deadline):
        whole = finish.on_all_rows(candidate, refits)
        if whole is None and (bare := _without_outer_function(candidate.fit.tir, finish)):
            whole = finish.on_all_rows(bare, refits)
        found += [whole] if whole else []
    for constant in (candidate for candidate in candidates if not candidate.fit.used):
        if all(candidate.fit.used for candidate in found):
            found += filter(None, [finish.on_all_rows(constant, refits)])
    if not found:
        raise ValueError("no formula was found that has a value on every row")
    return found


def _without_outer_function(tir: Tir | None, finish: Finish) -> Candidate | None:
    """A row outside the sample may be outside g's domain; the terms are still of use without g."""
    if not (tir and tir.g != "id" and "id" in finish.settings.outer_functions):
        return None
    bare = started(replace(tir, g="id"), finish.view)
    return finish.scored(Candidate(Fit.unfitted(bare, finish.sample.schema)))


@quietly
def _distinct(candidates: Sequence[Candidate], data: Dataset) -> tuple[Candidate, ...]:
    """Without any that is the same as a likelier one, on some rows and half a span beyond them."""
    rows, (low, high) = _spread(data), data.box.T
    groups = None if rows.groups is None else np.tile(rows.groups, 2)
    stays = is_binary(data.box, rows.X) | np.isin(np.arange(len(low)), [*data.schema.coded])
    beyond = rows.X + np.where(stays, 0, (high - low) / 2)
    points = Dataset.of_new_rows(np.vstack([rows.X, beyond]), groups)
    tolerance = SAME * math.sqrt(data.variation / len(data.y)) * data.unit
    found: list[Candidate] = []
    known = np.empty((0, len(points.X)))
    for candidate in candidates:
        values = np.nan_to_num(candidate.fit.predict(points), nan=1e308)
        if not (np.abs(values - known) <= tolerance + 1e-6 * np.abs(known)).all(axis=1).any():
            found.append(candidate)
            known = np.vstack([known, values])
        if len(found) == MOST_RIVALS:
            break
    return tuple(found)


def _spread(data: Dataset) -> Dataset:
    """Rows at even steps of y's order, which does not depend on theirs."""
    rows = data.thinned(100 * COMPARED_ROWS)
    places = np.linspace(0, len(rows.y) - 1, COMPARED_ROWS).astype(np.intp)
    return rows.take(np.lexsort([rows.X[:, 0], rows.y])[places])
