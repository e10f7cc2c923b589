"""The part of softmax that training and prediction share."""

from ..common.maths cimport exp
from ..common.platform cimport doubles_out


cdef inline void sum_exponentials(
    const double* scores, Py_ssize_t n_rows, Py_ssize_t row_stride, Py_ssize_t n_classes,
    Py_ssize_t class_stride, doubles_out largest, doubles_out total, doubles_out terms,
) noexcept nogil:
    """Per row, find the largest score, and the total of `exp(score - largest)` over the classes.

    Unless `terms` is NULL it gets those exponentials, laid out as `scores`. The inner loops run
    over rows, so that they vectorise however few the classes are.
    """
    cdef Py_ssize_t i, label
    cdef double term
    for i in range(n_rows):
        largest[i] = scores[i * row_stride]
        total[i] = 0
    for label in range(1, n_classes):
        for i in range(n_rows):
            largest[i] = max(largest[i], scores[label * class_stride + i * row_stride])
    for label in range(n_classes):
        for i in range(n_rows):
            term = exp(scores[label * class_stride + i * row_stride] - largest[i])
            total[i] += term
            if terms:
                terms[label * class_stride + i * row_stride] = term
