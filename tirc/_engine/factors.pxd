# New factors for a draft: decays, waves, peaks, steps and poles, with starts from the data.

from .drafting cimport Drafter

# Multiplies one of the draft's products by a new factor. False if the rules allow none.
cdef bint add_factor(Drafter *drafter, int product) noexcept nogil
