"""Measures a column that is far from zero, such as a year, from an origin near its values.

Where zero happens to lie says nothing of a law. Yet in sin(w*year) the last digits of w serve as a
phase, and exp(k*year) needs a factor like 1e-106.
"""

import math
from collections.abc import Mapping, Sequence

from .products import Call, Power, Product, Value, calls, constant_term, copied
from .simplification import LARGEST_EXPONENT


def shifted(column: int, origin: float) -> Call:
    """Returns the column less its origin."""
    return Call("id", [Product(powers=[Power(column)]), Product(Value(-origin))])


def take_origins(terms: list[Product], origins: Mapping[int, float]) -> None:
    """Writes each wave and exponential of these columns about their origins, in place.

    The values stay the same, and such a wave gets a phase.
    """
    for product, power, call in list(calls(terms)):
        for term in call.terms[:] if call.function in ("sin", "cos", "exp") else ():
            column = next((i for i in origins if term.powers == [Power(i)]), None)
            if column is None or not term.coefficient.fitted:
                continue
            offset = term.coefficient.number * origins[column]
            may_scale = product.coefficient.fitted and power.exponent == Value()
            if level := constant_term(call.terms):
                level.coefficient = Value(level.coefficient.number + offset, True)
            elif call.function != "exp":
                call.terms.append(Product(Value(offset, True)))
            elif may_scale and abs(offset) < LARGEST_EXPONENT:
                product.coefficient.number *= math.exp(offset)
            else:
                continue
            term.powers = [Power(shifted(column, origins[column]))]


def without_origins(
    terms: Sequence[Product], origins: Mapping[int, float]
) -> tuple[Sequence[Product], list[int]]:
    """Puts the bare column for each shifted one, and lists each use of such a column's own zero.

    A line with a fitted constant beside it makes no use of the zero.
    """
    uses, terms = list[int](), copied(terms) if origins else terms

    def strip(addends: Sequence[Product]) -> None:
        level = constant_term(addends)
        for term, power in ((each, k) for each in addends for k in each.powers):
            if isinstance(base := power.base, int):
                is_line = term.powers == [Power(base)] and level and level.coefficient.fitted
                uses.extend([base] if base in origins and not is_line else [])
            elif found := [i for i in origins if base == shifted(i, origins[i])]:
                power.base = found[0]
            else:
                strip(base.terms)

    strip(terms if origins else ())
    return terms, uses
