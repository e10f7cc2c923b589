"""Prediction by replaying each tree's splits, in the order they were made, on a block of rows.

Each row holds the number of its leaf in a byte, and each feature is first turned into columns of
bytes. Split `k` then is one test for all kinds of feature: a row in the divided leaf moves to leaf
`k + 1` if its masked byte reaches a limit. That takes a few vector instructions for 64 rows.
The splits of a tree for which a byte has no room are left to tails.pyx.
"""

import numpy as np

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from .ladders cimport Ladder, Ladders, find_bin
from .platform cimport bytes_out, doubles_out, hot_void
from .predict cimport Prediction, Trees, leaf_at, score_at
from .reader cimport Column, first_entry, position_of, value_at
from .tails cimport MAX_BLOCK_ROWS, MAX_REPLAYED, Tails
from .threads cimport Team

cdef enum:
    # Rows in a block: as many as have their leaves in registers, or one vector for a small batch.
    WIDE = MAX_BLOCK_ROWS
    NARROW = 64
    # Trees that are replayed together, and whose values are added in one pass over the scores.
    GROUP = 4
    ENTRIES_AT_ONCE = 512


cdef struct Step:
    int32_t column
    uint8_t leaf
    uint8_t mask
    uint8_t limit
    uint8_t new_leaf


cdef struct Coding:
    # How a feature becomes columns. Ladder `j` fills column `2 * j` with its bins, where NaN is the
    # lowest, and the next column with the bins less one, where NaN wraps round to the highest.
    int32_t first_ladder
    int32_t n_ladders
    # Or else its levels are looked up. `records[first_record + 1 + code]`, or the feature's last
    # record for a code past it, tells where `n_words` words start. They hold a bit per split, set
    # to go right, and each fills four columns.
    int32_t first_record
    int32_t n_records
    int32_t n_words
    int32_t first_column
    # Each ranking of its levels fills a column with the rows' ranks.
    int32_t first_ranking
    int32_t n_rankings


cdef struct Entry:
    Py_ssize_t position
    int32_t slot
    int32_t row


cdef struct Group:
    Py_ssize_t[GROUP] trees
    (const Step*)[GROUP] steps
    (const double*)[GROUP] values
    uint8_t[GROUP][WIDE] leaves


cdef Step step_
cdef Coding coding_
STEP = np.asarray(<Step[:1]>&step_).dtype
CODING = np.asarray(<Coding[:1]>&coding_).dtype


cdef class Plan:
    """A forest laid out for replay. `steps` has one entry per split, `codings` one per feature.

    `rankings` tells where those in use start. They fill the last columns.
    """

    cdef Trees trees
    cdef Tails tails  # None if every tree is replayed whole
    cdef Ladders ladders
    cdef const Step[::1] steps
    cdef const Coding[::1] codings
    cdef const int32_t[::1] records, rankings
    cdef const uint32_t[::1] words
    cdef const double[::1] values
    cdef Py_ssize_t n_columns

    def __cinit__(
        self, Trees trees, Tails tails, steps, codings, Ladders ladders, records, words, rankings,
        n_columns,
    ):
        self.trees, self.tails, self.ladders, self.n_columns = trees, tails, ladders, n_columns
        # A blank step ends each tree. After the last comes a blank tree, whose -0.0 changes no sum.
        offsets = np.append(trees.split_offsets, len(steps))
        ends = np.minimum(offsets[1:], offsets[:trees.n_trees + 1] + MAX_REPLAYED)
        self.steps = np.insert(steps, ends, np.zeros((), STEP))
        self.values = np.append(np.asarray(trees.leaves)["value"], -0.0)
        self.codings, self.records, self.words, self.rankings = codings, records, words, rankings

    def predict(self, table, out, Team team):
        """As the walk, and to the same bits."""
        cdef Replay job = Replay.__new__(Replay)
        job.start(self.trees, table, out)
        job.plan = self
        cdef Py_ssize_t block_rows = WIDE if job.reader.n_rows > 2 * NARROW else NARROW
        job.run_all(block_rows, self.n_columns * block_rows, team)


