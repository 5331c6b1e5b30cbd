# Cheap trials of a child against its parent, which spare most children their passes over all rows.

from .genome cimport Genome
from .scoring cimport Scorer

cdef enum:
    SCREENED_ROWS = 1000
    SCREENED_GENERATIONS = 80  # later gains are too small to show on so few rows

# `screen` holds the first SCREENED_ROWS of `scorer`'s, or is NULL to leave out the trial on those.
# True also where the trials cannot tell.
cdef bint is_promising(
    Scorer *screen, Scorer *scorer, const Genome *parent, const Genome *child
) noexcept nogil
