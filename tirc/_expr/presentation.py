"""Rewrites a sum of products so that its constants are those that a scientist names.

They are a centre, a width, a half-way point, a positive amplitude. Each rule works in place on a
simplified sum, and keeps the number of constants.
"""

import math

from .products import Call, Power, Product, Value, calls, constant_term, only_call, varying_terms
from .simplification import LARGEST_EXPONENT, multiply, multiply_each, rescale, simplify


def standardise(terms: list[Product], has_sine: bool) -> None:
    """Writes waves, saturations and squares in their usual ways, and leaves them simplified."""
    for product, _, call in calls(terms):  # a table can take in a factor, as a coefficient does
        product.coefficient.fitted |= call.function == "table" and call.terms[1].coefficient.fitted
    for term in terms:
        _halve_period(term, constant_term(terms))
    for found in list(calls(terms)):
        if has_sine:
            _as_sine(found[2])
        _upright(*found)
        _without_minuses(*found)
        _one_plus(*found)
        _saturation(*found)
        _centre(*found)
    simplify(terms)


def name_constants(terms: list[Product]) -> None:
    """Brings out half-way points and widths, by brackets that simplifying would undo."""
    for _, power, call in list(calls(terms)):
        if _is_denominator(power, call):
            call.terms.sort(key=lambda term: bool(term.powers) or term.coefficient.number < 0)
        has_one = Product() in call.terms and call.function == "id"
        for term in call.terms:
            if has_one and power.exponent.number < 0:
                _midpoint(term)
            if has_one or call.function == "exp":
                _width(term, is_gaussian=call.function == "exp")


def _is_denominator(power: Power, call: Call) -> bool:
    return call.function == "id" and power.exponent == Value(-1)


def _halve_period(term: Product, baseline: Product | None) -> None:
    """Turns the square of a fitted wave on a fitted baseline into a wave of half the period."""
    call = only_call(term, "sin", "cos")
    if not (call and baseline and term.powers[0].exponent == Value(2)):
        return
    if not all(product.coefficient.fitted for product in (term, baseline, *call.terms)):
        return
    baseline.coefficient.number += term.coefficient.number / 2
    multiply(term, Value(0.5 if call.function == "cos" else -0.5))
    multiply_each(call.terms, Value(2))
    call.function, term.powers[0].exponent = "cos", Value()


def _as_sine(call: Call) -> None:
    """Turns a cosine with a fitted phase into a sine."""
    if call.function == "cos" and (phase := constant_term(call.terms)) and phase.coefficient.fitted:
        call.function = "sin"
        phase.coefficient.number += math.pi / 2


def _upright(product: Product, power: Power, call: Call) -> None:
    """Makes an odd or even function's rate positive, and the amplitude of a wave with a phase."""
    if call.function not in ("sin", "cos", "tanh", "atan") or not power.exponent.is_whole:
        return
    is_odd = power.exponent.number % 2 == 1
    moving = varying_terms(call.terms)
    if moving and moving[0].coefficient.number < 0:
        multiply_each(call.terms, Value(-1))
        multiply(product, Value(-1 if call.function != "cos" and is_odd else 1))
    phase = constant_term(call.terms) if call.function in ("sin", "cos") else None
    if phase and phase.coefficient.fitted:
        if is_odd and product.coefficient.number < 0:
            multiply(product, Value(-1))
            phase.coefficient.number += math.pi
        period = 2 * math.pi if is_odd else math.pi
        phase.coefficient.number = math.remainder(phase.coefficient.number, period)


def _without_minuses(product: Product, power: Power, call: Call) -> None:
    """Writes −a·(−u − v) as a·(u + v)."""
    is_plain = call.function == "id" and power.exponent in (Value(1), Value(-1))
    if is_plain and all(term.coefficient.number < 0 for term in call.terms):
        for term in (product, *call.terms):
            multiply(term, Value(-1))


