from libc.stdint cimport int64_t, uint32_t, uint64_t

from ..common.packed_sums cimport QuantizationScale, Packing, Sums
from .gradients cimport Gradients
from ..common.threads cimport Job, Team


cdef class Quantizer(Job):
    cdef Packing packing
    cdef QuantizationScale scale
    cdef Sums total
    cdef uint64_t[:, ::1] words  # planes by rows
    cdef Gradients gradients
    cdef uint32_t seed
    cdef int64_t[:, ::1] totals_by_thread
    cdef Team team
