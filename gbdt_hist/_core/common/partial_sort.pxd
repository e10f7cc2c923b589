from libc.stdint cimport int64_t


cdef void partial_sort(
    int64_t* keys, Py_ssize_t n_keys, Py_ssize_t n_low, Py_ssize_t n_high
) noexcept nogil
