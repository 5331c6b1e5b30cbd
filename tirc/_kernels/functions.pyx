"""The table of the elementary functions, with a vectorised loop for the common ones."""

import os

from libc cimport math
from libc.math cimport INFINITY, M_PI, M_PI_2
from libc.string cimport memcpy

from . cimport codes, intervals, vecmath
from .codes cimport FUNCTION_COUNT

cdef extern from "elementary.h" nogil:
    ctypedef void (*Loop "tirc_loop")(
        const double *x, const double *y, Py_ssize_t n, double *out
    ) noexcept nogil
    int tirc_lanes_up_to(int most)
    const Loop *tirc_loops(int lanes)

cdef enum:
    VECTOR = 8  # values, of which a loop takes a multiple
    CHUNK = 256

ctypedef double (*Scalar)(double) noexcept nogil

cdef enum Course:  # of a curve on the function's domain
    MONOTONE
    EVEN  # monotone on each side of zero
    PERIODIC

cdef struct Entry:
    Scalar value
    Scalar slope
    Course course
    Course slope_course
    Interval domain
    int inverse  # only of those that may be g
    Loop loop  # or NULL

cdef Entry table[<int>FUNCTION_COUNT]  # written once, on import
cdef Loop power_loop


cdef int allowed_lanes() except -1:
    widths = {"scalar": 1, "avx2": 4, "avx512": 8}
    name = os.environ.get("TIRC_SIMD") or "avx512"
    if name not in widths:
        raise ValueError(f"TIRC_SIMD is {name!r}; allowed: {', '.join(widths)}")
    return tirc_lanes_up_to(widths[name])


cdef double identity(double x) noexcept nogil:
    return x

cdef double one(double x) noexcept nogil:
    return 1

cdef double tanh_slope(double x) noexcept nogil:
    return 1 / math.cosh(x) ** 2

cdef double cos_slope(double x) noexcept nogil:
    return -math.sin(x)

cdef double log_slope(double x) noexcept nogil:
    return 1 / x

cdef double sqrt_slope(double x) noexcept nogil:
    return 0.5 / math.sqrt(x)

cdef double atan_slope(double x) noexcept nogil:
    return 1 / (1 + x * x)

cdef double tan_slope(double x) noexcept nogil:
    return 1 / math.cos(x) ** 2

cdef double abs_slope(double x) noexcept nogil:
    return (x > 0) - (x < 0)

cdef double log10_slope(double x) noexcept nogil:
    return math.M_LOG10E / x

cdef double asin_slope(double x) noexcept nogil:
    return 1 / math.sqrt(1 - x * x)

cdef double acos_slope(double x) noexcept nogil:
    return -asin_slope(x)

cdef double asinh_slope(double x) noexcept nogil:
    return 1 / math.hypot(x, 1)

cdef double acosh_slope(double x) noexcept nogil:
    return 1 / math.sqrt(x * x - 1)

cdef double atanh_slope(double x) noexcept nogil:
    return 1 / (1 - x * x)

cdef double erf_slope(double x) noexcept nogil:
    return math.M_2_SQRTPI * math.exp(-x * x)

cdef double step(double x) noexcept nogil:
    return 1 if x >= 0 else 0 if x < 0 else x

cdef double step_slope(double x) noexcept nogil:
    return INFINITY if x == 0 else 0

cdef double protected_log(double x) noexcept nogil:
    return math.log(math.fabs(x)) if x else 0


cdef void define(
    int code, str name, Scalar value, Course course, Scalar slope, Course slope_course,
    double low=-INFINITY, double high=INFINITY, int inverse=codes.ID,
):
    cdef Loop loop = NULL
    if name in LOOPS:
        loop = tirc_loops(<int>LANES)[LOOPS.index(name)]
    table[code] = Entry(value, slope, course, slope_course, Interval(low, high), inverse, loop)
    CODES[name] = code


