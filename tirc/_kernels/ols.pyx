"""Gathers centred normal equations a block of rows at a time, and solves them."""

from libc.float cimport DBL_MIN
from libc.math cimport fabs, isfinite, sqrt
from libc.string cimport memcpy, memset

from . cimport vecmath
from .blas cimport dot
from .codes cimport BAD_ARGUMENT, NOT_FINITE, OK
from .gram cimport gram_bytes, place_gram, solve_gram

# A spread this far below the column's mean, or a pivot this small, is rounding error.
cdef double TOLERANCE = 1e-13
# A difference that is this share of its terms still has ten digits.
cdef double RESOLVED = 1e-5


cdef size_t moments_bytes(Py_ssize_t columns) noexcept nogil:
    cdef size_t width = columns + 1
    return (
        ((width + 1) * BLOCK_ROWS + width * width + 4 * width + 8) * sizeof(double)
        + gram_bytes(columns)
    )


cdef void start_moments(Moments *moments, Py_ssize_t columns, void *memory) noexcept nogil:
    cdef Py_ssize_t width = columns + 1
    moments.width, moments.weight = width, 0
    moments.root_weights = <double *>((<size_t>memory + 63) & ~<size_t>63)  # on a cache line
    moments.block = moments.root_weights + <int>BLOCK_ROWS
    moments.unit = moments.block + width * BLOCK_ROWS
    moments.step = moments.unit + width
    moments.mean = moments.step + width
    moments.products = moments.mean + width
    moments.columns = <const double **>(moments.products + width * width)
    place_gram(&moments.system, columns, moments.products + width * (width + 1))
    vecmath.fill(DBL_MIN, width, moments.unit)
    memset(moments.mean, 0, width * (width + 1) * sizeof(double))


cdef void enlarge_unit(Moments *moments, Py_ssize_t j, double unit) noexcept nogil:
    cdef Py_ssize_t i, width = moments.width
    cdef double ratio = moments.unit[j] / unit if moments.weight > 0 else 0
    moments.unit[j] = unit
    moments.mean[j] *= ratio
    for i in range(width):
        moments.products[j * width + i] *= ratio
        moments.products[i * width + j] *= ratio


cdef int add_block(Moments *moments, Py_ssize_t rows, const double *weights) noexcept nogil:
    cdef Py_ssize_t i, j, width = moments.width
    cdef double *root_weights = moments.root_weights
    cdef double *centred
    cdef const double *x
    cdef double largest, mean, weight = rows
    if weights == NULL:
        vecmath.fill(1, rows, root_weights)
    else:
        memcpy(root_weights, weights, rows * sizeof(double))
        vecmath.square_root(root_weights, rows)
        weight = dot(root_weights, root_weights, rows)
        if not isfinite(weight):
            return BAD_ARGUMENT
    if weight == 0:
        return OK
    for j in range(width):
        x, centred = moments.columns[j], moments.block + j * BLOCK_ROWS
        if weights != NULL:
            vecmath.multiply_power(x, root_weights, 1, rows, centred)
            x = centred
        largest = vecmath.largest_magnitude(x, rows)
        mean = dot(x, root_weights, rows) / weight
        if not isfinite(mean):
            return NOT_FINITE
        if largest > moments.unit[j]:
            enlarge_unit(moments, j, largest)
        vecmath.shift_and_scale(x, mean, root_weights, 1 / moments.unit[j], rows, centred)
        moments.step[j] = mean / moments.unit[j] - moments.mean[j]
    # Chan's update: the block's own products, and those of the step between the two means.
    cdef double share = weight / (moments.weight + weight)
    for j in range(width):
        for i in range(j, width):
            moments.products[j * width + i] += (
                dot(moments.block + j * BLOCK_ROWS, moments.block + i * BLOCK_ROWS, rows)
                + moments.weight * share * moments.step[j] * moments.step[i]
            )
        moments.mean[j] += share * moments.step[j]
    moments.weight += weight
    return OK


