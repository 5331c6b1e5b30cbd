"""Makes the unit columns of terms and targets, and evicts those that are no longer wanted."""

from libc.math cimport fabs, isfinite, sqrt
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from .._kernels cimport functions, vecmath
from .._kernels.codes cimport EXP, SQRT
from .._kernels.blas cimport dot
from .._kernels.intervals cimport Interval
from .._kernels.program cimport Evaluator, Rows, evaluate, evaluator_bytes, start_evaluator
from .._kernels.terms cimport evaluate_term
from .compiling cimport COMPOUND_STEPS
from .description cimport leverage_risk, reach_risk, usual_spread, wave_risk
from .problem cimport longest_genome
from .products cimport remember
from .rng cimport mix

cdef enum:
    MOST_COLUMNS = 3072  # more are seldom wanted again, and only spread the memory traffic
    BUCKETS = 8192
    BLOCK = 256
    LINE = 8  # values to a cache line

cdef double FLAT = 1e-13
cdef double SMALLEST_LOGGED = 1e-6  # of the largest y
cdef double SMALLEST_ROOT = 0.03  # of the largest y; below it, noise would set the weights
cdef double BELOW_FLOOR = 1e-3  # the root weight of a row whose y is lost in noise


cdef inline size_t stride(const Data *data) noexcept nogil:
    return (data.rows + LINE - 1) // LINE * LINE


