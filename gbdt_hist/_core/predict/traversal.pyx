"""Prediction by walking from each tree's root to a leaf.

Many pairs of a row and a tree step in turns, so no step waits for the last or is mispredicted.
"""

import numpy as np

from ..data.fast_input import plain_rows

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, uint16_t

from .forest_view cimport Prediction, Trees, leaf_at, score_at
from ..common.threads cimport Team
from ..common.tree cimport Split, goes_left

cdef enum:
    # Pairs of a row and a tree that descend together.
    WALKERS = 512
    # A block has at most so many rows.
    BLOCK_ROWS = 256
    # And at most so many copied values, or else is one row.
    BLOCK_VALUES = 65536
    # And at most so many pairs, so that Ctrl-C is soon seen.
    BLOCK_PAIRS = 262144
    # Beyond so many rows, the set-up of a batch hardly counts.
    FEW_ROWS = 32

cdef enum:
    LEFT, MISSING, RIGHT


cdef struct FlatNode:
    # A split in half a cache line. Splits and leaves are numbered through the whole forest.
    double threshold
    int32_t[3] children  # by LEFT, MISSING and RIGHT: a split, or ~leaf
    int32_t[2] columns  # of its feature: in the user's matrix, and in a copy of those in use
    int32_t first_level  # of its tree, or -1 if the feature is a number


cdef struct Walker:
    int32_t node
    uint16_t row
    uint16_t number  # of the pair, tree after tree


cdef struct WalkedRows:
    Py_ssize_t start, n_rows
    (const char*)[BLOCK_ROWS] rows
    Py_ssize_t column_stride
    bint is_copy, is_single


cdef FlatNode node_
cdef object NODE = np.asarray(<FlatNode[:1]>&node_).dtype
cdef set FLOATS = {np.dtype(np.float32), np.dtype(np.float64)}
cdef object empty = np.empty, ndarray = np.ndarray


cdef class FlatForest:
    """A forest laid out for walking."""

    cdef Trees trees
    cdef FlatNode[::1] nodes
    cdef int32_t[::1] roots
    cdef bint has_levels

    def __cinit__(self, Trees trees):
        cdef const int32_t[::1] slots = trees.slots
        cdef Py_ssize_t tree, first, k
        cdef const Split* split
        cdef FlatNode* node
        if max(trees.leaves.shape[0], trees.levels.shape[0]) >= 2**31:
            raise ValueError("The model has over 2,147,483,647 leaves or listed levels in all.")
        self.trees = trees
        self.nodes = np.empty(trees.splits.shape[0], NODE)
        self.roots = np.empty(trees.n_trees, np.int32)
        for tree in range(trees.n_trees):
            first = trees.split_offsets[tree]
            self.roots[tree] = ~(first + tree)
            for k in range(first, trees.split_offsets[tree + 1]):
                self.roots[tree] = first
                split, node = &trees.splits[k], &self.nodes[k]
                node.threshold, node.columns = split.threshold, [split.feature, slots[k]]
                node.children[LEFT] = in_forest(split.left, first, tree)
                node.children[RIGHT] = in_forest(split.right, first, tree)
                node.children[MISSING] = node.children[RIGHT * (1 - split.missing_left)]
                node.first_level = trees.level_offsets[tree] if split.categorical else -1
                self.has_levels |= split.categorical != 0

    def predict(self, table, out, Team team):
        cdef Walk job = Walk.__new__(Walk)
        job.start(self.trees, table, out)
        job.layout = self
        job.copies = bool(table.columns) or not job.borrow(table.matrix)
        cdef Py_ssize_t n_copied = job.reader.n_features * job.copies
        cdef Py_ssize_t most = min(
            BLOCK_VALUES // (n_copied + 1), BLOCK_PAIRS // (self.trees.n_trees + 1)
        )
        cdef Py_ssize_t block_rows = max(1, min(most, BLOCK_ROWS, job.reader.n_rows))
        job.run_all(block_rows, block_rows * n_copied * sizeof(double), team)


