"""Fits a program's constants, with memory for one block of rows."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.string cimport memcpy, memset

from . cimport intervals, vecmath
from .codes cimport LOOKUP, MULTIPLY, SUBTRACT
from .enclosure cimport enclose, enclosure_bytes
from .program cimport (
    differentiate,
    evaluate,
    evaluator_bytes,
    spread_lookups,
    start_evaluator,
    step_squares,
)
from .sparse cimport add_sparse_products
from .triangle cimport (
    absorb,
    clear_triangle,
    column_squares,
    factorise_products,
    load_column,
    place_triangle,
    substitute,
    triangle_values,
)

cdef enum:
    TRIALS = 12  # of ever more damped steps
    PROOF_BOXES = 200
    WORK_BETWEEN_PAUSES = 1 << 26

cdef double FIRST_DAMPING = 1e-4
# A constant whose effect fades keeps this share of its scale, or it would run off to infinity.
cdef double SCALE_MEMORY = 0.5
# Where steps cancel, this share of their size is charged as error. It is some 10,000 roundings,
# so that no fit gains by rounding error. Steps up to FREE_SIZE times y are not charged.
cdef double CANCELLATION = 1e-12, FREE_SIZE = 1e3
cdef double LINEAR_CANCELLATION = 1e-14  # a fit that takes no steps cannot hunt for such gains
cdef double NEARLY_DEPENDENT = 1e-8  # distance of a unit column from those before it
cdef double HELD = 1e100  # as a damping


cdef size_t fitter_bytes(Py_ssize_t steps, Py_ssize_t constants, Py_ssize_t block) noexcept nogil:
    cdef Py_ssize_t width = constants + 1
    cdef size_t values = 2 * triangle_values(width, block) + triangle_values(width, width)
    return (
        (values + (6 + width) * width + 2 * block + 1) * sizeof(double)
        + evaluator_bytes(steps, constants, block) + enclosure_bytes(steps)
    )


cdef void start_fitter(
    Fitter *fitter, const Program *program, const char *is_linear, Rows rows, Target target,
    Py_ssize_t block, void *memory,
) noexcept nogil:
    cdef int j, count = program.constants, width = count + 1
    fitter.target, fitter.constraints, fitter.linear = target, NULL, 0
    fitter.bounds, fitter.is_wary, fitter.exact_columns, fitter.work = NULL, False, width, 0
    fitter.is_interrupted, fitter.was_interrupted = NULL, False
    fitter.has_lookups, fitter.given, fitter.has_given_products = False, 0, False
    for j in range(program.count):
        fitter.has_lookups |= program.steps[j].operation == LOOKUP
    fitter.block = <double *>memory
    fitter.constants = fitter.block + 2 * block
    fitter.trial = fitter.constants + width
    fitter.step = fitter.trial + width
    fitter.scales = fitter.step + width
    fitter.order = <int *>(fitter.scales + width)
    for j in range(count):
        if is_linear[j]:
            fitter.order[fitter.linear] = j
            fitter.linear += 1
    cdef int place = fitter.linear
    for j in range(count):
        if not is_linear[j]:
            fitter.order[place] = j
            place += 1
    fitter.places = fitter.order + width
    for j in range(width):
        fitter.places[fitter.order[j] if j < count else j] = j
    fitter.columns = <const double **>(fitter.scales + 2 * width)
    fitter.given_products = fitter.scales + 3 * width
    cdef double *free = fitter.given_products + width * width
    place_triangle(&fitter.best, width, block, free)
    free += triangle_values(width, block)
    place_triangle(&fitter.latest, width, block, free)
    free += triangle_values(width, block)
    place_triangle(&fitter.damped, width - fitter.linear, width, free)
    free += triangle_values(width, width)
    start_evaluator(&fitter.evaluator, program, rows, block, free)
    fitter.proof_scratch = <char *>free + evaluator_bytes(program.count, count, block)


cdef inline bint may_go_on(Fitter *fitter, Py_ssize_t rows) noexcept nogil:
    fitter.work += rows * (8 * fitter.evaluator.program.count + fitter.best.width ** 2)
    if fitter.work > WORK_BETWEEN_PAUSES and fitter.is_interrupted and not fitter.was_interrupted:
        fitter.work, fitter.was_interrupted = 0, fitter.is_interrupted()
    return not fitter.was_interrupted


cdef inline double cancellation(const Fitter *fitter) noexcept nogil:
    return CANCELLATION if fitter.linear < fitter.best.width - 1 else LINEAR_CANCELLATION


cdef void take_in_block(
    Fitter *fitter, const double *residuals, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    cdef int j, width = fitter.latest.width
    if fitter.needs_reflections:
        spread_lookups(&fitter.evaluator, n)
    for j in range(width - 1):
        fitter.columns[j] = fitter.evaluator.gradient[fitter.order[j]]
    for j in range(fitter.given):
        fitter.columns[j] = fitter.given_columns[j] + start
    fitter.columns[width - 1] = residuals
    if fitter.needs_reflections:
        for j in range(width):
            load_column(&fitter.latest, j, fitter.columns[j], n)
        absorb(&fitter.latest, n)
    elif fitter.has_lookups:
        add_sparse_products(&fitter.evaluator, fitter.columns, fitter.places, n, fitter.latest.R)
    else:
        vecmath.add_inner_products(
            fitter.columns, width, fitter.given * fitter.has_given_products, n, fitter.latest.R
        )


cdef void share_given_products(Fitter *fitter) noexcept nogil:
    """Keeps them from the first pass over the rows, and puts them into each later one."""
    cdef double *source = fitter.given_products if fitter.has_given_products else fitter.latest.R
    cdef double *out = fitter.latest.R if fitter.has_given_products else fitter.given_products
    cdef int j, width = fitter.latest.width
    for j in range(fitter.given):
        memcpy(out + j * width, source + j * width, fitter.given * sizeof(double))
    fitter.has_given_products = True


cdef bint linearise(Fitter *fitter) noexcept nogil:
    """Factorises the Jacobian and the residuals at `trial`. False if a residual is not finite."""
    cdef Evaluator *evaluator = &fitter.evaluator
    cdef double *residuals = fitter.block
    cdef double *ones = fitter.block + evaluator.block
    cdef const double *scales = ones
    cdef Py_ssize_t n, start = 0
    cdef double sizes = 0
    cdef double *negated = fitter.scales  # whose places for the linear constants are free
    cdef int j
    for j in range(fitter.given):
        negated[j] = -fitter.trial[j]
    clear_triangle(&fitter.latest)
    if fitter.target.root_weights == NULL:
        vecmath.fill(1, evaluator.block, ones)
    while start < evaluator.rows.count:
        n = min(evaluator.rows.count - start, evaluator.block)
        vecmath.arithmetic(
            SUBTRACT, fitter.target.y + start, evaluate(evaluator, fitter.trial, start, n), n,
            residuals,
        )
        if fitter.target.root_weights != NULL:
            scales = fitter.target.root_weights + start
            vecmath.arithmetic(MULTIPLY, residuals, scales, n, residuals)
        vecmath.add_columns(fitter.given_columns, negated, fitter.given, start, n, residuals)
        if not (isfinite(vecmath.largest_magnitude(residuals, n)) and may_go_on(fitter, n)):
            return False
        differentiate(evaluator, scales, n)
        sizes += step_squares(evaluator, n, fitter.target.unit) if fitter.is_wary else 0
        take_in_block(fitter, residuals, start, n)
        start += n
    if fitter.given and not fitter.needs_reflections:
        share_given_products(fitter)
    if not (fitter.needs_reflections or factorise_products(&fitter.latest, fitter.exact_columns)):
        fitter.needs_reflections = True
        return linearise(fitter)
    sizes -= fitter.target.rounding * (FREE_SIZE / DBL_EPSILON) ** 2
    fitter.trial_doubt = cancellation(fitter) ** 2 * max(sizes, 0.0)
    return True


cdef inline bint is_within(const Triangle *triangle, int j, int count, double share) noexcept nogil:
    """Whether column j is that close to the span of the first `count` columns."""
    cdef double whole = column_squares(triangle, j, 0, j + 1)
    return column_squares(triangle, j, count, j + 1) <= share * share * whole


cdef void restrain_linear(Fitter *fitter) noexcept nogil:
    """Where linear constants could cancel, adds the rows that charge for their size."""
    cdef Triangle *latest = &fitter.latest
    cdef int i, j, last = latest.width - 1
    cdef double weight
    for j in range(fitter.linear):
        if latest.R[j * latest.width + j] and is_within(latest, j, j, NEARLY_DEPENDENT):
            break
    else:
        return
    for j in range(fitter.linear):
        weight = cancellation(fitter) * sqrt(column_squares(latest, j, 0, j + 1))
        for i in range(last):
            latest.rows[i * latest.block] = weight * (i == j)
        latest.rows[last * latest.block] = (
            -weight * fitter.trial[fitter.order[j]] * latest.unit[j] / latest.unit[last]
        )
        absorb(latest, 1)


cdef double error_beyond(const Fitter *fitter, const Triangle *triangle, int start) noexcept nogil:
    """What is left of the error after the best step in the first `start` columns."""
    cdef int last = triangle.width - 1
    cdef double unit = triangle.unit[last] / fitter.target.unit
    return column_squares(triangle, last, start, last + 1) * unit * unit


cdef void keep_in_bounds(Fitter *fitter) noexcept nogil:
    cdef int j
    for j in range(fitter.best.width - 1 if fitter.bounds != NULL else 0):
        fitter.trial[j] = min(max(fitter.trial[j], fitter.bounds[2 * j]), fitter.bounds[2 * j + 1])


cdef bint move_trial(Fitter *fitter, const Triangle *triangle) noexcept nogil:
    """By `step`, whose linear part is yet to be solved for."""
    cdef int j, last = triangle.width - 1
    substitute(triangle, fitter.linear, fitter.step)
    for j in range(last):
        fitter.trial[fitter.order[j]] += fitter.step[j] * triangle.unit[last] / triangle.unit[j]
    keep_in_bounds(fitter)
    return isfinite(vecmath.largest_magnitude(fitter.trial, last))


cdef bint grew_much(const Fitter *fitter) noexcept nogil:
    """Whether the latest move made a linear constant much larger, and with it any rounding."""
    cdef const Triangle *latest = &fitter.latest
    cdef double move
    cdef int j
    for j in range(fitter.linear):
        move = fitter.step[j] * latest.unit[latest.width - 1] / latest.unit[j]
        if fabs(fitter.trial[fitter.order[j]]) > 3 * fabs(fitter.trial[fitter.order[j]] - move):
            return True
    return False


cdef double measure_trial(Fitter *fitter) noexcept nogil:
    if not linearise(fitter):
        return INFINITY
    return error_beyond(fitter, &fitter.latest, 0) + fitter.trial_doubt


cdef double project_trial(Fitter *fitter, double to_beat) noexcept nogil:
    """Solves for the linear constants of `trial`, and returns its error.

    The Jacobian depends on them, so it is made again if they gained more than a step now would.
    """
    cdef Triangle *latest = &fitter.latest
    cdef double gain, error = INFINITY
    cdef int j, _, last = latest.width - 1
    cdef double settled = 1e-12 if fitter.linear < last else 0.01
    cdef bint moved_far
    for _ in range(3):
        if not linearise(fitter):
            return INFINITY
        if fitter.is_wary:
            restrain_linear(fitter)
        error = error_beyond(fitter, latest, fitter.linear)
        gain = error_beyond(fitter, latest, 0) - error - fitter.target.rounding
        moved_far = gain > max(error - error_beyond(fitter, latest, last), settled * error)
        memset(fitter.step, 0, last * sizeof(double))
        if not move_trial(fitter, latest):
            return INFINITY
        for j in range(fitter.linear):
            latest.R[j * latest.width + last] = 0
        moved_far |= fitter.is_wary and grew_much(fitter)
        if not moved_far or to_beat < error < INFINITY:
            return error + fitter.trial_doubt
    return measure_trial(fitter) if fitter.is_wary else error


cdef void accept_trial(Fitter *fitter, double error) noexcept nogil:
    memcpy(fitter.constants, fitter.trial, (fitter.best.width - 1) * sizeof(double))
    fitter.best, fitter.latest, fitter.error = fitter.latest, fitter.best, error
    fitter.doubt = fitter.trial_doubt


cdef void begin_fit(Fitter *fitter, const double *constants, bint project) noexcept nogil:
    memcpy(fitter.trial, constants, (fitter.best.width - 1) * sizeof(double))
    memset(fitter.scales, 0, fitter.best.width * sizeof(double))
    fitter.damping, fitter.needs_reflections = FIRST_DAMPING, False
    keep_in_bounds(fitter)
    cdef double error = project_trial(fitter, INFINITY) if project else measure_trial(fitter)
    accept_trial(fitter, error if error < INFINITY else INFINITY)


cdef double promised_error(Fitter *fitter) noexcept nogil:
    if fitter.bounds != NULL:
        return damped_step(fitter, 0)
    return error_beyond(fitter, &fitter.best, fitter.best.width - 1) + fitter.doubt


cdef bint is_held(const Fitter *fitter, int j) noexcept nogil:
    """Whether column j's constant presses on a bound, or only does what the linear ones do."""
    cdef const Triangle *best = &fitter.best
    cdef int i, constant = fitter.order[j]
    cdef double pull = 0
    if fitter.bounds != NULL:
        for i in range(j + 1):
            pull += best.R[i * best.width + j] * best.R[(i + 1) * best.width - 1]
        if fitter.constants[constant] == fitter.bounds[2 * constant + (pull > 0)]:
            return True
    return is_within(best, j, fitter.linear, CANCELLATION)


