from libc.stdint cimport int32_t, int64_t, uint16_t

from ..data.dataset cimport Dataset
from ..objective.gradients cimport Gradients
from ..common.leaf_index cimport LeafIndex
from ..data.reader cimport Reader
from ..common.threads cimport Job, Team

cdef enum:
    # Rows in a chunk. The leaves of a chunk share cache lines of X, so it should stay in cache.
    CHUNK_ROWS = 4096

cdef enum:
    # A leaf's first two columns, and the first of its features.
    HESSIAN, GRADIENT, FEATURES


cdef struct Range:
    # Of a column's finite values in the rows that the leaf learns from, on all workers.
    double low, high, n_finite
    double share  # of a feature's bins, those that the range touches
    double coverage  # its share of the interval of the feature's values that lead to the leaf


cdef struct Segment:
    # One leaf's rows within a chunk.
    Py_ssize_t n_rows, n_columns
    const uint16_t* rows  # from the start of the chunk
    double* values  # columns by rows


cdef class LeafColumns(Job):
    cdef Reader reader
    cdef Dataset dataset
    cdef Gradients gradients
    cdef Gradients sample  # those that the tree was grown on, which know the rows drawn
    cdef object leaf_of_row
    cdef LeafIndex leaf_index
    cdef Team team
    cdef const int32_t[::1] features  # those that a regression may read
    cdef int32_t[::1] positions  # per column of the table, its place in `features`, or -1
    cdef int32_t[::1] binned  # per column of the table, its place among the dataset's features
    cdef Py_ssize_t n_leaves, max_columns
    cdef int64_t[::1] first_columns  # per leaf, and the end of the last
    cdef int32_t[::1] column_positions  # per column that is a feature, its place in `features`
    cdef const double[:, ::1] limits  # per place in `features`: its range, with a margin
    cdef double[:, ::1] intervals  # per column that is a feature: the limits, cut by the splits
    cdef Range* ranges  # per column
    cdef double[:, ::1] range_memory
    cdef int64_t[:, :, ::1] extremes  # by thread and column: what `ranges` is made from
    cdef int32_t[:, ::1] marks  # by thread and place in `features`: 0 between uses
    cdef uint16_t[::1] rows
    cdef int32_t[:, :, ::1] starts  # by chunk and leaf: of its rows, and of its values
    cdef double[:, ::1] values  # by chunk

    cdef int gather(self, tree) except -1
    cdef double share_of_bins(self, Py_ssize_t column) noexcept
    cdef double coverage(self, Py_ssize_t column) noexcept
    cdef int trace_paths(self, tree) except -1
    cdef void sort_rows(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
    cdef void copy_features(
        self, Segment segment, Py_ssize_t leaf, Py_ssize_t start, int thread
    ) noexcept nogil
    cdef Segment segment(self, Py_ssize_t start, Py_ssize_t leaf) noexcept nogil
