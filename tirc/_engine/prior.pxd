# The prior: what the structure of any formula costs, in nats. It does not depend on the data.

from .compound cimport Part

cdef struct Price:
    double nats  # but for naming its variables, and for its place in a sum
    int constants  # that are fitted
    int unit_bound  # held coefficients that suit only one unit of the columns
    int occurrences  # of variables
    int calls  # of functions

# Of the product at parts[0], whose parts follow their parents. If `is_unit_bound` is not NULL, it
# gets a flag for each part.
cdef Price term_price(const Part *parts, int count, char *is_unit_bound) noexcept nogil

# What g(p/(1 + q)) costs beyond its terms, which have so many `calls`.
cdef double frame_nats(int g, int p_count, int q_count, int calls) noexcept nogil

# The variables in use are named once; each occurrence then picks among those alone.
cdef double naming_nats(int features, int used, int occurrences) noexcept nogil

cdef double function_nats(int function) noexcept nogil