cdef void update_scales(Fitter *fitter) noexcept nogil:
    """Each nonlinear constant is damped by its effect beyond that of the linear ones."""
    cdef const Triangle *best = &fitter.best
    cdef double effect
    cdef int j
    for j in range(fitter.linear, best.width - 1):
        effect = sqrt(column_squares(best, j, fitter.linear, j + 1)) * best.unit[j]
        fitter.scales[j] = max(effect, SCALE_MEMORY * fitter.scales[j])


cdef double damped_step(Fitter *fitter, double damping) noexcept nogil:
    """Sets the nonlinear part of `step`, and returns the error that it should leave."""
    cdef const Triangle *best = &fitter.best
    cdef Triangle *damped = &fitter.damped
    cdef int i, j, first = fitter.linear, count = damped.width - 1
    cdef double *step = fitter.step + first
    cdef const double *row
    cdef double left, squares = 0, unit = best.unit[best.width - 1] / fitter.target.unit
    memset(damped.rows, 0, damped.width * damped.block * sizeof(double))
    for i in range(count + 1):
        row = best.R + (first + i) * best.width + first
        memcpy(damped.R + i * damped.width, row, damped.width * sizeof(double))
    for j in range(count):
        damped.rows[j * damped.block + j] = HELD if is_held(fitter, first + j) else min(
            sqrt(damping) * fitter.scales[first + j] / best.unit[first + j], HELD
        )
    absorb(damped, count)
    substitute(damped, count, step)
    for j in range(count):
        step[j] = 0 if fabs(damped.R[j * damped.width + j]) > HELD / 2 else step[j]
    for i in range(count + 1):
        row = best.R + (first + i) * best.width + first
        left = row[count]
        for j in range(i, count):
            left -= row[j] * step[j]
        squares += left * left
    return squares * unit * unit + fitter.doubt


