"""In lexicographic order a row is dominated only by earlier rows, and if a front dominates it,
so do all better fronts. After one sort, each row can therefore be ranked in its turn.
"""

from libc.stdint cimport UINT64_MAX, uint64_t

from .corner_tree cimport CornerTree, corner_tree_bytes, plant_tree, rank_by_tree
from .sorting cimport Item, key_of, list_rows_without_nan, sort_items
from .staircases cimport rank_by_staircases, staircases_bytes


cdef size_t pareto_ranks_scratch(Py_ssize_t rows) noexcept nogil:
    return 2 * (rows + 1) * sizeof(Item) + max(corner_tree_bytes(rows), staircases_bytes(rows))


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
    Py_ssize_t *ranks, uint64_t *lowest,
) noexcept nogil:
    """With two objectives, a front's lowest second objective alone decides.

    The search splits in four, as three loads at once take no longer than one. It spans a power
    of four, padded with keys above all others, so that its loop is predictable.
    """
    cdef Py_ssize_t i, j, step, front = 0, fronts = 0, span = 1
    cdef uint64_t key
    cdef const uint64_t *before
    lowest[0] = UINT64_MAX
    for i in range(n):
        if not items[i].key:
            key = key_of(F[items[i].row * objectives + objectives - 1])
            front, step = 0, span >> 2
            while step:
                before = lowest + front - 1
                front += step * (
                    (before[step] <= key) + (before[2 * step] <= key) + (before[3 * step] <= key)
                )
                step >>= 2
            lowest[front] = key
            fronts += front == fronts
            if fronts == span:
                span *= 4
                for j in range(fronts, span):
                    lowest[j] = UINT64_MAX
        ranks[items[i].row] = front
    return fronts


cdef void pareto_ranks(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, Py_ssize_t *ranks, void *scratch
) noexcept nogil:
    cdef Item *items = <Item *>scratch
    cdef Item *spare = items + rows
    cdef CornerTree tree
    cdef Py_ssize_t row, fronts, n = list_rows_without_nan(F, rows, objectives, items)
    for row in range(rows):
        ranks[row] = -1
    if objectives > 3:
        plant_tree(&tree, F, rows, objectives, items, n, spare, spare + rows)
    sort_rows(F, objectives, items, n, spare, 0)
    if objectives <= 2:  # the padded keys may run on beyond the spare items
        fronts = rank_in_a_plane(F, objectives, items, n, ranks, <uint64_t *>spare)
    elif objectives == 3:
        fronts = rank_by_staircases(F, items, n, ranks, spare)
    else:
        fronts = rank_by_tree(&tree, items, n, ranks)
    if n < rows:
        for row in range(rows):
            if ranks[row] < 0:
                ranks[row] = fronts
