# Small changes to a draft. Many are neutral: they add a constant that has no effect yet, and
# leave it to the fit to grow.

from .compound cimport Compound
from .drafting cimport Drafter

# False if the edit that was drawn does not apply.
cdef bint edit_compound(Drafter *drafter) noexcept nogil

# Lets the fit choose the exponent of every positive variable in one or all of the products.
cdef bint free_exponents(Drafter *drafter, bint everywhere) noexcept nogil

# Holds each fitted exponent of a variable at the nearest whole number, or at a half close by.
cdef void round_exponents(Compound *compound, const double *mean_logs) noexcept nogil
