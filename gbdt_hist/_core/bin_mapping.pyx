"""Bin mapping: from a feature's raw values to its bins, for training and for prediction.

    for i, value in enumerate(values):
        bins[i] = 0 if isnan(value) else 1 + count(edge < value for edge in edges)

Most features have up to 254 sorted edges, so a bin is one byte. All features' edges stand end to
end in one array, and a `FeatureEdges` points to each feature's part.

A binary search over all edges takes eight dependent halvings. So arithmetic first finds the value's
cell in a lookup grid, and the search covers only the edges of the fullest cell, usually one to
three. A feature with very few edges skips the search and compares each value with every edge.
With AVX-512, a search in registers (register_search.pxd) takes the place of both for byte bins.
"""

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY

from .common.lanes cimport LANES, aligned
from .common.platform cimport bytes_out, hot_void, ints_out
from .common.register_search cimport fill_heap, heap_depth, heap_size, search_heap

cdef enum:
    # Up to this many edges, vector comparisons with every edge are faster than a search.
    FEW_EDGES = 6
    # The grid takes as much cache as the edges do.
    GRID_BYTES_PER_EDGE = 8
    # Values to bin, per edge, below which making the grid takes longer than it saves.
    VALUES_PER_EDGE = 8
    # Values in one pass: few enough that the scratch arrays stay in the first-level cache.
    VALUES_AT_ONCE = 256

ctypedef fused bins_out:
    bytes_out
    ints_out


cdef class BinMapper:
    """`edges` holds the features' edges end to end, `counts[j]` of them for feature `j`.

    `n_values` is how many values of each feature will be binned, if that is known.
    """

    def __cinit__(self, edges, const int64_t[::1] counts, double n_values=INFINITY):
        cdef Py_ssize_t j, first = 0
        cdef uint8_t* starts
        # The search may read one element past the last edge. Infinity is below no value.
        self.edges = np.append(edges, INFINITY)
        self.starts = np.zeros(GRID_BYTES_PER_EDGE * self.edges.shape[0], np.uint8)
        self.features = <FeatureEdges*>PyMem_Calloc(counts.shape[0] + 1, sizeof(FeatureEdges))
        if self.features == NULL:
            raise MemoryError
        for j in range(counts.shape[0]):
            self.features[j].edges = &self.edges[first]
            self.features[j].window = counts[j]
            self.features[j].has_few_edges = counts[j] <= FEW_EDGES
            self.features[j].starts = starts = &self.starts[GRID_BYTES_PER_EDGE * first]
            first += counts[j]
            if counts[j] > MAX_EDGES:
                add_grid[ints_out](&self.features[j], counts[j], <int32_t*>starts)
            elif counts[j] > FEW_EDGES and n_values >= VALUES_PER_EDGE * counts[j]:
                add_grid[bytes_out](&self.features[j], counts[j], starts)
        if HAS_PERMUTES:
            self.add_heaps(counts)

    cdef add_heaps(self, const int64_t[::1] counts):
        cdef Py_ssize_t j, size = 0
        for j in range(counts.shape[0]):
            self.features[j].depth = heap_depth(counts[j])
            size += heap_size(self.features[j].depth) * (counts[j] <= MAX_EDGES)
        self.heaps = np.empty(size + LANES)
        cdef double* heap = aligned(&self.heaps[0])
        for j in range(counts.shape[0]):
            if counts[j] <= MAX_EDGES:
                fill_heap(self.features[j].edges, counts[j], heap)
                self.features[j].heap = heap
                heap += heap_size(self.features[j].depth)

    def __dealloc__(self):
        PyMem_Free(self.features)

    cdef void find_bins(
        self, Py_ssize_t feature, const double* values, Py_ssize_t n_values, uint8_t* bins
    ) noexcept nogil:
        cdef Py_ssize_t start = 0, size
        while start < n_values:
            size = min(VALUES_AT_ONCE, n_values - start)
            if HAS_PERMUTES:
                search_in_registers(self.features[feature], values + start, size, bins + start)
            elif self.features[feature].has_few_edges:
                compare_with_all(self.features[feature], values + start, size, bins + start)
            else:
                search[bytes_out](self.features[feature], values + start, size, bins + start)
            start += size

    cdef void find_wide_bins(
        self, Py_ssize_t feature, const double* values, Py_ssize_t n_values, int32_t* bins
    ) noexcept nogil:
        cdef Py_ssize_t start = 0, size
        while start < n_values:
            size = min(VALUES_AT_ONCE, n_values - start)
            search[ints_out](self.features[feature], values + start, size, bins + start)
            start += size


