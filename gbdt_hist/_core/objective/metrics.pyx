"""The total loss of a set of rows."""

import numpy as np

from libc.stdint cimport uint8_t
from libc.string cimport memset

from .losses cimport LOSS_ROWS, Derivatives
from ..common.exact_sums cimport Sum, add_terms, merge, pool, value_of
from ..common.threads cimport Job, Team


cdef class TotalLoss(Job):
    cdef Derivatives loss
    cdef const double[::1] weights
    cdef bint weighted
    cdef Sum* by_thread

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef double[LOSS_ROWS] losses
        cdef Py_ssize_t i, n_rows
        while start < stop:
            n_rows = min(<Py_ssize_t>LOSS_ROWS, stop - start)
            memset(losses, 0, n_rows * sizeof(double))
            self.loss.add_losses(start, n_rows, losses)
            if self.weighted:
                for i in range(n_rows):
                    losses[i] *= self.weights[start + i]
            add_terms(&self.by_thread[thread], losses, n_rows)
            start += n_rows


def total_loss(Derivatives loss, Py_ssize_t n_rows, weights, Team team):
    """The weighted sum over all rows and outputs."""
    cdef TotalLoss job = TotalLoss()
    cdef uint8_t[::1] memory = np.zeros(team.size * sizeof(Sum), np.uint8)
    cdef int thread
    job.loss, job.weights, job.weighted = loss, weights, weights is not None
    job.by_thread = <Sum*>&memory[0]
    with nogil:
        team.run_rows(job, n_rows)
    for thread in range(1, team.size):
        merge(job.by_thread, &job.by_thread[thread])
    pool(job.by_thread, 1, team.cluster)
    return value_of(job.by_thread)
