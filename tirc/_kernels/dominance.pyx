"""In lexicographic order a row is dominated only by earlier rows, and if a front dominates it,
so do all better fronts. One sort and a binary search over the fronts therefore rank every row.
"""

from libc.math cimport INFINITY

from .sorting cimport Item, key_of, list_rows_without_nan, sort_items

cdef enum:
    LANES = 4  # objectives are compared this many at a time, without branches


cdef inline Py_ssize_t padded_width(Py_ssize_t objectives) noexcept nogil:
    return (objectives - 1 + LANES - 1) // LANES * LANES if objectives > 2 else 1


cdef size_t pareto_ranks_scratch(Py_ssize_t rows, Py_ssize_t objectives) noexcept nogil:
    return (rows + 1) * (2 * sizeof(Item) + padded_width(objectives) * sizeof(double))


cdef void sort_rows(
    const double *F, Py_ssize_t objectives, Item *items, Py_ssize_t n, Item *spare, Py_ssize_t by
) noexcept nogil:
    """Sorts by objective `by` and those after it. Leaves key 1 on a repeat of the row before."""
    cdef Py_ssize_t i, j, start = 0
    for i in range(n):
        items[i].key = key_of(F[items[i].row * objectives + by])
    sort_items(items, n, spare)
    for i in range(1, n + 1):
        if i == n or items[i].key != items[start].key:
            if i - start > 1 and by + 1 < objectives:
                sort_rows(F, objectives, items + start, i - start, spare, by + 1)
            else:
                for j in range(start, i):
                    items[j].key = j > start
            start = i


cdef Py_ssize_t rank_in_a_plane(
    const double *F, Py_ssize_t objectives, const Item *items, Py_ssize_t n,
    Py_ssize_t *ranks, double *lowest,
) noexcept nogil:
    """With two objectives, a front's lowest second objective alone decides."""
    cdef Py_ssize_t i, span, half, front = 0, fronts = 0
    cdef double value
    for i in range(n):
        if not items[i].key:
            value = F[items[i].row * objectives + objectives - 1]
            front, span = 0, fronts + 1
            while span > 1:
                half = span >> 1
                front += half * (lowest[front + half - 1] <= value)
                span -= half
            lowest[front] = value
            fronts += front == fronts
        ranks[items[i].row] = front
    return fronts


cdef inline bint is_dominated(
    const double *points, Py_ssize_t width, const Py_ssize_t *earlier,
    Py_ssize_t member, const double *point,
) noexcept nogil:
    cdef const double *rival
    cdef Py_ssize_t j
    while member >= 0:
        rival, j = points + member * width, 0
        while (
            (rival[j] <= point[j]) & (rival[j + 1] <= point[j + 1])
            & (rival[j + 2] <= point[j + 2]) & (rival[j + 3] <= point[j + 3])
        ):
            j += LANES
            if j == width:
                return True
        member = earlier[member]
    return False


cdef Py_ssize_t rank_in_space(
    const double *F, Py_ssize_t objectives, const Item *items, Py_ssize_t n,
    Py_ssize_t *ranks, double *points, Py_ssize_t *latest,
) noexcept nogil:
    """Each front is a list from its `latest` member, the likeliest to dominate, to `earlier`."""
    cdef Py_ssize_t i, j, middle, end, front = 0, fronts = 0, width = padded_width(objectives)
    cdef Py_ssize_t *earlier = latest + n
    cdef double *point
    for i in range(n):
        if not items[i].key:
            point = points + i * width
            for j in range(width):
                point[j] = F[items[i].row * objectives + j + 1] if j + 1 < objectives else INFINITY
            front, end = 0, fronts
            while front < end:
                middle = (front + end) >> 1
                if is_dominated(points, width, earlier, latest[middle], point):
                    front = middle + 1
                else:
                    end = middle
            earlier[i] = latest[front] if front < fronts else -1
            latest[front] = i
            fronts += front == fronts
        ranks[items[i].row] = front
    return fronts


cdef void pareto_ranks(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, Py_ssize_t *ranks, void *scratch
) noexcept nogil:
    cdef Item *items = <Item *>scratch
    cdef Item *spare = items + rows
    cdef double *points = <double *>(spare + rows)
    cdef Py_ssize_t row, fronts, n = list_rows_without_nan(F, rows, objectives, items)
    for row in range(rows):
        ranks[row] = -1
    sort_rows(F, objectives, items, n, spare, 0)
    if objectives <= 2:
        fronts = rank_in_a_plane(F, objectives, items, n, ranks, points)
    else:
        fronts = rank_in_space(F, objectives, items, n, ranks, points, <Py_ssize_t *>spare)
    if n < rows:
        for row in range(rows):
            if ranks[row] < 0:
                ranks[row] = fronts
