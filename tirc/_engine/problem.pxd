# What a search is given. Nothing here changes while it runs, so all threads share it.

from .._kernels.intervals cimport Interval

cdef enum:
    MOST_TERMS = 100  # the largest `max_terms`
    GENOME_CAPACITY = 2 * MOST_TERMS + 4

cdef struct Choices:
    int count
    int codes[9]

cdef struct Rules:
    Choices functions
    Choices outers
    int lowest_exponent
    int highest_exponent
    int max_terms
    double crossover_rate
    double mutation_rate
    double penalty
    bint rational  # q may have terms
    bint generational  # children replace their parents; otherwise NSGA-II
    double largest_term
    bint growth_operators  # tirc's own; otherwise the paper's
    bint prune_terms  # that depend on the others, or whose weight is rounding error
    bint charge_risks  # against terms and models that may go wild on new rows
    bint refine  # the regression fixes the denominator's mean; otherwise its constant
    double structure_weight  # of a structure's nats in the loss

cdef struct Data:
    int features
    Py_ssize_t rows
    Py_ssize_t held_out  # the fit leaves out the last so many rows, and the score the first
    const double *X  # column-major
    const double *y
    const double *root_weights  # square root_weights of the weights
    const Interval *box
    const Interval *wide_box  # where new rows may fall
    double spread  # root of y's weighted sum of squares about its mean, on the scored rows
    double exact  # a relative error below this is rounding


cdef inline int longest_genome(const Rules *rules) noexcept nogil:
    """The paper's crossover can fill both p and q to the budget."""
    return 2 * rules.max_terms + 4
