"""Finishes the batch prediction of trees that have more than 256 leaves.

    for row in block:
        node = next_nodes[leaf[row]]  # where batch_predict left the row
        while node is a split:
            node = node.children[columns[node.column, row] & node.mask >= node.limit]

Most rows pass mainly the first splits of a tree, so only a few levels remain. They are tested on
the same columns of bytes as in batch_predict.pyx. A `DeepNode` has the index of its split.
"""

import numpy as np

from .predict_bins cimport MAX_BLOCK_ROWS, ByteTest
from .forest_view cimport ForestView


cdef DeepNode node_
cdef object DEEP_NODE = np.asarray(<DeepNode[:1]>&node_).dtype


cdef class DeepTraversal:
    """`tests` has each split's test, and `divided` the leaf that it divided."""

    def __cinit__(self, ForestView trees, const ByteTest[::1] tests, const int32_t[::1] divided):
        cdef Py_ssize_t tree, first, n_splits, k
        cdef DeepNode* node
        self.nodes, self.split_offsets = np.empty(tests.shape[0], DEEP_NODE), trees.split_offsets
        self.next_nodes = np.empty(trees.leaves.shape[0], np.int32)
        for tree in range(trees.n_trees):
            first = trees.split_offsets[tree]
            n_splits = trees.split_offsets[tree + 1] - first
            for k in range(n_splits + 1):
                self.next_nodes[first + tree + k] = ~k
            for k in reversed(range(MAX_BATCH_SPLITS, n_splits)):
                self.next_nodes[first + tree + divided[first + k]] = k
                node = &self.nodes[first + k]
                node.test = tests[first + k]
                node.children = [trees.splits[first + k].left, trees.splits[first + k].right]

    cdef void traverse(
        self, Py_ssize_t tree, const uint8_t* leaves, RowBlock block, int32_t* reached
    ) noexcept nogil:
        """Fill `reached` with each row's ~leaf. Rows descend together, to avoid mispredictions."""
        cdef const DeepNode* nodes = &self.nodes[0] + self.split_offsets[tree]
        cdef const int32_t* next_nodes = &self.next_nodes[self.split_offsets[tree] + tree]
        cdef const DeepNode* node
        cdef int32_t[MAX_BLOCK_ROWS] active
        cdef Py_ssize_t i, row, n_rows = block.n_rows, n_active = 0
        cdef int32_t child
        cdef uint8_t byte
        for row in range(n_rows):
            reached[row] = child = next_nodes[leaves[row]]
            active[n_active] = row
            n_active += child >= 0
        while n_active:
            n_rows, n_active = n_active, 0
            for i in range(n_rows):
                row = active[i]
                node = nodes + reached[row]
                byte = block.columns[node.test.column * block.width + row] & node.test.mask
                child = node.children[byte >= node.test.limit]
                reached[row], active[n_active] = child, row
                n_active += child >= 0
