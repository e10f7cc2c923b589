from ..common.heap cimport Heap


cdef class Speculation:
    cdef Py_ssize_t max_batch, max_ahead
    cdef double max_work
    cdef Heap waiting  # leaves that have a split, by priority
    cdef Heap ahead  # those that were split before their turn, and still await it
    cdef double[::1] works  # by node; negative once it is split
    cdef double cutoff  # the priority that this tree's splits are expected to reach
    cdef double latest  # the priority of the split whose turn came last

    cdef void start_tree(self) noexcept nogil
    cdef void offer(self, Py_ssize_t node, double priority, double work) noexcept nogil
    cdef Py_ssize_t take_turn(
        self, Py_ssize_t node, double priority, Py_ssize_t n_left, Py_ssize_t* batch
    ) noexcept nogil
    cdef bint is_likely(self, double priority, Py_ssize_t n_left) noexcept nogil
