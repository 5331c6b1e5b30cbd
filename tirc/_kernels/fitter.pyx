"""Fits a program's constants, with memory for one block of rows."""

from libc.math cimport INFINITY, isfinite, sqrt
from libc.string cimport memcpy, memset

from . cimport intervals, vecmath
from .codes cimport MULTIPLY, SUBTRACT
from .enclosure cimport enclose, enclosure_bytes
from .program cimport differentiate, evaluate, evaluator_bytes, start_evaluator
from .triangle cimport (
    absorb,
    clear_triangle,
    column_squares,
    load_column,
    place_triangle,
    substitute,
    triangle_values,
)

cdef enum:
    TRIALS = 12  # of ever more damped steps
    PROOF_BOXES = 200

cdef double FIRST_DAMPING = 1e-4
# A constant whose effect fades keeps this share of its scale, or it would run off to infinity.
cdef double SCALE_MEMORY = 0.5


cdef size_t fitter_bytes(Py_ssize_t steps, Py_ssize_t constants, Py_ssize_t block) noexcept nogil:
    cdef Py_ssize_t width = constants + 1
    cdef size_t values = 2 * triangle_values(width, block) + triangle_values(width, width)
    return (
        (values + 5 * width + 2 * block + 1) * sizeof(double)
        + evaluator_bytes(steps, constants, block) + enclosure_bytes(steps)
    )


cdef void start_fitter(
    Fitter *fitter, const Program *program, const char *is_linear, Rows rows, Target target,
    Py_ssize_t block, void *memory,
) noexcept nogil:
    cdef int j, count = program.constants, width = count + 1
    fitter.target, fitter.constraints, fitter.linear = target, NULL, 0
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
    cdef double *free = fitter.scales + 2 * width
    place_triangle(&fitter.best, width, block, free)
    free += triangle_values(width, block)
    place_triangle(&fitter.latest, width, block, free)
    free += triangle_values(width, block)
    place_triangle(&fitter.damped, width - fitter.linear, width, free)
    free += triangle_values(width, width)
    start_evaluator(&fitter.evaluator, program, rows, block, free)
    fitter.proof_scratch = <char *>free + evaluator_bytes(program.count, count, block)


cdef bint linearise(Fitter *fitter) noexcept nogil:
    """Factorises the Jacobian and the residuals at `trial`. False if a residual is not finite."""
    cdef Evaluator *evaluator = &fitter.evaluator
    cdef double *residuals = fitter.block
    cdef double *ones = fitter.block + evaluator.block
    cdef const double *scales = ones
    cdef Py_ssize_t n, start = 0
    cdef int j, count = evaluator.program.constants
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
        if not isfinite(vecmath.largest_magnitude(residuals, n)):
            return False
        differentiate(evaluator, scales, n)
        for j in range(count):
            load_column(&fitter.latest, j, evaluator.gradient[fitter.order[j]], n)
        load_column(&fitter.latest, count, residuals, n)
        absorb(&fitter.latest, n)
        start += n
    return True


cdef double error_beyond(const Fitter *fitter, const Triangle *triangle, int start) noexcept nogil:
    """What is left of the error after the best step in the first `start` columns."""
    cdef int last = triangle.width - 1
    cdef double unit = triangle.unit[last] / fitter.target.unit
    return column_squares(triangle, last, start, last + 1) * unit * unit


cdef bint move_trial(Fitter *fitter, const Triangle *triangle) noexcept nogil:
    """By `step`, whose linear part is yet to be solved for."""
    cdef int j, last = triangle.width - 1
    substitute(triangle, fitter.linear, fitter.step)
    for j in range(last):
        fitter.trial[fitter.order[j]] += fitter.step[j] * triangle.unit[last] / triangle.unit[j]
    return isfinite(vecmath.largest_magnitude(fitter.trial, last))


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
        error = error_beyond(fitter, latest, fitter.linear)
        gain = error_beyond(fitter, latest, 0) - error - fitter.target.rounding
        moved_far = gain > max(error - error_beyond(fitter, latest, last), settled * error)
        memset(fitter.step, 0, last * sizeof(double))
        if not move_trial(fitter, latest):
            return INFINITY
        for j in range(fitter.linear):
            latest.R[j * latest.width + last] = 0
        if not moved_far or to_beat < error < INFINITY:
            break
    return error


cdef void accept_trial(Fitter *fitter, double error) noexcept nogil:
    memcpy(fitter.constants, fitter.trial, (fitter.best.width - 1) * sizeof(double))
    fitter.best, fitter.latest, fitter.error = fitter.latest, fitter.best, error


cdef void begin_fit(Fitter *fitter, const double *constants, bint project) noexcept nogil:
    cdef double error
    memcpy(fitter.trial, constants, (fitter.best.width - 1) * sizeof(double))
    memset(fitter.scales, 0, fitter.best.width * sizeof(double))
    fitter.damping = FIRST_DAMPING
    if project:
        error = project_trial(fitter, INFINITY)
    else:
        error = error_beyond(fitter, &fitter.latest, 0) if linearise(fitter) else INFINITY
    accept_trial(fitter, error if error < INFINITY else INFINITY)


cdef double promised_error(const Fitter *fitter) noexcept nogil:
    return error_beyond(fitter, &fitter.best, fitter.best.width - 1)


cdef void update_scales(Fitter *fitter) noexcept nogil:
    """Each nonlinear constant is damped by its effect beyond that of the linear ones."""
    cdef const Triangle *best = &fitter.best
    cdef double effect
    cdef int j
    for j in range(fitter.linear, best.width - 1):
        effect = sqrt(column_squares(best, j, fitter.linear, j + 1)) * best.unit[j]
        fitter.scales[j] = max(effect, SCALE_MEMORY * fitter.scales[j])


cdef double damped_step(Fitter *fitter) noexcept nogil:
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
        damped.rows[j * damped.block + j] = min(
            sqrt(fitter.damping) * fitter.scales[first + j] / best.unit[first + j], 1e100
        )
    absorb(damped, count)
    substitute(damped, count, step)
    for i in range(count + 1):
        row = best.R + (first + i) * best.width + first
        left = row[count]
        for j in range(i, count):
            left -= row[j] * step[j]
        squares += left * left
    return squares * unit * unit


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
        expected = damped_step(fitter)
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
