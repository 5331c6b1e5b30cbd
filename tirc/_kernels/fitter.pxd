# Nonlinear least squares by variable projection: the constants that enter linearly are solved
# for, and the others take damped (Levenberg-Marquardt) steps on what is left.

from .enclosure cimport Constraints
from .program cimport Evaluator, Program, Rows
from .triangle cimport Triangle

cdef struct Target:
    const double *y
    const double *root_weights  # NULL for equal weights
    double unit  # errors are sums of squares in this unit
    double rounding  # an error that cannot be told from zero

cdef struct Fitter:
    Evaluator evaluator
    Target target
    const Constraints *constraints  # if not NULL, no step leaves the formulas that obey them
    const double *bounds  # if not NULL, the two ends of each constant; open for the linear ones
    bint is_wary  # of constants whose predictions are rounding error; off if the fit is rescored
    int exact_columns  # the first so many of a triangle; the others need only give a step downhill
    bint has_lookups
    bint needs_reflections  # since normal equations failed in this fit
    bint (*is_interrupted)() noexcept nogil  # if not NULL, it is asked now and then
    bint was_interrupted  # since then, every error is infinite
    Py_ssize_t work  # since it was last asked
    int linear  # how many constants
    # The first so many are linear, and stand in no step: each multiplies one of these columns,
    # which hold the root weights already. Their inner products are taken only once.
    int given
    const double **given_columns
    double *given_products
    bint has_given_products
    int *order  # the constant in each column of a triangle; the linear ones come first
    int *places  # the column of each constant, and then that of the residuals
    double *constants  # the best so far
    double error  # theirs; infinite if the formula has no value on some row
    double doubt  # the part of `error` that is charged for steps which cancel
    double trial_doubt
    double damping
    Triangle best  # the Jacobian and the residuals at `constants`
    Triangle latest
    Triangle damped
    double *trial
    double *step
    double *scales
    double *block
    const double **columns
    void *proof_scratch

cdef size_t fitter_bytes(Py_ssize_t steps, Py_ssize_t constants, Py_ssize_t block) noexcept nogil

# `block` is a multiple of 8. `is_linear` has a flag for each constant.
cdef void start_fitter(
    Fitter *fitter, const Program *program, const char *is_linear, Rows rows, Target target,
    Py_ssize_t block, void *memory,
) noexcept nogil

# Starts from these constants. With `project`, the linear ones are solved for at once.
cdef void begin_fit(Fitter *fitter, const double *constants, bint project) noexcept nogil

# The error that an undamped step promises.
cdef double promised_error(Fitter *fitter) noexcept nogil

# Takes one step that lowers the error. False if it found none, or if the most that it could
# gain was under `tolerance` of the error.
cdef bint improve(Fitter *fitter, double tolerance) noexcept nogil
