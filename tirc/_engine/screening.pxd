# Cheap trials of a child against its parent, which spare most children their passes over all rows.

from .genome cimport Genome
from .scoring cimport Scorer

cdef enum:
    SCREENED_ROWS = 1000

# `screen` holds the first SCREENED_ROWS of `scorer`'s. True also where the trials cannot tell.
cdef bint is_promising(
    Scorer *screen, Scorer *scorer, const Genome *parent, const Genome *child
) noexcept nogil
