"""A hash of each row's values, which is the same for dense and sparse storage and any dtype.

    for row in rows:
        for feature in features:
            hashes[row] += hash_of(feature, X[row, feature])

Dense columns are loaded a run of rows at a time. A sparse matrix adds only its stored entries.
"""

import numpy as np

from libc.stdint cimport uint64_t

from ..common.platform cimport as_bits, hot_void, words_out
from .reader cimport Reader, first_entry, position_of, stored_row, value_at
from ..common.threads cimport ROWS_PER_TASK, Job, Team

cdef enum:
    # Rows of one column that are loaded at once. As doubles they take 2 KiB of the stack.
    ROWS_AT_ONCE = 256


cdef class HashRows(Job):
    cdef Reader reader
    cdef uint64_t[::1] hashes

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        if self.reader.has_sparse:
            self.add_entries(start, stop)
        while start < stop:
            self.add_dense(start, min(ROWS_AT_ONCE, stop - start))
            start += ROWS_AT_ONCE

    cdef void add_entries(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t row, stored, entry, feature
        for row in range(start, stop):
            stored = stored_row(self.reader, row)
            for entry in range(
                first_entry(self.reader, stored), first_entry(self.reader, stored + 1)
            ):
                feature = position_of(self.reader, entry)
                if feature >= 0:
                    self.hashes[row] += hash_of(feature, value_at(self.reader.stored, entry))

    cdef void add_dense(self, Py_ssize_t start, Py_ssize_t n_rows) noexcept nogil:
        cdef double[ROWS_AT_ONCE] values
        cdef Py_ssize_t feature
        for feature in range(self.reader.n_features):
            if self.reader.columns[feature].data != NULL:
                self.reader.load_dense(feature, start, n_rows, values)
                add_hashes(feature, values, n_rows, &self.hashes[start])


cdef hot_void add_hashes(
    Py_ssize_t feature, const double* values, Py_ssize_t n_rows, words_out hashes
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        hashes[i] += hash_of(feature, values[i])


def hash_rows(Reader reader, Team team):
    """One uint64 for each row: the sum of a hash of each of its values."""
    cdef HashRows job = HashRows()
    hashes = np.zeros(reader.n_rows, np.uint64)
    job.reader, job.hashes = reader, hashes
    with nogil:
        team.run(job, reader.n_rows, ROWS_PER_TASK)
    return hashes


def hash_column(Reader reader, Py_ssize_t first_row):
    """The sum of a hash of each value of one dense feature and of its row's number."""
    cdef double[ROWS_AT_ONCE] values
    cdef uint64_t total = 0
    cdef Py_ssize_t n_rows, start = 0
    with nogil:
        while start < reader.n_rows:
            n_rows = min(ROWS_AT_ONCE, reader.n_rows - start)
            reader.load_dense(0, start, n_rows, values)
            add_up_hashes(first_row + start, values, n_rows, &total)
            start += n_rows
    return total


cdef hot_void add_up_hashes(
    Py_ssize_t first_row, const double* values, Py_ssize_t n_rows, words_out total
) noexcept nogil:
    cdef uint64_t own = 0
    cdef Py_ssize_t i
    for i in range(n_rows):
        own += hash_of(first_row + i, values[i])
    total[0] += own


cdef inline uint64_t hash_of(uint64_t feature, double value) noexcept nogil:
    """Zero hashes to 0, like an absent entry of a sparse matrix. All NaNs hash alike."""
    cdef uint64_t bits = as_bits(value + 0.0) if value == value else ~0ULL
    bits = (bits ^ bits >> 32) * ((2 * feature + 1) * 0x9E3779B97F4A7C15ULL)
    bits = (bits ^ bits >> 29) * 0xBF58476D1CE4E5B9ULL
    return bits ^ bits >> 32
