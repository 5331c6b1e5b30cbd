# How many nats it takes to name a structure, under a code that is short for simple ones.

from .genome cimport Genome
from .terms cimport Term

# The function and the exponents, but not which variables.
cdef double term_nats(const Term *term) noexcept nogil

# `seen` holds one zero per feature, and does so again afterwards.
cdef double genome_nats(const Genome *genome, int features, char *seen) noexcept nogil
