# One thread's means of drafting a compound: the rows that it tunes on, and what is left to
# explain there.

from .._kernels.program cimport Step
from .compound cimport Compound
from .genes cimport GenePool
from .genome cimport Genome
from .problem cimport Monomials
from .rng cimport Rng

cdef enum:
    DRAFT_ROWS = 512  # the first so many of the shuffled rows

cdef struct Drafter:
    GenePool *pool
    Rng *rng
    const Genome *parent
    Py_ssize_t rows
    Compound draft
    double *residuals  # weighted, of the parent without the term that the draft replaces
    double *argument  # the values of the product that a new factor is about
    double *work  # 5 · DRAFT_ROWS values
    Step *steps

cdef bint open_drafter(Drafter *drafter, GenePool *pool) noexcept nogil
cdef void close_drafter(Drafter *drafter) noexcept nogil

# The values of one of the draft's products, without its coefficient, until the next call.
cdef const double *product_values(Drafter *drafter, int product) noexcept nogil

# Their typical magnitude.
cdef double product_magnitude(Drafter *drafter, int product) noexcept nogil

# How much of the residuals' squares the draft could remove by itself.
cdef double draft_gain(Drafter *drafter) noexcept nogil

# Likelier the larger its residual is.
cdef Py_ssize_t badly_fitted_row(Drafter *drafter) noexcept nogil

# Any part that is of one of the `kinds`, or NO_PART.
cdef int any_part(Drafter *drafter, int kinds) noexcept nogil

# Multiplies one of the draft's products by a few small powers.
cdef void add_monomial(Drafter *drafter, int product) noexcept nogil

# The same by one of the `monomials`, to this power. False if it chose not to.
cdef bint add_consistent(
    Drafter *drafter, int product, const Monomials *monomials, int power
) noexcept nogil
