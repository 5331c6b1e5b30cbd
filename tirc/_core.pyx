"""The boundary between Python and the kernels for terms, fits and ranks: shapes and the GIL."""

import numpy as np

cimport cython
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc

from . cimport cython_kernels as kernels
from ._engine.genes cimport set_exponent
from ._kernels cimport functions as elementary
from ._kernels cimport ols, rational
from ._kernels.intervals cimport Interval
from ._kernels.terms cimport Factor, product_bounds

MAX_EXPONENT = TIRC_MAX_EXPONENT
MAX_COLUMNS = TIRC_MAX_COLUMNS


@cython.final
cdef class Scratch:
    def __cinit__(self, size_t size):
        self.memory = PyMem_RawMalloc(size)
        if self.memory == NULL:
            raise MemoryError(f"could not allocate {size:,} bytes of scratch")

    def __dealloc__(self):
        PyMem_RawFree(self.memory)


cdef int check(int status) except -1:
    if status == kernels.NOT_FINITE:
        raise ValueError("the columns and y must be finite, and small enough to be summed")
    if status == kernels.OUTSIDE_DOMAIN:
        raise ValueError("y has a value that g cannot reach, or whose inverse is not finite")
    if status != kernels.OK:
        raise ValueError("a size, function, exponent or weight is out of range")
    return 0


cdef int require(bint is_in_range) except -1:
    return check(kernels.OK if is_in_range else kernels.BAD_ARGUMENT)


cdef int match(str name, Py_ssize_t length, Py_ssize_t expected, str unit) except -1:
    if length != expected:
        raise ValueError(f"{name} has length {length}, but there are {expected} {unit}")
    return 0


cdef const double *weights_of(const double[::1] weights, Py_ssize_t rows) except? NULL:
    if weights is None:
        return NULL
    match("sample_weight", weights.shape[0], rows, "rows")
    return &weights[0]


def evaluate_terms(const double[::1, :] X, const int[:, ::1] exponents, const int[::1] functions):
    cdef Py_ssize_t rows = X.shape[0], features = X.shape[1], terms = exponents.shape[0]
    cdef int status
    match("each row of exponents", exponents.shape[1], features, "columns in X")
    match("functions", functions.shape[0], terms, "rows of exponents")
    result = np.empty((rows, terms), order="F")
    cdef double[::1, :] out = result
    cdef Scratch scratch = Scratch(kernels.terms_scratch(features))
    with nogil:
        status = kernels.evaluate_terms(
            &X[0, 0], rows, features, &exponents[0, 0], &functions[0], terms, &out[0, 0],
            scratch.memory,
        )
    check(status)
    return result


def solve_ols(const double[:, :] A, const double[::1] y, const double[::1] weights):
    """A is contiguous in either order, and the weights are not negative."""
    cdef bint is_row_major = not A.is_f_contig()
    cdef Py_ssize_t rows = A.shape[0], columns = A.shape[1]
    cdef double intercept, sse
    cdef int status, rank
    match("y", y.shape[0], rows, "rows")
    require(not (A.size and is_row_major) or A.is_c_contig())
    require(rows > 0 and columns <= TIRC_MAX_COLUMNS)
    cdef const double *w = weights_of(weights, rows)
    result = np.empty(columns)
    cdef double[::1] coef = result
    cdef Scratch scratch = Scratch(kernels.fit_scratch(columns))
    with nogil:
        status = ols.solve_ols(
            &A[0, 0], is_row_major, &y[0], w, rows, columns, &coef[0], &intercept, &sse, &rank,
            scratch.memory,
        )
    check(status)
    return result, intercept, sse, rank


def fit_rational(
    const double[::1, :] P, const double[::1, :] Q, const double[::1] y,
    const double[::1] weights, int g,
):
    cdef Py_ssize_t rows = P.shape[0], p_columns = P.shape[1], q_columns = Q.shape[1]
    cdef double intercept, sse
    cdef int status
    match("Q", Q.shape[0], rows, "rows in P")
    match("y", y.shape[0], rows, "rows")
    cdef const double *w = weights_of(weights, rows)
    result = np.empty(p_columns + q_columns)
    cdef double[::1] coef = result
    cdef Scratch scratch = Scratch(kernels.fit_scratch(p_columns + q_columns))
    with nogil:
        status = kernels.fit_rational(
            &P[0, 0], &Q[0, 0], rows, p_columns, q_columns, &y[0], w, g,
            &coef[0], &intercept, &sse, scratch.memory,
        )
    check(status)
    return result[:p_columns], result[p_columns:], intercept, sse


