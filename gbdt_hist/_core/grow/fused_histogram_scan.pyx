"""Sums and searches one block of features in one task, while its cells are in the cache.

Subtraction costs in proportion to the bins, and summing to the rows. So small leaves keep no
histogram: both children are summed, in scratch space that never leaves the cache.
"""

import numpy as np

from ..data.dataset import aligned_zeros

from ..common.packed_sums cimport MAX_PLANES
from ..data.dataset cimport Dataset
from ..common.gain cimport Cells
from ..histogram cimport BlockRows
from .split_finder cimport Search

cdef enum:
    # A pool of this size stays in the cache, where subtraction costs next to nothing.
    CACHED_BYTES = 8 << 20
    # Beyond the cache, keeping a histogram costs as much as this many adds for each slot.
    ADDS_PER_KEPT_SLOT = 3
    # Every packing's format for rows holds the sums of this many.
    MAX_SCRATCH_ROWS = 4096


cdef class FusedHistogramScan(Job):
    def __init__(self, HistogramBuilder builder, SplitFinder finder, Py_ssize_t pool_bytes):
        cdef Dataset dataset = builder.dataset
        self.builder, self.finder = builder, finder
        # A bin that is left out is worked out from other blocks' cells, or from the leaf's total.
        self.is_possible = not dataset.layout.features["zero_bin"].any()
        if self.is_possible and pool_bytes > CACHED_BYTES:
            rows = ADDS_PER_KEPT_SLOT * dataset.n_slots / dataset.codes_per_row
            self.min_kept_rows = min(MAX_SCRATCH_ROWS, int(rows))
            shape = builder.team.size, MAX_PLANES, dataset.layout.largest_block
            self.scratch = aligned_zeros(shape, np.uint64)

    cdef bint is_quicker(self) noexcept nogil:
        if self.finder.searches[0].histogram == NULL:
            return True
        return self.is_possible and self.builder.divides_by_blocks()

    cdef int find(self, int n_searches, bint subtract) except -1 nogil:
        """As the finder's, but for histograms that are still to be built."""
        cdef const Search* searches = self.finder.searches
        self.finder.n_searches, self.finder.subtract = n_searches, subtract
        self.first_side, self.n_sides = 0, 1
        # In scratch space the leaves need nothing of each other, so each has tasks of its own.
        if searches[0].histogram == NULL and n_searches == 2:
            self.first_side = not searches[0].can_split
            self.n_sides = searches[0].can_split + searches[1].can_split
        self.finder.team.run(self, self.n_sides * self.builder.dataset.n_blocks, 1)
        self.finder.collect()
        return 0

    cdef void run(self, Py_ssize_t task, Py_ssize_t stop, int thread) noexcept nogil:
        cdef const Block* block = &self.builder.dataset.blocks[task // self.n_sides]
        if self.finder.searches[0].histogram:
            self.build_and_scan(block, thread)
        else:
            self.build_and_scan_in_scratch(block, self.first_side + task % self.n_sides, thread)

    cdef void build_and_scan(self, const Block* block, int thread) noexcept nogil:
        cdef Py_ssize_t side, index
        for side in range(self.finder.n_searches - self.finder.subtract):
            self.builder.sum_block(
                block, self.finder.searches[side].leaf, self.finder.searches[side].histogram, thread
            )
        for index in range(block.n_panels):
            self.finder.search_histograms(&block.panels[index], thread)

    cdef void build_and_scan_in_scratch(self, const Block* block, int side, int thread) noexcept nogil:
        cdef uint64_t* words = &self.scratch[thread, 0, 0]
        cdef Py_ssize_t index, leaf = self.finder.searches[side].leaf
        cdef Cells cells
        cells.plane_size, cells.format = block.n_slots, self.builder.quantizer.packing.rows
        self.builder.sum_without_flushes(
            BlockRows(block, leaf, 0, self.builder.partition.n_stripes), words, block.n_slots
        )
        for index in range(block.n_panels):
            cells.words = words + (block.panels[index].first_slot - block.first_slot)
            self.finder.search_panel(&block.panels[index], &cells, side, thread)
