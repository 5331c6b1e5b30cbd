from libc.math cimport INFINITY, exp, sqrt
from libc.stdlib cimport calloc, free, malloc

from .._kernels cimport vecmath
from .._kernels.blas cimport dot
from .._kernels.codes cimport EXP, ID
from .._kernels.gram cimport gram_bytes, place_gram, removal_costs, solve_gram
from .._kernels.intervals cimport Interval
from .description cimport genome_risk, reach_risk
from .genome cimport genome_key, remove_gene
from .problem cimport Data, longest_genome
from .products cimport Product
from .store cimport (
    close_store,
    inner_product,
    q_origin,
    rearranged_column,
    target_column,
    term_column,
)

cdef enum:
    VERDICT_BITS = 17
    BLOCK = 1024
    NO_VICTIM = -1

cdef double DEPENDENT = 1e-10  # squared distance of a unit column from the others' span
# Evolution exploits rounding error through huge weights that cancel. On unit columns and a
# unit target, honest fits stay far below this sum of squared weights.
cdef double HEAVIEST = 1e6
cdef double DOUBTFUL = 1e-9  # per unit of that sum; a smaller error comes from real residuals
cdef double POLE = 1e-4  # of the denominator's mean


cdef struct Sum:
    # roots · constant + Σ weights · columns
    int count
    double constant
    const double *columns[<int>GENOME_CAPACITY]
    double weights[<int>GENOME_CAPACITY]


cdef bint open_judge(Judge *judge) noexcept nogil:
    cdef size_t capacity = longest_genome(judge.store.rules)
    cdef size_t scored_count = capacity * (capacity + 1)
    judge.verdicts = <Verdict *>calloc(1 << VERDICT_BITS, sizeof(Verdict))
    judge.seen = <char *>calloc(judge.store.data.features + 1, 1)
    judge.scored = <double *>malloc(scored_count * sizeof(double) + gram_bytes(capacity))
    if not (judge.verdicts and judge.seen and judge.scored):
        return False
    place_gram(&judge.system, capacity, judge.scored + scored_count)
    return True


cdef void close_judge(Judge *judge) noexcept nogil:
    free(judge.verdicts)
    free(judge.seen)
    free(judge.scored)
    close_store(&judge.store)


cdef int fetch_columns(Judge *judge, const Genome *genome) noexcept nogil:
    """Returns the first gene that has no usable column, if any."""
    cdef Store *store = &judge.store
    cdef const Column *column
    cdef int j
    for j in range(genome.count):
        column = judge.terms[j] = term_column(store, genome.genes[j])
        if not column.usable:
            return j
        if j >= genome.p_count:
            column = rearranged_column(store, column, judge.target)
            if not column.usable:
                return j
        judge.regressors[j] = column
    return NO_VICTIM


cdef void gather_system(Judge *judge, int m) noexcept nogil:
    cdef Product product
    cdef int i, j
    judge.system.size = m
    for j in range(m):
        for i in range(j, m):
            product = inner_product(&judge.store, judge.regressors[j], judge.regressors[i])
            judge.system.matrix[j * m + i] = product.fitted
            judge.scored[j * m + i] = product.scored
        product = inner_product(&judge.store, judge.regressors[j], judge.target)
        judge.system.rhs[j] = product.fitted
        judge.scored[m * m + j] = product.scored


cdef double regression_error(Judge *judge) noexcept nogil:
    """The rearranged regression's squared error on the scored rows, for a unit target."""
    cdef const double *coef = judge.system.coef
    cdef int i, j, m = judge.system.size
    cdef double cross, error = inner_product(&judge.store, judge.target, judge.target).scored
    for j in range(m):
        cross = -judge.scored[m * m + j]
        for i in range(j + 1, m):
            cross += judge.scored[j * m + i] * coef[i]
        error += coef[j] * (2 * cross + judge.scored[j * m + j] * coef[j])
    return error


cdef int least_useful(Judge *judge, const Genome *genome, double limit) noexcept nogil:
    """The gene whose removal costs least, if that is below `limit`."""
    cdef const double *costs = removal_costs(&judge.system)
    cdef int j, victim = NO_VICTIM
    for j in range(genome.p_count == 1, genome.count):
        if costs[j] < limit:
            victim, limit = j, costs[j]
    return victim


cdef void split_fraction(
    const Judge *judge, const Genome *genome, Sum *above, Sum *below
) noexcept nogil:
    cdef const Column *term
    cdef double weight
    cdef int j, k
    above.count, above.constant = genome.p_count, judge.target.mean
    below.count, below.constant = genome.count - genome.p_count, 1
    for j in range(genome.count):
        term, k = judge.terms[j], j - above.count
        weight = judge.target.length * judge.system.coef[j]
        if k < 0:
            above.columns[j], above.weights[j] = term.values, weight
        else:
            weight /= judge.regressors[j].length
            below.columns[k], below.weights[k] = term.values, weight
            above.constant -= weight * judge.regressors[j].mean
            below.constant += weight * (term.mean - q_origin(&judge.store, term)) / term.length


