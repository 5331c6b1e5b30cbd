# What a model costs in nats: to name its structure, and for the risks that it runs on new rows.

from .genome cimport Genome
from .problem cimport Data

# Its price under the prior. `seen` holds one zero per feature, and does so again afterwards.
cdef double genome_nats(const Genome *genome, int features, char *seen) noexcept nogil

# For a wave with a fitted frequency, of which the rows span so many periods.
cpdef double wave_nats(double periods) noexcept nogil

# For so many constants that carry units.
cpdef double unit_nats(int carriers) noexcept nogil

# For the weights that must carry units.
cdef double weight_unit_nats(const Genome *genome, const Data *data) noexcept nogil

# Weights can make a deviation tiny, though the `extent` that the rows themselves reach is no risk.
cdef double usual_spread(double deviation, double extent) noexcept nogil

# For a value that can stray `reach` times as far on the wide box as it typically does.
cdef double reach_risk(double reach) noexcept nogil

# For a term that may have no value somewhere between the rows.
cpdef double pole_risk(Py_ssize_t rows) noexcept nogil

# For a column with this share of its variance in one row.
cdef double leverage_risk(double leverage) noexcept nogil

# For a wave with so few rows to a period that it may serve as a source of random numbers.
cdef double wave_risk(double periods, Py_ssize_t rows) noexcept nogil

# Adds to the `straying` risks above those of an outer function, of a denominator, and of
# weights on unit columns so large that they cancel.
cdef double genome_risk(
    const Genome *genome, const double *weights, double straying, double error
) noexcept nogil
