"""Passes over the non-zeros of mostly-zero features. NaN counts as a non-zero.

Every pass but `extract_nonzeros` reads a CSR matrix:

    for each row:
        for each entry of the row whose column is a chosen feature:
            count it (`count_nonzeros`), transpose it (`by_feature`) or bin it (`SparseBinner`)

The matrix is the user's own, so another thread may change it. No pass then leaves its buffers.
"""

import numpy as np

from .reader import changed_matrix

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from .dataset cimport BYTES, WIDE, Feature
from .reader cimport Reader, first_entry, position_of, stored_row, value_at
from ..common.platform cimport as_bits
from ..common.threads cimport THREAD_WORDS, Job, Team

cdef enum:
    # Dense rows that are read at a time. They are a long run of a frame's column, and a cache
    # line of each row of a matrix still fits in the first-level cache.
    ROWS_AT_ONCE = 256
    # Entries that a task takes before Ctrl-C is looked for.
    ENTRIES_PER_PART = 4_000_000


cdef struct Nonzero:
    double value
    int32_t row, feature


def extract_nonzeros(Reader reader, const int32_t[::1] features, Py_ssize_t start, Py_ssize_t stop):
    """The non-zeros of some dense rows: each row's count, their features and their values.

    They are found a feature at a time, and then put in the order of rows by a counting sort.
    """
    cdef uint8_t[::1] memory = np.empty(
        ((stop - start) * reader.n_features + 1) * sizeof(Nonzero), np.uint8
    )
    cdef Nonzero* found = <Nonzero*>&memory[0]
    cdef double[ROWS_AT_ONCE] column
    cdef Py_ssize_t first = start, n_rows, i, j, n_found = 0
    cdef int32_t[::1] counts = np.zeros(stop - start, np.int32)
    with nogil:
        while first < stop:
            n_rows = min(ROWS_AT_ONCE, stop - first)
            for j in range(reader.n_features):
                reader.load_dense(j, first, n_rows, column)
                n_found += find_nonzeros(
                    column, n_rows, first - start, features[j], found + n_found
                )
            first += n_rows
        for i in range(n_found):
            counts[found[i].row] += 1
    cdef int64_t[::1] places = np.cumsum(counts, dtype=np.int64)
    cdef int32_t[::1] indices = np.empty(n_found, np.int32)
    cdef double[::1] values = np.empty(n_found)
    with nogil:
        for i in range(n_found - 1, -1, -1):
            places[found[i].row] -= 1
            j = places[found[i].row]
            indices[j], values[j] = found[i].feature, found[i].value
    return counts.base, indices.base, values.base


cdef inline Py_ssize_t find_nonzeros(
    const double* values, Py_ssize_t n_rows, int32_t first_row, int32_t feature, Nonzero* found
) noexcept nogil:
    """Returns their number."""
    cdef int32_t[ROWS_AT_ONCE + 1] rows
    cdef Py_ssize_t i, n_found = 0
    cdef uint64_t any_bits = 0
    for i in range(n_rows):
        any_bits |= as_bits(values[i])
    for i in range(n_rows if any_bits else 0):
        rows[n_found] = i
        n_found += as_bits(values[i]) << 1 != 0  # The shift drops the sign of -0.0.
    for i in range(n_found):
        found[i] = Nonzero(values[rows[i]], first_row + rows[i], feature)
    return n_found


