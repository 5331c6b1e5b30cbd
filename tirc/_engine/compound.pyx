"""Builds compounds, finds their parts, and converts between them and terms of the TIR form."""

from .._kernels.codes cimport ID, SQRT
from .._kernels.sorting cimport key_of
from .._kernels.terms cimport Factor
from .rng cimport mix


cdef void start_compound(Compound *compound) noexcept nogil:
    compound.count, compound.overflowed = 1, False
    compound.parts[0] = Part(PRODUCT, NO_PART, 0, False, 1)


cdef int add_part(
    Compound *compound, int kind, int parent, int which, double value, bint fitted
) noexcept nogil:
    cdef int part = compound.count
    compound.parts[part] = Part(kind, parent, which, fitted, value)
    compound.overflowed |= part == MOST_PARTS
    compound.count += part < MOST_PARTS
    return part


cdef void copy_children(const Compound *source, int part, Compound *out, int parent) noexcept nogil:
    cdef int child = first_child(source, part)
    cdef Part own
    while child != NO_PART and not out.overflowed:
        own = source.parts[child]
        copy_children(
            source, child, out, add_part(out, own.kind, parent, own.which, own.value, own.fitted)
        )
        child = next_child(source, part, child)


cdef void add_term(Compound *compound, int product, const Term *term) noexcept nogil:
    cdef double power = 0.5 if term.function == SQRT else 1
    cdef int j
    if term.function != ID and term.function != SQRT:
        product = add_part(compound, FACTOR, product, term.function, 1, False)
        product = add_part(compound, PRODUCT, product, 0, 1, False)
    elif term.function == SQRT and (term.count > 1 or term.factors[0].exponent % 2 == 0):
        # Its variables may be negative.
        product, power = add_part(compound, FACTOR, product, ID, 0.5, False), 1
        product = add_part(compound, PRODUCT, product, 0, 1, False)
    for j in range(term.count):
        add_part(
            compound, VARIABLE, product, term.factors[j].variable,
            power * term.factors[j].exponent, False,
        )


cdef bint as_term(const Compound *compound, Term *out) noexcept nogil:
    cdef const Part *parts = &compound.parts[0]
    cdef int i, j, first = 1
    out.function, out.count = ID, 0
    if compound.count > 3 and parts[1].kind == FACTOR:
        if parts[1].fitted or parts[2].fitted or parts[1].value != 1 or parts[2].value != 1:
            return False
        out.function, first = parts[1].which, 3
    for i in range(first, compound.count):
        if not (parts[i].kind == VARIABLE and parts[i].parent == first - 1 and is_whole(parts + i)):
            return False
        j = out.count
        while j > 0 and out.factors[j - 1].variable > parts[i].which:
            out.factors[j] = out.factors[j - 1]
            j -= 1
        out.factors[j] = Factor(parts[i].which, <int>parts[i].value)
        out.count += 1
    return out.function < SQRT and out.count > 0


cdef int child_count(const Compound *compound, int part) noexcept nogil:
    cdef int i, count = 0
    for i in range(1, compound.count):
        count += compound.parts[i].parent == part
    return count


cdef bint is_attached(const Compound *compound, int part) noexcept nogil:
    while 0 < part < compound.count:
        part = compound.parts[part].parent
    return part == 0


cdef int constant_of(const Compound *compound, int factor) noexcept nogil:
    cdef int child = first_child(compound, factor)
    while child != NO_PART and first_child(compound, child) != NO_PART:
        child = next_child(compound, factor, child)
    return child


cdef uint64_t content_key(const Compound *compound, int part, bint values) noexcept nogil:
    cdef uint64_t key = compound.parts[part].kind + 8 * <uint64_t>compound.parts[part].which
    cdef int child = first_child(compound, part)
    while child != NO_PART:
        key += part_key(compound, child, values)
        child = next_child(compound, part, child)
    return mix(key)


cdef uint64_t part_key(const Compound *compound, int part, bint values) noexcept nogil:
    cdef const Part *own = compound.parts + part
    cdef uint64_t value = mix(key_of(own.value)) if values or not own.fitted else 0
    return mix(content_key(compound, part, values) + value + own.fitted)
