# What the boundary's modules share.

cimport cython

from ._kernels.terms cimport Term


cdef extern from "tirc.h":
    enum:
        TIRC_MAX_EXPONENT
        TIRC_MAX_COLUMNS


@cython.final
cdef class Scratch:
    cdef void *memory


cdef int require(bint is_in_range) except -1
cdef int match(str name, Py_ssize_t length, Py_ssize_t expected, str unit) except -1

# From (function, ((variable, exponent), …)). `out` has room for one factor per feature.
cdef int read_term(term, Py_ssize_t features, Term *out) except -1
