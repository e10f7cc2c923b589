from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..histogram cimport HistogramBuilder
from .split_finder cimport SplitFinder


cdef class Exchange:
    cdef HistogramBuilder builder
    cdef SplitFinder finder
    cdef bint allows_subsets  # whether the layout of histograms may change from tree to tree
    cdef Py_ssize_t min_kept_rows  # a leaf with fewer keeps no histogram

    cdef int find(self) except -1 nogil
    cdef int build(self) except -1 nogil


cdef class SharedSearch(Exchange):
    cdef object cluster
    cdef uint8_t[::1] message

    cdef reduce_scatter(self, list shares)
    cdef agree_on_best_splits(self)
    cdef Py_ssize_t copy_cells(
        self, uint64_t* histogram, const int64_t[::1] slots, uint64_t* words, bint add
    ) except -1
