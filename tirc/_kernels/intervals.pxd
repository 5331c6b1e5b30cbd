# Interval arithmetic. NaN bounds mean "undefined somewhere". Ends are rounded to the nearest
# double and not outwards, so a bound holds up to rounding.

from libc.math cimport NAN, isfinite, isnan

cdef struct Interval:
    double low
    double high

cdef Interval multiply(Interval x, Interval y) noexcept nogil

# 1/x. Where x ends at zero, one side is infinite.
cdef Interval reciprocal(Interval x) noexcept nogil

cdef Interval whole_power(Interval x, int exponent) noexcept nogil

# Undefined if x may be negative, unless the exponent is one whole number.
cdef Interval power(Interval x, Interval exponent) noexcept nogil


cdef inline Interval undefined() noexcept nogil:
    return Interval(NAN, NAN)


cdef inline Interval point(double x) noexcept nogil:
    return Interval(x, x)


cdef inline bint is_undefined(Interval x) noexcept nogil:
    return isnan(x.low) or isnan(x.high)


cdef inline bint is_finite(Interval x) noexcept nogil:
    return isfinite(x.low) and isfinite(x.high)


cdef inline Interval add(Interval x, Interval y) noexcept nogil:
    return Interval(x.low + y.low, x.high + y.high)


cdef inline Interval negate(Interval x) noexcept nogil:
    return Interval(-x.high, -x.low)
