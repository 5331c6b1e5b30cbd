"""Scores a genome from cached inner products, and removes the genes that it cannot use."""

from libc.math cimport INFINITY, exp, isfinite, log1p, sqrt
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from .._kernels cimport functions, vecmath
from .._kernels.blas cimport add_multiple, dot
from .._kernels.codes cimport EXP, ID
from .._kernels.gram cimport gram_bytes, inverse_form, place_gram, removal_costs, solve_gram
from .._kernels.intervals cimport Interval, undefined
from .._kernels.terms cimport evaluate_term
from .description cimport genome_risk, pole_risk, reach_risk, usual_spread
from .genes cimport Gene
from .genome cimport fitted_constants, genome_key, remove_gene
from .prefetching cimport prefetch
from .problem cimport PROBES, Data, longest_genome
from .reweighting cimport MOST_REWEIGHTED_TERMS, reweight
from .store cimport (
    close_store,
    inner_product,
    prefetch_product,
    q_origin,
    rearranged_column,
    target_column,
    term_column,
)
from .sums cimport evaluate_sum

cdef enum:
    SCORE_BITS = 17
    BLOCK = 1024
    NO_GENE = -1

cdef double DEPENDENT = 1e-10  # squared distance of a unit column from the others' span
# Evolution exploits rounding error through huge weights that cancel. On unit columns and a
# unit target, honest fits stay far below this sum of squared weights.
cdef double MOST_SQUARED_WEIGHTS = 1e6
cdef double ROUNDING = 1e-9  # per unit of that sum; a smaller error comes from real residuals
cdef double POLE = 1e-4  # of the denominator's mean
cdef double STEEP = 0.2  # a denominator that falls below this share of its mean biases the fit
cdef double WORTH_MENDING = 0.3  # of the regression's error
cdef double CLOSE_TO_A_POLE = 0.03  # only a regression with less error may have one between rows


cdef bint open_scorer(Scorer *scorer) noexcept nogil:
    cdef size_t capacity = longest_genome(scorer.store.rules)
    scorer.scores = <Score *>calloc(1 << SCORE_BITS, sizeof(Score))
    scorer.seen = <char *>calloc(scorer.store.data.features + 1, 1)
    scorer.memory = malloc(2 * gram_bytes(capacity))
    if not (scorer.scores and scorer.seen and scorer.memory):
        return False
    place_gram(&scorer.system, capacity, scorer.memory)
    place_gram(&scorer.scored, capacity, <char *>scorer.memory + gram_bytes(capacity))
    return True


cdef void close_scorer(Scorer *scorer) noexcept nogil:
    free(scorer.scores)
    free(scorer.seen)
    free(scorer.memory)
    close_store(&scorer.store)


cdef int fetch_columns(Scorer *scorer, const Genome *genome) noexcept nogil:
    """Returns the first gene that has no usable column, if any."""
    cdef Store *store = &scorer.store
    cdef const Column *column
    cdef int i, j
    for j in range(genome.count):
        column = scorer.terms[j] = term_column(store, genome.genes[j])
        if not column.usable:
            return j
        if j >= genome.p_count:
            column = rearranged_column(store, column, scorer.target)
            if not column.usable:
                return j
        scorer.regressors[j] = column
        prefetch_product(store, column, scorer.target)
        for i in range(j + 1):
            prefetch_product(store, column, scorer.regressors[i])
    return NO_GENE


cdef inline GramSystem *gather_system(Scorer *scorer, int m, bint is_scored) noexcept nogil:
    cdef GramSystem *system = &scorer.scored if is_scored else &scorer.system
    cdef Store *store = &scorer.store
    cdef const Column *column
    cdef int i, j
    system.size = m
    for j in range(m):
        column = scorer.regressors[j]
        for i in range(j, m):
            system.matrix[j * m + i] = inner_product(store, column, scorer.regressors[i], is_scored)
        system.rhs[j] = inner_product(store, column, scorer.target, is_scored)
    return system


cdef double regression_error(Scorer *scorer) noexcept nogil:
    """The rearranged regression's squared error on the scored rows, for a unit target."""
    cdef const double *coef = scorer.system.coef
    cdef int i, j, m = scorer.system.size
    cdef bint holds_out = scorer.store.data.held_out > 0
    cdef const GramSystem *scored = gather_system(scorer, m, True) if holds_out else &scorer.system
    cdef double cross, error = inner_product(&scorer.store, scorer.target, scorer.target, holds_out)
    for j in range(m):
        cross = -scored.rhs[j]
        for i in range(j + 1, m):
            cross += scored.matrix[j * m + i] * coef[i]
        error += coef[j] * (2 * cross + scored.matrix[j * m + j] * coef[j])
    return error


