from libc.stdint cimport uint64_t

from ..common.packed_sums cimport Packing, Sums
from ..data.dataset cimport Block, Dataset
from ..partition.partition cimport Partition
from ..objective.quantize cimport Quantizer
from ..common.threads cimport Job, Team


cdef struct BlockRows:
    # What one task sums: a block of features, over a leaf's rows in a range of stripes.
    const Block* block
    Py_ssize_t tag, first_stripe, stop_stripe


cdef struct Request:
    # One leaf to sum. Its first part is summed in `histogram`, and the others in partial ones.
    Py_ssize_t tag, n_rows
    uint64_t* histogram
    Py_ssize_t n_parts, first_partial
    bint flushes


cdef class Merge(Job):
    cdef const Request* requests
    cdef Py_ssize_t[::1] merged  # indices of the requests that have several parts
    cdef uint64_t[:, ::1] partials
    cdef Py_ssize_t n_summed_slots, plane_size, n_pieces
    cdef const Packing* packing


cdef class HistogramBuilder(Job):
    cdef Dataset dataset
    cdef Partition partition
    cdef Quantizer quantizer
    cdef Team team
    cdef Merge merge
    cdef uint64_t[:, ::1] scratch  # by thread: cells awaiting a flush; all zero between tasks
    cdef const Py_ssize_t[::1] blocks  # indices of the blocks to sum
    # The state of one `build`.
    cdef Request* requests
    cdef Py_ssize_t n_requests
    cdef Py_ssize_t[:, ::1] parts  # a request, and which of its parts

    cdef bint blocks_divide_evenly(self) noexcept nogil
    cdef void request(self, Py_ssize_t tag, uint64_t* histogram) noexcept nogil
    cdef int build(self) except -1 nogil
    cdef Py_ssize_t divide_into_parts(self) noexcept nogil
    cdef Py_ssize_t list_parts(self) noexcept nogil
    cdef void sum_without_flushes(
        self, BlockRows rows, uint64_t* cells, Py_ssize_t plane_size
    ) noexcept nogil
    cdef void sum_with_flushes(
        self, BlockRows rows, uint64_t* cells, uint64_t* scratch
    ) noexcept nogil
    cdef Sums sum_rows(self, Py_ssize_t tag) noexcept nogil