CODES = {}
LOOPS = ("exp", "log", "sin", "cos", "tan", "tanh", "atan", "pow")  # as `elementary.h` lists them
LANES = allowed_lanes()  # 1 is the platform's plain instruction set
power_loop = tirc_loops(<int>LANES)[LOOPS.index("pow")]
define(codes.ID, "id", identity, MONOTONE, one, MONOTONE)
define(codes.TANH, "tanh", math.tanh, MONOTONE, tanh_slope, EVEN, -INFINITY, INFINITY, codes.ATANH)
define(codes.SIN, "sin", math.sin, PERIODIC, math.cos, PERIODIC)
define(codes.COS, "cos", math.cos, PERIODIC, cos_slope, PERIODIC)
define(codes.LOG, "log", math.log, MONOTONE, log_slope, MONOTONE, 0, INFINITY, codes.EXP)
define(codes.EXP, "exp", math.exp, MONOTONE, math.exp, MONOTONE, -INFINITY, INFINITY, codes.LOG)
define(codes.SQRT, "sqrt", math.sqrt, MONOTONE, sqrt_slope, MONOTONE, 0)
define(codes.ATAN, "atan", math.atan, MONOTONE, atan_slope, EVEN, -INFINITY, INFINITY, codes.TAN)
define(codes.TAN, "tan", math.tan, MONOTONE, tan_slope, EVEN, -INFINITY, INFINITY, codes.ATAN)
define(codes.ABS, "abs", math.fabs, EVEN, abs_slope, MONOTONE)
define(codes.LOG10, "log10", math.log10, MONOTONE, log10_slope, MONOTONE, 0)
define(codes.ASIN, "asin", math.asin, MONOTONE, asin_slope, EVEN, -1, 1)
define(codes.ACOS, "acos", math.acos, MONOTONE, acos_slope, EVEN, -1, 1)
define(codes.SINH, "sinh", math.sinh, MONOTONE, math.cosh, EVEN)
define(codes.COSH, "cosh", math.cosh, EVEN, math.sinh, MONOTONE)
define(codes.ASINH, "asinh", math.asinh, MONOTONE, asinh_slope, EVEN)
define(codes.ACOSH, "acosh", math.acosh, MONOTONE, acosh_slope, MONOTONE, 1)
define(codes.ATANH, "atanh", math.atanh, MONOTONE, atanh_slope, EVEN, -1, 1)
define(codes.ERF, "erf", math.erf, MONOTONE, erf_slope, EVEN)
define(codes.STEP, "step", step, MONOTONE, step_slope, EVEN)
define(codes.MIN, "min", identity, MONOTONE, one, MONOTONE)
define(codes.MAX, "max", identity, MONOTONE, one, MONOTONE)
# Only other people's trees have it, and they are never bounded.
define(codes.PROTECTED_LOG, "plog", protected_log, EVEN, log_slope, MONOTONE, 0, 0)


cdef inline void run(
    Loop loop, const double *x, const double *y, Py_ssize_t n, double *out
) noexcept nogil:
    cdef double tails[3 * <int>VECTOR]
    cdef Py_ssize_t i, whole = n - n % <int>VECTOR
    loop(x, y, whole, out)
    if whole < n:
        for i in range(<int>VECTOR):
            tails[i], tails[VECTOR + i] = x[min(whole + i, n - 1)], y[min(whole + i, n - 1)]
        loop(tails, &tails[<int>VECTOR], VECTOR, &tails[2 * <int>VECTOR])
        for i in range(n - whole):
            out[whole + i] = tails[2 * <int>VECTOR + i]


cdef void map_to(int function, const double *x, Py_ssize_t n, double *out) noexcept nogil:
    if table[function].loop != NULL:
        run(table[function].loop, x, x, n, out)
    else:
        memcpy(out, x, n * sizeof(double))
        apply(function, out, n)


cdef void apply(int function, double *x, Py_ssize_t n) noexcept nogil:
    cdef double chunk[<int>CHUNK]
    cdef Py_ssize_t i
    if function == codes.ID:
        return
    if function == codes.SQRT:
        vecmath.square_root(x, n)
    elif function == codes.ABS:
        for i in range(n):
            x[i] = math.fabs(x[i])
    elif function == codes.PROTECTED_LOG:
        for i in range(n):
            x[i] = math.fabs(x[i]) if x[i] else 1
        apply(codes.LOG, x, n)
    elif table[function].loop == NULL:
        for i in range(n):
            x[i] = table[function].value(x[i])
    else:
        while n > 0:
            i = min(n, <Py_ssize_t>CHUNK)
            memcpy(chunk, x, i * sizeof(double))
            run(table[function].loop, chunk, chunk, i, x)
            x, n = x + i, n - i


