"""Whether trees from outside are as tree.pxd describes. No other kernel checks anything."""

import numpy as np

cimport cython
from libc.math cimport isfinite, isnan
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memset

from ..common.tree cimport LISTED, RANKED, Leaf, Split


def invalid(fault):
    return ValueError(f"The model is not valid: {fault}.")


cdef inline int require(bint holds, str fault) except -1:
    if not holds:
        raise invalid(fault)
    return 0


@cython.final
cdef class TreeChecks:
    """For a forest whose arrays and offsets have been found to agree in size."""

    cdef const Split[::1] splits
    cdef const Leaf[::1] leaves
    cdef const int32_t[::1] levels, n_levels
    cdef const uint8_t[::1] ranks
    cdef const int64_t[::1] split_offsets, level_offsets
    # Scratch space for the nodes of one tree. Leaves stand before the root, so a child's number
    # indexes it directly. A branch on split or leaf would often be mispredicted.
    cdef uint8_t[::1] has_parent
    cdef int64_t[::1] counts, leftmost

    def __cinit__(self, forest):
        self.splits, self.leaves = forest.splits, forest.leaves
        self.levels, self.ranks = forest.levels, forest.ranks
        self.split_offsets, self.level_offsets = forest.split_offsets, forest.level_offsets
        n_nodes = 2 * self.splits.shape[0] + 2
        self.has_parent = np.empty(n_nodes, np.uint8)
        self.counts, self.leftmost = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)

    cpdef check_children(self, Py_ssize_t tree):
        """Raise a ValueError unless its splits form a tree, however the leaves are numbered."""
        cdef Py_ssize_t k, side, first = self.split_offsets[tree]
        cdef Py_ssize_t size = self.split_offsets[tree + 1] - first
        cdef uint8_t* has_parent = &self.has_parent[size + 1]
        cdef int32_t child
        memset(&self.has_parent[0], False, 2 * size + 1)
        for k in range(size):
            for side in range(2):
                child = self.splits[first + k].right if side else self.splits[first + k].left
                # That a child comes later than its parent rules out cycles.
                require(
                    (~size <= child) & (child < size) & ((child < 0) | (child > k)),
                    "a child is out of range, or comes before its parent",
                )
                # There are as many children as nodes below the root, so then all are reached.
                require(not has_parent[child], "a node has two parents")
                has_parent[child] = True

    def check_all(self, n_levels):
        """Raise a ValueError for any fault. `n_levels` is per feature, and -1 for a number."""
        cdef Py_ssize_t tree, k, n_trees = self.split_offsets.shape[0] - 1
        self.n_levels = n_levels
        self.check_numbers()
        for tree in range(n_trees):
            self.check_children(tree)
            self.check_numbering_and_counts(tree)
            for k in range(self.split_offsets[tree], self.split_offsets[tree + 1]):
                self.check_decision(tree, &self.splits[k])
        self.check_totals()

    cdef int check_numbers(self) except -1:
        cdef Py_ssize_t k
        cdef double cover = 0
        for k in range(self.leaves.shape[0]):
            require(self.leaves[k].cover >= 0, "a sum of sample weights is negative or NaN")
            cover += self.leaves[k].cover
            require(not isnan(self.leaves[k].weight), "a weight is NaN")
            require(self.leaves[k].count >= 0, "a count of rows is negative")
        for k in range(self.splits.shape[0]):
            require(self.splits[k].gain >= 0, "a gain is negative or NaN")
            require(not isnan(self.splits[k].weight), "a weight is NaN")
            require(self.splits[k].count >= 0, "a count of rows is negative")
        return require(isfinite(2 * cover), "its sample weights have no finite sum")

    cdef int check_numbering_and_counts(self, Py_ssize_t tree) except -1:
        cdef Py_ssize_t k, first = self.split_offsets[tree]
        cdef Py_ssize_t size = self.split_offsets[tree + 1] - first
        cdef int64_t* counts = &self.counts[size + 1]
        cdef int64_t* leftmost = &self.leftmost[size + 1]
        cdef const Split* split
        for k in range(size + 1):
            counts[~k], leftmost[~k] = self.leaves[first + tree + k].count, k
        for k in reversed(range(size)):
            split = &self.splits[first + k]
            counts[k], leftmost[k] = split.count, leftmost[split.left]
            require(
                leftmost[split.right] == k + 1,
                "its leaves are not numbered in the order of the splits",
            )
            require(
                split.count - counts[split.left] == counts[split.right],
                "a split's count of rows is not that of its children",
            )
        return 0

    cdef inline int check_decision(self, Py_ssize_t tree, const Split* split) except -1:
        require(0 <= split.missing_left | split.zero_is_missing <= 1, "a flag is neither 0 nor 1")
        require(not (split.zero_is_missing and split.categorical), "a level is taken for zero")
        require(0 <= split.feature < self.n_levels.shape[0], "a split's feature does not exist")
        cdef Py_ssize_t n_levels = self.n_levels[split.feature]
        require(
            split.categorical in (LISTED, RANKED) if n_levels >= 0 else split.categorical == 0,
            "a split is not of its feature's kind",
        )
        cdef Py_ssize_t room = self.level_offsets[tree + 1] - self.level_offsets[tree]
        require(
            split.first_level >= 0
            and 0 <= split.n_levels <= (room - split.first_level) * (split.categorical == LISTED),
            "a split's levels are out of range",
        )
        if split.categorical == RANKED:
            return self.check_ranking(split, n_levels)
        if split.categorical:
            return self.check_list(self.level_offsets[tree] + split.first_level, split, n_levels)
        return require(not isnan(split.threshold), "a threshold is NaN")

    cdef int check_list(self, Py_ssize_t first, const Split* split, Py_ssize_t n_levels) except -1:
        cdef Py_ssize_t i
        for i in range(first, first + split.n_levels):
            require(0 <= self.levels[i] < n_levels, "a split names a level that does not exist")
            require(
                i == first or self.levels[i] > self.levels[i - 1], "a split's levels are not sorted"
            )
        return 0

    cdef int check_ranking(self, const Split* split, Py_ssize_t n_levels) except -1:
        require(
            split.first_level + n_levels < min(self.ranks.shape[0], INT32_MAX),
            "a split's ranking is out of range",
        )
        require(
            0 <= split.threshold < 255 and split.threshold == <int>split.threshold,
            "a split's threshold is not a rank",
        )
        return require(
            (self.ranks[split.first_level] <= split.threshold) == split.missing_left,
            "a split and its ranking disagree on missing values",
        )

    cdef int check_totals(self) except -1:
        cdef Py_ssize_t k, n_listed = 0, n_ranked = 0
        cdef double gain = 0
        for k in range(self.splits.shape[0]):
            gain += self.splits[k].gain
            n_listed += self.splits[k].n_levels
            n_ranked += self.splits[k].categorical == RANKED
        # Doubled, so that the gains overflow in no order of summing.
        require(isfinite(2 * gain), "its gains have no finite sum")
        require(n_listed == self.levels.shape[0], "its splits do not account for its levels")
        return require(n_ranked or not self.ranks.shape[0], "it has ranks that no split reads")
