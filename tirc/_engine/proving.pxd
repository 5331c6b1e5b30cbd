# Whether a genome, as its cached solve fits it, obeys the user's constraints.

from libc.stdint cimport uint64_t

from .assembly cimport Assembly
from .genome cimport Genome
from .problem cimport Data
from .scoring cimport Scorer

cdef struct Prover:
    Assembly *assembly
    void *scratch
    uint64_t *known  # keys of genomes, with the answer in the lowest bit

cdef bint open_prover(Prover *prover, const Data *data) noexcept nogil
cdef void close_prover(Prover *prover) noexcept nogil

# `error` is the genome's 1 − R². The range of y is taken to be wider by a typical residual,
# since the final fit can move a model that far at little cost.
cdef bint obeys(Prover *prover, Scorer *scorer, const Genome *genome, double error) noexcept nogil
