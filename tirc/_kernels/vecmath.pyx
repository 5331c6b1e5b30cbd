"""Loops over columns, compiled once for each instruction set."""

import os

from libc cimport math
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy

from .codes cimport ATAN, COS, EXP, FUNCTION_COUNT, ID, LOG, SIN, SQRT, TAN, TANH

cdef extern from "simd.h" nogil:
    # As a return type, it compiles the function once for each instruction set.
    ctypedef void cloned "TIRC_CLONED void"
    int tirc_widest_lanes()
    void *tirc_find_vector_function(const char *symbol)
    void tirc_map4(void *function, double *x, Py_ssize_t n)
    void tirc_map8(void *function, double *x, Py_ssize_t n)

ctypedef double (*ScalarFunction)(double) noexcept nogil

# Written once, on import.
cdef ScalarFunction scalar_functions[<int>FUNCTION_COUNT]
cdef void *vector_functions[<int>FUNCTION_COUNT]
cdef int lanes


cdef int allowed_lanes() except -1:
    widths = {"scalar": 1, "avx2": 4, "avx512": 8}
    name = os.environ.get("TIRC_SIMD") or "avx512"
    if name not in widths:
        raise ValueError(f"TIRC_SIMD is {name!r}; allowed: {', '.join(widths)}")
    return min(widths[name], tirc_widest_lanes())


cdef void register(int function, bytes name, ScalarFunction scalar):
    cdef bytes symbol = (b"_ZGVeN8v_" if lanes == 8 else b"_ZGVdN4v_") + name
    scalar_functions[function] = scalar
    vector_functions[function] = tirc_find_vector_function(symbol) if lanes > 1 else NULL


lanes = allowed_lanes()
register(TANH, b"tanh", math.tanh)
register(SIN, b"sin", math.sin)
register(COS, b"cos", math.cos)
register(LOG, b"log", math.log)
register(EXP, b"exp", math.exp)
register(ATAN, b"atan", math.atan)
register(TAN, b"tan", math.tan)

# How many values exp, log, sin and cos take at a time.
LANES = lanes if vector_functions[<int>EXP] != NULL else 1


cdef cloned square_root(double *x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = math.sqrt(x[i])


cdef cloned zeros_to_nan(double *x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = math.NAN if x[i] == 0 else x[i]


cdef void apply(int function, double *x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if function == ID:
        return
    if function == LOG:
        zeros_to_nan(x, n)
    if function == SQRT:
        square_root(x, n)
    elif vector_functions[function] == NULL:
        for i in range(n):
            x[i] = scalar_functions[function](x[i])
    elif lanes == 8:
        tirc_map8(vector_functions[function], x, n)
    else:
        tirc_map4(vector_functions[function], x, n)


cdef bint apply_inverse(int g, double *x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if g == SQRT:
        for i in range(n):
            x[i] = x[i] * x[i] if x[i] >= 0 else math.NAN
    elif g == TANH:
        for i in range(n):
            x[i] = math.atanh(x[i])
    elif g == ATAN:
        for i in range(n):
            x[i] = x[i] if math.fabs(x[i]) < math.M_PI_2 else math.NAN
        apply(TAN, x, n)
    elif g == TAN:
        apply(ATAN, x, n)
    elif g == EXP:
        apply(LOG, x, n)
    elif g == LOG:
        apply(EXP, x, n)
        zeros_to_nan(x, n)
    return math.isfinite(largest_magnitude(x, n))


cdef cloned product(const double *x, const double *y, Py_ssize_t n, double *out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = x[i] * y[i]


cdef cloned times_square(
    const double *base, const double *x, Py_ssize_t n, double *out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = base[i] * (x[i] * x[i])


cdef void multiply_power(
    const double *base, const double *x, int exponent, Py_ssize_t n, double *out
) noexcept nogil:
    if base == NULL:
        base = x
        exponent -= 1
    while exponent >= 2:
        times_square(base, x, n, out)
        base = out
        exponent -= 2
    if exponent:
        product(base, x, n, out)
    elif base != out:
        memcpy(out, base, n * sizeof(double))


cdef cloned quotient(const double *x, const double *y, Py_ssize_t n, double *out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = x[i] / (math.NAN if y[i] == 0 else y[i])


cdef void divide(const double *x, const double *y, Py_ssize_t n, double *out) noexcept nogil:
    if x == NULL:
        fill(1, n, out)
        x = out
    quotient(x, y, n, out)


cdef cloned shifted(
    const double *x, double shift, const double *y, double scale, Py_ssize_t n, double *out
) noexcept nogil:
    cdef Py_ssize_t i
    if y == NULL:
        for i in range(n):
            out[i] = (x[i] - shift) * scale
    else:
        for i in range(n):
            out[i] = (x[i] - shift * y[i]) * scale


cdef void shift_and_scale(
    const double *x, double shift, const double *y, double scale, Py_ssize_t n, double *out
) noexcept nogil:
    shifted(x, shift, y, scale, n, out)


cdef cloned accumulate(
    const double **columns, const double *weights, Py_ssize_t count,
    Py_ssize_t start, Py_ssize_t n, double *out,
) noexcept nogil:
    cdef Py_ssize_t i, j = 0
    cdef const double *a
    cdef const double *b
    cdef const double *c
    cdef double wa, wb, wc
    while j + 3 <= count:  # three at a time, since the stores to `out` are the bottleneck
        a, b, c = columns[j] + start, columns[j + 1] + start, columns[j + 2] + start
        wa, wb, wc = weights[j], weights[j + 1], weights[j + 2]
        for i in range(n):
            out[i] = out[i] + wa * a[i] + wb * b[i] + wc * c[i]
        j += 3
    while j < count:
        a, wa = columns[j] + start, weights[j]
        for i in range(n):
            out[i] += wa * a[i]
        j += 1


cdef void add_columns(
    const double **columns, const double *weights, Py_ssize_t count,
    Py_ssize_t start, Py_ssize_t n, double *out,
) noexcept nogil:
    accumulate(columns, weights, count, start, n, out)


cdef cloned broadcast(double value, Py_ssize_t n, double *out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = value


cdef void fill(double value, Py_ssize_t n, double *out) noexcept nogil:
    broadcast(value, n, out)


cdef cloned scan_magnitudes(const double *x, Py_ssize_t n, double *out) noexcept nogil:
    # As integers, magnitudes keep their order, NaN is the largest, and the loop vectorises.
    cdef Py_ssize_t i
    cdef int64_t bits, largest = 0
    for i in range(n):
        memcpy(&bits, x + i, sizeof(double))
        largest = max(largest, bits & INT64_MAX)
    bits = largest
    memcpy(out, &bits, sizeof(double))


cdef double largest_magnitude(const double *x, Py_ssize_t n) noexcept nogil:
    cdef double largest
    scan_magnitudes(x, n, &largest)
    return largest
