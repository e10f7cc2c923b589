"""What every way of predicting shares, and the plain walk from each tree's root to a leaf."""

import numpy as np

from cpython.mem cimport PyMem_Free, PyMem_Malloc

from .tree cimport goes_left

cdef enum:
    # Pairs of a row and a tree that descend together.
    WALKERS = 256
    # A block of rows has at most so many values, or else is one row.
    BLOCK_VALUES = 65536
    # And at most so many pairs, so that Ctrl-C is soon seen.
    BLOCK_PAIRS = 262144
    LINE_BYTES = 64


cdef class Trees:
    """A forest's arrays as kernels read them. They must not change, and have been checked."""

    def __cinit__(self, forest):
        self.n_trees, self.n_outputs = forest.n_trees, forest.n_outputs
        self.splits, self.leaves = forest.splits, forest.leaves
        self.levels = np.append(forest.levels, np.int32(0))
        self.ranks = forest.ranks if len(forest.ranks) else np.zeros(1, np.uint8)
        self.split_offsets, self.level_offsets = forest.split_offsets, forest.level_offsets
        self.features = np.unique(forest.splits["feature"])
        self.slots = self.features.searchsorted(forest.splits["feature"]).astype(np.int32)
        self.last_positions = None, None
        self.feature_view, self.slot_view = self.features, self.slots


cdef class Prediction(Job):
    """One call: adds to `out` if that holds scores, and fills it if it holds leaf numbers."""

    cdef int start(self, Trees trees, table, out) except -1:
        self.trees = trees
        # For sparse input the reader makes a table as wide as the matrix, which is worth keeping.
        keys, positions = trees.last_positions
        is_known = keys is not None and keys == table.columns.keys()
        self.reader = Reader(table, trees.feature_view, positions if is_known else None)
        if self.reader.has_sparse and not is_known:
            trees.last_positions = set(table.columns), self.reader.positions.base
        self.wants_leaves = out.dtype.kind == "i"
        if out.shape != (table.n_rows, trees.n_trees if self.wants_leaves else trees.n_outputs):
            raise ValueError(f"An array of shape {out.shape} cannot take this prediction.")
        if self.wants_leaves:
            self.leaves = out
        else:
            self.scores = out
        return 0

    cdef int finish(self, Py_ssize_t block_rows, Py_ssize_t scratch_bytes, Team team) except -1:
        self.block_rows = block_rows
        self.scratch_bytes = (scratch_bytes // LINE_BYTES + 1) * LINE_BYTES
        self.memory = <char*>PyMem_Malloc(team.size * self.scratch_bytes + LINE_BYTES)
        if self.memory == NULL:
            raise MemoryError
        with nogil:
            team.run(self, self.reader.n_rows, block_rows)
        return 0

    cdef void* scratch(self, int thread) noexcept nogil:
        """This thread's memory, which starts on a cache line."""
        return self.memory + -<size_t>self.memory % <size_t>LINE_BYTES + thread * self.scratch_bytes

    def __dealloc__(self):
        PyMem_Free(self.memory)


def walk(Trees trees, table, out, Team team):
    cdef Walk job = Walk.__new__(Walk)
    job.start(trees, table, out)
    cdef Py_ssize_t n_features = job.reader.n_features
    cdef Py_ssize_t most = min(BLOCK_VALUES // (n_features + 1), BLOCK_PAIRS // (trees.n_trees + 1))
    cdef Py_ssize_t block_rows = max(1, min(most, WALKERS, job.reader.n_rows))
    job.finish(block_rows, block_rows * n_features * sizeof(double), team)


cdef struct Walker:
    const Split* splits
    const int32_t* slots
    const int32_t* levels
    const double* values
    Py_ssize_t node


cdef class Walk(Prediction):
    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Walker[WALKERS] walkers
        cdef double* values = <double*>self.scratch(thread)
        cdef Py_ssize_t n_rows = stop - start, first = 0, last
        self.reader.load(0, self.reader.n_features, start, n_rows, values, n_rows)
        while first < self.trees.n_trees:
            last = min(first + WALKERS // n_rows, self.trees.n_trees)
            self.set_out(walkers, first, last, values, n_rows)
            descend(walkers, (last - first) * n_rows, n_rows, &self.trees.ranks[0])
            self.record(walkers, first, last, start, stop)
            first = last

    cdef void set_out(
        self, Walker* walker, Py_ssize_t first, Py_ssize_t last, const double* values,
        Py_ssize_t n_rows,
    ) noexcept nogil:
        cdef Py_ssize_t tree, row, root
        for tree in range(first, last):
            root = self.trees.split_offsets[tree]
            for row in range(n_rows):
                walker.node = 0 if self.trees.split_offsets[tree + 1] > root else ~0
                if walker.node == 0:
                    walker.splits = &self.trees.splits[root]
                    walker.slots = &self.trees.slot_view[root]
                    walker.levels = &self.trees.levels[self.trees.level_offsets[tree]]
                    walker.values = values + row
                walker += 1

    cdef void record(
        self, const Walker* walker, Py_ssize_t first, Py_ssize_t last, Py_ssize_t start,
        Py_ssize_t stop,
    ) noexcept nogil:
        cdef Py_ssize_t tree, row, output = first % self.trees.n_outputs
        cdef const Leaf* leaves
        for tree in range(first, last):
            leaves = &self.trees.leaves[self.trees.split_offsets[tree] + tree]
            for row in range(start, stop):
                if self.wants_leaves:
                    self.leaves[row, tree] = ~walker.node
                else:
                    self.scores[row, output] += leaves[~walker.node].value
                walker += 1
            output = output + 1 if output + 1 < self.trees.n_outputs else 0


cdef void descend(
    Walker* walkers, Py_ssize_t n_walkers, Py_ssize_t stride, const uint8_t* ranks
) noexcept nogil:
    """Take each walker to its leaf. They step in turns, so no step waits or is mispredicted."""
    cdef (Walker*)[WALKERS] going
    cdef Walker* walker
    cdef const Split* split
    cdef Py_ssize_t i, n_going = 0
    cdef int32_t is_left
    for i in range(n_walkers):
        going[n_going] = walkers + i
        n_going += walkers[i].node >= 0
    while n_going:
        n_walkers, n_going = n_going, 0
        for i in range(n_walkers):
            walker = going[i]
            split = walker.splits + walker.node
            is_left = goes_left(
                split, walker.levels, ranks, walker.values[walker.slots[walker.node] * stride]
            ) != 0
            walker.node = split.right ^ ((split.left ^ split.right) & -is_left)
            going[n_going] = walker
            n_going += walker.node >= 0
