"""The *price* of a structure: the nats that it takes to name it among all that could be chosen.

The table of prices is in `_engine/prior.pyx`, where the search uses it too.
"""

import math
from collections.abc import Sequence

from .._data.dataset import Schema
from .._engine.prior import PRICES, price
from .._expr.curves import CURVES
from .._expr.origins import without_origins
from .._expr.products import Product, Value, calls, copied, drop_tables, from_expression, to_parts
from .._expr.simplification import simplify
from .._expr.tree import Expression
from .problem import Problem
from .variables import far_zero_nats

FULLY_PRICED_NATS = 20  # about two terms, so that noise and short laws get no discount


def price_of(terms: Sequence[Product], problem: Problem) -> float:
    """Prices simplified terms. A held coefficient that suits one unit costs as a fitted one."""
    settings, data = problem.settings, problem.data
    features = len(data.X.T) - len(data.schema.coded) + len(data.schema.pairs)
    terms = pooled_terms(terms, data.schema)
    terms, zeros = without_origins(terms, problem.origins if settings.wide else {})
    nats, unit_bound = structure_nats(terms, features)
    nats += sum(far_zero_nats(*data.box[column]) for column in zeros)
    switches = [repr(call) for _, _, call in calls(terms) if call.function == "step"]
    nats -= PRICES["step"] * (len(switches) - len({*switches}))
    nats -= (1 - settings.price_share) * max(nats - FULLY_PRICED_NATS, 0)
    return nats + (len(unit_bound) / 2 * math.log(len(data.y)) if settings.unit_bound_nats else 0)


def pooled_terms(terms: Sequence[Product], schema: Schema) -> Sequence[Product]:
    """Returns the terms that all groups have in common, since the groups' tables cost no price."""
    if schema.groups:
        drop_tables(terms := copied(terms), [schema.group_codes])
        simplify(terms)
    return terms


def structure_nats(terms: Sequence[Product], features: int) -> tuple[float, list[Value]]:
    """Returns the table's price, and the held coefficients that suit only one unit of a column."""
    listed = [to_parts(term) for term in terms if term.powers]
    nats, places = price([[part for part, _ in parts] for parts in listed], features)
    pairs = zip(listed, places, strict=True)
    return nats, [parts[i - 1][1] for parts, found in pairs for i in found]


def plain_terms(expression: Expression) -> list[Product]:
    """Returns the terms by which a formula is priced, however it is written."""
    simplify(terms := from_expression(expression))
    return with_half_powers(terms)


def with_half_powers(terms: Sequence[Product]) -> list[Product]:
    """Returns a copy in which the root of an odd power, such as sqrt(x³), is one power."""
    for _, power, call in calls(found := copied(terms)):
        only = call.terms[0] if call.function == "id" and len(call.terms) == 1 else Product()
        is_root = power.exponent == Value(0.5) and only.coefficient == Value(1)
        inner = only.powers[0] if is_root and len(only.powers) == 1 else power
        if isinstance(inner.base, int) and inner.exponent.number % 2 == 1:
            power.base, power.exponent = inner.base, Value(inner.exponent.number / 2)
    return found


def curve_nats(name: str | None) -> float:
    """Prices a standard curve by its uses, plus one. Without a name, it has had none."""
    total = sum(curve.uses + 1 for curve in CURVES.values() if not curve.same_as)
    return math.log(total / ((CURVES[name].uses if name else 0) + 1))
