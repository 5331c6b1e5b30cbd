"""Prices a structure from one table, for the engine and for Python."""

import numpy as np

from .._kernels.functions import CODES

from libc.math cimport M_LN2, NAN, fabs, log
from libc.stdlib cimport free, malloc

from .._kernels.codes cimport FUNCTION_COUNT, ID, LOG, SQRT, STEP
from .compound cimport FACTOR, NO_PART, PRODUCT, VARIABLE, is_defined, is_homogeneous, is_whole

# A term, a variable and each unit of a whole exponent cost a bit. The rest follow how often
# scientists write each thing.
PRICES = {
    "exp": 2, "log": 2.5, "sin": 3, "cos": 3, "tanh": 3.5, "min": 5, "max": 5, "step": 6,
    "defined function": 2,  # which the user expects
    "other function": 6,
    "nesting": 1.5,  # a function within a function
    "divisor": 1.5,  # a sum below the line
    "root": 2,  # also the square of a sum or of a function
    "free power": 1.5,
    "odd power": 4,  # any other power of a function
}

cdef double FUNCTION_NATS[<int>FUNCTION_COUNT + 1]
FUNCTION_NATS[<int>FUNCTION_COUNT] = PRICES["defined function"]
for name, code in CODES.items():
    FUNCTION_NATS[code] = PRICES.get(name, PRICES["other function"])
cdef double NESTING = PRICES["nesting"], DIVISOR = PRICES["divisor"], ROOT = PRICES["root"]
cdef double FREE_POWER = PRICES["free power"], ODD_POWER = PRICES["odd power"]
cdef double LEAST_POWER = 0.1  # a smaller one is a logarithm or a step at zero, in disguise

cdef struct Reading:
    const Part *parts
    int count
    char *is_unit_bound
    Price price


cdef double function_nats(int function) noexcept nogil:
    return FUNCTION_NATS[min(function, <int>FUNCTION_COUNT)]


cdef double order_nats(int count) noexcept nogil:
    """Terms and factors may come in any order."""
    cdef double orders = 1
    cdef int i
    for i in range(2, count + 1):
        orders = min(orders * i, 1e300)
    return -log(orders) if count > 1 else 0


cdef inline double sum_nats(int terms) noexcept nogil:
    return M_LN2 * (terms - 1) + order_nats(terms) if terms else 0


cdef double power_nats(const Part *part) noexcept nogil:
    cdef double size = fabs(part.value)
    if part.kind == FACTOR and part.value == 1 and not part.fitted:
        return 0
    if part.kind == FACTOR and part.which != ID:
        return ROOT if part.value == 2 and not part.fitted else ODD_POWER + size
    if part.fitted:
        return (
            (M_LN2 if part.kind == VARIABLE else DIVISOR) + FREE_POWER + log(max(size, 1.0))
            + max((LEAST_POWER / max(size, 0.01)) ** 2 - 1, 0.0)
        )
    if part.kind == FACTOR:
        return DIVISOR if size == 1 else ROOT if size == 0.5 or size == 2 else ROOT + size
    if is_whole(part):
        return M_LN2 * (1 + size + (part.value < 0))
    return ROOT + M_LN2 * (1 + 2 * size + (part.value < 0))


cdef double read_sum(Reading *reading, int factor, int depth, bint is_lone) noexcept nogil:
    """Prices a factor's sum, and returns the power of the columns' unit that the factor has.

    A function needs a pure number. A plain sum takes the unit of its first held term, and so does
    the logarithm that is a whole term, whose change of unit only moves the intercept.
    """
    cdef int i, terms = 0, function = reading.parts[factor].which
    cdef bint has_unit = not (
        is_homogeneous(function) or function == STEP or (function == LOG and is_lone)
    )
    cdef double degree, unit = 0
    cdef int before
    for i in range(factor + 1, reading.count):
        if reading.parts[i].parent != factor:
            continue
        before = reading.price.occurrences
        degree = read_product(reading, i, depth)
        terms += reading.price.occurrences > before
        if reading.parts[i].fitted:
            reading.price.constants += 1
        elif not has_unit:
            unit, has_unit = degree, True
        elif degree != unit and not is_defined(function):
            reading.price.unit_bound += 1
            if reading.is_unit_bound != NULL:
                reading.is_unit_bound[i] = True
    reading.price.nats += sum_nats(terms)
    return unit if is_homogeneous(function) else 0


cdef double read_product(Reading *reading, int product, int depth) noexcept nogil:
    """Prices its powers, and returns the power of the columns' unit that it has."""
    cdef const Part *part
    cdef int i, variables = 0, factors = 0
    cdef double own, degree = 0
    cdef bint is_call
    for i in range(product + 1, reading.count):
        factors += reading.parts[i].parent == product
    for i in range(product + 1, reading.count):
        part, own = reading.parts + i, 1
        if part.parent != product:
            continue
        reading.price.nats += power_nats(part)
        reading.price.constants += part.fitted
        if part.kind == VARIABLE:
            variables += 1
        else:
            is_call = part.which != ID
            reading.price.calls += is_call
            reading.price.nats += function_nats(part.which) + NESTING * depth if is_call else 0
            own = read_sum(
                reading, i, depth + is_call, product == 0 and factors == 1 and part.value == 1
            )
        degree += own * (NAN if part.fitted else part.value) if own else 0
    reading.price.occurrences += variables
    reading.price.nats += order_nats(variables)
    return degree


cdef Price term_price(const Part *parts, int count, char *is_unit_bound) noexcept nogil:
    cdef Reading reading = Reading(parts, count, is_unit_bound, Price(0, 0, 0, 0, 0))
    read_product(&reading, 0, 0)
    return reading.price


cdef double frame_nats(int g, int p_count, int q_count, int calls) noexcept nogil:
    cdef double nats = M_LN2 + sum_nats(p_count) + (DIVISOR + sum_nats(q_count) if q_count else 0)
    return nats + (0 if g == ID else ROOT if g == SQRT else FUNCTION_NATS[g] + NESTING * calls)


cdef double naming_nats(int features, int used, int occurrences) noexcept nogil:
    cdef double choices = 1
    cdef int i
    for i in range(used):
        choices = min(choices * (features - i) / (i + 1), 1e300)
    return occurrences * log(used) + log(choices)


def price(terms, int features):
    """The nats of a sum, and for each of its terms the numbers of the unit-bound parts.

    A term is a list of (kind, parent, which, fitted, value), as in `compound.pxd`, less its root.
    """
    cdef Part *parts
    cdef Price own
    cdef char[::1] flags
    cdef double nats = 0
    cdef int i, occurrences = 0
    used, unit_bound = set(), []
    for term in terms:
        flags = np.zeros(len(term) + 1, np.int8)
        parts = <Part *>malloc((len(term) + 1) * sizeof(Part))
        if parts == NULL:
            raise MemoryError()
        try:
            parts[0] = Part(PRODUCT, NO_PART, 0, False, 1)
            for i, (kind, parent, which, fitted, value) in enumerate(term, 1):
                if which < 0:
                    raise ValueError(f"part {i} has an unknown function")
                parts[i] = Part(kind, parent, which, fitted, value)
                used.update([which] * (kind == VARIABLE))
            own = term_price(parts, len(term) + 1, &flags[0])
        finally:
            free(parts)
        nats, occurrences = nats + own.nats, occurrences + own.occurrences
        unit_bound.append([i for i in range(len(flags)) if flags[i]])
    if used:
        nats += frame_nats(ID, len(terms), 0, 0) + naming_nats(features, len(used), occurrences)
    return nats, unit_bound
