# Terms as the search knows them: drafted, checked on the box, and then stored once each.

from libc.stdint cimport uint64_t

from .._kernels.program cimport Program
from .._kernels.terms cimport Term
from .compound cimport Compound
from .problem cimport Data, Rules
from .profile cimport Profile

cdef struct Gene:
    uint64_t key  # a hash of the content, so it is the same in every process
    Gene *next  # in its bucket, and in the key's cache line
    uint64_t form  # a hash of all but its fitted values
    Term term  # with its factors in the order of their variables; of a compound, just these
    Compound *compound  # NULL for a term of the TIR form
    Program program  # of a compound
    Profile profile
    bint alive

cdef struct GenePool:
    const Data *data
    const Rules *rules
    Term draft
    void *scratch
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
cdef Gene *intern_compound(GenePool *pool, Compound *draft) noexcept nogil

cdef void copy_as_compound(const Gene *gene, Compound *out) noexcept nogil
cdef void copy_term(const Term *source, Term *draft) noexcept nogil
cdef int exponent_of(const Term *term, int variable) noexcept nogil

# Exponent 0 removes the variable.
cdef void set_exponent(Term *draft, int variable, int exponent) noexcept nogil
