"""Checks a compound against the options, and measures it on the boxes."""

from libc.math cimport INFINITY, M_LN2, M_PI, ceil, fabs, isfinite, log
from libc.string cimport memset

from .._kernels.codes cimport ABS, ATAN, COS, EXP, ID, SIN, TANH
from .._kernels.enclosure cimport Constraints, enclose, enclosure_bytes
from .._kernels.intervals cimport is_finite, undefined
from .._kernels.program cimport (
    Evaluator,
    Rows,
    Step,
    evaluate,
    evaluator_bytes,
    start_evaluator,
)
from .compiling cimport COMPOUND_STEPS, Compiler, compile_product, compile_sum
from .compound cimport (
    FACTOR,
    NO_PART,
    PRODUCT,
    VARIABLE,
    Part,
    child_count,
    constant_of,
    first_child,
    is_whole,
    nesting,
)
from .description cimport unit_nats
from .dimensions cimport compound_dimension
from .problem cimport FEWEST_ROWS_PER_PERIOD, PROBES, includes

cdef enum:
    PROOF_BOXES = 24

cdef double HIGHEST_FACTOR_POWER = 16
cdef double FREE_POWER_NATS = 1.5  # beyond those of a constant
cdef double SUMMAND_NATS = 0.3
cdef double ODD_POWER_NATS = 4  # of a function, other than its square
cdef double WARPED_AXIS_NATS = 4
cdef double NESTING_NATS = 1.5  # for a function within another
cdef double UNREPEATED_WAVE_NATS = 10  # for a sine that imitates a curve which never repeats
cdef Interval PURE_NUMBER = Interval(0.5, 20)  # how far a plausible angle or exponent reaches


cdef size_t admission_bytes() noexcept nogil:
    return COMPOUND_STEPS * sizeof(Step) + max(
        enclosure_bytes(COMPOUND_STEPS), evaluator_bytes(COMPOUND_STEPS, 0, PROBES)
    )


cdef double function_nats(int function) noexcept nogil:
    if function == ID or function == EXP:
        return 0.5
    return 6 if function == ATAN or function == ABS else 3.5 if function == TANH else 2.5


cdef double exponent_nats(const Part *part) noexcept nogil:
    """Whole exponents cost what they do in the TIR form, and odd halves as much as free ones."""
    cdef double size = fabs(part.value)
    if part.kind == FACTOR and part.which != ID and (part.fitted or part.value != 1):
        return 1.5 if part.value == 2 and not part.fitted else ODD_POWER_NATS + size
    if part.fitted:
        return FREE_POWER_NATS + log(max(size, 1.0))
    if part.kind == FACTOR:
        return 0.5 * (part.value != -1) if size <= 2 and size != 1.5 else 1 + size
    if is_whole(part):
        return M_LN2 * (size + (part.value < 0))
    return 2.5 + 2 * ceil(size - 1) + M_LN2 * (part.value < 0)


cdef double unscaled_nats(const Data *data, int function, Interval argument) noexcept nogil:
    cdef double largest = max(fabs(argument.low), fabs(argument.high))
    if not (function == SIN or function == COS or function == EXP or function == TANH):
        return 0
    return 0 if PURE_NUMBER.low <= largest <= PURE_NUMBER.high else 4 + log(data.rows)


cdef Interval bounds_on(const Program *program, const Interval *box, void *scratch) noexcept nogil:
    cdef Constraints finite = Constraints(box, Interval(-INFINITY, INFINITY), NULL)
    return enclose(program, NULL, &finite, PROOF_BOXES, scratch)


cdef bint price_argument(
    const Data *data, Compound *compound, int factor, Profile *profile, Step *steps
) noexcept nogil:
    cdef Compiler compiler = Compiler(Program(steps, 0, 0), NULL, NULL, NULL)
    cdef int i, function = compound.parts[factor].which
    cdef bint is_wave = function == SIN or function == COS, is_scaled = False
    for i in range(factor, compound.count):
        if compound.parts[i].parent == factor and first_child(compound, i) != NO_PART:
            is_scaled |= compound.parts[i].fitted
    if function == ID or (is_scaled and not is_wave):
        return True
    compile_sum(&compiler, compound, factor)
    cdef Interval argument = bounds_on(&compiler.program, data.box, steps + COMPOUND_STEPS)
    cdef double periods = (argument.high - argument.low) / (2 * M_PI)
    profile.nats += 0 if is_scaled else unscaled_nats(data, function, argument)
    if is_wave:
        profile.periods = max(profile.periods, periods)
        if is_scaled:
            profile.nats += log(periods) if periods > 1 else UNREPEATED_WAVE_NATS
    return not is_wave or periods * FEWEST_ROWS_PER_PERIOD <= data.rows


