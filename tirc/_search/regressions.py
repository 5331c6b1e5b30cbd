"""What a statistician would try first: stepwise regressions, on y's scale and its logarithm's.

Their terms are the categories and the columns, plain or transformed; and then squares, products and
slopes for each label. For counts they are generalised linear models.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from .._data.dataset import Dataset, is_binary
from .._expr.products import Call, Power, Product, Value, copied
from .._fitting.losses import SQUARED
from .._fitting.snapping import fit_products
from .._results.selection import Candidate, Regression
from .engine_rows import search_variables
from .finish import Finish
from .labelling import add_table, label, varying_codes
from .stepwise import Factor, Model, Term, forward_path

STEPWISE_ROWS = 2000
MOST_TERMS = 64
MOST_PAIRED = 10  # of the first terms, whose squares and products are tried
MOST_HIGHER = 8  # of those squares and products
KEPT = 3  # models of each path
HOPELESS_NATS = 15  # behind the likeliest on its scale
EMPTY = Model((), math.inf, 0.0)


def regressions(finish: Finish) -> list[Candidate]:
    """Fitted by least squares, on the finish's view."""
    settings, view = finish.settings, finish.view
    is_wanted = settings.wide or finish.loss.is_counted
    if not (is_wanted and view.groups is None and view.variation):
        return []
    has_logarithm = "exp" in settings.outer_functions and bool(view.y.min() > 0)
    found = [
        candidate
        for is_logarithmic in [False] * ("id" in settings.outer_functions) + [True] * has_logarithm
        for model, main_price in _models(finish, is_logarithmic)
        if (candidate := _fitted(model, main_price, is_logarithmic, finish))
    ]
    return [*found, *filter(None, (_with_slopes_by_label(each, finish) for each in found))]


