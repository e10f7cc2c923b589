"""Turns a split of a feature's bins into a test on a stored column.

    goes_right[code] = not left_bins[bin_of(code)]

A column's codes are not always the feature's bins: a bundle holds several features, and a sparse
feature has no column, so its entries are scattered into a temporary one.
"""

import numpy as np

from libc.stdint cimport uint16_t
from libc.string cimport memset

from ..data.dataset cimport BYTE_BINS, BYTES, WIDE, code_t
from ..common.threads cimport ROWS_PER_TASK


cdef class PredicateBuilder(Job):
    """`predicate` is valid from `open` to `close`."""

    def __init__(self, Dataset dataset, Team team):
        self.dataset = dataset
        self.team = team
        self.goes_right = np.empty(max(BYTE_BINS, dataset.n_wide_codes), np.uint8)
        self.scattered = np.zeros(dataset.n_rows * dataset.entry_code_size, np.uint8)

    cdef int open(self, const Feature* feature, const uint8_t* left_bins) except -1 nogil:
        cdef const int32_t* codes = &self.dataset.codes[feature.first_bin]
        # The codes of a bundle's other features stand for this one's zero bin.
        cdef uint8_t zero_goes_left = left_bins[feature.zero_bin]
        cdef uint32_t low = 0xFFFFFFFFU, high = 0, n_others = 0
        cdef Py_ssize_t bin, n_codes = BYTE_BINS
        self.predicate.code_size = 1
        if self.dataset.n_rows == 0:
            return 0
        if feature.storage == BYTES:
            self.predicate.codes = &self.dataset.byte_columns[feature.column, 0]
        elif feature.storage == WIDE:
            self.predicate.codes = &self.dataset.wide_columns[feature.column, 0]
            self.predicate.code_size = self.dataset.wide_columns.shape[1] // self.dataset.n_rows
            n_codes = self.dataset.n_wide_codes
        else:
            self.predicate.codes = &self.scattered[0]
            self.predicate.code_size = self.dataset.entry_code_size
            n_codes = max(BYTE_BINS, feature.n_bins)
            self.scatter(feature, False)

        # Every code goes the way of the zero bin, except those of the bins on the other side.
        memset(&self.goes_right[0], not zero_goes_left, n_codes)
        for bin in range(feature.n_bins):
            if left_bins[bin] != zero_goes_left and codes[bin] >= 0:
                self.goes_right[codes[bin]] = zero_goes_left
                low, high = min(low, <uint32_t>codes[bin]), max(high, <uint32_t>codes[bin])
                n_others += 1
        self.predicate.goes_right = &self.goes_right[0]
        self.predicate.is_range = n_others == high - low + 1
        self.predicate.range_goes_right = zero_goes_left
        self.predicate.low, self.predicate.high = low, high
        return 0

    cdef int close(self, const Feature* feature) except -1 nogil:
        return 0 if feature.storage in (BYTES, WIDE) else self.scatter(feature, True)

    cdef int scatter(self, const Feature* feature, bint clear) except -1 nogil:
        cdef Py_ssize_t first = self.dataset.entry_offsets[feature.column]
        cdef Py_ssize_t n_entries = self.dataset.entry_offsets[feature.column + 1] - first
        if n_entries == 0:
            return 0
        self.rows = &self.dataset.entry_rows[first]
        self.codes = &self.dataset.entry_codes[first * self.dataset.entry_code_size]
        if clear:
            self.codes = NULL
        return self.team.run(self, n_entries, ROWS_PER_TASK)

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef uint8_t* column = &self.scattered[0]
        if self.dataset.entry_code_size == 1:
            scatter_codes(self.rows, self.codes, start, stop, column)
        else:
            scatter_codes(self.rows, <const uint16_t*>self.codes, start, stop, <uint16_t*>column)


cdef inline void scatter_codes(
    const int32_t* rows, const code_t* codes, Py_ssize_t start, Py_ssize_t stop, code_t* column
) noexcept nogil:
    cdef Py_ssize_t entry
    for entry in range(start, stop):
        column[rows[entry]] = codes[entry] if codes else 0
