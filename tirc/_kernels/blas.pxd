# SciPy's BLAS and LAPACK, without their Fortran conventions.
# Square matrices are column-major and packed; only the lower triangle counts.

include "blas_int.pxi"  # written by setup.py, to suit SciPy

# The same bits for any number of BLAS threads.
cdef double dot(const double *x, const double *y, Py_ssize_t n) noexcept nogil

# out += factor · x
cdef void add_multiple(double factor, const double *x, blas_int n, double *out) noexcept nogil

# In place. False if the matrix is not positive definite.
cdef bint cholesky(double *matrix, blas_int n) noexcept nogil

# In place, up to the first pivot below `tolerance`. Returns the rank, and in `order` the
# zero-based columns as they were taken. `work` holds 2n values.
cdef blas_int pivoted_cholesky(
    double *matrix, blas_int n, double tolerance, blas_int *order, double *work
) noexcept nogil
