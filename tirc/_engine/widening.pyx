"""Adds, edits or drops the compounds of a genome, and then tunes its constants."""

from libc.math cimport INFINITY, log

from .._kernels.codes cimport ID
from .compound cimport start_compound
from .drafting cimport add_consistent, add_monomial
from .edits cimport edit_compound, free_exponents, round_exponents
from .factors cimport add_factor
from .genes cimport Gene, GenePool, copy_as_compound, intern_compound
from .genome cimport copy_genome, fitted_constants, has_gene, remove_gene, start_genome
from .growth cimport add_gene
from .rng cimport below, by_odds, chance
from .scoring cimport read_residuals, score_genome, solve_genome
from .tuning cimport put_together, tune

cdef enum Move:
    EDIT_TERM
    ADD_NEW_TERM
    REPLACE_TERM
    FIT_EXPONENTS
    DROP_TERM
    RETUNE
    MOVES

cdef enum:
    ATTEMPTS = 4
    FAILED = -1
    RACE_ROWS = 96  # on which a child's new constants are tuned first

cdef double FURTHER_EDIT = 0.25
cdef double WITH_MONOMIAL = 0.25  # a new term's factor has powers beside it
cdef double SWITCHED_MONOMIAL = 0.8  # the same, where that factor may be the parent's switch
cdef double WITH_FREE_EXPONENTS = 0.15
cdef double KEPT_FREE = 0.6  # of the freed exponents of one variable; of many, fewer
cdef double START_AFRESH = 0.25  # with only the term that is worked on
cdef double SWAP = 0.4  # then the least useful term goes


cdef int place_to_edit(Rng *rng, const Genome *genome) noexcept nogil:
    cdef int place = below(rng, genome.count)
    return place if genome.genes[place].compound else below(rng, genome.count)


cdef bint has_switch(const Genome *genome) noexcept nogil:
    cdef int j
    for j in range(genome.count):
        if genome.genes[j].profile.switch:
            return True
    return False


cdef bint draft_term(Drafter *drafter, const Genome *genome, int move, int place) noexcept nogil:
    cdef Rng *rng = drafter.rng
    if move == ADD_NEW_TERM or move == REPLACE_TERM:
        start_compound(&drafter.draft)
        if not add_consistent(drafter, 0, &drafter.pool.data.like_y, 1):
            if chance(rng, SWITCHED_MONOMIAL if has_switch(genome) else WITH_MONOMIAL):
                add_monomial(drafter, 0)
        return add_factor(drafter, 0)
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
    cdef bint replaces = move != ADD_NEW_TERM
    cdef bint alone = is_first or chance(rng, START_AFRESH / (1 + replaces))
    cdef bint in_q = replaces and not alone and place >= genome.p_count
    cdef Gene *gene = NULL
    if not solve_genome(tuner.scorer, genome):
        return FAILED
    read_residuals(
        tuner.scorer, 0 if alone else genome.count, place if replaces else -1, drafter.rows,
        drafter.residuals,
    )
    for _ in range(ATTEMPTS):
        if gene == NULL and draft_term(drafter, genome, move, place):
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


cdef int free_constants(const Genome *genome, const Genome *held) noexcept nogil:
    """Inside the terms that `held` lacks."""
    cdef int j, total = 0
    for j in range(genome.count):
        if held == NULL or not has_gene(held, genome.genes[j]):
            total += genome.genes[j].profile.price.constants
    return total


cdef bint retune(
    Tuner *tuner, Genome *genome, const Genome *held, Py_ssize_t rows, double to_beat
) noexcept nogil:
    return not free_constants(genome, held) or (
        tune(tuner, genome, held, rows, to_beat) and put_together(tuner, genome)
    )


cdef bint tune_and_round(
    Tuner *tuner, Genome *genome, const Genome *held, Py_ssize_t rows, double to_beat
) noexcept nogil:
    """Finds the plain exponents that are nearest to the best ones."""
    cdef int j
    if not tune(tuner, genome, held, rows, to_beat):
        return False
    for j in range(genome.count):
        round_exponents(tuner.assembly.terms + j, tuner.pool.data.mean_logs)
    return put_together(tuner, genome)


cdef bint earns_its_constants(
    const GenePool *pool, const Genome *child, const Genome *parent, double error_ratio
) noexcept nogil:
    cdef int added = child.count + fitted_constants(child) - parent.count - fitted_constants(parent)
    return -pool.data.rows / 2.0 * log(error_ratio) > pool.rules.constant_nats * added


cdef int widen(
    Drafter *drafter, Tuner *tuner, Rng *rng, Genome *genome, double parent_error
) noexcept nogil:
    cdef Genome parent
    cdef int drops = 0, move = by_odds(rng, drafter.pool.rules.move_odds, MOVES)
    cdef bint freed = False
    cdef Py_ssize_t rows = drafter.rows if drafter.rows < 3 * RACE_ROWS // 2 else RACE_ROWS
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
    elif move == RETUNE:
        rows = drafter.pool.data.rows
    else:
        drops = change_terms(drafter, tuner, genome, move, parent_error == INFINITY, &freed)
    if drops == FAILED or genome.p_count == 0:
        return FAILED
    # A smaller model need not be as good as its parent.
    cdef double to_beat = parent_error if genome.count >= parent.count else INFINITY
    cdef const Genome *held = NULL if move == DROP_TERM or move == RETUNE else &parent
    if freed and chance(rng, 1 - KEPT_FREE / drafter.pool.data.features ** 0.5):
        if not tune_and_round(tuner, genome, held, rows, to_beat):
            return FAILED
    if not retune(tuner, genome, held, rows, to_beat):
        return FAILED
    cdef int count = genome.count
    cdef double error = score_genome(
        tuner.scorer, genome, max(drops, count - drafter.pool.rules.max_terms)
    ).error
    if genome.p_count == 0:
        return FAILED
    # All terms are tuned together, on more rows, only where that can help a child to survive.
    if (
        rows >= drafter.rows and genome.count == count
        and free_constants(genome, held) == fitted_constants(genome)
    ):
        return 0
    # Each constant leaves a share 1/rows of the error, which more rows take back.
    error /= 1 + fitted_constants(genome) * max(1.0 / rows - 1.0 / drafter.rows, 0.0)
    if not earns_its_constants(drafter.pool, genome, &parent, error / parent_error):
        return 0
    return 0 if retune(tuner, genome, NULL, max(rows, drafter.rows), parent_error) else FAILED
