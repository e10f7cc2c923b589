from libc.stdint cimport int32_t, int64_t, uint8_t

from .reader cimport Reader
from .threads cimport Job, Team
from .tree cimport Leaf, Split


cdef class Trees:
    cdef readonly Py_ssize_t n_trees, n_outputs
    cdef readonly object features  # those that any split uses, sorted
    cdef readonly object slots  # per split, the position of its feature in `features`
    cdef tuple last_positions
    cdef const int32_t[::1] feature_view, slot_view
    cdef const Split[::1] splits
    cdef const Leaf[::1] leaves
    cdef const int32_t[::1] levels
    cdef const uint8_t[::1] ranks
    cdef const int64_t[::1] split_offsets, level_offsets


cdef class Prediction(Job):
    cdef Trees trees
    cdef Reader reader
    # One of these two is filled. `scores` is rows by outputs, and `leaves` rows by trees.
    cdef bint wants_leaves
    cdef double[:, :] scores
    cdef int32_t[:, ::1] leaves
    cdef Py_ssize_t block_rows, scratch_bytes
    cdef char* memory

    cdef int start(self, Trees trees, table, out) except -1
    cdef int finish(self, Py_ssize_t block_rows, Py_ssize_t scratch_bytes, Team team) except -1
    cdef void* scratch(self, int thread) noexcept nogil