cdef int least_useful(Scorer *scorer, const Genome *genome, double limit) noexcept nogil:
    """The gene whose removal costs least, if that is below `limit`."""
    cdef const double *costs = removal_costs(&scorer.system)
    cdef int j, spare_gene = NO_GENE
    for j in range(genome.p_count == 1, genome.count):
        if costs[j] < limit:
            spare_gene, limit = j, costs[j]
    return spare_gene


cdef void split_fraction(
    const Scorer *scorer, const Genome *genome, Sum *above, Sum *below
) noexcept nogil:
    cdef const Column *term
    cdef double weight
    cdef int j, k
    above.count, above.constant = genome.p_count, scorer.target.mean
    below.count, below.constant = genome.count - genome.p_count, 1
    for j in range(genome.count):
        term, k = scorer.terms[j], j - above.count
        weight = scorer.target.length * scorer.system.coef[j]
        if k < 0:
            above.columns[j], above.weights[j] = term.values, weight
        else:
            weight /= scorer.regressors[j].length
            below.columns[k], below.weights[k] = term.values, weight
            above.constant -= weight * scorer.regressors[j].mean
            below.constant += weight * (term.mean - q_origin(&scorer.store, term)) / term.length


cdef bint is_of_one_variable(const Genome *genome, int first, int count) noexcept nogil:
    cdef const Gene *gene
    cdef int j
    for j in range(first, first + count):
        gene = genome.genes[j]
        if gene.compound or gene.term.count > 1 or (
            gene.term.factors[0].variable != genome.genes[first].term.factors[0].variable
        ):
            return False
    return count > 1


cdef Interval seen_bounds(
    const Scorer *scorer, const Genome *genome, const Sum *total, int first
) noexcept nogil:
    """On the probes and some rows. In one variable they tell more than the terms' bounds."""
    cdef const Data *data = scorer.store.data
    cdef const double *root_weights = scorer.store.weighting.root_weights
    cdef double x[<int>BLOCK]
    cdef double term[<int>PROBES]
    cdef const Column *column
    cdef Py_ssize_t i, n = min(data.rows, <Py_ssize_t>(BLOCK - PROBES))
    cdef int k
    evaluate_sum(total, root_weights, 0, n, x)
    vecmath.divide(x, root_weights, n, x)
    vecmath.fill(total.constant, PROBES, x + n)
    for k in range(total.count):
        column = scorer.terms[first + k]
        evaluate_term(&genome.genes[first + k].term, data.probes, PROBES, term)
        for i in range(PROBES):
            x[n + i] += total.weights[k] / column.length * (term[i] - column.mean)
    cdef Interval bounds = Interval(x[0], x[0])
    for i in range(n + PROBES):
        bounds = Interval(min(bounds.low, x[i]), max(bounds.high, x[i]))
    return bounds if isfinite(vecmath.largest_magnitude(x, n + PROBES)) else undefined()


cdef Interval sum_bounds(
    const Scorer *scorer, const Genome *genome, const Sum *total, int first
) noexcept nogil:
    """On the wide box, for the sum whose genes start at `first`."""
    cdef Interval term, bounds = Interval(total.constant, total.constant)
    cdef const Column *column
    cdef double slope, a, b
    cdef int k
    if is_of_one_variable(genome, first, total.count):
        return seen_bounds(scorer, genome, total, first)
    for k in range(total.count):
        column, term = scorer.terms[first + k], genome.genes[first + k].profile.bounds
        slope = total.weights[k] / column.length
        a, b = slope * (term.low - column.mean), slope * (term.high - column.mean)
        bounds.low += min(a, b)
        bounds.high += max(a, b)
    return bounds


