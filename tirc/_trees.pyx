"""The boundary between Python and the kernels for trees: reading tokens, and releasing the GIL."""

from numbers import Rational, Real

import numpy as np

from ._expr.functions import SPELLINGS
from ._kernels.functions import CODES
from ._kernels.trees import KINDS

cimport cython
from cpython.exc cimport PyErr_CheckSignals

from . cimport cython_kernels as kernels

cdef extern from "tirc.h":
    enum:
        TIRC_MAX_TOKENS

cdef enum:
    VALUES_BETWEEN_PAUSES = 1 << 24

OPERATORS = {name: code for name, code in CODES.items() if code <= kernels.STEP} | KINDS
OPERATORS |= {spelling: OPERATORS[name] for spelling, name in SPELLINGS.items()}


@cython.final
cdef class Trees:
    """Checked trees, with the rows that they are about. Threads may fit different ones at once."""

    cdef const double[::1, :] X
    cdef Py_ssize_t[::1] starts
    cdef kernels.Token *tokens
    cdef object memory
    cdef Py_ssize_t longest
    cdef readonly Py_ssize_t count

    def __cinit__(self, const double[::1, :] X not None, list trees not None, dict kinds not None):
        """`trees` are tuples. `kinds` maps operators to their codes, and gains the columns."""
        cdef Py_ssize_t j, length
        self.X, self.count, self.starts = X, len(trees), np.zeros(len(trees) + 1, np.intp)
        for j in range(self.count):
            length = len(<tuple?>trees[j])
            if length > TIRC_MAX_TOKENS:
                raise ValueError(
                    f"tree {j} has {length:,} tokens; the limit is {<int>TIRC_MAX_TOKENS:,}"
                )
            self.starts[j + 1], self.longest = self.starts[j] + length, max(self.longest, length)
        cdef double[::1] memory = np.empty(2 * self.starts[self.count] + 1)
        self.memory, self.tokens = memory, <kernels.Token *>&memory[0]
        for j in range(self.count):
            self.read(j, trees[j], kinds)

    cdef int read(self, Py_ssize_t j, tuple tree, dict kinds) except -1:
        cdef kernels.Token *tokens = self.tokens + self.starts[j]
        cdef Py_ssize_t i, length = self.starts[j + 1] - self.starts[j]
        cdef int kind
        for i in range(length):
            token = tree[i]
            if isinstance(token, str):
                known = kinds.get(token)
                kind = self.learn_column(j, i, token, kinds) if known is None else known
                tokens[i] = kernels.Token(kind if kind >= 0 else kernels.COLUMN, ~kind, 0)
            elif isinstance(token, float):
                tokens[i] = kernels.Token(kernels.CONSTANT, 0, token)
            elif isinstance(token, Real) and not isinstance(token, bool) and not (
                isinstance(token, Rational) and abs(token) >= 2.0**1023
            ):
                tokens[i] = kernels.Token(kernels.CONSTANT, 0, float(token))
            else:
                raise TypeError(f"tree {j}, token {i}: {token!r:.60} is neither text nor a float")
        i = kernels.tree_fault(tokens, length, self.X.shape[1])
        if 0 <= i < length:
            raise ValueError(f"tree {j}, token {i}: {tree[i]!r} has too few operands before it")
        if i == length:
            raise ValueError(
                f"tree {j}, token {i - 1}: after {tree[i - 1]!r}, more than one value is left"
                if length else f"tree {j} has no token"
            )
        return 0

    cdef int learn_column(self, Py_ssize_t j, Py_ssize_t i, token, dict kinds) except 0:
        """A column's kind is the complement of its number."""
        digits = token[1:]
        if not (token[:1] == "x" and digits.isascii() and digits.isdigit() and len(digits) < 10):
            names = ", ".join([name for name, kind in kinds.items() if kind >= 0])
            raise ValueError(
                f"tree {j}, token {i}: {token!r:.60} is no column such as 'x0', and none of {names}"
            )
        if int(digits) >= self.X.shape[1]:
            raise ValueError(
                f"tree {j}, token {i}: {token!r} is beyond X's {self.X.shape[1]} columns"
            )
        kinds[token] = ~int(digits)
        return ~int(digits)

    cdef Py_ssize_t batch(self, Py_ssize_t passes) noexcept:
        """How many trees take a fraction of a second."""
        return 1 + VALUES_BETWEEN_PAUSES // (1 + self.X.shape[0] * self.longest * passes)

    def evaluate(self):
        cdef Py_ssize_t j = 0, n, rows = self.X.shape[0]
        result = np.empty((rows, self.count), order="F")
        cdef double[::1, :] out = result
        cdef unsigned char[::1] scratch = np.empty(kernels.trees_scratch(self.longest), np.uint8)
        while j < self.count and rows:
            n = min(self.count - j, self.batch(1))
            with nogil:
                kernels.evaluate_trees(
                    &self.X[0, 0], rows, self.X.shape[1], self.tokens, &self.starts[j], n,
                    &out[0, j], &scratch[0],
                )
            j += n
            PyErr_CheckSignals()
        return result

    def fit(
        self, const double[::1] y not None, const double[::1] root_weights, int steps, bint scale,
        Py_ssize_t start, Py_ssize_t end,
    ):
        """A row of slope, intercept and sum of squares for each tree from `start` to `end`."""
        cdef Py_ssize_t j = start, n, rows = self.X.shape[0]
        cdef int status
        if len(y) != rows or (root_weights is not None and len(root_weights) != rows):
            raise ValueError(f"X has {rows} rows, but y or sample_weight has another length")
        if not 0 <= start <= end <= self.count:
            raise ValueError("there are no such trees")
        cdef const double *weights = NULL if root_weights is None else &root_weights[0]
        result = np.empty((end - start, 3))
        cdef double[:, ::1] fits = result
        cdef unsigned char[::1] scratch = np.empty(kernels.trees_scratch(self.longest), np.uint8)
        while j < end:
            n = min(end - j, self.batch(1 + <Py_ssize_t>steps))
            with nogil:
                status = kernels.fit_trees(
                    &self.X[0, 0], rows, self.X.shape[1], &y[0], weights, self.tokens,
                    &self.starts[j], n, steps, scale, &fits[j - start, 0], &scratch[0],
                )
            if status != kernels.OK:
                raise ValueError("y must be finite, and must have rows")
            j += n
            PyErr_CheckSignals()
        return result

    def constants(self):
        """An array for each tree."""
        cdef Py_ssize_t i, j, first, count = 0
        result, found = np.empty(self.starts[self.count]), []
        cdef double[::1] values = result
        for j in range(self.count):
            first = count
            for i in range(self.starts[j], self.starts[j + 1]):
                if self.tokens[i].kind == kernels.CONSTANT:
                    values[count] = self.tokens[i].value
                    count += 1
            found.append(result[first:count])
        return found
