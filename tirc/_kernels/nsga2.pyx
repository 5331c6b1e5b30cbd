"""Orders rows by front and then by crowding distance."""

from .crowding cimport crowding_distance
from .dominance cimport pareto_ranks, pareto_ranks_scratch
from .sorting cimport Item, key_of, sort_items


cdef size_t nsga2_select_scratch(Py_ssize_t rows) noexcept nogil:
    # The ranking needs the most of the three steps, which share it.
    return 2 * rows * sizeof(double) + pareto_ranks_scratch(rows)


cdef void nsga2_select(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, Py_ssize_t k,
    Py_ssize_t *chosen, void *scratch,
) noexcept nogil:
    cdef double *distances = <double *>scratch
    cdef Py_ssize_t *ranks = <Py_ssize_t *>(distances + rows)
    cdef Item *items = <Item *>(distances + 2 * rows)
    cdef Py_ssize_t i
    pareto_ranks(F, rows, objectives, ranks, items)
    crowding_distance(F, rows, objectives, ranks, distances, items)
    for i in range(rows):
        items[i] = Item(key_of(-distances[i]), i)
    sort_items(items, rows, items + rows)
    for i in range(rows):
        items[i].key = ranks[items[i].row]
    sort_items(items, rows, items + rows)
    for i in range(k):
        chosen[i] = items[i].row
