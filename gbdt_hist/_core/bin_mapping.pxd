"""The edges of each feature, and the search for one value's bin. See bin_mapping.pyx."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .common.lanes cimport HAS_PERMUTES
from .common.platform cimport as_bits
from .common.register_search cimport count_in_heap

cpdef enum:
    # They make 255 bins, which fit a byte together with the bin for NaN. A feature with more edges
    # is *wide*: its bins, and the entries of its grid, have four bytes.
    MAX_EDGES = 254


cdef struct LookupGrid:
    # Cells over the values from `low` to `high`. A value's cell is the leading bits of the double
    # `value - low + offset`. So the cells are even if `offset` is as large as the range, and
    # logarithmic if it is small.
    double low, high, offset
    uint64_t shift  # the trailing bits that are dropped


cdef struct FeatureEdges:
    const double* edges  # sorted
    const uint8_t* starts  # per cell of the grid, the edge at which the search starts
    Py_ssize_t window  # how many edges the search covers
    LookupGrid grid  # a single cell if a grid does not pay
    bint has_few_edges
    const double* heap  # the edges for register_search.pxd, or NULL
    Py_ssize_t depth  # of that heap


cdef class BinMapper:
    cdef FeatureEdges* features
    cdef const double[::1] edges
    cdef uint8_t[::1] starts
    cdef double[::1] heaps

    cdef add_heaps(self, const int64_t[::1] counts)
    cdef void find_bins(
        self, Py_ssize_t feature, const double* values, Py_ssize_t n_values, uint8_t* bins
    ) noexcept nogil
    cdef void find_wide_bins(
        self, Py_ssize_t feature, const double* values, Py_ssize_t n_values, int32_t* bins
    ) noexcept nogil


cdef inline uint8_t find_bin(const FeatureEdges* feature, double value) noexcept nogil:
    """The bin of one value, unless the feature is wide. `BinMapper.find_bins` is faster on many."""
    if HAS_PERMUTES and feature.depth <= 4:
        return count_in_heap(feature.heap, value)
    cdef Py_ssize_t half, window = feature.window
    cdef Py_ssize_t below = feature.starts[cell_of(feature.grid, value)], n_halvings = 0
    # Three halvings nearly always suffice. Spare ones cost less than a mispredicted loop exit.
    while n_halvings < 3 or window:
        half = (window + 1) >> 1
        below += half * (feature.edges[below + half - (half > 0)] < value)
        window -= half
        n_halvings += 1
    return below + 1 if value == value else 0


cdef inline uint64_t cell_of(LookupGrid grid, double value) noexcept nogil:
    """A value's cell. It never falls as the value rises, because rounding keeps order."""
    value = value if value > grid.low else grid.low
    value = value if value < grid.high else grid.high
    return (as_bits(value - grid.low + grid.offset) - as_bits(grid.offset)) >> grid.shift
