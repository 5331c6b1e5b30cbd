"""The boundary between Python and the kernels that evaluate, bound and fit any formula."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, isfinite, sqrt
from libc.string cimport memcpy

from ._kernels cimport blas, codes, enclosure, fitter, mixture, program, vecmath
from ._kernels.intervals cimport Interval
from ._kernels.triangle cimport Triangle, column_squares

cdef extern from "Python.h":
    int check_signals "PyErr_CheckSignals" () noexcept  # leaves any exception set

OPERATIONS = {
    "column": codes.COLUMN, "constant": codes.CONSTANT, "number": codes.NUMBER,
    "add": codes.ADD, "subtract": codes.SUBTRACT, "multiply": codes.MULTIPLY,
    "divide": codes.DIVIDE, "power": codes.POWER, "negate": codes.NEGATE,
    "whole power": codes.WHOLE_POWER, "call": codes.CALL, "lookup": codes.LOOKUP,
    "min": codes.MINIMUM, "max": codes.MAXIMUM,
}

cdef enum:
    MOST_BLOCK_ROWS = 512
    BLOCK_VALUES = 1 << 20  # of all steps together


cdef void *address(unsigned char[::1] memory):
    return &memory[0]


cdef bint has_signal() noexcept nogil:
    with gil:
        return check_signals() != 0


cdef int raise_pending() except -1:
    return -1


cdef allocate(size_t size):
    return np.empty(size + 1, np.uint8)


def orthonormalise(double[:, ::1] rows not None, Py_ssize_t count):
    """Makes the first `count` rows orthonormal, and takes their span out of the others.

    A row of unit size that depends on those before it becomes zero. Unlike LAPACK's QR, it
    rounds alike on any number of threads.
    """
    cdef Py_ssize_t i, j, n = rows.shape[1]
    cdef double length
    with nogil:
        for j in range(min(count, rows.shape[0])):
            length = sqrt(blas.dot(&rows[j, 0], &rows[j, 0], n))
            length = length if length > 1e-12 else INFINITY
            vecmath.shift_and_scale(&rows[j, 0], 0, NULL, 1 / length, n, &rows[j, 0])
            for i in range(j + 1, rows.shape[0]):
                length = blas.dot(&rows[j, 0], &rows[i, 0], n)
                vecmath.shift_and_scale(&rows[i, 0], length, &rows[j, 0], 1, n, &rows[i, 0])


@cython.final
cdef class Constraints:
    """What a formula must obey on `domain`, which has a row of two ends for each column."""

    cdef enclosure.Constraints plain
    cdef const double[:, ::1] domain
    cdef const signed char[::1] slopes

    def __cinit__(self, domain, y_range=(-INFINITY, INFINITY), slopes=None):
        self.domain, self.slopes = domain, slopes
        if self.domain.shape[1] != 2 or (slopes is not None and len(slopes) != len(domain)):
            raise ValueError("the domain needs two ends, and the slopes a sign, for each column")
        self.plain.domain = <const Interval *>&self.domain[0, 0]
        self.plain.y_range.low, self.plain.y_range.high = y_range
        if slopes is not None:
            self.plain.slopes = &self.slopes[0]


@cython.final
cdef class Program:
    """From steps (operation, a, b, number), as `_kernels/program.pxd` describes them."""

    cdef program.Program plain
    cdef object memory
    cdef Py_ssize_t columns

    def __cinit__(self, list steps not None, int constants):
        cdef int operation, a, b
        cdef set unused = set()
        cdef double number
        self.memory = allocate(len(steps) * sizeof(program.Step))
        self.plain = program.Program(<program.Step *>address(self.memory), 0, constants)
        for operation, a, b, number in steps:
            if not self.is_sound(operation, a, b):
                raise ValueError(f"step {self.plain.count} is out of range")
            taken = (operation > codes.NUMBER) + (codes.ADD <= operation <= codes.POWER)
            for operand in range(a, a + b + 1) if operation == codes.LOOKUP else (a, b)[:taken]:
                if operand not in unused:
                    raise ValueError("the steps do not form one tree")
                unused.remove(operand)
            unused.add(self.plain.count)
            self.columns = max(self.columns, a + 1 if operation == codes.COLUMN else 0)
            program.add_step(&self.plain, operation, a, b, number)
        if len(unused) != 1 or constants < 0:
            raise ValueError("the steps do not form one tree")

    cdef bint is_sound(self, int operation, int a, int b) noexcept:
        if operation <= codes.NUMBER:
            return (
                min(operation, a) >= 0 and (operation != codes.CONSTANT or a < self.plain.constants)
            )
        if not 0 <= a < self.plain.count:
            return False
        if operation <= codes.POWER:
            return 0 <= b < self.plain.count
        if operation == codes.LOOKUP:
            return (
                self.plain.steps[a].operation == codes.COLUMN and 0 < b == self.plain.count - a - 1
                and all([
                    codes.CONSTANT <= self.plain.steps[i].operation <= codes.NUMBER
                    for i in range(a + 1, self.plain.count)
                ])
            )
        if operation == codes.CALL:
            return 0 <= b < codes.FUNCTION_COUNT
        return operation == codes.NEGATE or (operation == codes.WHOLE_POWER and b > 0)

    cdef int check(self, Py_ssize_t columns, Py_ssize_t constants) except -1:
        if columns < self.columns or constants != self.plain.constants:
            raise ValueError("the formula has other columns or constants than were given")
        return 0

    cdef program.Rows rows_of(self, const double[:, :] X) noexcept:
        cdef Py_ssize_t size = sizeof(double)
        return program.Rows(&X[0, 0], X.shape[0], X.strides[0] // size, X.strides[1] // size)

    cdef Py_ssize_t block_for(self, Py_ssize_t rows) noexcept:
        return (min(rows, MOST_BLOCK_ROWS, BLOCK_VALUES // self.plain.count) + 8) // 8 * 8

    def evaluate(
        self, const double[:, :] X not None, const double[::1] constants not None,
        double[:, ::1] gradient=None,
    ):
        """The values. `gradient` receives a row of derivatives for each constant."""
        cdef Py_ssize_t j, n, start = 0, rows = X.shape[0], block = self.block_for(rows)
        cdef program.Evaluator evaluator
        self.check(X.shape[1], constants.shape[0])
        if (
            gradient is not None
            and (gradient.shape[0], gradient.shape[1]) != (len(constants), rows)
        ):
            raise ValueError("the gradient needs a row for each constant")
        memory = allocate(program.evaluator_bytes(self.plain.count, self.plain.constants, block))
        result = np.empty(rows)
        cdef double[::1] values = result, ones = np.empty(block)
        program.start_evaluator(&evaluator, &self.plain, self.rows_of(X), block, address(memory))
        with nogil:
            vecmath.fill(1, block, &ones[0])
            while start < rows:
                n = min(rows - start, block)
                memcpy(&values[start], program.evaluate(&evaluator, &constants[0], start, n), 8 * n)
                if gradient is not None:
                    program.differentiate(&evaluator, &ones[0], n)
                    program.spread_lookups(&evaluator, n)
                    for j in range(self.plain.constants):
                        memcpy(&gradient[j, start], evaluator.gradient[j], 8 * n)
                start += n
        return result

    def obeys(
        self, const double[::1] constants not None, Constraints constraints not None, int boxes
    ):
        """Whether that was proved within so many boxes."""
        self.check(constraints.domain.shape[0], constants.shape[0])
        memory = allocate(enclosure.enclosure_bytes(self.plain.count))
        cdef void *scratch = address(memory)
        cdef Interval bounds
        with nogil:
            bounds = enclosure.enclose(
                &self.plain, &constants[0], &constraints.plain, boxes, scratch
            )
        return isfinite(bounds.low) != 0


@cython.final
cdef class Fitter:
    """Fits one program to one table. Errors are sums of squares in `unit`s."""

    cdef fitter.Fitter plain
    cdef Program program
    cdef Py_ssize_t columns
    cdef list kept

    def __cinit__(
        self, Program formula not None, bytes is_linear not None, const double[:, :] X not None,
        const double[::1] y not None, const double[::1] root_weights, double unit, double rounding,
        const double[:, ::1] bounds=None,
    ):
        cdef Py_ssize_t block = formula.block_for(X.shape[0])
        formula.check(X.shape[1], len(is_linear))
        if len(y) != len(X) or (root_weights is not None and len(root_weights) != len(X)):
            raise ValueError("X, y and the weights differ in length")
        memory = allocate(fitter.fitter_bytes(formula.plain.count, len(is_linear), block))
        self.program, self.kept = formula, [X, y, root_weights, memory, bounds]
        cdef fitter.Target target = fitter.Target(&y[0], NULL, unit, rounding)
        if root_weights is not None:
            target.root_weights = &root_weights[0]
        fitter.start_fitter(
            &self.plain, &formula.plain, is_linear, formula.rows_of(X), target, block,
            address(memory),
        )
        self.plain.error, self.plain.is_wary, self.plain.is_interrupted = INFINITY, True, has_signal
        if bounds is not None and len(is_linear):
            if (bounds.shape[0], bounds.shape[1]) != (len(is_linear), 2):
                raise ValueError("the bounds need two ends for each constant")
            self.plain.bounds = &bounds[0, 0]

    def refine(
        self, double[:, ::1] starts not None, int steps, double tolerance,
        Constraints constraints=None, bint project=True,
    ):
        """Improves each row of constants in place, and returns their errors."""
        cdef Py_ssize_t i, _
        self.program.check(
            self.program.columns if constraints is None else len(constraints.domain),
            starts.shape[1]
        )
        self.plain.constraints, self.plain.was_interrupted = NULL, False
        if constraints is not None:
            self.plain.constraints = &constraints.plain
        result = np.empty(starts.shape[0])
        cdef double[::1] errors = result
        with nogil:
            for i in range(starts.shape[0]):
                fitter.begin_fit(&self.plain, &starts[i, 0], project)
                for _ in range(steps):
                    if not fitter.improve(&self.plain, tolerance):
                        break
                errors[i] = self.plain.error
                if errors[i] < INFINITY:
                    memcpy(&starts[i, 0], self.plain.constants, 8 * starts.shape[1])
        if self.plain.was_interrupted:
            raise_pending()
        return result

    @property
    def remaining_gain(self):
        """The share of the latest fit's error that a further step promises to remove."""
        if not self.plain.target.rounding < self.plain.error < INFINITY:
            return 0.0
        return 1 - fitter.promised_error(&self.plain) / self.plain.error

    @property
    def independence(self):
        """The least distance of a constant's unit column of the Jacobian from those before it."""
        cdef const Triangle *best = &self.plain.best
        cdef double whole, least = self.plain.error < INFINITY
        cdef int j
        for j in range(best.width - 1 if least else 0):
            whole = column_squares(best, j, 0, j + 1) + 1e-300
            least = min(least, column_squares(best, j, j, j + 1) / whole)
        return sqrt(least)

    def projected_residuals(self):
        """The vector z with Rᵀz = Jᵀr, for the `jacobian_root` R and the weighted residuals r."""
        cdef const Triangle *best = &self.plain.best
        cdef int i, last = best.width - 1
        return np.array([best.R[i * best.width + last] * best.unit[last] for i in range(last)])

    def jacobian_root(self):
        """A square matrix R with RᵀR = JᵀJ, for the weighted Jacobian J of the latest fit."""
        cdef int i, j, count = self.program.plain.constants
        result = np.zeros((count, count))
        cdef double[:, ::1] root = result
        for i in range(count if self.plain.error < INFINITY else 0):
            for j in range(i, count):
                root[i, self.plain.order[j]] = (
                    self.plain.best.R[i * (count + 1) + j] * self.plain.best.unit[j]
                )
        return result


