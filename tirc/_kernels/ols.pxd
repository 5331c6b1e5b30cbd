# Weighted least squares with an intercept, by normal equations gathered a block at a time.

from .gram cimport GramSystem

cdef enum:
    BLOCK_ROWS = 1024

cdef struct Moments:
    Py_ssize_t width  # the columns, and the target after them
    double weight
    double *unit  # per column; the next two are in these units, so no square overflows
    double *mean
    double *products  # of the centred columns: width × width, lower triangle
    double *step
    double *root_weights  # of the block's weights
    double *block  # width × BLOCK_ROWS; callers may build a column in its own place here
    const double **columns  # callers point these at the block's values
    GramSystem system

cdef size_t moments_bytes(Py_ssize_t columns) noexcept nogil
cdef void start_moments(Moments *moments, Py_ssize_t columns, void *memory) noexcept nogil

# Adds at most BLOCK_ROWS rows from `moments.columns`; `weights` may be NULL. Returns a status.
cdef int add_block(Moments *moments, Py_ssize_t rows, const double *weights) noexcept nogil

# Returns the rank. The moments must hold some weight.
cdef int solve_moments(Moments *moments, double *coef, double *intercept) noexcept nogil

# Σ weights · residuals², overwriting the residuals.
cdef double weighted_squares(
    double *residuals, const double *weights, Py_ssize_t rows
) noexcept nogil

# `scratch` holds `moments_bytes(columns)` bytes. Returns a status.
cdef int solve_ols(
    const double *A, bint is_row_major, const double *y, const double *weights,
    Py_ssize_t rows, Py_ssize_t columns,
    double *coef, double *intercept, double *sse, int *rank, void *scratch,
) noexcept nogil
