"""Tries drafts on all groups at once, and lets the evidence decide what the groups share."""

import math
from collections.abc import Iterable, Iterator

from .._fit.driver import Solver
from .._fit.sharing import GroupFitter
from .._formula.tree import contains
from .drafts import Draft
from .final_fit import Contender, FinalFit

MOST_SHARED = 16  # drafts for which sharing is worked out


def on_groups(drafts: Iterable[Draft], final: FinalFit) -> Iterator[Contender | None]:
    """For every guess and the constant, and for the likeliest of the others."""
    table, fitters = final.sample_view, []
    for draft in {(own.expression.tree, own.is_guess): own for own in drafts}.values():
        if not draft.expression.values:
            yield final.contender(draft, Solver(draft.expression, table).measure(()), final.sample)
            continue
        fitter = GroupFitter(draft.expression, table, effort=None)
        if draft.is_guess or not contains(draft.expression.tree, "column"):
            yield _shared(draft, fitter, final)
        elif fitter.separate_error < math.inf:
            nats = fitter.promise() + final.judge.structure_nats(draft)
            fitters.append((nats, draft, fitter))
    for _, draft, fitter in sorted(fitters, key=lambda own: own[0])[:MOST_SHARED]:
        yield _shared(draft, fitter, final)


def _shared(draft: Draft, fitter: GroupFitter, final: FinalFit) -> Contender | None:
    fit = fitter.fit_sharing([True] * fitter.count, is_final=False)
    fit = fit.solver.refine(fit.values, 100, 1e-9) if fit.error < math.inf else fit
    return final.contender(draft, fit, final.sample)