def _models(finish: Finish, is_logarithmic: bool) -> list[tuple[Model, float]]:
    """The likeliest, and those of all the columns; each with the price of its main effects."""
    settings, data = finish.settings, finish.view.thinned(STEPWISE_ROWS)
    data = replace(data, y=np.log(data.y)) if is_logarithmic else data
    has_intercept = settings.intercept or is_logarithmic
    most = settings.max_terms if "max_terms" in finish.problem.choices else MOST_TERMS
    most = min(most, (settings.max_size - 5) // 3 if is_logarithmic else settings.max_size // 6)
    likely, whole = [], []
    for pool in _pools(finish, data, is_logarithmic):
        path = forward_path(data, EMPTY, pool, most, has_intercept)
        best = sorted(path, key=lambda model: model.cost)[:KEPT]
        likely += [(model, model.price) for model in best]
        whole += [
            (model, model.price)
            for model in path[-1:]
            if len(pool) <= min(most, len(finish.columns))
        ]
        whole += [(m, m.price) for m in path if "max_size" in finish.problem.choices]
        # On a logarithm's scale, a square or a product explodes just beyond the rows.
        for main in best[: settings.wide and not is_logarithmic]:
            pairs, room = _pairs(main, data, settings.exponents[1]), len(main.terms) + MOST_HIGHER
            longer = forward_path(data, main, pairs, min(most, room), has_intercept)
            likely += [(m, main.price) for m in sorted(longer, key=lambda m: m.cost)[: KEPT - 1]]
    bar = min((model.cost for model, _ in likely), default=0) + HOPELESS_NATS
    kept = [*whole, *(each for each in likely if each[0].cost <= bar)]
    kept.sort(key=lambda each: -each[0].price)  # so that the cheaper of two alike ones stays
    return [*{frozenset(model.terms): (model, price) for model, price in kept}.values()]


def _pools(finish: Finish, data: Dataset, is_logarithmic: bool) -> Iterator[list[Term]]:
    """The plain columns; their logarithms; and a choice of those and roots for each column."""
    settings, box, coded = finish.settings, finish.problem.data.box, varying_codes(data)
    functions = {*settings.functions, *["log"] * is_logarithmic} if settings.wide else {"id"}
    has_lines = "id" in settings.functions and settings.exponents[0] <= 1 <= settings.exponents[1]
    columns = [i for i in finish.columns if i not in coded]
    # Far from zero, a column would put a huge factor before its exponential.
    origins = dict(v[:2] for v in search_variables(columns, box, wide=True) if is_logarithmic)
    may_bend = ~is_binary(data.box, data.X)
    plain = {i: Factor(i, "id", origins.get(i, 0)) for i in columns if has_lines}
    logarithms, roots = (
        {i: Factor(i, name) for i in columns if name in functions and may_bend[i] and suits[i]}
        for name, suits in (("log", box[:, 0] > 0), ("sqrt", box[:, 0] == 0))
    )
    logarithms = {i: each for i, each in logarithms.items() if not origins.get(i)}
    offsets = [
        Factor(i) for i in finish.columns if i in coded and (settings.intercept or is_logarithmic)
    ]
    mixed = [*plain.values(), *logarithms.values(), *roots.values()]
    pools = (plain.values(), (plain | logarithms).values(), mixed)
    for factors in dict.fromkeys(tuple(pool) for pool in pools if pool or offsets):
        yield [(factor,) for factor in (*offsets, *factors)]


def _pairs(main: Model, data: Dataset, highest_power: int) -> list[Term]:
    coded, is_switch = varying_codes(data), is_binary(data.box, data.X)
    factors = [factor for (factor,) in main.terms if factor.column not in coded][:MOST_PAIRED]
    return [
        (a, b)
        for a, b in combinations_with_replacement(factors, 2)
        if a.column != b.column
        or (a == b and a.function != "sqrt" and highest_power > 1 and not is_switch[a.column])
    ]


def _fitted(
    model: Model, main_price: float, is_logarithmic: bool, finish: Finish
) -> Candidate | None:
    view, coded, log_nats = finish.view, varying_codes(finish.view), math.inf
    terms = [Product(Value(0, True))] * (finish.settings.intercept or is_logarithmic)
    for factors in model.terms:
        if (codes := factors[0].column) in coded:
            add_table(terms, terms[0], codes, coded[codes])
        else:
            terms.append(Product(Value(0, True), [factor.power() for factor in factors]))
    if is_logarithmic:
        logs, rows = replace(view, y=np.log(view.y)), len(view.y)
        solution = fit_products(terms, logs, ())
        spread = math.sqrt(solution.error / (rows - len(solution.values))) * logs.unit
        if _may_choose_the_scale(finish):
            log_nats = math.log(max(spread, 1e-11)) + float(logs.y.mean()) - math.log(view.unit)
        terms = [Product(powers=[Power(Call("exp", terms))])]
    higher = sum(len(factors) > 1 for factors in model.terms)
    regression = Regression(main_price, model.price - main_price, higher, is_logarithmic, log_nats)
    return finish.simplified(replace(finish.of_terms(terms), regression=regression))


def _may_choose_the_scale(finish: Finish) -> bool:
    """Whether the user has left open how the errors count, and what the formula must obey."""
    sample, assumptions = finish.sample, finish.assumptions
    is_plain = sample.weights is None and not sample.is_absolute
    return is_plain and assumptions.loss.name == SQUARED.name and not assumptions.requirements


def _with_slopes_by_label(candidate: Candidate, finish: Finish) -> Candidate | None:
    if (
        not ((former := candidate.regression) and varying_codes(finish.view))
        or former.is_logarithmic
    ):
        return None
    terms = copied(candidate.terms or [])
    if not (prices := label(terms, finish.view, finish.boxes, finish.settings.max_size)):
        return None
    regression = former._replace(
        higher_price=former.higher_price + sum(prices), higher=former.higher + len(prices)
    )
    return finish.simplified(replace(candidate, terms=terms, regression=regression))
