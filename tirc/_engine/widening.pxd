# The wide search's own children, which a scoring thread drafts and tunes from their parent.

from .drafting cimport Drafter
from .genome cimport Genome
from .rng cimport Rng
from .tuning cimport Tuner

# Changes `genome`, which has the error `parent_error`, or makes it anew if that is infinite.
# Returns how many of its least useful genes should then be dropped, or −1 if nothing came of it.
cdef int widen(
    Drafter *drafter, Tuner *tuner, Rng *rng, Genome *genome, double parent_error
) noexcept nogil
