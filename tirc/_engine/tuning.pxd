# Fits the constants inside a genome's compounds, on one thread's own copies of them.

from .assembly cimport Assembly
from .genes cimport GenePool
from .genome cimport Genome
from .scoring cimport Scorer

cdef enum:
    MOST_CONSTANTS = 56

cdef struct Tuner:
    Scorer *scorer
    GenePool *pool
    Assembly *assembly
    void *fitter_memory
    double constants[<int>MOST_CONSTANTS]
    double *homes[<int>MOST_CONSTANTS]
    const double *given[<int>MOST_CONSTANTS]
    char is_linear[<int>MOST_CONSTANTS]

cdef bint open_tuner(Tuner *tuner, Scorer *scorer, GenePool *pool) noexcept nogil
cdef void close_tuner(Tuner *tuner) noexcept nogil

# Leaves the tuned terms in the assembly. It uses the first `rows` rows, and gives up early where
# the steps are small against the way to the error `to_beat`. False if it could not start.
# The terms that `held` has too, unless it is NULL, change only their weights.
cdef bint tune(
    Tuner *tuner, const Genome *genome, const Genome *held, Py_ssize_t rows, double to_beat
) noexcept nogil

# Makes a genome of the assembly's terms. False if the rules do not admit one of them.
cdef bint put_together(Tuner *tuner, Genome *out) noexcept nogil
