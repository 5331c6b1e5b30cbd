"""The boundary between Python and one population of the engine: its rows, rules and structures."""

import numpy as np

from ._kernels.functions import CODES

cimport cython
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from ._core cimport TIRC_MAX_EXPONENT, Scratch, match, read_term, require
from ._engine cimport compound, drafting, genes, proving, scoring, store, tuning
from ._engine cimport population as lifecycle
from ._engine.assembly cimport Weights
from ._engine.compound cimport Compound
from ._engine.description cimport genome_nats
from ._engine.genome cimport Genome, append_gene, start_genome
from ._engine.population cimport Individual, Population, Worker
from ._engine.problem cimport (
    BASE_UNITS,
    GENOME_CAPACITY,
    MOST_OPERANDS,
    MOST_OPERATORS,
    MOST_TERMS,
    PROBES,
    Choices,
    Data,
    Definition,
    Monomials,
    Rules,
)
from ._engine.products cimport Entry, ProductTable
from ._engine.screening cimport SCREENED_ROWS
from ._kernels.codes cimport FUNCTION_COUNT, ID, SQRT, TAN
from ._kernels.enclosure cimport Constraints
from ._kernels.intervals cimport Interval
from ._kernels.program cimport Program, Step, add_step
from ._kernels.terms cimport Factor, Term

MAX_TERMS = MOST_TERMS
PROBE_ROWS = PROBES
MAX_BASE_UNITS = BASE_UNITS
MAX_OPERANDS = MOST_OPERANDS
DEFINED = FUNCTION_COUNT  # the code of the user's first function
COMPOUND = -1  # in place of a term's function
PRODUCT, VARIABLE, FACTOR = compound.PRODUCT, compound.VARIABLE, compound.FACTOR


cdef int read_choices(codes, Choices *out) except -1:
    out.count = 0
    for code in sorted(set(codes).intersection(range(FUNCTION_COUNT))):
        out.codes[out.count] = code
        out.count += 1
    return require(out.count)


cdef int read_odds(odds, int *out) except -1:
    cdef int i
    require(
        len(odds) <= MOST_OPERATORS and 0 <= min(odds) and 0 < max(odds) < 10_000
    )
    for i in range(len(odds)):
        out[i] = odds[i]
    return 0


cdef bint read_compound(parts, const Data *data, Compound *out) except -1:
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
            and 0 <= which < (
                data.features if kind == VARIABLE else MOST_OPERANDS if kind == PRODUCT
                else FUNCTION_COUNT + data.definition_count
            )
        ):
            raise ValueError(f"part {out.count} of a compound term is out of place or of range")
        compound.add_part(out, kind, parent, which, value, fitted)
    return True


