from libc.stdint cimport int32_t, int64_t, uint8_t

from .predict_bins cimport RowBlock, ByteTest

cpdef enum:
    # The splits of a tree that batch_predict applies. It holds a leaf's number in a byte.
    MAX_BATCH_SPLITS = 255


cdef struct DeepNode:
    ByteTest test
    int32_t[2] children  # left and right


cdef class DeepTraversal:
    cdef const int64_t[::1] split_offsets
    cdef DeepNode[::1] nodes
    cdef int32_t[::1] next_nodes  # per leaf of batch_predict, the next split of it, or else ~leaf

    cdef void traverse(
        self, Py_ssize_t tree, const uint8_t* leaves, RowBlock block, int32_t* reached
    ) noexcept nogil
