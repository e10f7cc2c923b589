"""The derivatives of a loss along one direction among its outputs, which a shared tree is grown on.

    for output, row in product(outputs, rows):
        g, h = derivatives(output, row)
        gradient[row] += gradient_shares[output] * g
        hessian[row] += hessian_shares[output] * h

The result is two doubles a row, before weights. No array of outputs by rows is stored. The same
pass measures each output's weighted derivatives, for its penalties and the scale of its leaf sums.
Every thread has its own table of those `Sizes`.
"""

import numpy as np

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from .losses cimport LOSS_ROWS, Derivatives
from ..common.maths cimport magnitude_bits, nearest
from ..common.platform cimport as_double, doubles_out, hot_void
from ..common.threads cimport THREAD_WORDS, Job, Team


cdef struct Sizes:
    # Of one output's absolute gradients, or of its hessians.
    int64_t largest  # as the bits of a double
    int64_t total  # in fixed point


cdef class Projector(Job):
    """`usual_sums` is outputs by 2: about the sums of the absolute gradients and of the hessians.

    They set the fixed point of `sums`, to which no row adds more than that usual sum.
    """

    cdef Derivatives derivatives
    cdef const double[::1] weights, gradient_shares, hessian_shares
    cdef double[::1] gradient, hessian
    cdef const double[:, ::1] factors
    cdef int64_t[:, :, :, ::1] sizes  # by thread, output, and gradient or hessian
    cdef double largest_term
    cdef Py_ssize_t n_all_rows
    cdef bint weighted
    cdef Team team
    # After `project`, as outputs by 2: the current sums, and upper bounds on them.
    cdef readonly object sums, sum_bounds

    def __init__(self, Derivatives derivatives, Py_ssize_t n_rows, weights, usual_sums, Team team):
        self.derivatives, self.team = derivatives, team
        self.weighted = weights is not None
        self.weights = weights if self.weighted else np.ones(LOSS_ROWS)
        self.gradient, self.hessian = np.empty((2, n_rows))
        self.n_all_rows = team.cluster.sum(n_rows)
        # Each term must be within the range of `nearest`, and their sum must fit an int64.
        self.largest_term = min(2**50, 2**62 // self.n_all_rows)
        self.factors = self.largest_term / usual_sums
        self.sizes = np.empty((team.size, len(usual_sums) + THREAD_WORDS // 4, 2, 2), np.int64)

    def project(self, gradient_shares, hessian_shares):
        self.gradient_shares, self.hessian_shares = gradient_shares, hessian_shares
        self.sizes.base.fill(0)
        with nogil:
            self.team.run_rows(self, self.gradient.shape[0])
        cluster, factors = self.team.cluster, self.factors.base
        sizes = self.sizes.base[:, :len(factors)]
        largest = cluster.max(sizes[..., 0].max(axis=0)).view(np.float64)
        # One more unit for each row allows for rounding.
        self.sums = (cluster.sum(sizes[..., 1].sum(axis=0)) + self.n_all_rows) / factors
        is_clipped = largest > self.largest_term / factors
        self.sum_bounds = np.minimum(
            self.n_all_rows * largest, np.where(is_clipped, np.inf, self.sums)
        )

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef double[LOSS_ROWS] gradient, hessian
        cdef Py_ssize_t output, i, first, n_rows
        cdef const double* weights
        cdef Sizes* sizes
        for i in range(LOSS_ROWS):
            hessian[i] = 1  # A constant hessian is not filled in.
        memset(&self.gradient[start], 0, (stop - start) * sizeof(double))
        memset(&self.hessian[start], 0, (stop - start) * sizeof(double))
        for output in range(self.factors.shape[0]):
            sizes, first = <Sizes*>&self.sizes[thread, output, 0, 0], start
            while first < stop:
                n_rows = min(LOSS_ROWS, stop - first)
                weights = &self.weights[first if self.weighted else 0]
                self.derivatives.fill(output, first, n_rows, gradient, hessian)
                add_and_measure(
                    gradient, n_rows, self.gradient_shares[output], &self.gradient[first],
                    weights, self.factors[output, 0], self.largest_term, &sizes[0],
                )
                add_and_measure(
                    hessian, n_rows, self.hessian_shares[output], &self.hessian[first],
                    weights, self.factors[output, 1], self.largest_term, &sizes[1],
                )
                first += n_rows


cdef hot_void add_and_measure(
    const double* values, Py_ssize_t n_rows, double share, doubles_out projected,
    const double* weights, double factor, double largest_term, Sizes* sizes,
) noexcept nogil:
    cdef int64_t size, largest = sizes.largest, total = sizes.total
    cdef Py_ssize_t i
    for i in range(n_rows):
        projected[i] += share * values[i]
        size = magnitude_bits(values[i] * weights[i])
        largest = max(largest, size)
        total += nearest(min(as_double(size) * factor, largest_term))
    sizes.largest, sizes.total = largest, total


cdef class Projected(Derivatives):
    """What a projector found last, as the derivatives of a loss with one output."""

    cdef Projector projector
    cdef bint unit_hessian

    def __init__(self, Projector projector, bint unit_hessian):
        self.projector, self.unit_hessian = projector, unit_hessian

    cdef void fill(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows,
        double* gradient, double* hessian,
    ) noexcept nogil:
        memcpy(gradient, &self.projector.gradient[start], n_rows * sizeof(double))
        if not self.unit_hessian:
            memcpy(hessian, &self.projector.hessian[start], n_rows * sizeof(double))