cdef class Shortcut:
    """Scores a few plain rows with none of the set-up of a batch, which would double their time."""

    cdef object lay_out  # gives the nodes, which a model that sees only batches never needs
    cdef FlatForest layout
    cdef const double[::1] base_score
    cdef Py_ssize_t width, most_rows

    def __cinit__(self, lay_out, base_score, Py_ssize_t width, Py_ssize_t most_rows):
        self.lay_out, self.base_score, self.width = lay_out, base_score, width
        self.most_rows = min(most_rows, FEW_ROWS)

    def raw_scores(self, X):
        """Rows by outputs. None unless X is a short list or float array of this width."""
        cdef Walk job = Walk.__new__(Walk)
        cdef WalkedRows block
        cdef Py_ssize_t row, output, n_outputs = self.base_score.shape[0]
        if type(X) is list and len(X) <= self.most_rows:
            X = plain_rows(X, self.width)
        if not job.borrow(X) or job.matrix.shape[1] != self.width:
            return None
        block.start, block.n_rows = 0, job.matrix.shape[0]
        if not 0 < block.n_rows <= self.most_rows:
            return None
        if self.layout is None:
            self.layout = self.lay_out()
        scores = empty((block.n_rows, n_outputs))
        PyObject_GetBuffer(scores, &job.out, PyBUF_STRIDES | PyBUF_WRITABLE)
        job.trees, job.layout = self.layout.trees, self.layout
        with nogil:
            for row in range(block.n_rows):
                for output in range(n_outputs):
                    score_at(job, row, output)[0] = self.base_score[output]
            job.find_block(&block, NULL)
            job.walk_block(&block)
        return scores


cdef inline int32_t in_forest(int32_t child, Py_ssize_t first, Py_ssize_t tree) noexcept:
    """`first + child`, or for a leaf `~(first + tree + ~child)`, with no branch to mispredict."""
    return first + child - (child < 0) * (2 * first + tree)


