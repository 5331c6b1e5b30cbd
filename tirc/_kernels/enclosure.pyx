"""Bounds a program's values forwards and its slopes backwards, on ever smaller boxes."""

from libc.math cimport INFINITY, sqrt

from .codes cimport (
    ADD,
    CALL,
    COLUMN,
    CONSTANT,
    DIVIDE,
    LOG,
    MULTIPLY,
    NEGATE,
    NUMBER,
    POWER,
    SUBTRACT,
    WHOLE_POWER,
)
from .functions cimport function_bounds, slope_bounds
from .intervals cimport (
    add,
    is_finite,
    multiply,
    negate,
    point,
    power,
    reciprocal,
    undefined,
    whole_power,
)
from .program cimport Step

cdef enum:
    DEEPEST = 60

cdef struct Variable:
    int column
    Interval range  # in the present box
    Interval slope
    double share  # of the domain that is left

cdef struct Proof:
    const Program *program
    const double *constants
    const Constraints *constraints
    Interval *values
    Interval *adjoints
    Variable *variables
    int *variable_of  # each COLUMN step
    int variable_count
    int boxes
    Interval bounds  # on the boxes that are settled


cdef size_t enclosure_bytes(Py_ssize_t steps) noexcept nogil:
    return steps * (2 * sizeof(Interval) + sizeof(Variable) + sizeof(int))


cdef Interval bound_values(Proof *proof, int corner) noexcept nogil:
    """On the box, or at its lowest or highest corner if `corner` is −1 or 1."""
    cdef Interval *values = proof.values
    cdef const Step *step
    cdef Interval x
    cdef int i
    for i in range(proof.program.count):
        step = proof.program.steps + i
        if step.operation == COLUMN:
            x = proof.variables[proof.variable_of[i]].range
            values[i] = point(x.low if corner < 0 else x.high) if corner else x
        elif step.operation <= NUMBER:
            values[i] = point(
                proof.constants[step.a] if step.operation == CONSTANT else step.number
            )
        elif step.operation == ADD:
            values[i] = add(values[step.a], values[step.b])
        elif step.operation == SUBTRACT:
            values[i] = add(values[step.a], negate(values[step.b]))
        elif step.operation == MULTIPLY:
            values[i] = multiply(values[step.a], values[step.b])
        elif step.operation == DIVIDE:
            x = values[step.b]
            values[i] = (
                multiply(values[step.a], reciprocal(x)) if x.low > 0 or x.high < 0 else undefined()
            )
        elif step.operation == POWER:
            x = power(values[step.a], values[step.b])
            values[i] = x if is_finite(x) else undefined()
        elif step.operation == NEGATE:
            values[i] = negate(values[step.a])
        elif step.operation == WHOLE_POWER:
            values[i] = whole_power(values[step.a], step.b)
        else:
            values[i] = function_bounds(step.b, values[step.a])
    return values[proof.program.count - 1]


cdef void bound_slopes(Proof *proof) noexcept nogil:
    """After `bound_values`."""
    cdef const Interval *values = proof.values
    cdef const Step *step
    cdef Variable *variable
    cdef Interval by_a, by_b
    cdef int i
    for i in range(proof.variable_count):
        proof.variables[i].slope = point(0)
    proof.adjoints[proof.program.count - 1] = point(1)
    for i in range(proof.program.count - 1, -1, -1):
        step, by_a, by_b = proof.program.steps + i, point(1), point(1)
        if not step.varies:
            continue
        if step.operation == COLUMN:
            variable = proof.variables + proof.variable_of[i]
            variable.slope = add(variable.slope, proof.adjoints[i])
            continue
        if step.operation == SUBTRACT:
            by_b = point(-1)
        elif step.operation == MULTIPLY:
            by_a, by_b = values[step.b], values[step.a]
        elif step.operation == DIVIDE:
            by_a = reciprocal(values[step.b])
            by_b = negate(multiply(values[i], by_a))
        elif step.operation == POWER:
            by_a = multiply(values[step.b], power(values[step.a], add(values[step.b], point(-1))))
            by_b = multiply(values[i], function_bounds(LOG, values[step.a]))
        elif step.operation == NEGATE:
            by_a = point(-1)
        elif step.operation == WHOLE_POWER:
            by_a = multiply(point(step.b), whole_power(values[step.a], step.b - 1))
        elif step.operation == CALL:
            by_a = slope_bounds(step.b, values[step.a])
        proof.adjoints[step.a] = multiply(proof.adjoints[i], by_a)
        if step.operation <= POWER:
            proof.adjoints[step.b] = multiply(proof.adjoints[i], by_b)


cdef bint obeys(Proof *proof, Interval y) noexcept nogil:
    """For the latest `bound_values`."""
    cdef const Constraints *constraints = proof.constraints
    cdef const Variable *variable
    cdef int i, sign
    if not (
        is_finite(y) and constraints.y_range.low <= y.low and y.high <= constraints.y_range.high
    ):
        return False
    if constraints.slopes == NULL:
        return True
    bound_slopes(proof)
    for i in range(proof.variable_count):
        variable = proof.variables + i
        sign = constraints.slopes[variable.column]
        if sign and not (variable.slope.low >= 0 if sign > 0 else variable.slope.high <= 0):
            return False
    return True


cdef inline double middle(Interval x) noexcept nogil:
    """A range over decades is halved by its logarithm, and one from zero close to zero."""
    if x.low >= 0 and x.high > 10 * x.low:
        return max(sqrt(x.low) * sqrt(x.high), x.high / 8)
    return x.low / 2 + x.high / 2


cdef bint settle(Proof *proof, int depth) noexcept nogil:
    cdef Interval y = bound_values(proof, 0)
    cdef int i
    proof.boxes -= 1
    if obeys(proof, y):
        proof.bounds = Interval(min(proof.bounds.low, y.low), max(proof.bounds.high, y.high))
        return True
    if proof.boxes <= 0 or depth == DEEPEST or proof.variable_count == 0:
        return False
    # Where one point fails, no halving helps.
    if not (obeys(proof, bound_values(proof, -1)) and obeys(proof, bound_values(proof, 1))):
        return False
    cdef Variable *widest = proof.variables
    for i in range(proof.variable_count):
        if proof.variables[i].share > widest.share:
            widest = proof.variables + i
    cdef Variable whole = widest[0]
    widest.share /= 2
    widest.range.high = middle(whole.range)
    cdef bint settled = settle(proof, depth + 1)
    widest.range = Interval(middle(whole.range), whole.range.high)
    settled = settled and settle(proof, depth + 1)
    widest[0] = whole
    return settled


cdef Interval enclose(
    const Program *program, const double *constants, const Constraints *constraints,
    int boxes, void *scratch,
) noexcept nogil:
    cdef Proof proof
    cdef int i, j, column
    proof.program, proof.constants, proof.constraints = program, constants, constraints
    proof.values = <Interval *>scratch
    proof.adjoints = proof.values + program.count
    proof.variables = <Variable *>(proof.adjoints + program.count)
    proof.variable_of = <int *>(proof.variables + program.count)
    proof.variable_count, proof.boxes, proof.bounds = 0, boxes, Interval(INFINITY, -INFINITY)
    for i in range(program.count):
        if program.steps[i].operation == COLUMN:
            j, column = 0, program.steps[i].a
            while j < proof.variable_count and proof.variables[j].column != column:
                j += 1
            proof.variables[j] = Variable(column, constraints.domain[column], point(0), 1)
            proof.variable_of[i], proof.variable_count = j, max(proof.variable_count, j + 1)
    return proof.bounds if settle(&proof, 0) else undefined()
