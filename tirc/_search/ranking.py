"""From the scored candidates to a result's front and its distinct rivals."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from .._data.arrays import quietly
from .._data.dataset import Dataset, is_binary
from .._data.limits import COMPARED_ROWS
from .._fitting.diagnostics import with_cautions
from .._fitting.fit import Fit
from .._fitting.tir_weights import started
from .._results.selection import Outcome, pareto_front
from .._results.shortlist import MOST_RIVALS
from .contest import Contest
from .drift import Drift, measure_drift
from .problem import Problem
from .proposal import Contender
from .risks import MadeUpRows
from .weighing import with_drift, with_head_start, with_typical_first

MOST_SNAPPED = 8
LITTLE_WORTH = 0.1
SAME = 0.002  # of y's standard deviation; formulas that differ by less are one

Standings: TypeAlias = tuple[tuple[Contender, ...], tuple[Contender, ...]]  # the front, the rivals


def ranked(
    found: Sequence[Contender], guesses: Sequence[Contender | None], contest: Contest
) -> Outcome:
    """Weighs the contenders, takes those in the running to all rows, and returns the outcome."""
    finish, problem = contest.finish, contest.finish.problem
    if not found:
        aims = ["has a value on every row"]
        if problem.assumptions.tolerance:
            aims.append("has no pole between the rows, as a tolerance demands")
        if constraints := problem.assumptions.constraints_text:
            aims = [f"obeys {constraints}", *aims[1:]]
        raise ValueError(f"no formula was found that {' and '.join(aims)}")
    drift = measure_drift(found, finish.sample, problem)
    found = with_drift(found, drift)
    worth = found[0].worth
    if worth < LITTLE_WORTH and not problem.data.schema.groups:  # such rows allow more snapping
        snapped = contest.each(lambda c: finish.draft.snapped(c.proposal, worth), likeliest(found))
        found += filter(None, contest.enter(snapped))
    found = weighed(found, problem, drift, finish.score.made_up)
    if finish.is_sampled:
        running = {id(c) for kept in merged(found, problem) for c in kept}
        found = [c for c in found if id(c) in running or not c.fit.used]
        found = on_all_rows(found, contest, refits := contest.affords_all_rows())
        found = weighed(found, problem, drift, finish.score.made_up)
        guesses = [guess and finish.on_all_rows(guess, refits) for guess in guesses]
    elif found[0].fit.statistics:
        cautioned = with_cautions(found[0].fit, finish.sample, problem.assumptions)
        found[0] = replace(found[0], fit=cautioned)
    front, rivals = merged([*map(_for_a_result, found)], problem)
    given = (
        guess and _for_a_result(*with_drift([guess], drift, found[0].worth)) for guess in guesses
    )
    return Outcome(front, rivals, (*given,), problem.settings.select, len(problem.data.y))


def likeliest(contenders: Sequence[Contender]) -> list[Contender]:
    """Returns the few with the best scores."""
    return sorted(contenders, key=lambda contender: contender.nats)[:MOST_SNAPPED]


def _for_a_result(contender: Contender) -> Contender:
    """Writes out a form's parts, and drops the rows that only a search needs."""
    fit, proposal = contender.fit, contender.proposal._replace(terms=None, rows=None)
    parts = tuple(f"{call} = {fit.line(of=tree)}" for call, tree in proposal.parts)
    return replace(contender, parts=parts, proposal=proposal)


def weighed(
    candidates: Sequence[Contender], problem: Problem, drift: Drift, made_up: MadeUpRows
) -> list[Contender]:
    """Gives the contenders their charges beside each other, and puts the likeliest first."""
    found = with_drift(candidates, drift)
    if problem.expects_a_curve:
        found = with_head_start(found, problem.settings.charges.head_start)
    found = with_typical_first(found, merged(found, problem)[1], made_up, problem.settings.charges)
    return sorted(found, key=lambda candidate: candidate.nats)


def merged(candidates: Sequence[Contender], problem: Problem) -> Standings:
    """Returns the front, and the distinct rivals, of which the first is on the front."""
    front = pareto_front(candidates, problem.settings.penalty, len(problem.data.y))
    first = min(front, key=lambda candidate: candidate.nats)
    others = sorted((c for c in candidates if c.nats >= first.nats), key=lambda c: c.nats)
    return front, _distinct([first, *others], problem.data)


def on_all_rows(contenders: Sequence[Contender], contest: Contest, refits: bool) -> list[Contender]:
    """Takes the contenders from the sample to all rows: the first and the constant in any case."""
    finish = contest.finish

    def moved(contender: Contender) -> Contender | None:
        found, tir = finish.on_all_rows(contender, refits), contender.fit.tir
        if found or not (tir and tir.g != "id" and "id" in finish.settings.outer_functions):
            return found
        # A row outside the sample is outside g's domain. The terms are still of use without g.
        bare = Fit.unfitted(started(replace(tir, g="id"), finish.draft.view), finish.sample.schema)
        again = finish(contender.proposal._replace(fit=bare))
        return again and finish.on_all_rows(again, refits)

    first = [*contenders[:1], *[each for each in contenders[1:] if not each.fit.used][:1]]
    rest = (each for each in contenders if all(each is not other for other in first))
    if not (found := [*filter(None, contest.each(moved, [*first, *rest], len(first)))]):
        raise ValueError("no formula was found that has a value on every row")
    return found


@quietly
def _distinct(candidates: Sequence[Contender], data: Dataset) -> tuple[Contender, ...]:
    """Drops each that equals a likelier one, on some rows and half a span beyond them."""
    rows, (low, high) = _spread(data), data.box.T
    stays = is_binary(data.box, rows.X) | np.isin(np.arange(len(low)), [*data.schema.coded])
    beyond = rows.X + np.where(stays, 0, (high - low) / 2)
    points = Dataset.of_new_rows(np.vstack([rows.X, beyond]))
    tolerance = SAME * math.sqrt(data.variation / len(data.y)) * data.unit
    found: list[Contender] = []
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
    """Returns rows at even steps of y's order, which does not depend on theirs."""
    rows = data.thinned(100 * COMPARED_ROWS)
    places = np.linspace(0, len(rows.y) - 1, COMPARED_ROWS).astype(np.intp)
    return rows.take(np.lexsort([rows.X[:, 0], rows.y])[places])