cdef bint warps_an_axis(const Compound *compound, int variable) noexcept nogil:
    """Whether it is a lone power, other than the first, along which a peak or a wave runs."""
    cdef const Part *part = compound.parts + variable
    cdef const Part *product = compound.parts + part.parent
    if part.parent == 0 or (part.value == 1 and not part.fitted):
        return False
    if child_count(compound, part.parent) > 1:
        return False
    cdef const Part *factor = compound.parts + product.parent
    if factor.which == SIN or factor.which == COS:
        return product.fitted
    return (
        factor.which == ID and factor.value == 2
        and constant_of(compound, product.parent) != NO_PART
    )


cdef bint price_parts(
    const Data *data, const Rules *rules, Compound *compound, Profile *profile, Step *steps
) noexcept nogil:
    cdef const Part *part
    cdef int i
    for i in range(1, compound.count):
        part = compound.parts + i
        profile.constants += part.fitted
        profile.nats += SUMMAND_NATS if part.kind == PRODUCT else M_LN2 + exponent_nats(part)
        if part.kind == VARIABLE:
            if not rules.lowest_exponent <= part.value <= rules.highest_exponent:
                return False
            profile.occurrences += 1
            profile.nats += WARPED_AXIS_NATS * warps_an_axis(compound, i)
        elif part.kind == FACTOR:
            if not (
                (part.which == ID or includes(&rules.factor_functions, part.which))
                and fabs(part.value) <= HIGHEST_FACTOR_POWER
                and price_argument(data, compound, i, profile, steps)
            ):
                return False
            profile.nats += function_nats(part.which) + NESTING_NATS * nesting(compound, i)
    return True


cdef int product_size(const Compound *compound, int product) noexcept nogil:
    """As `_formula/size.py` counts it."""
    cdef int i, size = 0, variables = 0
    cdef bint has_numerator = False
    cdef const Part *part
    for i in range(product + 1, compound.count):
        part = compound.parts + i
        if part.parent == product:
            size += not is_whole(part)
            variables += part.kind == VARIABLE
            has_numerator |= part.kind == FACTOR and part.value > 0
            size += 2 * (part.kind == FACTOR)
        elif part.kind == PRODUCT and compound.parts[part.parent].parent == product:
            size += product_size(compound, i) + part.fitted
    return size + (3 + 3 * variables if variables else -2 * has_numerator)


cdef Interval probe(const Data *data, const Program *program, void *scratch) noexcept nogil:
    cdef Evaluator evaluator
    cdef Interval seen = Interval(INFINITY, -INFINITY)
    cdef int i
    start_evaluator(&evaluator, program, Rows(data.probes, PROBES, 1, PROBES), PROBES, scratch)
    cdef const double *values = evaluate(&evaluator, NULL, 0, PROBES)
    for i in range(PROBES):
        if not isfinite(values[i]):
            return undefined()
        seen = Interval(min(seen.low, values[i]), max(seen.high, values[i]))
    return seen


cdef bint admit_compound(
    const Data *data, const Rules *rules, Compound *compound, Profile *profile, Program *program,
    void *scratch,
) noexcept nogil:
    cdef Step *steps = <Step *>scratch
    cdef Compiler compiler = Compiler(Program(steps, 0, 0), NULL, NULL, NULL)
    cdef const Part *first = compound.parts + 1
    if first.kind == FACTOR and first.which == ID and first.value == 1 and not first.fitted:
        if child_count(compound, 0) == 1:  # a bare sum, which is several terms
            return False
    cdef int carriers = 0
    memset(profile, 0, sizeof(Profile))
    if data.dimensions != NULL:
        carriers = compound_dimension(data, compound, &profile.dimension)
    if carriers < 0:
        return False
    profile.nats, profile.size = M_LN2 + unit_nats(carriers), product_size(compound, 0)
    profile.reach = undefined()
    if not price_parts(data, rules, compound, profile, steps):
        return False
    compile_product(&compiler, compound, 0)
    program[0], scratch = compiler.program, steps + COMPOUND_STEPS
    profile.bounds = bounds_on(program, data.wide_box, scratch)
    if is_finite(profile.bounds):
        profile.reach = probe(data, program, scratch)
    else:
        profile.has_pole = not is_finite(bounds_on(program, data.box, scratch))
    return True
