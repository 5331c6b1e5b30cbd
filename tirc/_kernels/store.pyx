from libc.math cimport fabs, isfinite, sqrt
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from . cimport vecmath
from .blas cimport dot
from .description cimport leverage_risk, reach_risk
from .intervals cimport Interval
from .problem cimport longest_genome
from .rng cimport mix
from .terms cimport evaluate_term

cdef enum:
    MOST_COLUMNS = 4096  # more are seldom wanted again, and only spread the memory traffic
    BUCKETS = 8192

cdef double FLAT = 1e-13


cdef bint open_store(
    Store *store, const Data *data, const Rules *rules, size_t budget
) noexcept nogil:
    cdef size_t j, stride = (data.rows + 7) // 8 * 8
    cdef size_t fewest = 2 * longest_genome(rules) + 2
    cdef size_t count = max(fewest, min(<size_t>MOST_COLUMNS, budget // (stride * sizeof(double))))
    # A lost product costs a pass over the rows, so long columns earn a larger table.
    cdef int bits = 16 if data.rows < 200 else 17 if data.rows < 2000 else 19
    store.data, store.rules, store.column_count = data, rules, <int>count
    store.weight = dot(data.roots, data.roots, data.rows - data.held_out)
    store.product_shift = 64 - bits
    store.products = <Product *>calloc(1 << bits, sizeof(Product))
    store.buckets = <Column **>calloc(BUCKETS, sizeof(Column *))
    store.columns = <Column *>calloc(count, sizeof(Column))
    store.memory = <double *>malloc((count * stride + 8) * sizeof(double))
    if not (store.products and store.buckets and store.columns and store.memory):
        return False
    for j in range(count):
        store.columns[j].values = <double *>((<size_t>store.memory + 63) & ~<size_t>63) + j * stride
    return True


cdef void close_store(Store *store) noexcept nogil:
    free(store.products)
    free(store.buckets)
    free(store.columns)
    free(store.memory)


cdef inline Column **bucket_of(Store *store, uint64_t key) noexcept nogil:
    return store.buckets + (key >> 32) % BUCKETS


cdef inline Column *find(Store *store, uint64_t key) noexcept nogil:
    cdef Column *column = bucket_of(store, key)[0]
    while column != NULL and column.key != key:
        column = column.next
    if column != NULL:
        column.wanted, column.pinned = True, store.fit
    return column


cdef Column *claim(Store *store, uint64_t key) noexcept nogil:
    """Evicts by the clock rule: a column that was wanted again gets a second chance."""
    cdef Column *column
    cdef Column **link
    while True:
        column = store.columns + store.hand
        store.hand = (store.hand + 1) % store.column_count
        if not column.wanted and column.pinned != store.fit:
            break
        column.wanted = False
    if column.key:
        link = bucket_of(store, column.key)
        while link[0] != column:
            link = &link[0].next
        link[0] = column.next
    link = bucket_of(store, key)
    column.key, column.pinned, column.next = key, store.fit, link[0]
    link[0] = column
    return column


cdef void standardise(Store *store, Column *column) noexcept nogil:
    """Turns raw values, already multiplied by the roots, into a unit column."""
    cdef const Data *data = store.data
    cdef double *x = column.values
    cdef Py_ssize_t fitted = data.rows - data.held_out
    cdef double unit = vecmath.largest_magnitude(x, data.rows)
    store.passes += 16
    column.mean = dot(x, data.roots, fitted) / store.weight
    column.usable = isfinite(column.mean) and 1e-290 < unit < 1e290
    if not column.usable:
        return
    vecmath.shift_and_scale(x, column.mean, data.roots, 1 / unit, data.rows, x)
    column.length = unit * sqrt(dot(x, x, fitted))
    column.usable = column.length > FLAT * fabs(column.mean) * sqrt(store.weight)
    vecmath.shift_and_scale(x, 0, NULL, unit / column.length, data.rows, x)


cdef double risk_nats(const Store *store, const Column *column, Interval bounds) noexcept nogil:
    cdef double farthest = max(bounds.high - column.mean, column.mean - bounds.low)
    cdef double peak = vecmath.largest_magnitude(column.values, store.data.rows)
    return reach_risk(farthest * sqrt(store.weight) / column.length) + leverage_risk(peak * peak)


cdef const Column *target_column(Store *store, int g) noexcept nogil:
    cdef const Data *data = store.data
    cdef uint64_t key = mix(~<uint64_t>g) | 1
    cdef Column *column = find(store, key)
    if column == NULL:
        column = claim(store, key)
        memcpy(column.values, data.y, data.rows * sizeof(double))
        column.usable = vecmath.apply_inverse(g, column.values, data.rows)
        if column.usable:
            vecmath.multiply_power(column.values, data.roots, 1, data.rows, column.values)
            standardise(store, column)
    return column


cdef const Column *term_column(Store *store, const Gene *gene) noexcept nogil:
    cdef const Data *data = store.data
    cdef Column *column = find(store, gene.key | 1)
    if column == NULL:
        column = claim(store, gene.key | 1)
        evaluate_term(&gene.term, data.X, data.rows, column.values)
        vecmath.multiply_power(column.values, data.roots, 1, data.rows, column.values)
        standardise(store, column)
        column.risk = risk_nats(store, column, gene.bounds) if store.rules.guarded else 0
    return column


cdef const Column *rearranged_column(
    Store *store, const Column *term, const Column *target
) noexcept nogil:
    cdef const Data *data = store.data
    cdef uint64_t key = mix(term.key + 3 * target.key) | 1
    cdef Column *column = find(store, key)
    if column == NULL:
        column = claim(store, key)
        multiply_by_target(
            data, term, (term.mean - q_origin(store, term)) / term.length, target, column.values
        )
        standardise(store, column)
    return column


cdef void multiply_by_target(
    const Data *data, const Column *term, double offset, const Column *target, double *out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double mean = target.mean, length = target.length
    cdef const double *roots = data.roots
    cdef const double *u = term.values
    cdef const double *z = target.values
    vecmath.divide(z, roots, data.rows, out)
    for i in range(data.rows):
        out[i] = -(mean + length * out[i]) * (u[i] + offset * roots[i])


cdef void multiply_columns(
    Store *store, const Column *a, const Column *b, Product *out
) noexcept nogil:
    cdef Py_ssize_t edge = store.data.held_out, last = store.data.rows - edge
    cdef double shared = dot(a.values + edge, b.values + edge, last - edge)
    out.fitted = out.scored = shared
    if edge:
        out.fitted += dot(a.values, b.values, edge)
        out.scored += dot(a.values + last, b.values + last, edge)
    store.passes += 1
