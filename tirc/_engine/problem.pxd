# What a search is given. Nothing here changes while it runs, so all threads share it.

from .._kernels.codes cimport FUNCTION_COUNT
from .._kernels.enclosure cimport Constraints
from .._kernels.intervals cimport Interval
from .._kernels.program cimport Program
from .._kernels.terms cimport Term

cdef enum:
    MOST_TERMS = 100  # the largest `max_terms`
    GENOME_CAPACITY = 2 * MOST_TERMS + 4
    PROBES = 64
    BASE_UNITS = 8
    MOST_OPERANDS = 8  # of a user's function: its arguments and its constants
    MOST_OPERATORS = 16  # of one kind
    FEWEST_ROWS_PER_PERIOD = 2  # with fewer, a wave cannot be told from a slower one

cdef struct Choices:
    int count
    int codes[<int>FUNCTION_COUNT]

cdef struct Rules:
    Choices functions
    Choices outers
    Choices factor_functions  # inside compounds
    int lowest_exponent
    int highest_exponent
    int max_terms
    int max_size
    int tournament  # members, of whom the best becomes a parent
    double crossover_rate
    double mutation_rate
    double penalty
    bint rational  # q may have terms
    bint generational  # children replace their parents; otherwise NSGA-II
    double largest_term
    bint growth_operators  # tirc's own; otherwise the paper's
    bint prune_terms  # that depend on the others, or whose weight is rounding error
    bint charge_risks  # against terms and models that may go wild on new rows
    bint centred_regression  # it fixes the denominator's mean; otherwise its constant
    double structure_weight  # of a structure's nats in the loss
    double constant_nats  # in the loss, for each fitted constant and each weight
    double unit_bound_nats  # likewise, for each held coefficient that suits only one unit
    bint wide  # terms may be compounds
    int move_odds[<int>MOST_OPERATORS]  # in the order of `widening.pyx`,
    int edit_odds[<int>MOST_OPERATORS]  # of `edits.pyx`
    int shape_odds[<int>MOST_OPERATORS]  # and of `factors.pyx`
    bint intercept
    bint screening  # a child must first show promise on a few rows

cdef struct Monomials:
    int count
    const Term *terms

cdef struct Definition:  # of one of the user's functions
    Program body  # its columns are the arguments, and then the constants
    int arguments
    int constants

cdef struct Data:
    int features
    int plain_features  # the others are some of these again, from an origin of their own
    Py_ssize_t rows
    Py_ssize_t held_out  # the fit leaves out the last so many rows, and the score the first
    const double *X  # column-major
    const double *y
    const double *root_weights  # square roots of the weights
    const Interval *box
    const Interval *wide_box  # where new rows may fall
    const double *probes  # so many rows in the wide box, column-major
    const double *mean_logs  # of each variable's magnitude
    const double *gaps  # the least magnitude of a variable that has both signs but avoids zero
    const Constraints *constraints  # or NULL
    const float *dimensions  # of each variable and of y, in base units; or NULL
    Monomials pure_numbers  # small products that have no dimension
    Monomials like_y  # and those that have y's
    int definition_count
    const Definition *definitions
    double spread  # root of y's weighted sum of squares about its mean, on the scored rows
    double headroom  # the factor by which new rows may well exceed the largest y
    double noise  # the 1 − R² that the user's error bars amount to, or 0
    double exact  # a relative error below this is rounding


cdef inline int longest_genome(const Rules *rules) noexcept nogil:
    """The paper's crossover can fill both p and q to the budget."""
    return 2 * rules.max_terms + 4


cdef inline bint includes(const Choices *choices, int code) noexcept nogil:
    cdef int i
    for i in range(choices.count):
        if choices.codes[i] == code:
            return True
    return False
