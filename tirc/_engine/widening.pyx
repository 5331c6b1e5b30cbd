"""Adds, edits or joins the compounds of a genome, and then tunes its constants."""

from libc.math cimport INFINITY, fabs

from .._kernels.codes cimport ID, SQRT
from .assembly cimport Weights
from .compound cimport (
    FACTOR,
    PRODUCT,
    Compound,
    add_part,
    copy_children,
    start_compound,
)
from .drafting cimport add_consistent, add_monomial
from .edits cimport edit_compound, free_exponents, round_exponents
from .factors cimport add_factor
from .genes cimport Gene, copy_as_compound, intern_compound
from .genome cimport copy_genome, fitted_constants, remove_gene, start_genome
from .growth cimport add_gene, grow
from .rng cimport below, by_odds, chance
from .scoring cimport read_residuals, read_weights, score_genome, solve_genome
from .tuning cimport put_together, tune

cdef enum Move:
    EDIT_TERM
    ADD_EDITED_TERM
    ADD_NEW_TERM
    REPLACE_TERM
    FIT_EXPONENTS
    JOIN_TERMS
    DROP_TERM
    GROW
    RETUNE
    MOVES

cdef enum:
    ATTEMPTS = 4
    FAILED = -1

cdef double FURTHER_EDIT = 0.25
cdef double WITH_MONOMIAL = 0.25  # a new term's factor has powers beside it
cdef double WITH_FREE_EXPONENTS = 0.15
cdef double KEPT_FREE = 0.6  # of the freed exponents of one variable; of many, fewer
cdef double START_AFRESH = 0.25  # with only the term that is worked on
cdef double SWAP = 0.4  # then the least useful term goes


cdef int place_to_edit(Rng *rng, const Genome *genome) noexcept nogil:
    cdef int place = below(rng, genome.count)
    return place if genome.genes[place].compound else below(rng, genome.count)


cdef void add_side(
    Drafter *drafter, const Genome *genome, const Weights *weights, int start, int end, int factor
) noexcept nogil:
    cdef Compound term
    cdef int j
    for j in range(start, end):
        copy_as_compound(genome.genes[j], &term)
        drafter.draft.overflowed |= term.overflowed
        copy_children(
            &term, 0, &drafter.draft,
            add_part(&drafter.draft, PRODUCT, factor, 0, weights.weights[j], True),
        )


cdef void join_terms(Drafter *drafter, Tuner *tuner, const Genome *genome) noexcept nogil:
    """Drafts the whole model as one term, so that the next edits act on all of it."""
    cdef Compound *draft = &drafter.draft
    cdef Weights weights
    cdef double constant = 1, power = 0.5 if genome.g == SQRT else 1
    cdef int j, factor, product = 0
    read_weights(tuner.scorer, genome, &weights)
    start_compound(draft)
    if genome.g != ID and genome.g != SQRT:
        product = add_part(draft, PRODUCT, add_part(draft, FACTOR, 0, genome.g, 1, 0), 0, 1, False)
    factor = add_part(draft, FACTOR, product, ID, power, False)
    add_side(drafter, genome, &weights, 0, genome.p_count, factor)
    if chance(drafter.rng, 0.5):
        add_part(draft, PRODUCT, factor, 0, weights.intercept, True)
    if genome.count > genome.p_count:
        factor = add_part(draft, FACTOR, product, ID, -power, False)
        add_side(drafter, genome, &weights, genome.p_count, genome.count, factor)
        for j in range(genome.p_count, genome.count):
            constant -= weights.weights[j] * weights.origins[j]
        if fabs(constant) > 0.01 or chance(drafter.rng, 0.3):
            add_part(draft, PRODUCT, factor, 0, constant, True)


cdef bint draft_term(
    Drafter *drafter, Tuner *tuner, const Genome *genome, int move, int place
) noexcept nogil:
    cdef Rng *rng = drafter.rng
    if move == ADD_NEW_TERM or move == REPLACE_TERM:
        start_compound(&drafter.draft)
        if not add_consistent(drafter, 0, &drafter.pool.data.like_y, 1):
            if chance(rng, WITH_MONOMIAL):
                add_monomial(drafter, 0)
        return add_factor(drafter, 0)
    if move == JOIN_TERMS:
        join_terms(drafter, tuner, genome)
        if (genome.g != ID or genome.count > genome.p_count) and chance(rng, 0.4):
            return True
    else:
        copy_as_compound(genome.genes[place], &drafter.draft)
    if move == FIT_EXPONENTS:
        return True
    while edit_compound(drafter):
        if not chance(rng, FURTHER_EDIT):
            return True
    return False


