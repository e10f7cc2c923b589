"""Binned training data, and where each bin has its slot in a histogram.

Bin 0 of every feature holds its missing values. A *code* is the number that stands for a bin in
stored data. Codes are stored twice: row by row in *blocks* of features, to build histograms, and
column by column, to partition rows.

A *slot* is a bin's position in a histogram. A histogram is a sequence of *panels*. A panel
interleaves the bins of up to LANES features, so that one vector instruction reads a bin of each:

    slot = panel.first_slot + bin * LANES + lane

A feature with more than BYTE_BINS bins has a panel to itself, in which its bins are consecutive.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

cpdef enum:
    # Features in a panel: eight 64-bit words fill a cache line, and an AVX-512 register.
    LANES = 8
    # The bins that a one-byte code can tell apart.
    BYTE_BINS = 256
    # The most panels in a block. The row loop keeps their addresses in registers.
    BLOCK_PANELS = 4
    # The most panels of joint columns in a block. Their 32 kB fit any first-level cache.
    JOINT_PANELS = 2


cpdef enum Storage:
    # A column holds one feature, or a bundle of mutually exclusive features.
    BYTES  # a column of one-byte codes
    WIDE  # a column of two- or four-byte codes
    SPARSE  # a list of the rows outside the feature's zero bin, with their codes

ctypedef fused code_t:
    uint8_t
    uint16_t
    uint32_t


cdef struct Feature:
    int64_t first_slot  # bin b is in slot first_slot + b * slot_stride
    int64_t first_bin  # in the arrays that have an entry for every bin
    int32_t slot_stride
    int32_t source  # the user's column
    int32_t n_bins
    int32_t zero_bin  # if not 0, the bin of the value zero, whose rows are not stored
    int32_t categorical
    int32_t storage
    int32_t column  # its index among the columns of its storage


cdef struct Panel:
    int64_t first_slot
    int64_t n_slots
    int32_t first_feature
    int32_t n_features
    int32_t n_numeric_bins  # of its longest numeric feature
    int32_t has_levels  # whether any of its features is categorical


cdef struct Member:
    # A feature that shares a joint column. It adds its bin times `factor` to the code.
    int32_t column, factor, n_bins
    int32_t first_slot  # from the block's first


cdef struct Block:
    # Features that are stored row by row, and summed in one pass over the rows.
    Storage storage
    const void* codes  # WIDE and SPARSE codes count slots from the block's first
    int code_size  # in bytes
    Py_ssize_t width, stride  # codes in a row, and from one row to the next
    const int64_t* offsets  # SPARSE only: where each row's codes start, as in CSR
    Py_ssize_t first_slot, n_slots
    const Panel* panels
    Py_ssize_t n_panels
    const Member* members  # one for each feature if the codes are joint, else NULL


cpdef Py_ssize_t panels_per_block(
    Py_ssize_t n_panels, Py_ssize_t max_panels, Py_ssize_t n_workers
) noexcept nogil


cdef class Dataset:
    cdef readonly Py_ssize_t n_rows, n_all_rows  # of this worker, and of all
    # A pass over the rows fills the first `n_summed_slots`. Bundled features' slots follow those.
    cdef readonly Py_ssize_t n_slots, n_summed_slots
    cdef readonly double codes_per_row
    cdef readonly object layout
    cdef Py_ssize_t n_blocks
    cdef Py_ssize_t n_wide_codes  # the most codes of a column that has more than a byte a code
    cdef Py_ssize_t largest_block  # in slots
    cdef const Feature[::1] features
    cdef const Panel[::1] panels
    cdef readonly const double[::1] thresholds  # by bin: the threshold of a split just above it
    cdef const int32_t[::1] codes  # by bin: its code, or -1 if it is not stored
    cdef const int64_t[::1] origins  # by slot of a bundled feature: the slot it is summed in
    cdef Block* blocks
    cdef list arrays  # keeps the memory alive
    # Column by column, for partitioning a leaf's rows.
    cdef readonly dict columns  # the arrays that follow, by storage
    cdef const uint8_t[:, ::1] byte_columns, wide_columns
    # The SPARSE features, as in CSC. Their codes have one or two bytes each.
    cdef int entry_code_size
    cdef const int64_t[::1] entry_offsets
    cdef const int32_t[::1] entry_rows
    cdef const uint8_t[::1] entry_codes

    cdef Dataset copy(self)
