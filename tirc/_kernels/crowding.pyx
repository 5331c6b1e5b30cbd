"""Crowding distance, by one sort for each objective."""

from libc.math cimport INFINITY, isinf
from libc.stdint cimport uint64_t

from .sorting cimport Item, key_of, list_rows_without_nan, sort_items


cdef void add_gaps(
    const double *values, Py_ssize_t stride, const Item *front, Py_ssize_t n, double *distances
) noexcept nogil:
    """For one front, sorted by one objective, whose range is that of its finite values."""
    cdef Py_ssize_t i, first = 0, last = n - 1
    cdef double below, above
    while first < last and isinf(values[front[first].row * stride]):
        first += 1
    while first < last and isinf(values[front[last].row * stride]):
        last -= 1
    # Halves, so that no difference overflows.
    below, above = values[front[first].row * stride] / 2, values[front[last].row * stride] / 2
    cdef double extent = above - below
    for i in range(1, n - 1):
        below, above = values[front[i - 1].row * stride] / 2, values[front[i + 1].row * stride] / 2
        if above > below:
            distances[front[i].row] += (above - below) / extent if extent > 0 else INFINITY
    distances[front[0].row] = distances[front[n - 1].row] = INFINITY


cdef void crowding_distance(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, const Py_ssize_t *ranks,
    double *distances, void *scratch,
) noexcept nogil:
    cdef Item *items = <Item *>scratch
    cdef Py_ssize_t i, j, start, n = list_rows_without_nan(F, rows, objectives, items)
    for i in range(rows):
        distances[i] = 0
    for j in range(objectives):
        for i in range(n):
            items[i].key = key_of(F[items[i].row * objectives + j])
        sort_items(items, n, items + rows)
        for i in range(n):
            items[i].key = <uint64_t>ranks[items[i].row] if ranks != NULL else 0
        sort_items(items, n, items + rows)
        start = 0
        for i in range(1, n + 1):
            if i == n or items[i].key != items[start].key:
                add_gaps(F + j, objectives, items + start, i - start, distances)
                start = i
