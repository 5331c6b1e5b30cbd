"""Gathers all that competes for a result: guesses, regressions, survivors and standard curves."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._data.dataset import Dataset
from .._expr.products import Product, Value, from_expression, to_expression
from .._expr.tree import without_intercept
from .._fitting.fit import Fit
from .._fitting.snapping import refined
from .._fitting.tir_weights import started
from .contest import Contest
from .drafting import Drafter, as_given
from .groups import promising
from .population import Member
from .price import plain_terms, price_of
from .proposal import Contender, Proposal
from .ranking import MOST_SNAPPED
from .regressions import without_idle_tables
from .score import looseness
from .standard_curves import with_curves

LABELLING_WORK = 200_000  # members, times rows, times labels
FEW_CONSTANTS = 3  # such a formula is always snapped, since one idle term may hide a law


def gather(
    members: Sequence[Member],
    regressions: Sequence[Proposal],
    contest: Contest,
    known: Sequence[Proposal] = (),
) -> tuple[list[Contender], list[Contender | None]]:
    """Returns the contenders, scored on the sample; and the guesses as they were given.

    Those that are `known` to be good compete as they are, however late it is.
    """
    finish, draft, problem = contest.finish, contest.finish.draft, contest.finish.problem
    given = [_as_typed(guess.fit, draft) for guess in problem.guesses]
    constant = draft([Product(Value(1, True))]) if problem.assumptions.intercept else None
    guesses = contest.enter(given, len(given))
    found = [] if problem.makes_models else [*filter(None, guesses)]
    found += filter(None, contest.enter(known, len(known)))
    proposals = [constant]
    for guess in problem.guesses:  # a `Model` competes in that form, and may lose idle terms
        if guess.tir and (problem.makes_models or guess.is_model):
            tir = started(guess.tir, draft.view, may_lack_intercept=True)
            proposals += map(as_given, filter(None, [draft(from_expression(tir.expression))]))
    finished = contest.each(partial(without_idle_tables, finish=finish), regressions, 1)
    for regression in filter(None, finished):
        found.append(regression)
        if not looseness(regression.fit):  # it may be the law, so it is also snapped as one
            proposals.append(draft(regression.proposal.terms or []))
    if draft.sample.varying_codes:
        members = _worth_labelling(members, draft.sample)
    fewest, groups = len(proposals) + 1, problem.data.schema.groups
    drafts = contest.each(lambda member: draft(member.terms, member.rows), members, 1)
    # Many members simplify to one formula, of which the lowest loss has the best constants.
    bred = [*{each.fit.tree: each for each in reversed(drafts) if each}.values()][::-1]
    proposals = [*map(draft.labelled, proposals)] if groups else proposals
    proposals += contest.each(draft.labelled, promising(bred, contest) if groups else bred, 1)
    found += _finished([*filter(None, proposals)], contest, fewest)
    if problem.settings.catalogue:
        found = with_curves(found, contest)
    return found, guesses


def _worth_labelling(members: Sequence[Member], sample: Dataset) -> list[Member]:
    """Keeps as many distinct members as the work of labelling allows.

    Many differ only in what they made of a category. Those kept are spread from the lowest loss to
    the highest, and so from the longest to the shortest.
    """
    distinct = [*{to_expression(m.terms)[0].tree: m for m in reversed(members)}.values()][::-1]
    work = len(sample.y) * sum(sample.varying_codes.values())
    count = max(LABELLING_WORK // work, MOST_SNAPPED)
    if count >= len(distinct):
        return distinct
    return [distinct[round(share * (len(distinct) - 1))] for share in np.linspace(0, 1, count)]


def _as_typed(fit: Fit, draft: Drafter) -> Proposal | None:
    """Proposes a guess just as it is written."""
    if not draft.problem.assumptions.intercept and without_intercept(fit.tree) != fit.tree:
        return None
    expression = refined(fit.expression, draft.first_view, draft.boxes).expression
    price = price_of(plain_terms(expression), draft.problem)
    refitted = replace(fit, schema=draft.sample.schema).with_values(expression.values)
    guess = as_given(Proposal(refitted, price))
    return draft.labelled(guess) if fit.groups else guess


def _finished(proposals: Sequence[Proposal], contest: Contest, fewest: int) -> list[Contender]:
    """Scores the proposals, and puts the snapped forms of some in their places.

    Those are the likeliest, the short ones, and the first that broke a constraint, which snapping
    may mend.
    """
    finish, found = contest.finish, contest.enter(proposals, fewest)
    order = sorted(range(len(found)), key=lambda i: each.nats if (each := found[i]) else math.inf)
    lost = [i for i, each in enumerate(found) if not each]
    short = [i for i, each in enumerate(found) if each and len(each.fit.slots) <= FEW_CONSTANTS]
    chosen = [*dict.fromkeys([*order[:MOST_SNAPPED], *lost[:MOST_SNAPPED], *short])]
    snapped = contest.each(lambda i: finish(finish.draft.snapped(proposals[i])), chosen)
    for i, plainer in zip(chosen, snapped, strict=False):
        found[i] = plainer or found[i]
    return [*filter(None, found)]
