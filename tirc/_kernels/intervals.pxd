# Bounds of a term over a box, by interval arithmetic. NaN bounds mean "undefined somewhere".

from .terms cimport Term

cdef struct Interval:
    double low
    double high

# Of the product inside the term's function. `box` has one interval per variable.
cdef Interval product_bounds(const Term *term, const Interval *box) noexcept nogil

cdef Interval function_bounds(int function, Interval x) noexcept nogil
