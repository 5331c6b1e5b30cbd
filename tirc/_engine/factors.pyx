"""Each kind of factor is a small tree around a monomial u, with constants from u's range."""

from libc.math cimport M_PI, M_PI_2, fabs, isfinite
from libc.string cimport memcpy

from .._kernels cimport vecmath
from .._kernels.codes cimport (
    ABS,
    ATAN,
    COS,
    EXP,
    FUNCTION_COUNT,
    ID,
    LOG,
    MAX,
    MIN,
    SIN,
    STEP,
    TANH,
)
from .._kernels.periodogram cimport Wave, strongest_wave
from .._kernels.sorting cimport Item, key_of, sort_items
from .compound cimport (
    FACTOR,
    PRODUCT,
    VARIABLE,
    Compound,
    add_part,
    copy_children,
    copy_compound,
    start_compound,
)
from .drafting cimport DRAFT_ROWS, add_monomial, badly_fitted_row, draft_gain, product_values
from .genes cimport Gene
from .problem cimport Data, Definition, includes
from .rng cimport Rng, any_sign, below, by_odds, chance, log_uniform

cdef enum Shape:
    DECAY  # exp(c·u)
    POWER  # (1 + c·u)^k
    WAVE  # sin(c·u + φ)
    ANGLE  # sin(u)^k or cos(u)^k, also of u − v
    GAUSSIAN  # exp(c·(u + d)²)
    LORENTZIAN  # 1/(1 + c·(u + d)²)
    LOGISTIC  # 1/(1 + exp(c·u + d))
    SATURATION  # (exp(c·u) − 1)^±1
    SHIFTED  # h(c·u + d) or log(1 + c·u)
    KINK  # min or max of u, and of c or c·v
    SWITCH  # step(u − c), or step(u − v) of two variables
    DEFINED  # one of the user's functions
    SHAPES

cdef enum:
    DRAWS = 5  # of a factor's constants, of which the best is kept
    MOST_FREQUENCIES = 4096

cdef double[8] POWERS = [-1, -1, -1, -0.5, -0.5, 0.5, 1, -2]
cdef int[8] SHIFTED_FUNCTIONS = [TANH, TANH, TANH, ATAN, LOG, LOG, ABS, SIN]
cdef double FREE_POWER = 0.15
cdef double FURTHER_SUMMAND = 0.4
cdef double FURTHER_WAVE_DETAIL = 0.3
cdef double PROJECTED = 0.15  # among several variables, u has the cosine or the sine of an angle
cdef double PASSING = 0.4  # among several variables, a switch is where one passes another
cdef double BORROWED = 0.8
cdef double SHIFTED_ARGUMENT = 0.3

cdef struct Argument:
    Compound monomial
    double low
    double high


cdef int add_sum(Compound *draft, int product, int function, double power) noexcept nogil:
    return add_part(draft, FACTOR, product, function, power, False)


cdef int add_summand(Compound *draft, int factor, double coefficient, bint fitted) noexcept nogil:
    return add_part(draft, PRODUCT, factor, 0, coefficient, fitted)


cdef void add_multiple(
    Compound *draft, int factor, const Argument *u, double coefficient, bint fitted
) noexcept nogil:
    copy_children(&u.monomial, 0, draft, add_summand(draft, factor, coefficient, fitted))


cdef double any_rate(Drafter *drafter, const Argument *u) noexcept nogil:
    """Such that c·u is near 1 on some row, or changes by about 1 over all of them."""
    cdef double size = fabs(drafter.argument[below(drafter.rng, <int>drafter.rows)])
    if size == 0 or chance(drafter.rng, 0.4):
        size = u.high - u.low
    return any_sign(drafter.rng) * log_uniform(drafter.rng, 0.1, 6) / size


cdef void add_power(Drafter *drafter, int product, const Argument *u, int function) noexcept nogil:
    cdef Compound *draft = &drafter.draft
    cdef Rng *rng = drafter.rng
    cdef double rate = fabs(any_rate(drafter, u)), margin = log_uniform(rng, 0.003, 3)
    cdef double power = POWERS[below(rng, 8)] if function == ID else 1
    cdef int factor = add_sum(draft, product, function, power)
    cdef double end, sign = 1
    draft.parts[factor].fitted = function == ID and chance(rng, FREE_POWER)
    if u.low < 0 or chance(rng, 0.5):  # a zero just beyond one end of the rows
        margin *= u.high - u.low
        end = u.high + margin if chance(rng, 0.6) else u.low - margin
        sign = -1 if 0 < end < u.low or u.high < end < 0 else 1
        rate = -sign / end
    add_summand(draft, factor, sign, False)
    add_multiple(draft, factor, u, rate, True)
    # Further summands start at 0, as the species of a rate law's denominator may.
    while drafter.pool.data.features > 1 and chance(rng, FURTHER_SUMMAND):
        add_variable(drafter, add_summand(draft, factor, 0, True))


