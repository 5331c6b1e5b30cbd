"""What a statistician would try first: stepwise regressions, on y's scale and its logarithm's.

Their terms are the categories and the columns, plain or transformed; and then squares, products and
slopes for each label. For counts they are generalised linear models.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from .._data import limits
from .._data.dataset import Dataset, is_binary
from .._expr.products import Call, Power, Product, Value, add_table, copied, drop_tables
from .._expr.tree import tables
from .._fitting.labelling import table_price
from .._fitting.links import LOG
from .._fitting.losses import SQUARED
from .._fitting.priors import regression_priors
from .._fitting.snapping import fit_products
from .drafting import Drafter
from .finish import Finish
from .proposal import Contender, Proposal
from .settings import SCOUTED_ROWS
from .stepwise import Factor, Model, Term, forward_path, label_counts, likeliest_pairs

MOST_PAIRED = 10  # terms, all of whose squares and products are tried; of more, as many likely ones
MOST_HIGHER = 8  # of those squares and products
KEPT = 3  # models of each path
HOPELESS_NATS = 15  # behind the likeliest on its scale
REGRESSION_NATS = 3.0  # about the price of one plain term
HIGHER_NATS = 5.0  # about that of a square or a product


def regressions(draft: Drafter) -> list[Proposal]:
    """Proposes the likely regressions, fitted by least squares on the search's view."""
    settings, view = draft.settings, draft.view
    if not ((settings.wide or draft.loss.is_counted) and view.variation):
        return []
    found: list[Proposal | None] = []
    if "id" in settings.outer_functions:
        found += [_fitted(model, False, draft) for model in _models(draft, False)]
    found += [_with_slopes_by_label(each, draft) for each in found if each and label_counts(view)]
    if "exp" in settings.outer_functions and view.y.min() > 0:
        found += [_fitted(model, True, draft) for model in _models(draft, True)]
    return [*filter(None, found)]


