# The wide search's terms. A compound is a product; a product has a coefficient, powers of
# variables and powers of factors; and a factor is a function of a sum of products.
# MIN and MAX take the least or the greatest of those products, and not their sum.
# A function from FUNCTION_COUNT on is one of the user's, which has a sum for each of its operands.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from .._kernels.codes cimport ABS, FUNCTION_COUNT, ID, MAX, MIN
from .._kernels.terms cimport Term

cdef enum:
    MOST_PARTS = 48
    DEEPEST = 3  # factors within factors
    NO_PART = -1

cdef enum Kind:
    PRODUCT = 1
    VARIABLE = 2
    FACTOR = 4

cdef struct Part:
    int kind
    int parent  # NO_PART for the root, which is part 0, and for a part that was removed
    int which  # the variable, the factor's function, or the operand that a product adds to
    bint fitted  # or else held at a plain value
    double value  # a product's coefficient; otherwise the exponent

cdef struct Compound:
    int count
    bint overflowed  # a part found no room, so the compound is void
    Part parts[<int>MOST_PARTS + 1]  # the last takes what overflows

cdef void start_compound(Compound *compound) noexcept nogil
cdef int add_part(
    Compound *compound, int kind, int parent, int which, double value, bint fitted
) noexcept nogil

# Copies the children of a part of `source`, with all below them, to a part of `out`.
cdef void copy_children(const Compound *source, int part, Compound *out, int parent) noexcept nogil

# Multiplies a product by a term of the TIR form.
cdef void add_term(Compound *compound, int product, const Term *term) noexcept nogil

# Whether a tidy compound is a term of the TIR form, which is then written to `out`.
cdef bint as_term(const Compound *compound, Term *out) noexcept nogil

cdef int child_count(const Compound *compound, int part) noexcept nogil
cdef bint is_attached(const Compound *compound, int part) noexcept nogil

# The product without variables in a factor's sum, if there is one.
cdef int constant_of(const Compound *compound, int factor) noexcept nogil

# A hash of what is below a part, in any order. Without `values`, fitted ones all count alike.
cdef uint64_t content_key(const Compound *compound, int part, bint values) noexcept nogil
cdef uint64_t part_key(const Compound *compound, int part, bint values) noexcept nogil


cdef inline int next_child(const Compound *compound, int part, int after) noexcept nogil:
    after += 1
    while after < compound.count and compound.parts[after].parent != part:
        after += 1
    return after if after < compound.count else NO_PART


cdef inline int first_child(const Compound *compound, int part) noexcept nogil:
    return next_child(compound, part, 0)


cdef inline size_t compound_bytes(const Compound *compound) noexcept nogil:
    return <const char *>&compound.parts[compound.count] - <const char *>compound


cdef inline void copy_compound(const Compound *source, Compound *out) noexcept nogil:
    memcpy(out, source, compound_bytes(source))


cdef inline bint is_whole(const Part *part) noexcept nogil:
    return not part.fitted and -100 <= part.value <= 100 and part.value == <int>part.value


cdef inline bint chooses(int function) noexcept nogil:
    return function == MIN or function == MAX


cdef inline bint is_homogeneous(int function) noexcept nogil:
    """Whether a positive factor on its argument is one on its value."""
    return function == ID or function == ABS or chooses(function)


cdef inline bint is_defined(int function) noexcept nogil:
    return function >= FUNCTION_COUNT
