from libc.stdint cimport uint64_t

from .common.packed_sums cimport Packing, Sums
from .data.dataset cimport Block, Dataset
from .partition.partition cimport Partition
from .objective.quantize cimport Quantizer
from .common.threads cimport Job, Team


cdef struct BlockRows:
    # What one task sums: a block of features, over a leaf's rows in a range of stripes.
    const Block* block
    Py_ssize_t leaf, first_stripe, stop_stripe


cdef class Merge(Job):
    cdef uint64_t* histogram
    cdef uint64_t[:, ::1] partials
    cdef Py_ssize_t n_partials, n_planes, n_slots
    cdef const Packing* row_packing  # NULL unless the sums are still in its format for rows


cdef class HistogramBuilder(Job):
    cdef Dataset dataset
    cdef Partition partition
    cdef Quantizer quantizer
    cdef Team team
    cdef Merge merge
    cdef uint64_t[:, ::1] scratch  # by thread: cells awaiting a flush; all zero between tasks
    cdef const Py_ssize_t[::1] blocks  # indices of the blocks to sum
    # The state of one `build`.
    cdef Py_ssize_t leaf, n_parts
    cdef bint flushes

    cdef bint blocks_divide_evenly(self) noexcept nogil
    cdef int build(self, Py_ssize_t leaf, uint64_t* histogram) except -1 nogil
    cdef void sum_without_flushes(
        self, BlockRows rows, uint64_t* cells, Py_ssize_t plane_size
    ) noexcept nogil
    cdef void sum_with_flushes(
        self, BlockRows rows, uint64_t* cells, uint64_t* scratch
    ) noexcept nogil
    cdef Sums sum_rows(self, Py_ssize_t leaf) noexcept nogil
