# A whole fitted model as one program, for tuning its constants and for proving its constraints.

from .._kernels.program cimport Step
from .compiling cimport Compiler
from .compound cimport Compound
from .genome cimport Genome
from .problem cimport GENOME_CAPACITY

cdef enum:
    MOST_ASSEMBLED = 104  # terms

cdef struct Weights:
    # The model is g((intercept + Σ p's weights · terms) / (1 + Σ q's weights · (terms − origins))).
    double intercept
    double weights[<int>GENOME_CAPACITY]
    double origins[<int>GENOME_CAPACITY]

cdef struct Assembly:
    Compiler compiler
    int g
    int p_count
    int count
    Weights weights
    bint is_held[<int>MOST_ASSEMBLED]  # the values inside that term are no constants
    bint is_left_out[<int>MOST_ASSEMBLED]
    Compound terms[<int>MOST_ASSEMBLED]

# Copies the genome's terms that are not left out, as compounds. False if too many or too large.
cdef bint take_apart(Assembly *assembly, const Genome *genome) noexcept nogil

# Compiles the terms and the weights, after any constants that the compiler has. Where it keeps
# constants, those that are linear get their flag set. False if the program is too long.
cdef bint assemble(Assembly *assembly, bint has_intercept, char *is_linear) noexcept nogil
