# tirc's kernels for Cython. Arguments and contracts are those of `tirc.h`.

cdef enum:
    OK = 0
    BAD_ARGUMENT = 1
    NOT_FINITE = 2
    OUTSIDE_DOMAIN = 3

cdef enum:
    ID = 0
    TANH = 1
    SIN = 2
    COS = 3
    LOG = 4
    EXP = 5
    SQRT = 6
    ATAN = 7
    TAN = 8

cdef size_t terms_scratch(Py_ssize_t features) noexcept nogil
cdef int evaluate_terms(
    const double *X, Py_ssize_t rows, Py_ssize_t features, const int *exponents,
    const int *functions, Py_ssize_t terms, double *out, void *scratch,
) noexcept nogil

cdef size_t fit_scratch(Py_ssize_t columns) noexcept nogil
cdef int solve_ols(
    const double *A, Py_ssize_t rows, Py_ssize_t columns, const double *y, const double *weights,
    double *coef, double *intercept, double *sse, int *rank, void *scratch,
) noexcept nogil
cdef int fit_rational(
    const double *P, const double *Q, Py_ssize_t rows, Py_ssize_t p_columns, Py_ssize_t q_columns,
    const double *y, const double *weights, int g,
    double *coef, double *intercept, double *sse, void *scratch,
) noexcept nogil

cdef size_t ranking_scratch(Py_ssize_t rows, Py_ssize_t objectives) noexcept nogil
cdef int pareto_ranks(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, Py_ssize_t *ranks, void *scratch
) noexcept nogil
cdef int crowding_distance(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, const Py_ssize_t *ranks,
    double *distances, void *scratch,
) noexcept nogil
cdef int nsga2_select(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, Py_ssize_t k,
    Py_ssize_t *chosen, void *scratch,
) noexcept nogil
