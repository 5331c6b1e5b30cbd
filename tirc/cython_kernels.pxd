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

# A token is a `tirc_token`. Its kind is a function, from ID to STEP, or one from COLUMN on.
cdef enum:
    ABS = 9, LOG10, ASIN, ACOS, SINH, COSH, ASINH, ACOSH, ATANH, ERF, STEP
    COLUMN = 100, CONSTANT, ADD, SUB, MUL, DIV, POW, MIN, MAX, AQ, PDIV, NEG, SQUARE, PLOG, PSQRT

cdef struct Token:
    int kind
    int column
    double value

cdef size_t trees_scratch(Py_ssize_t longest_tree) noexcept nogil
cdef Py_ssize_t tree_fault(
    const Token *tokens, Py_ssize_t length, Py_ssize_t features
) noexcept nogil
cdef int evaluate_trees(
    const double *X, Py_ssize_t rows, Py_ssize_t features, const Token *tokens,
    const Py_ssize_t *starts, Py_ssize_t trees, double *out, void *scratch,
) noexcept nogil
cdef int fit_trees(
    const double *X, Py_ssize_t rows, Py_ssize_t features, const double *y,
    const double *root_weights, Token *tokens, const Py_ssize_t *starts, Py_ssize_t trees,
    int steps, int scale, double *fits, void *scratch,
) noexcept nogil
