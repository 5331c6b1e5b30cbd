# Normal equations G·coef = b of columns that have unit length, solved with rank detection.

from .blas cimport blas_int

cdef struct GramSystem:
    int size
    double *matrix  # G: size × size, column-major; only the lower triangle is read
    double *rhs
    double *coef
    double *factor
    double *work
    blas_int *order  # after a solve, the independent columns come first

cdef size_t gram_bytes(Py_ssize_t capacity) noexcept nogil

# Lays out a system of at most `capacity` columns in `gram_bytes(capacity)` bytes.
cdef void place_gram(GramSystem *system, Py_ssize_t capacity, void *memory) noexcept nogil

# Returns the rank. A column gets coefficient 0 if its squared distance from the span of the
# others is below `tolerance`.
cdef int solve_gram(GramSystem *system, double tolerance) noexcept nogil

# After a solve of full rank: how much the squared error rises without each column.
cdef const double *removal_costs(GramSystem *system) noexcept nogil

# After a solve of full rank: xᵀG⁻¹x.
cdef double inverse_form(GramSystem *system, const double *x) noexcept nogil
