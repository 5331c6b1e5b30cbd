"""Evaluates products of whole powers, and a function of each."""

from . cimport vecmath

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
        vecmath.apply(term.function, out, n)
        out += n
        start += n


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
