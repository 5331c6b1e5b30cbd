"""Calls into SciPy's BLAS and LAPACK."""

from scipy.linalg.cython_blas cimport daxpy, ddot
from scipy.linalg.cython_lapack cimport dpotf2, dpstrf

cdef enum:
    # OpenBLAS splits longer products over its threads, which changes the rounding.
    LONGEST_DOT = 8192


cdef double dot(const double *x, const double *y, Py_ssize_t n) noexcept nogil:
    cdef blas_int length, step = 1
    cdef Py_ssize_t start = 0
    cdef double total = 0
    while start < n:
        length = <blas_int>min(n - start, <Py_ssize_t>LONGEST_DOT)
        total += ddot(&length, <double *>x + start, &step, <double *>y + start, &step)
        start += length
    return total


cdef void add_multiple(double factor, const double *x, blas_int n, double *out) noexcept nogil:
    cdef blas_int step = 1
    daxpy(&n, &factor, <double *>x, &step, out, &step)


cdef bint cholesky(double *matrix, blas_int n) noexcept nogil:
    cdef blas_int info
    dpotf2("L", &n, matrix, &n, &info)  # unblocked, so never threaded
    return info == 0


cdef blas_int pivoted_cholesky(
    double *matrix, blas_int n, double tolerance, blas_int *order, double *work
) noexcept nogil:
    cdef blas_int i, info, rank = 0
    for i in range(n):
        order[i] = i + 1
    dpstrf("L", &n, matrix, &n, order, &rank, &tolerance, work, &info)
    for i in range(n):
        order[i] -= 1
    return rank
