"""A ladder is up to 254 sorted edges. A value's bin is 1 plus the edges below it, or 0 for NaN."""

from libc.stdint cimport uint8_t, uint64_t

from .common.platform cimport as_bits

cpdef enum:
    MAX_EDGES = 254


cdef struct LookupGrid:
    # Cells over the values from `low` to `high`. They are even if `bend` is as large as that
    # range, and the smaller it is, the more they crowd towards `low`.
    double low, high, bend
    uint64_t shift


cdef struct FeatureEdges:
    const double* edges
    const uint8_t* starts  # per cell, the edge at which the search starts
    Py_ssize_t window  # how many edges the search covers
    LookupGrid grid
    bint has_few  # edges. Then, or with few values to bin, its grid is a single cell


cdef class BinMapper:
    cdef FeatureEdges* ladders
    cdef const double[::1] edges
    cdef uint8_t[::1] starts

    cdef void find_bins(
        self, Py_ssize_t ladder, const double* values, Py_ssize_t n_values, uint8_t* bins
    ) noexcept nogil


cdef inline uint8_t find_bin(const FeatureEdges* ladder, double value) noexcept nogil:
    """For a lone value. `BinMapper.find_bins` is several times faster on many."""
    cdef Py_ssize_t half, window = ladder.window
    cdef Py_ssize_t below = ladder.starts[cell_of(ladder.grid, value)], n_steps = 0
    # Three steps nearly always do, and spare ones cost less than a mispredicted end of the loop.
    while n_steps < 3 or window:
        half = (window + 1) >> 1
        below += half * (ladder.edges[below + half - (half > 0)] < value)
        window -= half
        n_steps += 1
    return below + 1 if value == value else 0


cdef inline uint64_t cell_of(LookupGrid grid, double value) noexcept nogil:
    """It never falls as the value rises, since none of its roundings does."""
    value = value if value > grid.low else grid.low
    value = value if value < grid.high else grid.high
    return (as_bits(value - grid.low + grid.bend) - as_bits(grid.bend)) >> grid.shift
