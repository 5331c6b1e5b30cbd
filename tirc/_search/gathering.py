"""Gathers all that competes for a result: guesses, regressions, survivors and standard curves."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from .._expr.curves import CURVES
from .._expr.products import Product, Value, from_expression, to_expression
from .._expr.tree import without_intercept
from .._fitting.fit import Fit
from .._fitting.regression import started
from .._fitting.snapping import refined
from .contest import Contest
from .drafting import Drafter, as_given
from .grouping import PER_POPULATION, on_groups
from .labelling import varying_codes
from .population import Member
from .price import plain_terms, price_of
from .proposal import Contender, Proposal
from .regressions import without_idle_tables
from .score import looseness
from .standard_curves import curve_columns, proposed_curves, with_curves

MOST_SNAPPED = 8
FEW_CONSTANTS = 3  # such a formula is always snapped, since one idle term may hide a law


def gather(
    members: Sequence[Member], regressions: Sequence[Proposal], contest: Contest
) -> tuple[list[Contender], list[Contender | None]]:
    """Returns the contenders, scored on the sample; and the guesses as they were given."""
    finish, draft, problem = contest.finish, contest.finish.draft, contest.finish.problem
    given = [_as_typed(guess.fit, draft) for guess in problem.guesses]
    constant = draft([Product(Value(1, True))]) if problem.assumptions.intercept else None
    if problem.data.schema.groups:
        guesses = [guess and next(on_groups([guess], contest), None) for guess in given]
        grouped = on_groups(filter(None, [constant, *_for_groups(members, contest)]), contest)
        return [*filter(None, (*guesses, *grouped))], guesses
    guesses = contest.enter(given, len(given))
    found = [] if problem.makes_models else [*filter(None, guesses)]
    proposals = [constant]
    for guess in problem.guesses:  # a `Model` competes in that form, and may lose idle terms
        if guess.tir and (problem.makes_models or guess.is_model):
            tir = started(guess.tir, draft.view, may_lack_intercept=True)
            proposals += map(as_given, filter(None, [draft(from_expression(tir.expression))]))
    for regression in filter(
        None, contest.each(lambda each: without_idle_tables(each, finish), regressions, 1)
    ):
        if looseness(regression.fit):
            found.append(regression)
        else:  # it may be the law, so it is snapped and priced as one
            proposals.append(draft(regression.proposal.terms or []))
    if varying_codes(draft.sample):  # many differ only in what they made of a category
        members = [*{to_expression(m.terms)[0].tree: m for m in reversed(members)}.values()][::-1]
    fewest = len(proposals) + 1
    proposals += contest.each(lambda member: draft(member.terms, member.rows), members, 1)
    found += _finished([*filter(None, proposals)], contest, fewest)
    return with_curves(
        contest, found, likeliest(found)
    ) if problem.settings.catalogue else found, guesses


def likeliest(contenders: Iterable[Contender]) -> list[Contender]:
    """Returns the few with the best scores."""
    return sorted(contenders, key=lambda contender: contender.nats)[:MOST_SNAPPED]


def _as_typed(fit: Fit, draft: Drafter) -> Proposal | None:
    """Proposes a guess just as it is written."""
    if not draft.problem.assumptions.intercept and without_intercept(fit.tree) != fit.tree:
        return None
    expression = refined(fit.expression, draft.first_view, draft.boxes).expression
    price = price_of(plain_terms(expression), draft.problem)
    return as_given(Proposal(Fit.unfitted(expression, fit.schema, fit.names), price))


def _finished(proposals: Sequence[Proposal], contest: Contest, fewest: int) -> list[Contender]:
    """Scores the proposals, and puts the snapped forms of some in their places.

    Those are the likeliest, the short ones, and the first that broke a constraint, which snapping
    may mend.
    """
    finish, found = contest.finish, contest.enter(proposals, fewest)
    order = sorted(range(len(found)), key=lambda i: each.nats if (each := found[i]) else math.inf)
    lost = [i for i, each in enumerate(found) if not each]
    short = [i for i, each in enumerate(found) if each and len(each.fit.titles) <= FEW_CONSTANTS]
    chosen = [*dict.fromkeys([*order[:MOST_SNAPPED], *lost[:MOST_SNAPPED], *short])]
    snapped = contest.each(lambda i: finish(finish.draft.snapped(proposals[i])), chosen)
    for i, plainer in zip(chosen, snapped, strict=False):
        found[i] = plainer or found[i]
    return [*filter(None, found)]


def _for_groups(members: Sequence[Member], contest: Contest) -> list[Proposal | None]:
    """The best of each population and the short ones, snapped, and the curves."""
    draft, taken = contest.finish.draft, Counter[int]()

    def plain(member: Member) -> Proposal | None:
        taken[id(member.rows)] += 1
        found, is_early = draft(member.terms, member.rows), taken[id(member.rows)] <= PER_POPULATION
        return (
            draft.snapped(found) or found
            if found and (is_early or len(found.fit.names) <= FEW_CONSTANTS)
            else None
        )

    found = contest.each(plain, members, PER_POPULATION)
    rows = max(draft.first_view.by_group, key=lambda group: (len(group.y), group.variation))
    for index in curve_columns([each.fit for each in found[:3] if each], draft.sample):
        found += proposed_curves(
            contest, rows, index, [*CURVES] if draft.settings.catalogue else []
        )
    return found
