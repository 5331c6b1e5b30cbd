"""Works out the dimensions of terms."""

from libc.math cimport NAN, fabs
from libc.string cimport memset

from .._kernels.codes cimport ID, SQRT, STEP
from .compound cimport NO_PART, VARIABLE, Part, first_child, is_homogeneous, next_child


cdef inline void clear(Dimension *dimension) noexcept nogil:
    memset(dimension, 0, sizeof(Dimension))


cdef inline Dimension *of_variable(const Data *data, int variable) noexcept nogil:
    """The target comes after the last variable."""
    return <Dimension *>data.dimensions + variable


cdef void multiply(Dimension *out, const Dimension *factor, double power) noexcept nogil:
    cdef int k
    for k in range(BASE_UNITS):
        if factor.exponents[k] != 0:
            out.exponents[k] += <float>(power * factor.exponents[k])


cdef bint is_power(const Dimension *dimension, const Dimension *base, int power) noexcept nogil:
    cdef int k
    for k in range(BASE_UNITS):
        if not fabs(dimension.exponents[k] - (power * base.exponents[k] if power else 0)) < 1e-3:
            return False
    return True


cdef bint is_power_of_y(const Data *data, const Dimension *dimension, int power) noexcept nogil:
    return is_power(dimension, of_variable(data, data.features), power)


cdef bint term_dimension(const Data *data, const Term *term, Dimension *out) noexcept nogil:
    cdef double power = 0.5 if term.function == SQRT else 1
    cdef int j
    clear(out)
    for j in range(term.count):
        multiply(out, of_variable(data, term.factors[j].variable), power * term.factors[j].exponent)
    return term.function == ID or term.function == SQRT or is_power(out, out, 0)


cdef bint sum_dimension(
    const Data *data, const Compound *compound, int factor, Dimension *out, int *carriers
) noexcept nogil:
    """A plain sum has the dimension of its terms without a fitted coefficient."""
    cdef int function = compound.parts[factor].which, child
    cdef bint fitted, is_known = not (is_homogeneous(function) or function == STEP)
    cdef Dimension own
    clear(out)
    for fitted in range(2):
        child = first_child(compound, factor)
        while child != NO_PART:
            if compound.parts[child].fitted == fitted:
                if not product_dimension(data, compound, child, &own, carriers):
                    return False
                if not is_known:
                    out[0], is_known = own, True
                elif not is_power(&own, out, 1):
                    if not fitted:
                        return False
                    carriers[0] += 1
            child = next_child(compound, factor, child)
    if function == STEP:
        clear(out)
    return True


cdef bint product_dimension(
    const Data *data, const Compound *compound, int product, Dimension *out, int *carriers
) noexcept nogil:
    cdef int child = first_child(compound, product)
    cdef const Part *part
    cdef Dimension base
    clear(out)
    while child != NO_PART:
        part = compound.parts + child
        if part.kind == VARIABLE:
            base = of_variable(data, part.which)[0]
        elif not sum_dimension(data, compound, child, &base, carriers):
            return False
        multiply(out, &base, NAN if part.fitted else part.value)
        child = next_child(compound, product, child)
    return True


cdef int compound_dimension(
    const Data *data, const Compound *compound, Dimension *out
) noexcept nogil:
    cdef int carriers = 0
    return carriers if product_dimension(data, compound, 0, out, &carriers) else -1
