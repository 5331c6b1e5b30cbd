# All that the kernels know of the elementary functions: values, inverses, slopes and bounds.

from .intervals cimport Interval

# x = function(x)
cdef void apply(int function, double *x, Py_ssize_t n) noexcept nogil

# out = function(x). They must not overlap.
cdef void map_to(int function, const double *x, Py_ssize_t n, double *out) noexcept nogil

# out = x to the power y, by the rules of C's pow. It must overlap neither.
cdef void raise_to(const double *x, const double *y, Py_ssize_t n, double *out) noexcept nogil

# x = g⁻¹(x). False if a value is outside the range of g, or its inverse is not finite.
cdef bint apply_inverse(int g, double *x, Py_ssize_t n) noexcept nogil

# out = function′(x), given value = function(x).
cdef void slope(
    int function, const double *x, const double *value, Py_ssize_t n, double *out
) noexcept nogil

cdef Interval function_bounds(int function, Interval x) noexcept nogil
cdef Interval slope_bounds(int function, Interval x) noexcept nogil
