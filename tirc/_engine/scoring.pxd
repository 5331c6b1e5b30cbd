# Fits a genome's coefficients and measures its error, from one thread's store.

from libc.stdint cimport uint64_t

from .._kernels.gram cimport GramSystem
from .assembly cimport Weights
from .genome cimport Genome
from .problem cimport GENOME_CAPACITY
from .store cimport Column, Store
from .sums cimport Sum

cdef struct Score:
    uint64_t key
    float error  # 1 − R², coarse enough for equivalent models to tie; infinite if invalid
    float risk  # in nats
    float saving  # the nats that it would save without its intercept
    int spare_gene  # a gene to remove before the genome is scored again, or −1

cdef struct Scorer:
    Store store
    GramSystem system
    GramSystem scored  # the same on the scored rows, where some are held out
    void *memory
    Score *scores  # remembered; a forgotten one is worked out to the same value
    char *seen
    # Of the latest fit:
    const Column *target
    const Column *terms[<int>GENOME_CAPACITY]
    const Column *regressors[<int>GENOME_CAPACITY]
    Sum above  # where it took its residuals
    Sum below

# Its store must be open. Closing the scorer closes the store too.
cdef bint open_scorer(Scorer *scorer) noexcept nogil
cdef void close_scorer(Scorer *scorer) noexcept nogil

# Removes the unusable genes and the `drops` least useful ones, and scores what is left.
cdef Score score_genome(Scorer *scorer, Genome *genome, int drops) noexcept nogil

# The error of the linear regression alone, or 0 if a gene has no usable column.
cdef double regression_error_of(Scorer *scorer, const Genome *genome) noexcept nogil

# Solves for the genome as it is. The next two then tell of that fit.
cdef bint solve_genome(Scorer *scorer, const Genome *genome) noexcept nogil
cdef void read_weights(const Scorer *scorer, const Genome *genome, Weights *out) noexcept nogil

# What is left of the unit target after the first `count` terms, but for the one `left_out`.
cdef void read_residuals(
    const Scorer *scorer, int count, int left_out, Py_ssize_t rows, double *out
) noexcept nogil

# For a `score_genome` that follows soon.
cdef void prefetch_score(Scorer *scorer, const Genome *genome, int drops) noexcept nogil
