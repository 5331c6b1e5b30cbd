"""Merges like parts of a compound, and removes the constants that others can stand in for."""

from libc.math cimport exp, fabs, isfinite, pow, rint
from libc.stdint cimport uint64_t

from .._kernels.codes cimport EXP, ID, LOG, STEP
from .compound cimport (
    DEEPEST,
    FACTOR,
    MOST_PARTS,
    NO_PART,
    PRODUCT,
    VARIABLE,
    Part,
    add_part,
    child_count,
    chooses,
    constant_of,
    content_key,
    first_child,
    is_homogeneous,
    next_child,
    part_key,
    start_compound,
)


cdef void move_children(Compound *draft, int part, int parent, Part multiplier) noexcept nogil:
    """Each child's coefficient or exponent is multiplied on the way."""
    cdef int child = first_child(draft, part)
    while child != NO_PART:
        draft.parts[child].parent = parent
        draft.parts[child].value *= multiplier.value
        draft.parts[child].fitted |= multiplier.fitted
        if multiplier.kind == PRODUCT:
            draft.parts[child].which = multiplier.which
        child = next_child(draft, part, child)


cdef bint merge_like_children(Compound *draft, int part) noexcept nogil:
    """Like products add their coefficients, and like powers their exponents."""
    cdef uint64_t keys[<int>MOST_PARTS]
    cdef Part *parts = draft.parts
    cdef int earlier, child = first_child(draft, part)
    if child == NO_PART or next_child(draft, part, child) == NO_PART:
        return False
    while child != NO_PART:
        keys[child], earlier = content_key(draft, child, True), first_child(draft, part)
        if parts[child].kind == FACTOR and parts[child].which == EXP:
            keys[child] = 0
        while earlier != child and keys[earlier] != keys[child]:
            earlier = next_child(draft, part, earlier)
        if earlier != child:
            if keys[child] == 0:
                move_children(draft, child, earlier, parts[child])
            else:
                parts[earlier].value += parts[child].value
                parts[earlier].fitted |= parts[child].fitted
            parts[child].parent = NO_PART
            return True
        child = next_child(draft, part, child)
    return False


cdef bint simplify_plain_factor(Compound *draft, int factor) noexcept nogil:
    cdef Part *parts = draft.parts
    cdef Part own = parts[factor]
    cdef int only = first_child(draft, factor), product = own.parent
    cdef bint is_root = not own.fitted and own.value != <int>own.value
    if child_count(draft, factor) == 1 and parts[only].value > 0 and (
        child_count(draft, only) == 1 or not (own.fitted or is_root)
    ):
        parts[product].value *= pow(parts[only].value, own.value)
        parts[product].fitted |= parts[only].fitted
        move_children(draft, only, product, own)
        parts[factor].parent = NO_PART
        return True
    if own.value == 1 and not own.fitted and product > 0 and child_count(draft, product) == 1:
        move_children(draft, factor, parts[product].parent, parts[product])
        parts[product].parent = NO_PART
        return True
    return False


cdef bint fix_scale(Compound *draft, int factor) noexcept nogil:
    """Holds one coefficient of the sum at ±1: the constant's, or else the first."""
    cdef Part *parts = draft.parts
    cdef int held = constant_of(draft, factor), child = first_child(draft, factor)
    if held == NO_PART or parts[held].value == 0:
        held = child
    while child != NO_PART:
        if not parts[child].fitted:
            return False
        child = next_child(draft, factor, child)
    cdef double scale = fabs(parts[held].value)
    if scale == 0:
        return False
    move_children(draft, factor, factor, Part(PRODUCT, 0, 0, False, 1 / scale))
    parts[held].fitted, parts[held].value = False, 1 if parts[held].value > 0 else -1
    if parts[factor].which != STEP:
        parts[parts[factor].parent].value *= pow(scale, parts[factor].value)
    return True


cdef bint simplify_factor(Compound *draft, int factor) noexcept nogil:
    cdef Part *own = draft.parts + factor
    cdef Part *product = draft.parts + own.parent
    cdef int constant = constant_of(draft, factor)
    cdef bint has_free_scale = own.parent == 0 or product.fitted
    if child_count(draft, factor) <= (constant != NO_PART or chooses(own.which)):
        own.parent = NO_PART
        return True
    if own.which == STEP and own.value > 0:  # which no power or scale changes
        own.fitted, own.value = False, 1
        return fix_scale(draft, factor)
    if own.which == EXP and (own.fitted or own.value != 1):
        move_children(draft, factor, factor, own[0])
        own.fitted, own.value = False, 1
        return True
    if own.which == EXP and constant != NO_PART and has_free_scale:
        product.value *= exp(draft.parts[constant].value)
        draft.parts[constant].parent = NO_PART
        return True
    cdef bint has_phase = constant != NO_PART and own.which != LOG
    has_phase &= not is_homogeneous(own.which)
    if has_phase and not draft.parts[constant].fitted:
        draft.parts[constant].fitted = True  # no phase is plainly 1
        return True
    if own.which == ID and simplify_plain_factor(draft, factor):
        return True
    if own.which == LOG:  # whose scale the intercept can stand in for
        has_free_scale = own.parent == 0 and own.value == 1 and child_count(draft, 0) == 1
    elif not is_homogeneous(own.which):
        return False
    return has_free_scale and fix_scale(draft, factor)


cdef inline bint is_plain(const Part *part) noexcept nogil:
    return fabs(part.value) == 1 if part.kind == PRODUCT else rint(2 * part.value) == 2 * part.value


cdef bint simplify(Compound *draft, int part) noexcept nogil:
    """Makes one change, if it finds one."""
    cdef Part *own
    cdef int child = first_child(draft, part)
    while child != NO_PART:
        own = draft.parts + child
        if not own.fitted and own.value == 0:
            own.parent = NO_PART
            return True
        if not (own.fitted or is_plain(own)):
            own.fitted = True
            return True
        if own.kind != VARIABLE and simplify(draft, child):
            return True
        child = next_child(draft, part, child)
    return merge_like_children(draft, part) or (
        draft.parts[part].kind == FACTOR and simplify_factor(draft, part)
    )


cdef bint write_children(
    const Compound *draft, int part, Compound *out, int parent, int depth
) noexcept nogil:
    cdef uint64_t keys[<int>MOST_PARTS]
    cdef int order[<int>MOST_PARTS]
    cdef int i, count = 0, child = first_child(draft, part)
    cdef Part own
    while child != NO_PART:
        keys[child], i = part_key(draft, child, False), count
        while i > 0 and keys[order[i - 1]] > keys[child]:
            order[i] = order[i - 1]
            i -= 1
        order[i], count = child, count + 1
        child = next_child(draft, part, child)
    for i in range(count):
        own = draft.parts[order[i]]
        child = add_part(out, own.kind, parent, own.which, own.value, own.fitted)
        if not isfinite(own.value) or (own.kind == FACTOR and depth == DEEPEST):
            return False
        if not write_children(draft, order[i], out, child, depth + (own.kind == FACTOR)):
            return False
    return True


cdef bint tidy(Compound *draft, Compound *out) noexcept nogil:
    cdef int _
    if draft.overflowed:
        return False
    for _ in range(4 * MOST_PARTS):
        if not simplify(draft, 0):
            start_compound(out)
            return write_children(draft, 0, out, 0, 0) and out.count > 1
    return False
