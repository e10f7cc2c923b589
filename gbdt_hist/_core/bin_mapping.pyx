"""Finds the bins of values, for training and for prediction.

A binary search over all edges takes eight dependent steps. A grid, whose cell is a matter of
arithmetic, leaves one or two.
"""

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from .common.platform cimport bytes_out, hot_void

cdef enum:
    # Up to here, vector comparisons with every edge are faster than any search.
    FEW_EDGES = 6
    CELLS_PER_EDGE = 8
    # With fewer values than this to bin, making a grid takes longer than it saves.
    VALUES_PER_EDGE = 8
    VALUES_AT_ONCE = 256


cdef class BinMapper:
    """`edges` holds the ladders one after another, with `counts[j]` edges in ladder `j`.

    `n_values` is how many values each will bin, where that is known.
    """

    def __cinit__(self, edges, const int64_t[::1] counts, double n_values=INFINITY):
        cdef Py_ssize_t j, first = 0
        # The spare element may be read, but is never counted.
        self.edges = np.append(edges, INFINITY)
        self.starts = np.zeros(CELLS_PER_EDGE * self.edges.shape[0], np.uint8)
        self.ladders = <FeatureEdges*>PyMem_Calloc(counts.shape[0] + 1, sizeof(FeatureEdges))
        if self.ladders == NULL:
            raise MemoryError
        for j in range(counts.shape[0]):
            self.ladders[j].edges = &self.edges[first]
            self.ladders[j].window = counts[j]
            self.ladders[j].has_few = counts[j] <= FEW_EDGES
            self.ladders[j].starts = &self.starts[CELLS_PER_EDGE * first]
            if not self.ladders[j].has_few and n_values >= VALUES_PER_EDGE * counts[j]:
                add_grid(&self.ladders[j], counts[j], &self.starts[CELLS_PER_EDGE * first])
            first += counts[j]

    def __dealloc__(self):
        PyMem_Free(self.ladders)

    cdef void find_bins(
        self, Py_ssize_t ladder, const double* values, Py_ssize_t n_values, uint8_t* bins
    ) noexcept nogil:
        cdef Py_ssize_t start = 0, size
        while start < n_values:
            size = min(VALUES_AT_ONCE, n_values - start)
            if self.ladders[ladder].has_few:
                count(self.ladders[ladder], values + start, size, bins + start)
            else:
                search(self.ladders[ladder], values + start, size, bins + start)
            start += size


cdef void add_grid(FeatureEdges* ladder, Py_ssize_t n_edges, uint8_t* starts) noexcept nogil:
    """Of some grids from even to logarithmic, take the one whose fullest cell has fewest edges."""
    cdef const double* edges = ladder.edges
    cdef Py_ssize_t attempt, edge, cell, fullest, below = 0
    cdef LookupGrid grid
    grid.low = edges[1] if edges[0] == -INFINITY else edges[0]
    grid.high = edges[n_edges - 2] if edges[n_edges - 1] == INFINITY else edges[n_edges - 1]
    grid.bend = grid.high - grid.low
    for attempt in range(8):
        grid.shift = 0
        while cell_of(grid, grid.high) >= <uint64_t>(CELLS_PER_EDGE * n_edges):
            grid.shift += 1
        fullest = fullest_cell(grid, edges, n_edges)
        if attempt == 0 or fullest < ladder.window:
            ladder.grid, ladder.window = grid, fullest
        if fullest == 1:
            break
        grid.bend /= 16
    # Each cell starts at the first edge that is not in an earlier one.
    for edge in range(n_edges - ladder.window):
        starts[cell_of(ladder.grid, edges[edge]) + 1] = edge + 1
    for cell in range(<Py_ssize_t>cell_of(ladder.grid, grid.high) + 1):
        starts[cell] = below = max(below, starts[cell])


cdef Py_ssize_t fullest_cell(LookupGrid grid, const double* edges, Py_ssize_t n_edges) noexcept nogil:
    cdef Py_ssize_t i, run = 0, longest = 0
    cdef uint64_t cell, previous = 0
    for i in range(n_edges):
        cell = cell_of(grid, edges[i])
        run, previous = 1 + run * (cell == previous), cell
        longest = max(longest, run)
    return longest


cdef hot_void count(
    FeatureEdges ladder, const double* values, Py_ssize_t n_values, bytes_out bins
) noexcept nogil:
    cdef int64_t[VALUES_AT_ONCE] found
    cdef Py_ssize_t i, edge
    for i in range(n_values):
        found[i] = values[i] == values[i]
    for edge in range(ladder.window):
        for i in range(n_values):
            found[i] += ladder.edges[edge] < values[i]
    for i in range(n_values):
        bins[i] = found[i]


cdef hot_void search(
    FeatureEdges ladder, const double* values, Py_ssize_t n_values, bytes_out bins
) noexcept nogil:
    # Each step is a pass over all values, so that none waits for the step before.
    cdef int32_t[VALUES_AT_ONCE] cells
    cdef Py_ssize_t i, below, half, window = ladder.window
    for i in range(n_values):
        cells[i] = cell_of(ladder.grid, values[i])
    half = (window + 1) // 2
    for i in range(n_values):
        below = ladder.starts[cells[i]]
        bins[i] = below + half * (ladder.edges[below + half - 1] < values[i])
    window -= half
    while window:
        half = (window + 1) // 2
        for i in range(n_values):
            bins[i] += half * (ladder.edges[bins[i] + half - 1] < values[i])
        window -= half
    for i in range(n_values):
        bins[i] = bins[i] + 1 if values[i] == values[i] else 0
