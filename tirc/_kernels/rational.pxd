# Fits y ≈ g((intercept + P·p_coef) / (1 + Q·q_coef)) by one regression of z = g⁻¹(y) on
# [1, P, −z·Q]. P and Q are column-major, and `coef` receives p_coef, then q_coef.

from .ols cimport Moments

# For rows that arrive in parts. Returns a status.
cdef int add_rational_rows(
    Moments *moments, const double *P, Py_ssize_t p_count, const double *Q,
    const double *y, const double *weights, Py_ssize_t rows, int g,
) noexcept nogil
cdef void solve_rational(
    Moments *moments, Py_ssize_t p_count, double *coef, double *intercept
) noexcept nogil

# `scratch` holds `ols.moments_bytes(p_count + q_count)` bytes. Returns a status.
cdef int fit_rational(
    const double *P, Py_ssize_t p_count, const double *Q, Py_ssize_t q_count,
    const double *y, const double *weights, Py_ssize_t rows, int g,
    double *coef, double *intercept, double *sse, void *scratch,
) noexcept nogil