cdef Py_ssize_t count_parts(Reader reader, Team team):
    """Each part of the rows needs its own counts by feature, so very wide tables get fewer."""
    cdef Py_ssize_t wanted = team.size * (1 + reader.n_entries // (team.size * ENTRIES_PER_PART))
    return max(1, min(wanted, reader.n_entries // (4 * reader.n_features + 1)))


cdef struct NonzeroCounts:
    int32_t n_entries, has_missing
    # A feature conflicts with those that are non-zero on one of its rows.
    int32_t last_conflict  # 1 + the last earlier feature that it conflicts with
    int32_t most_conflicts  # the most earlier features that it conflicts with on one row


cdef class CountNonzeros(Job):
    cdef Reader reader
    cdef int32_t[:, :, ::1] counts  # by part and feature

    cdef void run(self, Py_ssize_t part, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t n_rows = self.reader.n_rows, n_parts = self.counts.shape[0], row
        for row in range(part * n_rows // n_parts, (part + 1) * n_rows // n_parts):
            self.add_row(stored_row(self.reader, row), <NonzeroCounts*>&self.counts[part, 0, 0])

    cdef inline void add_row(self, Py_ssize_t stored, NonzeroCounts* counts) noexcept nogil:
        cdef int32_t feature, last_conflict = 0, n_conflicts = 0
        cdef Py_ssize_t entry
        cdef NonzeroCounts own
        cdef double value
        for entry in range(first_entry(self.reader, stored), first_entry(self.reader, stored + 1)):
            feature = position_of(self.reader, entry)
            value = value_at(self.reader.stored, entry)
            if feature >= 0 and value != 0:
                own = counts[feature]
                counts[feature] = NonzeroCounts(
                    own.n_entries + 1, own.has_missing | (value != value),
                    max(own.last_conflict, last_conflict), max(own.most_conflicts, n_conflicts),
                )
                last_conflict, n_conflicts = feature + 1, n_conflicts + 1


def count_nonzeros(Reader reader, Team team):
    """The fields of `NonzeroCounts`, each by feature. The features must be in rising order."""
    cdef CountNonzeros job = CountNonzeros()
    job.reader = reader
    job.counts = counts = np.zeros((count_parts(reader, team), reader.n_features, 4), np.int32)
    with nogil:
        team.run(job, job.counts.shape[0], 1)
    return counts[:, :, 0].sum(axis=0), *counts[:, :, 1:].max(axis=0).T


cdef class Transpose(Job):
    """One task takes one part of the rows. It counts their entries, or writes them out."""

    cdef Reader reader
    cdef int64_t[:, ::1] cursors  # by part and feature
    cdef int32_t[::1] rows
    cdef double[::1] values
    cdef bint is_writing, with_values

    cdef void run(self, Py_ssize_t part, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t n_rows = self.reader.n_rows, n_parts = self.cursors.shape[0]
        cdef Py_ssize_t row, stored, entry, feature
        cdef int64_t* cursors = &self.cursors[part, 0]
        cdef double value
        for row in range(part * n_rows // n_parts, (part + 1) * n_rows // n_parts):
            stored = stored_row(self.reader, row)
            for entry in range(
                first_entry(self.reader, stored), first_entry(self.reader, stored + 1)
            ):
                feature = position_of(self.reader, entry)
                if feature < 0:
                    continue
                value = value_at(self.reader.stored, entry)
                if value == 0:
                    continue
                if self.is_writing and cursors[feature] < self.rows.shape[0]:
                    self.rows[cursors[feature]] = row
                    if self.with_values:
                        self.values[cursors[feature]] = value
                cursors[feature] += 1


def by_feature(Reader reader, bint with_values, Team team):
    """A sparse table's non-zeros by feature: offsets, rows and values."""
    cdef Transpose job = Transpose()
    cdef Py_ssize_t n_features = reader.n_features
    cdef Py_ssize_t n_parts = count_parts(reader, team)
    counts = np.zeros((n_parts, n_features + THREAD_WORDS), np.int64)
    job.reader, job.cursors = reader, counts
    with nogil:
        team.run(job, n_parts, 1)

    offsets = np.concatenate([[0], np.cumsum(counts.sum(axis=0))])
    ends = offsets[:counts.shape[1]] + np.cumsum(counts, axis=0)
    job.cursors = cursors = np.subtract(ends, counts, out=counts)
    job.rows = rows = np.empty(offsets[n_features], np.int32)
    job.values = values = np.empty(offsets[n_features] if with_values else 0)
    job.is_writing, job.with_values = True, with_values
    with nogil:
        team.run(job, n_parts, 1)
    if not np.array_equal(cursors, ends):
        raise changed_matrix()
    return offsets[:n_features + 1], rows, values


cdef class SparseBinner:
    """Bins the entries of a sparse table, and stores their codes where the features say.

    `edges` and `codes` are by bin. Entries of SPARSE features are handed back.
    """

    cdef Reader reader
    cdef const Feature[::1] features
    cdef const double[::1] edges
    cdef const int32_t[::1] codes
    cdef uint8_t[:, ::1] byte_columns, wide_columns
    cdef int wide_size

    def __init__(self, Reader reader, features, edges, codes, byte_columns, wide_columns):
        self.reader, self.features, self.edges, self.codes = reader, features, edges, codes
        self.byte_columns = byte_columns
        self.wide_columns = wide_columns.view(np.uint8)
        self.wide_size = wide_columns.itemsize

    def encode(self, Py_ssize_t start, Py_ssize_t stop, double[::1] smallest):
        """Return each row's count of SPARSE entries, and their bins.

        `smallest` is updated with the smallest value in each bin.
        """
        cdef Py_ssize_t row, stored, first, end, n_entries = 0, n_kept = 0
        for row in range(start, stop):
            stored = stored_row(self.reader, row)
            n_entries += first_entry(self.reader, stored + 1) - first_entry(self.reader, stored)
        cdef int32_t[::1] counts = np.empty(stop - start, np.int32)
        cdef int32_t[::1] kept = np.empty(max(n_entries, 0) + 1, np.int32)
        with nogil:
            for row in range(start, stop):
                stored = stored_row(self.reader, row)
                first = first_entry(self.reader, stored)
                # The row may have grown since its entries were counted.
                end = min(first_entry(self.reader, stored + 1), first + n_entries - n_kept)
                counts[row - start] = self.encode_row(row, first, end, &smallest[0], &kept[n_kept])
                n_kept += counts[row - start]
        return counts.base, kept.base[:n_kept].copy()

    cdef Py_ssize_t encode_row(
        self, Py_ssize_t row, Py_ssize_t first, Py_ssize_t end, double* smallest, int32_t* kept
    ) noexcept nogil:
        cdef Py_ssize_t entry, position, bin, n_kept = 0
        cdef const Feature* feature
        cdef int32_t code
        cdef double value
        for entry in range(first, end):
            position = position_of(self.reader, entry)
            if position < 0:
                continue
            feature = &self.features[position]
            value = value_at(self.reader.stored, entry)
            bin = feature.first_bin + bin_of(value, &self.edges[feature.first_bin], feature.n_bins)
            if value < smallest[bin]:
                smallest[bin] = value
            code = self.codes[bin]
            if code < 0:
                continue
            if feature.storage == BYTES:
                self.byte_columns[feature.column, row] = code
            elif feature.storage != WIDE:
                kept[n_kept] = bin
                n_kept += 1
            elif self.wide_size == 2:
                (<uint16_t*>&self.wide_columns[feature.column, 0])[row] = code
            else:
                (<uint32_t*>&self.wide_columns[feature.column, 0])[row] = code
        return n_kept


def keep_range(const int64_t[::1] offsets, const int32_t[::1] bins, const int64_t[::1] slots,
               int64_t first_slot, uint32_t n_slots):
    """The entries whose bins have their slots in a range: offsets by row, and slots in it."""
    cdef int64_t[::1] kept_offsets = np.zeros(offsets.shape[0], np.int64)
    cdef uint32_t[::1] kept = np.empty(bins.shape[0] + 1, np.uint32)
    cdef Py_ssize_t row, entry, n_kept = 0
    with nogil:
        for row in range(offsets.shape[0] - 1):
            for entry in range(offsets[row], offsets[row + 1]):
                kept[n_kept] = <uint32_t>(slots[bins[entry]] - first_slot)
                n_kept += kept[n_kept] < n_slots
            kept_offsets[row + 1] = n_kept
    return kept_offsets.base, kept.base[:n_kept]


cdef inline Py_ssize_t bin_of(double value, const double* edges, Py_ssize_t n_bins) noexcept nogil:
    cdef Py_ssize_t half, bin = 1, n_left = n_bins - 1
    while n_left > 1:
        half = n_left // 2
        bin += half * (edges[bin + half - 1] < value)
        n_left -= half
    return bin if value == value else 0
