# NSGA-II's survival. F is row-major.

cdef size_t nsga2_select_scratch(Py_ssize_t rows) noexcept nogil

# The k best rows, best first: by front, then by falling crowding distance, then by row.
cdef void nsga2_select(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, Py_ssize_t k,
    Py_ssize_t *chosen, void *scratch,
) noexcept nogil
