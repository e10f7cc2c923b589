"""Turns a block of rows into columns of bytes, on which every kind of split is the same test."""

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..bin_mapping cimport MAX_EDGES, FeatureEdges, find_bin
from ..common.platform cimport bytes_out, hot_void
from ..data.reader cimport Column, first_entry, position_of, stored_row, value_at
from ..common.tree cimport Split

cdef enum:
    ENTRIES_AT_ONCE = 512

cdef Coding coding_
cdef Test test_
CODING = np.asarray(<Coding[:1]>&coding_).dtype
TEST = np.asarray(<Test[:1]>&test_).dtype


def plan_numbers(splits, const int32_t[::1] slots, Test[::1] tests, Coding[::1] codings):
    """Fill in the numeric splits' tests. A feature's distinct thresholds make up its ladders."""
    cdef int32_t[::1] ranks = np.empty(len(splits), np.int32)
    cdef const Split[::1] view = splits
    n_edges = rank_thresholds(view, splits["threshold"].argsort(), slots, codings.shape[0], ranks)
    cdef const int64_t[::1] counts = n_edges, first_edges = n_edges.cumsum() - n_edges
    cdef Py_ssize_t k, slot, ladder, is_left, n_ladders = 0
    for slot in range(codings.shape[0]):
        codings[slot].first_ladder = n_ladders
        codings[slot].n_ladders = (counts[slot] + MAX_EDGES - 1) // MAX_EDGES
        n_ladders += codings[slot].n_ladders
    edges = np.empty(n_edges.sum())
    cdef double[::1] thresholds = edges
    cdef int64_t[::1] sizes = np.zeros(n_ladders, np.int64)
    cdef int32_t rung
    for k in range(view.shape[0]):
        if not view[k].categorical:
            slot, is_left, rung = slots[k], view[k].missing_left, ranks[k] % MAX_EDGES
            ladder = codings[slot].first_ladder + ranks[k] // MAX_EDGES
            tests[k] = Test(2 * ladder + 1 - is_left, 0xFF, rung + is_left + 1)
            thresholds[first_edges[slot] + ranks[k]] = view[k].threshold
            sizes[ladder] = max(sizes[ladder], rung + 1)
    return BinMapper(edges, sizes)


cdef rank_thresholds(
    const Split[::1] splits, const Py_ssize_t[::1] order, const int32_t[::1] slots,
    Py_ssize_t n_slots, int32_t[::1] ranks,
):
    """Rank each numeric split among its feature's distinct thresholds, and count those."""
    n_edges = np.zeros(n_slots, np.int64)
    cdef int64_t[::1] counts = n_edges
    cdef double[::1] last = np.full(n_slots, NAN)
    cdef Py_ssize_t i, k
    for i in range(order.shape[0]):
        k = order[i]
        if not splits[k].categorical:
            counts[slots[k]] += splits[k].threshold != last[slots[k]]
            last[slots[k]], ranks[k] = splits[k].threshold, counts[slots[k]] - 1
    return n_edges


cdef class RowCoder:
    """`codings` has an entry for each feature in use.

    `rankings` tells where in `ranks` those in use start. They fill the last of the `n_columns`.
    """

    def __cinit__(self, codings, BinMapper ladders, records, words, ranks, rankings, n_columns):
        self.codings, self.ladders, self.records, self.words = codings, ladders, records, words
        self.ranks, self.rankings, self.n_columns = ranks, rankings, n_columns

    cdef void code(self, Reader reader, RowBlock block) noexcept nogil:
        cdef Py_ssize_t slot
        for slot in range(reader.n_features):
            if reader.columns[slot].data:
                self.code_dense(reader, slot, block)
            else:
                self.code_zeros(slot, block)
        if reader.has_sparse:
            self.code_stored(reader, block)

    cdef void code_dense(self, Reader reader, Py_ssize_t slot, RowBlock block) noexcept nogil:
        cdef double[MAX_BLOCK_ROWS] values
        cdef const Coding* coding = &self.codings[slot]
        cdef Py_ssize_t ladder, ranking, width = block.width
        cdef uint8_t* column
        reader.load_dense(slot, block.start, block.n_rows, values)
        for ladder in range(coding.first_ladder, coding.first_ladder + coding.n_ladders):
            column = block.columns + 2 * ladder * width
            self.ladders.find_bins(ladder, values, block.n_rows, column)
            less_one(column, width, column + width)
        if coding.n_words:
            look_up(
                coding[0], &self.records[coding.first_record], &self.words[0], values,
                block.n_rows, width, block.columns + coding.first_column * width,
            )
        for ranking in range(coding.first_ranking, coding.first_ranking + coding.n_rankings):
            column = block.columns + (self.n_columns - self.rankings.shape[0] + ranking) * width
            look_up_ranks(&self.ranks[self.rankings[ranking]], values, block.n_rows, column)

    cdef void code_zeros(self, Py_ssize_t slot, RowBlock block) noexcept nogil:
        cdef const Coding* coding = &self.codings[slot]
        cdef Py_ssize_t ladder
        cdef uint8_t bin
        for ladder in range(coding.first_ladder, coding.first_ladder + coding.n_ladders):
            bin = find_bin(&self.ladders.features[ladder], 0.0)
            memset(block.columns + 2 * ladder * block.width, bin, block.width)
            memset(block.columns + (2 * ladder + 1) * block.width, bin - 1, block.width)

    cdef void code_stored(self, Reader reader, RowBlock block) noexcept nogil:
        """Overwrite the bins of zero with those of the sparse matrix's entries."""
        cdef Entry[ENTRIES_AT_ONCE] entries
        cdef Py_ssize_t i, row, entry, n_entries = 0
        for i in range(block.n_rows):
            row = stored_row(reader, block.start + i)
            for entry in range(first_entry(reader, row), first_entry(reader, row + 1)):
                # Whether the model uses a column is too random for a branch.
                entries[n_entries] = Entry(entry, position_of(reader, entry), i)
                n_entries += entries[n_entries].slot >= 0
                if n_entries == ENTRIES_AT_ONCE:
                    self.code_entries(reader, entries, n_entries, block)
                    n_entries = 0
        self.code_entries(reader, entries, n_entries, block)

    cdef void code_entries(
        self, Reader reader, const Entry* entries, Py_ssize_t n_entries, RowBlock block
    ) noexcept nogil:
        cdef const Coding* codings = &self.codings[0] if n_entries else NULL
        cdef const FeatureEdges* ladders = self.ladders.features
        cdef Column stored = reader.stored
        cdef uint8_t* columns = block.columns
        cdef Py_ssize_t ladder, first, width = block.width
        cdef Entry entry
        cdef uint8_t bin
        for entry in entries[:n_entries]:
            first = codings[entry.slot].first_ladder
            for ladder in range(first, first + codings[entry.slot].n_ladders):
                bin = find_bin(ladders + ladder, value_at(stored, entry.position))
                columns[2 * ladder * width + entry.row] = bin
                columns[(2 * ladder + 1) * width + entry.row] = bin - 1


cdef hot_void less_one(const uint8_t* bins, Py_ssize_t width, bytes_out out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        out[i] = bins[i] - 1


cdef hot_void look_up(
    Coding coding, const int32_t* records, const uint32_t* words, const double* codes,
    Py_ssize_t n_rows, Py_ssize_t width, bytes_out columns,
) noexcept nogil:
    cdef int32_t[MAX_BLOCK_ROWS] starts
    cdef uint32_t[MAX_BLOCK_ROWS] found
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
