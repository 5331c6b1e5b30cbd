"""The default search's mutations and crossover."""

from .._kernels.codes cimport ID, SQRT
from .genes cimport copy_term, exponent_of, intern_draft, set_exponent
from .genome cimport (
    copy_genome,
    insert_gene,
    remove_gene,
    side_end,
    side_start,
    start_genome,
)
from .problem cimport Choices
from .rng cimport below, by_odds, chance
from .._kernels.terms cimport Factor
from .variation cimport choose

cdef enum:
    ATTEMPTS = 8  # at a change that the rules admit
    SHORT_SUM = 10  # terms, once it has doubled

# The probabilities of the choices that shape a term,
cdef double PLAIN = 0.4
cdef double NEGATIVE = 0.3
cdef double HIGHER_POWER = 0.3
cdef double FAMILIAR_VARIABLE = 0.5
cdef double FURTHER_FACTOR = 0.35
cdef double FURTHER_EDIT = 0.25
cdef double CONSISTENT = 0.55  # with the units, where they are known
# and of those that shape a child.
cdef double INTO_Q = 0.1
cdef double INTO_P = 0.3
cdef double SWAP = 0.5  # a new term displaces the least useful one
cdef double FURTHER_BORROWING = 0.3
cdef double FURTHER_MUTATION = 0.1

cdef enum Edit:
    STEP_EXPONENT
    ADD_VARIABLE
    REMOVE_VARIABLE
    SWAP_VARIABLE
    CHANGE_FUNCTION
    MULTIPLY_BY_TERM
    MULTIPLY_BY_RATIO
    EDITS

cdef enum Mutation:
    REPLACE_TERM
    MULTIPLY_MODEL
    MULTIPLY_THROUGH
    CHANGE_OUTER
    DROP_LEAST_USEFUL
    REMOVE_TERM
    ADD_FRESH_TERM
    ADD_NEIGHBOUR
    MUTATIONS

cdef int[<int>EDITS] EDIT_ODDS = [2, 3, 1, 2, 2, 1, 1]
cdef int[<int>MUTATIONS] MUTATION_ODDS = [20, 4, 1, 4, 4, 3, 20, 44]


cdef inline bint allows(const Rules *rules, int exponent) noexcept nogil:
    return exponent == 0 or rules.lowest_exponent <= exponent <= rules.highest_exponent


cdef int plain_or_any(Rng *rng, const Choices *choices) noexcept nogil:
    return ID if choices.codes[0] == ID and chance(rng, PLAIN) else choose(rng, choices)


cdef int small_exponent(const Rules *rules, Rng *rng) noexcept nogil:
    cdef bint negative = rules.highest_exponent < 1 or (
        rules.lowest_exponent < 0 and chance(rng, NEGATIVE)
    )
    cdef int step = -1 if negative else 1
    cdef int exponent = min(max(step, rules.lowest_exponent), rules.highest_exponent)
    while allows(rules, exponent + step) and chance(rng, HIGHER_POWER):
        exponent += step
    return exponent


cdef inline const Term *any_term(Rng *rng, const Genome *genome) noexcept nogil:
    return &genome.genes[below(rng, genome.count)].term


cdef inline Factor any_factor(Rng *rng, const Term *term) noexcept nogil:
    return term.factors[below(rng, term.count)]


cdef int likely_variable(const GenePool *pool, Rng *rng, const Genome *model) noexcept nogil:
    if model.count and chance(rng, FAMILIAR_VARIABLE):
        return any_factor(rng, any_term(rng, model)).variable
    return below(rng, pool.data.features)


cdef bint multiply(const Rules *rules, Term *draft, int variable, int exponent) noexcept nogil:
    exponent += exponent_of(draft, variable)
    if not allows(rules, exponent):
        return False
    set_exponent(draft, variable, exponent)
    return True


cdef bint multiply_by_term(
    const Rules *rules, Term *draft, const Term *other, int power
) noexcept nogil:
    cdef int j
    for j in range(other.count):
        if not multiply(rules, draft, other.factors[j].variable, power * other.factors[j].exponent):
            return False
    return True


cdef const Term *any_monomial(Rng *rng, const Monomials *monomials) noexcept nogil:
    if monomials.count == 0 or not chance(rng, CONSISTENT):
        return NULL
    return monomials.terms + min(below(rng, monomials.count), below(rng, monomials.count))


cdef Gene *fresh_gene(GenePool *pool, Rng *rng, const Genome *model) noexcept nogil:
    cdef int variable
    pool.draft.function, pool.draft.count = plain_or_any(rng, &pool.rules.functions), 0
    cdef const Term *consistent = any_monomial(
        rng, &pool.data.like_y if pool.draft.function == ID else &pool.data.pure_numbers
    )
    if consistent != NULL and multiply_by_term(pool.rules, &pool.draft, consistent, 1):
        return intern_draft(pool)
    while pool.draft.count == 0 or chance(rng, FURTHER_FACTOR):
        variable = likely_variable(pool, rng, model)
        set_exponent(&pool.draft, variable, small_exponent(pool.rules, rng))
    return intern_draft(pool)