cdef void raise_to(const double *x, const double *y, Py_ssize_t n, double *out) noexcept nogil:
    run(power_loop, x, y, n, out)


cdef bint apply_inverse(int g, double *x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if g == codes.SQRT:
        for i in range(n):
            x[i] = x[i] * x[i] if x[i] >= 0 else math.NAN
    elif g == codes.ATAN:
        for i in range(n):
            x[i] = x[i] if math.fabs(x[i]) < M_PI_2 else math.NAN
    apply(table[g].inverse, x, n)
    if g == codes.LOG:
        vecmath.zeros_to_nan(x, n)
    return math.isfinite(vecmath.largest_magnitude(x, n))


cdef void slope(
    int function, const double *x, const double *value, Py_ssize_t n, double *out
) noexcept nogil:
    """The functions that searches use most have a way that needs no scalar call."""
    cdef Py_ssize_t i
    if function == codes.EXP:
        memcpy(out, value, n * sizeof(double))
    elif function == codes.SIN or function == codes.COS:
        map_to(codes.COS if function == codes.SIN else codes.SIN, x, n, out)
        vecmath.shift_and_scale(out, 0, NULL, -1, n if function == codes.COS else 0, out)
    elif function == codes.ATAN:
        for i in range(n):
            out[i] = atan_slope(x[i])
    elif function == codes.ABS:
        for i in range(n):
            out[i] = abs_slope(x[i])
    elif function == codes.TANH:
        for i in range(n):
            out[i] = 1 - value[i] * value[i]
    elif function == codes.LOG or function == codes.PROTECTED_LOG:
        vecmath.divide(NULL, x, n, out)
    elif function == codes.SQRT:
        vecmath.divide(NULL, value, n, out)
        vecmath.shift_and_scale(out, 0, NULL, 0.5, n, out)
    else:
        for i in range(n):
            out[i] = table[function].slope(x[i])


cdef inline bint reaches(Interval x, double phase) noexcept nogil:
    """Whether x holds phase + 2πk for some whole k."""
    return math.ceil((x.low - phase) / (2 * M_PI)) <= (x.high - phase) / (2 * M_PI)


cdef inline bint may_hold_a_pole(Interval x) noexcept nogil:
    """No double is a pole of tan, so two boxes that meet next to one must both be refused."""
    cdef double margin = 1e-12 * (1 + math.fabs(x.low))
    x = Interval(x.low - margin, x.high + margin)
    return not intervals.is_finite(x) or reaches(x, M_PI_2) or reaches(x, -M_PI_2)


cdef Interval curve_bounds(int function, Scalar curve, Course course, Interval x) noexcept nogil:
    cdef double a, b, crest
    if function == codes.TAN and may_hold_a_pole(x):
        return intervals.undefined()
    if not (table[function].domain.low <= x.low and x.high <= table[function].domain.high):
        return intervals.undefined()
    if course == PERIODIC and not x.high - x.low < 2 * M_PI:
        return Interval(-1, 1) if intervals.is_finite(x) else intervals.undefined()
    a = curve(x.low)
    b = a if x.high == x.low else curve(x.high)
    a, b = min(a, b), max(a, b)
    if function == codes.TAN and course == EVEN:  # about the middle of its branch
        x = intervals.add(x, intervals.point(-M_PI * math.rint(x.low / M_PI)))
    if course == EVEN and x.low < 0 < x.high:
        return Interval(min(a, curve(0)), max(b, curve(0)))
    if course == PERIODIC:
        crest = 0 if curve == math.cos else M_PI_2 if curve == math.sin else -M_PI_2
        return Interval(-1 if reaches(x, crest + M_PI) else a, 1 if reaches(x, crest) else b)
    return Interval(a, b)


cdef Interval function_bounds(int function, Interval x) noexcept nogil:
    return curve_bounds(function, table[function].value, table[function].course, x)


cdef Interval slope_bounds(int function, Interval x) noexcept nogil:
    if function == codes.STEP and step(x.low) < step(x.high):  # a jump is a rise without bound
        return Interval(0, math.INFINITY)
    if x.low == 0 or x.high == 0:  # at −0.0, the slope of sqrt or log would have the wrong sign
        x = Interval(x.low if x.low else 0.0, x.high if x.high else 0.0)
    return curve_bounds(function, table[function].slope, table[function].slope_course, x)
