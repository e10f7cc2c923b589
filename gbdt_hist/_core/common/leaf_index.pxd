"""Each row's leaf, as uint8 for small trees and as int32 for large ones."""

from libc.stdint cimport int32_t, uint8_t


cdef struct LeafIndex:
    const uint8_t* memory
    bint are_bytes


cdef inline LeafIndex leaf_index_of(leaf_of_row) except *:
    """Valid while the array lives."""
    cdef const unsigned char[::1] memory = leaf_of_row.view("u1")
    cdef LeafIndex leaf_index = LeafIndex(NULL, leaf_of_row.itemsize == 1)
    if memory.shape[0]:
        leaf_index.memory = &memory[0]
    return leaf_index


cdef inline Py_ssize_t leaf_at(LeafIndex leaf_index, Py_ssize_t row) noexcept nogil:
    if leaf_index.are_bytes:
        return leaf_index.memory[row]
    return (<const int32_t*>leaf_index.memory)[row]