cdef bint edit_draft(GenePool *pool, Rng *rng, const Genome *model) noexcept nogil:
    cdef Term *draft = &pool.draft
    cdef const Rules *rules = pool.rules
    cdef Factor factor = any_factor(rng, draft)
    cdef int sign = 1 if chance(rng, 0.5) else -1
    cdef const Term *group = any_monomial(rng, &pool.data.pure_numbers)
    if group != NULL:
        return multiply_by_term(rules, draft, group, sign)
    cdef int variable, edit = by_odds(rng, EDIT_ODDS, EDITS)
    if edit == STEP_EXPONENT:
        return multiply(rules, draft, factor.variable, sign)
    if edit == ADD_VARIABLE:
        variable = likely_variable(pool, rng, model)
        return multiply(rules, draft, variable, small_exponent(rules, rng))
    if edit == REMOVE_VARIABLE:
        set_exponent(draft, factor.variable, 0)
        return True
    if edit == SWAP_VARIABLE:
        set_exponent(draft, factor.variable, 0)
        return multiply(rules, draft, likely_variable(pool, rng, model), factor.exponent)
    if edit == CHANGE_FUNCTION:
        draft.function = plain_or_any(rng, &rules.functions)
        return True
    if edit == MULTIPLY_BY_TERM:
        return multiply_by_term(rules, draft, any_term(rng, model), sign)
    # A ratio of like quantities, as dimensions demand.
    sign *= 1 + below(rng, 2)
    return (
        multiply(rules, draft, factor.variable, sign)
        and multiply(rules, draft, likely_variable(pool, rng, model), -sign)
    )


cdef Gene *neighbour_gene(
    GenePool *pool, Rng *rng, const Term *term, const Genome *model
) noexcept nogil:
    copy_term(term, &pool.draft)
    while edit_draft(pool, rng, model) and pool.draft.count:
        if not chance(rng, FURTHER_EDIT):
            return intern_draft(pool)
    return NULL


cdef bint add_gene(Genome *genome, bint in_q, Gene *gene) noexcept nogil:
    cdef int place = side_start(genome, in_q)
    while gene != NULL and place < side_end(genome, in_q) and genome.genes[place].key < gene.key:
        place += 1
    return insert_gene(genome, place, in_q, gene)


cdef bint choose_side(const Rules *rules, Rng *rng, bint in_q) noexcept nogil:
    return rules.rational and in_q != chance(rng, INTO_P if in_q else INTO_Q)


cdef void small_genome(GenePool *pool, Rng *rng, Genome *out) noexcept nogil:
    cdef int _, count = min(1 + below(rng, 3), pool.rules.max_terms)
    start_genome(out, plain_or_any(rng, &pool.rules.outers))
    for _ in range(ATTEMPTS):
        if out.count < count:
            add_gene(
                out, out.count and choose_side(pool.rules, rng, False), fresh_gene(pool, rng, out)
            )


cdef inline Gene *edited(GenePool *pool, Gene *gene) noexcept nogil:
    """The draft that was made of the gene; a compound stays as it is."""
    return gene if gene.compound else intern_draft(pool) if pool.draft.count else NULL


cdef bint multiply_model(GenePool *pool, Rng *rng, Genome *genome) noexcept nogil:
    """Multiplies the plain terms of p, or of q, by one power of one variable."""
    cdef Genome old
    cdef bint in_q = below(rng, genome.count) >= genome.p_count
    cdef int j, variable = likely_variable(pool, rng, genome)
    cdef int exponent = small_exponent(pool.rules, rng)
    copy_genome(genome, &old)
    start_genome(genome, old.g)
    for j in range(old.count):
        copy_term(&old.genes[j].term, &pool.draft)
        if (j >= old.p_count) == in_q and pool.draft.function == ID:
            multiply(pool.rules, &pool.draft, variable, exponent)
        add_gene(genome, j >= old.p_count, edited(pool, old.genes[j]))
    if pool.rules.functions.codes[0] == ID and chance(rng, 0.5):  # the constant's share
        pool.draft.function, pool.draft.count = ID, 0
        set_exponent(&pool.draft, variable, exponent)
        add_gene(genome, in_q, intern_draft(pool))
    if genome.p_count == 0:
        copy_genome(&old, genome)
    return True


