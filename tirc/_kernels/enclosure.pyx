"""Bounds a program's values forwards and its slopes backwards, on ever smaller boxes."""

from libc.math cimport INFINITY, rint, sqrt
from libc.stdint cimport UINT64_MAX, uint64_t

from .codes cimport (
    ABS,
    ADD,
    CALL,
    COLUMN,
    CONSTANT,
    DIVIDE,
    LOG,
    LOOKUP,
    MAXIMUM,
    MINIMUM,
    MULTIPLY,
    NEGATE,
    NUMBER,
    POWER,
    SQRT,
    SUBTRACT,
    WHOLE_POWER,
)
from .functions cimport function_bounds, slope_bounds
from .intervals cimport (
    add,
    computed_product,
    computed_quotient,
    computed_sum,
    is_finite,
    is_undefined,
    multiply,
    negate,
    point,
    power,
    reciprocal,
    undefined,
    whole_power,
    with_slack,
)
from .program cimport Step, looked_up

cdef enum:
    DEEPEST = 60

# The errors of a vector function, and of a power, as shares of the value.
cdef double FUNCTION_SLACK = 1.2e-15, POWER_SLACK = 1e-12

cdef enum:  # the places where values are bounded
    BOX
    LOWEST_CORNER
    HIGHEST_CORNER
    PLACES

cdef struct Variable:
    int column
    Interval range  # in the present box
    Interval slope
    double share  # of the domain that is left

cdef struct Proof:
    const Program *program
    const double *constants
    const Constraints *constraints
    Interval *values[<int>PLACES]  # of each step, at each place
    Interval *adjoints
    # Sets of variables, by `bit`. Most steps need few, so a halving leaves their bounds alone.
    uint64_t *needs  # of each step
    uint64_t moved[<int>PLACES]  # since the place's values were bounded
    uint64_t sloped  # whose slope is constrained
    Variable *variables
    int *variable_of  # each COLUMN step
    int variable_count
    int boxes
    Interval bounds  # on the boxes that are settled


cdef size_t enclosure_bytes(Py_ssize_t steps) noexcept nogil:
    return steps * (4 * sizeof(Interval) + sizeof(uint64_t) + sizeof(Variable) + sizeof(int))


cdef inline uint64_t bit(Py_ssize_t variable) noexcept nogil:
    """Variables may share one, which only costs time. Bit 0 stands for the constants."""
    return 2ULL << variable % 63


cdef Interval lesser(Interval x, Interval y) noexcept nogil:
    if is_undefined(x) or is_undefined(y):
        return undefined()
    return Interval(min(x.low, y.low), min(x.high, y.high))


cdef inline Interval share_of_lesser(Interval x, Interval y) noexcept nogil:
    """The slope of min(x, y) by x."""
    return Interval(x.high < y.low, x.low <= y.high)


cdef Interval divisor(const Proof *proof, const Interval *values, int i) noexcept nogil:
    """Step i may be infinite with either sign, as 1 + 1/x is at ±0, for the quotient is then 0."""
    cdef const Step *step = proof.program.steps + i
    if not is_undefined(values[i]):
        return values[i]
    if step.operation == ADD and is_finite(values[step.a]):
        return computed_sum(values[step.a], divisor(proof, values, step.b))
    if step.operation == POWER:
        return with_slack(power(values[step.a], values[step.b]), POWER_SLACK)
    if step.operation == DIVIDE and values[step.a].low == values[step.a].high == 1:
        return reciprocal(values[step.b])
    return undefined()


cdef Interval hull(const Step *step, const Interval *values) noexcept nogil:
    """Of the values that a LOOKUP may take."""
    cdef Interval codes = values[step.a], found = Interval(INFINITY, -INFINITY)
    cdef int first = looked_up(step, max(codes.low, 0.0))
    cdef int i, last = looked_up(step, min(codes.high, step.b - 1.0))
    if first < 0 or last < first:
        return undefined()
    for i in range(first, last + 1):
        found = Interval(min(found.low, values[i].low), max(found.high, values[i].high))
    return found


