"""Checks a compound against the options, and measures it on the boxes."""

from libc.math cimport INFINITY, M_PI, fabs, isfinite, log
from libc.string cimport memset

from .._kernels.codes cimport COS, FUNCTION_COUNT, ID, SIN, STEP
from .._kernels.enclosure cimport Constraints, enclose, enclosure_bytes
from .._kernels.intervals cimport Interval, is_finite, undefined
from .._kernels.program cimport (
    Evaluator,
    Rows,
    Step,
    evaluate,
    evaluator_bytes,
    start_evaluator,
)
from .._kernels.sorting cimport key_of
from .compiling cimport (
    COMPOUND_STEPS,
    Compiler,
    compile_product,
    compile_sum,
    is_full,
    term_compiler,
)
from .compound cimport (
    FACTOR,
    PRODUCT,
    VARIABLE,
    Part,
    child_count,
    content_key,
    first_child,
    is_defined,
    is_whole,
)
from .description cimport unit_nats, wave_nats
from .dimensions cimport compound_dimension
from .prior cimport function_nats, term_price
from .problem cimport FEWEST_ROWS_PER_PERIOD, PROBES, Definition, includes
from .rng cimport mix

cdef enum:
    PROOF_BOXES = 24

cdef double HIGHEST_FACTOR_POWER = 16
cdef double FAR_SPANS = 5  # from zero; such a column is also a variable with an origin of its own


cdef size_t admission_bytes() noexcept nogil:
    return COMPOUND_STEPS * sizeof(Step) + max(
        enclosure_bytes(COMPOUND_STEPS), evaluator_bytes(COMPOUND_STEPS, 0, PROBES)
    )


cdef Interval bounds_on(const Program *program, const Interval *box, void *scratch) noexcept nogil:
    cdef Constraints finite = Constraints(box, Interval(-INFINITY, INFINITY), NULL)
    return enclose(program, NULL, &finite, PROOF_BOXES, scratch)


cdef bint measure_wave(
    const Data *data, Compound *compound, int factor, Profile *profile, Step *steps
) noexcept nogil:
    """Measures a wave. Returns False if the rows cannot tell it from a slower or a shifted one."""
    cdef Compiler compiler = term_compiler(data, steps)
    cdef bint is_tuned = False
    cdef int i
    for i in range(factor + 1, compound.count):
        is_tuned |= compound.parts[compound.parts[i].parent].parent == factor and (
            compound.parts[compound.parts[i].parent].fitted
        )
    compile_sum(&compiler, compound, factor, 0)
    cdef Interval angle = bounds_on(&compiler.program, data.box, steps + COMPOUND_STEPS)
    cdef double periods = (angle.high - angle.low) / (2 * M_PI)
    profile.periods = max(profile.periods, periods)
    profile.data_nats += wave_nats(periods) if is_tuned else 0
    # Many turns from its zero, an angle spends the last digits of its frequency on a phase.
    if max(angle.low, -angle.high) / (2 * M_PI) > 1 + FAR_SPANS * periods:
        return False
    return periods * FEWEST_ROWS_PER_PERIOD <= data.rows


cdef void measure_switch(
    const Data *data, const Rules *rules, const Compound *compound, int factor, Profile *profile
) noexcept nogil:
    cdef double placing = log(data.rows) / 2  # a jump is placed to within one row
    cdef const Part *part
    cdef int i
    profile.data_nats += placing
    if compound.parts[factor].parent != 0:
        return
    profile.switch, profile.switch_nats = 0, function_nats(STEP) + placing
    for i in range(factor + 1, compound.count):
        part = compound.parts + i
        if part.parent == factor:
            profile.switch += mix(content_key(compound, i, True) + key_of(fabs(part.value)))
            profile.switch_nats += rules.constant_nats if part.fitted else 1


cdef bint has_operands(const Data *data, const Compound *compound, int factor) noexcept nogil:
    """Each argument of a user's function needs a variable, and each constant must lack one."""
    cdef const Definition *own = data.definitions + compound.parts[factor].which - FUNCTION_COUNT
    cdef int i, given = 0, varying = 0
    for i in range(factor + 1, compound.count):
        if compound.parts[i].parent == factor:
            given |= 1 << compound.parts[i].which
            varying |= (first_child(compound, i) > 0) << compound.parts[i].which
    return given + 1 == 1 << (own.arguments + own.constants) and varying + 1 == 1 << own.arguments


cdef bint admit_parts(
    const Data *data, const Rules *rules, Compound *compound, Profile *profile, Step *steps
) noexcept nogil:
    cdef const Part *part
    cdef int i
    for i in range(1, compound.count):
        part = compound.parts + i
        if part.kind == VARIABLE:
            if not rules.lowest_exponent <= part.value <= rules.highest_exponent:
                return False
        elif part.kind == PRODUCT:
            if part.which and not is_defined(compound.parts[part.parent].which):
                return False
        elif not (
            (
                has_operands(data, compound, i) if is_defined(part.which)
                else part.which == ID or includes(&rules.factor_functions, part.which)
            )
            and fabs(part.value) <= HIGHEST_FACTOR_POWER
            and (part.which not in (SIN, COS) or measure_wave(data, compound, i, profile, steps))
        ):
            return False
        elif part.which == STEP:
            measure_switch(data, rules, compound, i, profile)
    return True


cdef int product_size(const Compound *compound, int product) noexcept nogil:
    """As `_expr/size.py` counts it."""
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
    cdef Compiler compiler = term_compiler(data, steps)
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
    profile.data_nats, profile.size = unit_nats(carriers), product_size(compound, 0)
    profile.price = term_price(compound.parts, compound.count, NULL)
    profile.reach = undefined()
    if 2 + profile.size > rules.max_size or not admit_parts(data, rules, compound, profile, steps):
        return False
    compile_product(&compiler, compound, 0)
    if is_full(&compiler):
        return False
    program[0], scratch = compiler.program, steps + COMPOUND_STEPS
    profile.bounds = bounds_on(program, data.wide_box, scratch)
    if is_finite(profile.bounds):
        profile.reach = probe(data, program, scratch)
    else:
        profile.has_pole = not is_finite(bounds_on(program, data.box, scratch))
    return True
