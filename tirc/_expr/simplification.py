"""Rewrites a sum of products, in place and without changing its value, so that no part is idle.

Each rule takes one call, with the power and the product around it and the outermost sum, and tells
whether it changed anything. `simplify` applies the rules until none does.
"""

import math
import operator
from collections import Counter
from collections.abc import Collection, Container
from copy import deepcopy

import numpy as np

from .._data.arrays import Floats
from .evaluation import evaluate
from .products import (
    Call,
    Power,
    Product,
    Value,
    calls,
    constant_term,
    copied,
    only_call,
    sums,
    tables_of,
    to_expression,
    varying_terms,
)
from .tree import indices

LARGEST_EXPONENT = 600  # of e
SATURATED = 8  # the argument beyond which a sigmoid is level


def simplify(terms: list[Product], keeps_tir: bool = False) -> None:
    """Applies the rules, and sorts the terms for reading.

    With `keeps_tir`, a formula of the TIR form stays one.
    """
    beyond_tir = (_unfold_exp, _complete_square, _out_of_root, _join_switches)
    rules = (_unwrap, *(() if keeps_tir else beyond_tir), _multiply_in, _fix_scale, _into_table)
    while True:
        for each in sums(terms):
            _merge_like_terms(each)
        every = list(calls(terms))
        if not any(rule(*found, terms) for rule in rules for found in every):
            break
    for each in sums(terms):
        each.sort(key=lambda term: _reading_order(term, is_outermost=each is terms))
        for term in each:
            term.powers.sort(key=_factor_order)
        _lead_with_a_plus(each)


def take_roots(terms: list[Product], positive: Container[int], keeps_tir: bool = False) -> bool:
    """Moves a product's power to its factors where that is plainer, and tells whether it did.

    So sqrt(x⁴) is x². Over `positive` columns also sqrt(x²) is x, and outside the TIR form,
    sqrt(x^1.2) is x^0.6.
    """

    def takes(factor: Power, exponent: Value, is_alone: bool) -> bool:
        is_positive = isinstance(factor.base, int) and factor.base in positive
        if factor.exponent.fitted or exponent.fitted:
            return is_positive and (is_alone or not exponent.fitted)
        joined = factor.exponent.number * exponent.number
        if is_positive:
            return not joined % 1 or (is_alone and not keeps_tir and abs(exponent.number) != 0.5)
        return not (joined % 2 or factor.exponent.number % 2)

    is_taken = False
    for product, power, call in list(calls(terms)):
        if call.function != "id" or len(call.terms) != 1:
            continue
        (only,) = call.terms
        size = only.coefficient.number
        if size <= 0 or abs(power.exponent.number * math.log(size)) > LARGEST_EXPONENT:
            continue
        if all(takes(k, power.exponent, len(only.powers) == 1) for k in only.powers):
            _distribute(product, power, only)
            is_taken = True
    return is_taken


def sharpen(terms: list[Product], X: Floats) -> bool:
    """Turns each steep tanh or logistic into a step, and tells whether there was one.

    It is steep if it rises over two rows at most, as any jump may.
    """
    is_sharpened = False
    for product, power, call in list(calls(terms)):
        is_pair = call.function == "id" and len(call.terms) == 2
        exponential = only_call(call.terms[-1], "exp") if is_pair else None
        inner = exponential or call
        is_logistic = inner.function == "exp" and power.exponent == Value(-1)
        if not (call.function == "tanh" or is_logistic):
            continue
        argument = evaluate(to_expression(inner.terms)[0], X)
        rising = (np.abs(argument) < SATURATED).sum()
        if not (rising <= 2 and argument.min() < 0 < argument.max()):
            continue
        addends = _sum_around(product, terms)
        is_factor = power.exponent == Value() and not product.divides
        if is_logistic and call.terms[0] == Product():
            multiply_each(inner.terms, Value(-1))
            power.base, power.exponent, is_sharpened = Call("step", inner.terms), Value(), True
        elif call.function == "tanh" and is_factor and addends:
            product.powers.remove(power)  # tanh is 2·step − 1 there
            addends += copied([product])
            addends[-1].powers.append(Power(Call("step", inner.terms)))
            addends[-1].coefficient.number *= 2
            product.coefficient.number *= -1
            is_sharpened = True
    return is_sharpened


