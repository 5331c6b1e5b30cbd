"""Checks trees in postfix order, and compiles them for the evaluator and the fitter."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, isfinite
from libc.string cimport memcpy, memset

from . cimport codes, vecmath
from .fitter cimport Fitter, Target, begin_fit, fitter_bytes, improve, start_fitter
from .program cimport Evaluator, Program, Rows, Step, add_step, evaluate, start_evaluator

cdef extern from "tirc.h":
    enum:
        TIRC_COLUMN, TIRC_CONSTANT, TIRC_ADD, TIRC_SUB, TIRC_MUL, TIRC_DIV, TIRC_POW, TIRC_MIN
        TIRC_MAX, TIRC_AQ, TIRC_PDIV, TIRC_NEG, TIRC_SQUARE, TIRC_PLOG, TIRC_PSQRT, TIRC_STEP

cdef enum:
    BLOCK = 256
    STEPS_PER_TOKEN = 5  # as in aq
    SCALING_STEPS = 4

cdef double TOLERANCE = 1e-10  # a step that promises a smaller share of the error is not taken

KINDS = {
    "add": TIRC_ADD, "sub": TIRC_SUB, "mul": TIRC_MUL, "div": TIRC_DIV, "pow": TIRC_POW,
    "min": TIRC_MIN, "max": TIRC_MAX, "aq": TIRC_AQ, "pdiv": TIRC_PDIV, "neg": TIRC_NEG,
    "square": TIRC_SQUARE, "plog": TIRC_PLOG, "psqrt": TIRC_PSQRT,
}
# From TIRC_ADD to TIRC_PDIV.
cdef int[9] OPERATIONS = [
    codes.ADD, codes.SUBTRACT, codes.MULTIPLY, codes.DIVIDE, codes.POWER, codes.MINIMUM,
    codes.MAXIMUM, codes.DIVIDE, codes.PROTECTED_DIVIDE,
]

cdef struct Workspace:
    Program program
    double *constants
    int *stack
    char *is_linear
    void *rest


cdef inline int operands(int kind) noexcept nogil:
    """−1 for an unknown kind."""
    if kind == TIRC_COLUMN or kind == TIRC_CONSTANT:
        return 0
    if TIRC_ADD <= kind <= TIRC_PDIV:
        return 2
    return 1 if 0 <= kind <= TIRC_STEP or TIRC_NEG <= kind <= TIRC_PSQRT else -1


cdef Py_ssize_t find_fault(
    const tirc_token *tokens, Py_ssize_t length, Py_ssize_t features
) noexcept nogil:
    cdef Py_ssize_t i, values = 0
    cdef int taken
    for i in range(length):
        taken = operands(tokens[i].kind)
        if not 0 <= taken <= values:
            return i
        if tokens[i].kind == TIRC_COLUMN and not 0 <= tokens[i].column < features:
            return i
        values += 1 - taken
    return -1 if values == 1 else length


cdef inline Py_ssize_t most_steps(Py_ssize_t length) noexcept nogil:
    return STEPS_PER_TOKEN * length + SCALING_STEPS


cdef size_t trees_scratch(Py_ssize_t longest) noexcept nogil:
    return (
        most_steps(longest) * sizeof(Step) + 3 * (longest + 2) * sizeof(double)
        + fitter_bytes(most_steps(longest), longest // 2 + 3, BLOCK)
    )


cdef int add_operator(Program *program, int kind, int a, int b) noexcept nogil:
    if kind == TIRC_AQ:
        b = add_step(program, codes.WHOLE_POWER, b, 2, 0)
        b = add_step(program, codes.ADD, b, add_step(program, codes.NUMBER, 0, 0, 1), 0)
        b = add_step(program, codes.CALL, b, codes.SQRT, 0)
    if operands(kind) == 2:
        return add_step(program, OPERATIONS[kind - TIRC_ADD], a, b, 0)
    if kind == TIRC_NEG:
        return add_step(program, codes.NEGATE, a, 0, 0)
    if kind == TIRC_SQUARE:
        return add_step(program, codes.WHOLE_POWER, a, 2, 0)
    if kind == TIRC_PSQRT:
        a, kind = add_step(program, codes.CALL, a, codes.ABS, 0), codes.SQRT
    return add_step(program, codes.CALL, a, codes.PROTECTED_LOG if kind == TIRC_PLOG else kind, 0)


cdef int add_constant(Workspace *work, double value) noexcept nogil:
    work.constants[work.program.constants] = value
    work.program.constants += 1
    return add_step(&work.program, codes.CONSTANT, work.program.constants - 1, 0, 0)


cdef void compile_tree(
    const tirc_token *tokens, Py_ssize_t length, bint frees, void *scratch, Workspace *work
) noexcept nogil:
    """Unless it `frees` them, the tree's constants are numbers."""
    cdef const tirc_token *token
    cdef int step, taken, depth = 0
    work.program = Program(<Step *>scratch, 0, 0)
    work.constants = <double *>(work.program.steps + most_steps(length))
    work.stack = <int *>(work.constants + length + 2)
    work.is_linear = <char *>(work.constants + 2 * (length + 2))
    work.rest = work.constants + 3 * (length + 2)
    for token in tokens[:length]:
        taken = operands(token.kind)
        depth -= taken
        if taken:
            step = add_operator(
                &work.program, token.kind, work.stack[depth], work.stack[depth + taken - 1]
            )
        elif token.kind == TIRC_COLUMN:
            step = add_step(&work.program, codes.COLUMN, token.column, 0, 0)
        elif frees:
            step = add_constant(work, token.value)
        else:
            step = add_step(&work.program, codes.NUMBER, 0, 0, token.value)
        work.stack[depth] = step
        depth += 1


