"""The boundary between Python and the kernels: shapes, pointers, the GIL and the engine's state."""

import numpy as np

from ._kernels.functions import CODES

cimport cython
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree, PyMem_RawMalloc
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from . cimport cython_kernels as kernels
from ._engine cimport compound, drafting, genes, proving, scoring, store, tuning
from ._engine cimport population as lifecycle
from ._engine.assembly cimport Weights
from ._engine.compound cimport Compound
from ._engine.description cimport genome_nats
from ._engine.genome cimport Genome, append_gene, start_genome
from ._engine.population cimport Individual, Population, Worker
from ._engine.problem cimport GENOME_CAPACITY, MOST_TERMS, PROBES, Choices, Data, Rules
from ._engine.problem cimport BASE_UNITS, MOST_OPERATORS, Monomials
from ._engine.products cimport Entry, ProductTable
from ._engine.screening cimport SCREENED_ROWS
from ._kernels cimport functions as elementary
from ._kernels cimport ols, rational
from ._kernels.codes cimport FUNCTION_COUNT
from ._kernels.enclosure cimport Constraints
from ._kernels.intervals cimport Interval
from ._kernels.terms cimport Factor, Term, product_bounds

cdef extern from "tirc.h":
    enum:
        TIRC_MAX_EXPONENT
        TIRC_MAX_COLUMNS

MAX_EXPONENT = TIRC_MAX_EXPONENT
MAX_COLUMNS = TIRC_MAX_COLUMNS
MAX_TERMS = MOST_TERMS
PROBE_ROWS = PROBES
MAX_BASE_UNITS = BASE_UNITS
COMPOUND = -1  # in place of a term's function
PRODUCT, VARIABLE, FACTOR = compound.PRODUCT, compound.VARIABLE, compound.FACTOR


@cython.final
cdef class Scratch:
    cdef void *memory

    def __cinit__(self, size_t size):
        self.memory = PyMem_RawMalloc(size)
        if self.memory == NULL:
            raise MemoryError(f"could not allocate {size:,} bytes of scratch")

    def __dealloc__(self):
        PyMem_RawFree(self.memory)


cdef int check(int status) except -1:
    if status == kernels.NOT_FINITE:
        raise ValueError("the columns and y must be finite, and small enough to be summed")
    if status == kernels.OUTSIDE_DOMAIN:
        raise ValueError("y has a value that g cannot reach, or whose inverse is not finite")
    if status != kernels.OK:
        raise ValueError("a size, function, exponent or weight is out of range")
    return 0


cdef int match(str name, Py_ssize_t length, Py_ssize_t expected, str unit) except -1:
    if length != expected:
        raise ValueError(f"{name} has length {length}, but there are {expected} {unit}")
    return 0


cdef const double *weights_of(const double[::1] weights, Py_ssize_t rows) except? NULL:
    if weights is None:
        return NULL
    match("sample_weight", weights.shape[0], rows, "rows")
    return &weights[0]


def evaluate_terms(const double[::1, :] X, const int[:, ::1] exponents, const int[::1] functions):
    cdef Py_ssize_t rows = X.shape[0], features = X.shape[1], terms = exponents.shape[0]
    cdef int status
    match("each row of exponents", exponents.shape[1], features, "columns in X")
    match("functions", functions.shape[0], terms, "rows of exponents")
    result = np.empty((rows, terms), order="F")
    cdef double[::1, :] out = result
    cdef Scratch scratch = Scratch(kernels.terms_scratch(features))
    with nogil:
        status = kernels.evaluate_terms(
            &X[0, 0], rows, features, &exponents[0, 0], &functions[0], terms, &out[0, 0],
            scratch.memory,
        )
    check(status)
    return result


def solve_ols(const double[:, :] A, const double[::1] y, const double[::1] weights):
    """A is contiguous in either order, and the weights are not negative."""
    cdef bint is_row_major = not A.is_f_contig()
    cdef Py_ssize_t rows = A.shape[0], columns = A.shape[1]
    cdef double intercept, sse
    cdef int status, rank
    match("y", y.shape[0], rows, "rows")
    if A.size and is_row_major and not A.is_c_contig():
        check(kernels.BAD_ARGUMENT)
    check(kernels.OK if rows > 0 and columns <= TIRC_MAX_COLUMNS else kernels.BAD_ARGUMENT)
    cdef const double *w = weights_of(weights, rows)
    result = np.empty(columns)
    cdef double[::1] coef = result
    cdef Scratch scratch = Scratch(kernels.fit_scratch(columns))
    with nogil:
        status = ols.solve_ols(
            &A[0, 0], is_row_major, &y[0], w, rows, columns, &coef[0], &intercept, &sse, &rank,
            scratch.memory,
        )
    check(status)
    return result, intercept, sse, rank


