# Terms as the search knows them: drafted, checked on the box, and then stored once each.

from libc.stdint cimport uint64_t

from .._kernels.intervals cimport Interval
from .._kernels.terms cimport Term
from .problem cimport Data, Rules

cdef struct Gene:
    uint64_t key  # a hash of the content, so it is the same in every process
    Term term  # its factors are in the order of their variables
    double nats
    double periods  # of a sine or cosine, on the box
    Interval bounds  # on the wide box
    Gene *next
    bint alive

cdef struct GenePool:
    const Data *data
    const Rules *rules
    Term draft
    Gene **buckets
    size_t bucket_count
    size_t count
    size_t crowded  # the count at which a sweep pays
    bint out_of_memory

cdef bint open_pool(
    GenePool *pool, const Data *data, const Rules *rules, int population
) noexcept nogil
cdef void close_pool(GenePool *pool) noexcept nogil

# Frees the genes that are not marked alive, and clears the marks.
cdef void sweep(GenePool *pool) noexcept nogil

# The gene for the draft, or NULL if the rules do not admit it.
cdef Gene *intern_draft(GenePool *pool) noexcept nogil

cdef void copy_term(const Term *source, Term *draft) noexcept nogil
cdef int exponent_of(const Term *term, int variable) noexcept nogil

# Exponent 0 removes the variable.
cdef void set_exponent(Term *draft, int variable, int exponent) noexcept nogil