cdef int change_terms(
    Drafter *drafter, Tuner *tuner, Genome *genome, int move, bint is_first, bint *freed
) noexcept nogil:
    cdef Rng *rng = drafter.rng
    cdef int _, place = place_to_edit(rng, genome)
    cdef bint replaces = move == EDIT_TERM or move == FIT_EXPONENTS or move == REPLACE_TERM
    cdef bint alone = is_first or move == JOIN_TERMS or chance(rng, START_AFRESH / (1 + replaces))
    cdef bint in_q = not alone and move != ADD_NEW_TERM and place >= genome.p_count
    cdef Gene *gene = NULL
    if not solve_genome(tuner.scorer, genome):
        return FAILED
    read_residuals(
        tuner.scorer, 0 if alone else genome.count, place if replaces else -1, drafter.rows,
        drafter.residuals,
    )
    for _ in range(ATTEMPTS):
        if gene == NULL and draft_term(drafter, tuner, genome, move, place):
            freed[0] = (
                not drafter.draft.overflowed
                and (move == FIT_EXPONENTS or chance(rng, WITH_FREE_EXPONENTS))
                and free_exponents(drafter, chance(rng, 0.5))
            )
            gene = intern_compound(drafter.pool, &drafter.draft)
            gene = NULL if gene and gene.key == genome.genes[place].key else gene
    if gene == NULL:
        return FAILED
    if alone:
        start_genome(genome, genome.g if replaces and move != REPLACE_TERM else ID)
    elif replaces:
        remove_gene(genome, place)
    add_gene(genome, in_q, gene)
    return genome.count > 1 and chance(rng, SWAP / (1 + replaces))


cdef bint retune(Tuner *tuner, Genome *genome, Py_ssize_t rows, double to_beat) noexcept nogil:
    return not fitted_constants(genome) or (
        tune(tuner, genome, rows, to_beat) and put_together(tuner, genome)
    )


cdef int widen(
    Drafter *drafter, Tuner *tuner, Rng *rng, Genome *genome, double parent_error
) noexcept nogil:
    cdef Genome parent
    cdef int j, drops = 0, move = by_odds(rng, drafter.pool.rules.move_odds, MOVES)
    cdef bint freed = False
    cdef Py_ssize_t rows = drafter.rows
    copy_genome(genome, &parent)
    drafter.rng, drafter.parent = rng, &parent
    if parent_error == INFINITY:
        move = ADD_NEW_TERM
    elif (
        (move == DROP_TERM and genome.count == 1)
        or (move >= DROP_TERM and not fitted_constants(genome))
    ):
        move = EDIT_TERM
    if move == DROP_TERM:
        remove_gene(genome, below(rng, genome.count))
    elif move == GROW:
        drops = grow(drafter.pool, rng, genome, &parent)
    elif move == RETUNE:
        rows = drafter.pool.data.rows
    else:
        drops = change_terms(drafter, tuner, genome, move, parent_error == INFINITY, &freed)
    if drops == FAILED or genome.p_count == 0:
        return FAILED
    # A smaller model need not be as good as its parent.
    cdef double to_beat = parent_error if genome.count >= parent.count else INFINITY
    if freed and chance(rng, 1 - KEPT_FREE / drafter.pool.data.features ** 0.5):
        if not tune(tuner, genome, rows, to_beat):
            return FAILED
        for j in range(genome.count):
            round_exponents(tuner.assembly.terms + j, drafter.pool.data.mean_logs)
        if not put_together(tuner, genome):
            return FAILED
    if not retune(tuner, genome, rows, to_beat):
        return FAILED
    drops = max(drops, genome.count - drafter.pool.rules.max_terms)
    if drops > 0 and fitted_constants(genome):
        score_genome(tuner.scorer, genome, drops)
        return 0 if genome.p_count and retune(tuner, genome, rows, parent_error) else FAILED
    return drops
