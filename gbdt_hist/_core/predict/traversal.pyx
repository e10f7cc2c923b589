"""Prediction by traversing each tree from its root to a leaf. It suits a few rows.

    for row in rows:
        for t, tree in enumerate(trees):
            node = tree.root
            while node is a split:
                node = node.left if goes_left(node, row[node.feature]) else node.right
            scores[row, t % n_outputs] += node.value

All splits of the forest stand in one array of `FlatNode`, and values are read from the user's
matrix in place if it holds floats. A `Cursor` is one row's place in one tree. Hundreds of cursors
descend a level at a time, so that their loads overlap and no branch depends on the data.
"""

import numpy as np

from ..data.fast_input import floats_from_lists

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, uint16_t

from .forest_view cimport MAX_POINTED_ROWS
from .forest_view cimport PredictionJob, ForestView, RowPointers, leaf_at, score_at
from .leaf_scores cimport add_leaves
from ..common.threads cimport Team
from ..common.tree cimport LEFT, MISSING, RIGHT, Split, goes_left, side_of_number

cdef enum:
    # Cursors that descend together. They and their results stay in the first-level cache.
    MAX_CURSORS = 512
    # Rows in a block, at most. A block must leave cursors for at least one tree.
    BLOCK_ROWS = MAX_POINTED_ROWS
    # Values copied for a block, at most, unless it is one row. This bounds a thread's memory.
    BLOCK_VALUES = 65536
    # Rows times trees in a block, at most. Ctrl-C is only seen between blocks.
    BLOCK_PAIRS = 262144
    # Rows that a DirectPredictor takes, at most. Beyond them the set-up that it saves is slight.
    MAX_DIRECT_ROWS = 32


cdef struct FlatNode:
    # A split in half a cache line. Splits and leaves are numbered through the whole forest.
    double threshold
    int32_t[3] children  # by LEFT, MISSING and RIGHT: a split, or ~leaf
    int32_t[2] columns  # of its feature: in the user's matrix, and in a copy of the used ones
    int32_t first_level  # of its tree, or -1 if the threshold and children say all


cdef struct Cursor:
    int32_t node
    uint16_t row
    uint16_t number  # tree * n_rows + row, among the cursors that started together


cdef FlatNode node_
cdef object NODE = np.asarray(<FlatNode[:1]>&node_).dtype
cdef set FLOATS = {np.dtype(np.float32), np.dtype(np.float64)}
cdef object empty = np.empty, ndarray = np.ndarray


cdef class FlatForest:
    """A forest laid out for traversal."""

    cdef ForestView trees
    cdef FlatNode[::1] nodes
    cdef int32_t[::1] roots
    cdef bint has_levels

    def __cinit__(self, ForestView trees):
        cdef const int32_t[::1] positions = trees.feature_positions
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
                node.threshold, node.columns = split.threshold, [split.feature, positions[k]]
                node.children[LEFT] = in_forest(split.left, first, tree)
                node.children[RIGHT] = in_forest(split.right, first, tree)
                node.children[MISSING] = node.children[RIGHT * (1 - split.missing_left)]
                node.first_level = (
                    trees.level_offsets[tree] if split.categorical or split.zero_is_missing else -1
                )
                self.has_levels |= node.first_level >= 0

    def predict(self, table, out, Team team):
        cdef TraversalJob job = TraversalJob.__new__(TraversalJob)
        job.start(self.trees, table, out)
        job.flat = self
        job.copies = bool(table.columns) or not job.borrow_floats(table.matrix)
        cdef Py_ssize_t n_copied = job.reader.n_features * job.copies
        cdef Py_ssize_t most = min(
            BLOCK_VALUES // (n_copied + 1), BLOCK_PAIRS // (self.trees.n_trees + 1)
        )
        cdef Py_ssize_t block_rows = max(1, min(most, BLOCK_ROWS, job.reader.n_rows))
        job.run_all(block_rows, block_rows * n_copied * sizeof(double), team)


cdef class DirectPredictor:
    """Traverses a few rows of numbers straight from an array or list, with no Table or Team."""

    cdef object get_flat  # called on first use: a model that sees only batches needs no nodes
    cdef FlatForest flat
    cdef const double[::1] base_score
    cdef Py_ssize_t n_features, max_rows

    def __cinit__(self, get_flat, base_score, Py_ssize_t n_features, Py_ssize_t max_rows):
        self.get_flat, self.base_score, self.n_features = get_flat, base_score, n_features
        self.max_rows = min(max_rows, MAX_DIRECT_ROWS)

    def raw_scores(self, X):
        """Rows by outputs. None unless X is a short list or float array of the right width."""
        cdef TraversalJob job = TraversalJob.__new__(TraversalJob)
        cdef RowPointers block
        cdef Py_ssize_t row, output, n_outputs = self.base_score.shape[0]
        if type(X) is list and len(X) <= self.max_rows:
            X = floats_from_lists(X, self.n_features)
        if not job.borrow_floats(X) or job.matrix.shape[1] != self.n_features:
            return None
        block.start, block.n_rows = 0, job.matrix.shape[0]
        if not 0 < block.n_rows <= self.max_rows:
            return None
        with cython.critical_section(self):
            if self.flat is None:
                self.flat = self.get_flat()
            job.trees, job.flat = self.flat.trees, self.flat
        scores = empty((block.n_rows, n_outputs))
        PyObject_GetBuffer(scores, &job.out, PyBUF_STRIDES | PyBUF_WRITABLE)
        with nogil:
            for row in range(block.n_rows):
                for output in range(n_outputs):
                    score_at(job, row, output)[0] = self.base_score[output]
            job.point_to_rows(&block, NULL)
            job.traverse(&block)
        return scores


