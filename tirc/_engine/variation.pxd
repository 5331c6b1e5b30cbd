# The paper's operators. A term that is invalid on the box is left out as soon as it is made.

from .genes cimport GenePool
from .genome cimport Genome
from .problem cimport Choices
from .rng cimport Rng, below

cdef void random_genome(GenePool *pool, Rng *rng, Genome *out) noexcept nogil
cdef void cross(Rng *rng, const Genome *first, const Genome *second, Genome *out) noexcept nogil
cdef void mutate(GenePool *pool, Rng *rng, Genome *genome) noexcept nogil


cdef inline int choose(Rng *rng, const Choices *choices) noexcept nogil:
    return choices.codes[below(rng, choices.count)]
