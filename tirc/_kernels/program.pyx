"""Evaluates a program forwards, and its derivatives backwards."""

from libc.math cimport NAN, isfinite

from . cimport functions, vecmath
from .codes cimport (
    ADD,
    CALL,
    COLUMN,
    CONSTANT,
    DIVIDE,
    EXP,
    LOG,
    LOOKUP,
    MAXIMUM,
    MINIMUM,
    MULTIPLY,
    NEGATE,
    NUMBER,
    POWER,
    PROTECTED_DIVIDE,
    SUBTRACT,
    WHOLE_POWER,
)


cdef int add_step(Program *program, int operation, int a, int b, double number) noexcept nogil:
    cdef Step *steps = program.steps
    cdef Step step = Step(operation, a, b, number, operation == COLUMN, operation == CONSTANT)
    if operation > NUMBER:
        step.varies, step.fitted = steps[a].varies, steps[a].fitted
    if ADD <= operation <= POWER:
        step.varies |= steps[b].varies
        step.fitted |= steps[b].fitted
    step.fitted |= operation == LOOKUP
    steps[program.count] = step
    program.count += 1
    return program.count - 1


cdef size_t evaluator_bytes(
    Py_ssize_t steps, Py_ssize_t constants, Py_ssize_t block
) noexcept nogil:
    return ((2 * steps + constants + 2) * block + 2 * steps + constants + 8) * sizeof(double)


cdef void start_evaluator(
    Evaluator *evaluator, const Program *program, Rows rows, Py_ssize_t block, void *memory
) noexcept nogil:
    evaluator.program, evaluator.rows, evaluator.block, evaluator.loaded = program, rows, block, -1
    evaluator.values = <const double **>memory
    evaluator.adjoints = evaluator.values + program.count
    evaluator.gradient = evaluator.adjoints + program.count
    memory = evaluator.gradient + program.constants
    evaluator.memory = <double *>((<size_t>memory + 63) & ~<size_t>63)


cdef inline double *spare_place(const Evaluator *evaluator, int which) noexcept nogil:
    return evaluator.memory + which * evaluator.block


cdef inline double *value_place(const Evaluator *evaluator, int step) noexcept nogil:
    return evaluator.memory + (2 + 2 * step) * evaluator.block


cdef inline double *adjoint_place(const Evaluator *evaluator, int step) noexcept nogil:
    return value_place(evaluator, step) + evaluator.block


cdef inline const double *on_each_row(
    const Evaluator *evaluator, int step, Py_ssize_t n, double *spare
) noexcept nogil:
    if evaluator.program.steps[step].varies:
        return evaluator.values[step]
    vecmath.fill(evaluator.values[step][0], n, spare)
    return spare


cdef inline void scale(const double *x, double factor, Py_ssize_t n, double *out) noexcept nogil:
    vecmath.shift_and_scale(x, 0, NULL, factor, n, out)


cdef inline void multiply(
    const double *x, const double *y, bint y_varies, Py_ssize_t n, double *out
) noexcept nogil:
    if y_varies:
        vecmath.arithmetic(MULTIPLY, x, y, n, out)
    else:
        scale(x, y[0], n, out)


cdef void combine(
    const Evaluator *evaluator, const Step *step, Py_ssize_t n, double *out
) noexcept nogil:
    cdef const Step *steps = evaluator.program.steps
    cdef int a = step.a, b = step.b
    if (step.operation == ADD or step.operation == MULTIPLY) and not steps[a].varies:
        a, b = b, a
    cdef const double *x = on_each_row(evaluator, a, n, spare_place(evaluator, 0))
    cdef const double *y = evaluator.values[b]
    if step.operation == MULTIPLY:
        multiply(x, y, steps[b].varies, n, out)
    elif step.operation <= SUBTRACT and not steps[b].varies:
        vecmath.shift_and_scale(x, y[0] if step.operation == SUBTRACT else -y[0], NULL, 1, n, out)
    elif step.operation == POWER:
        functions.raise_to(x, on_each_row(evaluator, b, n, spare_place(evaluator, 1)), n, out)
    else:
        y = on_each_row(evaluator, b, n, spare_place(evaluator, 1))
        vecmath.arithmetic(step.operation, x, y, n, out)


cdef const double *load_column(
    const Rows *rows, int column, Py_ssize_t start, Py_ssize_t n, double *out
) noexcept nogil:
    cdef const double *x = rows.X + column * rows.column_stride + start * rows.row_stride
    cdef Py_ssize_t i
    if rows.row_stride == 1:
        return x
    for i in range(n):
        out[i] = x[i * rows.row_stride]
    return out


