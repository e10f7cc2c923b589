"""The dispersion of the gradients, which is the unit of what a split gains from pure noise.

    limit = the third largest abs(gradient)
    dispersion = sum(min(abs(gradient), limit) ** 2) / sum(hessian)

Each line is one pass over the rows. Every thread has its own row of a table for its result.
"""

import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int64_t

from .gradients cimport Gradients, GradientBlock
from ..common.maths cimport nearest
from ..common.platform cimport hot_void
from ..common.threads cimport THREAD_WORDS, Job, Team

cdef enum:
    # Gradients are clipped to the size of the third largest. Otherwise one row at the top of a
    # steep signal would count as so much noise that no split was ever made.
    N_LARGEST = 3

# Squares are summed exactly, as integers up to this size. 2**31 rows then fit in an int64.
cdef double LARGEST_SQUARE = 2.0**30


def dispersion(Gradients gradients, double hessian_sum, Team team):
    """For the output whose gradients were computed last, over the rows of all workers."""
    cdef Largest largest = Largest()
    cdef Squares squares = Squares()
    largest.gradients = squares.gradients = gradients
    largest.by_thread = np.zeros((team.size, THREAD_WORDS))
    squares.by_thread = np.zeros((team.size, THREAD_WORDS), np.int64)
    with nogil:
        team.run_rows(largest, gradients.n_rows)
    sizes = np.sort(team.cluster.join(largest.by_thread.base[:, :N_LARGEST].ravel()))
    squares.limit = sizes[len(sizes) - N_LARGEST]
    if squares.limit == 0:
        return 0.0
    with nogil:
        team.run_rows(squares, gradients.n_rows)
    cdef double total = team.cluster.sum(int(squares.by_thread.base.sum()))
    return total / LARGEST_SQUARE * squares.limit / hessian_sum * squares.limit


cdef class Largest(Job):
    cdef Gradients gradients
    cdef double[:, ::1] by_thread  # the N_LARGEST largest absolute gradients, descending

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef GradientBlock rows = self.gradients.read(start, stop, thread)
        cdef double* top = &self.by_thread[thread, 0]
        cdef Py_ssize_t i, rank
        cdef double size
        for i in range(rows.n_rows):
            size = fabs(rows.gradient[i])
            if size > top[N_LARGEST - 1]:
                for rank in range(N_LARGEST):
                    top[rank], size = max(top[rank], size), min(top[rank], size)


cdef class Squares(Job):
    cdef Gradients gradients
    cdef double limit
    cdef int64_t[:, ::1] by_thread

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        add_squares(
            self.gradients.read(start, stop, thread), 1 / self.limit, &self.by_thread[thread, 0]
        )


cdef hot_void add_squares(GradientBlock rows, double scale, int64_t* total) noexcept nogil:
    cdef int64_t rounded_sum = 0
    cdef Py_ssize_t i
    cdef double size
    for i in range(rows.n_rows):
        size = min(fabs(rows.gradient[i]) * scale, 1.0)
        rounded_sum += nearest(size * size * LARGEST_SQUARE)
    total[0] += rounded_sum
