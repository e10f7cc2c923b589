"""Bounded memory for the histograms of leaves that may yet be split.

The pool is one array of `capacity` histograms. A leaf is known by its tag (see node.pxd).
`index_of_tag` gives the index of its histogram or -1, `tag_of_index` is the reverse, and `free` is
a stack of unused indices.
"""

import numpy as np

from ..data.dataset import aligned_zeros

from libc.math cimport INFINITY


cdef class HistogramPool:
    """When full, it evicts the lowest priority. Both children of that leaf are then summed."""

    def __init__(self, Py_ssize_t max_tags, Py_ssize_t capacity, Py_ssize_t max_size):
        self.capacity = capacity
        self.words = aligned_zeros(self.capacity * max_size + 1, np.uint64)
        self.free, self.tag_of_index = np.empty((2, self.capacity), np.int32)
        self.priority = np.empty(self.capacity)
        self.index_of_tag = np.empty(max_tags, np.int32)

    cdef void reset(self, Py_ssize_t size) noexcept nogil:
        """Free all histograms, which are `size` words from now on."""
        cdef Py_ssize_t i
        self.size = size
        self.n_free = self.capacity
        for i in range(self.capacity):
            self.free[i] = self.capacity - 1 - i
        for i in range(self.index_of_tag.shape[0]):
            self.index_of_tag[i] = -1

    cdef uint64_t* find(self, Py_ssize_t tag) noexcept nogil:
        cdef int32_t index = self.index_of_tag[tag]
        return NULL if index < 0 else &self.words[index * self.size]

    cdef void acquire(self, Py_ssize_t tag) noexcept nogil:
        """Give the leaf an uninitialised histogram, which is not evicted before `keep`."""
        cdef Py_ssize_t i, lowest = 0
        if self.n_free == 0:
            for i in range(self.capacity):
                if self.priority[i] < self.priority[lowest]:
                    lowest = i
            self.release(self.tag_of_index[lowest])
        self.n_free -= 1
        self.index_of_tag[tag] = self.free[self.n_free]
        self.hand_over(tag, tag)

    cdef void hand_over(self, Py_ssize_t tag, Py_ssize_t new_tag) noexcept nogil:
        cdef int32_t index = self.index_of_tag[tag]
        self.index_of_tag[tag] = -1
        self.index_of_tag[new_tag] = index
        self.tag_of_index[index] = new_tag
        self.priority[index] = INFINITY

    cdef void keep(self, Py_ssize_t tag, double priority) noexcept nogil:
        self.priority[self.index_of_tag[tag]] = priority

    cdef void release(self, Py_ssize_t tag) noexcept nogil:
        if self.index_of_tag[tag] >= 0:
            self.free[self.n_free] = self.index_of_tag[tag]
            self.n_free += 1
            self.index_of_tag[tag] = -1