def _one_plus(product: Product, power: Power, call: Call) -> None:
    """Rescales a/(b + exp(u)) and a/(b + 1/x) to have a 1 in place of b."""
    constant, moving = constant_term(call.terms), varying_terms(call.terms)
    if not (_is_denominator(power, call) and constant and len(moving) == 1):
        return
    if not (product.coefficient.fitted and constant.coefficient.fitted):
        return
    inner = moving[0].powers[0]
    is_exponential = isinstance(inner.base, Call) and inner.base.function == "exp"
    if (is_exponential or inner.exponent.number < 0) and rescale(product, power, call, constant):
        call.terms = [constant, moving[0]]


def _saturation(product: Product, power: Power, call: Call) -> None:
    """Turns a·x/(1 + b·x) and a/(1 + b/x) into V·x/(K + x). In the second, K may hold a sum."""
    one, other = Product(), call.terms[-1] if call.terms else Product()
    if not (_is_denominator(power, call) and call.terms == [one, other]):
        return
    if not (other.powers and other.coefficient.fitted and product.coefficient.fitted):
        return
    inner, *factors = other.powers
    if not isinstance(inner.base, int) or inner.exponent.fitted:
        return
    if inner.exponent.number < 0 and all(isinstance(factor.base, Call) for factor in factors):
        rising = -inner.exponent.number
        variable = Product(powers=[Power(inner.base, Value(rising))])
        call.terms = [Product(other.coefficient, factors), variable]
        product.powers.append(Power(inner.base, Value(rising)))
    elif inner in product.powers and not factors:
        rescale(product, power, call, other)


def _centre(product: Product, power: Power, call: Call) -> None:
    """Turns a·(b·x − 1)² into c·(x − centre)²."""
    constant, moving = constant_term(call.terms), varying_terms(call.terms)
    if not (call.function == "id" and power.exponent == Value(2) and constant and len(moving) == 1):
        return
    if product.coefficient.fitted and moving[0].coefficient.fitted:
        rescale(product, power, call, moving[0])


def _midpoint(term: Product) -> None:
    """Turns c·exp(k·x + d), which stands beside a 1, into exp(k·(x − midpoint))."""
    call = only_call(term, "exp")
    if not (call and term.coefficient.number > 0):
        return
    moving, offset = varying_terms(call.terms), constant_term(call.terms)
    rate = moving[0].coefficient if len(moving) == 1 else Value(0)
    if not rate.number or term.coefficient.fitted == bool(offset):
        return
    level = math.log(term.coefficient.number) + (offset.coefficient.number if offset else 0)
    shift = Product(Value(level / rate.number, True))
    shifted = [Product(powers=moving[0].powers), shift]
    simplify(shifted)
    shifted.sort(key=lambda inner: not inner.powers)
    term.coefficient, call.terms = Value(), [Product(rate, [Power(Call("id", shifted))])]


def _width(term: Product, is_gaussian: bool) -> None:
    """Turns c·u^k into ±(u/width)^k, for a peak's square or for a fitted k."""
    if len(term.powers) != 1 or not term.coefficient.fitted or not term.coefficient.number:
        return
    (power,), size = term.powers, abs(term.coefficient.number)
    is_peak = power.exponent == Value(2) and isinstance(power.base, Call)
    if not (power.exponent.fitted or (is_peak and (term.coefficient.number < 0) == is_gaussian)):
        return
    share = 0.5 if is_peak and is_gaussian else 1.0
    if not abs(math.log(size / share)) < LARGEST_EXPONENT * abs(power.exponent.number):
        return
    width = Value((size / share) ** (-1 / power.exponent.number), True)
    term.coefficient = Value(math.copysign(share, term.coefficient.number))
    if power.exponent.number > 0:
        scaled = Product(width, [Power(power.base)], divides=True)
    else:
        scaled = Product(width, [Power(power.base, Value(-1))])
        power.exponent.number *= -1
    power.base = Call("id", [scaled])
