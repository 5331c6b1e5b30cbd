"""The pool that checks each distinct term once, and stores it once."""

from libc.math cimport M_PI, fabs
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memmove

from .._kernels.codes cimport COS, ID, SIN
from .._kernels.functions cimport function_bounds
from .._kernels.terms cimport Factor, product_bounds
from .description cimport term_nats
from .rng cimport mix

# A term that varies by less than this share of its size needs weights that cancel. A plain
# product gets more room, since data such as timestamps have large offsets of their own.
cdef double FLAT = 1e-6
cdef double FLAT_PRODUCT = 1e-11

cdef double FEWEST_ROWS_PER_PERIOD = 2  # with fewer, a wave cannot be told from a slower one


cdef bint open_pool(
    GenePool *pool, const Data *data, const Rules *rules, int population
) noexcept nogil:
    pool.data, pool.rules = data, rules
    pool.bucket_count = 1024
    while pool.bucket_count < 16 * <size_t>population:
        pool.bucket_count *= 2
    pool.crowded = pool.bucket_count
    pool.buckets = <Gene **>calloc(pool.bucket_count, sizeof(Gene *))
    pool.draft.factors = <Factor *>malloc((data.features + 1) * sizeof(Factor))
    return pool.buckets != NULL and pool.draft.factors != NULL


cdef void close_pool(GenePool *pool) noexcept nogil:
    if pool.buckets != NULL:
        sweep(pool)
    free(pool.buckets)
    free(pool.draft.factors)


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


cdef bint is_admitted(const GenePool *pool, const Term *term) noexcept nogil:
    cdef Interval product = product_bounds(term, pool.data.box)
    if pool.rules.charge_risks and periods(term, product) * FEWEST_ROWS_PER_PERIOD > pool.data.rows:
        return False
    cdef Interval bounds = function_bounds(term.function, product)
    cdef double largest = max(fabs(bounds.low), fabs(bounds.high))
    return (
        largest <= pool.rules.largest_term
        and bounds.high - bounds.low > largest * (FLAT_PRODUCT if term.function == ID else FLAT)
    )


cdef Gene *intern_draft(GenePool *pool) noexcept nogil:
    cdef const Term *draft = &pool.draft
    cdef uint64_t key = term_key(draft)
    cdef Gene **bucket = pool.buckets + (key & (pool.bucket_count - 1))
    cdef Gene *gene = bucket[0]
    while gene != NULL and gene.key != key:
        gene = gene.next
    if gene != NULL or not is_admitted(pool, draft):
        return gene
    gene = <Gene *>malloc(sizeof(Gene) + draft.count * sizeof(Factor))
    if gene == NULL:
        pool.out_of_memory = True
        return NULL
    gene.key, gene.nats, gene.alive = key, term_nats(draft), False
    gene.bounds = function_bounds(draft.function, product_bounds(draft, pool.data.wide_box))
    gene.periods = periods(draft, product_bounds(draft, pool.data.box))
    gene.term.factors = <Factor *>(gene + 1)
    copy_term(draft, &gene.term)
    gene.next = bucket[0]
    bucket[0] = gene
    pool.count += 1
    return gene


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
