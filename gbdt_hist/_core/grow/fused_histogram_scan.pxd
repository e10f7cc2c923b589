from libc.stdint cimport uint64_t

from ..histogram cimport HistogramBuilder
from .split_finder cimport SplitFinder
from ..common.threads cimport Job


cdef class FusedHistogramScan(Job):
    cdef HistogramBuilder builder
    cdef SplitFinder finder
    cdef Py_ssize_t min_kept_rows  # a leaf with fewer keeps no histogram
    cdef uint64_t[:, :, ::1] scratch  # by thread and plane
    cdef int first_side, n_sides

    cdef int find(self, int n_searches) except -1 nogil