cdef bint trial_obeys(Fitter *fitter) noexcept nogil:
    return fitter.constraints == NULL or intervals.is_finite(enclose(
        fitter.evaluator.program, fitter.trial, fitter.constraints, PROOF_BOXES,
        fitter.proof_scratch,
    ))


cdef bint improve(Fitter *fitter, double tolerance) noexcept nogil:
    cdef double expected, error, achieved, growth = 4
    cdef int _
    if not fitter.target.rounding < fitter.error < INFINITY:
        return False
    if fitter.error - promised_error(fitter) <= tolerance * fitter.error:
        return False
    update_scales(fitter)
    for _ in range(TRIALS):
        expected = damped_step(fitter, fitter.damping)
        memcpy(fitter.trial, fitter.constants, (fitter.best.width - 1) * sizeof(double))
        error = INFINITY
        if move_trial(fitter, &fitter.best):
            error = project_trial(fitter, fitter.error)
        if error < fitter.error and (error <= fitter.target.rounding or trial_obeys(fitter)):
            achieved = (fitter.error - error) / (fitter.error - expected)
            fitter.damping *= 0.05 if achieved > 0.9 else 0.3 if achieved > 0.5 else 1
            fitter.damping *= 2 if achieved < 0.25 else 1
            accept_trial(fitter, error)
            return True
        if fitter.error - expected <= max(tolerance, 1e-12) * fitter.error:
            break
        fitter.damping = max(fitter.damping, 1e-16) * growth
        growth *= 2
    return False
