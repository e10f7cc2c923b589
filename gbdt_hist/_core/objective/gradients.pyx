"""The weighted gradients and hessians that one tree is fitted to, before quantization.

    for row in rows:
        gradient[row], hessian[row] = weight[row] * derivatives(y[row], score[row])

Both are arrays of doubles, which other kernels read as one `GradientBlock` per task. A row's
*factor* is its weight in the tree's row sample: 1 / probability if it is drawn, else 0.
"""

import numpy as np

from libc.math cimport isfinite
from libc.string cimport memcpy

from ..common.maths cimport magnitude_bits
from ..common.platform cimport as_bits, as_double, doubles_out, hot_void
from ..common.threads cimport ROWS_PER_TASK, THREAD_WORDS

# Replaces a largest absolute value of 0, so that the quantization scale is not 0.
cdef double TINY = 1e-280
# Rows whose gradients and hessians are stored, in 16 MB. Those of later rows are recomputed on
# each read, which saves up to 16 bytes a row.
cdef Py_ssize_t MAX_KEPT_ROWS = 128 * ROWS_PER_TASK


cdef class Gradients(Job):
    """`unit_hessian` says that the derivatives leave the hessian out, as it is always 1.

    If `sampled`, a `Sample` is to be drawn after each `compute`. On a cluster, `numbers` has
    the global numbers of this worker's rows.
    """

    def __init__(self, Derivatives derivatives, Py_ssize_t n_rows, weights, bint unit_hessian,
                 Team team, bint sampled=False, numbers=None):
        self.derivatives = derivatives
        self.n_rows, self.n_all_rows = n_rows, team.cluster.sum(n_rows)
        self.numbered = numbers is not None
        self.numbers = numbers if self.numbered else np.arange(ROWS_PER_TASK, dtype=np.uint32)
        self.team, self.n_workers = team, team.cluster.size
        self.weighted = weights is not None
        self.weights = weights
        self.unit_hessian = unit_hessian
        self.sampled = sampled
        self.constant_hessian = unit_hessian and not self.weighted and not sampled
        self.largest_by_thread = np.empty((team.size, THREAD_WORDS), np.int64)
        self.sums_by_thread = np.empty((team.size, THREAD_WORDS), np.int64)
        # Sampling reads every row twice more, so then all are kept.
        self.n_kept = n_rows if sampled else min(n_rows, MAX_KEPT_ROWS)
        size = n_rows if self.n_kept == n_rows else self.n_kept + (1 + team.size) * ROWS_PER_TASK
        self.gradient = np.empty(size)
        is_all_ones = unit_hessian and not self.weighted
        self.hessian = np.ones(ROWS_PER_TASK) if is_all_ones else np.empty(size)
        self.factors = np.empty(n_rows * sampled + ROWS_PER_TASK, np.float32)
        self.factors[n_rows * sampled:] = 1

    def compute(self, Py_ssize_t output):
        cdef int64_t gradient = as_bits(TINY), hessian = as_bits(TINY)
        cdef int thread
        self.output, self.is_drawn, self.sum_bounds = output, False, None
        self.largest_by_thread[:, :] = 0
        with nogil:
            self.team.run_rows(self, self.n_rows)
        for thread in range(self.team.size):
            gradient = max(gradient, self.largest_by_thread[thread, 0])
            hessian = max(hessian, self.largest_by_thread[thread, 1])
        if self.n_workers > 1:
            gradient, hessian = self.team.cluster.max((gradient, hessian))
        self.largest_gradient = as_double(gradient)
        self.largest_hessian = 1.0 if self.constant_hessian else as_double(hessian)
        if not isfinite(self.largest_gradient + self.largest_hessian):
            raise ValueError(
                "A gradient or hessian of the loss is not finite. "
                "Rescale y or the weights, or lower learning_rate."
            )

    def arrays(self):
        """The gradients and hessians of the output last computed."""
        cdef double[:, ::1] both = np.empty((2, self.n_rows))
        cdef Py_ssize_t start
        cdef GradientBlock rows
        for start in range(0, self.n_rows, ROWS_PER_TASK):
            rows = self.read(start, min(start + ROWS_PER_TASK, self.n_rows), 0)
            memcpy(&both[0, start], rows.gradient, rows.n_rows * sizeof(double))
            memcpy(&both[1, start], rows.hessian, rows.n_rows * sizeof(double))
        return tuple(both.base)

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef GradientBlock rows = self.derive(start, stop, thread)
        raise_largest(rows.gradient, rows.n_rows, &self.largest_by_thread[thread, 0])
        if not self.constant_hessian:
            raise_largest(rows.hessian, rows.n_rows, &self.largest_by_thread[thread, 1])

    cdef GradientBlock read(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        """The rows of one task, valid until the thread reads again or the scores change."""
        if stop <= self.n_kept:
            return self.locate(start, stop, thread)
        return self.derive(start, stop, thread)

    cdef GradientBlock locate(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t first = start
        # A task may start among the kept rows and end past them, so some room follows those.
        if start >= self.n_kept:
            first = self.n_kept + (1 + thread) * ROWS_PER_TASK
        return GradientBlock(
            &self.gradient[first],
            &self.hessian[0 if self.unit_hessian and not self.weighted else first],
            &self.factors[start if self.is_drawn else self.factors.shape[0] - ROWS_PER_TASK],
            stop - start,
            &self.numbers[start if self.numbered else 0],
            0 if self.numbered else start,
        )

    cdef GradientBlock derive(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef GradientBlock rows = self.locate(start, stop, thread)
        self.derivatives.fill(self.output, start, rows.n_rows, rows.gradient, rows.hessian)
        if self.weighted:
            multiply(rows.gradient, &self.weights[start], rows.n_rows)
            if self.unit_hessian:
                memcpy(rows.hessian, &self.weights[start], rows.n_rows * sizeof(double))
            else:
                multiply(rows.hessian, &self.weights[start], rows.n_rows)
        return rows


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