cdef class Replay(Prediction):
    cdef Plan plan

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef uint8_t* columns = <uint8_t*>self.scratch(thread)
        cdef Py_ssize_t slot, output
        for slot in range(self.reader.n_features):
            if self.reader.columns[slot].data:
                self.code_dense(slot, start, stop - start, columns)
            else:
                self.code_zeros(slot, columns)
        if self.reader.has_sparse:
            self.code_stored(start, stop - start, columns)
        if self.wants_leaves:
            self.record_leaves(start, stop - start, columns)
        else:
            for output in range(self.trees.n_outputs):
                self.add_output(output, start, stop - start, columns)

    cdef void code_dense(
        self, Py_ssize_t slot, Py_ssize_t start, Py_ssize_t n_rows, uint8_t* columns
    ) noexcept nogil:
        cdef double[WIDE] values
        cdef const Coding* coding = &self.plan.codings[slot]
        cdef Py_ssize_t ladder, ranking, width = self.block_rows
        cdef uint8_t* bins
        self.reader.load_dense(slot, start, n_rows, values)
        for ladder in range(coding.first_ladder, coding.first_ladder + coding.n_ladders):
            bins = columns + 2 * ladder * width
            self.plan.ladders.find_bins(ladder, values, n_rows, bins)
            less_one(bins, width, bins + width)
        if coding.n_words:
            look_up(
                coding[0], &self.plan.records[coding.first_record], &self.plan.words[0], values,
                n_rows, width, columns + coding.first_column * width,
            )
        columns += (self.plan.n_columns - self.plan.rankings.shape[0]) * width
        for ranking in range(coding.first_ranking, coding.first_ranking + coding.n_rankings):
            look_up_ranks(
                &self.trees.ranks[self.plan.rankings[ranking]], values, n_rows,
                columns + ranking * width,
            )

    cdef void code_zeros(self, Py_ssize_t slot, uint8_t* columns) noexcept nogil:
        cdef const Coding* coding = &self.plan.codings[slot]
        cdef Py_ssize_t ladder, width = self.block_rows
        cdef uint8_t bin
        for ladder in range(coding.first_ladder, coding.first_ladder + coding.n_ladders):
            bin = find_bin(&self.plan.ladders.ladders[ladder], 0.0)
            memset(columns + 2 * ladder * width, bin, width)
            memset(columns + (2 * ladder + 1) * width, bin - 1, width)

    cdef void code_stored(
        self, Py_ssize_t start, Py_ssize_t n_rows, uint8_t* columns
    ) noexcept nogil:
        """Overwrite the bins of zero with those of the sparse matrix's entries."""
        cdef Entry[ENTRIES_AT_ONCE] entries
        cdef Py_ssize_t i, row, entry, n_entries = 0
        for i in range(n_rows):
            row = self.reader.rows[start + i] if self.reader.has_rows else start + i
            for entry in range(first_entry(self.reader, row), first_entry(self.reader, row + 1)):
                # Whether the model uses a column is too random for a branch.
                entries[n_entries] = Entry(entry, position_of(self.reader, entry), i)
                n_entries += entries[n_entries].slot >= 0
                if n_entries == ENTRIES_AT_ONCE:
                    self.code_entries(entries, n_entries, columns)
                    n_entries = 0
        self.code_entries(entries, n_entries, columns)

    cdef void code_entries(
        self, const Entry* entries, Py_ssize_t n_entries, uint8_t* columns
    ) noexcept nogil:
        cdef const Coding* codings = &self.plan.codings[0] if n_entries else NULL
        cdef const Ladder* ladders = self.plan.ladders.ladders
        cdef Column stored = self.reader.stored
        cdef Py_ssize_t ladder, first, width = self.block_rows
        cdef Entry entry
        cdef uint8_t bin
        for entry in entries[:n_entries]:
            first = codings[entry.slot].first_ladder
            for ladder in range(first, first + codings[entry.slot].n_ladders):
                bin = find_bin(ladders + ladder, value_at(stored, entry.position))
                columns[2 * ladder * width + entry.row] = bin
                columns[(2 * ladder + 1) * width + entry.row] = bin - 1

    cdef void find_leaves(
        self, Py_ssize_t tree, Py_ssize_t gap, const uint8_t* columns, Group* group
    ) noexcept nogil:
        """Replay a group of trees, `gap` apart. Past the last tree, a blank one fills in."""
        cdef Py_ssize_t member, first
        for member in range(GROUP):
            first = self.trees.split_offsets[tree] + tree
            group.trees[member] = tree
            group.steps[member] = &self.plan.steps[first]
            group.values[member] = &self.plan.values[first]
            tree = min(tree + gap, self.trees.n_trees)
        if self.block_rows == WIDE:
            replay_wide(group.steps, columns, &group.leaves[0][0])
        else:
            replay_narrow(group.steps, columns, &group.leaves[0][0])

    cdef void record_leaves(
        self, Py_ssize_t start, Py_ssize_t n_rows, const uint8_t* columns
    ) noexcept nogil:
        cdef Group group
        cdef int32_t[WIDE] ends
        cdef const uint8_t* replayed
        cdef Py_ssize_t tree, i
        for tree in range(self.trees.n_trees):
            if tree % GROUP == 0:
                self.find_leaves(tree, 1, columns, &group)
            replayed = group.leaves[tree % GROUP]
            if self.plan.tails is None:
                for i in range(n_rows):
                    leaf_at(self, start + i, tree)[0] = replayed[i]
            else:
                self.plan.tails.walk(tree, replayed, n_rows, columns, self.block_rows, ends)
                for i in range(n_rows):
                    leaf_at(self, start + i, tree)[0] = ~ends[i]

    cdef void add_output(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows, const uint8_t* columns
    ) noexcept nogil:
        cdef double[WIDE] sums
        cdef Group group
        cdef Py_ssize_t i, tree = output
        for i in range(n_rows):
            sums[i] = score_at(self, start + i, output)[0]
        while tree < self.trees.n_trees:
            self.find_leaves(tree, self.trees.n_outputs, columns, &group)
            if self.plan.tails is None:
                add_values(&group, n_rows, sums)
            else:
                self.add_tails(&group, n_rows, columns, sums)
            tree += GROUP * self.trees.n_outputs
        for i in range(n_rows):
            score_at(self, start + i, output)[0] = sums[i]

    cdef void add_tails(
        self, const Group* group, Py_ssize_t n_rows, const uint8_t* columns, double* sums
    ) noexcept nogil:
        cdef int32_t[WIDE] ends
        cdef Py_ssize_t i, member
        for member in range(GROUP):
            if group.trees[member] == self.trees.n_trees:
                break
            self.plan.tails.walk(
                group.trees[member], group.leaves[member], n_rows, columns, self.block_rows, ends
            )
            for i in range(n_rows):
                sums[i] += group.values[member][~ends[i]]