cdef void add_grid(FeatureEdges* feature, Py_ssize_t n_edges, bins_out starts) noexcept nogil:
    """Of grids from even to logarithmic, keep the one whose fullest cell has the fewest edges."""
    cdef const double* edges = feature.edges
    cdef Py_ssize_t attempt, edge, cell, fullest, below = 0
    cdef uint64_t n_cells = GRID_BYTES_PER_EDGE // sizeof(starts[0]) * n_edges
    cdef LookupGrid grid
    grid.low = edges[1] if edges[0] == -INFINITY else edges[0]
    grid.high = edges[n_edges - 2] if edges[n_edges - 1] == INFINITY else edges[n_edges - 1]
    grid.offset = grid.high - grid.low
    # Each attempt divides the offset by 16, which makes the cells near `low` finer.
    for attempt in range(8):
        grid.shift = 0
        while cell_of(grid, grid.high) >= n_cells:
            grid.shift += 1
        fullest = fullest_cell(grid, edges, n_edges)
        if attempt == 0 or fullest < feature.window:
            feature.grid, feature.window = grid, fullest
        if fullest == 1:
            break
        grid.offset /= 16
    # Each cell starts at the first edge that is not in an earlier one.
    for edge in range(n_edges - feature.window):
        starts[cell_of(feature.grid, edges[edge]) + 1] = edge + 1
    for cell in range(<Py_ssize_t>cell_of(feature.grid, grid.high) + 1):
        starts[cell] = below = max(below, starts[cell])


cdef Py_ssize_t fullest_cell(
    LookupGrid grid, const double* edges, Py_ssize_t n_edges
) noexcept nogil:
    """The most edges that fall in one cell."""
    cdef Py_ssize_t i, run = 0, longest = 0
    cdef uint64_t cell, previous = 0
    for i in range(n_edges):
        cell = cell_of(grid, edges[i])
        run, previous = 1 + run * (cell == previous), cell
        longest = max(longest, run)
    return longest


cdef hot_void search_in_registers(
    FeatureEdges feature, const double* values, Py_ssize_t n_values, bytes_out bins
) noexcept nogil:
    search_heap(feature.heap, feature.depth, values, n_values, bins)


cdef hot_void compare_with_all(
    FeatureEdges feature, const double* values, Py_ssize_t n_values, bytes_out bins
) noexcept nogil:
    cdef int64_t[VALUES_AT_ONCE] found
    cdef Py_ssize_t i, edge
    for i in range(n_values):
        found[i] = values[i] == values[i]
    for edge in range(feature.window):
        for i in range(n_values):
            found[i] += feature.edges[edge] < values[i]
    for i in range(n_values):
        bins[i] = found[i]


cdef hot_void search(
    FeatureEdges feature, const double* values, Py_ssize_t n_values, bins_out bins
) noexcept nogil:
    """Binary search. Each halving is a pass over all values, so their loads overlap."""
    cdef int32_t[VALUES_AT_ONCE] cells
    cdef Py_ssize_t i, below, half, window = feature.window
    for i in range(n_values):
        cells[i] = cell_of(feature.grid, values[i])
    half = (window + 1) // 2
    for i in range(n_values):
        if bins_out is bytes_out:
            below = feature.starts[cells[i]]
        else:
            below = (<const int32_t*>feature.starts)[cells[i]]
        bins[i] = below + half * (feature.edges[below + half - 1] < values[i])
    window -= half
    while window:
        half = (window + 1) // 2
        for i in range(n_values):
            bins[i] += half * (feature.edges[bins[i] + half - 1] < values[i])
        window -= half
    for i in range(n_values):
        bins[i] = bins[i] + 1 if values[i] == values[i] else 0
