# A stable sort of row numbers by 64-bit keys, in linear time.

from libc.math cimport isnan
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

cdef struct Item:
    uint64_t key
    Py_ssize_t row

# `spare` holds n items too.
cdef void sort_items(Item *items, Py_ssize_t n, Item *spare) noexcept nogil


cdef inline uint64_t key_of(double value) noexcept nogil:
    """A key with the order of the doubles, and one key for both zeros."""
    cdef int64_t bits
    value += 0.0
    memcpy(&bits, &value, sizeof(double))
    return <uint64_t>(bits ^ (bits >> 63 | <int64_t>(1ULL << 63)))


cdef inline Py_ssize_t list_rows_without_nan(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, Item *items
) noexcept nogil:
    cdef Py_ssize_t row, j, count = 0
    cdef bint has_nan
    for row in range(rows):
        has_nan = False
        for j in range(objectives):
            has_nan |= isnan(F[row * objectives + j]) != 0
        items[count].row = row
        count += not has_nan
    return count
