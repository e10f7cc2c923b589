from libc.stdint cimport int64_t, uint32_t

from .losses cimport Derivatives
from ..common.threads cimport Job, Team


cdef struct GradientBlock:
    # The gradients and hessians of one task's rows.
    double* gradient
    double* hessian
    const float* factors  # each row's weight in the sample; 1 without sampling
    Py_ssize_t n_rows
    # For random draws: row i is number `first_number + numbers[i]` among all workers' rows.
    const uint32_t* numbers
    uint32_t first_number


cdef class Gradients(Job):
    cdef readonly Py_ssize_t n_rows, n_all_rows  # of this worker, and of all
    cdef readonly bint constant_hessian  # 1 on every row, with no weights or factors
    cdef public double largest_gradient, largest_hessian  # absolute, times their factors
    cdef object sum_bounds  # what `bound_sums` found, until the gradients or factors change
    cdef bint sampled, is_drawn, numbered
    cdef const uint32_t[::1] numbers
    cdef float[::1] factors  # by row if sampled, then a task's worth of ones
    cdef Py_ssize_t n_kept
    cdef double[::1] gradient, hessian  # the kept rows, then a task's rows for each thread
    cdef Derivatives derivatives
    cdef bint unit_hessian, weighted
    cdef const double[::1] weights
    cdef readonly Py_ssize_t output  # the one last computed
    cdef int64_t[:, ::1] largest_by_thread, sums_by_thread  # the latter for `bound_sums`
    cdef Team team
    cdef int n_workers  # One worker skips each tree's collective calls, which go through Python.

    cdef GradientBlock read(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil
    cdef GradientBlock locate(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil
    cdef GradientBlock derive(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil
