"""Evaluates products of whole powers, and a function of each."""

from . cimport functions as elementary
from . cimport intervals, vecmath
from .codes cimport LOG

cdef enum:
    BLOCK = 1024  # rows; every pass over a block stays in the first-level cache


cdef void evaluate_term(
    const Term *term, const double *X, Py_ssize_t rows, double *out
) noexcept nogil:
    cdef double divisor[<int>BLOCK]
    cdef const double *above
    cdef const double *below
    cdef const double *x
    cdef Py_ssize_t n, start = 0
    cdef int j, exponent
    while start < rows:
        n = min(rows - start, <Py_ssize_t>BLOCK)
        above = below = NULL
        for j in range(term.count):
            x = X + term.factors[j].variable * rows + start
            exponent = term.factors[j].exponent
            if exponent > 0:
                vecmath.multiply_power(above, x, exponent, n, out)
                above = out
            else:
                vecmath.multiply_power(below, x, -exponent, n, divisor)
                below = divisor
        if below != NULL:
            vecmath.divide(above, below, n, out)
        elif above == NULL:
            vecmath.fill(1, n, out)
        if term.function == LOG:
            vecmath.zeros_to_nan(out, n)
        elementary.apply(term.function, out, n)
        out += n
        start += n


cdef Interval power_bounds(Interval x, int exponent, double gap) noexcept nogil:
    if gap == 0:
        return intervals.whole_power(x, exponent)
    cdef Interval left = intervals.whole_power(Interval(x.low, -gap), exponent)
    cdef Interval right = intervals.whole_power(Interval(gap, x.high), exponent)
    return Interval(min(left.low, right.low), max(left.high, right.high))


cdef Interval product_bounds(
    const Term *term, const Interval *box, const double *gaps
) noexcept nogil:
    cdef Interval total = Interval(1, 1)
    cdef int j, variable
    for j in range(term.count):
        variable = term.factors[j].variable
        total = intervals.multiply(total, power_bounds(
            box[variable], term.factors[j].exponent, gaps[variable] if gaps != NULL else 0
        ))
        if not intervals.is_finite(total):
            return intervals.undefined()
    return total


cdef size_t evaluate_terms_scratch(Py_ssize_t features) noexcept nogil:
    return (features + 1) * sizeof(Factor)


cdef void evaluate_terms(
    const double *X, Py_ssize_t rows, Py_ssize_t features,
    const int *exponents, const int *functions, Py_ssize_t count, double *out, void *scratch,
) noexcept nogil:
    cdef Term term
    cdef Py_ssize_t j
    cdef int variable
    term.factors = <Factor *>scratch
    for j in range(count):
        term.function, term.count = functions[j], 0
        for variable in range(features):
            if exponents[j * features + variable]:
                term.factors[term.count] = Factor(variable, exponents[j * features + variable])
                term.count += 1
        evaluate_term(&term, X, rows, out + j * rows)
