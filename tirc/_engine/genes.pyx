"""The pool that checks each distinct term once, and stores it once."""

from libc.math cimport M_PI, fabs, log
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memmove

from .._kernels.codes cimport COS, ID, SIN
from .._kernels.functions cimport function_bounds
from .._kernels.intervals cimport Interval
from .._kernels.program cimport Step
from .._kernels.terms cimport Factor, product_bounds
from .admission cimport admission_bytes, admit_compound
from .compound cimport (
    MOST_PARTS,
    VARIABLE,
    add_term,
    as_term,
    compound_bytes,
    copy_compound,
    part_key,
    start_compound,
)
from .dimensions cimport Dimension, term_dimension
from .prior cimport term_price
from .problem cimport FEWEST_ROWS_PER_PERIOD, includes
from .rng cimport mix
from .tidying cimport tidy

# A term that varies by less than this share of its size needs weights that cancel. A plain
# product gets more room, since data such as timestamps have large offsets of their own.
cdef double FLAT = 1e-6
cdef double FLAT_PRODUCT = 1e-11

cdef int HIGHEST_EXPANDED = 3
cdef double ORIGIN_NATS = 4  # in the TIR form, which must multiply an origin out
cdef double FAR_SPANS = 5  # as FAR in `_search/variables.py`


cdef bint open_pool(
    GenePool *pool, const Data *data, const Rules *rules, int population
) noexcept nogil:
    pool.data, pool.rules = data, rules
    pool.bucket_count = 1024
    while pool.bucket_count < 16 * <size_t>population:
        pool.bucket_count *= 2
    pool.crowded = pool.bucket_count
    pool.buckets = <Gene **>calloc(pool.bucket_count, sizeof(Gene *))
    pool.draft.factors = <Factor *>malloc((data.features + MOST_PARTS) * sizeof(Factor))
    pool.scratch = malloc(admission_bytes())
    return pool.buckets != NULL and pool.draft.factors != NULL and pool.scratch != NULL


cdef void close_pool(GenePool *pool) noexcept nogil:
    if pool.buckets != NULL:
        sweep(pool)
    free(pool.buckets)
    free(pool.draft.factors)
    free(pool.scratch)


cdef void sweep(GenePool *pool) noexcept nogil:
    cdef size_t bucket
    cdef Gene **link
    cdef Gene *gene
    for bucket in range(pool.bucket_count):
        link = pool.buckets + bucket
        while link[0] != NULL:
            gene = link[0]
            if gene.alive:
                gene.alive = False
                link = &gene.next
            else:
                link[0] = gene.next
                free(gene)
                pool.count -= 1
    pool.crowded = max(pool.bucket_count, 2 * pool.count)


cdef uint64_t term_key(const Term *term) noexcept nogil:
    cdef uint64_t key = mix(term.function + 1)
    cdef int j
    for j in range(term.count):
        key = mix(
            key + (<uint64_t>term.factors[j].variable << 32)
            + <unsigned int>term.factors[j].exponent
        )
    return key


cdef inline double periods(const Term *term, Interval product) noexcept nogil:
    cdef bint is_wave = term.function == SIN or term.function == COS
    return (product.high - product.low) / (2 * M_PI) if is_wave else 0


cdef bint expands(const Data *data, const Term *term) noexcept nogil:
    """Whether the term is a sum of terms of the TIR form in the user's own columns."""
    cdef int j
    for j in range(term.count):
        if term.factors[j].variable >= data.plain_features and (
            term.function != ID or not 0 < term.factors[j].exponent <= HIGHEST_EXPANDED
        ):
            return False
    return True


cdef bint is_admitted(const GenePool *pool, const Term *term) noexcept nogil:
    cdef Dimension dimension
    if pool.data.dimensions != NULL and not term_dimension(pool.data, term, &dimension):
        return False
    if not (pool.rules.wide or expands(pool.data, term)):
        return False
    cdef Interval product = product_bounds(term, pool.data.box, pool.data.gaps)
    if pool.rules.charge_risks and periods(term, product) * FEWEST_ROWS_PER_PERIOD > pool.data.rows:
        return False
    cdef Interval bounds = function_bounds(term.function, product)
    cdef double largest = max(fabs(bounds.low), fabs(bounds.high))
    return (
        largest <= pool.rules.largest_term
        and bounds.high - bounds.low > largest * (FLAT_PRODUCT if term.function == ID else FLAT)
    )


cdef double origin_nats(const GenePool *pool, const Term *term) noexcept nogil:
    """Charges for each far zero that a term uses, or in the TIR form for another origin."""
    cdef const Data *data = pool.data
    cdef Interval ends
    cdef double nats = 0
    cdef int j
    if not pool.rules.wide:
        return ORIGIN_NATS * (term.factors[term.count - 1].variable >= data.plain_features)
    for j in range(term.count if data.features > data.plain_features else 0):
        ends = data.box[term.factors[j].variable]
        nats += log(max(max(ends.low, -ends.high) / (ends.high - ends.low) / FAR_SPANS, 1.0))
    return nats


