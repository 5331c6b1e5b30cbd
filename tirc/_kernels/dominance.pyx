"""In lexicographic order a row is dominated only by earlier rows, and if a front dominates it,
so do all better fronts. One sort and a binary search over the fronts therefore rank every row.
"""

from libc.stdint cimport UINT64_MAX, uint64_t

from .sorting cimport Item, key_of, list_rows_without_nan, sort_items

cdef enum:
    MOST_SKETCHED = 10  # objectives; more would leave too few bits to each

cdef struct Member:
    # Its place in the order of each objective after the first, coarsely, in one field of bits
    # each. The top bit of a field is free, so one subtraction compares all the fields.
    uint64_t sketch
    const Member *earlier  # in its front


cdef size_t pareto_ranks_scratch(Py_ssize_t rows) noexcept nogil:
    return (rows + 1) * (2 * sizeof(Item) + sizeof(Member))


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


cdef uint64_t sketch_rows(
    const double *F, Py_ssize_t objectives, Item *items, Py_ssize_t n, Item *spare, Member *members
) noexcept nogil:
    """Returns the free top bits."""
    cdef Py_ssize_t i, j, place = 0, fields = min(objectives - 1, <Py_ssize_t>MOST_SKETCHED)
    cdef int coarseness = 0, bits = 64 // fields
    cdef uint64_t tops = 0
    while n >> coarseness >> (bits - 1):
        coarseness += 1
    for i in range(n):
        members[items[i].row].sketch = 0
    for j in range(fields):
        tops |= 1ULL << (bits * (j + 1) - 1)
        for i in range(n):
            items[i].key = key_of(F[items[i].row * objectives + j + 1])
        sort_items(items, n, spare)
        for i in range(n):
            place = place if i and items[i].key == items[i - 1].key else i
            members[items[i].row].sketch |= <uint64_t>(place >> coarseness) << (bits * j)
    return tops


cdef inline bint is_dominated(
    const double *F, Py_ssize_t objectives, const Member *members, uint64_t tops,
    Py_ssize_t row, const Member *rival,
) noexcept nogil:
    cdef uint64_t sketch = members[row].sketch | tops
    cdef const double *values
    cdef Py_ssize_t j
    while rival != NULL:
        if (sketch - rival.sketch) & tops == tops:
            values, j = F + (rival - members) * objectives, 1
            while values[j] <= F[row * objectives + j]:
                j += 1
                if j == objectives:
                    return True
        rival = rival.earlier
    return False


cdef Py_ssize_t rank_in_space(
    const double *F, Py_ssize_t objectives, const Item *items, Py_ssize_t n,
    Py_ssize_t *ranks, Member *members, uint64_t tops, const Member **latest,
) noexcept nogil:
    """Each front is a list that starts at its `latest` member, the likeliest to dominate."""
    cdef Py_ssize_t i, row, middle, end, front = 0, fronts = 0
    for i in range(n):
        row = items[i].row
        if not items[i].key:
            front, end = 0, fronts
            while front < end:
                middle = (front + end) >> 1
                if is_dominated(F, objectives, members, tops, row, latest[middle]):
                    front = middle + 1
                else:
                    end = middle
            members[row].earlier = latest[front] if front < fronts else NULL
            latest[front] = members + row
            fronts += front == fronts
        ranks[row] = front
    return fronts


cdef void pareto_ranks(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, Py_ssize_t *ranks, void *scratch
) noexcept nogil:
    cdef Item *items = <Item *>scratch
    cdef Item *spare = items + rows
    cdef Member *members = <Member *>(spare + rows)
    cdef Py_ssize_t row, fronts, n = list_rows_without_nan(F, rows, objectives, items)
    cdef uint64_t tops = 0
    for row in range(rows):
        ranks[row] = -1
    if objectives > 2:
        tops = sketch_rows(F, objectives, items, n, spare, members)
    sort_rows(F, objectives, items, n, spare, 0)
    if objectives <= 2:  # the padded keys may run on into the place of the members
        fronts = rank_in_a_plane(F, objectives, items, n, ranks, <uint64_t *>spare)
    else:
        fronts = rank_in_space(
            F, objectives, items, n, ranks, members, tops, <const Member **>spare
        )
    if n < rows:
        for row in range(rows):
            if ranks[row] < 0:
                ranks[row] = fronts