def take_thresholds(terms: list[Product], positive: Container[int]) -> None:
    """Makes a switch along one column show its threshold: step(1 − 4/x²) is step(x − 2)."""
    for _, _, call in calls(terms):
        level, moving = constant_term(call.terms), varying_terms(call.terms)
        if call.function != "step" or not level or [len(term.powers) for term in moving] != [1]:
            continue
        (power,), slope = moving[0].powers, moving[0].coefficient.number
        crossing, k = -level.coefficient.number / (slope or math.nan), power.exponent.number
        is_root = isinstance(power.base, int) and power.base in positive and crossing > 0
        if (k == 1 and slope) or (is_root and abs(math.log(crossing)) < LARGEST_EXPONENT * abs(k)):
            side = math.copysign(1, slope * k)
            threshold = Product(Value(-side * crossing ** (1 / k), True))
            call.terms = [Product(Value(side), [Power(power.base)]), threshold]


def straighten(terms: list[Product], switches: Collection[int]) -> None:
    """Turns any function or power of one of these 0/1 columns into the line that it equals."""
    for term in (term for addends in (sums(terms) if switches else ()) for term in addends):
        for power in term.powers:
            is_bare = isinstance(power.base, int) or _is_bare_sum(power.base)
            if is_bare and power.exponent == Value(1):
                continue
            alone = to_expression([Product(powers=[power])])[0]
            used = indices(alone.tree, "column")
            if len(used) != 1 or used[0] not in switches:
                continue
            off, on = evaluate(alone, np.tile([[0.0], [1.0]], used[0] + 1)).tolist()
            slope = Product(Value(on - off, True), [Power(used[0])])
            line = [Product(Value(off, True)), slope] if off else [slope]
            if off == 0 and on == 1:
                power.base, power.exponent = used[0], Value()
            elif math.isfinite(on - off):
                power.base, power.exponent = Call("id", line), Value()


def _is_bare_sum(call: Call) -> bool:
    """Tells whether a call is a plain sum whose factors are all columns to the first power."""
    factors = (power for term in call.terms for power in term.powers)
    is_bare = (isinstance(k.base, int) and k.exponent == Value(1) for k in factors)
    return call.function == "id" and all(is_bare)


def _sum_around(product: Product, outermost: list[Product]) -> list[Product] | None:
    """Returns the sum of which this very product is a term, or None if it is in no sum."""
    return next((each for each in sums(outermost) if any(t is product for t in each)), None)


def multiply(product: Product, factor: Value) -> None:
    """Multiplies a product's coefficient in place. It is fitted if either value was."""
    product.coefficient.number *= factor.number
    product.coefficient.fitted |= factor.fitted


def multiply_each(terms: list[Product], factor: Value) -> None:
    for term in terms:
        multiply(term, factor)


def rescale(product: Product, power: Power, call: Call, held: Product) -> bool:
    """Divides a plain sum so that one coefficient is held at ±1, and tells whether it could."""
    scale = held.coefficient.number if power.exponent.is_whole else abs(held.coefficient.number)
    if not scale or abs(power.exponent.number * math.log(abs(scale))) > LARGEST_EXPONENT:
        return False
    multiply(product, Value(scale**power.exponent.number, True))
    multiply_each(call.terms, Value(1 / scale, True))
    held.coefficient = Value(math.copysign(1, held.coefficient.number))
    return True


def _merge_like_terms(terms: list[Product]) -> None:
    kept: list[Product] = []
    for term in terms:
        _merge_like_powers(term)
        if like := next((other for other in kept if other.powers == term.powers), None):
            like.coefficient = like.coefficient.plus(term.coefficient)
        else:
            kept.append(term)
    terms[:] = (term for term in kept if term.coefficient != Value(0))


