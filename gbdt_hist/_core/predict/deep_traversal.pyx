"""Takes rows from where the replay of a large tree left them to their leaves.

The first splits of a tree are those that most rows pass, so only a few steps remain. They read the
replay's columns of bytes.
"""

import numpy as np

from .predict_bins cimport MAX_BLOCK_ROWS, Test
from .forest_view cimport Trees


cdef Turn turn_
cdef object TURN = np.asarray(<Turn[:1]>&turn_).dtype


cdef class Tails:
    """`tests` has each split's test, and `divided` the leaf that it divided."""

    def __cinit__(self, Trees trees, const Test[::1] tests, const int32_t[::1] divided):
        cdef Py_ssize_t tree, first, n_splits, k
        cdef Turn* turn
        self.turns, self.split_offsets = np.empty(tests.shape[0], TURN), trees.split_offsets
        # Per leaf, the next split to divide it after the replay, or else ~leaf.
        self.resumes = np.empty(trees.leaves.shape[0], np.int32)
        for tree in range(trees.n_trees):
            first = trees.split_offsets[tree]
            n_splits = trees.split_offsets[tree + 1] - first
            for k in range(n_splits + 1):
                self.resumes[first + tree + k] = ~k
            for k in reversed(range(MAX_REPLAYED, n_splits)):
                self.resumes[first + tree + divided[first + k]] = k
                turn = &self.turns[first + k]
                turn.test = tests[first + k]
                turn.children = [trees.splits[first + k].left, trees.splits[first + k].right]

    cdef void walk(
        self, Py_ssize_t tree, const uint8_t* replayed, RowBlock block, int32_t* ends
    ) noexcept nogil:
        """Fill `ends` with ~leaf for each row. Rows step in turns, so no step is mispredicted."""
        cdef const Turn* turns = &self.turns[0] + self.split_offsets[tree]
        cdef const int32_t* resumes = &self.resumes[self.split_offsets[tree] + tree]
        cdef const Turn* turn
        cdef int32_t[MAX_BLOCK_ROWS] going
        cdef Py_ssize_t i, row, n_rows = block.n_rows, n_going = 0
        cdef int32_t node
        cdef uint8_t byte
        for row in range(n_rows):
            ends[row] = node = resumes[replayed[row]]
            going[n_going] = row
            n_going += node >= 0
        while n_going:
            n_rows, n_going = n_going, 0
            for i in range(n_rows):
                row = going[i]
                turn = turns + ends[row]
                byte = block.columns[turn.test.column * block.width + row] & turn.test.mask
                node = turn.children[byte >= turn.test.limit]
                ends[row], going[n_going] = node, row
                n_going += node >= 0
