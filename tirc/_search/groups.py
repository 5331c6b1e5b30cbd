"""What a search with groups does beyond one with categories.

Labelling a formula for all groups is dear, so only the promising ones get that. Among many groups,
a few choose the formulas and what they share, and those in the running then go to all groups.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._fitting.label_starts import FEW_LABELS
from .._fitting.labelling import constants_nats, fitted_apart
from .._fitting.snapping import refined
from .._fitting.solver import nats_lost
from .._fitting.tables import pooled
from .._results.selection import Candidate, Outcome
from .contest import Contest
from .finish import Finish
from .problem import Problem
from .proposal import Contender, Proposal
from .ranking import ranked

MOST_LABELLED = 16  # formulas, beside the best few of each short length


def promising(proposals: Sequence[Proposal], contest: Contest) -> list[Proposal]:
    """Chooses among distinct formulas by their fits to each group apart.

    That flatters long formulas, so the shortest go on too, and any that beats all as short as it.
    """
    draft = contest.finish.draft
    distinct = {(each.fit.tree, each.curve): each for each in reversed(proposals)}.values()

    def judged(proposal: Proposal) -> tuple[float, Proposal]:
        rows = draft.rows_for_labels(proposal)
        fit, error = fitted_apart(draft.searched(proposal), rows)
        degrees = max(len(rows.y) - len(fit.free), 1)
        nats = nats_lost(error * len(rows.y) / degrees, 1, rows)
        nats += constants_nats(0, len(fit.slots), rows) / 4
        return nats + proposal.price, proposal

    found, taken = [], Counter[int]()
    for _, proposal in sorted(contest.each(judged, distinct, 1), key=lambda each: each[0]):
        taken[count := len(proposal.fit.slots)] += 1
        is_short = count < 3 and taken[count] <= 3
        is_on_front = count == min(taken) and taken[count] == 1
        found += [proposal] if taken.total() <= MOST_LABELLED or is_short or is_on_front else []
    return found


def with_few_groups(problem: Problem) -> Problem:
    """Keeps the rows of the largest groups. Their names have no say."""
    data, schema = problem.data, problem.data.schema
    if len(schema.groups) <= FEW_LABELS:
        return problem
    groups = data.split(schema.group_codes)
    by_size = sorted(range(len(groups)), key=lambda i: (-len(groups[i].y), groups[i].fingerprint))
    kept = sorted(by_size[:FEW_LABELS])
    few = data.take(np.isin(data.group_codes, kept))
    few.X[:, -1] = np.searchsorted(kept, few.X[:, -1])
    schema = schema.with_groups(tuple(schema.groups[i] for i in kept), schema.group_column)
    return replace(problem, data=replace(few, schema=schema))


def on_all_groups(outcome: Outcome, problem: Problem, deadline: float) -> Outcome:
    """Fits the formulas that a few groups chose to all of them, and weighs them again."""
    contest = Contest(finish := Finish(problem, problem.data, problem.data), 1, deadline)
    view = finish.draft.first_view

    def moved(found: Candidate | None) -> Contender | None:
        if not isinstance(found, Contender):
            return None
        common = pooled(found.fit, found.fit.tables_of(found.fit.schema.group_codes))
        common = replace(common, schema=problem.data.schema)
        fit = fitted_apart(common, view, found.fit.shared_names)[0]
        fit = fit.with_values(refined(fit.expression, view, ()).values)
        return finish(found.proposal._replace(fit=fit))

    distinct = {id(c): c for c in outcome.front + outcome.rivals}
    running = sorted(distinct.values(), key=lambda c: c.nats)
    found = [*filter(None, contest.each(moved, running, 1))]
    return ranked(found, [*map(moved, outcome.guesses)], contest)