cdef void look_up(
    const Evaluator *evaluator, const Step *step, Py_ssize_t n, double *out
) noexcept nogil:
    cdef Py_ssize_t row
    cdef int taken
    for row in range(n):
        taken = looked_up(step, evaluator.values[step.a][row])
        out[row] = evaluator.values[taken][0] if taken >= 0 else NAN


cdef const double *evaluate(
    Evaluator *evaluator, const double *constants, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    cdef const Step *step
    cdef double *out
    cdef Py_ssize_t length
    cdef int i, count = evaluator.program.count
    for i in range(count):
        step, out = evaluator.program.steps + i, value_place(evaluator, i)
        if evaluator.loaded == start and not step.fitted:
            continue
        evaluator.values[i], length = out, n if step.varies else 1
        if step.operation == COLUMN:
            evaluator.values[i] = load_column(&evaluator.rows, step.a, start, n, out)
        elif step.operation == CONSTANT:
            out[0] = constants[step.a]
        elif step.operation == NUMBER:
            out[0] = step.number
        elif step.operation == NEGATE:
            scale(evaluator.values[step.a], -1, length, out)
        elif step.operation == WHOLE_POWER:
            vecmath.multiply_power(NULL, evaluator.values[step.a], step.b, length, out)
        elif step.operation == CALL:
            functions.map_to(step.b, evaluator.values[step.a], length, out)
        elif step.operation == LOOKUP:
            look_up(evaluator, step, length, out)
        else:
            combine(evaluator, step, length, out)
    evaluator.loaded = start
    return on_each_row(evaluator, count - 1, n, spare_place(evaluator, 0))


cdef void pass_where(
    Evaluator *evaluator, int i, bint first_won, Py_ssize_t n, double *out
) noexcept nogil:
    """A minimum or a maximum hands its adjoint to the operand that it took."""
    cdef int a = evaluator.program.steps[i].a
    cdef const double *x = on_each_row(evaluator, a, n, spare_place(evaluator, 0))
    cdef const double *taken = on_each_row(evaluator, i, n, spare_place(evaluator, 1))
    cdef Py_ssize_t row
    for row in range(n):
        out[row] = evaluator.adjoints[i][row] if (x[row] == taken[row]) == first_won else 0


cdef const double *first_adjoint(Evaluator *evaluator, int i, Py_ssize_t n) noexcept nogil:
    """Of step i's operand a."""
    cdef const Step *steps = evaluator.program.steps
    cdef const Step *step = steps + i
    cdef const double *adjoint = evaluator.adjoints[i]
    cdef const double *x = evaluator.values[step.a]
    cdef double *out = adjoint_place(evaluator, step.a)
    cdef double *spare = spare_place(evaluator, 0)
    cdef Py_ssize_t length = n if step.varies else 1
    if step.operation <= SUBTRACT or (step.operation == WHOLE_POWER and step.b == 1):
        return adjoint
    if step.operation == NEGATE:
        scale(adjoint, -1, n, out)
    elif step.operation == MULTIPLY:
        multiply(adjoint, evaluator.values[step.b], steps[step.b].varies, n, out)
    elif step.operation == MINIMUM or step.operation == MAXIMUM:
        pass_where(evaluator, i, True, n, out)
    elif step.operation == DIVIDE or step.operation == PROTECTED_DIVIDE:
        vecmath.arithmetic(DIVIDE, adjoint, on_each_row(evaluator, step.b, n, spare), n, out)
    elif step.operation == POWER:
        multiply(adjoint, evaluator.values[step.b], steps[step.b].varies, n, out)
        multiply(out, evaluator.values[i], step.varies, n, out)
        vecmath.arithmetic(DIVIDE, out, on_each_row(evaluator, step.a, n, spare), n, out)
    elif step.operation == CALL and step.b == EXP:
        multiply(adjoint, evaluator.values[i], step.varies, n, out)
    else:
        if step.operation == CALL:
            functions.slope(step.b, x, evaluator.values[i], length, spare)
        else:
            vecmath.multiply_power(NULL, x, step.b - 1, length, spare)
            scale(spare, step.b, length, spare)
        multiply(adjoint, spare, step.varies, n, out)
    return out


cdef const double *second_adjoint(Evaluator *evaluator, int i, Py_ssize_t n) noexcept nogil:
    """Of step i's operand b."""
    cdef const Step *step = evaluator.program.steps + i
    cdef const double *adjoint = evaluator.adjoints[i]
    cdef double *out = adjoint_place(evaluator, step.b)
    cdef double *spare = spare_place(evaluator, 0)
    cdef bint a_varies = evaluator.program.steps[step.a].varies
    if step.operation == ADD:
        return adjoint
    if step.operation == SUBTRACT:
        scale(adjoint, -1, n, out)
    elif step.operation == MULTIPLY:
        multiply(adjoint, evaluator.values[step.a], a_varies, n, out)
    elif step.operation == MINIMUM or step.operation == MAXIMUM:
        pass_where(evaluator, i, False, n, out)
    elif step.operation == DIVIDE or step.operation == PROTECTED_DIVIDE:
        multiply(adjoint, evaluator.values[i], step.varies, n, out)
        vecmath.arithmetic(DIVIDE, out, on_each_row(evaluator, step.b, n, spare), n, out)
        scale(out, -1, n, out)
    else:
        functions.map_to(LOG, evaluator.values[step.a], n if a_varies else 1, spare)
        multiply(adjoint, evaluator.values[i], step.varies, n, out)
        multiply(out, spare, a_varies, n, out)
    return out


cdef void add_to_gradient(
    Evaluator *evaluator, int constant, const double *adjoint, Py_ssize_t n
) noexcept nogil:
    cdef double *total = (
        value_place(evaluator, evaluator.program.count) + constant * evaluator.block
    )
    if evaluator.gradient[constant] == NULL:
        evaluator.gradient[constant] = adjoint
    else:
        vecmath.arithmetic(ADD, evaluator.gradient[constant], adjoint, n, total)
        evaluator.gradient[constant] = total


cdef void differentiate(Evaluator *evaluator, const double *scales, Py_ssize_t n) noexcept nogil:
    cdef const Program *program = evaluator.program
    cdef const Step *step
    cdef int i, j
    cdef bint has_zeros = False
    for i in range(program.constants):
        evaluator.gradient[i] = NULL
    evaluator.adjoints[program.count - 1] = scales
    for i in range(program.count - 1, -1, -1):
        step = program.steps + i
        if step.operation == LOOKUP:
            for j in range(step.a + 1, i):
                evaluator.adjoints[j] = NULL
        elif step.operation == CONSTANT:
            if evaluator.adjoints[i] != NULL:
                add_to_gradient(evaluator, step.a, evaluator.adjoints[i], n)
        elif step.fitted:
            if program.steps[step.a].fitted:
                evaluator.adjoints[step.a] = first_adjoint(evaluator, i, n)
            if step.operation <= POWER and program.steps[step.b].fitted:
                evaluator.adjoints[step.b] = second_adjoint(evaluator, i, n)
    for i in range(program.constants):
        if evaluator.gradient[i] == NULL:
            vecmath.fill(0, 0 if has_zeros else n, spare_place(evaluator, 1))
            evaluator.gradient[i], has_zeros = spare_place(evaluator, 1), True


cdef bint has_gradient(const Evaluator *evaluator, int constant) noexcept nogil:
    return evaluator.gradient[constant] != spare_place(evaluator, 1)


cdef void spread_lookups(Evaluator *evaluator, Py_ssize_t n) noexcept nogil:
    cdef const Step *steps = evaluator.program.steps
    cdef Py_ssize_t row
    cdef int i, j
    for i in range(evaluator.program.count):
        if steps[i].operation != LOOKUP:
            continue
        for j in range(steps[i].a + 1, i):
            vecmath.fill(0, n, adjoint_place(evaluator, j))
        for row in range(n):
            j = looked_up(steps + i, evaluator.values[steps[i].a][row])
            if j >= 0:
                adjoint_place(evaluator, j)[row] = evaluator.adjoints[i][row]
        for j in range(steps[i].a + 1, i):
            if steps[j].operation == CONSTANT:
                add_to_gradient(evaluator, steps[j].a, adjoint_place(evaluator, j), n)


cdef double step_squares(const Evaluator *evaluator, Py_ssize_t n, double unit) noexcept nogil:
    cdef const Step *step
    # Only the magnitude matters, so a few rows will do.
    cdef Py_ssize_t row, stride = min(1 + evaluator.rows.count // 16, n)
    cdef double shift, total = 0, scale = 1 / unit
    cdef int i
    for i in range(evaluator.program.count):
        step, row = evaluator.program.steps + i, 0
        while step.fitted and step.operation > NUMBER and row < n:
            shift = evaluator.adjoints[i][row] * evaluator.values[i][row * step.varies] * scale
            total += shift * shift if isfinite(shift) else 0
            row += stride
    return total * stride
