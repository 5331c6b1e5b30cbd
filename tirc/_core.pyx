"""The boundary between Python and the kernels: shapes, pointers, the GIL and the engine's state."""

import numpy as np

cimport cython
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree, PyMem_RawMalloc
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from . cimport cython_kernels as kernels
from ._engine cimport genes, scoring, store
from ._engine cimport population as lifecycle
from ._engine.description cimport genome_nats
from ._engine.genome cimport Genome, append_gene, start_genome
from ._engine.population cimport Individual, Population
from ._engine.problem cimport GENOME_CAPACITY, MOST_TERMS, Choices, Data, Rules
from ._engine.products cimport Entry, ProductTable
from ._kernels cimport functions as elementary
from ._kernels cimport ols, rational
from ._kernels.intervals cimport Interval
from ._kernels.terms cimport Factor, Term, product_bounds

cdef extern from "tirc.h":
    enum:
        TIRC_MAX_EXPONENT
        TIRC_MAX_COLUMNS

MAX_EXPONENT = TIRC_MAX_EXPONENT
MAX_COLUMNS = TIRC_MAX_COLUMNS
MAX_TERMS = MOST_TERMS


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


def solve_ols(const double[::1, :] A, const double[::1] y, const double[::1] weights):
    cdef Py_ssize_t rows = A.shape[0], columns = A.shape[1]
    cdef double intercept, sse
    cdef int status, rank
    match("y", y.shape[0], rows, "rows")
    cdef const double *w = weights_of(weights, rows)
    result = np.empty(columns)
    cdef double[::1] coef = result
    cdef Scratch scratch = Scratch(kernels.fit_scratch(columns))
    with nogil:
        status = kernels.solve_ols(
            &A[0, 0], rows, columns, &y[0], w, &coef[0], &intercept, &sse, &rank, scratch.memory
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
        parsed.function, product_bounds(&parsed, <const Interval *>&box[0, 0])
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
        self.scratch, self.p_count, self.g = Scratch(ols.moments_bytes(p_count + q_count)), p_count, g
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
    for code in sorted(set(codes).intersection(range(kernels.TAN + 1))):
        out.codes[out.count] = code
        out.count += 1
    return check(kernels.OK if out.count else kernels.BAD_ARGUMENT)


cdef tuple structure_of(const Genome *genome):
    cdef const Term *term
    cdef int i, j
    terms = []
    for i in range(genome.count):
        term = &genome.genes[i].term
        factors = [(term.factors[j].variable, term.factors[j].exponent) for j in range(term.count)]
        terms.append((term.function, tuple(factors)))
    return genome.g, tuple(terms[:genome.p_count]), tuple(terms[genome.p_count:])


@cython.final
cdef class Engine:
    """One population. Threads may call `score` at once, each with its own number and part.

    A structure is (g, p, q), and each term of p and q is (function, ((variable, exponent), …)).
    """

    cdef Data data
    cdef Rules rules
    cdef Population population
    cdef scoring.Scorer *scorers
    cdef readonly int threads
    cdef list arrays

    def __cinit__(
        self, const double[::1, :] X, const double[::1] y, const double[::1] root_weights,
        const double[:, ::1] box, const double[:, ::1] wide_box, settings, *,
        functions, outers, held_out, spread, exact, int threads, size_t cache_bytes,
    ):
        cdef int population = settings.population
        match("y", y.shape[0], X.shape[0], "rows")
        match("root_weights", root_weights.shape[0], X.shape[0], "rows")
        match("the box", box.shape[0] * box.shape[1], 2 * X.shape[1], "ends")
        match("the wide box", wide_box.shape[0] * wide_box.shape[1], 2 * X.shape[1], "ends")
        (low, high), max_terms = settings.exponents, settings.max_terms
        check(kernels.OK if (
            X.shape[1] > 0 and 0 <= 2 * held_out < X.shape[0] and 0 < max_terms <= MOST_TERMS
            and -MAX_EXPONENT <= low <= high <= MAX_EXPONENT and (low or high)
            and population > 0 and threads > 0
        ) else kernels.BAD_ARGUMENT)
        self.arrays = [X, y, root_weights, box, wide_box]
        self.data = Data(
            X.shape[1], X.shape[0], held_out, &X[0, 0], &y[0], &root_weights[0],
            <const Interval *>&box[0, 0], <const Interval *>&wide_box[0, 0], spread, exact,
        )
        read_choices(functions, &self.rules.functions)
        read_choices(outers, &self.rules.outers)
        self.rules.lowest_exponent, self.rules.highest_exponent = low, high
        self.rules.max_terms = max_terms
        self.rules.crossover_rate = settings.crossover_rate
        self.rules.mutation_rate = settings.mutation_rate
        self.rules.penalty = settings.penalty
        self.rules.rational = settings.rational
        self.rules.generational = settings.generational
        self.rules.largest_term = settings.largest_term
        self.rules.growth_operators = settings.growth_operators
        self.rules.prune_terms = settings.prune_terms
        self.rules.charge_risks = settings.charge_risks
        self.rules.refine = settings.refine
        self.rules.structure_weight = settings.structure_weight
        if not (
            genes.open_pool(&self.population.pool, &self.data, &self.rules, population)
            and lifecycle.open_population(&self.population, population)
        ):
            raise MemoryError("could not allocate the population")
        self.open_scorers(threads, cache_bytes)

    cdef int open_scorers(self, int threads, size_t cache_bytes) except -1:
        # A lost product costs a pass over the rows, so long columns earn a larger table.
        cdef int thread, bits = 16 if self.data.rows < 200 else 17 if self.data.rows < 2000 else 19
        cdef size_t values = store.store_values(&self.data, &self.rules, cache_bytes // threads)
        # From NumPy, which asks the system for huge pages.
        cdef unsigned char[::1] entries = np.zeros(sizeof(Entry) << bits, np.uint8)
        cdef double[:, ::1] columns = np.empty((threads, values))
        self.arrays += [entries, columns]
        self.scorers = <scoring.Scorer *>PyMem_RawCalloc(threads, sizeof(scoring.Scorer))
        if self.scorers == NULL:
            raise MemoryError()
        self.threads = threads
        for thread in range(threads):
            if not store.open_store(
                &self.scorers[thread].store, &self.data, &self.rules,
                &columns[thread, 0], values, ProductTable(<Entry *>&entries[0], bits),
            ) or not scoring.open_scorer(self.scorers + thread):
                raise MemoryError()
        return 0

    def __dealloc__(self):
        cdef int thread
        for thread in range(self.threads):
            scoring.close_scorer(self.scorers + thread)
        PyMem_RawFree(self.scorers)
        lifecycle.close_population(&self.population)
        genes.close_pool(&self.population.pool)

    cdef int check_memory(self) except -1:
        if self.population.pool.out_of_memory:
            self.population.pool.out_of_memory = False
            raise MemoryError("could not allocate a term")
        return 0

    def breed(self, uint64_t seed, uint64_t generation):
        with nogil:
            lifecycle.breed(&self.population, seed, generation)
        self.check_memory()

    def adopt(self, list structures):
        """Makes these the children, without any terms that the rules do not admit."""
        cdef genes.GenePool *pool = &self.population.pool
        cdef Individual *child
        self.population.child_count = 0
        if len(structures) > self.population.capacity:
            raise ValueError("there are more models than the population holds")
        for g, p, q in structures:
            if not kernels.ID <= g <= kernels.TAN or len(p) + len(q) > GENOME_CAPACITY:
                raise ValueError("a model has an unknown outer function, or too many terms")
            child = lifecycle.add_child(&self.population)
            start_genome(&child.genome, g)
            for place, term in enumerate([*p, *q]):
                read_term(term, self.data.features, &pool.draft)
                if pool.draft.count:
                    append_gene(&child.genome, place >= len(p), genes.intern_draft(pool))
            if self.rules.prune_terms:
                child.drops = child.genome.count - self.rules.max_terms
        self.check_memory()

    def score(self, int thread, int part, int parts, int start):
        """Scores children for a moment. Returns the one to go on from, or None when done."""
        if not (0 <= thread < self.threads and parts > 0 and start >= 0):
            check(kernels.BAD_ARGUMENT)
        with nogil:
            start = lifecycle.score_children(
                &self.population, self.scorers + thread, part, parts, start
            )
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

    def front(self):
        """The structures that no member dominates, smallest first, with their nats and risks."""
        cdef const Genome *genome
        cdef int i
        front = []
        for i in range(lifecycle.list_front(&self.population)):
            genome = &self.population.listed[i].genome
            nats = genome_nats(genome, self.data.features, self.scorers.seen)
            front.append((structure_of(genome), nats, self.population.listed[i].risk))
        return front
