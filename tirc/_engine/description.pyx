"""Adds up a genome's price, and prices what depends on the data: units, waves and risks."""

from libc.math cimport log, sqrt

from .._kernels.codes cimport ID, SQRT
from .._kernels.terms cimport Term
from .dimensions cimport is_power_of_y
from .prior cimport frame_nats, naming_nats

cdef double UNIT_NATS = 6
cdef double UNREPEATED_WAVE_NATS = 10  # for a sine that imitates a curve which never repeats

cdef double RISK = 3  # nats; the one scale of all the risks
cdef double TAME_REACH = 3
cdef double TAME_PEAK = 4  # standard deviations
cdef double WILDEST_REACH = 300
cdef double ROWS_PER_PERIOD = 20
cdef double CLOSE_FIT = 0.01  # of 1 − R²; the closer a fit, the likelier that it is the law


cdef double genome_nats(const Genome *genome, int features, char *seen) noexcept nogil:
    cdef double nats = 0
    cdef int i, j, used = 0, occurrences = 0, calls = 0
    cdef const Term *term
    if genome.count == 0:
        return 0
    for i in range(genome.count):
        term = &genome.genes[i].term
        nats += genome.genes[i].profile.price.nats
        occurrences += genome.genes[i].profile.price.occurrences
        calls += genome.genes[i].profile.price.calls
        for j in range(term.count):
            used += not seen[term.factors[j].variable]
            seen[term.factors[j].variable] = True
    for i in range(genome.count):
        term = &genome.genes[i].term
        for j in range(term.count):
            seen[term.factors[j].variable] = False
    nats += frame_nats(genome.g, genome.p_count, genome.count - genome.p_count, calls)
    return nats + naming_nats(features, used, occurrences)


cpdef double wave_nats(double periods) noexcept nogil:
    """Each further period is another frequency to choose from."""
    return log(periods) if periods > 1 else UNREPEATED_WAVE_NATS


cpdef double unit_nats(int carriers) noexcept nogil:
    return UNIT_NATS * carriers


cdef double weight_unit_nats(const Genome *genome, const Data *data) noexcept nogil:
    cdef int j, carriers = 0, power = 2 if genome.g == SQRT else genome.g == ID
    for j in range(genome.count if data.dimensions != NULL else 0):
        carriers += not is_power_of_y(
            data, &genome.genes[j].profile.dimension, power if j < genome.p_count else 0
        )
    return unit_nats(carriers)


cdef double usual_spread(double deviation, double extent) noexcept nogil:
    return max(deviation, extent / TAME_PEAK)


cdef double reach_risk(double reach) noexcept nogil:
    if reach <= TAME_REACH:
        return 0
    return RISK * log((reach if reach < WILDEST_REACH else WILDEST_REACH) / TAME_REACH) ** 2


cpdef double pole_risk(Py_ssize_t rows) noexcept nogil:
    """As much as a third more error, which only the law itself makes up for."""
    return 10 * RISK + rows / 7.0


cdef double leverage_risk(double leverage) noexcept nogil:
    return -RISK * log(max(1 - leverage, 1e-4))


cdef double wave_risk(double periods, Py_ssize_t rows) noexcept nogil:
    return 5 * RISK if periods > max(2.0, rows / ROWS_PER_PERIOD) else 0


cdef double genome_risk(
    const Genome *genome, const double *weights, double straying, double error
) noexcept nogil:
    cdef double weight_product = 1
    cdef int j
    for j in range(genome.count):
        weight_product *= 1 + weights[j] * weights[j]
    cdef double nonlinear = (genome.g != ID) + (genome.count - genome.p_count) * 2 / 3.0
    # Weights that cancel are a risk as well, beyond the one of about 1 that every fit has.
    straying += RISK * (nonlinear + log(max(weight_product / 2, 1.0)) / 2)
    return RISK * log(min(weight_product, 2.0)) / 2 + straying * sqrt(min(error / CLOSE_FIT, 1.0))
