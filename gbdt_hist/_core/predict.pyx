"""The plain walk from each tree's root to a leaf."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from .reader cimport Reader
from .threads cimport Job, Team
from .tree cimport Leaf, Split, goes_left

cdef enum:
    BLOCK_ROWS = 128


cdef class Walk(Job):
    cdef Reader reader
    cdef const int32_t[::1] positions
    cdef const Split[::1] splits
    cdef const Leaf[::1] leaves
    cdef const int32_t[::1] levels
    cdef const int64_t[::1] split_offsets, level_offsets
    cdef double[:, :, ::1] blocks
    cdef double[:, :] scores

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t tree, row, first, node
        cdef const Split* split
        cdef const int32_t* levels
        cdef double value
        self.reader.load(
            0, self.reader.n_features, start, stop - start, &self.blocks[thread, 0, 0], BLOCK_ROWS
        )
        for tree in range(self.split_offsets.shape[0] - 1):
            first = self.split_offsets[tree]
            levels = &self.levels[self.level_offsets[tree]]
            for row in range(start, stop):
                node = 0 if self.split_offsets[tree + 1] > first else ~0
                while node >= 0:
                    split = &self.splits[first + node]
                    value = self.blocks[thread, self.positions[split.feature], row - start]
                    node = split.left if goes_left(split, levels, value) else split.right
                self.scores[row, tree % self.scores.shape[1]] += (
                    self.leaves[first + tree + ~node].value
                )


def add_leaf_values(forest, table, double[:, :] scores, Team team):
    """Add each tree's value to `scores`, which is rows by outputs."""
    cdef Walk walk = Walk()
    used = np.unique(forest.splits["feature"])
    walk.reader = Reader(table, used)
    walk.positions = np.searchsorted(used, np.arange(table.n_features)).astype(np.int32)
    walk.splits = forest.splits
    walk.leaves = forest.leaves
    walk.levels = np.append(forest.levels, np.int32(0))
    walk.split_offsets = forest.split_offsets
    walk.level_offsets = forest.level_offsets
    walk.blocks = np.empty((team.size, len(used) + 1, BLOCK_ROWS))
    walk.scores = scores
    with nogil:
        team.run(walk, scores.shape[0], BLOCK_ROWS)
