from libc.stdint cimport int64_t

from .losses cimport Derivatives
from .threads cimport Job, Team


cdef class Gradients(Job):
    cdef readonly Py_ssize_t n_rows
    cdef readonly bint constant_hessian  # 1 on every row, and not stored
    cdef readonly double largest_gradient, largest_hessian  # in size
    cdef double[::1] gradient, hessian
    cdef Derivatives derivatives
    cdef bint unit_hessian, weighted
    cdef const double[::1] weights
    cdef Py_ssize_t output
    cdef int64_t[:, ::1] largest_by_thread
    cdef Team team

    cdef const double* hessian_from(self, Py_ssize_t start) noexcept nogil
