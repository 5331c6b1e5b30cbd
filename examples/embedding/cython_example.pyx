"""Scores candidate terms, from Cython and without the GIL."""

from libc.stdlib cimport free, malloc

from tirc.cython_kernels cimport ID, OK, evaluate_terms, fit_scratch, solve_ols, terms_scratch


def monomial_error(const double[::1, :] X, const double[::1] y, const int[::1] exponents):
    """The squared error of the best fit y ≈ a + b · Π x^exponent."""
    cdef Py_ssize_t rows = X.shape[0], features = X.shape[1]
    if y.shape[0] != rows or exponents.shape[0] != features:
        raise ValueError("the shapes do not match")
    cdef int status, rank, function = ID
    cdef double slope, intercept, sse
    cdef double *column = <double *>malloc(rows * sizeof(double))
    cdef void *scratch = malloc(max(terms_scratch(features), fit_scratch(1)))
    cdef const double *data = &X[0, 0]
    cdef const double *target = &y[0]
    cdef const int *powers = &exponents[0]
    with nogil:
        status = evaluate_terms(data, rows, features, powers, &function, 1, column, scratch)
        if status == OK:
            status = solve_ols(
                column, rows, 1, target, NULL, &slope, &intercept, &sse, &rank, scratch
            )
    free(column)
    free(scratch)
    if status != OK:
        raise ValueError(f"tirc returned status {status}")
    return sse
