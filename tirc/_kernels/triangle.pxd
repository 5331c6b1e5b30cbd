# Least squares by a QR factorisation whose rows arrive in blocks. Only the triangle R is kept.
# Normal equations give it faster, but square the condition number. So they serve only columns
# that are far from dependent, and reflections serve any.

cdef struct Triangle:
    int width  # the columns, the last of which is the target
    Py_ssize_t block  # the most rows that arrive at once
    double *R  # row-major; a column that depends on those before it has a row of zeros
    double *unit  # of each column in R, so that no square overflows
    double *rows  # width × block: the rows that `absorb` takes in, column-major

cdef size_t triangle_values(Py_ssize_t width, Py_ssize_t block) noexcept nogil
cdef void place_triangle(
    Triangle *triangle, int width, Py_ssize_t block, double *memory
) noexcept nogil
cdef void clear_triangle(Triangle *triangle) noexcept nogil

# Copies n values into column j of `rows`. Those that are not finite count as zero.
cdef void load_column(Triangle *triangle, int j, const double *x, Py_ssize_t n) noexcept nogil

cdef void absorb(Triangle *triangle, Py_ssize_t n) noexcept nogil

# Turns the columns' inner products, which R holds, into the triangle. False if they overflowed, or
# lost too many digits of one of the first `exact` columns. A later column that they cannot resolve
# counts as dependent.
cdef bint factorise_products(Triangle *triangle, int exact) noexcept nogil

# Solves for x[:count], given the rest of x, in R's units. A dependent column gets 0.
cdef void substitute(const Triangle *triangle, int count, double *x) noexcept nogil

# The squares of column j's entries in the rows from `start` to before `end`.
cdef double column_squares(const Triangle *triangle, int j, int start, int end) noexcept nogil