def _merge_like_powers(product: Product) -> None:
    kept: list[Power] = []
    for power in product.powers:
        if like := next((other for other in kept if other.base == power.base), None):
            like.exponent = like.exponent.plus(power.exponent)
        else:
            kept.append(power)
    product.powers = [power for power in kept if power.exponent != Value(0)]


def _unwrap(product: Product, power: Power, call: Call, outermost: list[Product]) -> bool:
    """Takes the brackets off a sum of one term, and off one that is multiplied by nothing new."""
    if call.function == "exp" and not call.terms:
        product.powers.remove(power)
        return True
    if call.function != "id":
        return False
    if len(call.terms) == 1:
        (only,), exponent = call.terms, power.exponent
        size = abs(only.coefficient.number)
        if not (exponent.is_whole or (not only.powers and only.coefficient.number > 0)):
            return False
        if not size or abs(exponent.number * math.log(size)) > LARGEST_EXPONENT:
            return False
        _distribute(product, power, only)
        return True
    beside = [each for each in product.powers if each is not power]
    bases = [each.base for term in call.terms for each in term.powers]
    is_alike = all(isinstance(each.base, int) and bases == [each.base] for each in beside)
    if power.exponent != Value(1) or not is_alike or any(each.exponent.fitted for each in beside):
        return False
    if product.coefficient.fitted and sum(not term.coefficient.fitted for term in call.terms) > 1:
        return False  # that would take more constants
    around = _sum_around(product, outermost)
    if around is None:  # it is one of the choices of a min or a max
        return False
    for term in call.terms:
        multiply(term, product.coefficient)
        term.powers += deepcopy(beside)
    around[:] = [*(term for term in around if term is not product), *call.terms]
    return True


def _out_of_root(product: Product, power: Power, call: Call, outermost: list[Product]) -> bool:
    """Takes a fitted coefficient out of a root: sqrt(c·x) becomes C·sqrt(x)."""
    if call.function != "id" or len(call.terms) != 1 or abs(power.exponent.number) != 0.5:
        return False
    (only,) = call.terms
    if power.exponent.fitted or not (only.coefficient.fitted and only.coefficient.number > 0):
        return False
    multiply(product, Value(only.coefficient.number**power.exponent.number, True))
    only.coefficient = Value()
    return True


def _distribute(product: Product, power: Power, only: Product) -> None:
    """Moves the power of a sum to the factors of its `only` term."""
    exponent = power.exponent.number
    multiply(product, Value(only.coefficient.number**exponent, only.coefficient.fitted))
    for inner in only.powers:
        inner.exponent.number *= exponent
        inner.exponent.fitted |= power.exponent.fitted
    product.powers = [*(other for other in product.powers if other is not power), *only.powers]


def _multiply_in(product: Product, power: Power, call: Call, outermost: list[Product]) -> bool:
    """Moves a power of a column into a sum: 2/(a²·(1 + 1/a²)) becomes 2/(a² + 1).

    It moves into one sum or two, if the column then stands fewer times or with fewer negative
    powers in those sums, and is no worse in the other count.
    """
    if not _is_whole_power_of_sum(power):
        return False
    others = [k for k in product.powers if k is not power and _is_whole_power_of_sum(k)]
    inner = [k for term in call.terms for k in term.powers if isinstance(k.base, int)]
    uses = Counter(k.base for k in inner)
    # A column that is missing from over half of the terms could only spread.
    for column in (i for i in uses if isinstance(i, int) and 2 * uses[i] >= len(call.terms) - 1):
        for moved in ([power], *([power, other] for other in others)):
            if _shift_column(column, product, moved):
                return True
    return False


def _is_whole_power_of_sum(power: Power) -> bool:
    is_sum = isinstance(power.base, Call) and power.base.function == "id"
    return is_sum and power.exponent.is_whole


