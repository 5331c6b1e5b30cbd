"""Interval arithmetic for powers, products and functions."""

from libc cimport math

from .codes cimport COS, EXP, LOG, SIN, SQRT, TANH


cdef inline Interval undefined() noexcept nogil:
    return Interval(math.NAN, math.NAN)


cdef Interval power_bounds(Interval x, int exponent) noexcept nogil:
    cdef double a = 1, b = 1
    cdef bint has_zero = x.low <= 0 <= x.high
    cdef int _
    for _ in range(exponent if exponent > 0 else -exponent):
        a *= x.low
        b *= x.high
    if exponent < 0:
        if has_zero:
            return undefined()
        a, b = 1 / a, 1 / b
    return Interval(0 if has_zero and exponent % 2 == 0 else min(a, b), max(a, b))


cdef Interval product_bounds(const Term *term, const Interval *box) noexcept nogil:
    cdef Interval power, total = Interval(1, 1)
    cdef double a, b, c, d
    cdef int j
    for j in range(term.count):
        power = power_bounds(box[term.factors[j].variable], term.factors[j].exponent)
        a, b = total.low * power.low, total.low * power.high
        c, d = total.high * power.low, total.high * power.high
        if not math.isfinite(a + b + c + d):
            return undefined()
        total = Interval(min(a, b, c, d), max(a, b, c, d))
    return total


cdef inline bint reaches(Interval x, double phase) noexcept nogil:
    """Whether x holds phase + 2πk for some whole k."""
    return math.ceil((x.low - phase) / (2 * math.M_PI)) <= (x.high - phase) / (2 * math.M_PI)


cdef Interval wave_bounds(int function, Interval x) noexcept nogil:
    cdef double a, b, crest = math.M_PI_2 if function == SIN else 0
    if x.high - x.low >= 2 * math.M_PI:
        return Interval(-1, 1)
    if function == SIN:
        a, b = math.sin(x.low), math.sin(x.high)
    else:
        a, b = math.cos(x.low), math.cos(x.high)
    return Interval(
        -1 if reaches(x, crest + math.M_PI) else min(a, b), 1 if reaches(x, crest) else max(a, b)
    )


cdef Interval function_bounds(int function, Interval x) noexcept nogil:
    if math.isnan(x.low):
        return x
    if function == SIN or function == COS:
        return wave_bounds(function, x)
    if function == TANH:
        return Interval(math.tanh(x.low), math.tanh(x.high))
    if function == EXP:
        return Interval(math.exp(x.low), math.exp(x.high))
    if function == LOG:
        return Interval(math.log(x.low), math.log(x.high)) if x.low > 0 else undefined()
    if function == SQRT:
        return Interval(math.sqrt(x.low), math.sqrt(x.high)) if x.low >= 0 else undefined()
    return x
