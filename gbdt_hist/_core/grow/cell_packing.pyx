"""Packs the cells of histograms into few bytes, for a message. Nothing is lost.

    for group in groups of GROUP_CELLS cells that are not empty:
        for column in (gap, count, hessian, gradient):
            width = the bits of the group's largest value
            write each value in `width` bits

A cell's *gap* is the number of empty cells before it. So empty cells take no bits of their own, and
a small leaf's sums take few. A constant hessian has a width of 0. A gradient g is written as 2g, or
as -2g - 1 if it is negative.

`words` is planes by cells. A message is 64-bit words: the number of cells and of those not empty,
a byte for each width, and the bits. These are LANES interleaved streams that take the values in
turn, so that one vector instruction writes to all.
"""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memset

from ..common.packed_sums cimport MAX_PLANES, Field, Format, integer_of
from ..common.platform cimport hot_void, leading_zeros, words_out
from ..data.dataset cimport LANES

cdef enum:
    # The widths then take 2 bits for 8 cells, and one large sum widens few others.
    GROUP_CELLS = 128
    N_COLUMNS = 4
    HEAD_WORDS = 2
    # Of a field; see packed_sums.pxd.
    MAX_WIDTH = 52


cdef struct Stream:
    uint8_t* widths  # those of the next group
    uint64_t* words
    uint64_t n_bits  # so far, in each lane


