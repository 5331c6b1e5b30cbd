"""Assembles a fitted genome, and hands it to the interval proof."""

from libc.math cimport sqrt
from libc.stdlib cimport calloc, free, malloc

from .._kernels.enclosure cimport Constraints, enclose, enclosure_bytes
from .._kernels.intervals cimport is_finite
from .._kernels.program cimport Program, Step
from .assembly cimport assemble, take_apart
from .compiling cimport Compiler
from .genome cimport genome_key
from .problem cimport Data
from .scoring cimport read_weights, solve_genome

cdef enum:
    MOST_STEPS = 8000
    KNOWN_BITS = 16
    BOXES = 40


cdef bint open_prover(Prover *prover, const Data *data) noexcept nogil:
    prover.assembly = <Assembly *>calloc(1, sizeof(Assembly) + MOST_STEPS * sizeof(Step))
    prover.scratch = malloc(enclosure_bytes(MOST_STEPS))
    prover.known = <uint64_t *>calloc(1 << KNOWN_BITS, sizeof(uint64_t))
    if not (prover.assembly and prover.scratch and prover.known):
        return False
    prover.assembly.compiler = Compiler(
        data, Program(<Step *>(prover.assembly + 1), 0, 0), MOST_STEPS, NULL, NULL, NULL
    )
    return True


cdef void close_prover(Prover *prover) noexcept nogil:
    free(prover.assembly)
    free(prover.scratch)
    free(prover.known)


cdef bint prove(Prover *prover, Scorer *scorer, const Genome *genome, double error) noexcept nogil:
    cdef const Data *data = scorer.store.data
    cdef Constraints constraints = data.constraints[0]
    cdef double slack = data.spread * sqrt(error / scorer.store.weightings[0].total)
    if not (take_apart(prover.assembly, genome) and solve_genome(scorer, genome)):
        return False
    read_weights(scorer, genome, &prover.assembly.weights)
    if not assemble(prover.assembly, True, NULL):
        return False
    constraints.y_range.low -= slack
    constraints.y_range.high += slack
    return is_finite(
        enclose(&prover.assembly.compiler.program, NULL, &constraints, BOXES, prover.scratch)
    )


cdef bint obeys(Prover *prover, Scorer *scorer, const Genome *genome, double error) noexcept nogil:
    cdef uint64_t key = genome_key(genome) | 1
    cdef uint64_t *known = prover.known + (key >> (64 - KNOWN_BITS))
    if known[0] | 1 != key:
        known[0] = key - (not prove(prover, scorer, genome, error))
    return known[0] & 1
