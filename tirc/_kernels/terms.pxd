# A term is function(Π x[variable]^exponent). X is column-major.

from .intervals cimport Interval

cdef struct Factor:
    int variable
    int exponent

cdef struct Term:
    int function
    int count
    Factor *factors

cdef void evaluate_term(
    const Term *term, const double *X, Py_ssize_t rows, double *out
) noexcept nogil

# Of the product inside the term's function. `box` has one interval per variable. Unless
# `gaps` is NULL, each variable keeps that far from zero.
cdef Interval product_bounds(
    const Term *term, const Interval *box, const double *gaps
) noexcept nogil

cdef size_t evaluate_terms_scratch(Py_ssize_t features) noexcept nogil

# `exponents` has one row of `features` values per term; `out` has one column per term.
cdef void evaluate_terms(
    const double *X, Py_ssize_t rows, Py_ssize_t features,
    const int *exponents, const int *functions, Py_ssize_t count, double *out, void *scratch,
) noexcept nogil
