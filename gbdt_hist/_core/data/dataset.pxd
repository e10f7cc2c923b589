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
    # A column holds one feature, or a bundle of features that take turns.
    BYTES  # a column of one-byte codes
    WIDE  # a column of two- or four-byte codes
    SPARSE  # a code per row that is not in the feature's zero bin

ctypedef fused code_t:
    uint8_t
    uint16_t
    uint32_t


cdef struct Feature:
    int64_t first_slot  # bin b is in slot first_slot + b * step
    int64_t first_bin  # in the arrays that have an entry for every bin
    int32_t step
    int32_t source  # the user's column
    int32_t n_bins
    int32_t zero_bin  # if not 0, this bin's rows are not stored
    int32_t categorical
    int32_t storage
    int32_t column  # among those of its storage


cdef struct Panel:
    int64_t first_slot
    int64_t n_slots
    int32_t first_feature
    int32_t n_features
    int32_t n_numeric_bins  # of its longest numeric feature
    int32_t has_levels


cdef struct Block:
    # Features that are stored row by row, and summed in one pass over the rows.
    Storage storage
    const void* codes  # WIDE and SPARSE codes count slots from the block's first
    int code_size
    Py_ssize_t width, stride  # codes in a row, and from one row to the next
    const int64_t* offsets  # in place of those two for SPARSE rows
    bint is_cached  # whether all blocks fit in the second-level cache
    Py_ssize_t first_slot, n_slots
    const Panel* panels
    Py_ssize_t n_panels


cdef class Dataset:
    cdef readonly Py_ssize_t n_rows, n_all_rows  # of this worker, and of all
    cdef readonly Py_ssize_t n_slots, n_summed_slots
    cdef readonly double codes_per_row
    cdef readonly object layout
    cdef Py_ssize_t n_blocks, n_wide_codes
    cdef bint blocks_divide_evenly
    cdef const Feature[::1] features
    cdef const Panel[::1] panels
    cdef const double[::1] thresholds  # by bin: where it ends
    cdef const int32_t[::1] codes  # by bin: what stands for it in its column, or -1
    cdef const int64_t[::1] origins  # by slot of a bundled feature: the slot it is summed in
    cdef Block* blocks
    cdef list arrays  # keeps the memory alive
    # Column by column, for dividing a leaf's rows.
    cdef dict columns  # the next two as arrays, by storage
    cdef const uint8_t[:, ::1] byte_columns, wide_columns
    cdef const int64_t[::1] entry_offsets
    cdef const int32_t[::1] entry_rows
    cdef const uint8_t[::1] entry_codes
