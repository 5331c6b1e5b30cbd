# The default search's operators: start small, and grow by the neighbours of useful terms.

from .genes cimport GenePool
from .genome cimport Genome
from .rng cimport Rng

cdef void small_genome(GenePool *pool, Rng *rng, Genome *out) noexcept nogil

# Changes `genome`, and returns how many of its least useful genes the fit should then drop.
cdef int grow(GenePool *pool, Rng *rng, Genome *genome, const Genome *mate) noexcept nogil
