# Mends the regression of a short ratio whose denominator spans decades.

from .problem cimport Data
from .sums cimport Sum

cdef enum:
    MOST_REWEIGHTED_TERMS = 4

# Changes the weights of both sums, and the numerator's constant if there is an `intercept`.
cdef void reweight(const Data *data, bint intercept, Sum *above, Sum *below) noexcept nogil
