"""Adds up the normal equations of a program with a constant for each label."""

from .blas cimport dot
from .codes cimport CONSTANT, LOOKUP
from .program cimport Step, has_gradient, looked_up


cdef inline int place_on(
    const Evaluator *evaluator, const int *places, int lookup, Py_ssize_t row
) noexcept nogil:
    """Of the constant that this step takes on this row, or −1."""
    cdef const Step *steps = evaluator.program.steps
    cdef int taken = looked_up(steps + lookup, evaluator.values[steps[lookup].a][row])
    return places[steps[taken].a] if taken >= 0 and steps[taken].operation == CONSTANT else -1


cdef inline void add_pair(double *out, int width, int p, int q, double product) noexcept nogil:
    """Of two different parts, which count twice if they are parts of one column."""
    if p >= 0 and q >= 0:
        out[min(p, q) * width + max(p, q)] += product * (1 + (p == q))


cdef void add_sparse_products(
    const Evaluator *evaluator, const double **columns, const int *places, Py_ssize_t n, double *out
) noexcept nogil:
    cdef const Step *steps = evaluator.program.steps
    cdef int i, j, p, q, last = evaluator.program.constants, width = last + 1
    cdef const double *slopes
    cdef Py_ssize_t row
    for i in range(width):
        for j in range(i, width if i == last or has_gradient(evaluator, i) else 0):
            if j == last or has_gradient(evaluator, j):
                p, q = min(places[i], places[j]), max(places[i], places[j])
                out[p * width + q] += dot(columns[p], columns[q], n)
    for i in range(evaluator.program.count):
        if steps[i].operation != LOOKUP:
            continue
        slopes = evaluator.adjoints[i]
        for j in range(width):
            q = places[j]
            for row in range(n if j == last or has_gradient(evaluator, j) else 0):
                p = place_on(evaluator, places, i, row)
                add_pair(out, width, p, q, slopes[row] * columns[q][row])
        for j in range(i + 1):
            for row in range(n if steps[j].operation == LOOKUP else 0):
                add_pair(
                    out, width, place_on(evaluator, places, i, row),
                    place_on(evaluator, places, j, row),
                    slopes[row] * evaluator.adjoints[j][row] / (1 + (i == j)),
                )
