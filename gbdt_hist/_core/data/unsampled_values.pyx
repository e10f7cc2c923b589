"""Looks through all rows for the values that a sample of them missed.

    for each row and feature:
        if (feature, value) is not in the sample's hash set: report it
"""

import numpy as np

from libc.stdint cimport int32_t, uint64_t

from ..common.platform cimport as_bits
from .reader cimport Reader, first_entry, position_of, stored_row, value_at
from ..common.threads cimport ROWS_PER_TASK, Job, Team

cdef enum:
    # The tile that is read at a time: 32 KB of doubles, to stay in the first-level cache.
    ROWS_AT_ONCE = 256
    FEATURES_AT_ONCE = 16
    # The hash set is this sparse so that nearly every look-up ends at its first slot.
    SLOTS_PER_VALUE = 16


cdef struct HashSet:
    # A hash set of features' values. An empty slot is 0.
    uint64_t* keys
    uint64_t mask


cdef class Lookup(Job):
    cdef Reader reader
    cdef HashSet known
    cdef bint by_entries
    cdef set unsampled

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        if self.by_entries:
            self.read_entries(start, stop)
            return
        while start < stop:
            self.read_block(start, min(ROWS_AT_ONCE, stop - start))
            start += ROWS_AT_ONCE

    cdef void read_entries(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t row, stored, entry, feature
        cdef double value
        for row in range(start, stop):
            stored = stored_row(self.reader, row)
            for entry in range(
                first_entry(self.reader, stored), first_entry(self.reader, stored + 1)
            ):
                feature = position_of(self.reader, entry)
                value = value_at(self.reader.stored, entry)
                if feature >= 0 and is_unsampled(self.known, feature, value):
                    self.add(feature, value)

    cdef void read_block(self, Py_ssize_t start, Py_ssize_t n_rows) noexcept nogil:
        cdef double[FEATURES_AT_ONCE][ROWS_AT_ONCE] values
        cdef Py_ssize_t i, j, width, first = 0
        cdef HashSet known = self.known
        while first < self.reader.n_features:
            width = min(FEATURES_AT_ONCE, self.reader.n_features - first)
            self.reader.load(first, width, start, n_rows, &values[0][0], ROWS_AT_ONCE)
            for j in range(width):
                for i in range(n_rows):
                    if is_unsampled(known, first + j, values[j][i]):
                        self.add(first + j, values[j][i])
            first += width

    cdef void add(self, Py_ssize_t feature, double value) noexcept with gil:
        # Only what a large sample missed comes here, so the GIL is seldom taken.
        self.unsampled.add((feature, value + 0.0))


def find_unsampled(Reader reader, const int32_t[::1] features, const double[::1] values,
                   bint by_entries, Team team):
    """The set of the reader's pairs (feature, value) that are neither given nor NaN.

    With `by_entries`, only what a sparse matrix stores is read.
    """
    n_bits = int(SLOTS_PER_VALUE * values.shape[0]).bit_length()
    cdef uint64_t[::1] keys = np.zeros(1 << n_bits, np.uint64)
    cdef Lookup job = Lookup()
    cdef Py_ssize_t i
    cdef uint64_t key
    job.reader, job.by_entries, job.unsampled = reader, by_entries, set()
    job.known = HashSet(&keys[0], keys.shape[0] - 1)
    with nogil:
        for i in range(values.shape[0]):
            key = key_of(features[i], values[i])
            keys[slot_of(job.known, key)] = key
        team.run(job, reader.n_rows, ROWS_PER_TASK)
    return job.unsampled


cdef inline bint is_unsampled(HashSet known, Py_ssize_t feature, double value) noexcept nogil:
    cdef uint64_t key = key_of(feature, value)
    return (known.keys[slot_of(known, key)] != key) & (value == value)


cdef inline uint64_t key_of(uint64_t feature, double value) noexcept nogil:
    """Never the same for two values of one feature. Adding zero turns -0.0 into 0.0."""
    cdef uint64_t bits = as_bits(value + 0.0)
    return ((bits ^ bits >> 32) + (feature + 1) * 0xC2B2AE3D27D4EB4FULL) * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t slot_of(HashSet known, uint64_t key) noexcept nogil:
    """Where the key is, or else the empty slot where it belongs."""
    cdef uint64_t slot = key >> 32 & known.mask
    # One branch tests for both an empty slot and a match. Two would be mispredicted at every NaN.
    while min(known.keys[slot], known.keys[slot] ^ key):
        slot = slot + 1 & known.mask
    return slot