cdef class CellPacker:
    """Packs cells of the current `format`. It keeps its memory, as new pages are slow."""

    cdef public Format format
    cdef uint64_t[::1] message

    def __init__(self):
        self.message = np.empty(0, np.uint64)

    def pack(self, const uint64_t[:, ::1] words):
        """A message, which lasts until the next call."""
        cdef Py_ssize_t n_cells = words.shape[1], n_head = head_words(n_cells)
        cdef Py_ssize_t n_words = n_head + (self.format.n_planes + 1) * (n_cells + 4 * LANES)
        if self.message.shape[0] < n_words:
            self.message = np.empty(2 * n_words, np.uint64)
        cdef uint64_t* head = &self.message[0]
        cdef Stream stream = Stream(<uint8_t*>(head + HEAD_WORDS), NULL, 0)
        with nogil:
            count_filled(&words[0, 0], n_cells, self.format.n_planes, head + 1)
            head[0], n_head = n_cells, head_words(head[1])
            memset(stream.widths, 0, 8 * (n_head - HEAD_WORDS))
            stream.words = head + n_head
            write_cells(self.format, &words[0, 0], n_cells, &stream)
        return self.message.base[:n_head + stream_words(stream.n_bits)].view(np.uint8).data

    def add(self, uint64_t[:, ::1] words, const uint8_t[::1] message):
        """Add a message's cells to `words`, or to zeros if that is None, and return the sums.

        Returns None if the message has a wrong length.
        """
        cdef Py_ssize_t i, n_words = message.shape[0] // 8
        if message.shape[0] % 8 or n_words < HEAD_WORDS:
            return None
        cdef uint64_t* head = <uint64_t*>&message[0]
        cdef Py_ssize_t n_cells = head[0], n_filled = head[1], n_head = head_words(n_filled)
        if not (0 <= n_filled <= n_cells and 0 < n_head <= n_words):
            return None
        if words is None:
            words = np.zeros((self.format.n_planes, n_cells), np.uint64)
        cdef Stream stream = Stream(<uint8_t*>(head + HEAD_WORDS), head + n_head, 0)
        cdef uint64_t n_bits = 0
        for i in range(count_groups(n_filled) * N_COLUMNS):
            n_bits += stream.widths[i] * count_vectors(n_filled - i // N_COLUMNS * GROUP_CELLS)
        if n_words != n_head + stream_words(n_bits) or n_cells != words.shape[1]:
            return None
        with nogil:
            add_cells(self.format, &stream, n_filled, &words[0, 0], n_cells)
        return words.base


cdef inline Field field_of(const Format* format, Py_ssize_t index) noexcept nogil:
    return format.count if index == 0 else format.hessian if index == 1 else format.gradient


cdef inline Py_ssize_t count_groups(Py_ssize_t n_filled) noexcept nogil:
    return (n_filled + GROUP_CELLS - 1) // GROUP_CELLS


cdef inline Py_ssize_t count_vectors(Py_ssize_t n_left) noexcept nogil:
    """In a column of the next group, if this many cells are left."""
    return (min(n_left, <Py_ssize_t>GROUP_CELLS) + LANES - 1) // LANES


cdef inline Py_ssize_t head_words(Py_ssize_t n_filled) noexcept nogil:
    return HEAD_WORDS + (count_groups(n_filled) * N_COLUMNS + 7) // 8


cdef inline Py_ssize_t stream_words(uint64_t n_bits) noexcept nogil:
    return (n_bits + 63) // 64 * LANES


cdef inline bint is_filled(
    const uint64_t* cell, Py_ssize_t plane_size, Py_ssize_t n_planes
) noexcept nogil:
    return (cell[0] | cell[n_planes // 2 * plane_size] | cell[(n_planes - 1) * plane_size]) != 0


cdef hot_void count_filled(
    const uint64_t* words, Py_ssize_t n_cells, Py_ssize_t n_planes, uint64_t* n_filled
) noexcept nogil:
    cdef Py_ssize_t cell, n = 0
    for cell in range(n_cells):
        n += is_filled(words + cell, n_cells, n_planes)
    n_filled[0] = n


cdef hot_void write_cells(
    Format format, const uint64_t* words, Py_ssize_t n_cells, Stream* stream
) noexcept nogil:
    cdef uint64_t[MAX_PLANES][GROUP_CELLS] group
    cdef uint64_t[GROUP_CELLS] values
    cdef int64_t[GROUP_CELLS + 1] cells  # the last of the group before, and this group's
    cdef Py_ssize_t i, n, plane, column, cell = 0
    cdef int64_t value
    cdef Field field
    while True:
        n, cells[0] = 0, cell - 1
        while n < GROUP_CELLS and cell < n_cells:
            # The group has room for all these cells, so the loop needs no branch on their contents.
            for cell in range(cell, min(cell + GROUP_CELLS - n, n_cells)):
                cells[n + 1] = cell
                n += is_filled(words + cell, n_cells, format.n_planes)
            cell += 1
        if n == 0:
            return
        for i in range(n):
            values[i] = cells[i + 1] - cells[i] - 1
        write_column(values, n, stream)
        for plane in range(format.n_planes):
            for i in range(n):
                group[plane][i] = words[plane * n_cells + cells[i + 1]]
        for column in range(3):
            field = field_of(&format, column)
            for i in range(n):
                value = integer_of(field, group[field.plane][i]) & field.stored
                values[i] = (<uint64_t>value << 1 ^ <uint64_t>(value >> 63)) >> (field.sign == 0)
            write_column(values, n, stream)


cdef inline void write_column(words_out values, Py_ssize_t n, Stream* stream) noexcept nogil:
    cdef uint64_t shift, largest = 0, n_bits = stream.n_bits
    cdef Py_ssize_t _, i, lane
    cdef words_out words
    for i in range(n):
        largest |= values[i]
    for i in range(n, count_vectors(n) * LANES):
        values[i] = 0
    cdef uint64_t width = 64 - leading_zeros(largest) if largest else 0
    for _ in range(count_vectors(n) if width else 0):
        words, shift = stream.words + n_bits // 64 * LANES, n_bits % 64
        for lane in range(LANES):
            words[lane] = words[lane] & ((1ULL << shift) - 1) | values[lane] << shift
            words[LANES + lane] = values[lane] >> 1 >> (63 - shift)
        values, n_bits = values + LANES, n_bits + width
    stream.widths[0] = width
    stream.widths, stream.n_bits = stream.widths + 1, n_bits


cdef hot_void add_cells(
    Format format, Stream* stream, Py_ssize_t n_filled, uint64_t* words, Py_ssize_t n_cells
) noexcept nogil:
    cdef uint64_t[GROUP_CELLS] gaps, values
    cdef uint64_t[MAX_PLANES][GROUP_CELLS] group
    cdef Py_ssize_t i, n, plane, column
    cdef uint64_t is_signed, cell, n_empty, first = 0
    cdef Field field
    while n_filled:
        n, n_empty = min(n_filled, <Py_ssize_t>GROUP_CELLS), 0
        read_column(stream, n, gaps)
        for i in range(n):
            n_empty += gaps[i]
        if first + n + n_empty > <uint64_t>n_cells:  # Never write past the end.
            return
        memset(group, 0, format.n_planes * sizeof(group[0]))
        for column in range(3):
            field = field_of(&format, column)
            is_signed = field.sign != 0
            read_column(stream, n, values)
            for i in range(n):
                group[field.plane][i] |= (
                    (values[i] >> is_signed ^ -(values[i] & is_signed)) << field.shift
                )
        for plane in range(format.n_planes):
            cell = plane * n_cells + first
            for i in range(n):
                cell += gaps[i] + 1
                words[cell - 1] += group[plane][i]
        first, n_filled = first + n + n_empty, n_filled - n


cdef inline void read_column(Stream* stream, Py_ssize_t n, words_out values) noexcept nogil:
    cdef uint64_t width = min(stream.widths[0], <uint8_t>MAX_WIDTH), n_bits = stream.n_bits
    cdef uint64_t shift, mask = (1ULL << width) - 1
    cdef const uint64_t* low
    cdef const uint64_t* high
    cdef Py_ssize_t _, i, lane
    for i in range(n if width == 0 else 0):
        values[i] = 0
    for _ in range(count_vectors(n) if width else 0):
        low, shift = stream.words + n_bits // 64 * LANES, n_bits % 64
        high = stream.words + (n_bits + width - 1) // 64 * LANES
        for lane in range(LANES):
            values[lane] = (low[lane] >> shift | high[lane] << 1 << (63 - shift)) & mask
        values, n_bits = values + LANES, n_bits + width
    stream.widths, stream.n_bits = stream.widths + 1, n_bits