cdef void add_wave(Drafter *drafter, int product, const Argument *u) noexcept nogil:
    """The strongest wave of the residuals, within the envelope that the draft has so far."""
    cdef Compound *draft = &drafter.draft
    cdef Py_ssize_t n = drafter.rows
    cdef double *signal = drafter.work + 4 * <int>DRAFT_ROWS
    cdef double most = min(2.0 * drafter.pool.data.rows, <double>MOST_FREQUENCIES)
    cdef int count = <int>log_uniform(drafter.rng, 4, max(most, 5.0))
    vecmath.multiply_power(drafter.residuals, drafter.pool.data.root_weights, 1, n, signal)
    vecmath.multiply_power(signal, product_values(drafter, 0), 1, n, signal)
    vecmath.shift_and_scale(signal, 0, NULL, 1 / vecmath.largest_magnitude(signal, n), n, signal)
    cdef Wave wave = strongest_wave(
        drafter.argument, signal, n, M_PI_2 / (u.high - u.low), count, drafter.work
    )
    cdef bint has_sine = includes(&drafter.pool.rules.factor_functions, SIN)
    cdef int factor = add_sum(draft, product, SIN if has_sine else COS, 1)
    add_multiple(draft, factor, u, wave.frequency, True)
    add_summand(draft, factor, wave.phase - (0 if has_sine else M_PI_2), True)


cdef void add_angle(Drafter *drafter, int product, const Argument *u) noexcept nogil:
    cdef Rng *rng = drafter.rng
    cdef double power = 2 if chance(rng, FURTHER_WAVE_DETAIL) else 1
    cdef bint is_scaled = chance(rng, FURTHER_WAVE_DETAIL)
    cdef double scale = log_uniform(rng, 0.3, 8) * M_PI / (u.high - u.low) if is_scaled else 1
    cdef int factor = add_sum(&drafter.draft, product, SIN if chance(rng, 0.5) else COS, power)
    add_multiple(&drafter.draft, factor, u, scale, is_scaled)
    if drafter.pool.data.features > 1 and not is_scaled and chance(rng, FURTHER_WAVE_DETAIL):
        add_variable(drafter, add_summand(&drafter.draft, factor, -1, False))


cdef void add_variable(Drafter *drafter, int product) noexcept nogil:
    add_part(
        &drafter.draft, VARIABLE, product, below(drafter.rng, drafter.pool.data.features), 1, False
    )


cdef void add_projection(Drafter *drafter) noexcept nogil:
    """Multiplies the draft by the cosine or the sine of a variable, or of a difference of two."""
    cdef int function = SIN if chance(drafter.rng, FURTHER_WAVE_DETAIL) else COS
    cdef int factor = add_sum(&drafter.draft, 0, function, 1)
    add_variable(drafter, add_summand(&drafter.draft, factor, 1, False))
    if chance(drafter.rng, FURTHER_WAVE_DETAIL):
        add_variable(drafter, add_summand(&drafter.draft, factor, -1, False))


cdef void add_feature(Drafter *drafter, int product, const Argument *u, int shape) noexcept nogil:
    """A step, or a peak at a row that is fitted badly."""
    cdef Compound *draft = &drafter.draft
    cdef const Data *data = drafter.pool.data
    cdef Py_ssize_t row = below(drafter.rng, <int>drafter.rows)
    row = row if shape == LOGISTIC else badly_fitted_row(drafter)
    cdef double centre = drafter.argument[row], sign = -1 if shape == GAUSSIAN else 1
    cdef int square, variable
    cdef double share = log_uniform(drafter.rng, 2.0 / drafter.rows, 0.5)
    cdef double width = (u.high - u.low) * share
    cdef int factor = add_sum(draft, product, EXP if shape == GAUSSIAN else ID, 1)
    if shape != GAUSSIAN:
        draft.parts[factor].value = -1
        add_summand(draft, factor, 1, False)
    if shape == LOGISTIC:
        width *= any_sign(drafter.rng)
        factor = add_sum(draft, add_summand(draft, factor, 1, False), EXP, 1)
        add_multiple(draft, factor, u, 1 / width, True)
        add_summand(draft, factor, -centre / width, True)
        return
    square = add_sum(draft, add_summand(draft, factor, sign / width ** 2, True), ID, 2)
    add_multiple(draft, square, u, 1, False)
    add_summand(draft, square, -centre, True)
    # A spot is a peak along further variables, at the same row.
    while data.features > 1 and chance(drafter.rng, FURTHER_SUMMAND):
        variable = below(drafter.rng, data.features)
        width = (data.box[variable].high - data.box[variable].low) * share
        square = add_sum(draft, add_summand(draft, factor, sign / width ** 2, True), ID, 2)
        add_part(draft, VARIABLE, add_summand(draft, square, 1, False), variable, 1, False)
        add_summand(draft, square, -data.X[variable * data.rows + row], True)


