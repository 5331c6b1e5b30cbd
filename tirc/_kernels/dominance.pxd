# Non-dominated sorting. F is row-major, one row of minimised objectives per individual.

cdef size_t pareto_ranks_scratch(Py_ssize_t rows) noexcept nogil

# Equal rows share a front, and rows with NaN make up the last.
cdef void pareto_ranks(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, Py_ssize_t *ranks, void *scratch
) noexcept nogil