cdef inline Py_ssize_t block_for(const Forest *forest) noexcept nogil:
    return min((forest.rows + 7) // 8 * 8, <Py_ssize_t>BLOCK)


cdef void evaluate_trees(
    const Forest *forest, const tirc_token *tokens, double *out, void *scratch
) noexcept nogil:
    cdef Rows rows = Rows(forest.X, forest.rows, 1, forest.rows)
    cdef const Py_ssize_t *start
    cdef Workspace work
    cdef Evaluator evaluator
    cdef Py_ssize_t n, row
    for start in forest.starts[:forest.count]:
        compile_tree(tokens + start[0], start[1] - start[0], False, scratch, &work)
        start_evaluator(&evaluator, &work.program, rows, block_for(forest), work.rest)
        row = 0
        while row < rows.count:
            n = min(rows.count - row, <Py_ssize_t>BLOCK)
            memcpy(out + row, evaluate(&evaluator, NULL, row, n), n * sizeof(double))
            row += n
        out += rows.count


cdef void hold_constants(Workspace *work, int first, int last) noexcept nogil:
    """Those of the steps from `first` to `last` become numbers."""
    cdef Step *step
    for step in work.program.steps[first:last + 1]:
        step.fitted = False
        if step.operation == codes.CONSTANT:
            step.operation, step.number = codes.NUMBER, work.constants[step.a]


cdef inline bint has_fitted_exponent(const Program *program, const Step *step) noexcept nogil:
    return step.operation == codes.POWER and program.steps[step.b].fitted


cdef void hold_whole_exponents(Workspace *work, Rows rows, Py_ssize_t block) noexcept nogil:
    """A negative base has only whole powers, so any step in its exponent would fail."""
    cdef Step *step
    cdef Evaluator evaluator
    cdef Py_ssize_t i, n, row = 0
    cdef bint is_needed = False
    for step in work.program.steps[:work.program.count]:
        is_needed |= has_fitted_exponent(&work.program, step)
    start_evaluator(&evaluator, &work.program, rows, block, work.rest)
    while is_needed and row < rows.count:
        n = min(rows.count - row, block)
        evaluate(&evaluator, work.constants, row, n)
        for step in work.program.steps[:work.program.count]:
            if has_fitted_exponent(&work.program, step):
                for i in range(n if work.program.steps[step.a].varies else 1):
                    if evaluator.values[step.a][i] < 0:
                        hold_constants(work, step.a + 1, step.b)
                        break
        row += n


cdef void add_scaling(Workspace *work) noexcept nogil:
    """The intercept comes first, so that a tree which does not vary gets a slope of 0."""
    cdef int tree = work.program.count - 1
    memset(work.is_linear + work.program.constants, 1, 2)
    cdef int intercept = add_constant(work, 0)
    cdef int scaled = add_step(&work.program, codes.MULTIPLY, add_constant(work, 0), tree, 0)
    add_step(&work.program, codes.ADD, intercept, scaled, 0)


cdef Target target_of(const double *y, const double *root_weights, Py_ssize_t rows) noexcept nogil:
    cdef Target target = Target(y, root_weights, vecmath.largest_magnitude(y, rows) or 1, 0)
    cdef Py_ssize_t i
    for i in range(rows):
        target.rounding += (y[i] / target.unit * (root_weights[i] if root_weights else 1)) ** 2
    target.rounding *= DBL_EPSILON * DBL_EPSILON
    return target


cdef void fit_trees(
    const Forest *forest, tirc_token *tokens, const double *y, const double *root_weights,
    int steps, bint scale, double *fits, void *scratch,
) noexcept nogil:
    cdef Rows rows = Rows(forest.X, forest.rows, 1, forest.rows)
    cdef Target target = target_of(y, root_weights, rows.count)
    cdef const Py_ssize_t *start
    cdef const double *fitted
    cdef tirc_token *token
    cdef Workspace work
    cdef Fitter fitter
    cdef int _
    for start in forest.starts[:forest.count]:
        compile_tree(tokens + start[0], start[1] - start[0], steps > 0, scratch, &work)
        hold_whole_exponents(&work, rows, block_for(forest))
        memset(work.is_linear, 0, work.program.constants)
        if scale:
            add_scaling(&work)
        start_fitter(
            &fitter, &work.program, work.is_linear, rows, target, block_for(forest), work.rest
        )
        fitter.is_wary, fitter.exact_columns = True, fitter.linear
        begin_fit(&fitter, work.constants, scale)
        for _ in range(steps):
            if not improve(&fitter, TOLERANCE):
                break
        fits[0], fits[1], fits[2] = 1, 0, INFINITY
        if isfinite(fitter.error):
            fitted = fitter.constants
            for token in tokens[start[0]:start[1]]:
                if steps > 0 and token.kind == TIRC_CONSTANT:
                    token.value, fitted = fitted[0], fitted + 1
            if scale:
                fits[0], fits[1] = fitted[1], fitted[0]
            fits[2] = max(fitter.error - fitter.doubt, 0.0) * target.unit * target.unit
        fits += 3
