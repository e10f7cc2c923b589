"""Prediction by replaying each tree's splits, in the order they were made, on a block of rows.

Each row holds the number of its leaf in a byte, and each feature is first turned into columns of
bytes. Split `k` then is one test for all kinds of feature: a row in the divided leaf moves to leaf
`k + 1` if its masked byte reaches a limit. That takes a few vector instructions for 64 rows.
The splits of a tree for which a byte has no room are left to tails.pyx.
"""

import numpy as np

from libc.stdint cimport int32_t, uint8_t

from .predict_bins cimport MAX_BLOCK_ROWS, RowBlock, RowCoder, Test
from ..common.platform cimport bytes_out, doubles_out, hot_void
from .forest_view cimport Prediction, Trees, leaf_at, score_at
from .deep_traversal cimport MAX_REPLAYED, Tails
from ..common.threads cimport Team

cdef enum:
    # Rows in a block: as many as have their leaves in registers, or one vector for a small batch.
    WIDE = MAX_BLOCK_ROWS
    NARROW = 64
    # Trees that are replayed together, and whose values are added in one pass over the scores.
    GROUP = 4


cdef struct Step:
    int32_t column
    uint8_t leaf
    uint8_t mask
    uint8_t limit
    uint8_t new_leaf


cdef struct Group:
    Py_ssize_t[GROUP] trees
    (const Step*)[GROUP] steps
    (const double*)[GROUP] values
    uint8_t[GROUP][WIDE] leaves


cdef Step step_
cdef object STEP = np.asarray(<Step[:1]>&step_).dtype


cdef class Plan:
    """A forest laid out for replay. `tests` and `divided` have an entry per split."""

    cdef Trees trees
    cdef RowCoder coder
    cdef Tails tails  # None if every tree is replayed whole
    cdef Step[::1] steps
    cdef double[::1] values

    def __cinit__(
        self, Trees trees, RowCoder coder, const Test[::1] tests, const int32_t[::1] divided
    ):
        cdef Py_ssize_t tree, k, first, n_splits, n_leaves = trees.leaves.shape[0]
        cdef Test test
        self.trees, self.coder = trees, coder
        # A blank step ends each tree. After the last comes a blank tree, whose -0.0 changes no sum.
        self.steps, self.values = np.zeros(n_leaves + 1, STEP), np.full(n_leaves + 1, -0.0)
        for k in range(n_leaves):
            self.values[k] = trees.leaves[k].value
        for tree in range(trees.n_trees):
            first = trees.split_offsets[tree]
            n_splits = trees.split_offsets[tree + 1] - first
            for k in range(min(n_splits, MAX_REPLAYED)):
                test = tests[first + k]
                self.steps[first + tree + k] = Step(
                    test.column, divided[first + k], test.mask, test.limit, k + 1
                )
            if n_splits > MAX_REPLAYED and self.tails is None:
                self.tails = Tails(trees, tests, divided)

    def predict(self, table, out, Team team):
        """As the walk, and to the same bits."""
        cdef Replay job = Replay.__new__(Replay)
        job.start(self.trees, table, out)
        job.plan = self
        cdef Py_ssize_t block_rows = WIDE if job.reader.n_rows > 2 * NARROW else NARROW
        job.run_all(block_rows, self.coder.n_columns * block_rows, team)