def refine_groups(
    Program formula not None, const unsigned char[:, ::1] is_linear not None,
    const double[:, :] X not None, const double[::1] y not None, const double[::1] root_weights,
    const Py_ssize_t[::1] edges not None, const double[::1] units not None,
    const double[::1] roundings not None, const double[:, :, ::1] bounds not None,
    double[:, ::1] starts not None, int steps, double tolerance, double[:, :, ::1] roots=None,
):
    """Refines each group's constants in place, as a `Fitter` would, and returns their errors.

    Group i has the rows from edge i to the next, and its own unit. `roots` receives for each the
    triangle R of its weighted Jacobian, with the projected residuals as a last column.
    """
    cdef Py_ssize_t i, j, k, _, work = 0, groups = len(starts), count = starts.shape[1]
    formula.check(X.shape[1], count)
    if not (
        len(X) == len(y) == len(y if root_weights is None else root_weights)
        and groups == len(edges) - 1 == len(units) == len(roundings)
        and np.shape(is_linear) == (groups, count) and np.shape(bounds) == (groups, count, 2)
        and count and edges[0] == 0 and edges[groups] == len(y) and (np.diff(edges) >= 0).all()
        and (roots is None or np.shape(roots) == (groups, count, count + 1))
    ):
        raise ValueError("the groups' arrays do not match")
    cdef Py_ssize_t block = formula.block_for(np.diff(edges).max())
    memory = allocate(fitter.fitter_bytes(formula.plain.count, count, block))
    cdef void *place = address(memory)
    cdef program.Rows rows = formula.rows_of(X)
    cdef fitter.Target target = fitter.Target(NULL, NULL, 1, 0)
    cdef fitter.Fitter own
    result = np.zeros(groups)
    cdef double[::1] errors = result
    own.was_interrupted = False
    with nogil:
        for i in range(groups):
            if edges[i] == edges[i + 1]:
                continue
            rows.X, rows.count = &X[edges[i], 0], edges[i + 1] - edges[i]
            target.y, target.unit, target.rounding = &y[edges[i]], units[i], roundings[i]
            if root_weights is not None:
                target.root_weights = &root_weights[edges[i]]
            fitter.start_fitter(
                &own, &formula.plain, <const char *>&is_linear[i, 0], rows, target, block, place
            )
            own.is_wary, own.is_interrupted, own.work = True, has_signal, work
            own.bounds = &bounds[i, 0, 0]
            fitter.begin_fit(&own, &starts[i, 0], True)
            for _ in range(steps):
                if not fitter.improve(&own, tolerance):
                    break
            if own.was_interrupted:
                break
            errors[i], work = own.error, own.work
            if own.error == INFINITY:
                continue
            memcpy(&starts[i, 0], own.constants, 8 * count)
            for j in range(0 if roots is None else count):
                for k in range(j, count + 1):
                    roots[i, j, own.order[k] if k < count else k] = (
                        own.best.R[j * (count + 1) + k] * own.best.unit[k]
                    )
    if own.was_interrupted:
        raise_pending()
    return result


def mixture_quantiles(
    const double[:, :, ::1] components not None, const double[:, ::1] table not None,
    double chance, double quantile,
):
    """For the means, errors and weights, each with a row for each component; see `mixture.pxd`."""
    cdef Py_ssize_t i, count = components.shape[1], rows = components.shape[2]
    if components.shape[0] != 3 or table.shape[0] != 2 or table.shape[1] < 2 or not count:
        raise ValueError("a mixture needs means, errors and weights, and a table with its slopes")
    cdef mixture.Distribution distribution = mixture.Distribution(
        &table[0, 0], &table[1, 0], table.shape[1] - 1
    )
    result = np.empty(rows)
    cdef double[::1] out = result
    with nogil:
        for i in range(rows):
            out[i] = mixture.mixture_quantile(
                &distribution,
                mixture.Components(
                    &components[0, 0, i], &components[1, 0, i], &components[2, 0, i], count, rows
                ),
                chance,
                quantile,
            )
    return result