cdef Interval bound_values(Proof *proof, int place) noexcept nogil:
    cdef Interval *values = proof.values[place]
    cdef uint64_t moved = proof.moved[place]
    cdef const Step *step
    cdef Interval x
    cdef bint is_broken
    cdef int i
    proof.moved[place] = 0
    for i in range(proof.program.count):
        if not proof.needs[i] & moved:
            continue
        step = proof.program.steps + i
        if step.operation == COLUMN:
            x = proof.variables[proof.variable_of[i]].range
            values[i] = x if place == BOX else point(x.low if place == LOWEST_CORNER else x.high)
        elif step.operation <= NUMBER:
            values[i] = point(
                proof.constants[step.a] if step.operation == CONSTANT else step.number
            )
        elif step.operation == ADD:
            values[i] = computed_sum(values[step.a], values[step.b])
        elif step.operation == SUBTRACT:
            values[i] = computed_sum(values[step.a], negate(values[step.b]))
        elif step.operation == MULTIPLY:
            values[i] = computed_product(values[step.a], values[step.b])
        elif step.operation == DIVIDE:
            values[i] = computed_quotient(values[step.a], divisor(proof, values, step.b))
        elif step.operation == MINIMUM:
            values[i] = lesser(values[step.a], values[step.b])
        elif step.operation == MAXIMUM:
            values[i] = negate(lesser(negate(values[step.a]), negate(values[step.b])))
        elif step.operation == POWER:
            x = with_slack(power(values[step.a], values[step.b]), POWER_SLACK)
            # Only a whole power of −0.0 can be −∞.
            is_broken = values[step.b].low == values[step.b].high != rint(values[step.b].low)
            values[i] = x if is_finite(x) or is_broken else undefined()
        elif step.operation == NEGATE:
            values[i] = negate(values[step.a])
        elif step.operation == WHOLE_POWER:
            x = whole_power(values[step.a], step.b)
            values[i] = with_slack(x, FUNCTION_SLACK * step.b) if step.b > 3 else x
        elif step.operation == CALL:
            x = function_bounds(step.b, values[step.a])
            values[i] = x if step.b == SQRT or step.b == ABS else with_slack(x, FUNCTION_SLACK)
        elif step.operation == LOOKUP:
            values[i] = hull(step, values)
        else:
            values[i] = undefined()
    return values[proof.program.count - 1]


cdef void bound_slopes(Proof *proof, const Interval *values) noexcept nogil:
    cdef const Step *step
    cdef Variable *variable
    cdef Interval by_a, by_b
    cdef int i
    for i in range(proof.variable_count):
        proof.variables[i].slope = point(0)
    proof.adjoints[proof.program.count - 1] = point(1)
    for i in range(proof.program.count - 1, -1, -1):
        step, by_a, by_b = proof.program.steps + i, point(1), point(1)
        if not proof.needs[i] & proof.sloped:
            continue
        if step.operation == COLUMN:
            variable = proof.variables + proof.variable_of[i]
            variable.slope = add(variable.slope, proof.adjoints[i])
            continue
        if step.operation == ADD:
            proof.adjoints[step.a] = proof.adjoints[step.b] = proof.adjoints[i]
            continue
        if step.operation == SUBTRACT:
            by_b = point(-1)
        elif step.operation == MULTIPLY:
            by_a, by_b = values[step.b], values[step.a]
        elif step.operation == DIVIDE:
            by_a = reciprocal(values[step.b])
            by_b = negate(multiply(values[i], by_a))
        elif step.operation == MINIMUM or step.operation == MAXIMUM:
            by_a = share_of_lesser(values[step.a], values[step.b])
            by_b = share_of_lesser(values[step.b], values[step.a])
            if step.operation == MAXIMUM:
                by_a, by_b = by_b, by_a
        elif step.operation == POWER:
            by_a = multiply(values[step.b], power(values[step.a], add(values[step.b], point(-1))))
            by_b = multiply(values[i], function_bounds(LOG, values[step.a]))
        elif step.operation == NEGATE:
            by_a = point(-1)
        elif step.operation == WHOLE_POWER:
            by_a = multiply(point(step.b), whole_power(values[step.a], step.b - 1))
        elif step.operation == CALL:
            by_a = slope_bounds(step.b, values[step.a])
        if proof.needs[step.a] & proof.sloped:
            proof.adjoints[step.a] = multiply(proof.adjoints[i], by_a)
        if step.operation <= POWER and proof.needs[step.b] & proof.sloped:
            proof.adjoints[step.b] = multiply(proof.adjoints[i], by_b)


