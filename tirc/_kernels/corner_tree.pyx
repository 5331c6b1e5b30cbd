"""A row's rank is one more than the highest of those that dominate it. The search for that skips
each subtree whose best corner does not dominate the row, or whose ranks are too low to matter.
"""

from .sorting cimport key_of, sort_items

cdef enum:
    FAN_BITS = 3
    FAN = 1 << FAN_BITS
    MOST_FIELDS = 10  # more would leave too few bits to each
    CURVE_BITS = 24  # of a row's place on the curve through all the objectives


cdef size_t corner_tree_bytes(Py_ssize_t rows) noexcept nogil:
    return (rows + rows // (FAN - 1) + (FAN + 1) * MOST_LEVELS) * sizeof(Node) + 16 * rows


cdef void sketch_rows(
    CornerTree *tree, Item *items, Py_ssize_t n, Item *spare, uint64_t *sketches
) noexcept nogil:
    """Leaves the items in the order of a Z curve."""
    cdef Py_ssize_t i, j, place = 0, fields = min(tree.objectives - 1, <Py_ssize_t>MOST_FIELDS)
    cdef int bit, width = 0
    tree.bits, tree.tops = 64 // fields, 0
    while n >> width:
        width += 1
    cdef int kept = min(width, tree.bits - 1), deepest = min(kept, 1 + (CURVE_BITS - 1) // fields)
    for i in range(n):
        sketches[items[i].row] = 0
    for j in range(fields):
        tree.tops |= 1ULL << (tree.bits * (j + 1) - 1)
        for i in range(n):
            items[i].key = key_of(tree.F[items[i].row * tree.objectives + j + 1])
        sort_items(items, n, spare)
        for i in range(n):
            place = place if i and items[i].key == items[i - 1].key else i
            sketches[items[i].row] |= <uint64_t>(<double>place / n * (1 << kept)) << (tree.bits * j)
    for i in range(n):
        items[i].key = 0
        for bit in range(kept - 1, kept - 1 - deepest, -1):
            for j in range(fields):
                items[i].key = (
                    2 * items[i].key + (sketches[items[i].row] >> (tree.bits * j + bit) & 1)
                )
    sort_items(items, n, spare)


cdef void plant_tree(
    CornerTree *tree, const double *F, Py_ssize_t rows, Py_ssize_t objectives,
    Item *items, Py_ssize_t n, Item *spare, void *scratch,
) noexcept nogil:
    cdef Py_ssize_t i, count = n
    tree.F, tree.objectives, tree.height = F, objectives, 0
    tree.rows = <Py_ssize_t *>scratch
    tree.leaves = tree.rows + rows
    sketch_rows(tree, items, n, spare, <uint64_t *>tree.leaves)
    cdef Node *free = <Node *>(tree.leaves + rows)
    while tree.height == 0 or count > 1:
        count = (count + FAN - 1) >> FAN_BITS
        tree.levels[tree.height] = free
        tree.height += 1
        for i in range(FAN * count):
            free[i] = Node(~tree.tops, 0)
        free += FAN * count
    for i in range(n):
        tree.levels[0][i].corner = <uint64_t>tree.leaves[items[i].row]
        tree.rows[i], tree.leaves[items[i].row] = items[i].row, i


cdef inline bint dominates(const CornerTree *tree, Py_ssize_t rival, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(1, tree.objectives):
        if tree.F[rival * tree.objectives + j] > tree.F[row * tree.objectives + j]:
            return False
    return True


cdef Py_ssize_t raise_rank(
    const CornerTree *tree, int level, Py_ssize_t first, uint64_t sketch, Py_ssize_t row,
    Py_ssize_t rank,
) noexcept nogil:
    """Among the nodes from `first` on one level. The later ones are nearer, and so go first."""
    cdef const Node *nodes = tree.levels[level] + first
    cdef int open_nodes[<int>FAN]
    cdef int i, count = 0
    for i in range(FAN):
        open_nodes[count] = i
        count += (nodes[i].fronts > rank) & ((sketch - nodes[i].corner) & tree.tops == tree.tops)
    while count:
        count -= 1
        i = open_nodes[count]
        if nodes[i].fronts <= rank:
            continue
        if level:
            rank = raise_rank(tree, level - 1, FAN * (first + i), sketch, row, rank)
        elif dominates(tree, tree.rows[first + i], row):
            rank = nodes[i].fronts
    return rank


cdef Py_ssize_t rank_by_tree(
    CornerTree *tree, const Item *items, Py_ssize_t n, Py_ssize_t *ranks
) noexcept nogil:
    cdef Py_ssize_t i, row, leaf, rank = 0, fronts = 0
    cdef uint64_t sketch, lower
    cdef Node *node
    cdef int level
    for i in range(n):
        row = items[i].row
        if not items[i].key:
            leaf = tree.leaves[row]
            sketch = tree.levels[0][leaf].corner
            rank = raise_rank(tree, tree.height - 1, 0, sketch | tree.tops, row, 0)
            fronts = max(fronts, rank + 1)
            for level in range(tree.height):
                node = tree.levels[level] + (leaf >> FAN_BITS * level)
                lower = ((node.corner | tree.tops) - sketch) & tree.tops
                lower -= lower >> (tree.bits - 1)  # a mask of the fields in which the row is lower
                node.corner = sketch & lower | node.corner & ~lower
                node.fronts = max(node.fronts, rank + 1)
        ranks[row] = rank
    return fronts
