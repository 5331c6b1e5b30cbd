# Turns compounds into programs for the evaluator, the fitter and the proofs.

from .._kernels.program cimport Program, Step
from .compound cimport MOST_PARTS, Compound
from .problem cimport Data

cdef enum:
    STEPS_PER_PART = 7
    COMPOUND_STEPS = STEPS_PER_PART * MOST_PARTS + 2
    NO_STEP = -1

cdef struct Compiler:
    const Data *data
    Program program
    int capacity  # in steps; the user's functions can fill any, and the program is then void
    double *constants  # NULL holds the fitted values too
    double **homes  # where each constant came from
    # If not NULL, a fitted power of a variable beside a fitted coefficient is that of the variable
    # over e to the power of this, and `centre_coefficients` must have been called.
    const double *mean_logs

# The step that gives a product's value, without its coefficient.
cdef int compile_product(Compiler *compiler, Compound *compound, int product) noexcept nogil

# The step that gives the sum inside a factor, or that of one operand of a user's function.
cdef int compile_sum(Compiler *compiler, Compound *compound, int factor, int operand) noexcept nogil

cdef int emit(Compiler *compiler, int operation, int a, int b, double number) noexcept nogil

# A step that gives `home[0]`, which becomes a constant if the compiler keeps any.
cdef int compile_constant(Compiler *compiler, double *home) noexcept nogil

# first + second or first · second; `first` may be NO_STEP.
cdef int join(Compiler *compiler, int operation, int first, int second) noexcept nogil

# Rescales the coefficients for `mean_logs`, or with `sign` −1 back again. That keeps c and k of
# c·x^k apart in any units, where otherwise each step in k needs a long way in c.
cdef void centre_coefficients(Compound *compound, const double *mean_logs, int sign) noexcept nogil


cdef inline Compiler term_compiler(const Data *data, Step *steps) noexcept nogil:
    """For one compound, with its values held."""
    return Compiler(data, Program(steps, 0, 0), COMPOUND_STEPS, NULL, NULL, NULL)


cdef inline bint is_full(const Compiler *compiler) noexcept nogil:
    return compiler.program.count == compiler.capacity
