# Other people's expression trees, in postfix order, on tirc's evaluator and fitter.
# The contracts are those of `tirc.h`.

cdef extern from "tirc.h":
    ctypedef struct tirc_token:
        int kind
        int column
        double value

cdef struct Forest:
    const double *X  # column-major
    Py_ssize_t rows
    Py_ssize_t features
    const Py_ssize_t *starts  # of each tree among the tokens, and then their end
    Py_ssize_t count

# −1 for a sound tree; else the place of the first token at fault, or `length` if values are left.
cdef Py_ssize_t find_fault(
    const tirc_token *tokens, Py_ssize_t length, Py_ssize_t features
) noexcept nogil

cdef size_t trees_scratch(Py_ssize_t longest) noexcept nogil

cdef void evaluate_trees(
    const Forest *forest, const tirc_token *tokens, double *out, void *scratch
) noexcept nogil

# `fits` gets each tree's slope, intercept and sum of squares.
cdef void fit_trees(
    const Forest *forest, tirc_token *tokens, const double *y, const double *root_weights,
    int steps, bint scale, double *fits, void *scratch,
) noexcept nogil