cdef void add_kink(Drafter *drafter, int product, const Argument *u) noexcept nogil:
    """Its two sides meet at some row."""
    cdef Compound *draft = &drafter.draft
    cdef int row = below(drafter.rng, <int>drafter.rows)
    cdef int factor = add_sum(draft, product, MIN if chance(drafter.rng, 0.5) else MAX, 1)
    add_multiple(draft, factor, u, 1, False)
    cdef int other = add_summand(draft, factor, drafter.argument[row], True)
    if drafter.pool.data.features > 1 and chance(drafter.rng, 0.5):
        add_monomial(drafter, other)
        draft.parts[other].value /= 1 if draft.overflowed else product_values(drafter, other)[row]


cdef double best_threshold(Drafter *drafter) noexcept nogil:
    """Of the argument: where the residuals change most, within the draft's envelope so far."""
    cdef const double *envelope = product_values(drafter, 0)
    cdef const double *root_weights = drafter.pool.data.root_weights
    cdef Item *items = <Item *>drafter.work
    cdef Py_ssize_t i, row, n = drafter.rows
    cdef double x, gain, highest = 0, pull = 0, squares = 0, all_pull = 0, all_squares = 0
    cdef double threshold = drafter.argument[0]
    for i in range(n):
        items[i], x = Item(key_of(drafter.argument[i]), i), envelope[i] * root_weights[i]
        all_pull, all_squares = all_pull + x * drafter.residuals[i], all_squares + x * x
    sort_items(items, n, items + n)
    for i in range(n - 1):
        row = items[i].row
        x = envelope[row] * root_weights[row]
        pull, squares = pull + x * drafter.residuals[row], squares + x * x
        gain = (pull - all_pull * squares / all_squares) ** 2 / squares / (all_squares - squares)
        if gain > highest and items[i].key != items[i + 1].key:
            highest = gain
            threshold = (drafter.argument[row] + drafter.argument[items[i + 1].row]) / 2
    return threshold


cdef void add_switch(Drafter *drafter, int product, const Argument *u) noexcept nogil:
    """A jump has no slope, so no tuning will move it."""
    cdef bint is_passing = drafter.pool.data.features > 1 and chance(drafter.rng, PASSING)
    cdef double sign = any_sign(drafter.rng)
    cdef double threshold = 0 if is_passing else best_threshold(drafter)
    cdef int factor = add_sum(&drafter.draft, product, STEP, 1)
    if is_passing:
        add_variable(drafter, add_summand(&drafter.draft, factor, 1, False))
        add_variable(drafter, add_summand(&drafter.draft, factor, -1, False))
    else:
        add_multiple(&drafter.draft, factor, u, sign, False)
        add_summand(&drafter.draft, factor, -sign * threshold, True)


cdef bint borrow_switch(Drafter *drafter, int product) noexcept nogil:
    """That of one of the parent's terms, to either side, if that term has one."""
    cdef const Gene *gene = drafter.parent.genes[below(drafter.rng, drafter.parent.count)]
    cdef Compound *draft = &drafter.draft
    cdef int i, j, factor, first = draft.count
    cdef double side = any_sign(drafter.rng)
    if not (gene.profile.switch and chance(drafter.rng, BORROWED)):
        return False
    for i in range(gene.compound.count):
        if gene.compound.parts[i].kind == FACTOR and gene.compound.parts[i].which == STEP:
            factor = add_sum(draft, product, STEP, 1)
            copy_children(gene.compound, i, draft, factor)
            for j in range(first, draft.count):
                draft.parts[j].value *= side if draft.parts[j].parent == factor else 1
            return True
    return False


