"""Which rows are in which leaf.

The rows are dealt into one stripe per thread, and each stripe is divided by itself, so threads
never exchange rows. Within a stripe a leaf's rows are one span, in rising or falling order.
"""

import numpy as np

from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memcpy

from .dataset cimport BYTE_BINS, BYTES, Block, code_t
from .platform cimport hot_void, ints_out

cdef enum:
    # Stripes take turns at runs of rows, so that sorted data loads them evenly. Short runs would
    # have each core prefetch the others' data.
    RUNS_PER_STRIPE = 8
    MIN_RUN = 256
    # Fewer rows than this are divided sooner than other threads hear of it.
    MIN_SHARED_ROWS = 1024


cdef class Stripes:
    """The buffer has two halves. Dividing a span writes it to the same place in the other half."""

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t max_leaves, int n_threads):
        self.n_rows = n_rows
        self.run = max(MIN_RUN, (n_rows - 1) // (n_threads * RUNS_PER_STRIPE) + 1)
        cdef Py_ssize_t n_runs = (n_rows - 1) // self.run + 1
        self.n_stripes = min(n_threads, n_runs)
        self.room = ((n_runs - 1) // self.n_stripes + 1) * self.run + LOOK_AHEAD
        self.buffer = np.zeros(2 * self.n_stripes * self.room, np.int32)
        # The spare spans keep the stripes on separate cache lines.
        self.spans = np.zeros((self.n_stripes, max_leaves + 8, 2), np.int64)

    cdef Span span(self, Py_ssize_t stripe, Py_ssize_t leaf) noexcept nogil:
        return Span(&self.buffer[self.spans[stripe, leaf, 0]], self.spans[stripe, leaf, 1])

    cdef Py_ssize_t count_rows(self, Py_ssize_t leaf) noexcept nogil:
        cdef Py_ssize_t stripe, n_rows = 0
        for stripe in range(self.n_stripes):
            n_rows += self.spans[stripe, leaf, 1]
        return n_rows


cdef class Deal(Job):
    cdef void run(self, Py_ssize_t stripe, Py_ssize_t stop, int thread) noexcept nogil:
        cdef int32_t* rows = &self.stripes.buffer[stripe * self.stripes.room]
        cdef Py_ssize_t i, n_rows = 0, start = stripe * self.stripes.run, length
        while start < self.stripes.n_rows:
            length = min(self.stripes.run, self.stripes.n_rows - start)
            for i in range(length):
                rows[n_rows + i] = start + i
            n_rows += length
            start += self.stripes.n_stripes * self.stripes.run
        self.stripes.spans[stripe, 0, 0] = stripe * self.stripes.room
        self.stripes.spans[stripe, 0, 1] = n_rows


cdef class Divide(Job):
    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t size = self.stripes.buffer.shape[0], stripe, target, n_left
        cdef const uint8_t* goes_left = &self.goes_left[0]
        cdef int32_t* out
        cdef Span span
        for stripe in range(start, stop):
            span = self.stripes.span(stripe, self.leaf)
            target = (self.stripes.spans[stripe, self.leaf, 0] + size // 2) % size
            out = &self.stripes.buffer[target]
            if self.code_size == 1:
                divide_rows(span, <const uint8_t*>self.codes, goes_left, out, &n_left)
            elif self.code_size == 2:
                divide_rows(span, <const uint16_t*>self.codes, goes_left, out, &n_left)
            else:
                divide_rows(span, <const uint32_t*>self.codes, goes_left, out, &n_left)
            self.stripes.spans[stripe, self.leaf, 0] = target
            self.stripes.spans[stripe, self.leaf, 1] = n_left
            self.stripes.spans[stripe, self.new_leaf, 0] = target + n_left
            self.stripes.spans[stripe, self.new_leaf, 1] = span.n_rows - n_left


cdef hot_void divide_rows(
    Span span, const code_t* codes, const uint8_t* goes_left, ints_out out, Py_ssize_t* n_left
) noexcept nogil:
    """Fill `out` from both ends, with one store a row and no branch."""
    cdef Py_ssize_t i, left, front = 0, last = span.n_rows - 1
    cdef int32_t row
    for i in range(span.n_rows):
        row = span.rows[i]
        left = goes_left[codes[row]]
        out[front + ((last - i) & (left - 1))] = row
        front += left
    n_left[0] = front


cdef class Label(Job):
    cdef void run(self, Py_ssize_t stripe, Py_ssize_t stop, int thread) noexcept nogil:
        cdef int32_t* leaf_of_row = &self.leaf_of_row[0]
        cdef Py_ssize_t leaf, i
        cdef Span span
        for leaf in range(self.n_leaves):
            span = self.stripes.span(stripe, leaf)
            for i in range(span.n_rows):
                leaf_of_row[span.rows[i]] = leaf


cdef class Partition:
    def __init__(self, Dataset dataset, Py_ssize_t max_leaves, leaf_of_row, Team team):
        self.dataset = dataset
        self.team = team
        self.stripes = Stripes(dataset.n_rows, max_leaves, team.size)
        self.deal, self.division, self.labelling = Deal(), Divide(), Label()
        self.deal.stripes = self.division.stripes = self.labelling.stripes = self.stripes
        self.division.goes_left = np.zeros(max(BYTE_BINS, dataset.n_slots), np.uint8)
        self.labelling.leaf_of_row = leaf_of_row

    cdef int reset(self) except -1 nogil:
        """Put all rows in leaf 0."""
        return self.team.run(self.deal, self.stripes.n_stripes, 1)

    cdef int divide(
        self, Py_ssize_t leaf, Py_ssize_t new_leaf, const Feature* feature, const uint8_t* left_bins
    ) except -1 nogil:
        """Move to `new_leaf` the rows of `leaf` whose bin is 0 in `left_bins`."""
        cdef const Block* block = &self.dataset.blocks[feature.block]
        cdef uint8_t* goes_left = &self.division.goes_left[0]
        cdef Py_ssize_t n_stripes = self.stripes.n_stripes
        self.division.leaf, self.division.new_leaf = leaf, new_leaf
        self.division.code_size = block.code_size
        if feature.storage == BYTES:
            self.division.codes = &self.dataset.byte_columns[feature.column, 0]
        else:
            self.division.codes = &self.dataset.wide_columns[feature.column, 0]
            goes_left += feature.first_slot - block.first_slot
        memcpy(goes_left, left_bins, feature.n_bins)
        cdef bint shared = self.stripes.count_rows(leaf) >= MIN_SHARED_ROWS
        return self.team.run(self.division, n_stripes, 1 if shared else n_stripes)

    cdef int label(self, Py_ssize_t n_leaves) except -1 nogil:
        """Write each row's leaf to `leaf_of_row`."""
        self.labelling.n_leaves = n_leaves
        return self.team.run(self.labelling, self.stripes.n_stripes, 1)
