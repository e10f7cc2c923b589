"""Histogram construction: sums the gradients of a leaf's rows by feature and bin.

    for row in rows_of(leaf):
        for feature in features:
            histogram[slot_of(feature, bin_of(row, feature))] += words[row]

`words[row]` packs the row's quantized gradient, hessian and a count of 1, so one 64-bit add updates
all three sums. common/packed_sums.pxd defines slots, cells and planes.

Layout of the histogram. A *panel* interleaves the bins of LANES (8) features, so that the split
scan reads the same bin of all eight with one vector load. A feature's *lane* is its position there:

    slot = panel.first_slot + bin * LANES + lane

Layout of the data. A *block* holds the bins of a group of features row by row: up to four panels of
one-byte codes, or wide (two- or four-byte) or sparse codes that are slot numbers. The loop above
runs once per block and plane, so that the cells it writes stay in the cache.

grow/histogram_builder.pyx divides this work among threads.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from .common.platform cimport hot_void, prefetch, prefetch_early, words_out
from .data.dataset cimport BLOCK_PANELS, BYTE_BINS, BYTES, JOINT_PANELS, LANES, SPARSE, code_t
from .joint_codes cimport add_marginals
from .partition.partition cimport PREFETCH_ROWS

cdef enum:
    # The distance, in rows, of the prefetch into L1. A longer one would evict histogram cells, so
    # the prefetch at PREFETCH_ROWS, which hides the latency of memory, goes only as far as L2.
    L1_PREFETCH_ROWS = 8
    CACHE_LINE = 64  # bytes


cdef void add_rows(
    const Block* block, Span span, const uint64_t* words, uint64_t* cells
) noexcept nogil:
    """Add one plane of the span's rows to the block's cells, by the loop for its storage."""
    cdef (uint64_t*)[BLOCK_PANELS] panels
    cdef Py_ssize_t i
    if block.members:
        add_joint_rows(block, span, words, cells)
    elif block.storage == BYTES:
        # The panels' addresses are computed out of the row loop's sight. If gcc sees that they
        # share a base, it adds that base again for every cell.
        for i in range(block.n_panels):
            panels[i] = cells + (block.panels[i].first_slot - block.first_slot)
        add_byte_rows(block[0], span, words, panels)
    elif block.storage == SPARSE and block.code_size == 2:
        add_sparse_rows(block.offsets, <const uint16_t*>block.codes, span, words, cells)
    elif block.storage == SPARSE:
        add_sparse_rows(block.offsets, <const uint32_t*>block.codes, span, words, cells)
    elif block.code_size == 2:
        add_wide_rows(block[0], <const uint16_t*>block.codes, span, words, cells)
    else:
        add_wide_rows(block[0], <const uint32_t*>block.codes, span, words, cells)


cdef void add_joint_rows(
    const Block* block, Span span, const uint64_t* words, uint64_t* cells
) noexcept nogil:
    cdef uint64_t[JOINT_PANELS * BYTE_BINS * LANES] joint
    cdef (uint64_t*)[JOINT_PANELS] panels = [&joint[0], &joint[BYTE_BINS * LANES]]
    memset(joint, 0, block.stride * BYTE_BINS * sizeof(uint64_t))
    add_byte_rows(block[0], span, words, panels)
    add_marginals(block, joint, cells)


cdef hot_void add_byte_rows(
    Block block, Span span, const uint64_t* words, uint64_t** panels
) noexcept nogil:
    # A constant number of panels lets the compiler unroll the loop over the features in full.
    if block.stride == LANES:
        add_panels(&block, 1, span, words, panels)
    elif block.stride == 2 * LANES:
        add_panels(&block, 2, span, words, panels)
    elif block.stride == 3 * LANES:
        add_panels(&block, 3, span, words, panels)
    else:
        add_panels(&block, BLOCK_PANELS, span, words, panels)


cdef inline void add_panels(
    const Block* block, Py_ssize_t n_panels, Span span, const uint64_t* words, uint64_t** cells
) noexcept nogil:
    """The innermost loop of training. Only the last panel may have fewer than LANES features."""
    cdef Py_ssize_t i, panel, stride = n_panels * LANES, last = n_panels - 1
    cdef Py_ssize_t n_last = block.width - last * LANES
    cdef (uint64_t*)[BLOCK_PANELS] panels
    cdef const uint8_t* codes = <const uint8_t*>block.codes
    cdef const uint8_t* bins
    cdef uint64_t word
    for panel in range(n_panels):
        panels[panel] = cells[panel]
    for i in range(min(PREFETCH_ROWS, span.n_rows)):
        prefetch_row(codes, stride, words, span.rows[i], True)
    for i in range(span.n_rows):
        prefetch_row(codes, stride, words, span.rows[i + PREFETCH_ROWS], True)
        prefetch_row(codes, stride, words, span.rows[i + L1_PREFETCH_ROWS], False)
        bins = codes + span.rows[i] * stride
        word = words[span.rows[i]]
        for panel in range(last):
            add_lanes(panels[panel], bins + panel * LANES, LANES, word)
        add_lanes(panels[last], bins + last * LANES, n_last, word)


cdef inline void add_lanes(
    uint64_t* panel, const uint8_t* bins, Py_ssize_t n_lanes, uint64_t word
) noexcept nogil:
    cdef Py_ssize_t lane
    # A loop of constant length with an early exit is unrolled; `range(n_lanes)` would not be.
    for lane in range(LANES):
        (panel + <size_t>bins[lane] * LANES)[lane] += word
        if n_lanes <= lane + 1:
            break


cdef inline void prefetch_row(
    const uint8_t* codes, Py_ssize_t stride, const uint64_t* words, int32_t row, bint to_l2
) noexcept nogil:
    prefetch_to(codes + row * stride, to_l2)
    if CACHE_LINE % stride:  # then a row may straddle two cache lines
        prefetch_to(codes + row * stride + stride - 1, to_l2)
    prefetch_to(words + row, to_l2)


cdef inline void prefetch_to(const void* address, bint to_l2) noexcept nogil:
    if to_l2:
        prefetch_early(address)
    else:
        prefetch(address)


cdef hot_void add_wide_rows(
    Block block, const code_t* codes, Span span, const uint64_t* words, words_out cells
) noexcept nogil:
    """For two- and four-byte codes, which are slot numbers within the block."""
    cdef Py_ssize_t i, j
    cdef const code_t* slots
    cdef uint64_t word
    for i in range(span.n_rows):
        prefetch(codes + span.rows[i + PREFETCH_ROWS // 2] * block.stride)
        prefetch(words + span.rows[i + PREFETCH_ROWS // 2])
        slots = codes + span.rows[i] * block.stride
        word = words[span.rows[i]]
        for j in range(block.width):
            cells[slots[j]] += word


cdef hot_void add_sparse_rows(
    const int64_t* offsets, const code_t* codes, Span span, const uint64_t* words, words_out cells
) noexcept nogil:
    """For CSR rows of slot numbers. Zero bins are left for `fill_implicit_bins`."""
    cdef Py_ssize_t i, entry, line, row, codes_per_line = CACHE_LINE // sizeof(code_t)
    cdef uint64_t word
    for i in range(span.n_rows):
        # A row's offset is prefetched first, as it is needed to prefetch the row's first lines.
        prefetch(offsets + span.rows[i + PREFETCH_ROWS // 3])
        row = span.rows[i + PREFETCH_ROWS // 6]
        prefetch(words + row)
        for line in range(3):
            prefetch(codes + min(offsets[row] + line * codes_per_line, offsets[row + 1]))
        row = span.rows[i]
        word = words[row]
        for entry in range(offsets[row], offsets[row + 1]):
            cells[codes[entry]] += word