cdef double residual_error(Store *store, int g, const Sum *above, const Sum *below) noexcept nogil:
    """1 − R² from the model's predictions. Both sums carry the root weights, which cancel."""
    cdef const Data *data = store.data
    cdef double x[<int>BLOCK]
    cdef double divisor[<int>BLOCK]
    cdef Py_ssize_t n, start = data.held_out
    cdef double error = 0
    store.passes += 8 + above.count + below.count
    while start < data.rows:
        n = min(data.rows - start, <Py_ssize_t>BLOCK)
        evaluate_sum(above, store.weighting.root_weights, start, n, x)
        evaluate_sum(below, store.weighting.root_weights, start, n, divisor)
        vecmath.divide(x, divisor, n, x)
        functions.apply(g, x, n)
        vecmath.shift_and_scale(x, 1, data.y + start, 1 / data.spread, n, x)
        vecmath.multiply_power(x, data.root_weights + start, 1, n, x)
        error += dot(x, x, n)
        start += n
    return error


cdef double risk_nats(const Scorer *scorer, const Genome *genome, double error) noexcept nogil:
    """After `fit_genome`."""
    cdef const Sum *above = &scorer.above
    cdef const Sum *below = &scorer.below
    cdef const Store *store = &scorer.store
    cdef double excess, lowest, straying = 0
    cdef double poles = 0
    cdef int j
    for j in range(genome.count):
        straying += scorer.terms[j].risk
        poles += genome.genes[j].profile.has_pole * pole_risk(store.data.rows)
    if genome.g != ID or genome.count > genome.p_count:
        lowest = sum_bounds(scorer, genome, below, above.count).low
        if lowest > POLE:
            straying += reach_risk(1 / lowest)
        else:
            poles += pole_risk(store.data.rows)
    if genome.g == EXP:  # or exp(log(x)) would hide the risk of x
        excess = exp(sum_bounds(scorer, genome, above, 0).high) - exp(above.constant)
        # It strays where its terms do, and that is charged once.
        straying = max(straying, reach_risk(excess / store.data.headroom / usual_spread(
            store.data.spread / sqrt(store.weightings[0].total),
            0 if store.weightings[0].is_uniform else store.y_extent,
        )))
    return poles + genome_risk(genome, scorer.system.coef, straying, error)


cdef double intercept_saving(Scorer *scorer, const Genome *genome, double error) noexcept nogil:
    """After a fit of full rank. The final front drops an intercept not worth its cost."""
    cdef const Store *store = &scorer.store
    cdef double means[<int>GENOME_CAPACITY]
    cdef double intercept = scorer.target.mean / scorer.target.length
    cdef int j
    if not store.rules.intercept:
        return 0
    for j in range(genome.count):
        means[j] = scorer.regressors[j].mean / scorer.regressors[j].length
        intercept -= scorer.system.coef[j] * means[j]
    cdef double rise = (
        intercept * intercept / (1 / store.weighting.total + inverse_form(&scorer.system, means))
    )
    return max(0.0, store.rules.constant_nats - store.data.rows / 2.0 * log1p(rise / error))


cdef double fraction_error(Scorer *scorer, const Genome *genome, double regression) noexcept nogil:
    """The true error, of the model that it leaves in `scorer.above` and `scorer.below`."""
    cdef Store *store = &scorer.store
    cdef Sum above, below
    cdef double lowest = 1, error, mended
    split_fraction(scorer, genome, &scorer.above, &scorer.below)
    if store.rules.charge_risks and genome.count > genome.p_count:
        lowest = sum_bounds(scorer, genome, &scorer.below, genome.p_count).low
    error = (
        residual_error(store, genome.g, &scorer.above, &scorer.below)
        if lowest > POLE or regression < CLOSE_TO_A_POLE else INFINITY
    )
    if not (
        store.rules.centred_regression and genome.g == ID
        and genome.count <= MOST_REWEIGHTED_TERMS
        and lowest < STEEP and regression < WORTH_MENDING and error > store.data.exact
    ):
        return error
    above, below = scorer.above, scorer.below
    reweight(store.data, store.rules.intercept, &above, &below)
    mended = residual_error(store, ID, &above, &below)
    if not mended < error or not (
        mended < CLOSE_TO_A_POLE or sum_bounds(scorer, genome, &below, above.count).low > POLE
    ):
        return error
    scorer.above, scorer.below = above, below
    return mended


