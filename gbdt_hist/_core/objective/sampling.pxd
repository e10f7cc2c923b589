from libc.stdint cimport int64_t, uint8_t, uint32_t

from .gradients cimport Gradients
from ..common.threads cimport Job, Team


cdef struct Importance:
    # A row's importance is the length of (gradient * gradient_factor, hessian * hessian_factor).
    double gradient_factor, hessian_factor


cdef struct Probabilities:
    # Rows of importance above `high` are kept, and those from `low` up with chance `between`.
    double low, high, between
    # Any other row is drawn with chance `flat + slope * importance`.
    double flat, slope


cdef class Sample(Job):
    cdef Gradients gradients
    cdef Importance importance
    cdef Probabilities chances
    cdef uint32_t seed
    cdef bint counting
    cdef int64_t[:, ::1] by_thread
    cdef Team team
    cdef const uint8_t[::1] is_eligible
    cdef bint is_restricted

    cdef run_all(self, Py_ssize_t n_used)
