"""Batch prediction: applies each tree's splits, in the order they were made, to a block of rows.

    for t, tree in enumerate(trees):
        leaf[:] = 0
        for k, split in enumerate(tree.splits):
            for row in block:
                if leaf[row] == split.leaf and columns[split.column, row] & mask >= limit:
                    leaf[row] = k + 1
        scores[block, t % n_outputs] += tree.values[leaf]

This is how training partitions rows. It tests every row at every split, but the inner loop is a few
vector instructions for 64 rows. `leaf` is a byte per row, and `columns` holds the block's features
as columns of bytes (predict_bins.pyx). A byte numbers 256 leaves, so rows go on through the later
splits of a larger tree in deep_traversal.pyx. With AVX-512, the values of a small tree are looked
up in registers.
"""

import numpy as np

from libc.stdint cimport int32_t, uint8_t

from .predict_bins cimport MAX_BLOCK_ROWS, RowBlock, RowBinner, ByteTest
from ..common.lanes cimport HAS_PERMUTES, LANES, add_doubles, doubles8, load_doubles, load_indices
from ..common.lanes cimport aligned, look_up, store_doubles
from ..common.platform cimport bytes_out, doubles_out, hot_void
from .forest_view cimport PredictionJob, ForestView, RowPointers, leaf_at, score_at
from .leaf_scores cimport add_leaves
from .deep_traversal cimport MAX_BATCH_SPLITS, DeepTraversal
from ..common.threads cimport Team

cdef enum:
    # Rows in a block: as many as have their leaves in registers, or one vector for a small batch.
    LARGE_BLOCK = MAX_BLOCK_ROWS
    SMALL_BLOCK = 64
    # Trees whose splits are interleaved to hide each other's latency. Their leaves fill half of
    # the 32 AVX-512 registers. Their values are added in one pass over the scores.
    GROUP = 4
    # Trees whose vector or linear leaves are added in one pass over the scores.
    TREES_AT_ONCE = 8 * GROUP
    # Leaves up to which permuting a tree's values is faster than loading each row's.
    MAX_PERMUTED_VECTORS = 8
    MAX_PERMUTED_LEAVES = MAX_PERMUTED_VECTORS * LANES


cdef struct ByteSplit:
    int32_t column
    uint8_t leaf  # the leaf that is split
    uint8_t mask, limit  # as in ByteTest
    uint8_t new_leaf  # where the rows that go right move


cdef struct TreeGroup:
    Py_ssize_t[GROUP] trees
    (const ByteSplit*)[GROUP] splits
    (const double*)[GROUP] values
    Py_ssize_t max_leaves
    uint8_t[GROUP][LARGE_BLOCK] leaves


cdef ByteSplit split_
cdef object BYTE_SPLIT = np.asarray(<ByteSplit[:1]>&split_).dtype


cdef class BatchForest:
    """A forest laid out for batches. Per split: `tests`, and in `divided` the leaf it splits."""

    cdef ForestView trees
    cdef RowBinner binner
    cdef DeepTraversal deep  # None if no tree has more than MAX_BATCH_SPLITS splits
    cdef ByteSplit[::1] splits
    cdef double[::1] values

    def __cinit__(
        self, ForestView trees, RowBinner binner, const ByteTest[::1] tests,
        const int32_t[::1] divided,
    ):
        cdef Py_ssize_t tree, k, first, n_splits, n_leaves = trees.leaves.shape[0]
        cdef ByteTest test
        self.trees, self.binner = trees, binner
        # A blank split ends each tree. A blank tree follows the last; its -0.0 changes no sum.
        self.splits = np.zeros(n_leaves + 1, BYTE_SPLIT)
        self.values = np.full(n_leaves + MAX_PERMUTED_LEAVES, -0.0)
        for k in range(n_leaves):
            self.values[k] = trees.leaves[k].value
        for tree in range(trees.n_trees):
            first = trees.split_offsets[tree]
            n_splits = trees.split_offsets[tree + 1] - first
            for k in range(min(n_splits, MAX_BATCH_SPLITS)):
                test = tests[first + k]
                self.splits[first + tree + k] = ByteSplit(
                    test.column, divided[first + k], test.mask, test.limit, k + 1
                )
            if n_splits > MAX_BATCH_SPLITS and self.deep is None:
                self.deep = DeepTraversal(trees, tests, divided)

    def predict(self, table, out, Team team):
        """As `FlatForest.predict`, and to the same bits."""
        cdef BatchJob job = BatchJob.__new__(BatchJob)
        job.start(self.trees, table, out)
        job.forest = self
        cdef bint is_large = job.reader.n_rows > 2 * SMALL_BLOCK
        cdef Py_ssize_t block_rows = LARGE_BLOCK if is_large else SMALL_BLOCK
        # Terms read a copy of the rows' values, which follows the columns of bytes.
        cdef Py_ssize_t copied_bytes = self.trees.has_terms * job.reader.n_features * sizeof(double)
        job.run_all(block_rows, (self.binner.n_columns + copied_bytes) * block_rows, team)


