from libc.stdint cimport int32_t, uint64_t


cdef class HistogramPool:
    cdef uint64_t[::1] words
    cdef Py_ssize_t capacity, size, n_free
    cdef int32_t[::1] free, tag_of_index, index_of_tag
    cdef double[::1] priority

    cdef void reset(self, Py_ssize_t size) noexcept nogil
    cdef uint64_t* find(self, Py_ssize_t tag) noexcept nogil
    cdef void acquire(self, Py_ssize_t tag) noexcept nogil
    cdef void hand_over(self, Py_ssize_t tag, Py_ssize_t new_tag) noexcept nogil
    cdef void keep(self, Py_ssize_t tag, double priority) noexcept nogil
    cdef void release(self, Py_ssize_t tag) noexcept nogil
