"""Writes splits of bins into a `Tree`, which has the user's columns and raw thresholds."""

import numpy as np

from ..common.tree import LEAF, SPLIT, Tree

from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.string cimport memset

from ..data.dataset cimport Feature

cdef object LEVEL = np.dtype(np.int32), NO_LEVELS = np.empty(0, np.int32)


cdef class TreeWriter:
    def __init__(self, Dataset dataset, Py_ssize_t max_leaves, Py_ssize_t max_left_bins):
        self.dataset = dataset
        self.splits = np.zeros(max_leaves, SPLIT)
        self.levels = np.empty(max_leaves * max_left_bins, np.int32)
        self.parents = np.empty(max_leaves, np.int32)

    cdef void start_tree(self) noexcept nogil:
        self.n_leaves, self.n_levels, self.parents[0] = 1, 0, -1

    cdef void split(self, Py_ssize_t leaf, const Candidate* best, double gain) noexcept nogil:
        """The left child keeps the leaf's number, and the right child takes the next one."""
        cdef const Feature* feature = &self.dataset.features[best.feature]
        cdef Py_ssize_t i, index = self.n_leaves - 1, parent = self.parents[leaf]
        cdef Split* split = &self.splits[index]
        memset(split, 0, sizeof(Split))
        split.feature, split.categorical = feature.source, feature.categorical
        split.gain, split.missing_left = gain, best.missing_left
        split.left, split.right = ~leaf, ~self.n_leaves
        if feature.categorical:
            split.first_level = self.n_levels
            for i in range(best.left_bins[0] == 0, best.n_left_bins):
                self.levels[self.n_levels] = best.left_bins[i] - 1
                self.n_levels += 1
            split.n_levels = self.n_levels - split.first_level
        else:
            split.threshold = self.dataset.thresholds[feature.first_bin + best.last_left_bin]
        if parent >= 0 and self.splits[parent].left == ~leaf:
            self.splits[parent].left = index
        elif parent >= 0:
            self.splits[parent].right = index
        self.parents[leaf] = self.parents[self.n_leaves] = index
        self.n_leaves += 1

    cdef finish(self):
        """The tree. Its values, counts and weights are still 0."""
        return Tree(
            copied(&self.splits[0], (self.n_leaves - 1) * sizeof(Split), SPLIT),
            np.zeros(self.n_leaves, LEAF),
            copied(&self.levels[0], self.n_levels * sizeof(int32_t), LEVEL)
            if self.n_levels else NO_LEVELS,
        )


cdef copied(const void* start, Py_ssize_t n_bytes, dtype):
    # NumPy copies records field by field, which takes as long as growing a small tree.
    return np.frombuffer(PyByteArray_FromStringAndSize(<char*>start, n_bytes), dtype)
