# A formula as a list of steps, each using earlier ones; the last gives its value. No step is
# used twice. An evaluator gives the value and its exact derivatives, for a block of rows.

cdef struct Step:
    # COLUMN: column a. CONSTANT: constant a. NUMBER: `number`. NEGATE: −step a.
    # ADD to POWER: of steps a and b. PROTECTED_DIVIDE is 1 where b is 0.
    # WHOLE_POWER: step a to the power b ≥ 1. CALL: function b of step a.
    # LOOKUP: of the b steps after step a, each a constant or a number, the one that step a numbers.
    int operation
    int a
    int b
    double number
    bint varies  # from row to row
    bint fitted  # it depends on a constant

cdef struct Program:
    Step *steps
    int count
    int constants

cdef struct Rows:
    const double *X
    Py_ssize_t count
    Py_ssize_t row_stride  # in values
    Py_ssize_t column_stride

cdef struct Evaluator:
    const Program *program
    Rows rows
    Py_ssize_t block  # rows at a time
    Py_ssize_t loaded  # where the block starts whose steps without constants are at hand, or −1
    const double **values  # of each step; one value if it does not vary
    const double **adjoints  # the derivative of the result by each step
    const double **gradient  # the derivative of the result by each constant
    double *memory

# Appends a step, for which there must be room, and returns its number.
cdef int add_step(Program *program, int operation, int a, int b, double number) noexcept nogil

cdef size_t evaluator_bytes(Py_ssize_t steps, Py_ssize_t constants, Py_ssize_t block) noexcept nogil

# `block` is a multiple of 8.
cdef void start_evaluator(
    Evaluator *evaluator, const Program *program, Rows rows, Py_ssize_t block, void *memory
) noexcept nogil

# The values on n ≤ `block` rows from `start`, by IEEE's rules: 1/0 is infinite.
cdef const double *evaluate(
    Evaluator *evaluator, const double *constants, Py_ssize_t start, Py_ssize_t n
) noexcept nogil

# After `evaluate`: sets `gradient`, with each row multiplied by its `scales`. It leaves out what
# goes through a LOOKUP, where a constant has that step's adjoint on its own rows alone.
cdef void differentiate(Evaluator *evaluator, const double *scales, Py_ssize_t n) noexcept nogil

# After `differentiate`: adds what that left out.
cdef void spread_lookups(Evaluator *evaluator, Py_ssize_t n) noexcept nogil

# Whether `differentiate` found any derivative by this constant.
cdef bint has_gradient(const Evaluator *evaluator, int constant) noexcept nogil

# The step that a LOOKUP takes for this value of its step a, or −1.
cdef inline int looked_up(const Step *step, double code) noexcept nogil:
    return step.a + 1 + <int>(code + 0.5) if -0.5 <= code < step.b - 0.5 else -1

# After `differentiate`: over the rows, the squares of how far the result moves, in `unit`s, if one
# step's value changes by its own size. Far above the result's own, they show that steps cancel.
cdef double step_squares(const Evaluator *evaluator, Py_ssize_t n, double unit) noexcept nogil
