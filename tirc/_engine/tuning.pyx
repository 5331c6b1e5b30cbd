"""Runs the compiled fitter on a genome, from the weights of its cached solve."""

from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc

from .._kernels.codes cimport ID
from .._kernels.fitter cimport (
    Fitter,
    Target,
    begin_fit,
    fitter_bytes,
    improve,
    start_fitter,
)
from .._kernels.program cimport Program, Rows, Step
from .assembly cimport Weights, assemble, take_apart
from .compiling cimport Compiler, centre_coefficients
from .drafting cimport DRAFT_ROWS
from .genes cimport Gene, intern_compound
from .genome cimport fitted_constants, has_gene, start_genome
from .growth cimport add_gene
from .problem cimport Data
from .scoring cimport read_weights, solve_genome
from .store cimport Column

cdef enum:
    MOST_PROGRAM_STEPS = 1400
    PATIENT_STEPS = 8  # after these, a step must be a large one
    MOST_STEPS = 40

cdef double SETTLED_NATS = 0.2  # a step that promises less is not taken
cdef double LEAST_SHARE = 0.05  # of the way to the error that is to be beaten
cdef double LARGE_STEP = 0.05  # of the error


cdef bint open_tuner(Tuner *tuner, Scorer *scorer, GenePool *pool) noexcept nogil:
    tuner.scorer, tuner.pool = scorer, pool
    tuner.assembly = <Assembly *>malloc(sizeof(Assembly) + MOST_PROGRAM_STEPS * sizeof(Step))
    tuner.fitter_memory = malloc(fitter_bytes(MOST_PROGRAM_STEPS, MOST_CONSTANTS, DRAFT_ROWS))
    if not (tuner.assembly and tuner.fitter_memory):
        return False
    tuner.assembly.compiler = Compiler(
        pool.data, Program(<Step *>(tuner.assembly + 1), 0, 0), MOST_PROGRAM_STEPS,
        &tuner.constants[0], &tuner.homes[0], pool.data.mean_logs,
    )
    return True


cdef void close_tuner(Tuner *tuner) noexcept nogil:
    free(tuner.assembly)
    free(tuner.fitter_memory)


cdef void descend(Fitter *fitter, Py_ssize_t rows, double to_beat) noexcept nogil:
    cdef double before, tolerance
    cdef int step
    for step in range(MOST_STEPS):
        before = fitter.error
        tolerance = max(2 * SETTLED_NATS / rows, LEAST_SHARE * (1 - to_beat / before))
        if not improve(fitter, tolerance):
            return
        if (
            before - fitter.error
            < before * (LARGE_STEP if step >= PATIENT_STEPS else tolerance / 4)
        ):
            return


cdef int give_columns(Tuner *tuner, const Genome *genome) noexcept nogil:
    """In a plain sum, the intercept and the held terms are columns that the store has already."""
    cdef const Weights *weights = &tuner.assembly.weights
    cdef const Column *column
    cdef int j, count = tuner.pool.rules.intercept
    cdef double intercept = weights.intercept
    for j in range(genome.count):
        if tuner.assembly.is_left_out[j]:
            column = tuner.scorer.terms[j]
            intercept += weights.weights[j] * column.mean
            tuner.given[count] = column.values
            tuner.constants[count] = weights.weights[j] * column.length
            count += 1
    if tuner.pool.rules.intercept:
        tuner.given[0], tuner.constants[0] = tuner.pool.data.root_weights, intercept
    for j in range(count):
        tuner.homes[j], tuner.is_linear[j] = NULL, True
    return count


cdef bint tune(
    Tuner *tuner, const Genome *genome, const Genome *held, Py_ssize_t rows, double to_beat
) noexcept nogil:
    cdef const Data *data = tuner.pool.data
    cdef Assembly *assembly = tuner.assembly
    cdef const Program *program = &assembly.compiler.program
    cdef Fitter fitter
    cdef int j
    if 1 + genome.count + fitted_constants(genome) > min(<Py_ssize_t>MOST_CONSTANTS, rows - 1):
        return False
    cdef bint is_sum = genome.g == ID and genome.count == genome.p_count
    for j in range(genome.count):
        assembly.is_held[j] = not genome.genes[j].profile.price.constants or (
            held != NULL and has_gene(held, genome.genes[j])
        )
        assembly.is_left_out[j] = is_sum and assembly.is_held[j]
    if not (take_apart(assembly, genome) and solve_genome(tuner.scorer, genome)):
        return False
    read_weights(tuner.scorer, genome, &assembly.weights)
    cdef int given = give_columns(tuner, genome) if is_sum else 0
    for j in range(genome.count):
        assembly.terms[j].parts[0].value = 1
        centre_coefficients(assembly.terms + j, data.mean_logs, 1)
        assembly.weights.weights[j] *= assembly.terms[j].parts[0].value
        assembly.weights.origins[j] /= assembly.terms[j].parts[0].value
    assembly.compiler.program.constants = given
    if not assemble(assembly, tuner.pool.rules.intercept and not is_sum, tuner.is_linear):
        return False
    start_fitter(
        &fitter, program, tuner.is_linear, Rows(data.X, rows, 1, data.rows),
        Target(data.y, data.root_weights, data.spread, 1e-10 * data.exact),
        (min(rows, <Py_ssize_t>DRAFT_ROWS) + 7) // 8 * 8, tuner.fitter_memory,
    )
    fitter.given, fitter.given_columns = given, tuner.given
    fitter.exact_columns = 0  # the child is scored again
    begin_fit(&fitter, tuner.constants, True)
    if fitter.error == INFINITY:
        return False
    descend(&fitter, rows, to_beat * rows / data.rows)
    tuner.scorer.store.passes += 1 + 20 * program.count * rows // data.rows
    for j in range(given, program.constants):
        tuner.homes[j][0] = fitter.constants[j]
    for j in range(genome.count):
        centre_coefficients(assembly.terms + j, data.mean_logs, -1)
    return True


cdef bint put_together(Tuner *tuner, Genome *out) noexcept nogil:
    cdef Assembly *assembly = tuner.assembly
    cdef Genome before = out[0]
    cdef Gene *gene
    cdef int j
    start_genome(out, before.g)
    for j in range(before.count):
        gene = before.genes[j]
        if gene.profile.price.constants and not assembly.is_held[j]:
            gene = intern_compound(tuner.pool, assembly.terms + j)
        if gene == NULL:
            return False
        add_gene(out, j >= before.p_count, gene)
    return True
