"""Copies columns of one-byte codes into a block, which holds them row by row.

    for row in rows:
        for place, column in enumerate(chosen):
            block[row, place] = columns[column, row]

A row of the block is padded to whole panels of LANES (8) codes.
"""

from libc.stdint cimport uint64_t

from ..common.platform cimport bytes_out, hot_void, words_out
from .dataset cimport BLOCK_PANELS, LANES

cdef enum:
    # Rows copied at a time, in 16 kB of stack that stay in the L1 cache.
    ROWS_AT_ONCE = 512


cdef void interleave_columns(
    const uint8_t* columns, Py_ssize_t column_size, const int32_t* chosen, Py_ssize_t n_chosen,
    Py_ssize_t n_rows, uint8_t* rows,
) noexcept nogil:
    cdef uint64_t[BLOCK_PANELS * ROWS_AT_ONCE] words  # by panel and row
    cdef const uint8_t* sources[LANES]
    cdef Py_ssize_t panel, lane, size, start = 0, n_panels = (n_chosen + LANES - 1) // LANES
    while start < n_rows:
        size = min(ROWS_AT_ONCE, n_rows - start)
        for panel in range(n_panels):
            for lane in range(LANES):
                # The padding repeats the last column, and is never read.
                sources[lane] = (
                    columns + chosen[min(panel * LANES + lane, n_chosen - 1)] * column_size + start
                )
            interleave_lanes(sources, size, <uint8_t*>&words[panel * ROWS_AT_ONCE])
        interleave_panels(words, n_panels, size, <uint64_t*>rows + start * n_panels)
        start += size


cdef hot_void interleave_lanes(
    const uint8_t** sources, Py_ssize_t n_rows, bytes_out codes
) noexcept nogil:
    cdef Py_ssize_t row, lane
    for row in range(n_rows):
        for lane in range(LANES):
            codes[row * LANES + lane] = sources[lane][row]


cdef hot_void interleave_panels(
    const uint64_t* words, Py_ssize_t n_panels, Py_ssize_t n_rows, words_out rows
) noexcept nogil:
    # A constant number of panels lets the compiler use vector shuffles.
    if n_panels == 1:
        interleave_words(words, 1, n_rows, rows)
    elif n_panels == 2:
        interleave_words(words, 2, n_rows, rows)
    elif n_panels == 3:
        interleave_words(words, 3, n_rows, rows)
    else:
        interleave_words(words, BLOCK_PANELS, n_rows, rows)


cdef inline void interleave_words(
    const uint64_t* words, Py_ssize_t n_panels, Py_ssize_t n_rows, words_out rows
) noexcept nogil:
    cdef Py_ssize_t row, panel
    for row in range(n_rows):
        for panel in range(n_panels):
            rows[row * n_panels + panel] = words[panel * ROWS_AT_ONCE + row]
