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

Threads. The partition keeps a *stripe* of the rows for each thread, and a *span* lists a leaf's
rows in one stripe. A task sums one block of one leaf. If those are too few for the threads, the
stripes are also divided into *parts*, each with a partial histogram, which `Merge` adds up.

Flushes. At low precision one word holds the sums of only `rows_per_flush` rows. A larger leaf is
summed in scratch cells, and after that many rows a *flush* adds them to the histogram's cells,
which have more bits.
"""

import numpy as np

from .data.dataset import aligned_zeros

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from .common.packed_sums cimport Format, integer_of, only_plane, plus, sums_at, word_of
from .data.dataset cimport BLOCK_PANELS, BYTE_BINS, BYTES, JOINT_PANELS, LANES, SPARSE, code_t
from .joint_codes cimport add_marginals
from .partition.partition cimport LOOK_AHEAD, Span
from .common.platform cimport hot_void, prefetch, prefetch_early, words_out

cdef enum:
    # Row updates per slot that each further partial histogram must take over, since each of its
    # slots is written twice: to clear it and to merge it.
    ADDS_PER_PARTIAL_SLOT = 2
    # Rows ahead at which a row is prefetched into L1. Any earlier and it would evict cells, so the
    # prefetch at LOOK_AHEAD rows, which hides the latency of memory, goes only as far as L2.
    L1_LOOK_AHEAD = 8
    CACHE_LINE = 64  # bytes
    # Several leaves are cut into about this many parts for each thread, which evens out the load.
    PARTS_PER_THREAD = 2
    # With this many blocks for each thread the load evens out, so threads need not divide the rows.
    MIN_BLOCKS_PER_THREAD = 4
    # Up to this many rows one block a thread is enough, as merging partial histograms costs more.
    MAX_ROWS_FOR_ONE_BLOCK_EACH = 50000


cdef class HistogramBuilder(Job):
    """One task sums one block of features, for one leaf, over one part of the stripes."""

    def __cinit__(self, Dataset dataset, Partition partition, Py_ssize_t max_planes,
                  Py_ssize_t max_requests, Team team):
        cdef Py_ssize_t n_partials = min(
            PARTS_PER_THREAD * team.size, max_requests * (partition.n_stripes - 1)
        )
        self.dataset = dataset
        self.partition = partition
        self.team = team
        self.requests = <Request*>PyMem_Calloc(max_requests, sizeof(Request))
        if self.requests == NULL:
            raise MemoryError
        self.parts = np.empty((max_requests + n_partials, 2), np.intp)
        self.merge = Merge()
        self.merge.requests, self.merge.merged = self.requests, np.empty(max_requests, np.intp)
        self.merge.plane_size, self.merge.n_pieces = dataset.n_slots, partition.n_stripes
        self.merge.partials = aligned_zeros((n_partials, max_planes * dataset.n_slots), np.uint64)
        self.scratch = aligned_zeros((team.size, dataset.largest_block), np.uint64)
        self.blocks = np.arange(dataset.n_blocks)

    def __dealloc__(self):
        PyMem_Free(self.requests)

    def restrict_to(self, blocks):
        """Sum only these blocks from now on, as a feature-parallel worker does."""
        self.blocks = blocks

    cdef bint blocks_divide_evenly(self) noexcept nogil:
        """Whether threads can take whole blocks, so that nothing needs merging."""
        cdef Py_ssize_t n_blocks = self.dataset.n_blocks
        cdef bint is_tall = self.dataset.n_rows > MAX_ROWS_FOR_ONE_BLOCK_EACH
        return (
            self.blocks.shape[0] >= self.team.size * (MIN_BLOCKS_PER_THREAD if is_tall else 1)
            and self.dataset.blocks[n_blocks - 1].storage == BYTES
        )

    cdef void request(self, Py_ssize_t leaf, uint64_t* histogram) noexcept nogil:
        """Have the next `build` overwrite `histogram` with the sums of the leaf's rows."""
        cdef Py_ssize_t n_rows = self.partition.count_rows(leaf)
        cdef bint flushes = 0 < self.quantizer.packing.rows_per_flush < n_rows
        self.requests[self.n_requests] = Request(leaf, n_rows, histogram, 1, 0, flushes)
        self.n_requests += 1

    cdef int build(self) except -1 nogil:
        """Sum the requested histograms, in the format `packing.sums`."""
        cdef Py_ssize_t n_merged = 0 if self.blocks_divide_evenly() else self.divide_into_parts()
        cdef Py_ssize_t n_parts = self.list_parts()
        self.n_requests = 0
        self.team.run(self, n_parts * self.blocks.shape[0], 1)
        self.merge.n_summed_slots = self.dataset.n_summed_slots
        self.merge.packing = &self.quantizer.packing
        return self.team.run(self.merge, n_merged * self.merge.n_pieces, 1)

    cdef Py_ssize_t divide_into_parts(self) noexcept nogil:
        """Give each request parts in proportion to its rows, and count those that have several."""
        cdef Py_ssize_t index, n_merged = 0, n_partials = 0, n_rows = 1
        cdef Request* request
        for index in range(self.n_requests):
            n_rows += self.requests[index].n_rows
        for index in range(self.n_requests):
            request = &self.requests[index]
            request.first_partial = n_partials
            request.n_parts += <Py_ssize_t>min(
                self.partition.n_stripes - 1,
                PARTS_PER_THREAD * self.team.size * request.n_rows // n_rows,
                request.n_rows * self.dataset.codes_per_row
                / (ADDS_PER_PARTIAL_SLOT * self.dataset.n_summed_slots),
            )
            n_partials += request.n_parts - 1
            self.merge.merged[n_merged] = index
            n_merged += request.n_parts > 1
        return n_merged

    cdef Py_ssize_t list_parts(self) noexcept nogil:
        """Order the parts by stripe, so that a thread gets the rows that it has partitioned."""
        cdef Py_ssize_t stripe, index, part, n_listed = 0, n_stripes = self.partition.n_stripes
        cdef Py_ssize_t n_parts
        for stripe in range(n_stripes):
            for index in range(self.n_requests):
                n_parts = self.requests[index].n_parts
                part = (stripe * n_parts + n_stripes - 1) // n_stripes
                if n_parts == 1:  # Undivided leaves are spread evenly.
                    part = 0 if index * n_stripes // self.n_requests == stripe else -1
                elif part * n_stripes // n_parts != stripe:
                    part = -1
                if part >= 0:
                    self.parts[n_listed, 0], self.parts[n_listed, 1] = index, part
                    n_listed += 1
        return n_listed

    cdef void run(self, Py_ssize_t task, Py_ssize_t stop, int thread) noexcept nogil:
        cdef const Block* block = &self.dataset.blocks[self.blocks[task % self.blocks.shape[0]]]
        cdef const Request* request = &self.requests[self.parts[task // self.blocks.shape[0], 0]]
        cdef Py_ssize_t part = self.parts[task // self.blocks.shape[0], 1]
        cdef Py_ssize_t n_stripes = self.partition.n_stripes
        cdef uint64_t* cells = request.histogram
        cdef BlockRows rows = BlockRows(
            block, request.leaf, part * n_stripes // request.n_parts,
            (part + 1) * n_stripes // request.n_parts,
        )
        cdef const Packing* packing = &self.quantizer.packing
        if part:
            cells = &self.merge.partials[request.first_partial + part - 1, 0]
        cells += block.first_slot
        if request.flushes:
            self.sum_with_flushes(rows, cells, &self.scratch[thread, 0])
            return
        self.sum_without_flushes(rows, cells, self.dataset.n_slots)
        # With several parts, the merge converts the cells after it has added them.
        if packing.rows_per_flush and request.n_parts == 1:
            convert_to_sums(packing[0], cells, block.n_slots, self.dataset.n_slots)

    cdef void sum_without_flushes(
        self, BlockRows rows, uint64_t* cells, Py_ssize_t plane_size
    ) noexcept nogil:
        """Leaves `cells` in the format `packing.rows`, so the rows must not overflow it."""
        cdef Py_ssize_t plane, stripe
        for plane in range(self.quantizer.packing.rows.n_planes):
            memset(cells, 0, rows.block.n_slots * sizeof(uint64_t))
            for stripe in range(rows.first_stripe, rows.stop_stripe):
                add_rows(
                    rows.block, self.partition.span(stripe, rows.leaf),
                    &self.quantizer.words[plane, 0], cells,
                )
            cells += plane_size

    cdef void sum_with_flushes(
        self, BlockRows rows, uint64_t* cells, uint64_t* scratch
    ) noexcept nogil:
        """Sum as many rows as `scratch` can hold, flush it into `cells`, and repeat."""
        cdef const Packing* packing = &self.quantizer.packing
        cdef Py_ssize_t plane, stripe, rows_to_flush = packing.rows_per_flush
        cdef Py_ssize_t n_slots = rows.block.n_slots, plane_size = self.dataset.n_slots
        cdef Span span, piece
        for plane in range(packing.sums.n_planes):
            memset(cells + plane * plane_size, 0, n_slots * sizeof(uint64_t))
        for stripe in range(rows.first_stripe, rows.stop_stripe):
            span = self.partition.span(stripe, rows.leaf)
            while span.n_rows:
                if rows_to_flush == 0:
                    flush(packing[0], scratch, n_slots, cells, plane_size)
                    rows_to_flush = packing.rows_per_flush
                piece = Span(span.rows, min(span.n_rows, rows_to_flush))
                add_rows(rows.block, piece, &self.quantizer.words[0, 0], scratch)
                span = Span(span.rows + piece.n_rows, span.n_rows - piece.n_rows)
                rows_to_flush -= piece.n_rows
        flush(packing[0], scratch, n_slots, cells, plane_size)

    cdef Sums sum_rows(self, Py_ssize_t leaf) noexcept nogil:
        """The sums of this worker's rows in a leaf."""
        cdef Format format = self.quantizer.packing.rows
        cdef Py_ssize_t stripe, i, plane_size = self.quantizer.words.shape[1]
        cdef const uint64_t* words = &self.quantizer.words[0, 0]
        cdef Sums total = Sums(0, 0, 0)
        cdef Span span
        for stripe in range(self.partition.n_stripes):
            span = self.partition.span(stripe, leaf)
            for i in range(span.n_rows):
                total = plus(total, sums_at(&format, words + span.rows[i], plane_size))
        return total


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
    for i in range(min(LOOK_AHEAD, span.n_rows)):
        prefetch_row(codes, stride, words, span.rows[i], True)
    for i in range(span.n_rows):
        prefetch_row(codes, stride, words, span.rows[i + LOOK_AHEAD], True)
        prefetch_row(codes, stride, words, span.rows[i + L1_LOOK_AHEAD], False)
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
        prefetch(codes + span.rows[i + LOOK_AHEAD // 2] * block.stride)
        prefetch(words + span.rows[i + LOOK_AHEAD // 2])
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
        prefetch(offsets + span.rows[i + LOOK_AHEAD // 3])
        row = span.rows[i + LOOK_AHEAD // 6]
        prefetch(words + row)
        for line in range(3):
            prefetch(codes + min(offsets[row] + line * codes_per_line, offsets[row + 1]))
        row = span.rows[i]
        word = words[row]
        for entry in range(offsets[row], offsets[row + 1]):
            cells[codes[entry]] += word


cdef inline uint64_t converted(
    const Format* source, const Format* target, uint64_t word
) noexcept nogil:
    """The same sums in another format."""
    return word_of(
        target,
        integer_of(source.gradient, word),
        integer_of(source.hessian, word),
        integer_of(source.count, word),
    )


cdef hot_void flush(
    Packing packing, words_out scratch, Py_ssize_t n_slots, words_out cells, Py_ssize_t plane_size
) noexcept nogil:
    """Add `scratch`, in the format for rows, to `cells`, in the format for sums, and clear it."""
    cdef Py_ssize_t plane, slot
    cdef Format format
    for plane in range(packing.sums.n_planes):
        format = only_plane(packing.sums, plane)
        for slot in range(n_slots):
            cells[plane * plane_size + slot] += converted(&packing.rows, &format, scratch[slot])
    memset(scratch, 0, n_slots * sizeof(uint64_t))


cdef hot_void convert_to_sums(
    Packing packing, uint64_t* cells, Py_ssize_t n_slots, Py_ssize_t plane_size
) noexcept nogil:
    """Convert cells in place from the format for rows, in the first plane, to that for sums."""
    cdef Py_ssize_t plane, slot
    cdef Format format
    for plane in range(1, packing.sums.n_planes):
        format = only_plane(packing.sums, plane)
        for slot in range(n_slots):
            cells[plane * plane_size + slot] = converted(&packing.rows, &format, cells[slot])
    # The first plane is the source, so it comes last. In the loop above, clang would find at run
    # time that source and target overlap, and not use vectors.
    format = only_plane(packing.sums, 0)
    for slot in range(n_slots):
        cells[slot] = converted(&packing.rows, &format, cells[slot])


cdef class Merge(Job):
    """Adds partial histograms to their leaf's. A task takes one piece of one leaf's slots."""

    cdef void run(self, Py_ssize_t task, Py_ssize_t stop, int thread) noexcept nogil:
        cdef const Request* request = &self.requests[self.merged[task // self.n_pieces]]
        cdef Py_ssize_t piece = task % self.n_pieces, n_lines = self.n_summed_slots // LANES
        cdef Py_ssize_t start = piece * n_lines // self.n_pieces * LANES
        cdef Py_ssize_t n_slots = (piece + 1) * n_lines // self.n_pieces * LANES - start
        cdef const Format* format = &self.packing.sums if request.flushes else &self.packing.rows
        cdef Py_ssize_t part, plane, first
        for plane in range(format.n_planes if n_slots else 0):
            first = plane * self.plane_size + start
            for part in range(request.n_parts - 1):
                add_words(
                    request.histogram + first,
                    &self.partials[request.first_partial + part, first], n_slots,
                )
        if self.packing.rows_per_flush and not request.flushes:
            convert_to_sums(self.packing[0], request.histogram + start, n_slots, self.plane_size)


cdef hot_void add_words(words_out total, const uint64_t* words, Py_ssize_t n_words) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_words):
        total[i] += words[i]
