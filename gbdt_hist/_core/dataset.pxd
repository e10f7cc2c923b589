"""Binned training data, and where each bin has its slot in a histogram.

Bin 0 of every feature holds its missing values. A histogram is a row of panels. A panel holds the
bins of up to LANES features side by side, so that one vector instruction serves them all.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

cpdef enum:
    LANES = 8
    BYTE_BINS = 256
    # The cells of this many features about fill the first-level cache.
    BLOCK_FEATURES = 32
    BLOCK_PANELS = 4


cpdef enum Storage:
    BYTES  # a byte per row, which is the bin
    WIDE  # a code per row, shared by the features of a bundle
    SPARSE  # a code per row that is not in the feature's zero bin

ctypedef fused code_t:
    uint8_t
    uint16_t
    uint32_t


cdef struct Feature:
    int64_t first_slot  # bin b is in slot first_slot + b * step
    int64_t first_threshold  # bin b ends at thresholds[first_threshold + b]
    int32_t step
    int32_t source  # the user's column
    int32_t n_bins
    int32_t zero_bin  # if not 0, this bin's rows are not stored
    int32_t categorical
    int32_t storage
    int32_t column  # among those of its storage
    int32_t block


cdef struct Panel:
    int64_t first_slot
    int64_t n_slots
    int32_t first_feature
    int32_t n_features


cdef struct Block:
    # Features that are stored row by row, and summed in one pass over the rows.
    Storage storage
    const void* codes  # WIDE and SPARSE codes count slots from the block's first
    int code_size
    Py_ssize_t width, stride  # codes in a row, and from one row to the next
    const int64_t* offsets  # in place of those two for SPARSE rows
    double codes_per_row
    Py_ssize_t first_slot, n_slots
    const Panel* panels


cdef class Dataset:
    cdef readonly Py_ssize_t n_rows, n_slots, n_blocks
    cdef readonly double codes_per_row
    cdef bint blocks_divide_evenly
    cdef readonly object layout
    cdef const Feature[::1] features
    cdef const Panel[::1] panels
    cdef const double[::1] thresholds
    cdef Block* blocks
    cdef list arrays  # keeps the memory alive
    # Column by column, for dividing a leaf's rows.
    cdef const uint8_t[:, ::1] byte_columns, wide_columns
    cdef const int64_t[::1] entry_offsets
    cdef const int32_t[::1] entry_rows
    cdef const uint8_t[::1] entry_bins