cdef bint multiply_through(GenePool *pool, Rng *rng, Genome *genome) noexcept nogil:
    """Gives a short sum a denominator 1 + v·u, and p the terms that can cancel it again.

    A denominator alone would spoil the other terms, so no single step leads to such a law.
    """
    cdef Genome old
    cdef int j, variable = likely_variable(pool, rng, genome)
    cdef int exponent = small_exponent(pool.rules, rng)
    if (
        genome.count > genome.p_count
        or 2 * genome.count >= min(pool.rules.max_terms, <int>SHORT_SUM)
    ):
        return False
    if not (pool.rules.rational and pool.rules.functions.codes[0] == ID):
        return False
    copy_genome(genome, &old)
    for j in range(old.count):
        copy_term(&old.genes[j].term, &pool.draft)
        if pool.draft.function == ID and multiply(pool.rules, &pool.draft, variable, exponent):
            add_gene(genome, False, edited(pool, old.genes[j]))
    pool.draft.function, pool.draft.count = ID, 0
    set_exponent(&pool.draft, variable, exponent)
    return add_gene(genome, True, intern_draft(pool))


cdef bint change_outer(GenePool *pool, Rng *rng, Genome *genome) noexcept nogil:
    """Into or out of a square root, the plain terms' exponents double or halve to match."""
    cdef Genome old
    cdef Term *draft = &pool.draft
    cdef int i, j, exponent, g = plain_or_any(rng, &pool.rules.outers)
    if g == genome.g:
        return False
    copy_genome(genome, &old)
    genome.g = g
    if (g != SQRT and old.g != SQRT) or chance(rng, 0.5):
        return True
    start_genome(genome, g)
    for j in range(old.count):
        copy_term(&old.genes[j].term, draft)
        if draft.function == ID:
            for i in range(draft.count):
                exponent = draft.factors[i].exponent
                exponent = 2 * exponent if g == SQRT else exponent // 2
                if exponent and allows(pool.rules, exponent):
                    draft.factors[i].exponent = exponent
        add_gene(genome, j >= old.p_count, edited(pool, old.genes[j]))
    if genome.p_count == 0:
        copy_genome(&old, genome)
    return True


cdef bint replace_gene(GenePool *pool, Rng *rng, Genome *genome, const Genome *mate) noexcept nogil:
    cdef int place = below(rng, genome.count)
    cdef bint in_q = place >= genome.p_count
    cdef Gene *old = genome.genes[place]
    cdef Gene *gene = neighbour_gene(pool, rng, &old.term, mate)
    if not add_gene(genome, in_q, gene):
        return False
    remove_gene(genome, place + (genome.genes[place] != old))
    return True


cdef bint mutate(
    GenePool *pool, Rng *rng, Genome *genome, const Genome *mate, int *drops
) noexcept nogil:
    cdef int mutation = by_odds(rng, MUTATION_ODDS, MUTATIONS), place = below(rng, genome.count)
    cdef Gene *gene
    if mutation == REPLACE_TERM:
        return replace_gene(pool, rng, genome, mate)
    if mutation == MULTIPLY_MODEL:
        return multiply_model(pool, rng, genome)
    if mutation == MULTIPLY_THROUGH:
        return multiply_through(pool, rng, genome)
    if mutation == CHANGE_OUTER:
        return change_outer(pool, rng, genome)
    if mutation == DROP_LEAST_USEFUL:
        drops[0] += 1
        return genome.count > 1
    if mutation == REMOVE_TERM:
        if place == 0 and genome.p_count == 1:
            return False
        remove_gene(genome, place)
        return True
    if mutation == ADD_FRESH_TERM:
        gene = fresh_gene(pool, rng, mate)
    else:
        gene = neighbour_gene(pool, rng, &genome.genes[place].term, mate)
    if not add_gene(genome, choose_side(pool.rules, rng, place >= genome.p_count), gene):
        return False
    drops[0] += chance(rng, SWAP)
    return True


cdef bint borrow_gene(Rng *rng, Genome *genome, const Genome *mate) noexcept nogil:
    cdef int place = below(rng, mate.count)
    return add_gene(genome, place >= mate.p_count, mate.genes[place])


cdef int grow(GenePool *pool, Rng *rng, Genome *genome, const Genome *mate) noexcept nogil:
    cdef int _, drops = 0
    cdef bint crossed = False
    if chance(rng, pool.rules.crossover_rate):
        while not crossed or chance(rng, FURTHER_BORROWING):
            if not borrow_gene(rng, genome, mate):
                break
            crossed = True
            drops += chance(rng, SWAP)
    if not crossed or chance(rng, pool.rules.mutation_rate):
        for _ in range(ATTEMPTS):
            if mutate(pool, rng, genome, mate, &drops):
                break
        while chance(rng, FURTHER_MUTATION) and genome.count < pool.rules.max_terms + 3:
            mutate(pool, rng, genome, mate, &drops)
    return max(drops, genome.count - pool.rules.max_terms)