def pareto_ranks(const double[:, ::1] F):
    cdef int status
    result = np.empty(F.shape[0], np.intp)
    cdef Py_ssize_t[::1] ranks = result
    cdef Scratch scratch = Scratch(kernels.ranking_scratch(F.shape[0], F.shape[1]))
    with nogil:
        status = kernels.pareto_ranks(&F[0, 0], F.shape[0], F.shape[1], &ranks[0], scratch.memory)
    check(status)
    return result


def crowding_distance(const double[:, ::1] F, const Py_ssize_t[::1] ranks):
    cdef const Py_ssize_t *fronts = NULL
    cdef int status
    if ranks is not None:
        match("ranks", ranks.shape[0], F.shape[0], "rows")
        fronts = &ranks[0]
    result = np.empty(F.shape[0])
    cdef double[::1] distances = result
    cdef Scratch scratch = Scratch(kernels.ranking_scratch(F.shape[0], F.shape[1]))
    with nogil:
        status = kernels.crowding_distance(
            &F[0, 0], F.shape[0], F.shape[1], fronts, &distances[0], scratch.memory
        )
    check(status)
    return result


def nsga2_select(const double[:, ::1] F, Py_ssize_t k):
    cdef int status
    result = np.empty(k, np.intp)
    cdef Py_ssize_t[::1] chosen = result
    cdef Scratch scratch = Scratch(kernels.ranking_scratch(F.shape[0], F.shape[1]))
    with nogil:
        status = kernels.nsga2_select(
            &F[0, 0], F.shape[0], F.shape[1], k, &chosen[0], scratch.memory
        )
    check(status)
    return result


def invert(int g, y):
    """g⁻¹(y), or None if that is not defined and finite for every value."""
    require(kernels.ID <= g <= kernels.TAN)
    result = np.array(y, np.float64)
    cdef double[::1] z = result
    return result if elementary.apply_inverse(g, &z[0], z.shape[0]) else None


cdef int read_term(term, Py_ssize_t features, Term *out) except -1:
    cdef int variable, exponent
    function, factors = term
    if not (kernels.ID <= function <= kernels.SQRT and factors):
        raise ValueError(f"{term} is no term")
    out.function, out.count = function, 0
    for variable, exponent in factors:
        if not (0 <= variable < features and -MAX_EXPONENT <= exponent <= MAX_EXPONENT):
            raise ValueError(f"{term} has a variable or an exponent out of range")
        set_exponent(out, variable, exponent)
    return 0


def term_bounds(term, const double[:, ::1] box):
    """The term's least and greatest value on the box; not finite if it has no value somewhere."""
    cdef Scratch scratch = Scratch((box.shape[0] + 1) * sizeof(Factor))
    cdef Term parsed = Term(0, 0, <Factor *>scratch.memory)
    match("each row of the box", box.shape[1], 2, "ends to an interval")
    read_term(term, box.shape[0], &parsed)
    cdef Interval bounds = elementary.function_bounds(
        parsed.function, product_bounds(&parsed, <const Interval *>&box[0, 0], NULL)
    )
    return bounds.low, bounds.high


@cython.final
cdef class RationalRegression:
    """The regression of `fit_rational`, for rows that arrive in parts."""

    cdef Scratch scratch
    cdef ols.Moments moments
    cdef Py_ssize_t p_count
    cdef int g

    def __cinit__(self, Py_ssize_t p_count, Py_ssize_t q_count, int g):
        require(
            min(p_count, q_count) >= 0 and p_count + q_count <= TIRC_MAX_COLUMNS
            and kernels.ID <= g <= kernels.TAN
        )
        self.scratch = Scratch(ols.moments_bytes(p_count + q_count))
        self.p_count, self.g = p_count, g
        ols.start_moments(&self.moments, p_count + q_count, self.scratch.memory)

    def add(self, const double[::1, :] terms, const double[::1] y, const double[::1] weights):
        """Takes the columns of p and then of q. False if they, or g⁻¹(y), are not finite."""
        cdef int status
        match("each row", terms.shape[1], self.moments.width - 1, "columns")
        match("y", y.shape[0], terms.shape[0], "rows")
        cdef const double *w = weights_of(weights, terms.shape[0])
        with nogil:
            status = rational.add_rational_rows(
                &self.moments, &terms[0, 0], self.p_count, &terms[0, self.p_count], &y[0], w,
                terms.shape[0], self.g,
            )
        return status == kernels.OK

    def solve(self):
        """The weights of p and of q, and then the intercept."""
        result = np.empty(self.moments.width)
        cdef double[::1] coef = result
        rational.solve_rational(&self.moments, self.p_count, &coef[0], &coef[len(result) - 1])
        return result
