"""Bins a block of rows into columns of bytes, on which every kind of split is the same test.

    goes_right = columns[split.column, row] & split.mask >= split.limit

This equals `not goes_left(...)` of tree.pxd. A block is stored column by column, and each feature
that the forest uses fills columns according to its splits:

- Numeric: its distinct thresholds are the bin edges, in edge sets of up to 254. A set fills two
  columns: the bin, in which NaN is lowest, and the bin minus one, in which NaN wraps round to 255.
  A split reads the first if it sends NaN left, and else the second.
- Listed levels: a level has a bitset, with a bit for each split that is set if it goes right. Each
  byte of the bitset fills a column, and a split's mask picks its bit.
- Ranked levels: each ranking fills a column with the rank of the row's level.
"""

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..bin_mapping cimport MAX_EDGES, FeatureEdges, find_bin
from ..common.lanes cimport LANES, aligned
from ..common.platform cimport bytes_out, hot_void
from ..data.reader cimport Column, first_entry, position_of, stored_row, value_at
from ..common.tree cimport Split

cdef enum:
    # Sparse entries gathered before they are binned. They stay in the first-level cache.
    ENTRIES_AT_ONCE = 512

cdef FeatureColumns feature_
cdef ByteTest test_
FEATURE_COLUMNS = np.asarray(<FeatureColumns[:1]>&feature_).dtype
BYTE_TEST = np.asarray(<ByteTest[:1]>&test_).dtype


def lay_out_numeric_splits(
    splits, const int32_t[::1] positions, ByteTest[::1] tests, FeatureColumns[::1] features
):
    """Fill in the numeric splits' tests and the features' edge sets. Returns their BinMapper."""
    cdef int32_t[::1] ranks = np.empty(len(splits), np.int32)
    cdef const Split[::1] view = splits
    order = splits["threshold"].argsort()
    n_edges = rank_thresholds(view, order, positions, features.shape[0], ranks)
    cdef const int64_t[::1] counts = n_edges, first_edges = n_edges.cumsum() - n_edges
    cdef Py_ssize_t k, position, edge_set, missing_left, n_edge_sets = 0
    for position in range(features.shape[0]):
        features[position].first_edge_set = n_edge_sets
        features[position].n_edge_sets = (counts[position] + MAX_EDGES - 1) // MAX_EDGES
        n_edge_sets += features[position].n_edge_sets
    edges = np.empty(n_edges.sum())
    cdef double[::1] thresholds = edges
    cdef int64_t[::1] sizes = np.zeros(n_edge_sets, np.int64)
    cdef int32_t edge
    for k in range(view.shape[0]):
        if not view[k].categorical:
            position, missing_left, edge = positions[k], view[k].missing_left, ranks[k] % MAX_EDGES
            edge_set = features[position].first_edge_set + ranks[k] // MAX_EDGES
            tests[k] = ByteTest(2 * edge_set + 1 - missing_left, 0xFF, edge + missing_left + 1)
            thresholds[first_edges[position] + ranks[k]] = view[k].threshold
            sizes[edge_set] = max(sizes[edge_set], edge + 1)
    return BinMapper(edges, sizes)


cdef rank_thresholds(
    const Split[::1] splits, const Py_ssize_t[::1] order, const int32_t[::1] positions,
    Py_ssize_t n_features, int32_t[::1] ranks,
):
    """Rank each numeric split among its feature's distinct thresholds. Returns their counts."""
    n_edges = np.zeros(n_features, np.int64)
    cdef int64_t[::1] counts = n_edges
    cdef double[::1] last = np.full(n_features, NAN)
    cdef Py_ssize_t i, k
    for i in range(order.shape[0]):
        k = order[i]
        if not splits[k].categorical:
            counts[positions[k]] += splits[k].threshold != last[positions[k]]
            last[positions[k]], ranks[k] = splits[k].threshold, counts[positions[k]] - 1
    return n_edges


