# Interval arithmetic. NaN bounds mean "undefined somewhere". IEEE's arithmetic is monotone,
# so ends that are rounded as the evaluator rounds bound what it computes.

from libc.math cimport NAN, isfinite, isnan

cdef struct Interval:
    double low
    double high

cdef Interval multiply(Interval x, Interval y) noexcept nogil

# Of the values that the evaluator computes: undefined where they may be 0·∞, ∞ − ∞, ∞/∞ or x/0.
cdef Interval computed_product(Interval x, Interval y) noexcept nogil
cdef Interval computed_sum(Interval x, Interval y) noexcept nogil
cdef Interval computed_quotient(Interval x, Interval y) noexcept nogil

# Wider by this share, for a function that is not correctly rounded. No end crosses 0 or ±1.
cdef Interval with_slack(Interval x, double share) noexcept nogil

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
