"""Joins the programs of a genome's terms."""

from libc.string cimport memset

from .._kernels.codes cimport ADD, CALL, DIVIDE, ID, MULTIPLY, NUMBER, SUBTRACT
from .compiling cimport NO_STEP, compile_constant, compile_product, emit, is_full, join
from .compound cimport start_compound
from .genes cimport copy_as_compound


cdef bint take_apart(Assembly *assembly, const Genome *genome) noexcept nogil:
    cdef int j
    if genome.count > MOST_ASSEMBLED:
        return False
    assembly.g, assembly.p_count, assembly.count = genome.g, genome.p_count, genome.count
    for j in range(genome.count):
        if assembly.is_left_out[j]:
            start_compound(assembly.terms + j)
        else:
            copy_as_compound(genome.genes[j], assembly.terms + j)
        if assembly.terms[j].overflowed:
            return False
    return True


cdef bint assemble(Assembly *assembly, bint has_intercept, char *is_linear) noexcept nogil:
    cdef Compiler *compiler = &assembly.compiler
    cdef Weights *weights = &assembly.weights
    cdef double *constants = compiler.constants
    cdef int j, first, term, origin, above = NO_STEP, below = NO_STEP
    compiler.program.count = 0
    if has_intercept:
        above = compile_constant(compiler, &weights.intercept)
    if is_linear != NULL:
        is_linear[0] = assembly.g == ID
    for j in range(assembly.count):
        if assembly.is_left_out[j]:
            continue
        first = compiler.program.constants
        compiler.constants = NULL if assembly.is_held[j] else constants
        term = compile_product(compiler, assembly.terms + j, 0)
        compiler.constants = constants
        if is_linear != NULL:
            memset(is_linear + first, 0, compiler.program.constants - first)
            is_linear[compiler.program.constants] = assembly.g == ID and j < assembly.p_count
        if j >= assembly.p_count:
            origin = emit(compiler, NUMBER, 0, 0, weights.origins[j])
            term = join(compiler, SUBTRACT, term, origin)
        term = join(compiler, MULTIPLY, compile_constant(compiler, weights.weights + j), term)
        if j < assembly.p_count:
            above = join(compiler, ADD, above, term)
        else:
            below = join(compiler, ADD, below, term)
    if below != NO_STEP:
        below = join(compiler, ADD, below, emit(compiler, NUMBER, 0, 0, 1))
        above = join(compiler, DIVIDE, above, below)
    if assembly.g != ID:
        emit(compiler, CALL, above, assembly.g, 0)
    return above != NO_STEP and not is_full(compiler)