cdef class BatchJob(PredictionJob):
    cdef BatchForest forest

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef RowBlock block = RowBlock(
            start, stop - start, <uint8_t*>self.scratch(thread), self.block_rows
        )
        cdef Py_ssize_t output
        self.forest.binner.bin_rows(self.reader, block)
        if self.wants_leaves:
            self.record_leaves(block)
        elif self.trees.is_plain:
            for output in range(self.trees.n_outputs):
                self.add_output(output, block)
        else:
            self.add_vectors_and_terms(block)

    cdef void find_leaves(
        self, Py_ssize_t tree, Py_ssize_t gap, RowBlock block, TreeGroup* group
    ) noexcept nogil:
        """Apply a group of trees, `gap` apart. Past the last tree, a blank one fills in."""
        cdef Py_ssize_t member, first, n_leaves
        group.max_leaves = 1
        for member in range(GROUP):
            first = self.trees.split_offsets[tree] + tree
            if tree < self.trees.n_trees:
                n_leaves = self.trees.split_offsets[tree + 1] + tree + 1 - first
                group.max_leaves = max(group.max_leaves, n_leaves)
            group.trees[member] = tree
            group.splits[member] = &self.forest.splits[first]
            group.values[member] = &self.forest.values[first]
            tree = min(tree + gap, self.trees.n_trees)
        if block.width == LARGE_BLOCK:
            partition_large(group.splits, block.columns, &group.leaves[0][0])
        else:
            partition_small(group.splits, block.columns, &group.leaves[0][0])

    cdef void record_leaves(self, RowBlock block) noexcept nogil:
        cdef TreeGroup group
        cdef int32_t[LARGE_BLOCK] reached
        cdef Py_ssize_t tree, i
        for tree in range(self.trees.n_trees):
            if tree % GROUP == 0:
                self.find_leaves(tree, 1, block, &group)
            if self.forest.deep is None:
                for i in range(block.n_rows):
                    leaf_at(self, block.start + i, tree)[0] = group.leaves[tree % GROUP][i]
            else:
                self.forest.deep.traverse(tree, group.leaves[tree % GROUP], block, reached)
                for i in range(block.n_rows):
                    leaf_at(self, block.start + i, tree)[0] = ~reached[i]

    cdef void add_vectors_and_terms(self, RowBlock block) noexcept nogil:
        cdef TreeGroup group
        cdef int32_t[TREES_AT_ONCE * LARGE_BLOCK] reached
        cdef int32_t* own
        cdef RowPointers rows
        cdef Py_ssize_t tree, i, first_leaf, first = 0
        rows.start, rows.n_rows = block.start, block.n_rows
        if self.trees.has_terms:
            self.copy_rows(
                &rows, <double*>(block.columns + self.forest.binner.n_columns * block.width)
            )
        for tree in range(self.trees.n_trees):
            if tree % GROUP == 0:
                self.find_leaves(tree, 1, block, &group)
            own = &reached[(tree - first) * block.n_rows]
            first_leaf = self.trees.split_offsets[tree] + tree
            if self.forest.deep is None:
                for i in range(block.n_rows):
                    own[i] = ~(first_leaf + group.leaves[tree % GROUP][i])
            else:
                self.forest.deep.traverse(tree, group.leaves[tree % GROUP], block, own)
                for i in range(block.n_rows):
                    own[i] -= first_leaf
            if tree + 1 == min(first + TREES_AT_ONCE, self.trees.n_trees):
                add_leaves(self, reached, first, tree + 1, &rows)
                first = tree + 1

    cdef void add_output(self, Py_ssize_t output, RowBlock block) noexcept nogil:
        cdef double[LARGE_BLOCK + LANES] memory
        cdef double* sums = aligned(memory)
        cdef TreeGroup group
        cdef Py_ssize_t i, tree = output
        for i in range(block.n_rows):
            sums[i] = score_at(self, block.start + i, output)[0]
        for i in range(block.n_rows, block.width):
            sums[i] = 0
        while tree < self.trees.n_trees:
            self.find_leaves(tree, self.trees.n_outputs, block, &group)
            if HAS_PERMUTES and group.max_leaves <= MAX_PERMUTED_LEAVES:
                add_permuted_values(&group, block.n_rows, sums)
            elif group.max_leaves <= MAX_BATCH_SPLITS + 1:
                add_values(&group, block.n_rows, sums)
            else:
                self.add_deep_values(&group, block, sums)
            tree += GROUP * self.trees.n_outputs
        for i in range(block.n_rows):
            score_at(self, block.start + i, output)[0] = sums[i]

    cdef void add_deep_values(
        self, const TreeGroup* group, RowBlock block, double* sums
    ) noexcept nogil:
        cdef int32_t[LARGE_BLOCK] reached
        cdef Py_ssize_t i, member
        for member in range(GROUP):
            if group.trees[member] < self.trees.n_trees:
                self.forest.deep.traverse(group.trees[member], group.leaves[member], block, reached)
                for i in range(block.n_rows):
                    sums[i] += group.values[member][~reached[i]]


cdef inline void add_values(
    const TreeGroup* group, Py_ssize_t n_rows, doubles_out sums
) noexcept nogil:
    cdef Py_ssize_t i, member
    for i in range(n_rows):
        for member in range(GROUP):
            sums[i] += group.values[member][group.leaves[member][i]]


cdef hot_void add_permuted_values(
    const TreeGroup* group, Py_ssize_t n_rows, doubles_out sums
) noexcept nogil:
    """As `add_values`, up to a multiple of LANES rows. Each size of table gets its own loop."""
    if group.max_leaves <= 32:
        add_from_tables(group, 32, n_rows, sums)
    else:
        add_from_tables(group, MAX_PERMUTED_LEAVES, n_rows, sums)


cdef inline void add_from_tables(
    const TreeGroup* group, Py_ssize_t size, Py_ssize_t n_rows, doubles_out sums
) noexcept nogil:
    cdef Py_ssize_t i, member
    cdef doubles8 total, values
    # The compiler keeps a copy in registers, which it cannot do with memory that `sums` may alias.
    cdef doubles8[GROUP][MAX_PERMUTED_VECTORS] tables
    for member in range(GROUP):
        for i in range(size // LANES):
            tables[member][i] = load_doubles(group.values[member] + LANES * i)
    for i in range((n_rows + LANES - 1) // LANES):
        total = load_doubles(sums + LANES * i)
        for member in range(GROUP):
            values = look_up(
                <double*>tables[member], size, load_indices(&group.leaves[member][LANES * i])
            )
            total = add_doubles(total, values)
        store_doubles(sums + LANES * i, total)


cdef hot_void partition_large(
    const ByteSplit** splits, const uint8_t* columns, bytes_out leaves
) noexcept nogil:
    partition(splits, columns, LARGE_BLOCK, leaves)


cdef hot_void partition_small(
    const ByteSplit** splits, const uint8_t* columns, bytes_out leaves
) noexcept nogil:
    partition(splits, columns, SMALL_BLOCK, leaves)


cdef inline void partition(
    const ByteSplit** splits, const uint8_t* columns, Py_ssize_t width, bytes_out leaves
) noexcept nogil:
    """Each split of a tree waits for the one before, so four trees are interleaved."""
    cdef const ByteSplit* first = splits[0]
    cdef const ByteSplit* second = splits[1]
    cdef const ByteSplit* third = splits[2]
    cdef const ByteSplit* fourth = splits[3]
    cdef Py_ssize_t member, i
    for member in range(GROUP):
        for i in range(width):
            leaves[member * LARGE_BLOCK + i] = 0
    # Given a counted loop, gcc would unroll and jam it, and then vectorise no loop over rows.
    while first.mask | second.mask | third.mask | fourth.mask:
        first += apply_split(first, columns, width, leaves)
        second += apply_split(second, columns, width, leaves + LARGE_BLOCK)
        third += apply_split(third, columns, width, leaves + 2 * LARGE_BLOCK)
        fourth += apply_split(fourth, columns, width, leaves + 3 * LARGE_BLOCK)


cdef inline bint apply_split(
    const ByteSplit* split, const uint8_t* columns, Py_ssize_t width, uint8_t* leaves
) noexcept nogil:
    """Returns false for the blank split that ends a tree, which moves no row."""
    cdef const uint8_t* column = columns + split.column * width
    cdef Py_ssize_t i
    # From a struct passed by value, clang would compare these as 32-bit numbers, 3 times slower.
    cdef uint8_t mask = split.mask, limit = split.limit, old_leaf = split.leaf
    cdef uint8_t new_leaf = split.new_leaf, leaf, byte
    for i in range(width):
        leaf, byte = leaves[i], column[i] & mask
        # Leaf 255 is never split. In this form, only one comparison depends on the previous split.
        byte = old_leaf if byte >= limit else 255
        # The new leaf has the highest number so far, and `max` is cheaper than a choice.
        byte = new_leaf if leaf == byte else 0
        leaves[i] = max(leaf, byte)
    return mask != 0
