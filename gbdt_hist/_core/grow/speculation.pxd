from ..common.heap cimport Heap


cdef class Speculation:
    cdef Py_ssize_t max_batch, max_speculative
    cdef double max_work
    cdef Heap candidates  # leaves with a possible split, by priority
    cdef Heap speculative  # splits that were made early, and are not in the tree yet
    cdef double[::1] work_of_node  # by node; negative once it is split
    cdef double cutoff  # the priority that this tree's splits are expected to reach
    cdef double last_priority  # of the split that was last written into the tree

    cdef void start_tree(self) noexcept nogil
    cdef void add_candidate(self, Py_ssize_t node, double priority, double work) noexcept nogil
    cdef Py_ssize_t choose_batch(
        self, Py_ssize_t node, double priority, Py_ssize_t n_remaining, Py_ssize_t* batch
    ) noexcept nogil
    cdef bint is_likely(self, double priority, Py_ssize_t n_remaining) noexcept nogil
