# The members, best first, and their children: breeding, scoring and survival.

from libc.stdint cimport uint64_t

from .drafting cimport Drafter
from .genes cimport GenePool
from .genome cimport Genome
from .proving cimport Prover
from .scoring cimport Scorer
from .tuning cimport Tuner

cdef struct Worker:  # all that one thread writes while it breeds and scores
    Scorer scorer
    Scorer screen  # open only if the rules ask for screening
    GenePool pool
    Drafter drafter
    Tuner tuner
    Prover prover

cdef enum Birth:
    MEMBER  # of an earlier generation, or adopted
    VARIED  # scored by one cached solve
    TUNED  # drafted, and its constants fitted


cdef struct Individual:
    float error  # 1 − R²
    float loss  # the error with its penalties, which is what the search minimises
    float risk  # in nats
    int size
    int complexity  # the second objective: the size, or in the wide search the nats to describe it
    int drops
    int birth
    uint64_t widening  # unless 0, the random state from which its scoring thread is to change it
    const Genome *parent  # if the child is to be screened against it
    Genome genome

cdef struct Population:
    GenePool pool
    Worker *workers
    int worker_count
    int capacity
    int member_count
    int child_count
    uint64_t seed
    uint64_t generation
    double tuned_share
    bint is_bred  # the children come from the members
    int advances[<int>TUNED + 1]  # by birth, the latest children that advanced the front
    Individual **ranked  # the members, then the children, then free places
    Individual champion  # the lowest loss ever, which generational replacement can lose
    Individual *memory
    Individual **listed
    double *objectives
    Py_ssize_t *chosen
    uint64_t *seen
    int *seen_places
    size_t seen_count
    void *scratch

# `population` must be zeroed, and its pool open.
cdef bint open_population(Population *population, int capacity) noexcept nogil
cdef void close_population(Population *population) noexcept nogil

# A place for one more child, whose genome the caller fills; at most `capacity` at a time.
cdef Individual *add_child(Population *population) noexcept nogil

# Makes places for `capacity` children.
cdef void begin_generation(
    Population *population, uint64_t seed, uint64_t generation, double tuned_share
) noexcept nogil

# Fills one of so many `parts` of those places, at random if there is no member yet.
cdef void breed(const Population *population, Worker *worker, int part, int parts) noexcept nogil

# Scores one of so many `parts` of the children, from child `start` on, and pauses after a
# fraction of a second's work. Returns the child to go on from.
cdef int score_children(
    Population *population, Worker *worker, int part, int parts, int start
) noexcept nogil

# Makes members of the best children, who compete with the old members unless they `replace` them.
cdef void survive(Population *population, bint replace) noexcept nogil

# Makes the valid children the members, in their order: for a population that was saved.
cdef void reinstate(Population *population) noexcept nogil

# NULL if there is no member.
cdef const Individual *most_accurate(const Population *population) noexcept nogil

# Puts in `listed`, by rising complexity, those of the members and the champion that none
# dominates, and the best of each other size that is at least more accurate than those before.
# Unless `rivals` is 0, the best of each kind follow, and so many members of the lowest loss.
cdef int list_front(Population *population, int rivals) noexcept nogil
