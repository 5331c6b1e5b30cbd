# A model's numerator or denominator, as a sum of stored columns.

from .._kernels cimport vecmath
from .problem cimport GENOME_CAPACITY

cdef struct Sum:
    # root_weights · constant + Σ weights · columns
    int count
    double constant
    const double *columns[<int>GENOME_CAPACITY]
    double weights[<int>GENOME_CAPACITY]


cdef inline void evaluate_sum(
    const Sum *total, const double *root_weights, Py_ssize_t start, Py_ssize_t n, double *out
) noexcept nogil:
    vecmath.shift_and_scale(root_weights + start, 0, NULL, total.constant, n, out)
    vecmath.add_columns(<const double **>total.columns, total.weights, total.count, start, n, out)
