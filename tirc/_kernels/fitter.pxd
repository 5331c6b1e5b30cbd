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
    int linear  # how many constants
    int *order  # the constant in each column of a triangle; the linear ones come first
    double *constants  # the best so far
    double error  # theirs; infinite if the formula has no value on some row
    double damping
    Triangle best  # the Jacobian and the residuals at `constants`
    Triangle latest
    Triangle damped
    double *trial
    double *step
    double *scales
    double *block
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
cdef double promised_error(const Fitter *fitter) noexcept nogil

# Takes one step that lowers the error. False if it found none, or if the most that it could
# gain was under `tolerance` of the error.
cdef bint improve(Fitter *fitter, double tolerance) noexcept nogil
