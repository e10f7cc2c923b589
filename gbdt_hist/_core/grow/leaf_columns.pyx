"""Gathers, for each leaf, its rows' gradients and the numeric features of its path.

    for chunk in chunks_of_rows:
        for leaf in leaves:
            rows = chunk[leaf_of_row[chunk] == leaf]
            segment[chunk, leaf] = [hessian[rows], gradient[rows], *X[rows, path(leaf)].T]

So X is read once for a tree, and the passes of linear_leaves.pyx run over short contiguous columns.
Columns are numbered through all leaves. A chunk's segments stand end to end in its row of `values`.
"""

import numpy as np

from libc.stdint cimport INT64_MAX, INT64_MIN
from libc.string cimport memset

from ..data.dataset cimport Feature
from ..objective.gradients cimport GradientBlock
from ..common.leaf_index cimport leaf_at, leaf_index_of
from ..common.platform cimport as_bits, as_double, hot_void
from ..data.reader cimport Column, first_entry, position_of, stored_row, value_at
from ..common.tree_view cimport TreeView, view_of

from ..data.extremes import find_extremes

cdef int64_t INFINITY_BITS = 0x7FF0000000000000
# New rows are expected up to this share of a feature's range beyond either of its ends.
cdef double MARGIN = 0.1


cdef class LeafColumns(Job):
    """`features` are the columns of `table` that a regression may read."""

    def __init__(
        self, table, features, Dataset dataset, Gradients gradients, Gradients sample, leaf_of_row,
        Team team,
    ):
        self.reader, self.features = Reader(table, features), features
        self.dataset, self.gradients, self.sample, self.team = dataset, gradients, sample, team
        cdef double[:, ::1] limits = find_extremes(self.reader, team)
        cdef double margin
        cdef Py_ssize_t j
        for j in range(limits.shape[0]):
            margin = MARGIN * limits[j, 1] - MARGIN * limits[j, 0]
            limits[j, 0], limits[j, 1] = limits[j, 0] - margin, limits[j, 1] + margin
        self.limits = limits
        sources = dataset.layout.features["source"]
        self.binned = np.zeros(dataset.layout.n_columns, np.int32)
        self.binned.base[sources] = np.arange(len(sources))
        self.leaf_of_row, self.leaf_index = leaf_of_row, leaf_index_of(leaf_of_row)
        # The dataset's columns include target statistics, which follow those of the table.
        self.positions = np.full(dataset.layout.n_columns, -1, np.int32)
        self.positions.base[features] = np.arange(len(features))
        self.marks = np.zeros((team.size, len(features) + 1), np.int32)
        self.rows = np.empty(table.n_rows + 1, np.uint16)
        self.values = np.empty((-(-table.n_rows // CHUNK_ROWS), 0))

    cdef int gather(self, tree) except -1:
        """For the tree last grown."""
        self.trace_paths(tree)
        cdef Py_ssize_t leaf, column, n_columns = self.first_columns[self.n_leaves]
        cdef Py_ssize_t n_chunks = self.values.shape[0]
        cdef Py_ssize_t size = self.max_columns * min(CHUNK_ROWS, self.reader.n_rows) + 1
        if size > self.values.shape[1]:
            self.values = None  # Free the old ones first.
            self.values = np.empty((n_chunks, size))
        self.starts = np.zeros((n_chunks, self.n_leaves + 2, 2), np.int32)
        extremes = np.full((self.team.size, n_columns, 3), [INT64_MIN, INT64_MIN, 0], np.int64)
        self.extremes = extremes
        with nogil:
            self.team.run(self, self.reader.n_rows, CHUNK_ROWS)
        cdef const int64_t[:, ::1] keys = self.team.cluster.max(extremes[:, :, :2].max(axis=0))
        cdef const int64_t[::1] n_finite = self.team.cluster.sum(extremes[:, :, 2].sum(axis=0))
        self.range_memory = np.empty((n_columns, 5))
        self.ranges = <Range*>&self.range_memory[0, 0]
        for column in range(n_columns):
            self.ranges[column] = Range(
                as_double(ordered(~keys[column, 0])), as_double(ordered(keys[column, 1])),
                n_finite[column], 1, 1,
            )
        for leaf in range(self.n_leaves):
            for column in range(self.first_columns[leaf] + FEATURES, self.first_columns[leaf + 1]):
                self.ranges[column].share = self.share_of_bins(column)
                self.ranges[column].coverage = self.coverage(column)
        return 0

    cdef double share_of_bins(self, Py_ssize_t column) noexcept:
        cdef Py_ssize_t source = self.features[self.column_positions[column]]
        cdef const Feature* feature = &self.dataset.features[self.binned[source]]
        # Bin 0 is for missing values.
        cdef const double* thresholds = &self.dataset.thresholds[feature.first_bin + 1]
        cdef Py_ssize_t n_bins = feature.n_bins - 1
        cdef Py_ssize_t first = count_below(thresholds, n_bins, self.ranges[column].low)
        return (count_below(thresholds, n_bins, self.ranges[column].high) - first + 1.0) / n_bins

    cdef double coverage(self, Py_ssize_t column) noexcept:
        # Halves cannot overflow.
        cdef double own = self.ranges[column].high / 2 - self.ranges[column].low / 2
        cdef double whole = self.intervals[column, 1] / 2 - self.intervals[column, 0] / 2
        return own / whole if 0 < own < whole else 1

    cdef int trace_paths(self, tree) except -1:
        """Give each leaf its columns, with the distinct features from the leaf up to the root."""
        cdef TreeView nodes = view_of(tree)
        cdef Py_ssize_t k, leaf, child, position, n = nodes.n_leaves, n_columns = 0
        cdef double* interval
        # Leaves stand before the root, so that a child's number indexes these.
        cdef int64_t[:, ::1] memory = np.zeros((2, 2 * n), np.int64)
        cdef int64_t* parents = &memory[0, n]
        cdef int64_t* depths = &memory[1, n]
        parents[0 if n > 1 else ~0] = -1
        for k in range(n - 1):
            parents[nodes.splits[k].left] = parents[nodes.splits[k].right] = k
            depths[nodes.splits[k].left] = depths[nodes.splits[k].right] = depths[k] + 1
        for leaf in range(n):
            n_columns += FEATURES + min(depths[~leaf], self.features.shape[0])
        self.first_columns = np.zeros(n + 1, np.int64)
        self.column_positions = np.zeros(n_columns + 1, np.int32)
        self.intervals = np.empty((n_columns + 1, 2))
        self.n_leaves, self.max_columns, n_columns = n, 0, 0
        for leaf in range(n):
            child, k, n_columns = ~leaf, parents[~leaf], n_columns + FEATURES
            while k >= 0:
                position = self.positions[nodes.splits[k].feature]
                if position >= 0 and not self.marks[0, position]:
                    self.marks[0, position], self.column_positions[n_columns] = n_columns, position
                    self.intervals[n_columns, 0] = self.limits[position, 0]
                    self.intervals[n_columns, 1] = self.limits[position, 1]
                    n_columns += 1
                if position >= 0:
                    interval = &self.intervals[self.marks[0, position], 0]
                    if child == nodes.splits[k].left:
                        interval[1] = min(interval[1], nodes.splits[k].threshold)
                    else:
                        interval[0] = max(interval[0], nodes.splits[k].threshold)
                child, k = k, parents[k]
            for k in range(self.first_columns[leaf] + FEATURES, n_columns):
                self.marks[0, self.column_positions[k]] = 0
            self.first_columns[leaf + 1] = n_columns
            self.max_columns = max(self.max_columns, n_columns - self.first_columns[leaf])
        return 0

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef GradientBlock block = self.gradients.read(start, stop, thread)
        cdef const float* factors = self.sample.locate(start, stop, thread).factors
        cdef Py_ssize_t leaf, i, row, column
        cdef Segment own
        self.sort_rows(start, stop)
        for leaf in range(self.n_leaves):
            own = self.segment(start, leaf)
            for i in range(own.n_rows):
                row = own.rows[i]
                own.values[HESSIAN * own.n_rows + i] = block.hessian[row] * factors[row]
                own.values[GRADIENT * own.n_rows + i] = block.gradient[row] * factors[row]
            self.copy_features(own, leaf, start, thread)
            for column in range(own.n_columns):
                widen(own, column, &self.extremes[thread, self.first_columns[leaf] + column, 0])

    cdef void sort_rows(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """A counting sort by leaf. Each leaf's start moves to its end, which is the next start."""
        cdef int32_t* starts = &self.starts[start // CHUNK_ROWS, 0, 0]
        cdef uint16_t* rows = &self.rows[start]
        cdef LeafIndex leaf_index = self.leaf_index
        cdef Py_ssize_t leaf, row, n_rows
        for row in range(start, stop):
            starts[2 * leaf_at(leaf_index, row) + 4] += 1
        for leaf in range(self.n_leaves):
            n_rows = starts[2 * leaf + 4]
            starts[2 * leaf + 4] += starts[2 * leaf + 2]
            starts[2 * leaf + 3] = starts[2 * leaf + 1] + n_rows * (
                self.first_columns[leaf + 1] - self.first_columns[leaf]
            )
        for row in range(start, stop):
            leaf = leaf_at(leaf_index, row)
            rows[starts[2 * leaf + 2]] = row - start
            starts[2 * leaf + 2] += 1

    cdef void copy_features(
        self, Segment own, Py_ssize_t leaf, Py_ssize_t start, int thread
    ) noexcept nogil:
        cdef const int32_t* positions = &self.column_positions[self.first_columns[leaf]]
        cdef int32_t* columns = &self.marks[thread, 1]  # by position from -1, or else 0
        cdef Py_ssize_t[CHUNK_ROWS] rows
        cdef Py_ssize_t column, i, entry
        cdef Column source
        for i in range(own.n_rows):
            rows[i] = stored_row(self.reader, start + own.rows[i])
        for column in range(FEATURES, own.n_columns):
            source = self.reader.columns[positions[column]]
            if source.data == NULL:
                memset(own.values + column * own.n_rows, 0, own.n_rows * sizeof(double))
                columns[positions[column]] = column
            else:
                take(source, rows, own.n_rows, own.values + column * own.n_rows)
        for i in range(own.n_rows if self.reader.has_sparse else 0):
            for entry in range(
                first_entry(self.reader, rows[i]), first_entry(self.reader, rows[i] + 1)
            ):
                column = columns[position_of(self.reader, entry)]
                if column:
                    own.values[column * own.n_rows + i] = value_at(self.reader.stored, entry)
        for column in range(FEATURES, own.n_columns):
            columns[positions[column]] = 0

    cdef Segment segment(self, Py_ssize_t start, Py_ssize_t leaf) noexcept nogil:
        """Of the chunk that begins at row `start`."""
        cdef const int32_t* starts = &self.starts[start // CHUNK_ROWS, leaf, 0]
        return Segment(
            starts[2] - starts[0], self.first_columns[leaf + 1] - self.first_columns[leaf],
            &self.rows[start + starts[0]], &self.values[start // CHUNK_ROWS, starts[1]],
        )


cdef inline Py_ssize_t count_below(const double* values, Py_ssize_t n, double limit) noexcept:
    """Binary search of sorted values."""
    cdef Py_ssize_t half, first = 0
    while n > 1:
        half = n // 2
        first += half * (values[first + half - 1] < limit)
        n -= half
    return first + (values[first] < limit)


cdef hot_void take(
    Column column, const Py_ssize_t* rows, Py_ssize_t n_rows, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        out[i] = value_at(column, rows[i])


cdef inline int64_t ordered(int64_t bits) noexcept nogil:
    """Maps a double's bits to an integer of the same order, and back. Its maximum vectorises."""
    return bits ^ ((bits >> 63) & INT64_MAX)


cdef hot_void widen(Segment own, Py_ssize_t column, int64_t* extremes) noexcept nogil:
    """`extremes` are the complement of the lowest key, the highest key, and the finite values.

    A row without gradient and hessian, as outside the sample or without the target, is left out.
    It would make the others seem to span a range of which they say nothing.
    """
    cdef const double* values = own.values + column * own.n_rows
    cdef const double* hessians = own.values + HESSIAN * own.n_rows
    cdef const double* gradients = own.values + GRADIENT * own.n_rows
    cdef int64_t bits, mask, low = extremes[0], high = extremes[1], n_finite = extremes[2]
    cdef Py_ssize_t i
    for i in range(own.n_rows):
        bits = as_bits(values[i])
        mask = -<int64_t>((bits & INT64_MAX) < INFINITY_BITS)
        mask &= -<int64_t>((as_bits(hessians[i]) | as_bits(gradients[i])) & INT64_MAX != 0)
        low = max(low, (~ordered(bits) & mask) | (INT64_MIN & ~mask))
        high = max(high, (ordered(bits) & mask) | (INT64_MIN & ~mask))
        n_finite -= mask
    extremes[0], extremes[1], extremes[2] = low, high, n_finite
