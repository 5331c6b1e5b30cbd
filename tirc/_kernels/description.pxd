# What a model costs in nats: to name its structure, and for the risks that it runs on new rows.

from .genome cimport Genome
from .terms cimport Term

# The function and the exponents, but not which variables.
cdef double term_nats(const Term *term) noexcept nogil

# `seen` holds one zero per feature, and does so again afterwards.
cdef double genome_nats(const Genome *genome, int features, char *seen) noexcept nogil

# `reach` is how many standard deviations the term can stray from its mean on the wide box, and
# `leverage` the largest share of its variance that one row holds.
cdef double term_risk(double reach, double leverage) noexcept nogil

# For an outer function, a denominator, and weights on unit columns so large that they cancel.
# `clearance` is the denominator's lowest value on the wide box, as a share of its mean.
cdef double genome_risk(
    const Genome *genome, const double *weights, double clearance
) noexcept nogil
