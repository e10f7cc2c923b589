from libc.stdint cimport uint64_t

from .dataset cimport Block, Dataset
from .partition cimport Partition
from .quantize cimport Quantizer
from .threads cimport Job, Team


cdef class Merge(Job):
    cdef uint64_t* histogram
    cdef uint64_t[:, ::1] partials
    cdef Py_ssize_t n_partials, n_planes, n_slots


cdef class HistogramBuilder(Job):
    cdef Dataset dataset
    cdef Partition partition
    cdef Quantizer quantizer
    cdef Team team
    cdef Merge merge
    cdef uint64_t[:, ::1] scratch  # by thread; all zero between tasks
    cdef Py_ssize_t leaf, n_parts

    cdef int build(self, Py_ssize_t leaf, uint64_t* histogram) except -1 nogil
    cdef void build_block(
        self, const Block* block, Py_ssize_t part, uint64_t* cells, uint64_t* scratch
    ) noexcept nogil
