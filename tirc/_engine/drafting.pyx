"""Evaluates the parts of a draft, and makes the random choices that its edits share."""

from libc.math cimport fabs, isfinite, sqrt
from libc.stdlib cimport free, malloc

from .._kernels cimport vecmath
from .._kernels.blas cimport dot
from .._kernels.codes cimport ID
from .._kernels.program cimport Evaluator, Rows, evaluate, evaluator_bytes, start_evaluator
from .._kernels.terms cimport Term
from .compiling cimport COMPOUND_STEPS, Compiler, compile_product, term_compiler
from .compound cimport MOST_PARTS, NO_PART, VARIABLE, add_part, add_term, is_attached
from .growth cimport any_monomial, likely_variable, small_exponent
from .problem cimport Data
from .rng cimport below, chance

cdef double BORROWED_MONOMIAL = 0.2
cdef double FIRST_POWER = 0.55
cdef double FURTHER_VARIABLE = 0.35


cdef bint open_drafter(Drafter *drafter, GenePool *pool) noexcept nogil:
    drafter.pool, drafter.rows = pool, min(pool.data.rows, <Py_ssize_t>DRAFT_ROWS)
    drafter.residuals = <double *>malloc(
        7 * DRAFT_ROWS * sizeof(double) + COMPOUND_STEPS * sizeof(Step)
        + evaluator_bytes(COMPOUND_STEPS, 0, DRAFT_ROWS)
    )
    if drafter.residuals == NULL:
        return False
    drafter.argument = drafter.residuals + <int>DRAFT_ROWS
    drafter.work = drafter.argument + <int>DRAFT_ROWS
    drafter.steps = <Step *>(drafter.work + 5 * <int>DRAFT_ROWS)
    return True


cdef void close_drafter(Drafter *drafter) noexcept nogil:
    free(drafter.residuals)


cdef const double *product_values(Drafter *drafter, int product) noexcept nogil:
    cdef const Data *data = drafter.pool.data
    cdef Compiler compiler = term_compiler(data, drafter.steps)
    cdef Evaluator evaluator
    compile_product(&compiler, &drafter.draft, product)
    start_evaluator(
        &evaluator, &compiler.program, Rows(data.X, drafter.rows, 1, data.rows),
        (drafter.rows + 7) // 8 * 8, drafter.steps + COMPOUND_STEPS,
    )
    return evaluate(&evaluator, NULL, 0, drafter.rows)


cdef double product_magnitude(Drafter *drafter, int product) noexcept nogil:
    cdef const double *values = product_values(drafter, product)
    return sqrt(dot(values, values, drafter.rows) / drafter.rows)


cdef double draft_gain(Drafter *drafter) noexcept nogil:
    cdef const double *root_weights = drafter.pool.data.root_weights
    cdef double *x = drafter.work
    cdef Py_ssize_t n = drafter.rows
    vecmath.multiply_power(product_values(drafter, 0), root_weights, 1, n, x)
    cdef double mean = dot(x, root_weights, n) / dot(root_weights, root_weights, n)
    vecmath.shift_and_scale(x, mean, root_weights, 1 / vecmath.largest_magnitude(x, n), n, x)
    cdef double gain = dot(x, drafter.residuals, n) ** 2 / (dot(x, x, n) + 1e-20)
    return gain if isfinite(gain) else -1


cdef Py_ssize_t badly_fitted_row(Drafter *drafter) noexcept nogil:
    cdef Py_ssize_t row, worst = below(drafter.rng, <int>drafter.rows)
    cdef int _
    for _ in range(1 << below(drafter.rng, 9)):
        row = below(drafter.rng, <int>drafter.rows)
        if fabs(drafter.residuals[row]) > fabs(drafter.residuals[worst]):
            worst = row
    return worst


cdef int any_part(Drafter *drafter, int kinds) noexcept nogil:
    cdef int found[<int>MOST_PARTS]
    cdef int i, count = 0
    for i in range(drafter.draft.count):
        if drafter.draft.parts[i].kind & kinds and is_attached(&drafter.draft, i):
            found[count] = i
            count += 1
    return found[below(drafter.rng, count)] if count else NO_PART


cdef bint add_consistent(
    Drafter *drafter, int product, const Monomials *monomials, int power
) noexcept nogil:
    cdef const Term *monomial = any_monomial(drafter.rng, monomials)
    cdef int j
    for j in range(monomial.count if monomial != NULL else 0):
        add_part(
            &drafter.draft, VARIABLE, product, monomial.factors[j].variable,
            power * monomial.factors[j].exponent, False,
        )
    return monomial != NULL


cdef void add_monomial(Drafter *drafter, int product) noexcept nogil:
    cdef const Genome *parent = drafter.parent
    cdef Rng *rng = drafter.rng
    cdef Term borrowed
    cdef int variable, exponent
    cdef int sign = 1 if drafter.pool.data.pure_numbers.count == 0 or chance(rng, 0.5) else -1
    if add_consistent(drafter, product, &drafter.pool.data.pure_numbers, sign):
        return
    if drafter.pool.data.features > 1 and chance(rng, BORROWED_MONOMIAL):
        borrowed = parent.genes[below(rng, parent.count)].term
        borrowed.function = ID
        add_term(&drafter.draft, product, &borrowed)
        return
    while True:
        variable = likely_variable(drafter.pool, rng, parent)
        exponent = 1 if chance(rng, FIRST_POWER) else small_exponent(drafter.pool.rules, rng)
        add_part(&drafter.draft, VARIABLE, product, variable, exponent, False)
        if drafter.pool.data.features == 1 or not chance(rng, FURTHER_VARIABLE):
            return