cdef bint obeys(Proof *proof, int place) noexcept nogil:
    cdef Interval y = bound_values(proof, place)
    cdef const Constraints *constraints = proof.constraints
    cdef const Variable *variable
    cdef int i, sign
    if not (
        is_finite(y) and constraints.y_range.low <= y.low and y.high <= constraints.y_range.high
    ):
        return False
    if not proof.sloped:
        return True
    bound_slopes(proof, proof.values[place])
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


cdef void move(Proof *proof, Variable *variable, Interval to) noexcept nogil:
    cdef uint64_t own = bit(variable - proof.variables)
    proof.moved[<int>BOX] |= own
    proof.moved[<int>LOWEST_CORNER] |= own * (to.low != variable.range.low)
    proof.moved[<int>HIGHEST_CORNER] |= own * (to.high != variable.range.high)
    variable.range = to


cdef bint settle(Proof *proof, int depth) noexcept nogil:
    cdef Interval y
    cdef int i, place
    proof.boxes -= 1
    if obeys(proof, BOX):
        y = proof.values[<int>BOX][proof.program.count - 1]
        proof.bounds = Interval(min(proof.bounds.low, y.low), max(proof.bounds.high, y.high))
        return True
    if proof.boxes <= 0 or depth == DEEPEST or proof.variable_count == 0:
        return False
    # Where one point fails, no halving helps. A corner that has not moved has passed before.
    for place in range(LOWEST_CORNER, PLACES):
        if proof.moved[place] and not obeys(proof, place):
            return False
    cdef Variable *widest = proof.variables
    for i in range(proof.variable_count):
        if proof.variables[i].share > widest.share:
            widest = proof.variables + i
    cdef Variable whole = widest[0]
    widest.share /= 2
    move(proof, widest, Interval(whole.range.low, middle(whole.range)))
    cdef bint settled = settle(proof, depth + 1)
    move(proof, widest, Interval(middle(whole.range), whole.range.high))
    settled = settled and settle(proof, depth + 1)
    move(proof, widest, whole.range)
    widest.share = whole.share
    return settled


cdef void list_variables(Proof *proof) noexcept nogil:
    cdef const Constraints *constraints = proof.constraints
    cdef const Step *step
    cdef int i, j
    proof.variable_count = proof.sloped = 0
    for i in range(proof.program.count):
        step, proof.needs[i] = proof.program.steps + i, 1
        if step.operation == COLUMN:
            j = 0
            while j < proof.variable_count and proof.variables[j].column != step.a:
                j += 1
            proof.variables[j] = Variable(step.a, constraints.domain[step.a], point(0), 1)
            proof.variable_of[i], proof.variable_count = j, max(proof.variable_count, j + 1)
            proof.needs[i] = bit(j)
            if constraints.slopes != NULL and constraints.slopes[step.a]:
                proof.sloped |= bit(j)
        elif step.operation > NUMBER:
            proof.needs[i] = proof.needs[step.a]
            proof.needs[i] |= proof.needs[step.b] if step.operation <= POWER else 0


cdef Interval enclose(
    const Program *program, const double *constants, const Constraints *constraints,
    int boxes, void *scratch,
) noexcept nogil:
    cdef Proof proof
    cdef int place
    proof.program, proof.constants, proof.constraints = program, constants, constraints
    for place in range(PLACES):
        proof.values[place] = <Interval *>scratch + place * program.count
        proof.moved[place] = UINT64_MAX
    proof.adjoints = <Interval *>scratch + <int>PLACES * program.count
    proof.needs = <uint64_t *>(proof.adjoints + program.count)
    proof.variables = <Variable *>(proof.needs + program.count)
    proof.variable_of = <int *>(proof.variables + program.count)
    proof.boxes, proof.bounds = boxes, Interval(INFINITY, -INFINITY)
    list_variables(&proof)
    return proof.bounds if settle(&proof, 0) else undefined()
