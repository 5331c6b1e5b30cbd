"""The regression counts each row's error times its denominator; this divides by that again."""

from libc.math cimport fabs, sqrt

from .._kernels.blas cimport dot
from .._kernels.gram cimport GramSystem, place_gram, solve_gram
from .sums cimport evaluate_sum

cdef enum:
    ROWS = 512  # the sample is shuffled, so its first rows stand for all
    WIDTH = MOST_REWEIGHTED_TERMS + 2  # with the intercept and the target
    ROUNDS = 3

# Of the denominator's mean. It shrinks in each round, as the fit comes to be trusted near zero.
cdef double FIRST_FLOOR = 0.05, SHRINKAGE = 0.05


cdef int load_columns(
    const Data *data, bint intercept, const Sum *above, const Sum *below, double floor,
    Py_ssize_t n, double *columns,
) noexcept nogil:
    """The regressors, whose count it returns, and after them the target."""
    cdef const double *root_weights = data.root_weights
    cdef double scales[<int>ROWS]
    cdef double *out = columns
    cdef Py_ssize_t i
    cdef int j
    evaluate_sum(below, root_weights, 0, n, scales)
    for i in range(n):
        scales[i] = root_weights[i] / (fabs(scales[i]) + floor * root_weights[i])
    for j in range(above.count + intercept):
        for i in range(n):
            out[i] = scales[i] * (above.columns[j][i] if j < above.count else root_weights[i])
        out += n
    for i in range(n):
        scales[i] *= data.y[i] / data.spread
    for j in range(below.count):
        for i in range(n):
            out[i] = -scales[i] * below.columns[j][i]
        out += n
    for i in range(n):
        out[i] = scales[i] * root_weights[i] * below.constant
    return above.count + intercept + below.count


cdef void solve(GramSystem *system, const double *columns, int m, Py_ssize_t n) noexcept nogil:
    cdef double lengths[<int>WIDTH]
    cdef int i, j
    system.size = m
    for j in range(m):
        lengths[j] = sqrt(dot(columns + j * n, columns + j * n, n)) + 1e-300
    for j in range(m):
        system.matrix[j * m + j] = 1
        for i in range(j + 1, m):
            system.matrix[j * m + i] = (
                dot(columns + j * n, columns + i * n, n) / lengths[j] / lengths[i]
            )
        system.rhs[j] = dot(columns + j * n, columns + m * n, n) / lengths[j]
    solve_gram(system, 1e-14)
    for j in range(m):
        system.coef[j] /= lengths[j]


cdef void reweight(const Data *data, bint intercept, Sum *above, Sum *below) noexcept nogil:
    cdef double columns[<int>WIDTH * <int>ROWS]
    cdef double memory[2 * <int>WIDTH * (<int>WIDTH + 3)]  # as `gram_bytes` counts
    cdef GramSystem system
    cdef Py_ssize_t n = min(data.rows, <Py_ssize_t>ROWS)
    cdef double floor = FIRST_FLOOR
    cdef int _, j
    place_gram(&system, WIDTH, memory)
    for _ in range(ROUNDS):
        solve(&system, columns, load_columns(data, intercept, above, below, floor, n, columns), n)
        for j in range(above.count):
            above.weights[j] = system.coef[j] * data.spread
        if intercept:
            above.constant = system.coef[above.count] * data.spread
        for j in range(below.count):
            below.weights[j] = system.coef[above.count + intercept + j]
        floor *= SHRINKAGE
