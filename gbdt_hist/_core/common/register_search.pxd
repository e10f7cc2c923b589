"""Binary search of eight values at a time, in edges that are held in registers.

    node = 1
    for level in range(depth):
        node = 2 * node + (heap[node] < value)
    bin = 0 if isnan(value) else 1 + node - 2**depth

`heap` holds a feature's edges as a complete binary tree: node `k` has the children `2 * k` and
`2 * k + 1`, so a level is a small table of its own. Spare nodes, and node 0, are infinite. Use
this only where `HAS_PERMUTES`.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from .lanes cimport LANES, PERMUTED, add_indices, doubles8, indices8, lanes_below
from .lanes cimport lanes_of_numbers, load_doubles, look_up, plus_one, same_doubles
from .lanes cimport same_indices, store_indices
from .platform cimport count_ones

cdef enum:
    # Vectors that descend together, since each level waits some 15 cycles for the one before.
    INTERLEAVED = 8


cdef inline Py_ssize_t heap_depth(Py_ssize_t n_edges) noexcept nogil:
    cdef Py_ssize_t depth = 0
    while n_edges >> depth:
        depth += 1
    return depth


cdef inline Py_ssize_t heap_size(Py_ssize_t depth) noexcept nogil:
    return max(1 << depth, <Py_ssize_t>PERMUTED)


cdef inline void fill_heap(const double* edges, Py_ssize_t n_edges, double* heap) noexcept nogil:
    cdef Py_ssize_t level, i, edge, depth = heap_depth(n_edges)
    for i in range(heap_size(depth)):
        heap[i] = INFINITY
    for level in range(depth):
        for i in range(1 << level):
            edge = ((2 * i + 1) << (depth - 1 - level)) - 1
            if edge < n_edges:
                heap[(1 << level) + i] = edges[edge]


cdef inline uint8_t count_in_heap(const double* heap, double value) noexcept nogil:
    """The bin of one value, in a heap of no more than PERMUTED nodes."""
    cdef doubles8 values = same_doubles(value)
    return (
        (value == value)
        + count_ones(lanes_below(load_doubles(heap), values))
        + count_ones(lanes_below(load_doubles(heap + LANES), values))
    )


cdef inline void search_heap(
    const double* heap, Py_ssize_t depth, const double* values, Py_ssize_t n_values, uint8_t* bins
) noexcept nogil:
    cdef double[LANES] last_values = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef uint8_t[LANES] last_bins
    cdef Py_ssize_t i = 0
    while i + INTERLEAVED * LANES <= n_values:
        search_vectors(heap, depth, values + i, INTERLEAVED, bins + i)
        i += INTERLEAVED * LANES
    while i + LANES <= n_values:
        search_vectors(heap, depth, values + i, 1, bins + i)
        i += LANES
    if i < n_values:
        memcpy(last_values, values + i, (n_values - i) * sizeof(double))
        search_vectors(heap, depth, last_values, 1, last_bins)
        memcpy(bins + i, last_bins, n_values - i)


cdef inline void search_vectors(
    const double* heap, Py_ssize_t depth, const double* given, Py_ssize_t n_vectors, uint8_t* bins
) noexcept nogil:
    cdef doubles8[INTERLEAVED] values
    cdef indices8[INTERLEAVED] nodes
    cdef Py_ssize_t _, k
    for k in range(n_vectors):
        values[k], nodes[k] = load_doubles(given + k * LANES), same_indices(1)
    # The first four levels share one table. Each later one needs its size as a constant.
    for _ in range(min(depth, 4)):
        descend(heap, PERMUTED, values, n_vectors, nodes)
    if depth > 4:
        descend(heap + 16, 16, values, n_vectors, nodes)
    if depth > 5:
        descend(heap + 32, 32, values, n_vectors, nodes)
    if depth > 6:
        descend(heap + 64, 64, values, n_vectors, nodes)
    if depth > 7:
        descend(heap + 128, 128, values, n_vectors, nodes)
    for k in range(n_vectors):
        nodes[k] = add_indices(nodes[k], same_indices(-(1 << depth)))
        store_indices(bins + k * LANES, plus_one(nodes[k], lanes_of_numbers(values[k])))


cdef inline void descend(
    const double* edges, Py_ssize_t size, const doubles8* values, Py_ssize_t n_vectors,
    indices8* nodes,
) noexcept nogil:
    cdef Py_ssize_t k
    cdef uint8_t goes_right
    for k in range(n_vectors):
        goes_right = lanes_below(look_up(edges, size, nodes[k]), values[k])
        nodes[k] = plus_one(add_indices(nodes[k], nodes[k]), goes_right)
