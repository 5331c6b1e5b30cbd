# Quantiles of a weighted mixture of one distribution, shifted and scaled.

cdef struct Distribution:
    # Its values at `count` + 1 even steps of z/(1 + |z|) from −1 to 1, and their slopes by step.
    const double *chances
    const double *slopes
    int count

cdef struct Components:
    const double *means
    const double *errors  # positive
    const double *weights  # which sum to 1; a component of weight 0 is not read
    Py_ssize_t count
    Py_ssize_t stride

# The value below which it has this `chance`. That of the distribution itself is `quantile`.
cdef double mixture_quantile(
    const Distribution *distribution, Components components, double chance, double quantile
) noexcept nogil