def fit_rational(
    const double[::1, :] P, const double[::1, :] Q, const double[::1] y,
    const double[::1] weights, int g,
):
    cdef Py_ssize_t rows = P.shape[0], p_columns = P.shape[1], q_columns = Q.shape[1]
    cdef double intercept, sse
    cdef int status
    match("Q", Q.shape[0], rows, "rows in P")
    match("y", y.shape[0], rows, "rows")
    cdef const double *w = weights_of(weights, rows)
    result = np.empty(p_columns + q_columns)
    cdef double[::1] coef = result
    cdef Scratch scratch = Scratch(kernels.fit_scratch(p_columns + q_columns))
    with nogil:
        status = kernels.fit_rational(
            &P[0, 0], &Q[0, 0], rows, p_columns, q_columns, &y[0], w, g,
            &coef[0], &intercept, &sse, scratch.memory,
        )
    check(status)
    return result[:p_columns], result[p_columns:], intercept, sse


def pareto_ranks(const double[:, ::1] F):
    cdef int status
    result = np.empty(F.shape[0], np.intp)
    cdef Py_ssize_t[::1] ranks = result
    cdef Scratch scratch = Scratch(kernels.ranking_scratch(F.shape[0], F.shape[1]))
    with nogil:
        status = kernels.pareto_ranks(&F[0, 0], F.shape[0], F.shape[1], &ranks[0], scratch.memory)
    check(status)
    return result


def crowding_distance(const double[:, ::1] F, const Py_ssize_t[::1] ranks):
    cdef const Py_ssize_t *fronts = NULL
    cdef int status
    if ranks is not None:
        match("ranks", ranks.shape[0], F.shape[0], "rows")
        fronts = &ranks[0]
    result = np.empty(F.shape[0])
    cdef double[::1] distances = result
    cdef Scratch scratch = Scratch(kernels.ranking_scratch(F.shape[0], F.shape[1]))
    with nogil:
        status = kernels.crowding_distance(
            &F[0, 0], F.shape[0], F.shape[1], fronts, &distances[0], scratch.memory
        )
    check(status)
    return result


def nsga2_select(const double[:, ::1] F, Py_ssize_t k):
    cdef int status
    result = np.empty(k, np.intp)
    cdef Py_ssize_t[::1] chosen = result
    cdef Scratch scratch = Scratch(kernels.ranking_scratch(F.shape[0], F.shape[1]))
    with nogil:
        status = kernels.nsga2_select(
            &F[0, 0], F.shape[0], F.shape[1], k, &chosen[0], scratch.memory
        )
    check(status)
    return result


def invert(int g, y):
    """g⁻¹(y), or None if that is not defined and finite for every value."""
    check(kernels.OK if kernels.ID <= g <= kernels.TAN else kernels.BAD_ARGUMENT)
    result = np.array(y, np.float64)
    cdef double[::1] z = result
    return result if elementary.apply_inverse(g, &z[0], z.shape[0]) else None


cdef int read_term(term, Py_ssize_t features, Term *out) except -1:
    """`out` has room for one factor per feature."""
    cdef int variable, exponent
    function, factors = term
    if not (kernels.ID <= function <= kernels.SQRT and factors):
        raise ValueError(f"{term} is no term")
    out.function, out.count = function, 0
    for variable, exponent in factors:
        if not (0 <= variable < features and -MAX_EXPONENT <= exponent <= MAX_EXPONENT):
            raise ValueError(f"{term} has a variable or an exponent out of range")
        genes.set_exponent(out, variable, exponent)
    return 0


def term_bounds(term, const double[:, ::1] box):
    """The term's least and greatest value on the box; not finite if it has no value somewhere."""
    cdef Scratch scratch = Scratch((box.shape[0] + 1) * sizeof(Factor))
    cdef Term parsed = Term(0, 0, <Factor *>scratch.memory)
    match("each row of the box", box.shape[1], 2, "ends to an interval")
    read_term(term, box.shape[0], &parsed)
    cdef Interval bounds = elementary.function_bounds(
        parsed.function, product_bounds(&parsed, <const Interval *>&box[0, 0], NULL)
    )
    return bounds.low, bounds.high


