"""Proposes the standard curves: along the one column that varies, or one that is used alone."""

import math
from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np

from .._data import limits
from .._data.dataset import Dataset
from .._data.labels import free_name
from .._expr.curves import CURVES
from .._expr.functions import FUNCTIONS
from .._expr.parsing import parse_curve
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
from .._fitting.measurements import root_mean_square
from .._fitting.optimum import find_optimum, rough_optimum, settled
from .._fitting.snapping import refined
from .._fitting.solver import NEGLIGIBLE, Solver
from .._results.shortlist import RULED_OUT, TEMPERATURE
from .contest import Contest
from .drafting import Drafter
from .drift import Drift, measure_drift
from .finish import Finish
from .groups import promising
from .price import curve_nats
from .problem import Problem
from .proposal import Contender, Proposal
from .ranking import likeliest
from .score import worst_error

REACH = RULED_OUT * TEMPERATURE  # in nats; a formula that is further behind is not shortlisted


def with_curves(found: list[Contender], contest: Contest) -> list[Contender]:
    """Adds the curves to the contenders, and drops those that only spell a curve in another way."""
    draft, best, curves = contest.finish.draft, likeliest(found), list[Contender]()
    # Beside an exact fit, further constants can earn nothing.
    exact = [len(c.fit.slots) for c in best if 1 - c.fit.score <= draft.sample.exact_error]
    names = [name for name in CURVES if all(len(parse_curve(name).constants) <= k for k in exact)]
    names = [name for name in names if _may_compete(name, draft.problem)]
    if not curve_columns([each.fit for each in best], draft.sample):
        return found
    drift = measure_drift(found, draft.sample, draft.problem)
    # Along a column, no curve does much better than what the search has made of it.
    bar = min(map(drift.score, best), default=0) + REACH - curve_nats(None)
    close = [each.fit for each in best if drift.nats(each.residuals) < bar]
    for index in curve_columns(close, draft.sample):
        rows = _without_outliers(draft.first_view, index, draft.loss)
        work = partial(_rough, draft, _first_rows(rows), index)
        rough = [*filter(None, contest.each(work, names, is_compiled=True))]
        curves += _within_reach(rough, rows, [*found, *curves], drift, contest)
        # A quick fit may have missed the curve that the likeliest searched formula is.
        for first in (each.fit for each in best[:1]):
            as_good = (c.fit for c in curves if c.fit.score >= first.score - 1e-9)
            if all(len(fit.slots) > len(first.slots) for fit in as_good) and first.curve in names:
                thorough = contest.each(partial(work, is_thorough=True), [first.curve])
                curves += _finished([*filter(None, thorough)], rows, contest)
    return [c for c in found if not any(_respells(c, curve) for curve in curves)] + curves


def curve_columns(fits: Sequence[Fit], sample: Dataset) -> list[int]:
    """Returns up to two columns: the only one that varies, or those that these fits use alone."""
    used = [sample.varying_columns, *([*fit.columns] for fit in fits)]
    count = len(sample.schema.names)
    return [*dict.fromkeys(each[0] for each in used if len(each) == 1 and each[0] < count)][:2]


def _first_rows(rows: Dataset) -> Dataset:
    """Returns the rows on which a curve gets its first constants: some of the largest group's."""
    groups = rows.split(rows.schema.group_codes)
    largest = max(groups, key=lambda each: (len(each.y), len(each.y) and each.variation))
    return largest.thinned(limits.SKETCHED_ROWS)


def _rough(
    draft: Drafter, rows: Dataset, index: int, name: str, is_thorough: bool = False
) -> Proposal | None:
    """Proposes a curve with constants that fit about as well as any, in whatever form."""
    (tree, constants), schema = parse_curve(name), draft.sample.schema
    origin = draft.problem.origins.get(index)
    x = column(index)
    if origin and CURVES[name].takes_origin:
        x = total([x, number(-origin)])
    solver = Solver(Expression(replaced(tree, "column", {0: x}), (0.0,) * len(constants)), rows)
    values = find_optimum(solver, {}).values if is_thorough else rough_optimum(solver)
    if not np.abs(values).max() < 1e300:  # it has run off
        return None
    expression = Expression(solver.tree, values)
    if len(rows.y) < len(draft.sample.y) and not (draft.loss.resists_outliers or schema.groups):
        rows = draft.first_view
        expression = refined(expression, rows, draft.boxes).expression
    fit = Fit.unfitted(expression, schema, [free_name(each, schema.columns) for each in constants])
    price = curve_nats(name) + math.log(len(draft.sample.varying_columns))
    return Proposal(fit, price, is_listed=True, curve=name, rows=rows)


def _within_reach(
    rough: Sequence[Proposal],
    rows: Dataset,
    rivals: Sequence[Contender],
    drift: Drift,
    contest: Contest,
) -> list[Contender]:
    """Finishes the curves that may be shortlisted, or may be the best fit of their size.

    Where a rough fit does not foretell the score, it finishes all.
    """
    finish, problem = contest.finish, contest.finish.problem
    if problem.assumptions.tolerance and not rows.schema.groups:
        hopeful = [each for each in rough if _may_miss_less(each.fit, rivals, finish)]
        return _finished(hopeful, rows, contest)
    if finish.loss.weights_follow_fit or rows.schema.groups:
        return _finished(rough, rows, contest)
    head_start = problem.settings.charges.head_start if problem.expects_a_curve else 0
    bar = min(map(drift.score, rivals), default=math.inf) + head_start + REACH
    curves = list[Contender]()
    hopes = [each for each in contest.each(finish.score.at_best, rough) if each.nats < math.inf]
    for hope in sorted(hopes, key=drift.score):
        plainer = (c.fit for c in (*rivals, *curves) if c.fit.size <= hope.fit.size)
        is_best_of_size = all(fit.score < hope.fit.score + NEGLIGIBLE for fit in plainer)
        if is_best_of_size or drift.score(hope) < bar:
            for curve in _finished([hope.proposal], rows, contest):
                curves.append(curve)
                bar = min(bar, drift.score(curve) + REACH)
    return curves


def _may_miss_less(fit: Fit, rivals: Sequence[Contender], finish: Finish) -> bool:
    """Tells whether a curve may have the least worst error of its size, which is above its RMSE."""
    least = root_mean_square(finish.loss.misses(finish.sample, fit.predict(finish.sample)))
    return all(least < worst_error(each.fit) for each in rivals if each.fit.size <= fit.size)


def _finished(rough: Sequence[Proposal], rows: Dataset, contest: Contest) -> list[Contender]:
    """Gives rough curves their usual constants, and each group its own, and scores them."""
    proposals = contest.each(_usual, rough)
    if rows.schema.groups:
        on_all_groups = [each._replace(rows=rows) for each in proposals if each]
        proposals = contest.each(contest.finish.draft.labelled, promising(on_all_groups, contest))
    return [*filter(None, contest.enter(proposals))]


def _usual(rough: Proposal) -> Proposal | None:
    """Settles a rough curve's constants, and mirrors them to mean what they are called."""
    solution = settled(Solver(rough.fit.expression, cast(Dataset, rough.rows)), rough.fit.values)
    if not (solution.error < math.inf and np.abs(solution.values).max() < 1e300):
        return None
    values = conventional(solution, parse_curve(cast(str, rough.curve)).constants).values
    return rough._replace(fit=rough.fit.with_values(values), rows=None)


def _without_outliers(data: Dataset, index: int, loss: Loss) -> Dataset:
    """Takes the weight off rows that are far from the median of two neighbours on either side."""
    if not loss.resists_outliers:
        return data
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
