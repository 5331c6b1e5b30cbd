# The default search's operators: start small, and grow by the neighbours of useful terms.

from .._kernels.terms cimport Term
from .genes cimport Gene, GenePool
from .genome cimport Genome
from .problem cimport Monomials, Rules
from .rng cimport Rng

cdef int small_exponent(const Rules *rules, Rng *rng) noexcept nogil

# Often one of them, the smaller the likelier, and otherwise NULL.
cdef const Term *any_monomial(Rng *rng, const Monomials *monomials) noexcept nogil

# Often one that the model uses, since most features of wide data are idle.
cdef int likely_variable(const GenePool *pool, Rng *rng, const Genome *model) noexcept nogil

# In the order of the keys, so that one set of terms is one genome.
cdef bint add_gene(Genome *genome, bint in_q, Gene *gene) noexcept nogil

cdef void small_genome(GenePool *pool, Rng *rng, Genome *out) noexcept nogil

# Changes `genome`, and returns how many of its least useful genes the fit should then drop.
cdef int grow(GenePool *pool, Rng *rng, Genome *genome, const Genome *mate) noexcept nogil
