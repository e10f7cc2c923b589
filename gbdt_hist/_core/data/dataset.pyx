"""Hands the arrays of binned data to the kernels."""

import math

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport uint16_t, uint32_t

from ..common.threads cimport Job, Team

cdef Feature feature
cdef Panel panel
cdef Member member

FEATURE = np.asarray(<Feature[:1]>&feature).dtype
PANEL = np.asarray(<Panel[:1]>&panel).dtype
MEMBER = np.asarray(<Member[:1]>&member).dtype


def aligned_zeros(shape, dtype):
    """Like `np.zeros`, and starting on a cache line."""
    n_bytes = math.prod(shape if isinstance(shape, tuple) else [shape]) * np.dtype(dtype).itemsize
    cdef uint8_t[::1] memory = np.zeros(n_bytes + 64, np.uint8)
    return np.ndarray(shape, dtype, memory.base, -<size_t>&memory[0] % 64)


cpdef Py_ssize_t panels_per_block(
    Py_ssize_t n_panels, Py_ssize_t max_panels, Py_ssize_t n_workers
) noexcept nogil:
    """Spreads the panels evenly over the fewest blocks for each worker."""
    cdef Py_ssize_t last = max(n_panels - 1, 0)
    return last // ((last // (max_panels * n_workers) + 1) * n_workers) + 1


cdef class Dataset:
    """`rows` has, per block of the layout, its codes row by row and, if SPARSE, their offsets."""

    def __cinit__(self, n_rows, layout, thresholds, rows, byte_columns, wide_columns, entries,
                  n_all_rows):
        cdef Block* block
        self.n_rows, self.n_all_rows = n_rows, n_all_rows
        self.layout = layout
        self.n_slots = layout.n_slots
        self.largest_block = layout.largest_block
        self.features = layout.features
        self.panels = layout.panels
        self.n_summed_slots = layout.n_summed_slots
        self.codes, self.origins = layout.codes, layout.origins
        self.thresholds = thresholds
        self.byte_columns = byte_columns
        self.wide_columns = wide_columns.view(np.uint8)
        self.columns = {BYTES: byte_columns, WIDE: wide_columns, SPARSE: entries}
        self.entry_offsets, self.entry_rows, entry_codes = entries
        self.entry_codes, self.entry_code_size = entry_codes.view(np.uint8), entry_codes.itemsize
        self.n_wide_codes = layout.features["n_bins"].max(initial=0)
        self.arrays = rows
        self.n_blocks = len(rows)
        # A `ColumnSubset` may need more blocks, but never more than there are panels.
        self.blocks = <Block*>PyMem_Calloc(len(layout.panels) + 1, sizeof(Block))
        if self.blocks == NULL:
            raise MemoryError
        for index, (place, (codes, offsets)) in enumerate(zip(layout.blocks, rows)):
            block = &self.blocks[<Py_ssize_t>index]
            block.panels = &self.panels[<Py_ssize_t>place.first_panel]
            describe_block(block, place, codes, offsets)
            self.codes_per_row += block.width if offsets is None else len(codes) / max(n_rows, 1)
            if block.storage == WIDE:
                self.n_wide_codes = max(self.n_wide_codes, block.n_slots)

    def __dealloc__(self):
        PyMem_Free(self.blocks)

    cdef Dataset copy(self):
        """A dataset that shares this one's arrays."""
        return Dataset(
            self.n_rows, self.layout, self.thresholds, self.arrays, self.columns[BYTES],
            self.columns[WIDE], self.columns[SPARSE], self.n_all_rows,
        )

    def find_missing(self, Team team):
        """For each of the user's columns, whether any row of this worker has a missing value."""
        features = self.layout.features
        codes = self.layout.codes[features["first_bin"]]
        # A feature that leaves out its zero bin has a code for missing values only if it needs one.
        found = (codes >= 0) & (features["zero_bin"] != 0)
        cdef FindMissing job = FindMissing()
        job.dataset, job.found = self, found.view(np.uint8)
        with nogil:
            team.run(job, job.found.shape[0] if self.n_rows else 0, 1)
        return np.isin(np.arange(self.layout.n_columns), features["source"][found])


cdef class FindMissing(Job):
    """A task looks through one feature's column, if it stores all rows."""

    cdef Dataset dataset
    cdef uint8_t[::1] found

    cdef void run(self, Py_ssize_t index, Py_ssize_t stop, int thread) noexcept nogil:
        cdef const Feature* feature = &self.dataset.features[index]
        cdef Py_ssize_t n_rows = self.dataset.n_rows
        cdef int32_t code = self.dataset.codes[feature.first_bin]
        cdef const uint8_t* column
        if feature.zero_bin:
            return
        if feature.storage == BYTES:
            self.found[index] = holds(&self.dataset.byte_columns[feature.column, 0], n_rows, code)
            return
        column = &self.dataset.wide_columns[feature.column, 0]
        if self.dataset.wide_columns.shape[1] == 2 * n_rows:
            self.found[index] = holds(<const uint16_t*>column, n_rows, code)
        else:
            self.found[index] = holds(<const uint32_t*>column, n_rows, code)


cdef inline bint holds(const code_t* column, Py_ssize_t n_rows, int32_t code) noexcept nogil:
    cdef Py_ssize_t row
    cdef uint8_t is_found = False
    for row in range(n_rows):
        is_found |= column[row] == <code_t>code
    return is_found and code >= 0


cdef describe_block(Block* block, place, codes, const int64_t[::1] offsets):
    cdef const uint8_t[::1] memory = codes.reshape(-1).view(np.uint8)
    block.storage, block.n_panels = place.storage, place.n_panels
    block.first_slot, block.n_slots = place.first_slot, place.n_slots
    block.codes = &memory[0] if memory.shape[0] else NULL
    block.code_size = codes.itemsize
    if offsets is None:
        block.width, block.stride = place.n_columns, codes.shape[1]
    else:
        block.offsets = &offsets[0]
    cdef const Member[::1] members = place.members
    if members is not None:
        block.members, block.width = &members[0], members[members.shape[0] - 1].column + 1
