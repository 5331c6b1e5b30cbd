"""Of each front, only the steps matter: the members that no other beats in the last two objectives.

They rise in the second objective and fall in the third, and are kept in a treap.
"""

from libc.stdint cimport uint64_t

cdef struct Step:
    double second
    double third
    Step *sides[2]


cdef size_t staircases_bytes(Py_ssize_t rows) noexcept nogil:
    return rows * (sizeof(Step) + sizeof(Step *))


cdef inline uint64_t priority(const Step *step) noexcept nogil:
    cdef uint64_t bits = <size_t>step * 0x9E3779B97F4A7C15ULL
    return (bits ^ bits >> 32) * 0xBF58476D1CE4E5B9ULL


cdef inline bint dominates(const Step *tree, const Step *new) noexcept nogil:
    cdef bint is_before
    while tree != NULL:
        is_before = tree.second <= new.second
        if is_before & (tree.third <= new.third):
            return True
        tree = tree.sides[is_before]
    return False


cdef void split(Step *tree, Step *new) noexcept nogil:
    """Hangs the steps on the two sides of `new`, but for those that it beats."""
    cdef Step **before = &new.sides[0]
    cdef Step **after = &new.sides[1]
    cdef Step *beaten
    while tree != NULL:
        if tree.second < new.second:
            before[0] = tree
            before, tree = &tree.sides[1], tree.sides[1]
        elif tree.third < new.third:
            after[0] = tree
            after, tree = &tree.sides[0], tree.sides[0]
        else:
            beaten, tree = tree, tree.sides[0]
            while tree != NULL:
                if tree.second < new.second:
                    before[0] = tree
                    before, tree = &tree.sides[1], tree.sides[1]
                else:
                    tree = tree.sides[0]
            tree = beaten.sides[1]
    before[0] = after[0] = NULL


cdef void insert(Step **link, Step *new) noexcept nogil:
    """A step that `new` beats gives up its place at once, so all such steps are below it."""
    cdef uint64_t own = priority(new)
    while link[0] != NULL and priority(link[0]) > own:
        if link[0].second >= new.second and link[0].third >= new.third:
            break
        link = &link[0].sides[link[0].second < new.second]
    split(link[0], new)
    link[0] = new


cdef Py_ssize_t rank_by_staircases(
    const double *F, const Item *items, Py_ssize_t n, Py_ssize_t *ranks, void *scratch
) noexcept nogil:
    cdef Step *steps = <Step *>scratch
    cdef Step **trees = <Step **>(steps + n)
    cdef Py_ssize_t i, row, middle, end, front = 0, fronts = 0
    for i in range(n):  # in a loop of their own, these scattered loads overlap
        row = items[i].row
        steps[i].second, steps[i].third = F[3 * row + 1], F[3 * row + 2]
    for i in range(n):
        if not items[i].key:
            front, end = 0, fronts
            while front < end:
                middle = (front + end) >> 1
                if dominates(trees[middle], steps + i):
                    front = middle + 1
                else:
                    end = middle
            if front == fronts:
                trees[front] = NULL
                fronts += 1
            insert(trees + front, steps + i)
        ranks[items[i].row] = front
    return fronts