cdef size_t store_values(const Data *data, const Rules *rules, size_t budget) noexcept nogil:
    cdef size_t affordable = min(<size_t>MOST_COLUMNS, budget // (stride(data) * sizeof(double)))
    return max(<size_t>(2 * longest_genome(rules) + 2), affordable) * stride(data) + LINE


cdef void set_weightings(Store *store) noexcept nogil:
    cdef const Data *data = store.data
    cdef double *logged = store.weightings[1].root_weights
    cdef double *squared = logged + data.rows
    cdef Weighting *weighting
    cdef Py_ssize_t i
    cdef double lowest = data.y[0], largest = vecmath.largest_magnitude(data.y, data.rows)
    for i in range(data.rows):
        lowest = min(lowest, data.y[i])
    store.y_extent = largest - max(lowest, 0.0)
    store.log_floor = max(-lowest, SMALLEST_LOGGED * largest) if lowest <= 0 else 0
    for i in range(data.rows):
        logged[i] = max(data.y[i], store.log_floor) / largest * data.root_weights[i]
        logged[i] *= BELOW_FLOOR if data.y[i] < store.log_floor else 1
        squared[i] = data.root_weights[i] / max(data.y[i] / largest, SMALLEST_ROOT)
    store.weightings[0].root_weights = <double *>data.root_weights
    store.weightings[2].root_weights = squared
    for weighting in store.weightings[1:3]:
        largest = vecmath.largest_magnitude(weighting.root_weights, data.rows)
        for i in range(data.rows):
            weighting.root_weights[i] = max(weighting.root_weights[i] / largest, 1e-100)
    for weighting in store.weightings[:3]:
        weighting.total = dot(
            weighting.root_weights, weighting.root_weights, data.rows - data.held_out
        )
        weighting.is_uniform = weighting.total == data.rows - data.held_out


cdef bint open_store(
    Store *store, const Data *data, const Rules *rules,
    double *memory, size_t values, ProductTable products,
) noexcept nogil:
    cdef int j
    store.data, store.rules, store.products = data, rules, products
    store.column_count = <int>((values - LINE) // stride(data))
    store.columns = <Column *>calloc(store.column_count, sizeof(Column))
    store.buckets = <Column **>calloc(BUCKETS, sizeof(Column *))
    store.scratch = malloc(evaluator_bytes(COMPOUND_STEPS, 0, BLOCK))
    store.weightings[1].root_weights = <double *>malloc(2 * data.rows * sizeof(double))
    if not (store.columns and store.buckets and store.scratch and store.weightings[1].root_weights):
        return False
    set_weightings(store)
    memory = <double *>((<size_t>memory + 63) & ~<size_t>63)
    for j in range(store.column_count):
        store.columns[j].values = memory + j * stride(data)
    return True


cdef void close_store(Store *store) noexcept nogil:
    free(store.columns)
    free(store.buckets)
    free(store.scratch)
    free(store.weightings[1].root_weights)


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


cdef inline void weigh(const Store *store, Column *column) noexcept nogil:
    if not store.weighting.is_uniform:
        vecmath.multiply_power(
            column.values, store.weighting.root_weights, 1, store.data.rows, column.values
        )


cdef void standardise(Store *store, Column *column) noexcept nogil:
    """Turns raw values, already multiplied by the root weights, into a unit column."""
    cdef const Data *data = store.data
    cdef const double *root_weights = store.weighting.root_weights
    cdef double *x = column.values
    cdef Py_ssize_t fitted = data.rows - data.held_out
    cdef double unit = vecmath.largest_magnitude(x, data.rows)
    store.passes += 16
    column.average = dot(x, root_weights, fitted) / store.weighting.total
    column.mean = column.average if store.rules.intercept else 0
    column.usable = isfinite(column.average) and 1e-290 < unit < 1e290
    if not column.usable:
        return
    vecmath.shift_and_scale(x, column.mean, root_weights, 1 / unit, data.rows, x)
    column.length = unit * sqrt(dot(x, x, fitted))
    column.usable = column.length > FLAT * fabs(column.mean) * sqrt(store.weighting.total)
    vecmath.shift_and_scale(x, 0, NULL, unit / column.length, data.rows, x)


cdef double risk_nats(
    const Store *store, const Column *column, const Gene *gene, double largest
) noexcept nogil:
    cdef Interval reach = gene.profile.reach
    cdef double farthest = max(reach.high - column.mean, column.mean - reach.low)
    cdef double spread = usual_spread(
        column.length / sqrt(store.weighting.total), largest - fabs(column.mean)
    )
    cdef double peak = vecmath.largest_magnitude(column.values, store.data.rows)
    return (
        reach_risk(farthest / spread / store.data.headroom)
        + leverage_risk(peak * peak)
        + wave_risk(gene.profile.periods, store.data.rows)
    )


cdef const Column *target_column(Store *store, int g) noexcept nogil:
    cdef const Data *data = store.data
    cdef uint64_t key = mix(~<uint64_t>g) | 1
    cdef Column *column = find(store, key)
    cdef bint is_logged = g == EXP and store.rules.centred_regression
    cdef Py_ssize_t i
    cdef bint is_squared = g == SQRT and store.rules.centred_regression
    store.weighting = &store.weightings[is_logged + 2 * is_squared]
    if column == NULL:
        column = claim(store, key)
        for i in range(data.rows):
            column.values[i] = max(data.y[i], store.log_floor) if is_logged else data.y[i]
        column.usable = functions.apply_inverse(g, column.values, data.rows)
        if column.usable:
            weigh(store, column)
            standardise(store, column)
    return column


cdef void evaluate_compound(Store *store, const Gene *gene, double *out) noexcept nogil:
    cdef Py_ssize_t n, start = 0, rows = store.data.rows
    cdef Evaluator evaluator
    start_evaluator(
        &evaluator, &gene.program, Rows(store.data.X, rows, 1, rows), BLOCK, store.scratch
    )
    while start < rows:
        n = min(rows - start, <Py_ssize_t>BLOCK)
        memcpy(out + start, evaluate(&evaluator, NULL, start, n), n * sizeof(double))
        start += n


cdef const Column *term_column(Store *store, const Gene *gene) noexcept nogil:
    cdef const Data *data = store.data
    cdef uint64_t other = store.weighting - &store.weightings[0]
    cdef uint64_t key = (mix(gene.key + other) if other else gene.key) | 1
    cdef Column *column = find(store, key)
    cdef double largest = 0
    if column == NULL:
        column = claim(store, key)
        if gene.compound == NULL:
            evaluate_term(&gene.term, data.X, data.rows, column.values)
        else:
            evaluate_compound(store, gene, column.values)
        if not store.weighting.is_uniform:
            largest = vecmath.largest_magnitude(column.values, data.rows)
        weigh(store, column)
        standardise(store, column)
        column.risk = risk_nats(store, column, gene, largest) if store.rules.charge_risks else 0
    return column


cdef const Column *rearranged_column(
    Store *store, const Column *term, const Column *target
) noexcept nogil:
    cdef uint64_t key = mix(term.key + 3 * target.key) | 1
    cdef Column *column = find(store, key)
    if column == NULL:
        column = claim(store, key)
        multiply_by_target(
            store, term, (term.mean - q_origin(store, term)) / term.length, target, column.values
        )
        standardise(store, column)
    return column


cdef void multiply_by_target(
    const Store *store, const Column *term, double offset, const Column *target, double *out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double mean = target.mean, length = target.length
    cdef const Data *data = store.data
    cdef const double *root_weights = store.weighting.root_weights
    cdef const double *u = term.values
    cdef const double *z = target.values
    vecmath.divide(z, root_weights, data.rows, out)
    for i in range(data.rows):
        out[i] = -(mean + length * out[i]) * (u[i] + offset * root_weights[i])


cdef double multiply_columns(
    Store *store, const Column *a, const Column *b, bint is_scored
) noexcept nogil:
    cdef Py_ssize_t edge = store.data.held_out, last = store.data.rows - edge
    cdef double fitted = dot(a.values + edge, b.values + edge, last - edge), scored = fitted
    if edge:
        fitted += dot(a.values, b.values, edge)
        scored += dot(a.values + last, b.values + last, edge)
        remember(&store.products, product_key(store, a, b, True), scored)
    remember(&store.products, product_key(store, a, b, False), fitted)
    store.passes += 1
    return scored if is_scored else fitted