def _shift_column(column: int, product: Product, moved: list[Power]) -> bool:
    """Multiplies the `moved` sums by the best power of a column, and tells whether one helped."""

    def exponent(term: Product) -> float:
        """Returns the column's exponent in a term, or NaN for a fitted one, which stays."""
        found = (k.exponent for k in term.powers if k.base == column)
        return sum(math.nan if value.fitted else value.number for value in found)

    inner = [term for k in moved if isinstance(k.base, Call) for term in k.base.terms]
    exponents, beside = [*map(exponent, inner)], exponent(product)
    degree = sum(k.exponent.number for k in moved)

    def cost(shift: float) -> tuple[int, int]:
        uses = sum(k + shift != 0 for k in exponents) + (beside != shift * degree)
        return uses, sum(k + shift < 0 for k in exponents)

    if (sum(exponents) + beside) % 1 or not inner:
        return False
    before = cost(0)
    shifts = [-k for k in exponents if all(map(operator.le, cost(-k), before))]
    if cost(shift := min([0, *shifts], key=cost)) == before:
        return False
    for term in inner:
        term.powers.append(Power(column, Value(shift)))
    product.powers.append(Power(column, Value(-shift * degree)))
    _merge_like_powers(product)
    return True


def _unfold_exp(product: Product, power: Power, call: Call, outermost: list[Product]) -> bool:
    """Turns exp(c + k·log x) into C·x^k. Only beside a 1, as in a logistic, does c stay in."""
    if call.function != "exp":
        return False
    if power.exponent != Value(1):
        multiply_each(call.terms, power.exponent)
        power.exponent = Value()
        return True
    may_scale = product.coefficient.fitted or any(term is product for term in outermost)
    for term in call.terms:
        table, log = only_call(term, "table"), only_call(term, "log")
        if not term.powers and may_scale and abs(term.coefficient.number) < LARGEST_EXPONENT:
            multiply(product, Value(math.exp(term.coefficient.number), term.coefficient.fitted))
        elif table and may_scale and _is_small_table(term, table):
            for value in (label.coefficient for label in table.terms[1:]):
                value.number = math.exp(value.number * term.coefficient.number)
            product.powers.append(term.powers[0])
        elif log and term.powers[0].exponent == Value(1):
            product.powers.append(_as_power(log.terms, term.coefficient))
        else:
            continue
        call.terms = [other for other in call.terms if other is not term]
        return True
    return False


def _is_small_table(term: Product, table: Call) -> bool:
    """Tells whether a term is a held multiple of the table, whose exponential is finite."""
    largest = max(abs(label.coefficient.number) for label in table.terms[1:])
    is_plain = term.powers[0].exponent == Value(1) and not term.coefficient.fitted
    return is_plain and largest * abs(term.coefficient.number) < LARGEST_EXPONENT


def _into_table(product: Product, power: Power, call: Call, outermost: list[Product]) -> bool:
    """Moves a coefficient into the table that it multiplies, which then needs no baseline."""
    coefficient = product.coefficient
    if call.function != "table" or power.exponent != Value(1) or coefficient == Value(1):
        return False
    labels = [label.coefficient for label in call.terms[1:]]
    is_free = all(value.fitted for value in labels)
    are_free = (all(t.coefficient.fitted for t in k.terms[1:]) for k in tables_of(product))
    if not is_free and any(are_free):
        return False  # another one will
    for value in labels:
        value.number *= coefficient.number
        value.fitted |= coefficient.fitted and value.number != 0
    product.coefficient = Value()
    return True


def _as_power(terms: list[Product], exponent: Value) -> Power:
    """Raises a sum to a power, without brackets if the sum is one bare factor."""
    is_bare = len(terms) == len(terms[0].powers) == 1 and terms[0].coefficient == Value(1)
    if is_bare and terms[0].powers[0].exponent == Value(1):
        return Power(terms[0].powers[0].base, exponent)
    return Power(Call("id", terms), exponent)