cdef genes.Gene *read_gene(term, genes.GenePool *pool) except? NULL:
    cdef Compound draft
    if term[0] != COMPOUND:
        read_term(term, pool.data.features, &pool.draft)
        return genes.intern_draft(pool) if pool.draft.count else NULL
    if pool.rules.wide and read_compound(term[1], pool.data, &draft):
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
        require(population > 0 and threads > 0)
        if not (
            genes.open_pool(&self.population.pool, &self.data, &self.rules, 0)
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
        require(
            data.features > 0 and 0 <= 2 * data.held_out < data.rows
        )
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
        return self.read_definitions(rows.definitions)

    cdef int read_definitions(self, list definitions) except -1:
        """Each is (arguments, constants, steps), with the steps of a sound `Program`."""
        cdef Scratch scratch = Scratch(
            len(definitions) * sizeof(Definition)
            + (sum([len(each[2]) for each in definitions]) + 1) * sizeof(Step)
        )
        cdef Definition *own = <Definition *>scratch.memory
        cdef Step *free = <Step *>(own + len(definitions))
        self.arrays.append(scratch)
        self.data.definition_count, self.data.definitions = len(definitions), own
        for arguments, constants, steps in definitions:
            require(0 < arguments <= arguments + constants <= MOST_OPERANDS and len(steps) > 0)
            own[0] = Definition(Program(free, 0, 0), arguments, constants)
            for operation, a, b, number in steps:
                add_step(&own.body, operation, a, b, number)
            own, free = own + 1, free + len(steps)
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
            read_term((ID, factors), self.data.features, terms + i)
            free += terms[i].count
        out.count, out.terms = len(monomials), terms
        return 0

    cdef int read_settings(self, settings) except -1:
        cdef Rules *rules = &self.rules
        plain = [f for f in settings.functions if CODES[f] <= SQRT] or ["id"]
        read_choices([CODES[f] for f in plain], &rules.functions)
        read_choices([CODES[f] for f in settings.outer_functions], &rules.outers)
        read_choices(
            [CODES["id" if f == "sqrt" else f] for f in settings.functions or ["id"]],
            &rules.factor_functions,
        )
        rules.lowest_exponent, rules.highest_exponent = settings.exponents
        rules.max_terms, rules.largest_term = settings.max_terms, settings.largest_term
        rules.max_size = settings.max_size
        rules.crossover_rate, rules.mutation_rate = settings.crossover_rate, settings.mutation_rate
        rules.penalty, rules.structure_weight = settings.penalty, settings.structure_weight
        rules.constant_nats = settings.constant_nats
        rules.unit_bound_nats = settings.unit_bound_nats
        rules.wide = settings.wide
        read_odds(settings.move_odds, rules.move_odds)
        read_odds(settings.edit_odds, rules.edit_odds)
        shapes = settings.shape_odds
        read_odds(
            shapes._replace(defined=shapes.defined * bool(self.data.definition_count)),
            rules.shape_odds,
        )
        rules.rational, rules.intercept = settings.rational, settings.intercept
        rules.generational = settings.generational
        rules.centred_regression = settings.centred_regression
        rules.growth_operators, rules.prune_terms = settings.growth_operators, settings.prune_terms
        rules.charge_risks = settings.charge_risks
        rules.screening = settings.screening and self.data.rows >= 2 * SCREENED_ROWS
        rules.tournament = settings.tournament
        return require(
            0 < rules.max_terms <= MOST_TERMS and (rules.lowest_exponent or rules.highest_exponent)
            and -TIRC_MAX_EXPONENT <= rules.lowest_exponent <= rules.highest_exponent
            and rules.highest_exponent <= TIRC_MAX_EXPONENT
        )

    cdef int open_workers(self, int threads) except -1:
        self.population.workers = <Worker *>PyMem_RawCalloc(threads, sizeof(Worker))
        if self.population.workers == NULL:
            raise MemoryError()
        self.threads = self.population.worker_count = threads
        return 0

    cdef int open_scorers(self, const Data *data, size_t cache_bytes) except -1:
        # A lost product costs a pass over the rows, so long columns earn a larger table.
        cdef int thread, bits = 16 if data.rows < 200 else 17 if data.rows < 2000 else 19
        bits += data.held_out > 0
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
            if self.data.constraints and not proving.open_prover(&worker.prover, &self.data):
                raise MemoryError()
            if not genes.open_pool(&worker.pool, &self.data, &self.rules, self.population.capacity):
                raise MemoryError()
            if self.rules.wide and not (
                drafting.open_drafter(&worker.drafter, &worker.pool)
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

    def begin_generation(self, uint64_t seed, uint64_t generation, double tuned_share=0):
        """`tuned_share` of the children have their terms drafted as compounds, and tuned."""
        with nogil:
            lifecycle.begin_generation(&self.population, seed, generation, tuned_share)

    def breed(self, int thread, int part, int parts):
        """Children that were adopted stay as they are."""
        require(0 <= thread < self.threads and 0 <= part < parts)
        with nogil:
            lifecycle.breed(&self.population, self.population.workers + thread, part, parts)
        self.check_memory(&self.population.workers[thread].pool)

    def adopt(self, list structures):
        """Makes these the children, without any terms that the rules do not admit."""
        cdef genes.GenePool *pool = &self.population.pool
        cdef Individual *child
        self.population.child_count, self.population.is_bred = 0, False
        if len(structures) > self.population.capacity:
            raise ValueError("there are more models than the population holds")
        for g, p, q in structures:
            if not ID <= g <= TAN or len(p) + len(q) > GENOME_CAPACITY:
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
        require(0 <= thread < self.threads and 0 <= part < parts and start >= 0)
        with nogil:
            start = lifecycle.score_children(
                &self.population, self.population.workers + thread, part, parts, start
            )
        self.check_memory(&self.population.workers[thread].pool)
        return start if start < self.population.child_count else None

    def survive(self, bint replace):
        with nogil:
            lifecycle.survive(&self.population, replace)

    def advances(self):
        """Of the latest children, how many varied and how many tuned ones advanced the front."""
        return (
            self.population.advances[<int>lifecycle.VARIED],
            self.population.advances[<int>lifecycle.TUNED],
        )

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

    cdef tuple solved(self, const Individual *member):
        """Its structure, price, risk and loss, and the coefficients that its cached solve gives.

        Those are the weights of p and of q, the intercept and the denominator's constant.
        """
        cdef scoring.Scorer *scorer = &self.population.workers.scorer
        cdef const Genome *genome = &member.genome
        cdef Weights fit
        cdef int j
        scoring.solve_genome(scorer, genome)
        scoring.read_weights(scorer, genome, &fit)
        weights = [fit.weights[j] for j in range(genome.count)]
        shift = sum([fit.weights[j] * fit.origins[j] for j in range(genome.p_count, genome.count)])
        nats = genome_nats(genome, self.data.features, scorer.seen)
        coefficients = (*weights, fit.intercept, 1 - shift)
        return structure_of(genome), nats, member.risk, member.loss, coefficients

    def solved_members(self):
        return [self.solved(self.population.ranked[i]) for i in range(self.population.member_count)]

    def front(self, int rivals):
        """The members that none dominates, smallest first, and then some `rivals`; all `solved`."""
        cdef int i, count = lifecycle.list_front(&self.population, rivals)
        return [self.solved(self.population.listed[i]) for i in range(count)]