cdef void point_at_block(
    Moments *moments, const double *A, bint is_row_major, Py_ssize_t rows, Py_ssize_t start,
    Py_ssize_t n,
) noexcept nogil:
    """A row-major matrix is turned a block at a time, which stays in the cache."""
    cdef Py_ssize_t j, columns = moments.width - 1
    if is_row_major:
        vecmath.transpose(A + start * columns, n, columns, BLOCK_ROWS, moments.block)
    for j in range(columns):
        moments.columns[j] = A + j * rows + start
        if is_row_major:
            moments.columns[j] = moments.block + j * BLOCK_ROWS


cdef int solve_moments(Moments *moments, double *coef, double *intercept) noexcept nogil:
    cdef Py_ssize_t i, j, width = moments.width, m = width - 1
    cdef GramSystem *system = &moments.system
    cdef double *scale = moments.step
    cdef double length
    for j in range(m):
        length = sqrt(moments.products[j * width + j])
        if length > TOLERANCE * fabs(moments.mean[j]) * sqrt(moments.weight):
            scale[j] = 1 / length
        else:
            scale[j] = 0
    for j in range(m):
        system.matrix[j * m + j] = 1 if scale[j] else 0
        for i in range(j + 1, m):
            system.matrix[j * m + i] = moments.products[j * width + i] * scale[j] * scale[i]
        system.rhs[j] = moments.products[j * width + m] * scale[j]
    cdef int rank = solve_gram(system, TOLERANCE)
    intercept[0] = moments.mean[m]
    for j in range(m):
        coef[j] = system.coef[j] * scale[j]
        intercept[0] -= coef[j] * moments.mean[j]
        coef[j] = coef[j] * moments.unit[m] / moments.unit[j]
    intercept[0] *= moments.unit[m]
    return rank


cdef bint read_error(const Moments *moments, double *sse) noexcept nogil:
    """After `solve_moments`. False for a close fit, whose error the normal equations lose."""
    cdef const GramSystem *system = &moments.system
    cdef Py_ssize_t j, m = moments.width - 1
    cdef const double *scale = moments.step
    cdef double left = moments.products[m * moments.width + m], root = sqrt(moments.weight)
    cdef double terms = sqrt(left) + fabs(moments.mean[m]) * root
    for j in range(m):
        left -= system.coef[j] * system.rhs[j]
        terms += fabs(system.coef[j]) * (1 + fabs(moments.mean[j]) * root * scale[j])
    sse[0] = left * moments.unit[m] * moments.unit[m]
    return left > RESOLVED * terms * terms


cdef double weighted_squares(
    double *residuals, const double *weights, Py_ssize_t rows
) noexcept nogil:
    cdef Py_ssize_t i
    if weights != NULL:
        for i in range(rows):
            residuals[i] = residuals[i] * sqrt(weights[i]) if weights[i] > 0 else 0
    return dot(residuals, residuals, rows)


cdef int solve_ols(
    const double *A, bint is_row_major, const double *y, const double *weights,
    Py_ssize_t rows, Py_ssize_t columns,
    double *coef, double *intercept, double *sse, int *rank, void *scratch,
) noexcept nogil:
    cdef Moments moments
    cdef Py_ssize_t n, start = 0
    cdef int status
    start_moments(&moments, columns, scratch)
    while start < rows:
        n = min(rows - start, <Py_ssize_t>BLOCK_ROWS)
        point_at_block(&moments, A, is_row_major, rows, start, n)
        moments.columns[columns] = y + start
        status = add_block(&moments, n, weights + start if weights != NULL else NULL)
        if status != OK:
            return status
        start += n
    if moments.weight == 0:
        return BAD_ARGUMENT
    rank[0] = solve_moments(&moments, coef, intercept)
    if read_error(&moments, sse):
        return OK
    cdef double *residuals = moments.root_weights
    sse[0], start = 0, 0
    while start < rows:
        n = min(rows - start, <Py_ssize_t>BLOCK_ROWS)
        point_at_block(&moments, A, is_row_major, rows, start, n)
        vecmath.shift_and_scale(y + start, intercept[0], NULL, -1, n, residuals)
        vecmath.add_columns(moments.columns, coef, columns, 0, n, residuals)
        sse[0] += weighted_squares(residuals, weights + start if weights != NULL else NULL, n)
        start += n
    return OK
