from libc.stdint cimport uint8_t, uint64_t

from ..common.packed_sums cimport Sums
from .histogram_builder cimport HistogramBuilder
from .histogram_pool cimport HistogramPool
from .split_finder cimport SplitFinder


cdef class Exchange:
    cdef HistogramBuilder builder
    cdef SplitFinder finder
    cdef Py_ssize_t n_block_sharers  # the workers that divide the blocks of features
    cdef Py_ssize_t min_kept_rows  # a leaf with fewer keeps no histogram

    cdef divide_work(self)
    cdef Sums sum_root(self, HistogramPool pool) except *
    cdef int find(self) except -1 nogil
    cdef int build(self) except -1 nogil


cdef class SharedSearch(Exchange):
    cdef object cluster
    cdef uint8_t[::1] message  # of best splits
    cdef object packer, taken  # `taken` has room for the words of all shares

    cdef assign_panels(self)
    cdef slots_of_panels(self, const uint8_t[::1] is_chosen)
    cdef merge_histograms(self, list shares, Sums* totals)
    cdef take_cells(self, list share, const Sums* totals, uint64_t[:, ::1] words)
    cdef put_cells(self, list share, const uint64_t[:, ::1] words)
    cdef agree_on_best_splits(self)
    cdef bytes describe_best_splits(self)
