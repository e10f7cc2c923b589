"""The weighted gradients and hessians that one tree is fitted to, in full precision."""

import numpy as np

from libc.math cimport isfinite

from .maths cimport magnitude_bits
from .platform cimport as_bits, as_double, doubles_out, hot_void
from .threads cimport ROWS_PER_TASK, THREAD_WORDS

# Stands in for a largest size of 0, so that a grid can be laid over it.
cdef double TINY = 1e-280


cdef class Gradients(Job):
    """`unit_hessian` says that the derivatives leave the hessian out, as it is always 1."""

    def __init__(self, Derivatives derivatives, Py_ssize_t n_rows, weights, bint unit_hessian,
                 Team team):
        self.derivatives = derivatives
        self.n_rows = n_rows
        self.team = team
        self.weighted = weights is not None
        self.weights = weights
        self.unit_hessian = unit_hessian
        self.constant_hessian = unit_hessian and not self.weighted
        self.gradient = np.empty(n_rows)
        if not unit_hessian:
            self.hessian = np.empty(n_rows)
        else:
            self.hessian = weights.copy() if self.weighted else np.ones(min(n_rows, ROWS_PER_TASK))
        self.largest_by_thread = np.empty((team.size, THREAD_WORDS), np.int64)

    def compute(self, Py_ssize_t output):
        cdef int64_t gradient = as_bits(TINY), hessian = as_bits(TINY)
        cdef int thread
        self.output = output
        self.largest_by_thread[:, :] = 0
        with nogil:
            self.team.run(self, self.n_rows, ROWS_PER_TASK)
        for thread in range(self.team.size):
            gradient = max(gradient, self.largest_by_thread[thread, 0])
            hessian = max(hessian, self.largest_by_thread[thread, 1])
        self.largest_gradient = as_double(gradient)
        self.largest_hessian = 1.0 if self.constant_hessian else as_double(hessian)
        if not isfinite(self.largest_gradient + self.largest_hessian):
            raise ValueError(
                "A gradient or hessian of the loss is not finite. "
                "Rescale y or the weights, or lower learning_rate."
            )

    def arrays(self):
        """The gradients and hessians as last computed."""
        hessian = np.ones(self.n_rows) if self.constant_hessian else self.hessian
        return np.asarray(self.gradient), np.asarray(hessian)

    cdef const double* hessian_from(self, Py_ssize_t start) noexcept nogil:
        """The hessians of one task's rows."""
        return &self.hessian[0 if self.constant_hessian else start]

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t n_rows = stop - start
        cdef double* gradient = &self.gradient[start]
        cdef double* hessian = NULL if self.constant_hessian else &self.hessian[start]
        self.derivatives.fill(self.output, start, n_rows, gradient, hessian)
        if self.weighted:
            multiply(gradient, &self.weights[start], n_rows)
            if not self.unit_hessian:
                multiply(hessian, &self.weights[start], n_rows)
        raise_largest(gradient, n_rows, &self.largest_by_thread[thread, 0])
        if hessian:
            raise_largest(hessian, n_rows, &self.largest_by_thread[thread, 1])


cdef hot_void multiply(doubles_out values, const double* weights, Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        values[i] *= weights[i]


cdef hot_void raise_largest(const double* values, Py_ssize_t n_rows, int64_t* bits) noexcept nogil:
    cdef int64_t largest = bits[0]
    cdef Py_ssize_t i
    for i in range(n_rows):
        largest = max(largest, <int64_t>magnitude_bits(values[i]))
    bits[0] = largest
