# The inner products of a Jacobian with LOOKUP steps. A row has a derivative by one constant of
# each, so the work is linear in the rows, whatever the number of labels.

from .program cimport Evaluator

# After `differentiate`. `columns` has the dense part of each constant's, in its place among
# `places`, and then the residuals. `out` is row-major, and gets the upper triangle.
cdef void add_sparse_products(
    const Evaluator *evaluator, const double **columns, const int *places, Py_ssize_t n, double *out
) noexcept nogil
