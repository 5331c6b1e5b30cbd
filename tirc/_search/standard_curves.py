"""Proposes the standard curves: along the one column that varies, or one that is used alone."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from .._data.dataset import Dataset
from .._expr.curves import CURVES
from .._expr.functions import FUNCTIONS
from .._expr.parsing import free_name, parse_curve
from .._expr.tree import (
    Expression,
    column,
    nodes,
    number,
    parts,
    replaced,
    total,
    without_intercept,
)
from .._fitting.conventions import conventional
from .._fitting.fit import Fit
from .._fitting.links import LOGIT
from .._fitting.loss import Loss
from .._fitting.optimum import QUICK, THOROUGH, Effort, find_optimum
from .._fitting.snapping import refined
from .._fitting.solver import Solver
from .contest import Contest
from .drafting import Drafter
from .groups import promising
from .price import curve_nats
from .problem import Problem
from .proposal import Contender, Proposal

CURVE_ROWS = 400  # on which a curve gets its first constants


def with_curves(
    contest: Contest, found: list[Contender], best: Sequence[Contender]
) -> list[Contender]:
    """Adds the curves to the contenders, and drops those that only spell a curve in another way."""
    draft, curves = contest.finish.draft, list[Contender]()
    # Beside an exact fit, further constants can earn nothing.
    exact = [len(c.fit.slots) for c in best if 1 - c.fit.score <= draft.sample.exact_error]
    names = [name for name in CURVES if all(len(parse_curve(name).constants) <= k for k in exact)]
    for index in curve_columns([each.fit for each in best], draft.sample):
        curves += filter(None, contest.enter(proposed_curves(contest, index, names)))
        # A quick fit may have missed the curve that the likeliest searched formula is.
        for first in best[:1]:
            reached = {c.proposal.curve for c in curves if c.fit.score >= first.fit.score - 1e-9}
            if (name := first.fit.curve) and name not in reached:
                again = proposed_curves(contest, index, [name], THOROUGH)
                curves += filter(None, contest.enter(again))
    return [c for c in found if not any(_respells(c, curve) for curve in curves)] + curves


def curve_columns(fits: Sequence[Fit], sample: Dataset) -> list[int]:
    """Returns up to two columns: the only one that varies, or those that these fits use alone."""
    used = [sample.varying_columns, *([*fit.columns] for fit in fits)]
    count = len(sample.schema.names)
    return [*dict.fromkeys(each[0] for each in used if len(each) == 1 and each[0] < count)][:2]


def proposed_curves(
    contest: Contest, index: int, names: Sequence[str], effort: Effort = QUICK
) -> list[Proposal | None]:
    """Fits those of the named curves that the options allow, along one column.

    With groups they are fitted to the largest first.
    """
    draft, rows = contest.finish.draft, contest.finish.draft.first_view
    rows = without_outliers(rows, index, draft.loss) if draft.loss.resists_outliers else rows
    groups = rows.split(rows.schema.group_codes)
    largest = max(groups, key=lambda each: (len(each.y), len(each.y) and each.variation))
    allowed = [name for name in names if _may_compete(name, draft.problem)]
    work = partial(_proposal, draft, largest.thinned(CURVE_ROWS), index, effort)
    found = contest.each(work, allowed, is_compiled=True)
    if not rows.schema.groups:
        return found
    on_all_groups = [each._replace(rows=rows) for each in found if each]
    return contest.each(draft.labelled, promising(on_all_groups, contest))


def _proposal(
    draft: Drafter, rows: Dataset, index: int, effort: Effort, name: str
) -> Proposal | None:
    (tree, constants), schema = parse_curve(name), draft.sample.schema
    origin = draft.problem.origins.get(index)
    x = column(index)
    if origin and CURVES[name].takes_origin:
        x = total([x, number(-origin)])
    blank = Expression(replaced(tree, "column", {0: x}), (0.0,) * len(constants))
    solution = find_optimum(Solver(blank, rows), {}, effort=effort)
    if not (solution.error < math.inf and np.abs(solution.values).max() < 1e300):  # it has run off
        return None
    expression = conventional(solution, constants).expression
    if len(rows.y) < len(draft.sample.y) and not (draft.loss.resists_outliers or schema.groups):
        expression = refined(expression, draft.first_view, draft.boxes).expression
    fit = Fit.unfitted(expression, schema, [free_name(each, schema.columns) for each in constants])
    price = curve_nats(name) + math.log(len(draft.sample.varying_columns))
    return Proposal(fit, price, is_listed=True, curve=name)


def without_outliers(data: Dataset, index: int, loss: Loss) -> Dataset:
    """Takes the weight off rows that are far from the median of two neighbours on either side."""
    groups = data.group_codes
    order, medians = np.lexsort([data.X[:, index], groups]), np.empty(len(data.y))
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(data.y[rows], 2, "reflect"), 5)
        medians[rows] = np.median(windows[:, [0, 1, 3, 4]], axis=1)
    working = loss.working(data, medians)
    return working.applied_to(data) if working else data


def _may_compete(name: str, problem: Problem) -> bool:
    """Tells whether the options and the number of rows allow this curve."""
    (tree, constants), curve, settings = parse_curve(name), CURVES[name], problem.settings
    kinds = {node.kind for node in nodes(tree)}
    if any(node.kind == "power" and node.children[0].kind == "number" for node in nodes(tree)):
        kinds.add("exp")
    return not (
        curve.same_as
        or len(constants) + 1 >= len(problem.data.y)
        or (curve.is_probability and problem.assumptions.loss.link is not LOGIT)
        or ("functions" in problem.choices and (kinds & FUNCTIONS.keys()) - {*settings.functions})
        or ("exponents" in problem.choices and "power" in kinds)
        or len(parts(without_intercept(tree), "sum")) > settings.max_terms
        or (not settings.intercept and without_intercept(tree) != tree)
    )


def _respells(contender: Contender, curve: Contender) -> bool:
    """Tells whether a searched formula is the curve, as a*(1 - 1/(1 + b*x)) is a saturation."""
    fit, usual = contender.fit, curve.fit
    return (
        contender.proposal.bends is not None
        and math.isclose(fit.score, usual.score)
        and len(fit.free) == len(usual.free)
        and fit.size != usual.size
        and fit.curve == curve.proposal.curve
    )