@cython.final
cdef class RationalRegression:
    """The regression of `fit_rational`, for rows that arrive in parts."""

    cdef Scratch scratch
    cdef ols.Moments moments
    cdef Py_ssize_t p_count
    cdef int g

    def __cinit__(self, Py_ssize_t p_count, Py_ssize_t q_count, int g):
        check(kernels.OK if (
            min(p_count, q_count) >= 0 and p_count + q_count <= TIRC_MAX_COLUMNS
            and kernels.ID <= g <= kernels.TAN
        ) else kernels.BAD_ARGUMENT)
        self.scratch, self.p_count, self.g = (
            Scratch(ols.moments_bytes(p_count + q_count)), p_count, g
        )
        ols.start_moments(&self.moments, p_count + q_count, self.scratch.memory)

    def add(self, const double[::1, :] terms, const double[::1] y, const double[::1] weights):
        """Takes the columns of p and then of q. False if they, or g⁻¹(y), are not finite."""
        cdef int status
        match("each row", terms.shape[1], self.moments.width - 1, "columns")
        match("y", y.shape[0], terms.shape[0], "rows")
        cdef const double *w = weights_of(weights, terms.shape[0])
        with nogil:
            status = rational.add_rational_rows(
                &self.moments, &terms[0, 0], self.p_count, &terms[0, self.p_count], &y[0], w,
                terms.shape[0], self.g,
            )
        return status == kernels.OK

    def solve(self):
        """The weights of p and of q, and then the intercept."""
        result = np.empty(self.moments.width)
        cdef double[::1] coef = result
        rational.solve_rational(&self.moments, self.p_count, &coef[0], &coef[len(result) - 1])
        return result


cdef int read_choices(codes, Choices *out) except -1:
    out.count = 0
    for code in sorted(set(codes).intersection(range(FUNCTION_COUNT))):
        out.codes[out.count] = code
        out.count += 1
    return check(kernels.OK if out.count else kernels.BAD_ARGUMENT)


cdef int read_odds(odds, int *out) except -1:
    cdef int i
    check(kernels.OK if (
        len(odds) <= MOST_OPERATORS and 0 <= min(odds) and 0 < max(odds) < 10_000
    ) else kernels.BAD_ARGUMENT)
    for i in range(len(odds)):
        out[i] = odds[i]
    return 0


cdef bint read_compound(parts, int features, Compound *out) except -1:
    """False if it is too large."""
    cdef int kind, parent, which
    cdef bint fitted
    cdef double value
    compound.start_compound(out)
    for kind, parent, which, fitted, value in parts:
        if out.count == compound.MOST_PARTS:
            return False
        if not (
            0 <= parent < out.count and kind in (PRODUCT, VARIABLE, FACTOR)
            and out.parts[parent].kind == (FACTOR if kind == PRODUCT else PRODUCT)
            and 0 <= which < (features if kind == VARIABLE else <int>FUNCTION_COUNT)
        ):
            raise ValueError(f"part {out.count} of a compound term is out of place or of range")
        compound.add_part(out, kind, parent, which, value, fitted)
    return True


cdef genes.Gene *read_gene(term, genes.GenePool *pool) except? NULL:
    cdef Compound draft
    if term[0] != COMPOUND:
        read_term(term, pool.data.features, &pool.draft)
        return genes.intern_draft(pool) if pool.draft.count else NULL
    if pool.rules.wide and read_compound(term[1], pool.data.features, &draft):
        return genes.intern_compound(pool, &draft)
    return NULL


cdef tuple term_of(const genes.Gene *gene):
    cdef const compound.Part *part
    cdef const Factor *factor
    if gene.compound == NULL:
        return gene.term.function, tuple([
            (factor.variable, factor.exponent) for factor in gene.term.factors[:gene.term.count]
        ])
    return COMPOUND, tuple([
        (part.kind, part.parent, part.which, part.fitted, part.value)
        for part in gene.compound.parts[1:gene.compound.count]
    ])


cdef tuple structure_of(const Genome *genome):
    terms = tuple([term_of(genome.genes[i]) for i in range(genome.count)])
    return genome.g, terms[:genome.p_count], terms[genome.p_count:]


