# The one way to write a compound, so that equal terms get equal keys and no constant is idle.

from .compound cimport Compound

# Simplifies `draft`, and writes it to `out` with each part before its children, in the order of
# their keys. The term may change by a constant factor. False if no term is left.
cdef bint tidy(Compound *draft, Compound *out) noexcept nogil
