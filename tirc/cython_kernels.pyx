"""The stable face of the kernels: argument checks, and the table that C callers import."""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport isfinite

from ._kernels cimport crowding, dominance, nsga2, ols, rational, vecmath
from ._kernels cimport terms as term_kernels
from ._kernels cimport trees as tree_kernels
from ._kernels.trees cimport Forest, tirc_token

cdef extern from "tirc.h":
    enum:
        TIRC_API_VERSION
        TIRC_MAX_EXPONENT
        TIRC_MAX_COLUMNS
        TIRC_MAX_TOKENS

    ctypedef struct tirc_api:
        pass


cdef inline bint holds(const void *memory, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    return rows >= 0 and columns >= 0 and (memory != NULL or rows == 0 or columns == 0)


cdef bint can_fit(
    Py_ssize_t rows, Py_ssize_t columns, const double *y, const double *weights, const double *coef
) noexcept nogil:
    cdef Py_ssize_t i
    if weights != NULL:
        for i in range(rows):
            if not weights[i] >= 0:
                return False
    return rows > 0 and y != NULL and holds(coef, columns, 1) and columns <= TIRC_MAX_COLUMNS


cdef inline bint can_rank(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, const void *scratch
) noexcept nogil:
    return holds(F, rows, objectives) and objectives > 0 and scratch != NULL


cdef size_t terms_scratch(Py_ssize_t features) noexcept nogil:
    return term_kernels.evaluate_terms_scratch(max(features, 0))


cdef int evaluate_terms(
    const double *X, Py_ssize_t rows, Py_ssize_t features, const int *exponents,
    const int *functions, Py_ssize_t terms, double *out, void *scratch,
) noexcept nogil:
    cdef Py_ssize_t j
    if not (
        holds(X, rows, features) and holds(exponents, terms, features)
        and holds(functions, terms, 1) and holds(out, rows, terms) and scratch != NULL
    ):
        return BAD_ARGUMENT
    for j in range(terms):
        if not ID <= functions[j] <= TAN:
            return BAD_ARGUMENT
    for j in range(terms * features):
        if not -TIRC_MAX_EXPONENT <= exponents[j] <= TIRC_MAX_EXPONENT:
            return BAD_ARGUMENT
    term_kernels.evaluate_terms(X, rows, features, exponents, functions, terms, out, scratch)
    return OK


cdef size_t fit_scratch(Py_ssize_t columns) noexcept nogil:
    return ols.moments_bytes(columns if 0 <= columns <= TIRC_MAX_COLUMNS else 0)


cdef int solve_ols(
    const double *A, Py_ssize_t rows, Py_ssize_t columns, const double *y, const double *weights,
    double *coef, double *intercept, double *sse, int *rank, void *scratch,
) noexcept nogil:
    if not (
        holds(A, rows, columns) and can_fit(rows, columns, y, weights, coef)
        and intercept and sse and rank and scratch
    ):
        return BAD_ARGUMENT
    return ols.solve_ols(A, False, y, weights, rows, columns, coef, intercept, sse, rank, scratch)


cdef int fit_rational(
    const double *P, const double *Q, Py_ssize_t rows, Py_ssize_t p_columns, Py_ssize_t q_columns,
    const double *y, const double *weights, int g,
    double *coef, double *intercept, double *sse, void *scratch,
) noexcept nogil:
    if not (
        holds(P, rows, p_columns) and holds(Q, rows, q_columns)
        and can_fit(rows, p_columns + q_columns, y, weights, coef)
        and ID <= g <= TAN and g != SIN and g != COS and intercept and sse and scratch
    ):
        return BAD_ARGUMENT
    return rational.fit_rational(
        P, p_columns, Q, q_columns, y, weights, rows, g, coef, intercept, sse, scratch
    )


cdef size_t ranking_scratch(Py_ssize_t rows, Py_ssize_t objectives) noexcept nogil:
    # `objectives` is asked for, so that a later method may depend on it.
    return nsga2.nsga2_select_scratch(max(rows, 0))


cdef int pareto_ranks(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, Py_ssize_t *ranks, void *scratch
) noexcept nogil:
    if not (can_rank(F, rows, objectives, scratch) and holds(ranks, rows, 1)):
        return BAD_ARGUMENT
    dominance.pareto_ranks(F, rows, objectives, ranks, scratch)
    return OK


cdef int crowding_distance(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, const Py_ssize_t *ranks,
    double *distances, void *scratch,
) noexcept nogil:
    if not (can_rank(F, rows, objectives, scratch) and holds(distances, rows, 1)):
        return BAD_ARGUMENT
    crowding.crowding_distance(F, rows, objectives, ranks, distances, scratch)
    return OK


cdef int nsga2_select(
    const double *F, Py_ssize_t rows, Py_ssize_t objectives, Py_ssize_t k,
    Py_ssize_t *chosen, void *scratch,
) noexcept nogil:
    if not (can_rank(F, rows, objectives, scratch) and holds(chosen, k, 1) and k <= rows):
        return BAD_ARGUMENT
    nsga2.nsga2_select(F, rows, objectives, k, chosen, scratch)
    return OK


cdef size_t trees_scratch(Py_ssize_t longest_tree) noexcept nogil:
    return tree_kernels.trees_scratch(min(max(longest_tree, 0), <Py_ssize_t>TIRC_MAX_TOKENS))


cdef Py_ssize_t tree_fault(
    const Token *tokens, Py_ssize_t length, Py_ssize_t features
) noexcept nogil:
    if length > TIRC_MAX_TOKENS:
        return TIRC_MAX_TOKENS
    if not holds(tokens, length, 1):
        return 0
    return tree_kernels.find_fault(<const tirc_token *>tokens, length, features)


cdef bint is_sound(const Forest *forest, const Token *tokens, const void *scratch) noexcept nogil:
    cdef const Py_ssize_t *start
    if not (
        holds(forest.X, forest.rows, forest.features) and holds(forest.starts, forest.count, 1)
        and holds(tokens, forest.count, 1) and scratch != NULL
    ):
        return False
    for start in forest.starts[:forest.count]:
        if not 0 <= start[0] < start[1]:
            return False
        if tree_fault(tokens + start[0], start[1] - start[0], forest.features) >= 0:
            return False
    return True


cdef int evaluate_trees(
    const double *X, Py_ssize_t rows, Py_ssize_t features, const Token *tokens,
    const Py_ssize_t *starts, Py_ssize_t trees, double *out, void *scratch,
) noexcept nogil:
    cdef Forest forest = Forest(X, rows, features, starts, trees)
    if not (is_sound(&forest, tokens, scratch) and holds(out, rows, trees)):
        return BAD_ARGUMENT
    tree_kernels.evaluate_trees(&forest, <const tirc_token *>tokens, out, scratch)
    return OK


cdef int fit_trees(
    const double *X, Py_ssize_t rows, Py_ssize_t features, const double *y,
    const double *root_weights, Token *tokens, const Py_ssize_t *starts, Py_ssize_t trees,
    int steps, int scale, double *fits, void *scratch,
) noexcept nogil:
    cdef Forest forest = Forest(X, rows, features, starts, trees)
    if not (
        is_sound(&forest, tokens, scratch) and can_fit(rows, 0, y, root_weights, NULL)
        and holds(fits, trees, 3) and steps >= 0
    ):
        return BAD_ARGUMENT
    if not isfinite(vecmath.largest_magnitude(y, rows)):
        return NOT_FINITE
    tree_kernels.fit_trees(
        &forest, <tirc_token *>tokens, y, root_weights, steps, scale, fits, scratch
    )
    return OK


cdef extern from *:
    # Filled in C, so that the compiler holds each function to its signature in the header.
    """
    #define tirc_table(...) ((tirc_api){TIRC_API_VERSION, __VA_ARGS__})
    """
    tirc_api tirc_table(...)

# The same functions, with the header's name for a token.
ctypedef Py_ssize_t (*FaultFinder)(const tirc_token *, Py_ssize_t, Py_ssize_t) noexcept nogil
ctypedef int (*TreeEvaluator)(
    const double *, Py_ssize_t, Py_ssize_t, const tirc_token *, const Py_ssize_t *, Py_ssize_t,
    double *, void *,
) noexcept nogil
ctypedef int (*TreeFitter)(
    const double *, Py_ssize_t, Py_ssize_t, const double *, const double *, tirc_token *,
    const Py_ssize_t *, Py_ssize_t, int, int, double *, void *,
) noexcept nogil

cdef tirc_api table = tirc_table(
    &terms_scratch, &evaluate_terms, &fit_scratch, &solve_ols, &fit_rational,
    &ranking_scratch, &pareto_ranks, &crowding_distance, &nsga2_select,
    &trees_scratch, <FaultFinder>&tree_fault, <TreeEvaluator>&evaluate_trees,
    <TreeFitter>&fit_trees,
)
_C_API = PyCapsule_New(&table, "tirc.cython_kernels._C_API", NULL)
