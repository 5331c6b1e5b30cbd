/* tirc's kernels for C and C++.
 *
 * There is nothing to link: the functions live in the Python package, and reach you as a table.
 * They need a live Python interpreter in the process, from tirc_import() to the last call.
 * Only tirc_import() needs the GIL. Any number of threads may call the kernels at once, each
 * with its own outputs and scratch.
 *
 *     const tirc_api *tirc = tirc_import();   // NULL, with a Python exception set, on failure
 *     void *scratch = malloc(tirc->ranking_scratch(rows, 2));
 *     int status = tirc->pareto_ranks(F, rows, 2, ranks, scratch);
 *
 * The caller owns all memory. Scratch sizes are in bytes, and malloc's alignment is enough.
 * Only fit_trees writes to an input. Inputs must not overlap the outputs. Data matrices (X, A, P, Q, out)
 * are column-major; `exponents` and F are row-major. `weights` may be NULL.
 */
#ifndef TIRC_H
#define TIRC_H

#include <Python.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions only append to the table, so code built now runs with any later tirc. */
#define TIRC_API_VERSION 2

enum tirc_status {
    TIRC_OK = 0,
    TIRC_BAD_ARGUMENT = 1,  /* a size, code, exponent or weight out of range, or a NULL */
    TIRC_NOT_FINITE = 2,    /* NaN or infinity in the data of a fit */
    TIRC_OUTSIDE_DOMAIN = 3 /* y has a value that g cannot reach */
};

enum tirc_function {
    TIRC_ID = 0,
    TIRC_TANH = 1,
    TIRC_SIN = 2, /* sin and cos cannot be g */
    TIRC_COS = 3,
    TIRC_LOG = 4,
    TIRC_EXP = 5,
    TIRC_SQRT = 6,
    TIRC_ATAN = 7,
    TIRC_TAN = 8,
    /* The rest are for trees only. */
    TIRC_ABS, TIRC_LOG10, TIRC_ASIN, TIRC_ACOS, TIRC_SINH, TIRC_COSH, TIRC_ASINH, TIRC_ACOSH,
    TIRC_ATANH, TIRC_ERF, TIRC_STEP
};

/* A token's kind is one of these, or a tirc_function. */
enum tirc_kind {
    TIRC_COLUMN = 100, TIRC_CONSTANT,
    /* Of two values. aq is a / sqrt(1 + b*b), and pdiv is 1 where b is 0. */
    TIRC_ADD, TIRC_SUB, TIRC_MUL, TIRC_DIV, TIRC_POW, TIRC_MIN, TIRC_MAX, TIRC_AQ, TIRC_PDIV,
    /* Of one. plog is log|a|, or 0 where a is 0, and psqrt is sqrt|a|. */
    TIRC_NEG, TIRC_SQUARE, TIRC_PLOG, TIRC_PSQRT
};

/* A tree is its tokens in postfix order. */
typedef struct tirc_token {
    int kind;
    int column;   /* of a TIRC_COLUMN */
    double value; /* of a TIRC_CONSTANT */
} tirc_token;

enum tirc_limit { TIRC_MAX_EXPONENT = 100, TIRC_MAX_COLUMNS = 5000, TIRC_MAX_TOKENS = 2000 };

typedef struct tirc_api {
    int version;

    size_t (*terms_scratch)(Py_ssize_t features);
    /* out[:, j] = functions[j](product over i of X[:, i]^exponents[j, i]), or NaN. */
    int (*evaluate_terms)(const double *X, Py_ssize_t rows, Py_ssize_t features,
                          const int *exponents, const int *functions, Py_ssize_t terms,
                          double *out, void *scratch);

    /* For fit_rational, `columns` counts those of P and Q together. */
    size_t (*fit_scratch)(Py_ssize_t columns);
    /* y ~ intercept + A coef. `rank` counts the independent columns; the others get 0. */
    int (*solve_ols)(const double *A, Py_ssize_t rows, Py_ssize_t columns, const double *y,
                     const double *weights, double *coef, double *intercept, double *sse,
                     int *rank, void *scratch);
    /* y ~ g((intercept + P p_coef) / (1 + Q q_coef)). `coef` receives p_coef, then q_coef. */
    int (*fit_rational)(const double *P, const double *Q, Py_ssize_t rows, Py_ssize_t p_columns,
                        Py_ssize_t q_columns, const double *y, const double *weights, int g,
                        double *coef, double *intercept, double *sse, void *scratch);

    /* Serves the next three. Objectives are minimised. */
    size_t (*ranking_scratch)(Py_ssize_t rows, Py_ssize_t objectives);
    int (*pareto_ranks)(const double *F, Py_ssize_t rows, Py_ssize_t objectives,
                        Py_ssize_t *ranks, void *scratch);
    /* NULL `ranks` puts all rows in one front. */
    int (*crowding_distance)(const double *F, Py_ssize_t rows, Py_ssize_t objectives,
                             const Py_ssize_t *ranks, double *distances, void *scratch);
    /* The k survivors, best first. */
    int (*nsga2_select)(const double *F, Py_ssize_t rows, Py_ssize_t objectives, Py_ssize_t k,
                        Py_ssize_t *chosen, void *scratch);

    /* Since version 2. Tree j is tokens[starts[j]] up to before tokens[starts[j + 1]].
     * A malformed tree gives TIRC_BAD_ARGUMENT, before anything is written. */
    size_t (*trees_scratch)(Py_ssize_t longest_tree);
    /* -1 for a sound tree. Else the place of the first token at fault, or `length` if the tokens
     * do not leave exactly one value. */
    Py_ssize_t (*tree_fault)(const tirc_token *tokens, Py_ssize_t length, Py_ssize_t features);
    /* out[:, j] = the values of tree j. */
    int (*evaluate_trees)(const double *X, Py_ssize_t rows, Py_ssize_t features,
                          const tirc_token *tokens, const Py_ssize_t *starts, Py_ssize_t trees,
                          double *out, void *scratch);
    /* y ~ intercept + slope tree, or without `scale` y ~ tree. The fitted constants replace those
     * in `tokens`, and fits[3 j] to fits[3 j + 2] get the slope, the intercept and the sum of
     * squares, which is infinite for a tree without a value on some row. `root_weights` are the
     * square roots of the weights, or NULL. */
    int (*fit_trees)(const double *X, Py_ssize_t rows, Py_ssize_t features, const double *y,
                     const double *root_weights, tirc_token *tokens, const Py_ssize_t *starts,
                     Py_ssize_t trees, int steps, int scale, double *fits, void *scratch);
} tirc_api;

static inline const tirc_api *tirc_import(void) {
    const tirc_api *api = (const tirc_api *)PyCapsule_Import("tirc.cython_kernels._C_API", 0);
    if (api != NULL && api->version < TIRC_API_VERSION) {
        PyErr_Format(PyExc_ImportError,
                     "this module was built for version %d of tirc's C API, but the installed "
                     "tirc has version %d: upgrade tirc, or rebuild the module",
                     TIRC_API_VERSION, api->version);
        return NULL;
    }
    return api;
}

#ifdef __cplusplus
}
#endif
#endif
