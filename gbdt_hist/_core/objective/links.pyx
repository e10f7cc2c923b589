"""From raw scores to predictions, with the same bits on every platform.

Each function takes rows by outputs, and returns a new array.
"""

import numpy as np

from ..common.address cimport address_of
from ..common.maths cimport exp
from ..common.platform cimport doubles_out, hot_void

ctypedef void (*Kernel)(
    const double* scores, Py_ssize_t n_rows, Py_ssize_t n_outputs, doubles_out out
) noexcept nogil

cdef object contiguous = np.ascontiguousarray, empty = np.empty, FLOAT64 = np.dtype(np.float64)


def exponential(scores):
    return transform(exponential_rows, scores, 1)


def logistic(scores):
    return transform(logistic_rows, scores, 1)


def logistic_pairs(scores):
    """For each score, the probability against it and the probability for it."""
    return transform(logistic_pair_rows, scores, 2)


def softmax(scores):
    return transform(softmax_rows, scores, 1)


cdef object transform(Kernel kernel, scores, Py_ssize_t columns_per_output):
    cdef Py_ssize_t n_rows, n_outputs
    scores = contiguous(scores, FLOAT64)
    n_rows, n_outputs = scores.shape
    result = empty((n_rows, n_outputs * columns_per_output))
    cdef const double* source = <const double*>address_of(scores)
    cdef double* out = <double*>address_of(result)
    if n_outputs:  # A worker may have no rows, which training lays along this axis.
        with nogil:
            kernel(source, n_rows, n_outputs, out)
    return result


cdef hot_void exponential_rows(
    const double* scores, Py_ssize_t n_rows, Py_ssize_t n_outputs, doubles_out out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows * n_outputs):
        out[i] = exp(scores[i])


cdef inline double probability(double score) noexcept nogil:
    return 1.0 / (1.0 + exp(-score))


cdef hot_void logistic_rows(
    const double* scores, Py_ssize_t n_rows, Py_ssize_t n_outputs, doubles_out out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows * n_outputs):
        out[i] = probability(scores[i])


cdef hot_void logistic_pair_rows(
    const double* scores, Py_ssize_t n_rows, Py_ssize_t n_outputs, doubles_out out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows * n_outputs):
        # One minus the other would lose a small probability.
        out[2 * i] = probability(-scores[i])
        out[2 * i + 1] = probability(scores[i])


cdef hot_void softmax_rows(
    const double* scores, Py_ssize_t n_rows, Py_ssize_t n_outputs, doubles_out out
) noexcept nogil:
    """The sums of `softmax_scales` in losses.pyx, for scores that are stored row by row.

    That loop runs over rows, and is slower on a single row of many classes.
    """
    cdef Py_ssize_t i, row
    cdef double largest, total
    for row in range(n_rows):
        largest = scores[row * n_outputs]
        for i in range(row * n_outputs, (row + 1) * n_outputs):
            largest = max(largest, scores[i])
        for i in range(row * n_outputs, (row + 1) * n_outputs):
            out[i] = scores[i] - largest
    # One long loop vectorises, where a row of a few classes would not.
    for i in range(n_rows * n_outputs):
        out[i] = exp(out[i])
    for row in range(n_rows):
        total = 0
        for i in range(row * n_outputs, (row + 1) * n_outputs):
            total += out[i]
        for i in range(row * n_outputs, (row + 1) * n_outputs):
            out[i] /= total
