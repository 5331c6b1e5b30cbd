# Ranks rows of three objectives in O(n log² n). F is row-major.

from .sorting cimport Item

cdef size_t staircases_bytes(Py_ssize_t rows) noexcept nogil

# The items are in lexicographic order, with key 1 on a repeat. Returns the number of fronts.
cdef Py_ssize_t rank_by_staircases(
    const double *F, const Item *items, Py_ssize_t n, Py_ssize_t *ranks, void *scratch
) noexcept nogil
