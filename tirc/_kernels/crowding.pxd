# Deb's crowding distance. F is row-major.

# `scratch` holds two sorting items for each row.
# NULL `ranks` puts all rows in one front. A row with NaN gets 0 and is no one's neighbour.
cdef void crowding_distance(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, const Py_ssize_t *ranks,
    double *distances, void *scratch,
) noexcept nogil
