"""The standard curves that a search's options allow, fitted along one column."""

import math
from collections.abc import Iterable, Iterator

from .._data.table import Table
from .._fit.driver import Solver
from .._fit.optimum import QUICK, Effort, find_optimum
from .._formula.curves import CURVES
from .._formula.functions import FUNCTIONS
from .._formula.parsing import free_name, parse_curve
from .._formula.tree import Expression, Node, column, nodes, parts, replaced, without_intercept
from .._search.problem import Problem
from .drafts import Draft

FITTED_ROWS = 400  # on which a curve gets its first constants


def curve_drafts(
    problem: Problem,
    rows: Table,
    index: int,
    names: Iterable[str] = CURVES,
    effort: Effort = QUICK,
) -> Iterator[Draft]:
    """`rows` are weighted for the user's loss."""
    few, columns = rows.thinned(FITTED_ROWS), problem.data.layout.columns
    for name in names:
        tree, constants = parse_curve(name)
        if not _may_compete(name, tree, problem) or len(constants) + 1 >= len(problem.table.y):
            continue
        blank = Expression(replaced(tree, "column", {0: column(index)}), (0.0,) * len(constants))
        fit = find_optimum(Solver(blank, few), {}, effort=effort).fit
        if fit.error < math.inf:
            free_names = [free_name(own, columns) for own in constants]
            yield Draft(fit.expression, names=free_names, curve=name)


def _may_compete(name: str, tree: Node, problem: Problem) -> bool:
    settings, kinds = problem.settings, {node.kind for node in nodes(tree)}
    is_proportion = problem.assumptions.likelihood.mean_range == (0, 1)
    if CURVES[name].same_as or (CURVES[name].is_probability and not is_proportion):
        return False
    if "functions" in problem.choices and not kinds & FUNCTIONS.keys() <= set(settings.functions):
        return False
    if "exponents" in problem.choices and "power" in kinds:
        return False
    terms = len(parts(without_intercept(tree), "sum"))
    return terms <= settings.max_terms and (settings.intercept or without_intercept(tree) == tree)
