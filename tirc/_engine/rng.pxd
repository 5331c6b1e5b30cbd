# SplitMix64: a stream costs nothing to start, so every child of every generation has its own.

from libc.math cimport pow
from libc.stdint cimport uint64_t

cdef struct Rng:
    uint64_t state


cdef inline uint64_t mix(uint64_t x) noexcept nogil:
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ x >> 27) * 0x94D049BB133111EBULL
    return x ^ x >> 31


cdef inline Rng stream(uint64_t seed, uint64_t generation, uint64_t slot) noexcept nogil:
    return Rng(mix(mix(mix(seed) + generation) + slot))


cdef inline uint64_t next_bits(Rng *rng) noexcept nogil:
    rng.state += 0x9E3779B97F4A7C15ULL
    return mix(rng.state)


cdef inline int below(Rng *rng, int n) noexcept nogil:
    """Uniform on 0 … n − 1."""
    return <int>((next_bits(rng) >> 32) * <uint64_t>n >> 32)


cdef inline bint chance(Rng *rng, double probability) noexcept nogil:
    return (next_bits(rng) >> 11) < probability * (1ULL << 53)


cdef inline int by_odds(Rng *rng, const int *odds, int count) noexcept nogil:
    """One of 0 … count − 1, each as often as its odds say."""
    cdef int choice, total = 0
    for choice in range(count):
        total += odds[choice]
    total, choice = below(rng, total), 0
    while total >= odds[choice]:
        total -= odds[choice]
        choice += 1
    return choice


cdef inline double any_sign(Rng *rng) noexcept nogil:
    return 1 if chance(rng, 0.5) else -1


cdef inline double log_uniform(Rng *rng, double low, double high) noexcept nogil:
    return low * pow(high / low, (next_bits(rng) >> 11) / <double>(1ULL << 53))
