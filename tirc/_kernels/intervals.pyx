"""Bounds of products and powers."""

from libc cimport math


cdef inline double times(double x, double y) noexcept nogil:
    """An infinite end stands for ever larger numbers, whose product with zero is zero."""
    return 0 if x == 0 or y == 0 else x * y


cdef Interval multiply(Interval x, Interval y) noexcept nogil:
    if is_undefined(x) or is_undefined(y):
        return undefined()
    cdef double a = times(x.low, y.low), b = times(x.low, y.high)
    cdef double c = times(x.high, y.low), d = times(x.high, y.high)
    return Interval(min(a, b, c, d), max(a, b, c, d))


cdef inline bint holds_zero(Interval x) noexcept nogil:
    return x.low <= 0 <= x.high


cdef Interval computed_product(Interval x, Interval y) noexcept nogil:
    if (holds_zero(x) and not is_finite(y)) or (holds_zero(y) and not is_finite(x)):
        return undefined()
    return multiply(x, y)


cdef Interval computed_sum(Interval x, Interval y) noexcept nogil:
    return undefined() if math.isnan(x.low + y.high) or math.isnan(x.high + y.low) else add(x, y)


cdef Interval computed_quotient(Interval x, Interval y) noexcept nogil:
    if is_undefined(x) or is_undefined(y) or holds_zero(y) or not (is_finite(x) or is_finite(y)):
        return undefined()
    cdef double a = x.low / y.low, b = x.low / y.high, c = x.high / y.low, d = x.high / y.high
    return Interval(min(a, b, c, d), max(a, b, c, d))


cdef inline double raised(double x, double share) noexcept nogil:
    cdef double moved = x * (1 + share if x > 0 else 1 - share)
    return 1 if x <= 1 < moved else -1 if x <= -1 < moved else moved


cdef Interval with_slack(Interval x, double share) noexcept nogil:
    return Interval(-raised(-x.low, share), raised(x.high, share))


cdef Interval reciprocal(Interval x) noexcept nogil:
    if x.low < 0 < x.high or x.low == 0 == x.high:
        return undefined()
    return Interval(
        1 / x.high if x.high else -math.INFINITY, 1 / x.low if x.low else math.INFINITY
    )


cdef Interval whole_power(Interval x, int exponent) noexcept nogil:
    cdef double a = 1, b = 1
    cdef int _
    if is_undefined(x):
        return undefined()
    for _ in range(exponent if exponent > 0 else -exponent):
        a *= x.low
        b *= x.high
    cdef bint touches_zero = x.low <= 0 <= x.high and exponent % 2 == 0 and exponent != 0
    x = Interval(0 if touches_zero else min(a, b), max(a, b))
    return reciprocal(x) if exponent < 0 else x


cdef Interval power(Interval x, Interval exponent) noexcept nogil:
    if exponent.low == exponent.high == math.rint(exponent.low) and -100 <= exponent.low <= 100:
        return whole_power(x, <int>exponent.low)
    if not x.low >= 0 or is_undefined(x) or is_undefined(exponent):
        return undefined()
    cdef double a = math.pow(x.low, exponent.low), b = math.pow(x.high, exponent.low)
    cdef double c = a, d = b
    if exponent.high != exponent.low:
        c, d = math.pow(x.low, exponent.high), math.pow(x.high, exponent.high)
    return Interval(min(a, b, c, d), max(a, b, c, d))
