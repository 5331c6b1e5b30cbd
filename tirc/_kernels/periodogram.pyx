"""Goes from one frequency to the next by a rotation, so it needs one sine and cosine a row."""

from libc.math cimport atan2
from libc.string cimport memcpy

from . cimport functions, vecmath
from .blas cimport dot
from .codes cimport COS, SIN


cdef Wave strongest_wave(
    const double *x, const double *signal, Py_ssize_t n, double step, int count, double *scratch
) noexcept nogil:
    cdef double *turn = scratch  # cosines, and then sines
    cdef double *now = scratch + 2 * n
    cdef double cosine, sine, strongest = 0
    cdef Wave wave = Wave(step, 0)
    cdef int k
    vecmath.shift_and_scale(x, 0, NULL, step, n, turn)
    memcpy(turn + n, turn, n * sizeof(double))
    functions.apply(COS, turn, n)
    functions.apply(SIN, turn + n, n)
    memcpy(now, turn, 2 * n * sizeof(double))
    for k in range(1, count + 1):
        cosine, sine = dot(now, signal, n), dot(now + n, signal, n)
        if cosine * cosine + sine * sine > strongest:
            strongest, wave = cosine * cosine + sine * sine, Wave(k * step, atan2(cosine, sine))
        vecmath.rotate(turn, turn + n, n, now, now + n)
    return wave
