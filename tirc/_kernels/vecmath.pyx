"""Loops over columns, compiled once for each instruction set."""

from libc cimport math
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy

from .codes cimport ADD, DIVIDE, MAXIMUM, MINIMUM, MULTIPLY, SUBTRACT

cdef extern from "simd.h" nogil:
    """
    typedef const double *Column;
    TIRC_CLONES(roots_in_place, (double *x, Py_ssize_t n), x, n)
    TIRC_CLONES(replace_zeros, (double *x, Py_ssize_t n), x, n)
    TIRC_CLONES(pairwise, (int op, Column x, Column y, Py_ssize_t n, double *out), op, x, y, n, out)
    TIRC_CLONES(times_square, (Column base, Column x, Py_ssize_t n, double *out), base, x, n, out)
    TIRC_CLONES(quotient, (Column x, Column y, Py_ssize_t n, double *out), x, y, n, out)
    TIRC_CLONES(shifted, (Column x, double shift, Column y, double scale, Py_ssize_t n,
                          double *out), x, shift, y, scale, n, out)
    TIRC_CLONES(accumulate, (Column *columns, Column weights, Py_ssize_t count, Py_ssize_t start,
                             Py_ssize_t n, double *out), columns, weights, count, start, n, out)
    TIRC_CLONES(turn, (Column c, Column s, Py_ssize_t n, double *x, double *y), c, s, n, x, y)
    TIRC_CLONES(broadcast, (double value, Py_ssize_t n, double *out), value, n, out)
    TIRC_CLONES(scan_magnitudes, (Column x, Py_ssize_t n, double *out), x, n, out)
    """
    # As a return type, it compiles the function once for each instruction set. Such a function
    # needs a line above, and so its name in C. `widest(function, *arguments)` calls it.
    ctypedef void cloned "TIRC_CLONED void"
    void widest "tirc_widest"(...)
    void tirc_eight_products(const double **columns, Py_ssize_t n, double *out)


cdef cloned roots_in_place "roots_in_place"(double *x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = math.sqrt(x[i])


cdef void square_root(double *x, Py_ssize_t n) noexcept nogil:
    widest(roots_in_place, x, n)


cdef cloned replace_zeros "replace_zeros"(double *x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = math.NAN if x[i] == 0 else x[i]


cdef void zeros_to_nan(double *x, Py_ssize_t n) noexcept nogil:
    widest(replace_zeros, x, n)


cdef cloned pairwise "pairwise"(
    int operation, const double *x, const double *y, Py_ssize_t n, double *out
) noexcept nogil:
    cdef Py_ssize_t i
    if operation == ADD:
        for i in range(n):
            out[i] = x[i] + y[i]
    elif operation == SUBTRACT:
        for i in range(n):
            out[i] = x[i] - y[i]
    elif operation == MULTIPLY:
        for i in range(n):
            out[i] = x[i] * y[i]
    elif operation == DIVIDE:
        for i in range(n):
            out[i] = x[i] / y[i]
    elif operation == MINIMUM:
        for i in range(n):
            out[i] = x[i] if x[i] <= y[i] or x[i] != x[i] else y[i]
    elif operation == MAXIMUM:
        for i in range(n):
            out[i] = x[i] if x[i] >= y[i] or x[i] != x[i] else y[i]
    else:
        for i in range(n):
            out[i] = 1 if y[i] == 0 else x[i] / y[i]


cdef void arithmetic(
    int operation, const double *x, const double *y, Py_ssize_t n, double *out
) noexcept nogil:
    widest(pairwise, operation, x, y, n, out)


cdef cloned times_square "times_square"(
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
        widest(times_square, base, x, n, out)
        base = out
        exponent -= 2
    if exponent:
        widest(pairwise, MULTIPLY, base, x, n, out)
    elif base != out:
        memcpy(out, base, n * sizeof(double))


cdef cloned quotient "quotient"(
    const double *x, const double *y, Py_ssize_t n, double *out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = x[i] / (math.NAN if y[i] == 0 else y[i])


cdef void divide(const double *x, const double *y, Py_ssize_t n, double *out) noexcept nogil:
    if x == NULL:
        fill(1, n, out)
        x = out
    widest(quotient, x, y, n, out)


cdef cloned shifted "shifted"(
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
    widest(shifted, x, shift, y, scale, n, out)


cdef cloned accumulate "accumulate"(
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
    widest(accumulate, columns, weights, count, start, n, out)


cdef void add_inner_products(
    const double **columns, int count, int known, Py_ssize_t n, double *out
) noexcept nogil:
    cdef const double *chosen[6]
    cdef double products[8]
    cdef int i, j, k, row, column
    for i in range(0, count, 2):
        for j in range(max(i, known), count, 4):
            for k in range(6):
                chosen[k] = columns[min(i + k if k < 2 else j + k - 2, count - 1)]
            widest(tirc_eight_products, chosen, n, products)
            for k in range(8):
                row, column = i + k // 4, j + k % 4
                if row <= column < count:
                    out[row * count + column] += products[k]


cdef cloned turn "turn"(
    const double *cosines, const double *sines, Py_ssize_t n, double *x, double *y
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        x[i], y[i] = x[i] * cosines[i] - y[i] * sines[i], x[i] * sines[i] + y[i] * cosines[i]


cdef void rotate(
    const double *cosines, const double *sines, Py_ssize_t n, double *x, double *y
) noexcept nogil:
    widest(turn, cosines, sines, n, x, y)


cdef void transpose(
    const double *rows, Py_ssize_t n, Py_ssize_t columns, Py_ssize_t stride, double *out
) noexcept nogil:
    cdef Py_ssize_t i, j, start = 0
    while start + 8 <= n:  # a cache line of each column at a time
        for j in range(columns):
            for i in range(8):
                out[j * stride + start + i] = rows[(start + i) * columns + j]
        start += 8
    for i in range(start, n):
        for j in range(columns):
            out[j * stride + i] = rows[i * columns + j]


cdef cloned broadcast "broadcast"(double value, Py_ssize_t n, double *out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = value


cdef void fill(double value, Py_ssize_t n, double *out) noexcept nogil:
    widest(broadcast, value, n, out)


cdef cloned scan_magnitudes "scan_magnitudes"(
    const double *x, Py_ssize_t n, double *out
) noexcept nogil:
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
    widest(scan_magnitudes, x, n, &largest)
    return largest
