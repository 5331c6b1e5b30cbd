# Ranks rows of any number of objectives. F is row-major.

from libc.stdint cimport uint64_t

from .sorting cimport Item

cdef enum:
    MOST_LEVELS = 22

cdef struct Node:
    # For each objective after the first, the lowest place in its order of any row below, coarsely,
    # in one field of bits. The top bit of a field is free, so one subtraction compares them all.
    uint64_t corner
    Py_ssize_t fronts  # one more than the highest rank below; 0 while no row there is ranked

cdef struct CornerTree:
    const double *F
    Py_ssize_t objectives
    uint64_t tops  # the free bits
    int bits  # to a field
    int height
    Node *levels[<int>MOST_LEVELS]  # the first has the rows, with near ones side by side
    Py_ssize_t *rows  # at each leaf
    Py_ssize_t *leaves  # of each row

cdef size_t corner_tree_bytes(Py_ssize_t rows) noexcept nogil

# For the n rows of the items, whose order it changes. `spare` holds n items too.
cdef void plant_tree(
    CornerTree *tree, const double *F, Py_ssize_t rows, Py_ssize_t objectives,
    Item *items, Py_ssize_t n, Item *spare, void *scratch,
) noexcept nogil

# The items are now in lexicographic order, with key 1 on a repeat. Returns the number of fronts.
cdef Py_ssize_t rank_by_tree(
    CornerTree *tree, const Item *items, Py_ssize_t n, Py_ssize_t *ranks
) noexcept nogil
