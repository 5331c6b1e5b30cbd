"""Between the engine's structures and formulas in the user's columns."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._engines import COMPOUND, PRODUCT, VARIABLE
from .._fit.tir_forms import SLIGHT
from .._formula.functions import CODES, NAMES
from .._formula.products import Call, Power, Product, Value, to_parts
from .._formula.tir import Shape, Structure, Tir, from_structure
from .engine_rows import Variable


def to_products(
    structure: Structure, coefficients: Sequence[float], variables: Sequence[Variable]
) -> list[Product]:
    """The coefficients are the weights, the intercept and the denominator's constant."""
    g, p, q = structure
    *weights, intercept, constant = coefficients
    divisor = constant if abs(constant) > SLIGHT or not any(weights[len(p) :]) else weights[-1] or 1
    terms = [
        Product(Value(weight / divisor, True), _powers(term, variables))
        for term, weight in zip(p + q, weights, strict=True)
    ]
    above = terms[: len(p)] + [Product(Value(intercept / divisor, True))] * bool(intercept)
    if q:
        below = [*terms[len(p) :], Product(Value(constant / divisor, True))]
        below[-1 if divisor == constant else -2].coefficient = Value()
        above = [Product(powers=[Power(Call("id", above)), Power(Call("id", below), Value(-1))])]
    return [Product(powers=[_applied(NAMES[g], above)])] if g != CODES["id"] else above


def to_structure(terms: Sequence[Product], places: Mapping[int, int]) -> Structure | None:
    """`places` maps columns to the engine's variables. None if one of them has no place."""
    try:
        listed = (to_parts(term, places) for term in terms if term.powers)
        p = tuple((COMPOUND, tuple(part for part, _ in own)) for own in listed)
    except KeyError:
        return None
    return CODES["id"], p, ()  # type: ignore[return-value]


def _powers(term: Any, variables: Sequence[Variable]) -> list[Power]:
    function, parts = term
    if function != COMPOUND:
        powers = [Power(_base(variables[i]), Value(float(exponent))) for i, exponent in parts]
        return (
            powers
            if NAMES[function] == "id"
            else [_applied(NAMES[function], [Product(powers=powers)])]
        )
    found: list[Any] = [Product()]
    for kind, parent, which, fitted, number in parts:
        if kind == PRODUCT:
            found.append(Product(Value(number, fitted)))
            found[parent].terms.append(found[-1])
        else:
            found.append(_base(variables[which]) if kind == VARIABLE else Call(NAMES[which], []))
            found[parent].powers.append(Power(found[-1], Value(number, fitted)))
    return list(found[0].powers)


def _applied(function: str, terms: list[Product]) -> Power:
    return (
        Power(Call("id", terms), Value(0.5)) if function == "sqrt" else Power(Call(function, terms))
    )


def _base(variable: Variable) -> int | Call:
    if not variable.origin:
        return variable.column
    return Call("id", [Product(powers=[Power(variable.column)]), Product(Value(-variable.origin))])


def expanded(structure: Structure, variables: Sequence[Variable]) -> Tir:
    """In the user's columns, where (x − origin)² takes the terms x² and x."""

    def pieces(term: Shape) -> Iterator[Shape]:
        function, factors = term
        ranges = (range(k + 1) if variables[i].origin else [k] for i, k in factors)
        for exponents in itertools.product(*ranges):
            powers: Counter[int] = Counter()
            for (i, _), exponent in zip(factors, exponents, strict=True):
                powers[variables[i].column] += exponent
            if own := tuple(sorted(pair for pair in powers.items() if pair[1])):
                yield function, own

    g, *sides = structure
    p, q = (tuple(dict.fromkeys(own for term in side for own in pieces(term))) for side in sides)
    return from_structure((g, p, q))