def _complete_square(product: Product, power: Power, call: Call, outermost: list[Product]) -> bool:
    """Turns a·x² + b·x in a peak into a·(x − centre)², which is what the constants mean."""
    singles = [t for t in call.terms if len(t.powers) == 1 and t.coefficient.fitted]
    constant = constant_term(call.terms)
    for square in (term for term in singles if term.powers[0].exponent == Value(2)):
        base, a = square.powers[0].base, square.coefficient.number
        line = next((term for term in singles if term.powers == [Power(base)]), None)
        if not (line and a):
            continue
        shift = line.coefficient.number / a / 2
        level = (constant.coefficient.number if constant else 0) - a * shift * shift
        is_gaussian = call.function == "exp" and a < 0 and abs(level) < LARGEST_EXPONENT
        if is_gaussian or (call.function == "id" and power.exponent.number < 0 < a * level):
            shifted = [Product(powers=[Power(deepcopy(base))]), Product(Value(shift, True))]
            square.powers[0].base = Call("id", shifted)
            rest = (term for term in call.terms if term is not line and term is not constant)
            call.terms = [*rest, Product(Value(level, True))]
            return True
    return False


def _fix_scale(product: Product, power: Power, call: Call, outermost: list[Product]) -> bool:
    """Holds one of a sum's coefficients at ±1, if the coefficient before the sum makes it idle."""
    if call.function != "id" or not product.coefficient.fitted or len(call.terms) < 2:
        return False
    if not all(term.coefficient.fitted for term in call.terms):
        return False
    return rescale(product, power, call, constant_term(call.terms) or call.terms[0])


def _join_switches(product: Product, power: Power, call: Call, outermost: list[Product]) -> bool:
    """Joins terms that switch at one threshold into A·(1 − step(u)) + B·step(u).

    A and B are sums.
    """
    if call.function != "step" or not any(term is product for term in outermost):
        return False
    here, sides = _threshold_key(call, 1), {}
    for sign in (1, -1):
        found = ((term, k) for term in outermost for k in term.powers if k.exponent == Value(1))
        sides[sign] = [(term, k) for term, k in found if _threshold_key(k.base, sign) == here]
    terms = [term for side in sides.values() for term, _ in side]
    if len(terms) < 2 or len({*map(id, terms)}) < len(terms):
        return False
    if sides[-1] and min(call.terms, key=_reading_order_of_column).coefficient.number < 0:
        return False  # the other side's call reads better
    outermost[:] = [term for term in outermost if not any(term is each for each in terms)]
    below = Call("id", [Product(), Product(Value(-1), [Power(deepcopy(call))])])
    for side, switch in ((sides[-1], below), (sides[1], call)):
        for term, own in side:
            term.powers = [other for other in term.powers if other is not own]
        law = Power(Call("id", [term for term, _ in side]))
        if side:
            outermost.append(Product(powers=[law, Power(switch)]))
    return True


def _reading_order_of_column(term: Product) -> float:
    return min(map(_first_column, term.powers), default=math.inf)


def _threshold_key(base: int | Call, sign: int) -> list[str] | None:
    """Returns a key that steps share if their arguments times `sign` are equal, or None."""
    if isinstance(base, int) or base.function != "step":
        return None
    return sorted(f"{sign * term.coefficient.number:.10g} {term.powers}" for term in base.terms)


def _first_column(power: Power) -> int:
    if isinstance(power.base, int):
        return power.base
    return min((_first_column(p) for term in power.base.terms for p in term.powers), default=0)


def _factor_order(power: Power) -> tuple[int, int]:
    """Returns a factor's sort key: tables stand where a coefficient does, and switches last."""
    rank = 1 if isinstance(power.base, int) else 0 if power.base.function == "table" else 2
    is_switch = any(call.function == "step" for _, _, call in calls([Product(powers=[power])]))
    return rank + is_switch, _first_column(power)


def _reading_order(term: Product, is_outermost: bool) -> tuple[int, int, list[int]]:
    """Returns a term's sort key: a baseline or a 1 comes first, and a shift or a phase last."""
    leads = term.coefficient.number > 0 and (is_outermost or term.coefficient == Value(1))
    rank = 1 if term.powers else 0 if leads else 2
    count = len(tables_of(term))
    return rank, len(term.powers) - count, list(map(_first_column, term.powers[count:]))


def _lead_with_a_plus(terms: list[Product]) -> None:
    """Moves the first positive term to the front."""
    if first := next((i for i, term in enumerate(terms) if term.coefficient.number > 0), 0):
        terms.insert(0, terms.pop(first))
