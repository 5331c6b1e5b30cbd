# Fits a genome's coefficients and measures its error, from one thread's store.

from libc.stdint cimport uint64_t

from .._kernels.gram cimport GramSystem
from .genome cimport Genome
from .problem cimport GENOME_CAPACITY
from .store cimport Column, Store

cdef struct Verdict:
    uint64_t key
    float error  # 1 − R², coarse enough for equivalent models to tie; infinite if invalid
    float risk  # in nats
    int victim  # a gene to remove before the genome is judged again, or −1

cdef struct Judge:
    Store store
    GramSystem system
    double *scored  # as system.matrix and then system.rhs, on the scored rows
    Verdict *verdicts  # remembered; a forgotten one is worked out to the same value
    char *seen
    # Of the latest fit:
    const Column *target
    const Column *terms[<int>GENOME_CAPACITY]
    const Column *regressors[<int>GENOME_CAPACITY]

# Its store must be open. Closing the judge closes the store too.
cdef bint open_judge(Judge *judge) noexcept nogil
cdef void close_judge(Judge *judge) noexcept nogil

# Removes the unusable genes and the `drops` least useful ones, and judges what is left.
cdef Verdict judge_genome(Judge *judge, Genome *genome, int drops) noexcept nogil
