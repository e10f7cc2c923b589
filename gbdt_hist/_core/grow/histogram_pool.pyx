"""Bounded memory for the histograms of leaves that may yet be split.

The pool is one array of `capacity` histograms. `held[leaf]` is the index of a leaf's histogram or
-1, `holder[index]` is the reverse, and `free` is a stack of unused indices.
"""

import numpy as np

from ..data.dataset import aligned_zeros

from libc.math cimport INFINITY


cdef class HistogramPool:
    """When full, it evicts the lowest priority. Both children of that leaf are then summed."""

    def __init__(self, Py_ssize_t max_leaves, Py_ssize_t capacity, Py_ssize_t max_size):
        self.capacity = capacity
        self.words = aligned_zeros(self.capacity * max_size + 1, np.uint64)
        self.free, self.holder = np.empty((2, self.capacity), np.int32)
        self.priority = np.empty(self.capacity)
        self.held = np.empty(max_leaves, np.int32)

    cdef void reset(self, Py_ssize_t size) noexcept nogil:
        """Free all histograms, which are `size` words from now on."""
        cdef Py_ssize_t i
        self.size = size
        self.n_free = self.capacity
        for i in range(self.capacity):
            self.free[i] = self.capacity - 1 - i
        for i in range(self.held.shape[0]):
            self.held[i] = -1

    cdef uint64_t* find(self, Py_ssize_t leaf) noexcept nogil:
        return NULL if self.held[leaf] < 0 else &self.words[self.held[leaf] * self.size]

    cdef void acquire(self, Py_ssize_t leaf) noexcept nogil:
        """Give the leaf an uninitialised histogram, which is not evicted before `keep`."""
        cdef Py_ssize_t i, lowest = 0
        if self.n_free == 0:
            for i in range(self.capacity):
                if self.priority[i] < self.priority[lowest]:
                    lowest = i
            self.release(self.holder[lowest])
        self.n_free -= 1
        self.held[leaf] = self.free[self.n_free]
        self.hand_over(leaf, leaf)

    cdef void hand_over(self, Py_ssize_t leaf, Py_ssize_t heir) noexcept nogil:
        cdef int32_t index = self.held[leaf]
        self.held[leaf] = -1
        self.held[heir] = index
        self.holder[index] = heir
        self.priority[index] = INFINITY

    cdef void keep(self, Py_ssize_t leaf, double priority) noexcept nogil:
        self.priority[self.held[leaf]] = priority

    cdef void release(self, Py_ssize_t leaf) noexcept nogil:
        if self.held[leaf] >= 0:
            self.free[self.n_free] = self.held[leaf]
            self.n_free += 1
            self.held[leaf] = -1
