"""Breeds, scores and selects the individuals of one population."""

from libc.math cimport INFINITY, exp
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

from .._kernels.codes cimport FUNCTION_COUNT
from .._kernels.nsga2 cimport nsga2_select, nsga2_select_scratch
from .._kernels.sorting cimport Item, key_of, sort_items
from . cimport growth, variation
from .description cimport genome_nats, pole_risk, weight_unit_nats
from .genes cimport sweep
from .genome cimport (
    copy_genome,
    fitted_constants,
    genome_form,
    genome_size,
    repeated_switch_nats,
)
from .prefetching cimport prefetch
from .problem cimport Rules
from .profile cimport Profile
from .proving cimport obeys
from .rng cimport Rng, below, chance, log_uniform, mix, stream
from .scoring cimport Score, prefetch_score, score_genome
from .screening cimport SCREENED_GENERATIONS, is_promising
from .widening cimport widen

cdef enum:
    VALUES_BETWEEN_PAUSES = 200_000_000
    RIVAL_LOSS = 3  # times the champion's
    RIVAL_TERMS = 6
    LAST_MEMBERS = 64
    COMPLEXITIES = 512  # that are told apart in counting advances
    ERROR_BITS = 12  # errors that agree in so many count as those of one curve

cdef double UNSCREENED_SHARE = 0.05  # for what matters only in rows that the screen lacks
cdef double FULLY_TUNED = 8  # constants; a step's cost grows with their square
cdef double FIRST_WIDE_SHARE = 0.7  # of the first population, which starts as one compound each


cdef bint open_population(Population *population, int capacity) noexcept nogil:
    cdef size_t i, places = 2 * capacity
    population.capacity = capacity
    population.champion.loss = INFINITY
    population.seen_count = 16
    while population.seen_count < 4 * places:
        population.seen_count *= 2
    population.memory = <Individual *>calloc(places, sizeof(Individual))
    population.ranked = <Individual **>malloc(2 * places * sizeof(Individual *))
    population.objectives = <double *>malloc(2 * places * sizeof(double))
    population.chosen = <Py_ssize_t *>malloc(places * sizeof(Py_ssize_t))
    population.seen = <uint64_t *>malloc(population.seen_count * sizeof(uint64_t))
    population.seen_places = <int *>malloc(population.seen_count * sizeof(int))
    population.scratch = malloc(nsga2_select_scratch(places))
    if not (
        population.memory and population.ranked and population.objectives
        and population.chosen and population.seen and population.seen_places and population.scratch
    ):
        return False
    population.listed = population.ranked + places
    for i in range(places):
        population.ranked[i] = population.memory + i
    return True


cdef void close_population(Population *population) noexcept nogil:
    free(population.memory)
    free(population.ranked)
    free(population.objectives)
    free(population.chosen)
    free(population.seen)
    free(population.seen_places)
    free(population.scratch)


cdef Individual *add_child(Population *population) noexcept nogil:
    cdef Individual *child = population.ranked[population.member_count + population.child_count]
    population.child_count += 1
    child.loss, child.drops, child.widening, child.parent = INFINITY, 0, 0, NULL
    child.birth = MEMBER
    return child


cdef void keep_genes(Genome *genome) noexcept nogil:
    cdef int j
    for j in range(genome.count):
        genome.genes[j].alive = True


cdef void forget_unused_genes(Population *population) noexcept nogil:
    cdef int i
    keep_genes(&population.champion.genome)
    for i in range(population.member_count):
        keep_genes(&population.ranked[i].genome)
    sweep(&population.pool)
    for i in range(population.worker_count):
        sweep(&population.workers[i].pool)


cdef bint is_crowded(const Population *population) noexcept nogil:
    cdef int i
    for i in range(population.worker_count):
        if population.workers[i].pool.count > population.workers[i].pool.crowded:
            return True
    return population.pool.count > population.pool.crowded


