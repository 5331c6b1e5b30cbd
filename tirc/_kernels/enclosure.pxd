# Proves, by interval arithmetic, that a program is finite on a box and obeys constraints there.

from .intervals cimport Interval
from .program cimport Program

cdef struct Constraints:
    const Interval *domain  # one for each column
    Interval y_range
    const signed char *slopes  # the sign that each column's slope must have, or 0; may be NULL

cdef size_t enclosure_bytes(Py_ssize_t steps) noexcept nogil

# Bounds of the program's values if it was shown to obey, and otherwise undefined. Where the
# bounds on a box are too coarse to tell, it is halved, until `boxes` of them have been tried.
cdef Interval enclose(
    const Program *program, const double *constants, const Constraints *constraints,
    int boxes, void *scratch,
) noexcept nogil
