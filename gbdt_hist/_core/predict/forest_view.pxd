from libc.stdint cimport int32_t, int64_t, uint8_t

from ..data.reader cimport Reader
from ..common.threads cimport Job, Team
from ..common.tree cimport Leaf, Split


cdef class ForestView:
    cdef readonly Py_ssize_t n_trees, n_outputs
    cdef readonly object features  # the features that any split uses, sorted
    cdef readonly object feature_positions  # per split, the position of its feature in `features`
    cdef object feature_view
    cdef tuple sparse_cache
    cdef const Split[::1] splits
    cdef const Leaf[::1] leaves
    cdef const int32_t[::1] levels
    cdef const uint8_t[::1] ranks
    cdef const int64_t[::1] split_offsets, level_offsets

    cdef Reader reader_of(self, table)


cdef class BlockJob(Job):
    cdef ForestView trees
    cdef Reader reader
    cdef Py_ssize_t block_rows, scratch_bytes
    cdef char* memory

    cdef int run_all(self, Py_ssize_t block_rows, Py_ssize_t scratch_bytes, Team team) except -1
    cdef void* scratch(self, int thread) noexcept nogil


cdef class PredictionJob(BlockJob):
    cdef bint wants_leaves
    cdef Py_buffer out

    cdef int start(self, ForestView trees, table, out) except -1


cdef inline double* score_at(PredictionJob job, Py_ssize_t row, Py_ssize_t output) noexcept nogil:
    return <double*>(<char*>job.out.buf + row * job.out.strides[0] + output * job.out.strides[1])


cdef inline int32_t* leaf_at(PredictionJob job, Py_ssize_t row, Py_ssize_t tree) noexcept nogil:
    return <int32_t*>score_at(job, row, tree)
