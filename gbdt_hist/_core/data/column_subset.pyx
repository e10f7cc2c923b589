"""A dataset of only the columns that one tree may split on.

    kept = [column for column in byte_columns if is_drawn[column]]
    put the kept columns in new panels and blocks
    for row in rows:
        block[row] = [column[row] for column in kept]

Copying a code takes about a tenth of the time that a tree spends on it. In return the columns that
were not drawn are never summed, subtracted or scanned.

Only byte columns that hold one feature are copied or left out. Bundles, wide columns and sparse
features stay, with their slots moved to follow the kept byte columns. A wide feature that was not
drawn loses its panel, and a block of only such features is not summed.
"""

import numpy as np

from .dataset import aligned_zeros

from .dataset cimport BLOCK_PANELS, BYTE_BINS, BYTES, LANES, WIDE, Block, panels_per_block
from .transposition cimport interleave_columns


cdef class ColumnSubset(Job):
    """`dataset` changes with each `select`. Its `n_slots` stays, and suffices for any.

    `n_sharers` is the number of workers that divide its blocks among them.
    """

    def __init__(self, Dataset whole, Py_ssize_t n_sharers, Team team):
        cdef Py_ssize_t index
        layout = whole.layout
        blocks = layout.blocks_of(BYTES)
        self.whole, self.dataset, self.team = whole, whole.copy(), team
        self.features = layout.features.copy()
        self.dataset.features = self.features
        self.panels = layout.panels.copy()
        self.dataset.panels = self.panels
        self.origins = layout.origins.copy()
        self.dataset.origins = self.origins
        # A panel of short columns grows if the first bundle moves up into it.
        self.dataset.n_slots += BYTE_BINS * LANES
        self.dataset.largest_block = max(whole.largest_block, BLOCK_PANELS * BYTE_BINS * LANES)
        self.n_byte_blocks, self.max_block_panels = len(blocks), layout.max_block_panels
        self.n_sharers = n_sharers
        self.n_other_codes = whole.codes_per_row
        for index in range(self.n_byte_blocks):
            self.n_other_codes -= whole.blocks[index].width
        self.n_byte_panels = sum([block.n_panels for block in blocks])
        self.n_byte_slots = sum([block.n_slots for block in blocks])
        panels = layout.panels[:self.n_byte_panels]
        self.n_plain = panels["n_features"].sum()
        lengths = (panels["n_slots"] // LANES).repeat(LANES).astype(np.int32)
        lengths[:self.n_plain] = layout.features["n_bins"][:self.n_plain]
        self.lengths = lengths
        columns = LANES * (panels["first_slot"].searchsorted(layout.origins, "right") - 1)
        self.origin_columns = np.where(
            layout.origins < self.n_byte_slots, columns + layout.origins % LANES, -1
        ).astype(np.int32)
        self.kept, self.moves = np.zeros_like(lengths), np.zeros(len(lengths), np.int64)
        # The system allocates only the pages that are written.
        self.rows = aligned_zeros(len(lengths) * whole.n_rows + 1, np.uint8)

    cdef void select(self, const uint8_t* is_drawn) noexcept nogil:
        """Keep the features whose column of the user's table is drawn."""
        cdef Py_ssize_t column
        self.n_kept = 0
        for column in range(self.whole.byte_columns.shape[0]):
            if column >= self.n_plain or is_drawn[self.whole.features[column].source]:
                self.kept[self.n_kept] = column
                self.n_kept += 1
        self.move_other_regions(self.fill_panels() - self.n_byte_slots)
        self.fill_blocks()
        drop_wide_features(self.whole, self.dataset, &self.panels[0], is_drawn)

    cdef int copy_codes(self, const Py_ssize_t[::1] blocks) except -1 nogil:
        """After `select`, fill those of the dataset's blocks that this worker is to sum."""
        self.copied, self.n_copied = &blocks[0] if blocks.shape[0] else NULL, blocks.shape[0]
        return self.team.run_rows(self, self.whole.n_rows)

    cdef Py_ssize_t fill_panels(self) noexcept nogil:
        """Put the kept columns in panels, and return the number of their slots."""
        cdef Py_ssize_t index, place, column, n_slots = 0
        cdef Panel* panel
        cdef Feature* feature
        for index in range(self.n_byte_panels):
            panel = &self.panels[index]
            panel[0] = Panel(n_slots, 0, min(index * LANES, self.n_plain), 0, 0, False)
            for place in range(index * LANES, min((index + 1) * LANES, self.n_kept)):
                column = self.kept[place]
                panel.n_slots = max(panel.n_slots, self.lengths[column] * LANES)
                self.moves[column] = (
                    n_slots + place % LANES
                    - self.whole.panels[column // LANES].first_slot - column % LANES
                )
                if column < self.n_plain:
                    feature = &self.features[place]
                    feature[0] = self.whole.features[column]
                    feature.first_slot += self.moves[column]
                    panel.n_features += 1
                    panel.has_levels |= feature.categorical
                    if not feature.categorical:
                        panel.n_numeric_bins = max(panel.n_numeric_bins, feature.n_bins)
            n_slots += panel.n_slots
        return n_slots

    cdef void move_other_regions(self, Py_ssize_t move) noexcept nogil:
        cdef Py_ssize_t i, column
        self.dataset.n_summed_slots = self.whole.n_summed_slots + move
        for i in range(self.n_plain, self.features.shape[0]):
            self.features[i].first_slot = self.whole.features[i].first_slot + move
        for i in range(self.n_byte_panels, self.panels.shape[0]):
            self.panels[i].first_slot = self.whole.panels[i].first_slot + move
        for i in range(self.origins.shape[0]):
            column = self.origin_columns[i]
            self.origins[i] = self.whole.origins[i] + (move if column < 0 else self.moves[column])
            if self.whole.origins[i] >= self.whole.n_summed_slots:  # the spare slot, always empty
                self.origins[i] = self.dataset.n_slots - LANES

    cdef void fill_blocks(self) noexcept nogil:
        cdef Py_ssize_t index, first = 0, n_panels = (self.n_kept + LANES - 1) // LANES
        cdef Py_ssize_t width = LANES * panels_per_block(
            n_panels, self.max_block_panels, self.n_sharers
        )
        cdef Block* block = self.dataset.blocks
        cdef uint8_t* codes = &self.rows[0]
        while first < self.n_kept:
            block.storage, block.codes, block.code_size, block.members = BYTES, codes, 1, NULL
            block.width = min(width, self.n_kept - first)
            block.panels, block.n_panels = &self.panels[first // LANES], (block.width + 7) // LANES
            block.stride, block.first_slot = block.n_panels * LANES, block.panels[0].first_slot
            block.n_slots = 0
            for index in range(block.n_panels):
                block.n_slots += block.panels[index].n_slots
            first, codes, block = first + width, codes + block.stride * self.whole.n_rows, block + 1
        for index in range(self.n_byte_blocks, self.whole.n_blocks):
            block[0] = self.whole.blocks[index]
            block.panels = &self.panels[block.panels - &self.whole.panels[0]]
            block.first_slot = block.panels[0].first_slot
            block += 1
        self.dataset.n_blocks = block - self.dataset.blocks
        self.dataset.codes_per_row = self.n_kept + self.n_other_codes

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef const Block* block
        cdef Py_ssize_t i
        for i in range(self.n_copied):
            block = &self.dataset.blocks[self.copied[i]]
            if block.storage == BYTES:
                interleave_columns(
                    &self.whole.byte_columns[0, start], self.whole.n_rows,
                    &self.kept[(block.panels - &self.panels[0]) * LANES], block.width, stop - start,
                    <uint8_t*>block.codes + start * block.stride,
                )


cdef void drop_wide_features(
    Dataset whole, Dataset subset, Panel* panels, const uint8_t* is_drawn
) noexcept nogil:
    """`panels` are the subset's. Each wide column has one, which for a bundle has no feature."""
    cdef Py_ssize_t i, index, first, n_blocks = 0
    cdef const Panel* panel
    cdef Block block
    cdef bint is_needed, is_kept
    for i in range(subset.n_blocks):
        block = subset.blocks[i]
        first, is_needed = block.panels - panels, block.storage != WIDE
        for index in range(first, first + (block.n_panels if block.storage == WIDE else 0)):
            panel = &whole.panels[index]
            is_kept = panel.n_features == 0 or is_drawn[whole.features[panel.first_feature].source]
            panels[index].n_features = panel.n_features * is_kept
            is_needed |= is_kept
        subset.blocks[n_blocks] = block
        n_blocks += is_needed
    subset.n_blocks = n_blocks
