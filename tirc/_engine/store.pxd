# One thread's cache of columns. A column or a product depends on its key alone, so neither an
# eviction nor the choice of thread can change a result.

from libc.stdint cimport uint64_t

from .genes cimport Gene
from .prefetching cimport prefetch
from .problem cimport Data, Rules
from .products cimport ProductTable, entry_of, recall

cdef struct Column:
    uint64_t key
    double *values  # root weights · (raw − mean) / length, of unit length on the fitted rows
    double mean  # 0 if the model has no intercept
    double average
    double length
    double risk  # of a term, in nats
    bint usable
    bint wanted  # since the clock hand last passed
    uint64_t pinned  # for this fit
    Column *next

cdef struct Weighting:
    double *root_weights
    double total
    bint is_uniform

cdef struct Store:
    const Data *data
    const Rules *rules
    # The user's weights, and those under which errors in log y and in y² count as errors in y do.
    Weighting weightings[3]
    const Weighting *weighting  # that of the latest target, which the columns after it share
    double y_extent
    double log_floor  # where y reaches zero, what counts as y below this
    Column *columns
    int column_count
    int hand
    Column **buckets
    ProductTable products
    void *scratch
    uint64_t fit
    Py_ssize_t passes  # over the rows, as a measure of work

# How many values the columns take: about `budget` bytes, or what one fit needs if that is more.
cdef size_t store_values(const Data *data, const Rules *rules, size_t budget) noexcept nogil

cdef bint open_store(
    Store *store, const Data *data, const Rules *rules,
    double *memory, size_t values, ProductTable products,
) noexcept nogil
cdef void close_store(Store *store) noexcept nogil

# The columns that these return stay in place until `store.fit` changes.
cdef const Column *target_column(Store *store, int g) noexcept nogil
cdef const Column *term_column(Store *store, const Gene *gene) noexcept nogil

# −z · (term − origin) / term.length, where z is the raw target and origin is `q_origin`.
cdef const Column *rearranged_column(
    Store *store, const Column *term, const Column *target
) noexcept nogil

# Remembers their products on the fitted and on the scored rows, and returns one of them.
cdef double multiply_columns(
    Store *store, const Column *a, const Column *b, bint is_scored
) noexcept nogil


cdef inline double q_origin(const Store *store, const Column *term) noexcept nogil:
    """The paper fixes the denominator's constant at 1. Fixing its mean at 1 spans the same
    models, but leaves the regression no way to gain by shrinking the whole denominator.
    """
    return term.average if store.rules.centred_regression else 0


cdef inline uint64_t product_key(
    const Store *store, const Column *a, const Column *b, bint is_scored
) noexcept nogil:
    """Keys are odd and well mixed. The two products of a pair lie side by side."""
    return a.key * b.key ^ <uint64_t>is_scored << (64 - store.products.bits)


cdef inline void prefetch_product(Store *store, const Column *a, const Column *b) noexcept nogil:
    prefetch(entry_of(&store.products, product_key(store, a, b, False)))


cdef inline double inner_product(
    Store *store, const Column *a, const Column *b, bint is_scored
) noexcept nogil:
    """On the fitted rows, or where some are held out on the scored ones."""
    cdef double product
    if recall(&store.products, product_key(store, a, b, is_scored), &product):
        return product
    return multiply_columns(store, a, b, is_scored)
