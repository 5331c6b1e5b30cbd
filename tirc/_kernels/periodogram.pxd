# The strongest wave in a signal that is sampled at any places.

cdef struct Wave:  # sin(frequency·x + phase)
    double frequency
    double phase

# Tries the frequencies step, 2·step, … count·step. `scratch` holds 4n values.
cdef Wave strongest_wave(
    const double *x, const double *signal, Py_ssize_t n, double step, int count, double *scratch
) noexcept nogil
