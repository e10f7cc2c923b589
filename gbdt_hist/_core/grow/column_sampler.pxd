from libc.stdint cimport int32_t, uint8_t, uint32_t


cdef class ColumnSampler:
    cdef bint active
    cdef double share, tree_share
    cdef Py_ssize_t group_size, n_derived
    cdef const int32_t[::1] owners, usable, group_starts, group_members
    cdef uint8_t[::1] on_path, in_tree
    cdef uint8_t[:, ::1] allowed

    cdef void start_tree(self, uint32_t seed, const uint8_t* hidden) noexcept nogil
    cdef const uint8_t* choose(
        self, int place, const int32_t* path, Py_ssize_t depth, uint32_t seed
    ) noexcept nogil
    cdef void allow_groups(
        self, const int32_t* path, Py_ssize_t depth, uint8_t* allowed
    ) noexcept nogil
    cdef void limit_to_group_size(
        self, const int32_t* path, Py_ssize_t depth, uint8_t* allowed
    ) noexcept nogil
    cdef Py_ssize_t mark(self, const int32_t* path, Py_ssize_t depth, bint flag) noexcept nogil
    cdef void keep_share(self, double share, uint32_t seed, uint8_t* allowed) noexcept nogil