cdef inline const Individual *tournament(const Population *population, Rng *rng) noexcept nogil:
    """The members are in the order of the crowded comparison, so the earliest wins."""
    cdef int _, place = population.member_count - 1
    for _ in range(population.pool.rules.tournament):
        place = min(place, below(rng, population.member_count))
    return population.ranked[place]


cdef void vary(
    const Population *population, GenePool *pool, Rng *rng, Individual *child
) noexcept nogil:
    cdef const Genome *parent = &tournament(population, rng).genome
    cdef const Genome *mate = &tournament(population, rng).genome
    copy_genome(parent, &child.genome)
    child.birth = VARIED
    if pool.rules.growth_operators:
        child.drops = growth.grow(pool, rng, &child.genome, mate)
    else:
        if chance(rng, pool.rules.crossover_rate):
            variation.cross(rng, parent, mate, &child.genome)
        if chance(rng, pool.rules.mutation_rate):
            variation.mutate(pool, rng, &child.genome)
    if pool.rules.screening and not chance(rng, UNSCREENED_SHARE):
        child.parent = parent


cdef void plan_widening(
    const Population *population, GenePool *pool, Rng *rng, Individual *child
) noexcept nogil:
    """Tuning is dear, so it goes to the best members, and often to the simplest of a few."""
    cdef const Individual *parent = NULL
    cdef const Individual *rival
    cdef double share
    cdef int _
    for _ in range(1 + below(rng, 4)):
        share = log_uniform(rng, 0.02, 1.02) - 0.02
        rival = population.ranked[<int>(min(share, 0.999) * population.member_count)]
        parent = rival if parent == NULL or rival.complexity < parent.complexity else parent
    copy_genome(&parent.genome, &child.genome)
    cdef double constants = parent.genome.count + fitted_constants(&parent.genome)
    if not chance(rng, (FULLY_TUNED / constants) ** 2):
        vary(population, pool, rng, child)
        return
    child.error, child.widening, child.birth = parent.error, rng.state | 1, TUNED


cdef void begin_generation(
    Population *population, uint64_t seed, uint64_t generation, double tuned_share
) noexcept nogil:
    cdef int _
    population.child_count, population.is_bred = 0, True
    population.seed, population.generation, population.tuned_share = seed, generation, tuned_share
    if is_crowded(population):
        forget_unused_genes(population)
    for _ in range(population.capacity):
        add_child(population)