cdef inline int32_t in_forest(int32_t child, Py_ssize_t first, Py_ssize_t tree) noexcept:
    """`first + child`, or for a leaf `~(first + tree + ~child)`, with no branch to mispredict."""
    return first + child - (child < 0) * (2 * first + tree)


@cython.final
cdef class TraversalJob(PredictionJob):
    cdef FlatForest flat
    cdef Py_buffer matrix
    cdef bint copies  # whether rows are first copied, as doubles

    cdef bint borrow_floats(self, matrix) except -1:
        """Whether `matrix` is a 2-D array of aligned floats, which can be read in place."""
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
        cdef RowPointers block
        block.start, block.n_rows = start, stop - start
        if self.copies:
            self.copy_rows(&block, <double*>self.scratch(thread))
        else:
            self.point_to_rows(&block, &self.reader.rows[start] if self.reader.has_rows else NULL)
        self.traverse(&block)

    cdef void point_to_rows(self, RowPointers* block, const Py_ssize_t* rows) noexcept nogil:
        cdef Py_ssize_t i, row
        block.is_copy, block.is_float32 = False, self.matrix.itemsize == sizeof(float)
        block.column_stride = self.matrix.strides[1]
        for i in range(block.n_rows):
            row = rows[i] if rows else block.start + i
            block.rows[i] = <const char*>self.matrix.buf + row * self.matrix.strides[0]

    cdef void traverse(self, const RowPointers* block) noexcept nogil:
        cdef Cursor[MAX_CURSORS] cursors
        cdef int32_t[MAX_CURSORS] reached  # per cursor's number, its last node: finally ~leaf
        cdef const int32_t* roots
        cdef Py_ssize_t n_rows = block.n_rows, first = 0, last, n_cursors
        while first < self.trees.n_trees:
            last = min(first + MAX_CURSORS // n_rows, self.trees.n_trees)
            roots = &self.flat.roots[first]
            n_cursors = start_cursors(roots, last - first, n_rows, cursors, reached)
            while n_cursors:
                n_cursors = self.descend(cursors, n_cursors, block, reached)
            if self.wants_leaves:
                self.record_leaves(reached, first, last, block.start, n_rows)
            elif self.trees.is_plain:
                self.add_values(reached, first, last, block.start, n_rows)
            else:
                add_leaves(self, reached, first, last, block)
            first = last

    cdef inline Py_ssize_t descend(
        self, Cursor* cursors, Py_ssize_t n_cursors, const RowPointers* block, int32_t* reached
    ) noexcept nogil:
        """Move each cursor to a child. Keep those still at a split, and return their count."""
        cdef const FlatNode* nodes = &self.flat.nodes[0]
        cdef const FlatNode* node
        cdef const char* cell
        cdef bint has_levels = self.flat.has_levels, is_float32 = block.is_float32
        cdef Py_ssize_t side, n_active = 0, is_copy = block.is_copy, stride = block.column_stride
        cdef Cursor cursor
        cdef double value
        for cursor in cursors[:n_cursors]:
            node = nodes + cursor.node
            cell = block.rows[cursor.row] + node.columns[is_copy] * stride
            value = (<const float*>cell)[0] if is_float32 else (<const double*>cell)[0]
            # As `goes_left`, but a number needs only the FlatNode, which holds the child for NaN.
            side = side_of_number(value, node.threshold)
            if has_levels and node.first_level >= 0:
                side = RIGHT * (not goes_left(
                    &self.trees.splits[cursor.node], &self.trees.levels[node.first_level],
                    &self.trees.ranks[0], value,
                ))
            cursor.node = reached[cursor.number] = node.children[side]
            cursors[n_active] = cursor
            n_active += cursor.node >= 0
        return n_active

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


cdef inline Py_ssize_t start_cursors(
    const int32_t* roots, Py_ssize_t n_trees, Py_ssize_t n_rows, Cursor* cursors, int32_t* reached
) noexcept nogil:
    """Put a cursor for each row at each root that is a split, and return their count."""
    cdef Py_ssize_t number, tree = 0, row = 0, n_cursors = 0
    # One loop, since an inner one over a single row would take longer than a level's descent.
    for number in range(n_trees * n_rows):
        reached[number] = roots[tree]
        cursors[n_cursors] = Cursor(roots[tree], row, number)
        n_cursors += roots[tree] >= 0
        row += 1
        if row == n_rows:
            tree, row = tree + 1, 0
    return n_cursors
