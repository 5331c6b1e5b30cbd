"""The paper's random individuals, crossover and five mutations."""

from .genes cimport copy_term, intern_draft, set_exponent
from .genome cimport (
    append_gene,
    insert_gene,
    occurrences,
    remove_gene,
    side_end,
    side_start,
    start_genome,
)
from .problem cimport Rules
from .rng cimport chance
from .._kernels.terms cimport Factor, Term

cdef enum:
    # On some data nearly every random term is invalid, so the redrawing of p must end.
    DRAWS_OF_P = 100

cdef enum Mutation:
    INSERT_NODE
    REMOVE_NODE
    CHANGE_VARIABLE
    CHANGE_EXPONENT
    CHANGE_FUNCTION


cdef int random_exponent(const Rules *rules, Rng *rng) noexcept nogil:
    cdef int exponent = 0
    while exponent == 0:
        exponent = rules.lowest_exponent + below(
            rng, rules.highest_exponent - rules.lowest_exponent + 1
        )
    return exponent


cdef void draft_random_term(GenePool *pool, Rng *rng, int fewest) noexcept nogil:
    """Stopping with probability 1/(unchosen + 1) before each draw makes the count uniform."""
    cdef Term *draft = &pool.draft
    cdef int variable, features = pool.data.features
    cdef int count = fewest + below(rng, features + 1 - fewest)
    draft.function, draft.count = choose(rng, &pool.rules.functions), 0
    for variable in range(features):
        if below(rng, features - variable) < count - draft.count:
            draft.factors[draft.count] = Factor(variable, random_exponent(pool.rules, rng))
            draft.count += 1


cdef int add_random_terms(
    GenePool *pool, Rng *rng, Genome *genome, bint in_q, int budget
) noexcept nogil:
    """Returns the budget that is left."""
    while below(rng, budget + 1) > 0:
        draft_random_term(pool, rng, 0)
        if pool.draft.count == 0:
            break
        append_gene(genome, in_q, intern_draft(pool))
        budget -= 1
    return budget


cdef void random_genome(GenePool *pool, Rng *rng, Genome *out) noexcept nogil:
    cdef int _, budget = 0
    start_genome(out, choose(rng, &pool.rules.outers))
    for _ in range(DRAWS_OF_P):
        budget = add_random_terms(pool, rng, out, False, pool.rules.max_terms)
        if out.p_count:
            break
    if pool.rules.rational:
        add_random_terms(pool, rng, out, True, budget)


cdef void inherit(const Genome *parent, bint in_q, int start, int end, Genome *out) noexcept nogil:
    """Appends the genes from `start` to `end` of one side, as far as the parent has them."""
    cdef int j, offset = side_start(parent, in_q)
    for j in range(offset + start, min(offset + end, side_end(parent, in_q))):
        append_gene(out, in_q, parent.genes[j])


cdef void cross(Rng *rng, const Genome *first, const Genome *second, Genome *out) noexcept nogil:
    cdef int point = below(rng, first.count + 1)
    if point == first.count:  # the root: all of q comes from the second parent
        point = first.p_count
    cdef bint in_q = point >= first.p_count
    cdef int cut = point - side_start(first, in_q)
    start_genome(out, first.g)
    inherit(first, in_q, 0, cut, out)
    inherit(second, in_q, cut, second.count, out)
    inherit(first, not in_q, 0, first.count, out)


cdef Term *draft_gene(GenePool *pool, const Genome *genome, int place) noexcept nogil:
    copy_term(&genome.genes[place].term, &pool.draft)
    return &pool.draft


cdef void replace_by_draft(GenePool *pool, Genome *genome, int place) noexcept nogil:
    cdef bint in_q = place >= genome.p_count
    remove_gene(genome, place)
    insert_gene(genome, place, in_q, intern_draft(pool))


cdef int random_occurrence(Rng *rng, const Genome *genome, Factor *factor) noexcept nogil:
    """Picks one of all the factors, and returns the place of its gene."""
    cdef int place = 0, index = below(rng, occurrences(genome))
    while index >= genome.genes[place].term.count:
        index -= genome.genes[place].term.count
        place += 1
    factor[0] = genome.genes[place].term.factors[index]
    return place


cdef int unused_variable(Rng *rng, const Term *term, int features) noexcept nogil:
    cdef int j, variable = below(rng, features - term.count)
    for j in range(term.count):
        variable += term.factors[j].variable <= variable
    return variable


cdef void insert_node(GenePool *pool, Rng *rng, Genome *genome) noexcept nogil:
    cdef int variable, place = below(rng, genome.count)
    cdef bint in_q
    cdef Term *draft = draft_gene(pool, genome, place)
    if chance(rng, 0.5):
        draft_random_term(pool, rng, 1)
        # The paper leaves the place open. Each side draws by its length plus one, and the term
        # goes first, which shifts the others against the cuts of later crossovers.
        in_q = pool.rules.rational and below(rng, genome.count + 2) > genome.p_count
        insert_gene(genome, side_start(genome, in_q), in_q, intern_draft(pool))
    elif draft.count < pool.data.features:
        variable = unused_variable(rng, draft, pool.data.features)
        set_exponent(draft, variable, random_exponent(pool.rules, rng))
        replace_by_draft(pool, genome, place)


cdef void remove_node(GenePool *pool, Rng *rng, Genome *genome) noexcept nogil:
    cdef int place = below(rng, genome.count)
    cdef Term *draft = draft_gene(pool, genome, place)
    if chance(rng, 0.5) and draft.count > 1:
        set_exponent(draft, draft.factors[below(rng, draft.count)].variable, 0)
        replace_by_draft(pool, genome, place)
    elif place > 0 or genome.p_count > 1:
        remove_gene(genome, place)


cdef void change_variable(GenePool *pool, Rng *rng, Genome *genome) noexcept nogil:
    cdef Factor factor
    cdef int place = random_occurrence(rng, genome, &factor)
    cdef Term *draft = draft_gene(pool, genome, place)
    if draft.count < pool.data.features:
        set_exponent(draft, unused_variable(rng, draft, pool.data.features), factor.exponent)
        set_exponent(draft, factor.variable, 0)
        replace_by_draft(pool, genome, place)


cdef void change_exponent(GenePool *pool, Rng *rng, Genome *genome) noexcept nogil:
    cdef Factor factor
    cdef int place = random_occurrence(rng, genome, &factor)
    set_exponent(draft_gene(pool, genome, place), factor.variable, random_exponent(pool.rules, rng))
    replace_by_draft(pool, genome, place)


cdef void change_function(GenePool *pool, Rng *rng, Genome *genome) noexcept nogil:
    cdef int place = below(rng, genome.count + 1)
    if place == genome.count:
        genome.g = choose(rng, &pool.rules.outers)
    else:
        draft_gene(pool, genome, place).function = choose(rng, &pool.rules.functions)
        replace_by_draft(pool, genome, place)


cdef void mutate(GenePool *pool, Rng *rng, Genome *genome) noexcept nogil:
    cdef bint full = occurrences(genome) >= pool.rules.max_terms
    cdef int mutation = below(rng, 5)
    while (mutation == INSERT_NODE and full) or (mutation == REMOVE_NODE and genome.count == 1):
        mutation = below(rng, 5)
    if mutation == INSERT_NODE:
        insert_node(pool, rng, genome)
    elif mutation == REMOVE_NODE:
        remove_node(pool, rng, genome)
    elif mutation == CHANGE_VARIABLE:
        change_variable(pool, rng, genome)
    elif mutation == CHANGE_EXPONENT:
        change_exponent(pool, rng, genome)
    else:
        change_function(pool, rng, genome)
