"""Finds a mixture's quantile by Newton's method, within a bracket that only shrinks."""

from libc.math cimport INFINITY, NAN, asinh, fabs, isfinite, isinf, sinh

cdef enum:
    MOST_STEPS = 80

cdef double PRECISION = 1e-10  # of the chance


cdef inline double chance_at(
    const Distribution *distribution, double z, double *density
) noexcept nogil:
    """By a cubic between two entries of the table."""
    cdef double shrink = 1 / (1 + min(fabs(z), 1e150)), half = distribution.count / 2.0
    cdef double place = (1 + min(max(z, -1e150), 1e150) * shrink) * half
    cdef int i = min(<int>place, distribution.count - 1)
    cdef double t = place - i, first = distribution.slopes[i], last = distribution.slopes[i + 1]
    cdef double rise = distribution.chances[i + 1] - distribution.chances[i]
    density[0] = (first + t * (last - first)) * half * shrink * shrink
    return distribution.chances[i] + t * (
        first + t * (3 * rise - 2 * first - last + t * (first + last - 2 * rise))
    )


cdef double mixture_quantile(
    const Distribution *distribution, Components own, double chance, double quantile
) noexcept nogil:
    cdef double end, excess, slope, density, unit, low = INFINITY, high = -INFINITY, at = 0
    cdef Py_ssize_t i, j, _
    for j in range(own.count):
        i = j * own.stride
        if own.weights[i] > 0:
            end = own.means[i] + quantile * own.errors[i]
            low, high, at = min(low, end), max(high, end), at + own.weights[i] * end
    if at != at or low > high:
        return NAN
    if not (low < high and isfinite(high - low)):
        return low if isinf(low) else high
    for _ in range(MOST_STEPS):
        excess, slope = -chance, 0
        for j in range(own.count):
            i = j * own.stride
            if own.weights[i] > 0:
                unit = 1 / own.errors[i]
                end = chance_at(distribution, (at - own.means[i]) * unit, &density)
                excess += own.weights[i] * end
                slope += own.weights[i] * density * unit
        if fabs(excess) < PRECISION or high - low <= 1e-15 * fabs(at):
            break
        low, high = (low, at) if excess > 0 else (at, high)
        at -= excess / slope
        if not low < at < high:  # on the inverse hyperbolic sine, since a wild one may be far off
            unit = max(min(fabs(low), fabs(high)), 1e-12 * (high - low))
            at = sinh((asinh(low / unit) + asinh(high / unit)) / 2) * unit
        elif fabs(excess) < 1e-6:  # the step has left about its square
            break
    return at
