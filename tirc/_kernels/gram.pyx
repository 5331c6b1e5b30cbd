"""Solves small normal equations by Cholesky's method, with pivots where the rank is in doubt."""

from libc.math cimport sqrt
from libc.string cimport memcpy

from . cimport blas

# Below this pivot, an unpivoted factorisation cannot be trusted to find the rank.
cdef double SAFE_PIVOT = 1e-3

cdef enum:
    SMALL = 32  # up to this size, plain loops take less time than LAPACK's calls for each column


cdef size_t gram_bytes(Py_ssize_t capacity) noexcept nogil:
    return (2 * capacity * capacity + 6 * capacity) * sizeof(double)


cdef void place_gram(GramSystem *system, Py_ssize_t capacity, void *memory) noexcept nogil:
    system.size = <int>capacity
    system.rhs = <double *>memory
    system.coef = system.rhs + capacity
    system.work = system.coef + capacity
    system.order = <blas_int *>(system.work + 3 * capacity)
    system.matrix = system.work + 4 * capacity
    system.factor = system.matrix + capacity * capacity


cdef bint small_cholesky(double *matrix, Py_ssize_t m) noexcept nogil:
    cdef Py_ssize_t i, j, k
    cdef double a, b, c, d
    cdef double *column
    cdef const double *x
    for j in range(m):
        column, k = matrix + j * m, 0
        while k + 4 <= j:  # four at a time, since the stores are the bottleneck
            x = matrix + k * m
            a, b, c, d = x[j], x[m + j], x[2 * m + j], x[3 * m + j]
            for i in range(j, m):
                column[i] -= a * x[i] + b * x[m + i] + c * x[2 * m + i] + d * x[3 * m + i]
            k += 4
        for k in range(k, j):
            x = matrix + k * m
            a = x[j]
            for i in range(j, m):
                column[i] -= a * x[i]
        if not column[j] > 0:
            return False
        a = 1 / sqrt(column[j])
        for i in range(j, m):
            column[i] *= a
    return True


cdef int factorise(GramSystem *system, double tolerance) noexcept nogil:
    cdef int j, m = system.size
    cdef size_t matrix_bytes = sizeof(double) * m * m
    memcpy(system.factor, system.matrix, matrix_bytes)
    cdef double *factor = system.factor
    cdef bint safe = small_cholesky(factor, m) if m <= SMALL else blas.cholesky(factor, m)
    for j in range(m):
        system.order[j] = j
        safe &= system.factor[j * (m + 1)] > SAFE_PIVOT
    if safe:
        return m
    memcpy(system.factor, system.matrix, matrix_bytes)
    return blas.pivoted_cholesky(system.factor, m, tolerance, system.order, system.work)


cdef int solve_gram(GramSystem *system, double tolerance) noexcept nogil:
    cdef Py_ssize_t i, j, m = system.size
    if m == 0:
        return 0
    cdef int rank = factorise(system, tolerance)
    cdef const double *lower = system.factor
    cdef double *x = system.work
    cdef double *reciprocal = system.work + m
    cdef double total
    # At these sizes, substitution costs less than the calls to dtrsv would.
    for i in range(rank):
        reciprocal[i] = 1 / lower[i * m + i]
        total = system.rhs[system.order[i]]
        for j in range(i):
            total -= lower[j * m + i] * x[j]
        x[i] = total * reciprocal[i]
    for i in range(rank - 1, -1, -1):
        total = x[i]
        for j in range(rank - 1, i, -1):
            total -= lower[i * m + j] * x[j]
        x[i] = total * reciprocal[i]
    for i in range(m):
        system.coef[system.order[i]] = x[i] if i < rank else 0
    return rank


cdef const double *removal_costs(GramSystem *system) noexcept nogil:
    cdef Py_ssize_t i, j, k, column, m = system.size
    cdef const double *lower = system.factor
    cdef double *x = system.work + m  # a column of the factor's inverse
    cdef double *reciprocal = system.work + 2 * m
    cdef double head, variance
    for j in range(m):
        reciprocal[j] = 1 / lower[j * m + j]
    for j in range(m):
        variance, x[j] = 0, 1
        for i in range(j + 1, m):
            x[i] = 0
        for k in range(j, m):
            head = x[k] * reciprocal[k]
            variance += head * head
            for i in range(k + 1, m):
                x[i] -= head * lower[k * m + i]
        column = system.order[j]
        system.work[column] = system.coef[column] * system.coef[column] / variance
    return system.work


cdef double inverse_form(GramSystem *system, const double *x) noexcept nogil:
    cdef Py_ssize_t i, j, m = system.size
    cdef double left, total = 0
    for i in range(m):
        left = x[system.order[i]]
        for j in range(i):
            left -= system.factor[j * m + i] * system.work[j]
        system.work[i] = left / system.factor[i * m + i]
        total += system.work[i] * system.work[i]
    return total