@cython.final
cdef class Walk(Prediction):
    cdef FlatForest layout
    cdef Py_buffer matrix
    cdef bint copies

    cdef bint borrow(self, matrix) except -1:
        """Whether it is a matrix of aligned floats, which is then read where it is."""
        if type(matrix) is not ndarray:
            return False
        if matrix.dtype not in FLOATS:
            return False
        PyObject_GetBuffer(matrix, &self.matrix, PyBUF_STRIDES)
        cdef const Py_ssize_t* strides = self.matrix.strides
        return (
            self.matrix.ndim == 2
            and (<Py_ssize_t>self.matrix.buf | strides[0] | strides[1]) % self.matrix.itemsize == 0
        )

    def __dealloc__(self):
        PyBuffer_Release(&self.matrix)

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef WalkedRows block
        block.start, block.n_rows = start, stop - start
        if self.copies:
            self.copy_block(&block, <double*>self.scratch(thread))
        else:
            self.find_block(&block, &self.reader.rows[start] if self.reader.has_rows else NULL)
        self.walk_block(&block)

    cdef void find_block(self, WalkedRows* block, const Py_ssize_t* rows) noexcept nogil:
        cdef Py_ssize_t i, row
        block.is_copy, block.is_single = False, self.matrix.itemsize == sizeof(float)
        block.column_stride = self.matrix.strides[1]
        for i in range(block.n_rows):
            row = rows[i] if rows else block.start + i
            block.rows[i] = <const char*>self.matrix.buf + row * self.matrix.strides[0]

    cdef void copy_block(self, WalkedRows* block, double* values) noexcept nogil:
        cdef Py_ssize_t i
        block.is_copy, block.is_single = True, False
        block.column_stride = block.n_rows * sizeof(double)
        self.reader.load(0, self.reader.n_features, block.start, block.n_rows, values, block.n_rows)
        for i in range(block.n_rows):
            block.rows[i] = <const char*>(values + i)

    cdef void walk_block(self, const WalkedRows* block) noexcept nogil:
        cdef Walker[WALKERS] walkers
        cdef int32_t[WALKERS] reached
        cdef Py_ssize_t n_rows = block.n_rows, first = 0, last, n_walkers
        while first < self.trees.n_trees:
            last = min(first + WALKERS // n_rows, self.trees.n_trees)
            n_walkers = set_out(&self.layout.roots[first], last - first, n_rows, walkers, reached)
            while n_walkers:
                n_walkers = self.step(walkers, n_walkers, block, reached)
            if self.wants_leaves:
                self.record_leaves(reached, first, last, block.start, n_rows)
            else:
                self.add_values(reached, first, last, block.start, n_rows)
            first = last

    cdef inline Py_ssize_t step(
        self, Walker* walkers, Py_ssize_t n_walkers, const WalkedRows* block, int32_t* reached
    ) noexcept nogil:
        """Take each walker to a child. Those still at a split move up; returns their count."""
        cdef const FlatNode* nodes = &self.layout.nodes[0]
        cdef const FlatNode* node
        cdef const char* cell
        cdef bint has_levels = self.layout.has_levels, is_single = block.is_single
        cdef Py_ssize_t side, n_going = 0, is_copy = block.is_copy, stride = block.column_stride
        cdef Walker walker
        cdef double value
        for walker in walkers[:n_walkers]:
            node = nodes + walker.node
            cell = block.rows[walker.row] + node.columns[is_copy] * stride
            value = (<const float*>cell)[0] if is_single else (<const double*>cell)[0]
            # NaN fails both comparisons.
            side = (value > node.threshold) + (not value <= node.threshold)
            if has_levels and node.first_level >= 0:
                side = RIGHT * (not goes_left(
                    &self.trees.splits[walker.node], &self.trees.levels[node.first_level],
                    &self.trees.ranks[0], value,
                ))
            walker.node = reached[walker.number] = node.children[side]
            walkers[n_going] = walker
            n_going += walker.node >= 0
        return n_going

    cdef void record_leaves(
        self, const int32_t* reached, Py_ssize_t first, Py_ssize_t last, Py_ssize_t start,
        Py_ssize_t n_rows,
    ) noexcept nogil:
        cdef Py_ssize_t tree, row, first_leaf
        for tree in range(first, last):
            first_leaf = self.trees.split_offsets[tree] + tree
            for row in range(n_rows):
                leaf_at(self, start + row, tree)[0] = ~reached[row] - first_leaf
            reached += n_rows

    cdef void add_values(
        self, const int32_t* reached, Py_ssize_t first, Py_ssize_t last, Py_ssize_t start,
        Py_ssize_t n_rows,
    ) noexcept nogil:
        cdef Py_ssize_t tree, row, i, n_outputs = self.trees.n_outputs
        cdef Py_ssize_t output = first % n_outputs, end = (last - first) * n_rows
        cdef double total
        for tree in range(min(n_outputs, last - first)):
            for row in range(n_rows):
                total, i = score_at(self, start + row, output)[0], tree * n_rows + row
                while i < end:
                    total += self.trees.leaves[~reached[i]].value
                    i += n_outputs * n_rows
                score_at(self, start + row, output)[0] = total
            output = output + 1 if output + 1 < n_outputs else 0


cdef inline Py_ssize_t set_out(
    const int32_t* roots, Py_ssize_t n_trees, Py_ssize_t n_rows, Walker* walkers, int32_t* reached
) noexcept nogil:
    """Put a walker for each row at each root that is a split, and return their count."""
    cdef Py_ssize_t number, tree = 0, row = 0, n_walkers = 0
    # One loop, since an inner one over a single row would take longer than the walk's first step.
    for number in range(n_trees * n_rows):
        reached[number] = roots[tree]
        walkers[n_walkers] = Walker(roots[tree], row, number)
        n_walkers += roots[tree] >= 0
        row += 1
        if row == n_rows:
            tree, row = tree + 1, 0
    return n_walkers