cdef Interval sum_bounds(
    const Judge *judge, const Genome *genome, const Sum *total, int first
) noexcept nogil:
    """On the wide box, for the sum whose genes start at `first`."""
    cdef Interval term, bounds = Interval(total.constant, total.constant)
    cdef const Column *column
    cdef double slope, a, b
    cdef int k
    for k in range(total.count):
        column, term = judge.terms[first + k], genome.genes[first + k].bounds
        slope = total.weights[k] / column.length
        a, b = slope * (term.low - column.mean), slope * (term.high - column.mean)
        bounds.low += min(a, b)
        bounds.high += max(a, b)
    return bounds


cdef void evaluate_sum(
    const Sum *total, const double *roots, Py_ssize_t start, Py_ssize_t n, double *out
) noexcept nogil:
    vecmath.shift_and_scale(roots + start, 0, NULL, total.constant, n, out)
    vecmath.add_columns(<const double **>total.columns, total.weights, total.count, start, n, out)


cdef double residual_error(Store *store, int g, const Sum *above, const Sum *below) noexcept nogil:
    """1 − R² from the model's predictions. Both sums carry the roots, which cancel."""
    cdef const Data *data = store.data
    cdef double x[<int>BLOCK]
    cdef double divisor[<int>BLOCK]
    cdef Py_ssize_t n, start = data.held_out
    cdef double error = 0
    store.passes += 8 + above.count + below.count
    while start < data.rows:
        n = min(data.rows - start, <Py_ssize_t>BLOCK)
        evaluate_sum(above, data.roots, start, n, x)
        evaluate_sum(below, data.roots, start, n, divisor)
        vecmath.divide(x, divisor, n, x)
        vecmath.apply(g, x, n)
        vecmath.shift_and_scale(x, 1, data.y + start, 1 / data.spread, n, x)
        vecmath.multiply_power(x, data.roots + start, 1, n, x)
        error += dot(x, x, n)
        start += n
    return error


cdef double risk_nats(const Judge *judge, const Genome *genome, double error) noexcept nogil:
    cdef Sum above, below
    cdef double excess, straying = 0
    cdef int j
    for j in range(genome.count):
        straying += judge.terms[j].risk
    if genome.g != ID or genome.count > genome.p_count:
        split_fraction(judge, genome, &above, &below)
        straying += reach_risk(1 / max(sum_bounds(judge, genome, &below, above.count).low, POLE))
    if genome.g == EXP and below.count == 0:  # or exp(log(x)) would hide the risk of x
        excess = exp(sum_bounds(judge, genome, &above, 0).high) - exp(above.constant)
        straying += reach_risk(excess * sqrt(judge.store.weight) / judge.store.data.spread)
    return genome_risk(genome, judge.system.coef, straying, error)


cdef double examine(Judge *judge, const Genome *genome, bint drop, int *victim) noexcept nogil:
    """Returns the error, unless it names a victim."""
    cdef Store *store = &judge.store
    cdef const Data *data = store.data
    cdef bint guided = store.rules.guided
    cdef int j, rank, m = genome.count
    cdef Sum above, below
    store.fit += 1
    store.passes += 1
    judge.target = target_column(store, genome.g)
    if not judge.target.usable:
        return INFINITY
    victim[0] = fetch_columns(judge, genome)
    if victim[0] != NO_VICTIM:
        return INFINITY
    gather_system(judge, m)
    rank = solve_gram(&judge.system, DEPENDENT)
    if guided and rank < m:
        victim[0] = judge.system.order[rank]
        return INFINITY
    cdef double error = regression_error(judge), heft = 1
    for j in range(m):
        heft += judge.system.coef[j] * judge.system.coef[j]
    cdef bint doubtful = error < DOUBTFUL * heft
    if drop or (guided and doubtful):
        victim[0] = least_useful(judge, genome, INFINITY if drop else data.exact)
    if victim[0] != NO_VICTIM or not heft < HEAVIEST or m + 1 >= data.rows - data.held_out:
        return INFINITY
    if genome.g == ID and m == genome.p_count and not doubtful:
        return error * (judge.target.length / data.spread) ** 2
    split_fraction(judge, genome, &above, &below)
    cdef double lowest = sum_bounds(judge, genome, &below, above.count).low
    cdef bint unsafe = store.rules.guarded and not lowest > POLE
    if unsafe and not doubtful:
        return INFINITY
    error = residual_error(store, genome.g, &above, &below)
    if error <= data.exact:  # an exact law is believed even if the box has a corner without a value
        return data.exact
    return error if error < INFINITY and not unsafe else INFINITY


cdef Verdict judge_genome(Judge *judge, Genome *genome, int drops) noexcept nogil:
    cdef Verdict *verdict
    cdef uint64_t key
    while genome.p_count > 0 and genome.count <= longest_genome(judge.store.rules):
        key = genome_key(genome) ^ (<uint64_t>(drops > 0) << 63)
        verdict = judge.verdicts + (key >> (64 - VERDICT_BITS))
        if verdict.key != key:
            verdict[0] = Verdict(key, INFINITY, 0, NO_VICTIM)
            verdict.error = <float>examine(judge, genome, drops > 0, &verdict.victim)
            if verdict.error < INFINITY and judge.store.rules.guarded:
                verdict.risk = <float>risk_nats(judge, genome, verdict.error)
        if verdict.victim == NO_VICTIM:
            return verdict[0]
        remove_gene(genome, verdict.victim)
        drops -= 1
    return Verdict(0, INFINITY, 0, NO_VICTIM)
