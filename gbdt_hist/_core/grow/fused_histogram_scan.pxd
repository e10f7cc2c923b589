from libc.stdint cimport uint64_t

from .histogram_builder cimport HistogramBuilder
from .split_finder cimport SplitFinder
from ..common.threads cimport Job


cdef class FusedHistogramScan(Job):
    cdef HistogramBuilder builder
    cdef SplitFinder finder
    cdef Py_ssize_t min_kept_rows  # a leaf with fewer keeps no histogram
    cdef uint64_t[:, :, ::1] scratch  # by thread and plane
    cdef int[::1] places  # of the searches to do
    cdef int n_places

    cdef int find(self) except -1 nogil