@cython.final
cdef class Engine:
    """One population. Threads may call `score` at once, each with its own number and part.

    A structure is (g, p, q). Each term of p and q is (function, ((variable, exponent), …)), or
    (COMPOUND, ((kind, parent, which, fitted, value), …)) as in `_engine/compound.pxd`, without
    the root.
    """

    cdef Data data
    cdef Data first_rows
    cdef Rules rules
    cdef Constraints constraints
    cdef Population population
    cdef readonly int threads
    cdef list arrays

    def __cinit__(self, rows, settings, int threads, size_t cache_bytes):
        cdef int population = settings.population
        self.arrays = []
        self.read_rows(rows)
        self.read_settings(settings)
        check(kernels.OK if population > 0 and threads > 0 else kernels.BAD_ARGUMENT)
        if not (
            genes.open_pool(&self.population.pool, &self.data, &self.rules, population)
            and lifecycle.open_population(&self.population, population)
        ):
            raise MemoryError("could not allocate the population")
        self.open_workers(threads)
        if self.rules.screening:
            self.first_rows = self.data
            self.first_rows.rows = SCREENED_ROWS
            self.first_rows.X = self.keep(
                "X", np.asfortranarray(rows.X[:SCREENED_ROWS]), SCREENED_ROWS * self.data.features
            )
            self.open_scorers(&self.first_rows, cache_bytes // 16)
            cache_bytes -= cache_bytes // 16
        self.open_scorers(&self.data, cache_bytes)
        self.open_tools()

    cdef const double *keep(self, str name, values, Py_ssize_t length) except NULL:
        """The values of an array in the order of its memory, for as long as the engine lives."""
        cdef const double[::1] flat = values.ravel("K")
        match(name, flat.shape[0], length, "values to it")
        self.arrays.append(flat)
        return &flat[0]

    cdef int read_rows(self, rows) except -1:
        cdef Data *data = &self.data
        data.rows, data.features = rows.X.shape
        data.plain_features, data.noise = rows.plain_features, rows.noise
        data.headroom = rows.headroom
        data.held_out, data.spread, data.exact = rows.held_out, rows.spread, rows.exact
        check(kernels.OK if (
            data.features > 0 and 0 <= 2 * data.held_out < data.rows
        ) else kernels.BAD_ARGUMENT)
        data.X = self.keep("X", np.asfortranarray(rows.X), data.rows * data.features)
        data.y = self.keep("y", rows.y, data.rows)
        data.root_weights = self.keep("root_weights", rows.root_weights, data.rows)
        data.box = <const Interval *>self.keep("box", rows.box.copy("C"), 2 * data.features)
        data.wide_box = <const Interval *>self.keep(
            "wide_box", rows.wide_box.copy("C"), 2 * data.features
        )
        data.probes = self.keep("probes", np.asfortranarray(rows.probes), PROBES * data.features)
        data.mean_logs = self.keep("mean_logs", rows.mean_logs, data.features)
        data.gaps = self.keep("gaps", rows.gaps, data.features)
        if rows.requirements is not None:
            self.read_requirements(rows.requirements)
        if rows.dimensions is not None:
            self.read_dimensions(rows.dimensions)
        return 0

    cdef int read_requirements(self, requirements) except -1:
        cdef const signed char[::1] slopes = requirements.slopes
        match("slopes", slopes.shape[0], self.data.features, "variables")
        self.arrays.append(slopes)
        self.constraints.domain = <const Interval *>self.keep(
            "domain", requirements.domain.copy("C"), 2 * self.data.features
        )
        self.constraints.y_range.low, self.constraints.y_range.high = requirements.y_range
        if any(requirements.slopes):
            self.constraints.slopes = &slopes[0]
        self.data.constraints = &self.constraints
        return 0

    cdef int read_dimensions(self, dimensions) except -1:
        cdef const float[::1] exponents = dimensions.exponents.astype(np.float32).ravel()
        match("dimensions", exponents.shape[0], BASE_UNITS * (self.data.features + 1), "exponents")
        self.arrays.append(exponents)
        self.data.dimensions = &exponents[0]
        self.read_monomials(dimensions.pure_numbers, &self.data.pure_numbers)
        return self.read_monomials(dimensions.like_y, &self.data.like_y)

    cdef int read_monomials(self, list monomials, Monomials *out) except -1:
        cdef Scratch scratch = Scratch(
            len(monomials) * sizeof(Term) + (sum(map(len, monomials)) + 1) * sizeof(Factor)
        )
        cdef Term *terms = <Term *>scratch.memory
        cdef Factor *free = <Factor *>(terms + len(monomials))
        cdef int i
        self.arrays.append(scratch)
        for i, factors in enumerate(monomials):
            terms[i].factors = free
            read_term((kernels.ID, factors), self.data.features, terms + i)
            free += terms[i].count
        out.count, out.terms = len(monomials), terms
        return 0

    cdef int read_settings(self, settings) except -1:
        cdef Rules *rules = &self.rules
        plain = [f for f in settings.functions if CODES[f] <= kernels.SQRT] or ["id"]
        read_choices([CODES[f] for f in plain], &rules.functions)
        read_choices([CODES[f] for f in settings.outer_functions], &rules.outers)
        read_choices(
            [CODES["id" if f == "sqrt" else f] for f in settings.functions], &rules.factor_functions
        )
        rules.lowest_exponent, rules.highest_exponent = settings.exponents
        rules.max_terms, rules.largest_term = settings.max_terms, settings.largest_term
        rules.crossover_rate, rules.mutation_rate = settings.crossover_rate, settings.mutation_rate
        rules.penalty, rules.structure_weight = settings.penalty, settings.structure_weight
        rules.constant_nats = settings.constant_nats
        rules.unit_bound_nats = settings.unit_bound_nats
        rules.wide, rules.tuned_share = settings.wide, settings.tuned_share
        read_odds(settings.move_odds, rules.move_odds)
        read_odds(settings.edit_odds, rules.edit_odds)
        read_odds(settings.shape_odds, rules.shape_odds)
        rules.rational, rules.intercept = settings.rational, settings.intercept
        rules.generational = settings.generational
        rules.centred_regression = settings.centred_regression
        rules.growth_operators, rules.prune_terms = settings.growth_operators, settings.prune_terms
        rules.charge_risks = settings.charge_risks
        rules.screening = settings.screening and self.data.rows >= 2 * SCREENED_ROWS
        rules.tournament = settings.tournament
        return check(kernels.OK if (
            0 < rules.max_terms <= MOST_TERMS and (rules.lowest_exponent or rules.highest_exponent)
            and -MAX_EXPONENT <= rules.lowest_exponent <= rules.highest_exponent <= MAX_EXPONENT
        ) else kernels.BAD_ARGUMENT)

    cdef int open_workers(self, int threads) except -1:
        self.population.workers = <Worker *>PyMem_RawCalloc(threads, sizeof(Worker))
        if self.population.workers == NULL:
            raise MemoryError()
        self.threads = self.population.worker_count = threads
        return 0

    cdef int open_scorers(self, const Data *data, size_t cache_bytes) except -1:
        # A lost product costs a pass over the rows, so long columns earn a larger table.
        cdef int thread, bits = 16 if data.rows < 200 else 17 if data.rows < 2000 else 19
        cdef size_t values = store.store_values(data, &self.rules, cache_bytes // self.threads)
        cdef Worker *worker
        cdef scoring.Scorer *scorer
        # From NumPy, which asks the system for huge pages.
        cdef unsigned char[::1] entries = np.zeros(sizeof(Entry) << bits, np.uint8)
        cdef double[:, ::1] columns = np.empty((self.threads, values))
        self.arrays += [entries, columns]
        for thread in range(self.threads):
            worker = self.population.workers + thread
            scorer = &worker.scorer if data == &self.data else &worker.screen
            if not store.open_store(
                &scorer.store, data, &self.rules,
                &columns[thread, 0], values, ProductTable(<Entry *>&entries[0], bits),
            ) or not scoring.open_scorer(scorer):
                raise MemoryError()
        return 0

    cdef int open_tools(self) except -1:
        cdef Worker *worker
        for worker in self.population.workers[:self.threads]:
            if self.data.constraints != NULL and not proving.open_prover(&worker.prover):
                raise MemoryError()
            if self.rules.wide and not (
                genes.open_pool(&worker.pool, &self.data, &self.rules, 0)
                and drafting.open_drafter(&worker.drafter, &worker.pool)
                and tuning.open_tuner(&worker.tuner, &worker.scorer, &worker.pool)
            ):
                raise MemoryError()
        return 0

    def __dealloc__(self):
        cdef Worker *worker
        for worker in self.population.workers[:self.threads]:
            scoring.close_scorer(&worker.scorer)
            scoring.close_scorer(&worker.screen)
            drafting.close_drafter(&worker.drafter)
            proving.close_prover(&worker.prover)
            tuning.close_tuner(&worker.tuner)
            genes.close_pool(&worker.pool)
        PyMem_RawFree(self.population.workers)
        lifecycle.close_population(&self.population)
        genes.close_pool(&self.population.pool)

    cdef int check_memory(self, genes.GenePool *pool) except -1:
        if pool.out_of_memory:
            pool.out_of_memory = False
            raise MemoryError("could not allocate a term")
        return 0

    def breed(self, uint64_t seed, uint64_t generation):
        with nogil:
            lifecycle.breed(&self.population, seed, generation)
        self.check_memory(&self.population.pool)

    def adopt(self, list structures):
        """Makes these the children, without any terms that the rules do not admit."""
        cdef genes.GenePool *pool = &self.population.pool
        cdef Individual *child
        self.population.child_count, self.population.is_bred = 0, False
        if len(structures) > self.population.capacity:
            raise ValueError("there are more models than the population holds")
        for g, p, q in structures:
            if not kernels.ID <= g <= kernels.TAN or len(p) + len(q) > GENOME_CAPACITY:
                raise ValueError("a model has an unknown outer function, or too many terms")
            child = lifecycle.add_child(&self.population)
            start_genome(&child.genome, g)
            for place, term in enumerate([*p, *q]):
                append_gene(&child.genome, place >= len(p), read_gene(term, pool))
            if self.rules.prune_terms:
                child.drops = child.genome.count - self.rules.max_terms
        self.check_memory(&self.population.pool)

    def score(self, int thread, int part, int parts, int start):
        """Scores children for a moment. Returns the one to go on from, or None when done."""
        if not (0 <= thread < self.threads and parts > 0 and start >= 0):
            check(kernels.BAD_ARGUMENT)
        with nogil:
            start = lifecycle.score_children(
                &self.population, self.population.workers + thread, part, parts, start
            )
        self.check_memory(&self.population.workers[thread].pool)
        return start if start < self.population.child_count else None

    def survive(self, bint replace):
        with nogil:
            lifecycle.survive(&self.population, replace)

    def reinstate(self):
        """Makes the children the members, in their order."""
        lifecycle.reinstate(&self.population)

    def most_accurate(self):
        """The error and the size of the most accurate member."""
        cdef const Individual *best = lifecycle.most_accurate(&self.population)
        if best == NULL:
            return 1.0, 2
        return best.error, best.size

    def lowest_loss(self):
        return self.population.champion.loss

    cdef list structures(self, int start, int count):
        return [structure_of(&self.population.ranked[start + i].genome) for i in range(count)]

    def members(self):
        return self.structures(0, self.population.member_count)

    def children(self):
        """As bred, which lets the operators be tested apart from selection."""
        return self.structures(self.population.member_count, self.population.child_count)

    def champions(self):
        """The structure with the lowest loss so far, if there is one."""
        cdef const Individual *champion = &self.population.champion
        return [structure_of(&champion.genome)] if champion.loss < INFINITY else []

    def front(self, int rivals):
        """The structures that no member dominates, smallest first, and then some `rivals`.

        Each comes with its price, its risk, its loss, and the weights of p and of q, the intercept
        and the denominator's constant that its cached solve gives.
        """
        cdef scoring.Scorer *scorer = &self.population.workers.scorer
        cdef const Individual *member
        cdef const Genome *genome
        cdef Weights fit
        cdef int i, j
        front = []
        for i in range(lifecycle.list_front(&self.population, rivals)):
            member = self.population.listed[i]
            genome = &member.genome
            scoring.solve_genome(scorer, genome)
            scoring.read_weights(scorer, genome, &fit)
            weights = [fit.weights[j] for j in range(genome.count)]
            shift = sum(
                [fit.weights[j] * fit.origins[j] for j in range(genome.p_count, genome.count)]
            )
            nats = genome_nats(genome, self.data.features, scorer.seen)
            coefficients = (*weights, fit.intercept, 1 - shift)
            front.append((structure_of(genome), nats, member.risk, member.loss, coefficients))
        return front
