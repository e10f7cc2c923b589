from libc.stdint cimport int32_t, int64_t, uint8_t

from ..data.reader cimport Reader
from ..common.threads cimport Job, Team
from ..common.tree cimport Leaf, Split

cdef enum:
    # Rows in a block that RowPointers describe, at most.
    MAX_POINTED_ROWS = 256
    # Values of a leaf's vector that are added side by side: one AVX-512 vector of doubles.
    LANES = 8


cdef struct FlatTerm:
    double centre, slope
    int32_t[2] columns  # of its feature: in the user's matrix, and in a copy of the used ones


cdef struct RowPointers:
    # Where the feature values of a block's rows are.
    Py_ssize_t start, n_rows
    (const char*)[MAX_POINTED_ROWS] rows
    Py_ssize_t column_stride
    bint is_copy, is_float32


cdef class ForestView:
    cdef readonly Py_ssize_t n_trees, n_outputs, leaf_width, trees_per_round
    cdef readonly object features  # the features that any split uses, sorted
    cdef readonly object feature_positions  # per split, the position of its feature in `features`
    cdef object feature_view
    cdef tuple sparse_cache
    cdef const Split[::1] splits
    cdef const Leaf[::1] leaves
    cdef const int32_t[::1] levels
    cdef const uint8_t[::1] ranks
    cdef const int64_t[::1] split_offsets, level_offsets
    cdef bint has_terms
    cdef bint is_plain  # whether each leaf is just its `value`
    # Leaves by `leaf_width`, and then LANES spare values. Not set for plain leaves.
    cdef const double[::1] values
    # Value `i` has the terms from `term_starts[i]` to the next start. Not set without terms.
    cdef const int64_t[::1] term_starts
    cdef FlatTerm[::1] terms

    cdef lay_out_terms(self, forest)
    cdef Reader reader_of(self, table)


cdef class BlockJob(Job):
    cdef ForestView trees
    cdef Reader reader
    cdef Py_ssize_t block_rows, scratch_bytes
    cdef char* memory

    cdef int run_all(self, Py_ssize_t block_rows, Py_ssize_t scratch_bytes, Team team) except -1
    cdef void* scratch(self, int thread) noexcept nogil
    cdef void copy_rows(self, RowPointers* block, double* values) noexcept nogil


cdef class PredictionJob(BlockJob):
    cdef bint wants_leaves
    cdef Py_buffer out

    cdef int start(self, ForestView trees, table, out) except -1


cdef inline double* score_at(PredictionJob job, Py_ssize_t row, Py_ssize_t output) noexcept nogil:
    return <double*>(<char*>job.out.buf + row * job.out.strides[0] + output * job.out.strides[1])


cdef inline int32_t* leaf_at(PredictionJob job, Py_ssize_t row, Py_ssize_t tree) noexcept nogil:
    return <int32_t*>score_at(job, row, tree)
