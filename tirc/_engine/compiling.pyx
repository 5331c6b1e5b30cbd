"""Writes the steps of products, powers and sums."""

from libc.math cimport exp, fabs

from .._kernels.codes cimport (
    ADD,
    CALL,
    COLUMN,
    CONSTANT,
    DIVIDE,
    EXP,
    FUNCTION_COUNT,
    ID,
    LOG,
    MAX,
    MAXIMUM,
    MIN,
    MINIMUM,
    MULTIPLY,
    NEGATE,
    NUMBER,
    POWER,
    SQRT,
    SUBTRACT,
    WHOLE_POWER,
)
from .._kernels.program cimport Program, Step, add_step
from .compound cimport (
    NO_PART,
    VARIABLE,
    Part,
    chooses,
    first_child,
    is_defined,
    is_whole,
    next_child,
)


cdef int emit(Compiler *compiler, int operation, int a, int b, double number) noexcept nogil:
    return 0 if is_full(compiler) else add_step(&compiler.program, operation, a, b, number)


cdef inline int number(Compiler *compiler, double value) noexcept nogil:
    return emit(compiler, NUMBER, 0, 0, value)


cdef inline int apply(Compiler *compiler, int operation, int step, int detail) noexcept nogil:
    return emit(compiler, operation, step, detail, 0)


cdef int join(Compiler *compiler, int operation, int first, int second) noexcept nogil:
    return second if first == NO_STEP else emit(compiler, operation, first, second, 0)


cdef int compile_constant(Compiler *compiler, double *home) noexcept nogil:
    cdef int index = 0 if compiler.data.definition_count else compiler.program.constants
    if compiler.constants == NULL:
        return number(compiler, home[0])
    while index < compiler.program.constants and compiler.homes[index] != home:
        index += 1  # a user's function may use an operand twice
    compiler.constants[index], compiler.homes[index] = home[0], home
    compiler.program.constants = max(compiler.program.constants, index + 1)
    return emit(compiler, CONSTANT, index, 0, 0)


cdef inline bint is_centred(const Compound *compound, const Part *part) noexcept nogil:
    return part.kind == VARIABLE and part.fitted and (
        part.parent == 0 or compound.parts[part.parent].fitted
    )


cdef void centre_coefficients(Compound *compound, const double *mean_logs, int sign) noexcept nogil:
    cdef const Part *part
    cdef int i
    for i in range(1, compound.count):
        part = compound.parts + i
        if is_centred(compound, part):
            compound.parts[part.parent].value *= exp(sign * part.value * mean_logs[part.which])


cdef int free_power(Compiler *compiler, Compound *compound, Part *part, int base) noexcept nogil:
    """As exp(k·log x), so that the logarithm of a variable is taken once."""
    base = apply(compiler, CALL, base, LOG)
    if compiler.mean_logs != NULL and is_centred(compound, part):
        base = join(compiler, SUBTRACT, base, number(compiler, compiler.mean_logs[part.which]))
    cdef int exponent = (
        compile_constant(compiler, &part.value) if part.fitted else number(compiler, part.value)
    )
    return apply(compiler, CALL, join(compiler, MULTIPLY, base, exponent), EXP)


cdef int compile_body(
    Compiler *compiler, Compound *compound, int factor, const Step *steps, int place
) noexcept nogil:
    """One step of a user's function, after all that it needs."""
    cdef Step step = steps[place]
    if step.operation == COLUMN:
        return 0 if is_full(compiler) else compile_sum(compiler, compound, factor, step.a)
    if step.operation > NUMBER:
        step.a = compile_body(compiler, compound, factor, steps, step.a)
    if ADD <= step.operation <= POWER:
        step.b = compile_body(compiler, compound, factor, steps, step.b)
    return emit(compiler, step.operation, step.a, step.b, step.number)


cdef int compile_product(Compiler *compiler, Compound *compound, int product) noexcept nogil:
    cdef int step, above = NO_STEP, below = NO_STEP, child = first_child(compound, product)
    cdef Part *part
    cdef Part doubled
    cdef const Program *body
    while child != NO_PART:
        part = compound.parts + child
        if part.kind == VARIABLE:
            step = emit(compiler, COLUMN, part.which, 0, 0)
        elif is_defined(part.which):
            body = &compiler.data.definitions[part.which - FUNCTION_COUNT].body
            step = compile_body(compiler, compound, child, body.steps, body.count - 1)
        else:
            step = compile_sum(compiler, compound, child, 0)
            if part.which != ID and not chooses(part.which):
                step = apply(compiler, CALL, step, part.which)
        doubled = part[0]
        if not is_whole(part):
            doubled.value *= 2
        if not is_whole(&doubled) or doubled.value == 0:
            above = join(compiler, MULTIPLY, above, free_power(compiler, compound, part, step))
        else:
            step = step if is_whole(part) else apply(compiler, CALL, step, SQRT)
            if fabs(doubled.value) > 1:
                step = apply(compiler, WHOLE_POWER, step, <int>fabs(doubled.value))
            if part.value > 0:
                above = join(compiler, MULTIPLY, above, step)
            else:
                below = join(compiler, MULTIPLY, below, step)
        child = next_child(compound, product, child)
    above = number(compiler, 1) if above == NO_STEP else above
    return above if below == NO_STEP else join(compiler, DIVIDE, above, below)


cdef int compile_sum(
    Compiler *compiler, Compound *compound, int factor, int operand
) noexcept nogil:
    cdef int step, total = NO_STEP, child = first_child(compound, factor)
    cdef int function = compound.parts[factor].which
    cdef int operation = MINIMUM if function == MIN else MAXIMUM if function == MAX else ADD
    cdef Part *part
    while child != NO_PART:
        part = compound.parts + child
        if part.which != operand:
            child = next_child(compound, factor, child)
            continue
        if part.fitted or fabs(part.value) != 1:
            step = compile_constant(compiler, &part.value)
            if first_child(compound, child) != NO_PART:
                step = join(compiler, MULTIPLY, step, compile_product(compiler, compound, child))
        else:
            step = compile_product(compiler, compound, child)
            step = step if part.value > 0 else apply(compiler, NEGATE, step, 0)
        total = join(compiler, operation, total, step)
        child = next_child(compound, factor, child)
    return number(compiler, 0) if total == NO_STEP else total