cdef double fit_genome(
    Scorer *scorer, const Genome *genome, bint drop, int *spare_gene
) noexcept nogil:
    """Returns the error, unless it names a spare_gene."""
    cdef Store *store = &scorer.store
    cdef const Data *data = store.data
    cdef bint prune = store.rules.prune_terms
    cdef int j, rank, m = genome.count
    store.fit += 1
    store.passes += 1
    scorer.target = target_column(store, genome.g)
    if not scorer.target.usable:
        return INFINITY
    spare_gene[0] = fetch_columns(scorer, genome)
    if spare_gene[0] != NO_GENE:
        return INFINITY
    gather_system(scorer, m, False)
    rank = solve_gram(&scorer.system, DEPENDENT)
    if prune and rank < m:
        spare_gene[0] = scorer.system.order[rank]
        return INFINITY
    cdef double error = regression_error(scorer), squared_weights = 1
    for j in range(m):
        squared_weights += scorer.system.coef[j] * scorer.system.coef[j]
    cdef bint near_rounding = error < ROUNDING * squared_weights
    if drop or (prune and near_rounding):
        spare_gene[0] = least_useful(scorer, genome, INFINITY if drop else data.exact)
    if spare_gene[0] != NO_GENE or not squared_weights < MOST_SQUARED_WEIGHTS:
        return INFINITY
    if 1 + m + fitted_constants(genome) >= data.rows - data.held_out:
        return INFINITY
    if genome.g == ID and m == genome.p_count and not near_rounding:
        return error * (scorer.target.length / data.spread) ** 2
    error = fraction_error(scorer, genome, error)
    return max(error, data.exact) if error < INFINITY else INFINITY


cdef inline uint64_t score_key(const Genome *genome, int drops) noexcept nogil:
    return genome_key(genome) ^ (<uint64_t>(drops > 0) << 63)


cdef inline Score *score_of(Scorer *scorer, uint64_t key) noexcept nogil:
    return scorer.scores + (key >> (64 - SCORE_BITS))


cdef void prefetch_score(Scorer *scorer, const Genome *genome, int drops) noexcept nogil:
    prefetch(score_of(scorer, score_key(genome, drops)))


cdef Score score_genome(Scorer *scorer, Genome *genome, int drops) noexcept nogil:
    cdef Score *score
    cdef uint64_t key
    while genome.p_count > 0 and genome.count <= longest_genome(scorer.store.rules):
        key = score_key(genome, drops)
        score = score_of(scorer, key)
        if score.key != key:
            score[0] = Score(key, INFINITY, 0, 0, NO_GENE)
            score.error = <float>fit_genome(scorer, genome, drops > 0, &score.spare_gene)
            if score.error < INFINITY and scorer.store.rules.charge_risks:
                score.risk = <float>risk_nats(scorer, genome, score.error)
            if score.error < INFINITY and scorer.store.rules.constant_nats:
                score.saving = <float>intercept_saving(scorer, genome, score.error)
        if score.spare_gene == NO_GENE:
            return score[0]
        remove_gene(genome, score.spare_gene)
        drops -= 1
    return Score(0, INFINITY, 0, 0, NO_GENE)


cdef bint solve_genome(Scorer *scorer, const Genome *genome) noexcept nogil:
    scorer.store.fit += 1
    scorer.target = target_column(&scorer.store, genome.g)
    if genome.count > longest_genome(scorer.store.rules) or not scorer.target.usable:
        return False
    if fetch_columns(scorer, genome) != NO_GENE:
        return False
    gather_system(scorer, genome.count, False)
    solve_gram(&scorer.system, DEPENDENT)
    return True


cdef double regression_error_of(Scorer *scorer, const Genome *genome) noexcept nogil:
    cdef uint64_t key = ~genome_key(genome)
    cdef Score *score = score_of(scorer, key)
    if score.key != key:
        score.key = key
        score.error = <float>regression_error(scorer) if solve_genome(scorer, genome) else 0
    return score.error


cdef void read_weights(const Scorer *scorer, const Genome *genome, Weights *out) noexcept nogil:
    cdef Sum above, below
    cdef const Column *term
    cdef int j
    split_fraction(scorer, genome, &above, &below)
    out.intercept = above.constant / below.constant
    for j in range(genome.count):
        term = scorer.terms[j]
        out.weights[j] = above.weights[j] if j < above.count else below.weights[j - above.count]
        out.weights[j] /= term.length * below.constant
        out.origins[j] = term.mean
        if j < above.count:
            out.intercept -= out.weights[j] * term.mean


cdef void read_residuals(
    const Scorer *scorer, int count, int left_out, Py_ssize_t rows, double *out
) noexcept nogil:
    cdef int j
    memcpy(out, scorer.target.values, rows * sizeof(double))
    for j in range(count):
        if j != left_out:
            add_multiple(-scorer.system.coef[j], scorer.regressors[j].values, <int>rows, out)