def _models(draft: Drafter, is_logarithmic: bool) -> list[Model]:
    """Returns the likeliest models on one scale, and those of all the columns."""
    settings, data = draft.settings, draft.view.thinned(SCOUTED_ROWS)
    data = replace(data, y=np.log(data.y)) if is_logarithmic else data
    has_intercept = settings.intercept or is_logarithmic
    most = settings.max_terms if "max_terms" in draft.problem.choices else limits.CONSTANTS - 1
    most = min(most, (settings.max_size - 5) // 3 if is_logarithmic else settings.max_size // 6)
    likely, whole, groups = [], [], data.schema.group_codes
    start = Model(((Factor(groups),),) if groups and has_intercept else (), math.inf, 0.0)
    for pool in _pools(draft, data, is_logarithmic):
        path = forward_path(data, start, pool, most, has_intercept, len(pool), settings.most_values)
        best = sorted(path, key=lambda model: model.cost)[:KEPT]
        likely += best
        is_whole = len(pool) <= min(most, len(draft.columns))
        whole += path[-1:] if is_whole else []
        whole += path if "max_size" in draft.problem.choices else []
        # On a logarithm's scale, a square or a product explodes just beyond the rows.
        # A missing product hides the smaller columns, so it is also tried beside all of them.
        mains = best[:1] + [each for each in path[-1:] if is_whole and len(pool) > MOST_PAIRED]
        for main in dict.fromkeys(mains) if settings.wide and not is_logarithmic else ():
            pairs, room = _pairs(main, data, settings.exponents[1]), len(main.terms) + MOST_HIGHER
            tried = likeliest_pairs(data, main, pairs, has_intercept, math.comb(MOST_PAIRED + 1, 2))
            longer = forward_path(data, main, tried, min(most, room), has_intercept, len(pairs))
            likely += sorted(longer, key=lambda model: model.cost)[: KEPT - 1]
    bar = min((model.cost for model in likely), default=0) + HOPELESS_NATS
    kept = [*whole, *(each for each in likely if each.cost <= bar)]
    kept.sort(key=lambda each: -each.price)  # so that the cheaper of two alike ones stays
    return [*{frozenset(model.terms): model for model in kept}.values()]


def _pools(draft: Drafter, data: Dataset, is_logarithmic: bool) -> Iterator[list[Term]]:
    """Yields the plain columns; their logarithms; and a choice of those and roots for each."""
    settings, box, coded = draft.settings, draft.problem.data.box, data.varying_codes
    functions = {*settings.functions, "log"} if is_logarithmic else {*settings.functions}
    functions = functions if settings.wide else {"id"}
    has_lines = "id" in settings.functions and settings.exponents[0] <= 1 <= settings.exponents[1]
    columns = [i for i in draft.columns if i not in coded]
    origins = draft.problem.origins
    may_bend = ~is_binary(data.box, data.X)
    plain = {i: Factor(i, "id", origins.get(i, 0)) for i in columns if has_lines}
    logarithms, roots = (
        {i: Factor(i, name) for i in columns if name in functions and may_bend[i] and suits[i]}
        for name, suits in (("log", draft.boxes[-2][:, 0] > 0), ("sqrt", box[:, 0] == 0))
    )
    logarithms = {i: each for i, each in logarithms.items() if not origins.get(i)}
    categories = data.schema.coded
    # The cells of a pair hold the main effects of its two categories.
    paired = [(source,) for pair in data.schema.pairs for source in pair]
    labelled = [i for i in draft.columns if i in coded and categories[i].sources not in paired]
    offsets = [Factor(i) for i in labelled if settings.intercept or is_logarithmic]
    mixed = [*plain.values(), *logarithms.values(), *roots.values()]
    pools = (plain.values(), (plain | logarithms).values(), mixed)
    for factors in dict.fromkeys(tuple(pool) for pool in pools if pool or offsets):
        yield [(factor,) for factor in (*offsets, *factors)]


def _pairs(main: Model, data: Dataset, highest_power: int) -> list[Term]:
    coded, is_switch = label_counts(data), is_binary(data.box, data.X)
    factors = [factor for (factor,) in main.terms if factor.column not in coded]
    return [
        (a, b)
        for a, b in combinations_with_replacement(factors, 2)
        if a.column != b.column
        or (a == b and a.function != "sqrt" and highest_power > 1 and not is_switch[a.column])
    ]


def _fitted(model: Model, is_logarithmic: bool, draft: Drafter) -> Proposal | None:
    view, coded, log_nats = draft.view, label_counts(draft.view), math.inf
    terms = [Product(Value(0, True))] if draft.settings.intercept or is_logarithmic else []
    for factors in model.terms:
        if (codes := factors[0].column) in coded:
            add_table(terms, codes, coded[codes])
        else:
            terms.append(Product(Value(0, True), [factor.power() for factor in factors]))
    if is_logarithmic:
        logs, rows = replace(view, y=np.log(view.y)), len(view.y)
        solution = fit_products(terms, logs, ())
        spread = math.sqrt(solution.error / (rows - len(solution.values))) * logs.unit
        if _may_choose_the_scale(draft):
            log_nats = math.log(max(spread, 1e-11)) + float(logs.y.mean()) - math.log(view.unit)
        terms = [Product(powers=[Power(Call("exp", terms))])]
    return (found := draft(terms)) and found._replace(
        price=REGRESSION_NATS + model.price,
        bends=HIGHER_NATS * sum(len(factors) > 1 for factors in model.terms),
        priors=partial(regression_priors, LOG if is_logarithmic else draft.loss.link),
        log_nats=log_nats,
    )


def _may_choose_the_scale(draft: Drafter) -> bool:
    """Tells whether the user left open how the errors count, and what the formula must obey."""
    sample, assumptions = draft.sample, draft.problem.assumptions
    is_plain = sample.weights is None and not sample.is_absolute
    return is_plain and assumptions.loss.name == SQUARED.name and not assumptions.requirements


def _with_slopes_by_label(proposal: Proposal, draft: Drafter) -> Proposal | None:
    """Gives slopes a value for each label, where the evidence pays for that."""
    if not (found := draft.labelled(proposal)) or found is proposal:
        return None
    count = len(tables(found.fit.tree)) - len(tables(proposal.fit.tree))
    price = proposal.price + count * table_price(proposal.fit, draft.view)
    bends = (proposal.bends or 0) + count * HIGHER_NATS
    return proposal._replace(fit=found.fit, terms=found.terms, price=price, bends=bends)


def without_idle_tables(proposal: Proposal, finish: Finish) -> Contender | None:
    """Finishes a regression, without the categories whose labels the prior draws all together."""
    if not ((found := finish(proposal)) and found.shrinkage.idle):
        return found
    drop_tables(terms := copied(proposal.terms or []), found.shrinkage.idle)
    if not (plainer := finish.draft(terms)):
        return None
    return without_idle_tables(proposal._replace(fit=plainer.fit, terms=plainer.terms), finish)
