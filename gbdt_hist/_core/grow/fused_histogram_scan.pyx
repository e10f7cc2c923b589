"""Finds the splits of small leaves without storing their histograms.

    for block in blocks:  # one task for each block and child
        scratch = histogram of the block's features over the child's rows
        scan scratch for the best split

Subtraction costs in proportion to the bins, and summing in proportion to the rows. So when the
histograms outgrow the cache, it is faster to sum both children of a small leaf, one block at a
time, in scratch cells that stay in the cache.
"""

import numpy as np

from ..data.dataset import aligned_zeros

from ..common.packed_sums cimport MAX_PLANES
from ..data.dataset cimport Block, Dataset
from ..common.gain cimport Cells
from .histogram_builder cimport BlockRows
from .split_finder cimport Search

cdef enum:
    # A histogram pool of up to this many bytes stays in the L3 cache, where subtraction is cheap.
    CACHED_BYTES = 8 << 20
    # Beyond the cache, storing and subtracting a slot costs about as much as this many row updates.
    ADDS_PER_KEPT_SLOT = 3
    # Scratch cells are never flushed. Every packing's format for rows holds this many rows.
    MAX_SCRATCH_ROWS = 16383


cdef class FusedHistogramScan(Job):
    def __init__(self, HistogramBuilder builder, SplitFinder finder, Py_ssize_t pool_bytes):
        cdef Dataset dataset = builder.dataset
        self.builder, self.finder = builder, finder
        self.places = np.empty(finder.max_searches, np.intc)
        # Implicit bins are derived from other blocks' cells, so they need a whole histogram.
        has_implicit_bins = dataset.layout.features["zero_bin"].any()
        if pool_bytes > CACHED_BYTES and not has_implicit_bins:
            rows = ADDS_PER_KEPT_SLOT * dataset.n_slots / dataset.codes_per_row
            self.min_kept_rows = min(MAX_SCRATCH_ROWS, int(rows))
            shape = builder.team.size, MAX_PLANES, dataset.largest_block
            self.scratch = aligned_zeros(shape, np.uint64)

    cdef int find(self) except -1 nogil:
        """Do the finder's searches whose leaves have no histograms."""
        cdef const Search* searches = self.finder.searches
        cdef int place
        self.n_places = 0
        for place in range(self.finder.n_searches):
            self.places[self.n_places] = place
            self.n_places += searches[place].can_split and searches[place].histogram == NULL
        if self.n_places == 0:
            return 0
        self.finder.team.run(self, self.n_places * self.builder.dataset.n_blocks, 1)
        self.finder.collect()
        return 0

    cdef void run(self, Py_ssize_t task, Py_ssize_t stop, int thread) noexcept nogil:
        cdef const Block* block = &self.builder.dataset.blocks[task // self.n_places]
        cdef int place = self.places[task % self.n_places]
        cdef uint64_t* words = &self.scratch[thread, 0, 0]
        cdef Py_ssize_t index, tag = self.finder.searches[place].tag
        cdef Cells cells
        cells.plane_size, cells.format = block.n_slots, self.builder.quantizer.packing.rows
        self.builder.sum_without_flushes(
            BlockRows(block, tag, 0, self.builder.partition.n_stripes), words, block.n_slots
        )
        for index in range(block.n_panels):
            cells.words = words + (block.panels[index].first_slot - block.first_slot)
            self.finder.search_panel(&block.panels[index], &cells, place, thread)