cdef class RowBinner:
    """`features` has an entry for each feature that the forest uses.

    `rankings` tells where each used ranking starts in `ranks`. Rankings fill the last columns.
    """

    def __cinit__(
        self, features, BinMapper mapper, bitset_starts, words, ranks, rankings, n_columns
    ):
        self.features, self.mapper = features, mapper
        self.bitset_starts, self.words = bitset_starts, words
        self.ranks, self.rankings, self.n_columns = ranks, rankings, n_columns
        self.zero_bins = np.empty(features["n_edge_sets"].sum(), np.uint8)
        cdef Py_ssize_t edge_set
        for edge_set in range(self.zero_bins.shape[0]):
            self.zero_bins[edge_set] = find_bin(&mapper.features[edge_set], 0.0)

    cdef void bin_rows(self, Reader reader, RowBlock block) noexcept nogil:
        cdef double[LANES * MAX_BLOCK_ROWS + LANES] memory
        cdef double* values = aligned(memory)
        cdef Py_ssize_t j, count, position = 0
        cdef uint8_t* column
        while position < reader.n_features:
            count = reader.count_adjacent(position, reader.n_features)
            if reader.columns[position].data:
                reader.load_adjacent(
                    position, count, block.start, block.n_rows, values, MAX_BLOCK_ROWS
                )
                for j in range(count):
                    self.bin_dense(position + j, values + j * MAX_BLOCK_ROWS, block)
            else:
                self.bin_zeros(position, block)
            position += count
        if reader.has_sparse:
            self.bin_sparse(reader, block)
            # One pass over all bins is faster than a second scattered store for each entry.
            for j in range(self.zero_bins.shape[0]):
                column = block.columns + 2 * j * block.width
                minus_one(column, block.width, column + block.width)

    cdef void bin_dense(
        self, Py_ssize_t position, const double* values, RowBlock block
    ) noexcept nogil:
        cdef const FeatureColumns* feature = &self.features[position]
        cdef Py_ssize_t edge_set, ranking, first = feature.first_edge_set, width = block.width
        cdef uint8_t* column
        for edge_set in range(first, first + feature.n_edge_sets):
            column = block.columns + 2 * edge_set * width
            self.mapper.find_bins(edge_set, values, block.n_rows, column)
            minus_one(column, width, column + width)
        if feature.n_words:
            look_up_bitsets(
                feature[0], &self.bitset_starts[feature.first_code], &self.words[0], values,
                block.n_rows, width, block.columns + feature.first_column * width,
            )
        for ranking in range(feature.first_ranking, feature.first_ranking + feature.n_rankings):
            column = block.columns + (self.n_columns - self.rankings.shape[0] + ranking) * width
            look_up_ranks(&self.ranks[self.rankings[ranking]], values, block.n_rows, column)

    cdef void bin_zeros(self, Py_ssize_t position, RowBlock block) noexcept nogil:
        cdef const FeatureColumns* feature = &self.features[position]
        cdef Py_ssize_t edge_set, first = feature.first_edge_set
        cdef uint8_t* column
        for edge_set in range(first, first + feature.n_edge_sets):
            column = block.columns + 2 * edge_set * block.width
            memset(column, self.zero_bins[edge_set], block.width)

    cdef void bin_sparse(self, Reader reader, RowBlock block) noexcept nogil:
        """Overwrite the bins of zero with those of the sparse matrix's entries."""
        cdef SparseEntry[ENTRIES_AT_ONCE] entries
        cdef Py_ssize_t i, row, entry, n_entries = 0
        for i in range(block.n_rows):
            row = stored_row(reader, block.start + i)
            for entry in range(first_entry(reader, row), first_entry(reader, row + 1)):
                # A branch on whether the forest uses the column would often be mispredicted.
                entries[n_entries] = SparseEntry(entry, position_of(reader, entry), i)
                n_entries += entries[n_entries].position >= 0
                if n_entries == ENTRIES_AT_ONCE:
                    self.bin_entries(reader, entries, n_entries, block)
                    n_entries = 0
        self.bin_entries(reader, entries, n_entries, block)

    cdef void bin_entries(
        self, Reader reader, const SparseEntry* entries, Py_ssize_t n_entries, RowBlock block
    ) noexcept nogil:
        cdef const FeatureColumns* features = &self.features[0] if n_entries else NULL
        cdef const FeatureEdges* edge_sets = self.mapper.features
        cdef Column stored = reader.stored
        cdef uint8_t* columns = block.columns
        cdef Py_ssize_t edge_set, first, width = block.width
        cdef SparseEntry entry
        cdef uint8_t bin
        for entry in entries[:n_entries]:
            first = features[entry.position].first_edge_set
            for edge_set in range(first, first + features[entry.position].n_edge_sets):
                bin = find_bin(edge_sets + edge_set, value_at(stored, entry.index))
                columns[2 * edge_set * width + entry.row] = bin


cdef hot_void minus_one(const uint8_t* bins, Py_ssize_t width, bytes_out out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        out[i] = bins[i] - 1


cdef hot_void look_up_bitsets(
    FeatureColumns feature, const int32_t* bitset_starts, const uint32_t* words,
    const double* codes, Py_ssize_t n_rows, Py_ssize_t width, bytes_out columns,
) noexcept nogil:
    cdef int32_t[MAX_BLOCK_ROWS] starts
    cdef uint32_t[MAX_BLOCK_ROWS] found
    cdef Py_ssize_t i, word, byte
    for i in range(n_rows):
        starts[i] = bitset_starts[min(<int32_t>codes[i] + 1, feature.n_codes - 1)]
    for i in range(n_rows, width):
        found[i] = 0
    for word in range(feature.n_words):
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
