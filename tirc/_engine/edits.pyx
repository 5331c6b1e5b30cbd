"""The edits of a compound's powers and sums."""

from libc.math cimport M_PI, M_PI_2, exp, fabs, isfinite, rint
from libc.string cimport memcpy

from .._kernels cimport vecmath
from .._kernels.blas cimport dot
from .._kernels.codes cimport COS, EXP, ID, SIN
from .compound cimport (
    FACTOR,
    NO_PART,
    PRODUCT,
    VARIABLE,
    Part,
    add_part,
    child_count,
    constant_of,
    copy_children,
    copy_compound,
    first_child,
    is_attached,
    next_child,
)
from .drafting cimport add_consistent, add_monomial, any_part, product_magnitude, product_values
from .factors cimport add_factor
from .growth cimport likely_variable, small_exponent
from .rng cimport Rng, any_sign, below, by_odds, chance

cdef enum Edit:
    ADD_FACTOR
    REPLACE_BY_FACTOR
    ADD_VARIABLE
    ADD_SUMMAND
    SHIFT
    REMOVE_PART
    FREE_VALUE
    HOLD_VALUE
    EDITS

cdef enum:
    MOST_FREED = 10  # variables

cdef double NEUTRAL_EXPONENT = 1e-3  # not 0, which a variable that reaches zero has no value at
cdef double NEAR_HALF = 0.1


cdef bint is_positive(const Drafter *drafter, int variable) noexcept nogil:
    return drafter.pool.data.box[variable].low > 0


cdef inline int any_variable(Drafter *drafter) noexcept nogil:
    return likely_variable(drafter.pool, drafter.rng, drafter.parent)


cdef bint keep_slope(Drafter *drafter, int product) noexcept nogil:
    """Regresses a product's former values on its new ones, if something can take the offset."""
    cdef Compound *draft = &drafter.draft
    cdef Part *factor = draft.parts + draft.parts[product].parent
    cdef int constant = constant_of(draft, draft.parts[product].parent)
    cdef bint has_constant = constant != NO_PART and draft.parts[constant].fitted
    cdef Py_ssize_t n = drafter.rows
    cdef double *x = drafter.work
    cdef double *ones = drafter.work + n
    if constant == product or not (has_constant or (factor.which == EXP and factor.parent == 0)):
        return False
    cdef const double *values = product_values(drafter, product)
    vecmath.fill(1, n, ones)
    cdef double mean = dot(values, ones, n) / n
    vecmath.shift_and_scale(values, mean, NULL, 1, n, x)
    cdef double slope = dot(x, drafter.argument, n) / dot(x, x, n)
    if has_constant:
        draft.parts[constant].value += draft.parts[product].value * (
            dot(drafter.argument, ones, n) / n - slope * mean
        )
    draft.parts[product].value *= slope
    return True


cdef bint change_product(Drafter *drafter, int edit, int part) noexcept nogil:
    """Edits a product's powers. An inner product keeps its magnitude, or stays a plain one."""
    cdef Compound *draft = &drafter.draft
    cdef Rng *rng = drafter.rng
    cdef Part *own = draft.parts + part
    cdef int variable, product = part if own.kind == PRODUCT else own.parent
    cdef double before = product_magnitude(drafter, product) if product else 1
    cdef bint is_new = edit == ADD_FACTOR or edit == REPLACE_BY_FACTOR
    if product and not is_new:
        memcpy(drafter.argument, product_values(drafter, product), drafter.rows * sizeof(double))
    if is_new:
        own.parent = own.parent if edit == ADD_FACTOR else NO_PART
        if not add_factor(drafter, product):
            return False
    elif edit == ADD_VARIABLE:
        if add_consistent(
            drafter, product, &drafter.pool.data.pure_numbers, <int>any_sign(rng)
        ):
            return True
        variable = any_variable(drafter)
        if drafter.pool.data.box[variable].low >= 0 and chance(rng, 0.2):
            add_part(draft, VARIABLE, product, variable, NEUTRAL_EXPONENT, True)
        else:
            add_part(draft, VARIABLE, product, variable, small_exponent(drafter.pool.rules, rng), 0)
    elif edit == HOLD_VALUE:
        own.value = rint(own.value * 2) / 2 if chance(rng, 0.4) else rint(own.value)
        own.fitted = False
    else:
        own.parent = NO_PART
    if product and not draft.overflowed and (draft.parts[product].fitted or chance(rng, 0.5)):
        if is_new or not keep_slope(drafter, product):
            draft.parts[product].value *= before / product_magnitude(drafter, product)
        draft.parts[product].fitted = True
    return True


cdef void add_summand(Drafter *drafter, int factor) noexcept nogil:
    """A constant, a new monomial or a sibling's neighbour: neutral, or else with a plain sign."""
    cdef Compound *draft = &drafter.draft
    cdef Rng *rng = drafter.rng
    cdef Compound before
    cdef int _, sibling = first_child(draft, factor)
    cdef bint wants_constant = constant_of(draft, factor) == NO_PART and chance(rng, 0.35)
    for _ in range(below(rng, child_count(draft, factor))):
        sibling = next_child(draft, factor, sibling)
    copy_compound(draft, &before)
    cdef int summand = add_part(draft, PRODUCT, factor, 0, 0, True)
    if wants_constant:
        return
    if sibling != NO_PART and chance(rng, 0.3):
        copy_children(&before, sibling, draft, summand)
    add_monomial(drafter, summand)
    if chance(rng, 0.15):
        draft.parts[summand].fitted, draft.parts[summand].value = False, any_sign(rng)
    elif chance(rng, 0.15):
        add_factor(drafter, summand)


