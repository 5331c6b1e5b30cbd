"""What a formula's structure costs in nats: the engine's own price, or a standard curve's."""

import math
from collections.abc import Sequence

from .._engine.prior import price
from .._formula.curves import CURVES
from .._formula.products import Product, Value, calls, from_expression, sums, to_parts
from .._formula.simplifying import simplify
from .._formula.tree import Expression

# The catalogue's share of the prior goes to its curves by their uses, and this much more to each.
SPARE_USES = 1.0
UNLISTED_NATS = 8.0  # that any other formula costs beyond its price, where the catalogue competes


def plain_terms(expression: Expression) -> list[Product]:
    """The form in which a formula is priced, however it is written."""
    simplify(terms := from_expression(expression))
    for _, power, call in calls(terms):
        only = call.terms[0] if call.function == "id" and len(call.terms) == 1 else Product()
        is_root = power.exponent == Value(0.5) and only.coefficient == Value(1)
        inner = only.powers[0] if is_root and len(only.powers) == 1 else power
        if isinstance(inner.base, int) and inner.exponent.number % 2 == 1:  # sqrt(x³) is x^1.5
            power.base, power.exponent = inner.base, Value(inner.exponent.number / 2)
    return terms


def structure_nats(terms: Sequence[Product], features: int) -> tuple[float, list[Value]]:
    """The price, and the held coefficients that suit only one unit of the columns."""
    listed = [to_parts(term) for term in terms if term.powers]
    nats, places = price([[part for part, _ in own] for own in listed], features)
    return nats, [own[i - 1][1] for own, found in zip(listed, places, strict=True) for i in found]


def unlisted_nats(terms: Sequence[Product]) -> float:
    """One product of powers is a power law, whatever its exponents, and so as good as listed."""
    powers = [term.powers for term in terms if term.powers]
    is_power_law = len(powers) == 1 and all(isinstance(own.base, int) for own in powers[0])
    return 0.0 if is_power_law else UNLISTED_NATS


def linear_model_nats(terms: Sequence[Product], features: int) -> float:
    """A generalised linear model is the standard curve of counts, and names only its columns.

    It is infinite for any other formula.
    """
    found = [call for _, _, call in calls(terms) if call.function != "id"]
    if [call.function for call in found] != ["exp"]:
        return math.inf
    inner = [term.powers for term in found[0].terms if term.powers]
    every = [own for each in sums(list(terms)) for term in each for own in term.powers]
    columns = [[own] for own in every if isinstance(own.base, int)]
    if inner != columns or any(own.exponent != Value(1) for (own,) in columns):
        return math.inf
    return math.log(math.comb(features, len({own.base for (own,) in columns})))


def curve_nats(name: str | None) -> float:
    """Of a standard curve; without a name, of one that has had no use."""
    total = sum(curve.uses + SPARE_USES for curve in CURVES.values() if not curve.same_as)
    return math.log(total / ((CURVES[name].uses if name else 0) + SPARE_USES))
