"""A partition that keeps a list of rows per leaf, so a split costs in proportion to its leaf.

    for row in list_of(tag):
        (right if goes_right[codes[row]] else left).append(row)

All lists lie in one buffer of two halves. A split reads the leaf's list in one half, and writes
both children's lists to the same range of the other half.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

from ..data.dataset cimport code_t
from .partition cimport PREFETCH_ROWS, LeafSplit, Partition, Run, Span
from ..common.platform cimport hot_void, ints_out, prefetch

cdef enum:
    # Each leaf has two kinds of list in a stripe: its sampled rows, and its other rows.
    SAMPLED = 0
    KINDS = 2


cdef class RowLists(Partition):
    cdef int32_t[::1] buffer, leaf_index
    cdef int64_t[:, :, :, ::1] lists  # by stripe, tag and kind: the start and the length

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t max_tags, team):
        Partition.__init__(self, n_rows, team)
        self.leaf_index = self.leaf_of_row = np.zeros(n_rows, np.int32)
        self.buffer = np.zeros(2 * self.n_stripes * self.stripe_capacity, np.int32)
        # The spare tags keep the stripes on separate cache lines.
        self.lists = np.zeros((self.n_stripes, max_tags + 4, KINDS, 2), np.int64)

    cdef Span span(self, Py_ssize_t stripe, Py_ssize_t tag) noexcept nogil:
        return self.list_of(stripe, tag, SAMPLED)

    cdef Span list_of(self, Py_ssize_t stripe, Py_ssize_t tag, int kind) noexcept nogil:
        cdef const int64_t* place = &self.lists[stripe, tag, kind, 0]
        return Span(&self.buffer[place[0]], place[1])

    cdef void set_list(
        self, Py_ssize_t stripe, Py_ssize_t tag, int kind, int64_t start, int64_t length
    ) noexcept nogil:
        self.lists[stripe, tag, kind, 0] = start
        self.lists[stripe, tag, kind, 1] = length

    cdef void split_stripe(self, Py_ssize_t stripe, const LeafSplit* split) noexcept nogil:
        cdef int kind
        for kind in range(KINDS):
            self.split_list(stripe, split, kind)

    cdef void reset_stripe(self, Py_ssize_t stripe) noexcept nogil:
        """Sampled rows fill the stripe's range from the front, and the others from the back."""
        cdef int32_t* rows = &self.buffer[0]
        cdef const float* factors = self.factors
        cdef Py_ssize_t first = stripe * self.stripe_capacity
        cdef Py_ssize_t end = first + self.stripe_capacity - PREFETCH_ROWS
        cdef Py_ssize_t index, row, front = first, back = end
        cdef Run run
        cdef bint sampled
        for index in range(self.stripes.n_runs_each):
            run = self.run_of(stripe, index)
            for row in range(run.start, run.start + run.n_rows):
                sampled = factors == NULL or factors[row] > 0
                back -= not sampled
                rows[front if sampled else back] = row
                front += sampled
        self.set_list(stripe, 0, SAMPLED, first, front - first)
        self.set_list(stripe, 0, not SAMPLED, back, end - back)

    cdef void split_list(self, Py_ssize_t stripe, const LeafSplit* split, int kind) noexcept nogil:
        cdef Span span = self.list_of(stripe, split.tag, kind)
        cdef Py_ssize_t n_left, size = self.buffer.shape[0]
        cdef Py_ssize_t target = (self.lists[stripe, split.tag, kind, 0] + size // 2) % size
        cdef int32_t* out = &self.buffer[target]
        cdef const void* codes = split.predicate.codes
        cdef const uint8_t* goes_right = split.predicate.goes_right
        if split.predicate.code_size == 1:
            split_rows(span, <const uint8_t*>codes, goes_right, out, &n_left)
        elif split.predicate.code_size == 2:
            split_rows(span, <const uint16_t*>codes, goes_right, out, &n_left)
        else:
            split_rows(span, <const uint32_t*>codes, goes_right, out, &n_left)
        self.set_list(stripe, split.tag, kind, target, n_left)
        self.set_list(stripe, split.new_tag, kind, target + n_left, span.n_rows - n_left)

    cdef void write_stripe(self, Py_ssize_t stripe) noexcept nogil:
        cdef int32_t* leaf_of_row = &self.leaf_index[0] if self.n_rows else NULL
        cdef Py_ssize_t tag, i
        cdef int32_t number
        cdef int kind
        cdef Span span
        for tag in range(self.n_tags):
            for kind in range(KINDS):
                span, number = self.list_of(stripe, tag, kind), self.leaf_of_tag[tag]
                for i in range(span.n_rows):
                    leaf_of_row[span.rows[i]] = number


cdef hot_void split_rows(
    Span span, const code_t* codes, const uint8_t* goes_right, ints_out out, Py_ssize_t* n_left
) noexcept nogil:
    """Fill `out` from both ends, with one store a row and no branch. The right list is reversed."""
    cdef Py_ssize_t i, right, front = 0, last = span.n_rows - 1
    cdef int32_t row
    for i in range(span.n_rows):
        prefetch(codes + span.rows[i + PREFETCH_ROWS])
        row = span.rows[i]
        right = goes_right[codes[row]]
        out[front + ((last - i) & -right)] = row
        front += 1 - right
    n_left[0] = front