cdef inline int part_start(const Population *population, int part, int parts) noexcept nogil:
    return <int>(<uint64_t>population.child_count * part // parts)


cdef void breed(const Population *population, Worker *worker, int part, int parts) noexcept nogil:
    cdef GenePool *pool = &worker.pool
    cdef Individual *child
    cdef Rng rng
    cdef int slot
    if not population.is_bred:
        return
    for slot in range(part_start(population, part, parts), part_start(population, part + 1, parts)):
        rng = stream(population.seed, population.generation, slot)
        child = population.ranked[population.member_count + slot]
        if population.member_count and pool.rules.wide and chance(&rng, population.tuned_share):
            plan_widening(population, pool, &rng, child)
        elif population.member_count:
            vary(population, pool, &rng, child)
        elif pool.rules.growth_operators:
            growth.small_genome(pool, &rng, &child.genome)
            if child.genome.count and pool.rules.wide and chance(&rng, FIRST_WIDE_SHARE):
                child.error, child.widening = INFINITY, rng.state | 1
        else:
            variation.random_genome(pool, &rng, &child.genome)


cdef void score_child(Worker *worker, Scorer *screen, Individual *individual) noexcept nogil:
    cdef Scorer *scorer = &worker.scorer
    cdef const Rules *rules = scorer.store.rules
    cdef Rng rng = Rng(individual.widening)
    cdef const Profile *profile
    cdef int j
    if individual.widening:
        individual.widening = 0
        individual.drops = widen(
            &worker.drafter, &worker.tuner, &rng, &individual.genome, individual.error
        )
        if individual.drops < 0:
            return
    elif individual.parent and not is_promising(
        screen, scorer, individual.parent, &individual.genome
    ):
        return
    cdef Score score = score_genome(scorer, &individual.genome, individual.drops)
    while genome_size(&individual.genome) > rules.max_size:  # so a new term displaces an old one
        if individual.genome.count == 1 or not score.error < INFINITY:
            return
        j = individual.genome.count
        score = score_genome(scorer, &individual.genome, 1)
        if individual.genome.count == j:
            return
    individual.error, individual.risk = score.error, score.risk
    individual.size = genome_size(&individual.genome)
    cdef double nats = score.risk, loss = score.error + rules.penalty * individual.size
    cdef double description = 0, noise = scorer.store.data.noise
    if loss < noise:  # below the error bars, a fit earns only what its χ² says
        loss = noise * exp(loss / noise - 1)
    if rules.structure_weight:
        description = rules.structure_weight * genome_nats(
            &individual.genome, scorer.store.data.features, scorer.seen
        )
    description += (
        rules.constant_nats * (individual.genome.count + fitted_constants(&individual.genome))
    )
    description += weight_unit_nats(&individual.genome, scorer.store.data)
    description -= repeated_switch_nats(&individual.genome)
    for j in range(individual.genome.count):
        profile = &individual.genome.genes[j].profile
        description += rules.structure_weight * profile.data_nats
        description += rules.unit_bound_nats * profile.price.unit_bound
    cdef bint is_priced = rules.wide and rules.structure_weight > 0
    individual.complexity = <int>description if is_priced else individual.size
    nats += description - score.saving
    if nats:  # a monotone form of the description length, n/2 · log(error) + nats
        loss *= exp(min(2 * nats / scorer.store.data.rows, 80.0))
    individual.loss = <float>max(loss, 1e-37)


cdef void enforce_constraints(
    const Population *population, Worker *worker, Individual *child
) noexcept nogil:
    """A proof is dear, so a child that one of the last members dominates gets none."""
    cdef const Individual *member
    cdef int i
    if population.is_bred and population.member_count == population.capacity:
        for i in range(
            max(population.capacity - LAST_MEMBERS, population.capacity // 2), population.capacity
        ):
            member = population.ranked[i]
            if member.loss < child.loss and member.complexity <= child.complexity:
                child.loss = INFINITY
                return
    if (
        child.loss < INFINITY
        and not obeys(&worker.prover, &worker.scorer, &child.genome, child.error)
    ):
        child.loss = INFINITY


cdef int score_children(
    Population *population, Worker *worker, int part, int parts, int start
) noexcept nogil:
    cdef Scorer *scorer = &worker.scorer
    cdef Individual **children = population.ranked + population.member_count
    cdef Py_ssize_t passes = VALUES_BETWEEN_PAUSES // (scorer.store.data.rows + 2000)
    cdef Scorer *screen = &worker.screen if population.generation < SCREENED_GENERATIONS else NULL
    cdef int end = part_start(population, part + 1, parts)
    start = max(start, part_start(population, part, parts))
    scorer.store.passes = 0
    while start < end and scorer.store.passes <= passes:
        if start + 2 < end:
            prefetch(children[start + 2])
            prefetch(<char *>children[start + 2] + 64)
            prefetch_score(scorer, &children[start + 1].genome, children[start + 1].drops)
        score_child(worker, screen, children[start])
        if scorer.store.data.constraints != NULL:
            enforce_constraints(population, worker, children[start])
        start += 1
    return start if start < end else population.child_count


cdef inline size_t seen_place(const Population *population, uint64_t key) noexcept nogil:
    cdef size_t mask = population.seen_count - 1, place = mix(key) & mask
    while population.seen[place] != 0 and population.seen[place] != key:
        place = (place + 1) & mask
    return place


cdef bint is_first_of_its_kind(Population *population, const Individual *individual) noexcept nogil:
    cdef uint64_t key = key_of(individual.loss) ^ individual.size  # a float leaves 29 bits free
    cdef size_t place = seen_place(population, key)
    if population.seen[place] == key:
        return False
    population.seen[place] = key
    return True


cdef uint64_t likeness(
    const Population *population, const Individual *own, bint by_form
) noexcept nogil:
    """A key that rivals share, or 0."""
    if by_form:
        return genome_form(&own.genome) | 1 if fitted_constants(&own.genome) else 0
    return (
        key_of(own.error) >> (52 - ERROR_BITS) if own.error > 2 * population.pool.data.exact else 0
    )


cdef void keep_best_of_rivals(Population *population, int start, bint by_form) noexcept nogil:
    """Or one good curve, tuned or written a little differently, would fill the population."""
    cdef Individual **ranked = population.ranked
    cdef Individual *rival
    cdef uint64_t form
    cdef size_t place
    cdef int i
    memset(population.seen, 0, population.seen_count * sizeof(uint64_t))
    for i in range(start, population.member_count + population.child_count):
        form = likeness(population, ranked[i], by_form) if ranked[i].loss < INFINITY else 0
        if form == 0:
            continue
        place = seen_place(population, form)
        if population.seen[place] == form:
            rival = ranked[population.seen_places[place]]
            if rival.loss <= ranked[i].loss:
                ranked[i].loss = INFINITY
                continue
            rival.loss = INFINITY
        population.seen[place], population.seen_places[place] = form, i


cdef int list_candidates(Population *population, int start) noexcept nogil:
    """Moves the valid individuals to the head; under NSGA-II, one of each kind."""
    cdef Individual **ranked = population.ranked
    cdef int i, count = 0
    if population.pool.rules.wide:
        keep_best_of_rivals(population, start, True)
        keep_best_of_rivals(population, start, False)
    memset(population.seen, 0, population.seen_count * sizeof(uint64_t))
    for i in range(start, population.member_count + population.child_count):
        if ranked[i].loss < INFINITY and (
            population.pool.rules.generational or is_first_of_its_kind(population, ranked[i])
        ):
            ranked[count], ranked[i] = ranked[i], ranked[count]
            count += 1
    return count


cdef void order_by_loss(Population *population, int count) noexcept nogil:
    cdef Item *items = <Item *>population.scratch
    cdef int i
    for i in range(count):
        items[i] = Item(key_of(population.ranked[i].loss), i)
    sort_items(items, count, items + count)
    for i in range(count):
        population.chosen[i] = items[i].row


cdef void order_by_nsga2(Population *population, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        population.objectives[2 * i] = population.ranked[i].loss
        population.objectives[2 * i + 1] = population.ranked[i].complexity
    nsga2_select(population.objectives, count, 2, count, population.chosen, population.scratch)


cdef void count_advances(Population *population) noexcept nogil:
    """A child advances the front if it beats all that is no more complex, the members by a nat."""
    cdef const Individual *best[<int>COMPLEXITIES]
    cdef float held[<int>COMPLEXITIES]
    cdef const Individual *individual
    cdef float lowest = INFINITY, lowest_held = INFINITY
    cdef double nat = exp(2.0 / population.pool.data.rows)
    cdef int i, place
    memset(population.advances, 0, sizeof(population.advances))
    for place in range(COMPLEXITIES):
        best[place], held[place] = NULL, INFINITY
    for i in range(population.member_count + population.child_count):
        individual = population.ranked[i]
        place = min(max(individual.complexity, 0), COMPLEXITIES - 1)
        if i < population.member_count:
            held[place] = min(held[place], individual.loss)
        elif individual.loss < (best[place].loss if best[place] else INFINITY):
            best[place] = individual
    for place in range(COMPLEXITIES):
        lowest_held = min(lowest_held, held[place])
        if best[place] and best[place].loss < lowest:
            lowest = best[place].loss
            population.advances[best[place].birth] += lowest * nat < lowest_held


cdef void survive(Population *population, bint replace) noexcept nogil:
    count_advances(population)
    cdef int i, count = list_candidates(population, population.member_count if replace else 0)
    if population.pool.rules.generational:
        order_by_loss(population, count)
    else:
        order_by_nsga2(population, count)
    for i in range(count):
        population.listed[i] = population.ranked[population.chosen[i]]
        if population.listed[i].loss < population.champion.loss:
            population.champion = population.listed[i][0]
    memcpy(population.ranked, population.listed, count * sizeof(Individual *))
    population.member_count, population.child_count = min(count, population.capacity), 0


cdef void reinstate(Population *population) noexcept nogil:
    population.member_count = list_candidates(population, population.member_count)
    population.child_count = 0


cdef const Individual *most_accurate(const Population *population) noexcept nogil:
    cdef const Individual *best = NULL
    cdef const Individual *member
    cdef int i
    for i in range(population.member_count):
        member = population.ranked[i]
        if best == NULL or member.error < best.error or (
            member.error == best.error and member.size < best.size
        ):
            best = member
    return best


cdef inline Individual *member_or_champion(Population *population, Py_ssize_t i) noexcept nogil:
    return population.ranked[i] if i < population.member_count else &population.champion


cdef int list_once(Population *population, int count, Individual *member) noexcept nogil:
    cdef int j
    for j in range(count):
        if population.listed[j].loss == member.loss:
            return count
    population.listed[count] = member
    return count + 1


cdef int list_rivals(Population *population, int count) noexcept nogil:
    """Adds the best two of each kind of model, and the front of the plain sums.

    The regression's error overstates that of a ratio or an outer function, which a refit may mend.
    And under uneven noise those can displace a plain law by chance, which the pick sees through.
    """
    cdef int found[2 * <int>FUNCTION_COUNT]
    cdef Individual *member
    cdef Py_ssize_t i
    cdef int kind, plainest = population.champion.complexity + 1
    memset(found, 0, sizeof(found))
    order_by_loss(population, population.member_count)
    for i in range(population.member_count):
        member = population.ranked[population.chosen[i]]
        kind = 2 * member.genome.g + (member.genome.count > member.genome.p_count)
        if member.genome.count > RIVAL_TERMS or (
            member.loss > RIVAL_LOSS * population.champion.loss
            and (kind or member.genome.count > 1)
        ):
            continue
        if kind == 0 and member.complexity < plainest:
            plainest = member.complexity
        elif kind == 0 or found[kind] == 2 or member.complexity > population.champion.complexity:
            continue
        found[kind] += 1
        count = list_once(population, count, member)
    return count


cdef int list_front(Population *population, int rivals) noexcept nogil:
    cdef Item *items = <Item *>population.scratch
    cdef Individual *individual
    cdef int i, count = 0, candidates = population.member_count + 1
    cdef float lowest = INFINITY, least_error = INFINITY
    cdef int complexity = -1
    for i in range(candidates):
        individual = member_or_champion(population, i)
        items[i] = Item(<uint64_t>individual.complexity << 40 | key_of(individual.loss) >> 24, i)
    sort_items(items, candidates, items + candidates)
    for i in range(candidates):
        individual = member_or_champion(population, items[i].row)
        if individual.loss < lowest or (
            population.pool.rules.charge_risks and individual.complexity > complexity
            and individual.loss < INFINITY and individual.error < least_error
            and individual.risk < pole_risk(population.pool.data.rows)
        ):
            population.listed[count] = individual
            lowest, least_error = min(lowest, individual.loss), min(least_error, individual.error)
            count += 1
        complexity = individual.complexity
    if not rivals:
        return count
    count = list_rivals(population, count)
    for i in range(min(rivals, population.member_count)):
        count = list_once(population, count, population.ranked[population.chosen[i]])
    return count
