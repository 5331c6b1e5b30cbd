# Physical dimensions, as exponents of the base units.

from .._kernels.terms cimport Term
from .compound cimport Compound
from .problem cimport BASE_UNITS, Data

cdef struct Dimension:
    float exponents[<int>BASE_UNITS]  # NaN after a fitted power of a quantity

# False if a function's argument has a dimension.
cdef bint term_dimension(const Data *data, const Term *term, Dimension *out) noexcept nogil

# Returns how many of the fitted constants inside it must carry units, or −1 if no such constants
# can make its sums and its functions' arguments consistent.
cdef int compound_dimension(
    const Data *data, const Compound *compound, Dimension *out
) noexcept nogil

# Whether it is y's dimension to this power.
cdef bint is_power_of_y(const Data *data, const Dimension *dimension, int power) noexcept nogil
