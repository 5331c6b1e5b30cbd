"""Folds rows into a triangle, by Householder's reflections or by Cholesky's method."""

from libc.float cimport DBL_MIN
from libc.math cimport copysign, isfinite, sqrt
from libc.string cimport memset

from . cimport vecmath
from .blas cimport add_multiple, dot

cdef double DEPENDENT = 1e-26  # squared distance of a unit column from those before it
cdef double RESOLVED = 1e-13  # the same, as far as inner products can tell
cdef double SAFE = 1e-5  # above it, they keep some ten digits


cdef size_t triangle_values(Py_ssize_t width, Py_ssize_t block) noexcept nogil:
    return width * (width + block + 1) + 8


cdef void place_triangle(
    Triangle *triangle, int width, Py_ssize_t block, double *memory
) noexcept nogil:
    triangle.width, triangle.block = width, block
    triangle.rows = <double *>((<size_t>memory + 63) & ~<size_t>63)
    triangle.R = triangle.rows + width * block
    triangle.unit = triangle.R + width * width


cdef void clear_triangle(Triangle *triangle) noexcept nogil:
    memset(triangle.R, 0, triangle.width * triangle.width * sizeof(double))
    vecmath.fill(DBL_MIN, triangle.width, triangle.unit)


cdef void load_column(Triangle *triangle, int j, const double *x, Py_ssize_t n) noexcept nogil:
    cdef double *out = triangle.rows + j * triangle.block
    cdef double largest = vecmath.largest_magnitude(x, n)
    cdef Py_ssize_t i
    if not isfinite(largest):
        for i in range(n):
            out[i] = x[i] if isfinite(x[i]) else 0
        x, largest = out, vecmath.largest_magnitude(out, n)
    if largest > triangle.unit[j]:
        for i in range(j + 1 if triangle.unit[j] > DBL_MIN else 0):
            triangle.R[i * triangle.width + j] *= triangle.unit[j] / largest
        triangle.unit[j] = largest
    vecmath.shift_and_scale(x, 0, NULL, 1 / triangle.unit[j], n, out)


cdef double column_squares(const Triangle *triangle, int j, int start, int end) noexcept nogil:
    cdef double total = 0
    cdef int i
    for i in range(start, end):
        total += triangle.R[i * triangle.width + j] * triangle.R[i * triangle.width + j]
    return total


cdef void absorb(Triangle *triangle, Py_ssize_t n) noexcept nogil:
    cdef int i, j, width = triangle.width
    cdef double squares, length, head, share
    cdef double *row
    cdef double *column
    cdef double *other
    for j in range(width):
        row, column = triangle.R + j * width, triangle.rows + j * triangle.block
        squares = row[j] * row[j] + dot(column, column, n)
        if j < width - 1 and squares <= DEPENDENT * column_squares(triangle, j, 0, j) + 1e-290:
            continue
        length = copysign(sqrt(squares), row[j])
        head, row[j] = row[j] + length, -length
        for i in range(j + 1, width):
            other = triangle.rows + i * triangle.block
            share = (head * row[i] + dot(column, other, n)) / (head * length)
            row[i] -= share * head
            add_multiple(-share, column, <int>n, other)


cdef bint factorise_products(Triangle *triangle, int exact) noexcept nogil:
    cdef int i, j, k, width = triangle.width
    cdef double *row
    cdef double factor
    for j in range(width):
        factor = triangle.R[j * width + j]
        if not 1e-250 < factor < 1e250 and (factor != 0 or j < exact):
            return False
        triangle.unit[j] = sqrt(factor) if factor else 1
    for j in range(width):
        row = triangle.R + j * width
        for i in range(j, width):
            row[i] /= triangle.unit[j] * triangle.unit[i]
        for k in range(j):
            factor = triangle.R[k * width + j]
            for i in range(j, width):
                row[i] -= factor * triangle.R[k * width + i]
        if j < exact and not row[j] > SAFE:
            return False
        if j == width - 1:
            row[j] = max(row[j], RESOLVED)
        factor = 1 / sqrt(row[j]) if row[j] >= RESOLVED else 0
        for i in range(j, width):
            row[i] *= factor
    return True


cdef void substitute(const Triangle *triangle, int count, double *x) noexcept nogil:
    cdef int i, j, last = triangle.width - 1
    cdef const double *row
    cdef double total
    for j in range(count - 1, -1, -1):
        row = triangle.R + j * triangle.width
        total = row[last]
        for i in range(j + 1, last):
            total -= row[i] * x[i]
        x[j] = total / row[j] if row[j] else 0
