"""Solves small normal equations by Cholesky's method, with pivots where the rank is in doubt."""

from libc.string cimport memcpy

from . cimport blas

# Below this pivot, an unpivoted factorisation cannot be trusted to find the rank.
cdef double SAFE_PIVOT = 1e-3


cdef size_t gram_bytes(Py_ssize_t capacity) noexcept nogil:
    return (2 * capacity * capacity + 5 * capacity) * sizeof(double)


cdef void place_gram(GramSystem *system, Py_ssize_t capacity, void *memory) noexcept nogil:
    system.size = <int>capacity
    system.rhs = <double *>memory
    system.coef = system.rhs + capacity
    system.work = system.coef + capacity
    system.order = <blas_int *>(system.work + 2 * capacity)
    system.matrix = system.work + 3 * capacity
    system.factor = system.matrix + capacity * capacity


cdef int factorise(GramSystem *system, double tolerance) noexcept nogil:
    cdef int j, m = system.size
    cdef size_t matrix_bytes = sizeof(double) * m * m
    memcpy(system.factor, system.matrix, matrix_bytes)
    system.is_inverted = False
    cdef bint safe = blas.cholesky(system.factor, m)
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
    cdef Py_ssize_t i, j, column, m = system.size
    cdef double variance
    blas.invert_triangle(system.factor, system.size)
    system.is_inverted = True
    for j in range(m):
        variance = 0
        for i in range(j, m):
            variance += system.factor[j * m + i] * system.factor[j * m + i]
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