cdef inline Gene *find(const GenePool *pool, uint64_t key) noexcept nogil:
    cdef Gene *gene = pool.buckets[key & (pool.bucket_count - 1)]
    while gene != NULL and gene.key != key:
        gene = gene.next
    return gene


cdef Gene *new_gene(GenePool *pool, uint64_t key, size_t extra_bytes) noexcept nogil:
    """With the draft as its term, and after that room for so many bytes."""
    cdef Gene **bucket = pool.buckets + (key & (pool.bucket_count - 1))
    cdef Gene *gene = <Gene *>malloc(sizeof(Gene) + pool.draft.count * sizeof(Factor) + extra_bytes)
    if gene == NULL:
        pool.out_of_memory = True
        return NULL
    gene.key, gene.form, gene.compound, gene.alive = key, key, NULL, False
    gene.term.factors = <Factor *>(gene + 1)
    copy_term(&pool.draft, &gene.term)
    gene.next, bucket[0] = bucket[0], gene
    pool.count += 1
    return gene


cdef Gene *intern_draft(GenePool *pool) noexcept nogil:
    cdef const Data *data = pool.data
    cdef const Term *draft = &pool.draft
    cdef uint64_t key = term_key(draft)
    cdef Gene *gene = find(pool, key)
    if gene != NULL or not is_admitted(pool, draft):
        return gene
    gene = new_gene(pool, key, 0)
    if gene == NULL:
        return NULL
    cdef Interval argument = product_bounds(draft, data.box, data.gaps)
    cdef Interval bounds = function_bounds(
        draft.function, product_bounds(draft, data.wide_box, data.gaps)
    )
    cdef Profile *profile = &gene.profile
    cdef Compound compound
    start_compound(&compound)
    add_term(&compound, 0, draft)
    profile.price = term_price(compound.parts, compound.count, NULL)
    profile.price.occurrences, profile.data_nats = draft.count, origin_nats(pool, draft)
    profile.periods, profile.bounds, profile.reach = periods(draft, argument), bounds, bounds
    profile.has_pole, profile.switch, profile.size = False, 0, 3 + 3 * draft.count
    if data.dimensions != NULL:
        term_dimension(data, draft, &profile.dimension)
    return gene


cdef bint has_allowed_exponents(const Rules *rules, const Term *term) noexcept nogil:
    cdef int j
    for j in range(term.count):
        if not rules.lowest_exponent <= term.factors[j].exponent <= rules.highest_exponent:
            return False
    return True


cdef Gene *intern_compound(GenePool *pool, Compound *draft) noexcept nogil:
    cdef Compound compound
    cdef Profile profile
    cdef Program program
    cdef Gene *gene
    cdef int i
    if not tidy(draft, &compound):
        return NULL
    if (
        as_term(&compound, &pool.draft) and has_allowed_exponents(pool.rules, &pool.draft)
        and includes(&pool.rules.functions, pool.draft.function) and is_admitted(pool, &pool.draft)
    ):
        return intern_draft(pool)
    cdef uint64_t key = part_key(&compound, 0, True)
    gene = find(pool, key)
    if gene != NULL or not admit_compound(
        pool.data, pool.rules, &compound, &profile, &program, pool.scratch
    ):
        return gene
    pool.draft.function, pool.draft.count = ID, 0
    for i in range(compound.count):
        if compound.parts[i].kind == VARIABLE:
            set_exponent(&pool.draft, compound.parts[i].which, 1)
    cdef size_t step_bytes = program.count * sizeof(Step)
    gene = new_gene(pool, key, step_bytes + compound_bytes(&compound))
    if gene != NULL:
        gene.form, gene.profile, gene.program = part_key(&compound, 0, False), profile, program
        gene.profile.data_nats += origin_nats(pool, &gene.term)
        gene.program.steps = <Step *>(gene.term.factors + gene.term.count)
        gene.compound = <Compound *>(gene.program.steps + program.count)
        memcpy(gene.program.steps, program.steps, step_bytes)
        copy_compound(&compound, gene.compound)
    return gene


cdef void copy_as_compound(const Gene *gene, Compound *out) noexcept nogil:
    if gene.compound != NULL:
        copy_compound(gene.compound, out)
    else:
        start_compound(out)
        add_term(out, 0, &gene.term)


cdef void copy_term(const Term *source, Term *draft) noexcept nogil:
    draft.function, draft.count = source.function, source.count
    memcpy(draft.factors, source.factors, source.count * sizeof(Factor))


cdef int exponent_of(const Term *term, int variable) noexcept nogil:
    cdef int j
    for j in range(term.count):
        if term.factors[j].variable == variable:
            return term.factors[j].exponent
    return 0


cdef void set_exponent(Term *draft, int variable, int exponent) noexcept nogil:
    cdef int j = draft.count
    while j > 0 and draft.factors[j - 1].variable >= variable:
        j -= 1
    cdef int had = j < draft.count and draft.factors[j].variable == variable
    cdef int has = exponent != 0
    memmove(
        draft.factors + j + has, draft.factors + j + had, (draft.count - j - had) * sizeof(Factor)
    )
    draft.count += has - had
    if has:
        draft.factors[j] = Factor(variable, exponent)
