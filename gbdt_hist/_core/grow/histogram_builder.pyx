"""Divides the summing of histograms among threads, and keeps their cells from overflowing.

    for leaf, block, part in product(requests, blocks, parts):  # one task each
        add_rows(block, rows_of(leaf, part), partial[leaf, part])  # see histogram.pyx
    histogram[leaf] = sum(partial[leaf, part] for part in parts)

Threads. The partition keeps a *stripe* of the rows for each thread, and a *span* lists a leaf's
rows in one stripe. A task sums one block of one leaf. If those are too few for the threads, the
stripes are also divided into *parts*, each with a partial histogram, which `Merge` adds up.

Flushes. At low precision one word holds the sums of only `rows_per_flush` rows. A larger leaf is
summed in scratch cells, and after that many rows a *flush* adds them to the histogram's cells,
which have more bits.
"""

import numpy as np

from ..data.dataset import aligned_zeros

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.string cimport memset

from ..common.packed_sums cimport Format, integer_of, only_plane, plus, sums_at, word_of
from ..common.platform cimport hot_void, words_out
from ..data.dataset cimport BYTES, LANES
from ..histogram cimport add_rows
from ..partition.partition cimport Span

cdef enum:
    # Row updates per slot that each further partial histogram must take over, since each of its
    # slots is written twice: to clear it and to merge it.
    ADDS_PER_PARTIAL_SLOT = 2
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

    cdef void request(self, Py_ssize_t tag, uint64_t* histogram) noexcept nogil:
        """Have the next `build` overwrite `histogram` with the sums of the leaf's rows."""
        cdef Py_ssize_t n_rows = self.partition.count_rows(tag)
        cdef bint flushes = 0 < self.quantizer.packing.rows_per_flush < n_rows
        self.requests[self.n_requests] = Request(tag, n_rows, histogram, 1, 0, flushes)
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
            block, request.tag, part * n_stripes // request.n_parts,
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
                    rows.block, self.partition.span(stripe, rows.tag),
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
            span = self.partition.span(stripe, rows.tag)
            while span.n_rows:
                if rows_to_flush == 0:
                    flush(packing[0], scratch, n_slots, cells, plane_size)
                    rows_to_flush = packing.rows_per_flush
                piece = Span(span.rows, min(span.n_rows, rows_to_flush))
                add_rows(rows.block, piece, &self.quantizer.words[0, 0], scratch)
                span = Span(span.rows + piece.n_rows, span.n_rows - piece.n_rows)
                rows_to_flush -= piece.n_rows
        flush(packing[0], scratch, n_slots, cells, plane_size)

    cdef Sums sum_rows(self, Py_ssize_t tag) noexcept nogil:
        """The sums of this worker's rows in a leaf."""
        cdef Format format = self.quantizer.packing.rows
        cdef Py_ssize_t stripe, i, plane_size = self.quantizer.words.shape[1]
        cdef const uint64_t* words = &self.quantizer.words[0, 0]
        cdef Sums total = Sums(0, 0, 0)
        cdef Span span
        for stripe in range(self.partition.n_stripes):
            span = self.partition.span(stripe, tag)
            for i in range(span.n_rows):
                total = plus(total, sums_at(&format, words + span.rows[i], plane_size))
        return total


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
