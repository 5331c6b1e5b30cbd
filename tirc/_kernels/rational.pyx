"""The paper's rearranged regression for a ratio inside a function."""

from libc.math cimport INFINITY, isfinite, isnan

from . cimport functions, ols, vecmath
from .codes cimport BAD_ARGUMENT, NOT_FINITE, OK, OUTSIDE_DOMAIN
from .ols cimport BLOCK_ROWS


cdef int load_target(
    const double *y, const double *weights, Py_ssize_t n, int g, double *z
) noexcept nogil:
    cdef Py_ssize_t i
    if not isfinite(vecmath.largest_magnitude(y, n)):
        return NOT_FINITE
    for i in range(n):
        # Every g can reach 0.5, so a row without weight never leaves the domain.
        z[i] = y[i] if weights == NULL or weights[i] > 0 else 0.5
    return OK if functions.apply_inverse(g, z, n) else OUTSIDE_DOMAIN


cdef int add_rational_rows(
    Moments *moments, const double *P, Py_ssize_t p_count, const double *Q,
    const double *y, const double *weights, Py_ssize_t rows, int g,
) noexcept nogil:
    cdef Py_ssize_t j, n, start = 0, count = moments.width - 1
    cdef const double *block_weights
    cdef double *column
    cdef double *z = moments.block + count * BLOCK_ROWS
    cdef int status
    while start < rows:
        n = min(rows - start, <Py_ssize_t>BLOCK_ROWS)
        block_weights = weights + start if weights != NULL else NULL
        status = load_target(y + start, block_weights, n, g, z)
        if status != OK:
            return status
        for j in range(p_count):
            moments.columns[j] = P + j * rows + start
        for j in range(count - p_count):
            column = moments.block + (p_count + j) * BLOCK_ROWS
            vecmath.multiply_power(Q + j * rows + start, z, 1, n, column)
            moments.columns[p_count + j] = column
        moments.columns[count] = z
        status = ols.add_block(moments, n, block_weights)
        if status != OK:
            return status
        start += n
    return OK


cdef void solve_rational(
    Moments *moments, Py_ssize_t p_count, double *coef, double *intercept
) noexcept nogil:
    cdef Py_ssize_t j
    ols.solve_moments(moments, coef, intercept)
    for j in range(p_count, moments.width - 1):
        coef[j] = 0 - coef[j]  # the columns were +z·Q


cdef int fit_rational(
    const double *P, Py_ssize_t p_count, const double *Q, Py_ssize_t q_count,
    const double *y, const double *weights, Py_ssize_t rows, int g,
    double *coef, double *intercept, double *sse, void *scratch,
) noexcept nogil:
    cdef Moments moments
    cdef Py_ssize_t j
    ols.start_moments(&moments, p_count + q_count, scratch)
    cdef int status = add_rational_rows(&moments, P, p_count, Q, y, weights, rows, g)
    if status != OK:
        return status
    if moments.weight == 0:
        return BAD_ARGUMENT
    solve_rational(&moments, p_count, coef, intercept)
    for j in range(p_count):
        moments.columns[j] = P + j * rows
    for j in range(q_count):
        moments.columns[p_count + j] = Q + j * rows
    sse[0] = squared_error(&moments, p_count, coef, intercept[0], g, y, weights, rows)
    return OK


cdef double squared_error(
    Moments *moments, Py_ssize_t p_count, const double *coef, double intercept, int g,
    const double *y, const double *weights, Py_ssize_t rows,
) noexcept nogil:
    cdef Py_ssize_t n, start = 0, q_count = moments.width - 1 - p_count
    cdef double *above = moments.block
    cdef double *below = moments.root_weights
    cdef double total = 0
    while start < rows:
        n = min(rows - start, <Py_ssize_t>BLOCK_ROWS)
        vecmath.fill(intercept, n, above)
        vecmath.add_columns(moments.columns, coef, p_count, start, n, above)
        if q_count:
            vecmath.fill(1, n, below)
            vecmath.add_columns(moments.columns + p_count, coef + p_count, q_count, start, n, below)
            vecmath.divide(above, below, n, above)
        functions.apply(g, above, n)
        vecmath.shift_and_scale(above, 1, y + start, 1, n, above)
        total += ols.weighted_squares(above, weights + start if weights != NULL else NULL, n)
        start += n
    return INFINITY if isnan(total) else total
