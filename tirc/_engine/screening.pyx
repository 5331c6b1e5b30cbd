"""Compares a child's linear regression with its parent's, on a few rows and then on all."""

from libc.math cimport log

from .genome cimport genome_size
from .scoring cimport regression_error_of

# What a child must gain, for each unit of size that it adds. A term has some nine of them.
cdef double NATS_ON_FEW = 0.15, NATS_ON_ALL = 0.5
cdef double RESOLVED = 1e-9  # a smaller error of the regression may be rounding


cdef bint gains(
    Scorer *scorer, const Genome *parent, const Genome *child, double nats
) noexcept nogil:
    cdef double before = regression_error_of(scorer, parent)
    cdef double after = regression_error_of(scorer, child)
    if not (before > RESOLVED and after > RESOLVED):
        return True
    return scorer.store.data.rows / 2.0 * log(before / after) >= nats


cdef bint is_promising(
    Scorer *screen, Scorer *scorer, const Genome *parent, const Genome *child
) noexcept nogil:
    cdef int growth = genome_size(child) - genome_size(parent)
    if child.g != parent.g or child.count < parent.count:
        return True
    return (
        (screen == NULL or gains(screen, parent, child, NATS_ON_FEW * growth))
        and gains(scorer, parent, child, NATS_ON_ALL * growth)
    )