cdef int wrap_in_sum(Compound *draft, int part) noexcept nogil:
    """Turns b^k into (b)^k, and returns the new factor."""
    cdef Part *own = draft.parts + part
    cdef int factor = add_part(draft, FACTOR, own.parent, ID, own.value, own.fitted)
    own.parent, own.value, own.fitted = add_part(draft, PRODUCT, factor, 0, 1, False), 1, False
    return factor


cdef void shift(Drafter *drafter, int part) noexcept nogil:
    """Turns b^k into (b + d)^k, or into (b^k + d)^±1, where d may be a monomial too."""
    cdef Compound *draft = &drafter.draft
    cdef Part before = draft.parts[part]
    cdef int factor = wrap_in_sum(draft, part)
    cdef double sign = any_sign(drafter.rng)
    if draft.overflowed:
        return
    if chance(drafter.rng, 0.4):
        draft.parts[part].value, draft.parts[part].fitted = sign * before.value, before.fitted
        draft.parts[factor].value, draft.parts[factor].fitted = sign, False
    add_summand(drafter, factor)


cdef bint hold_coefficient(Compound *draft, int product) noexcept nogil:
    """A phase goes, by the choice of sine or cosine. Any other coefficient becomes ±1."""
    cdef Part *own = draft.parts + product
    cdef Part *factor = draft.parts + own.parent
    cdef double quarters = rint(own.value / M_PI_2)
    if (factor.which == SIN or factor.which == COS) and first_child(draft, product) == NO_PART:
        if fabs(quarters) % 2 == 1:
            factor.which = SIN if factor.which == COS else COS
        own.parent = NO_PART
        return True
    own.fitted = not 0.4 < fabs(own.value) < M_PI
    own.value = own.value if own.fitted else 1 if own.value > 0 else -1
    return not own.fitted


cdef int part_to_toggle(Drafter *drafter, bint fitted) noexcept nogil:
    cdef int _, part
    for _ in range(6):
        part = any_part(drafter, PRODUCT | VARIABLE | FACTOR)
        if part > 0 and drafter.draft.parts[part].fitted == fitted:
            return part
    return NO_PART


cdef bint edit_compound(Drafter *drafter) noexcept nogil:
    cdef Compound *draft = &drafter.draft
    cdef int part, edit = by_odds(drafter.rng, drafter.pool.rules.edit_odds, EDITS)
    if draft.overflowed:
        return False
    if edit == FREE_VALUE or edit == HOLD_VALUE:
        part = part_to_toggle(drafter, edit == HOLD_VALUE)
    elif edit == ADD_FACTOR or edit == ADD_VARIABLE:
        part = 0 if edit == ADD_FACTOR and chance(drafter.rng, 0.6) else any_part(drafter, PRODUCT)
    elif edit == ADD_SUMMAND:
        part = any_part(drafter, FACTOR)
    elif edit == REMOVE_PART:
        part = any_part(drafter, PRODUCT | VARIABLE | FACTOR) or NO_PART
    else:
        part = any_part(drafter, VARIABLE | FACTOR)
    if part == NO_PART:
        return False
    cdef Part *own = draft.parts + part
    if edit == FREE_VALUE:
        own.fitted = True
    elif edit == HOLD_VALUE and own.kind == PRODUCT:
        return hold_coefficient(draft, part)
    elif edit == REMOVE_PART and own.kind == PRODUCT:
        own.parent = NO_PART
    elif edit == ADD_SUMMAND:
        add_summand(drafter, part)
    elif edit == SHIFT:
        shift(drafter, part)
    else:
        return change_product(drafter, edit, part)
    return True


cdef bint free_exponents(Drafter *drafter, bint everywhere) noexcept nogil:
    cdef Compound *draft = &drafter.draft
    cdef int features = drafter.pool.data.features, count = draft.count
    cdef int i, j, variable, child, chosen = any_part(drafter, PRODUCT)
    cdef bint freed = False
    for i in range(count):
        if draft.parts[i].kind != PRODUCT or not is_attached(draft, i) or not (
            i == chosen or (everywhere and (i == 0 or first_child(draft, i) != NO_PART))
        ):
            continue
        for j in range(min(features, <int>MOST_FREED)):
            variable = j if features <= MOST_FREED else any_variable(drafter)
            if not is_positive(drafter, variable):
                continue
            child = first_child(draft, i)
            while child != NO_PART and not (
                draft.parts[child].kind == VARIABLE and draft.parts[child].which == variable
            ):
                child = next_child(draft, i, child)
            if child == NO_PART:
                child = add_part(draft, VARIABLE, i, variable, 0, True)
            draft.parts[child].fitted = freed = True
        draft.parts[i].fitted = i > 0
    return freed


cdef void round_exponents(Compound *compound, const double *mean_logs) noexcept nogil:
    cdef Part *part
    cdef double plain, change
    cdef int i
    for i in range(1, compound.count):
        part = compound.parts + i
        if part.kind == VARIABLE and part.fitted:
            plain = rint(2 * part.value) / 2
            plain = plain if fabs(plain - part.value) < NEAR_HALF else rint(part.value)
            change = exp((part.value - plain) * mean_logs[part.which])
            if compound.parts[part.parent].fitted and isfinite(change):
                compound.parts[part.parent].value *= change
            part.fitted, part.value = False, plain