cdef class Replay(Prediction):
    cdef Plan plan

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef RowBlock block = RowBlock(
            start, stop - start, <uint8_t*>self.scratch(thread), self.block_rows
        )
        cdef Py_ssize_t output
        self.plan.coder.code(self.reader, block)
        if self.wants_leaves:
            self.record_leaves(block)
        else:
            for output in range(self.trees.n_outputs):
                self.add_output(output, block)

    cdef void find_leaves(
        self, Py_ssize_t tree, Py_ssize_t gap, RowBlock block, Group* group
    ) noexcept nogil:
        """Replay a group of trees, `gap` apart. Past the last tree, a blank one fills in."""
        cdef Py_ssize_t member, first
        for member in range(GROUP):
            first = self.trees.split_offsets[tree] + tree
            group.trees[member] = tree
            group.steps[member] = &self.plan.steps[first]
            group.values[member] = &self.plan.values[first]
            tree = min(tree + gap, self.trees.n_trees)
        if block.width == WIDE:
            replay_wide(group.steps, block.columns, &group.leaves[0][0])
        else:
            replay_narrow(group.steps, block.columns, &group.leaves[0][0])

    cdef void record_leaves(self, RowBlock block) noexcept nogil:
        cdef Group group
        cdef int32_t[WIDE] ends
        cdef Py_ssize_t tree, i
        for tree in range(self.trees.n_trees):
            if tree % GROUP == 0:
                self.find_leaves(tree, 1, block, &group)
            if self.plan.tails is None:
                for i in range(block.n_rows):
                    leaf_at(self, block.start + i, tree)[0] = group.leaves[tree % GROUP][i]
            else:
                self.plan.tails.walk(tree, group.leaves[tree % GROUP], block, ends)
                for i in range(block.n_rows):
                    leaf_at(self, block.start + i, tree)[0] = ~ends[i]

    cdef void add_output(self, Py_ssize_t output, RowBlock block) noexcept nogil:
        cdef double[WIDE] sums
        cdef Group group
        cdef Py_ssize_t i, tree = output
        for i in range(block.n_rows):
            sums[i] = score_at(self, block.start + i, output)[0]
        while tree < self.trees.n_trees:
            self.find_leaves(tree, self.trees.n_outputs, block, &group)
            if self.plan.tails is None:
                add_values(&group, block.n_rows, sums)
            else:
                self.add_tails(&group, block, sums)
            tree += GROUP * self.trees.n_outputs
        for i in range(block.n_rows):
            score_at(self, block.start + i, output)[0] = sums[i]

    cdef void add_tails(self, const Group* group, RowBlock block, double* sums) noexcept nogil:
        cdef int32_t[WIDE] ends
        cdef Py_ssize_t i, member
        for member in range(GROUP):
            if group.trees[member] < self.trees.n_trees:
                self.plan.tails.walk(group.trees[member], group.leaves[member], block, ends)
                for i in range(block.n_rows):
                    sums[i] += group.values[member][~ends[i]]


cdef inline void add_values(const Group* group, Py_ssize_t n_rows, doubles_out sums) noexcept nogil:
    cdef Py_ssize_t i, member
    for i in range(n_rows):
        for member in range(GROUP):
            sums[i] += group.values[member][group.leaves[member][i]]


cdef hot_void replay_wide(
    const Step** steps, const uint8_t* columns, bytes_out leaves
) noexcept nogil:
    replay_group(steps, columns, WIDE, leaves)


cdef hot_void replay_narrow(
    const Step** steps, const uint8_t* columns, bytes_out leaves
) noexcept nogil:
    replay_group(steps, columns, NARROW, leaves)


cdef inline void replay_group(
    const Step** steps, const uint8_t* columns, Py_ssize_t width, bytes_out leaves
) noexcept nogil:
    """A tree's step waits for its last one, so four trees take turns."""
    cdef const Step* first = steps[0]
    cdef const Step* second = steps[1]
    cdef const Step* third = steps[2]
    cdef const Step* fourth = steps[3]
    cdef Py_ssize_t member, i
    for member in range(GROUP):
        for i in range(width):
            leaves[member * WIDE + i] = 0
    # gcc would jam a counted loop into the loops over rows, and then vectorise neither.
    while first.mask | second.mask | third.mask | fourth.mask:
        first += take_step(first[0], columns, width, leaves)
        second += take_step(second[0], columns, width, leaves + WIDE)
        third += take_step(third[0], columns, width, leaves + 2 * WIDE)
        fourth += take_step(fourth[0], columns, width, leaves + 3 * WIDE)


cdef inline bint take_step(
    Step step, const uint8_t* columns, Py_ssize_t width, uint8_t* leaves
) noexcept nogil:
    """False for the blank step that ends a tree, which moves no row."""
    cdef const uint8_t* column = columns + step.column * width
    cdef Py_ssize_t i
    cdef uint8_t leaf, byte
    for i in range(width):
        leaf, byte = leaves[i], column[i] & step.mask
        # No step divides leaf 255. So written, only one comparison waits for the last step.
        byte = step.leaf if byte >= step.limit else 255
        # The new leaf has the highest number so far, and `max` is cheaper than a choice.
        byte = step.new_leaf if leaf == byte else 0
        leaves[i] = max(leaf, byte)
    return step.mask != 0
