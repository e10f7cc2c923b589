from libc.stdint cimport int32_t, int64_t, uint8_t

from .predict_bins cimport RowBlock, Test

cpdef enum:
    # A replay holds a leaf's number in a byte, and so takes only this many splits of a tree.
    MAX_REPLAYED = 255


cdef struct Turn:
    Test test
    int32_t[2] children  # left and right


cdef class Tails:
    cdef const int64_t[::1] split_offsets
    cdef Turn[::1] turns
    cdef int32_t[::1] resumes

    cdef void walk(
        self, Py_ssize_t tree, const uint8_t* replayed, RowBlock block, int32_t* ends
    ) noexcept nogil