cdef inline void add_values(const Group* group, Py_ssize_t n_rows, doubles_out sums) noexcept nogil:
    cdef Py_ssize_t i, member
    for i in range(n_rows):
        for member in range(GROUP):
            sums[i] += group.values[member][group.leaves[member][i]]


cdef hot_void less_one(const uint8_t* bins, Py_ssize_t width, bytes_out out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        out[i] = bins[i] - 1


cdef hot_void look_up(
    Coding coding, const int32_t* records, const uint32_t* words, const double* codes,
    Py_ssize_t n_rows, Py_ssize_t width, bytes_out columns,
) noexcept nogil:
    cdef int32_t[WIDE] starts
    cdef uint32_t[WIDE] found
    cdef Py_ssize_t i, word, byte
    for i in range(n_rows):
        starts[i] = records[min(<int32_t>codes[i] + 1, coding.n_records - 1)]
    for i in range(n_rows, width):
        found[i] = 0
    for word in range(coding.n_words):
        for i in range(n_rows):
            found[i] = words[starts[i] + word]
        for byte in range(4):
            for i in range(width):
                columns[(4 * word + byte) * width + i] = found[i] >> <int>(8 * byte)


cdef inline void look_up_ranks(
    const uint8_t* ranking, const double* codes, Py_ssize_t n_rows, bytes_out column
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        column[i] = ranking[<int32_t>codes[i] + 1]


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
