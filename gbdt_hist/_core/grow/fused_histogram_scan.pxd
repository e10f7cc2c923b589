from libc.stdint cimport uint64_t

from ..data.dataset cimport Block
from ..histogram cimport HistogramBuilder
from .split_finder cimport SplitFinder
from ..common.threads cimport Job


cdef class FusedHistogramScan(Job):
    cdef HistogramBuilder builder
    cdef SplitFinder finder
    cdef bint is_possible
    cdef Py_ssize_t min_kept_rows  # a leaf with fewer keeps no histogram
    cdef uint64_t[:, :, ::1] scratch  # by thread and plane
    cdef int first_side, n_sides

    cdef bint is_quicker(self) noexcept nogil
    cdef int find(self, int n_searches, bint subtract) except -1 nogil
    cdef void build_and_scan(self, const Block* block, int thread) noexcept nogil
    cdef void build_and_scan_in_scratch(self, const Block* block, int side, int thread) noexcept nogil
