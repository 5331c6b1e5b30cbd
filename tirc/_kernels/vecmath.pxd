# Element-wise maths on columns, with the widest instructions that the processor has.

cdef void square_root(double *x, Py_ssize_t n) noexcept nogil
cdef void zeros_to_nan(double *x, Py_ssize_t n) noexcept nogil

# out = x and y, joined by an operation from ADD to PROTECTED_DIVIDE. Either may be `out`.
cdef void arithmetic(
    int operation, const double *x, const double *y, Py_ssize_t n, double *out
) noexcept nogil

# out = base · x^exponent for exponent ≥ 1; a NULL base counts as ones. `base` may be `out`.
cdef void multiply_power(
    const double *base, const double *x, int exponent, Py_ssize_t n, double *out
) noexcept nogil

# out = x / y, and NaN where y is zero; a NULL x counts as ones. `x` may be `out`.
cdef void divide(const double *x, const double *y, Py_ssize_t n, double *out) noexcept nogil

# out = (x − shift · y) · scale; a NULL y counts as ones. `x` may be `out`.
cdef void shift_and_scale(
    const double *x, double shift, const double *y, double scale, Py_ssize_t n, double *out
) noexcept nogil

# out += Σ weights[j] · columns[j][start:start + n]
cdef void add_columns(
    const double **columns, const double *weights, Py_ssize_t count,
    Py_ssize_t start, Py_ssize_t n, double *out,
) noexcept nogil

# out[i·count + j] += columns[i] · columns[j], for i ≤ j, but for j < `known`.
cdef void add_inner_products(
    const double **columns, int count, int known, Py_ssize_t n, double *out
) noexcept nogil

# Turns each point (x, y) by the angle that has these cosines and sines.
cdef void rotate(
    const double *cosines, const double *sines, Py_ssize_t n, double *x, double *y
) noexcept nogil

# Writes the n rows of a row-major matrix as columns that start `stride` apart.
cdef void transpose(
    const double *rows, Py_ssize_t n, Py_ssize_t columns, Py_ssize_t stride, double *out
) noexcept nogil

cdef void fill(double value, Py_ssize_t n, double *out) noexcept nogil

# max |x|, which is not finite if any value is not.
cdef double largest_magnitude(const double *x, Py_ssize_t n) noexcept nogil
