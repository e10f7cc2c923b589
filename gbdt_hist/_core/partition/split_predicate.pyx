"""Turns a split of a feature's bins into a test on a stored column.

    goes_right[code] = not left_bins[bin_of(code)]

A column's codes are not always the feature's bins: a bundle holds several features, and a sparse
feature has no column, so its entries are scattered into a temporary one.
"""

import numpy as np

from libc.stdint cimport uint16_t
from libc.string cimport memset

from ..data.dataset cimport BYTE_BINS, BYTES, WIDE, code_t


cdef class PredicateBuilder:
    def __init__(self, Dataset dataset, Py_ssize_t max_batch):
        self.dataset = dataset
        self.goes_right = np.empty((max_batch, max(BYTE_BINS, dataset.n_wide_codes)), np.uint8)
        self.scattered = np.zeros(dataset.n_rows * dataset.entry_code_size, np.uint8)

    cdef SplitPredicate build(
        self, Py_ssize_t place, const Feature* feature, const uint8_t* left_bins
    ) noexcept nogil:
        """The predicate is valid until the next one is built for the same `place`."""
        cdef const int32_t* codes = &self.dataset.codes[feature.first_bin]
        cdef uint8_t* goes_right = &self.goes_right[place, 0]
        # The codes of a bundle's other features stand for this one's zero bin.
        cdef uint8_t zero_goes_left = left_bins[feature.zero_bin]
        cdef Py_ssize_t bin, first, n_codes = BYTE_BINS
        cdef SplitPredicate predicate
        memset(&predicate, 0, sizeof(SplitPredicate))
        predicate.code_size = 1
        if self.dataset.n_rows == 0:
            return predicate
        if feature.storage == BYTES:
            predicate.codes = &self.dataset.byte_columns[feature.column, 0]
        elif feature.storage == WIDE:
            predicate.codes = &self.dataset.wide_columns[feature.column, 0]
            predicate.code_size = self.dataset.wide_columns.shape[1] // self.dataset.n_rows
            n_codes = self.dataset.n_wide_codes
        else:
            predicate.codes, predicate.code_size = &self.scattered[0], self.dataset.entry_code_size
            n_codes = max(BYTE_BINS, feature.n_bins)
            first = self.dataset.entry_offsets[feature.column]
            predicate.n_entries = self.dataset.entry_offsets[feature.column + 1] - first
            if predicate.n_entries:
                predicate.entry_rows = &self.dataset.entry_rows[first]
                predicate.entry_codes = &self.dataset.entry_codes[first * predicate.code_size]

        # Every code goes the way of the zero bin, except those of the bins on the other side.
        memset(goes_right, not zero_goes_left, n_codes)
        for bin in range(feature.n_bins):
            if left_bins[bin] != zero_goes_left and codes[bin] >= 0:
                goes_right[codes[bin]] = zero_goes_left
                add_to_ranges(&predicate, codes[bin])
        predicate.goes_right, predicate.ranges_go_right = goes_right, zero_goes_left
        return predicate


cdef inline void add_to_ranges(SplitPredicate* predicate, uint32_t code) noexcept nogil:
    """Codes must come in rising order."""
    cdef Py_ssize_t last = predicate.n_ranges - 1
    if 0 <= last < MAX_RANGES and code - 1U == predicate.lows[last] + predicate.widths[last]:
        predicate.widths[last] += 1
        return
    if predicate.n_ranges < MAX_RANGES:
        predicate.lows[predicate.n_ranges] = code
    predicate.n_ranges += 1


cdef void scatter(
    const SplitPredicate* predicate, Py_ssize_t start, Py_ssize_t stop, bint clear
) noexcept nogil:
    """Write a sparse feature's codes for the rows from `start` to `stop`, or set them to 0."""
    cdef const void* codes = predicate.entry_codes
    cdef const int32_t* rows = predicate.entry_rows
    if clear:
        codes = NULL
    start, stop = first_entry_from(predicate, start), first_entry_from(predicate, stop)
    if predicate.code_size == 1:
        scatter_codes(rows, <const uint8_t*>codes, start, stop, <uint8_t*>predicate.codes)
    else:
        scatter_codes(rows, <const uint16_t*>codes, start, stop, <uint16_t*>predicate.codes)


cdef inline Py_ssize_t first_entry_from(
    const SplitPredicate* predicate, Py_ssize_t row
) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = predicate.n_entries
    while low < high:
        middle = (low + high) // 2
        if predicate.entry_rows[middle] < row:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline void scatter_codes(
    const int32_t* rows, const code_t* codes, Py_ssize_t start, Py_ssize_t stop, code_t* column
) noexcept nogil:
    cdef Py_ssize_t entry
    for entry in range(start, stop):
        column[rows[entry]] = codes[entry] if codes else 0