cdef void add_defined(Drafter *drafter, int product, const Argument *u) noexcept nogil:
    """Its constants start near 1, or near some row's u or 1/u."""
    cdef Compound *draft = &drafter.draft
    cdef Rng *rng = drafter.rng
    cdef int operand, summand, which = below(rng, drafter.pool.data.definition_count)
    cdef const Definition *own = drafter.pool.data.definitions + which
    cdef int factor = add_sum(draft, product, FUNCTION_COUNT + which, 1)
    cdef Py_ssize_t row = below(rng, <int>drafter.rows)
    cdef bint is_scaled = chance(rng, 0.7 if own.arguments + own.constants == 1 else 0.25)
    cdef double start, rate = any_rate(drafter, u) if is_scaled else 1
    add_multiple(draft, factor, u, rate, is_scaled)
    if chance(rng, SHIFTED_ARGUMENT):
        add_summand(draft, factor, -rate * drafter.argument[badly_fitted_row(drafter)], True)
    for operand in range(1, own.arguments + own.constants):
        start = fabs(rate * drafter.argument[row]) * log_uniform(rng, 0.5, 2)
        summand = add_part(draft, PRODUCT, factor, operand, start, True)
        if operand >= own.arguments:
            start = log_uniform(rng, 0.3, 4) if chance(rng, 0.4) else start
            draft.parts[summand].value = 1 / start if chance(rng, 0.2) else start
            continue
        add_monomial(drafter, summand)
        if chance(rng, 0.5) or draft.overflowed:
            draft.parts[summand].value, draft.parts[summand].fitted = 1, False
        else:
            draft.parts[summand].value /= product_values(drafter, summand)[row]


cdef void add_shape(
    Drafter *drafter, int product, const Argument *u, int shape, int function
) noexcept nogil:
    cdef Compound *draft = &drafter.draft
    cdef double rate = any_rate(drafter, u)
    cdef int factor
    if shape == DECAY:
        add_multiple(draft, add_sum(draft, product, EXP, 1), u, rate, True)
    elif shape == POWER or (shape == SHIFTED and function == LOG):
        add_power(drafter, product, u, function)
    elif shape == WAVE:
        add_wave(drafter, product, u)
    elif shape == ANGLE:
        add_angle(drafter, product, u)
    elif shape == KINK:
        add_kink(drafter, product, u)
    elif shape == SWITCH:
        add_switch(drafter, product, u)
    elif shape == DEFINED:
        add_defined(drafter, product, u)
    elif shape == SATURATION:
        factor = add_sum(draft, product, ID, any_sign(drafter.rng))
        add_summand(draft, factor, -1, False)
        factor = add_sum(draft, add_summand(draft, factor, 1, False), EXP, 1)
        add_multiple(draft, factor, u, rate, True)
    elif shape == SHIFTED:
        factor = add_sum(draft, product, function, 1)
        add_multiple(draft, factor, u, rate, True)
        if function == ABS or chance(drafter.rng, 0.5):
            add_summand(draft, factor, -rate * drafter.argument[badly_fitted_row(drafter)], True)
    else:
        add_feature(drafter, product, u, shape)


cdef bint draw_argument(Drafter *drafter, Argument *u) noexcept nogil:
    """Uses the draft as a workspace."""
    cdef Py_ssize_t i
    start_compound(&drafter.draft)
    cdef bint is_projected = drafter.pool.data.features > 1 and chance(drafter.rng, PROJECTED)
    if is_projected:
        add_projection(drafter)
    if not is_projected or chance(drafter.rng, 0.5):
        add_monomial(drafter, 0)
    copy_compound(&drafter.draft, &u.monomial)
    memcpy(drafter.argument, product_values(drafter, 0), drafter.rows * sizeof(double))
    u.low = u.high = drafter.argument[0]
    for i in range(drafter.rows):
        u.low, u.high = min(u.low, drafter.argument[i]), max(u.high, drafter.argument[i])
    return u.low < u.high and isfinite(vecmath.largest_magnitude(drafter.argument, drafter.rows))


cdef bint add_factor(Drafter *drafter, int product) noexcept nogil:
    cdef Compound before, best
    cdef Argument u
    cdef int _, shape = by_odds(drafter.rng, drafter.pool.rules.shape_odds, SHAPES)
    cdef int function = SHIFTED_FUNCTIONS[below(drafter.rng, 8)] if shape == SHIFTED else ID
    cdef double gain, highest = -1
    cdef bint has_argument = False
    if borrow_switch(drafter, product):
        return True
    copy_compound(&drafter.draft, &before)
    for _ in range(1 if shape == WAVE else DRAWS):
        if not has_argument or (drafter.pool.data.features > 1 and chance(drafter.rng, 0.5)):
            has_argument = draw_argument(drafter, &u)
        copy_compound(&before, &drafter.draft)
        if has_argument:
            add_shape(drafter, product, &u, shape, function)
            gain = -1 if drafter.draft.overflowed else draft_gain(drafter)
            if gain > highest:
                highest = gain
                copy_compound(&drafter.draft, &best)
    if highest >= 0:
        copy_compound(&best, &drafter.draft)
    return highest >= 0
