"""A binary heap. Its top is the entry with the largest key and, among those, the lowest index."""

from libc.stdint cimport int64_t


cdef struct Entry:
    double key
    int64_t index


cdef struct Heap:
    Entry* entries
    Py_ssize_t size


cdef inline bint precedes(Entry a, Entry b) noexcept nogil:
    return (a.key > b.key) | ((a.key == b.key) & (a.index < b.index))


cdef inline void push(Heap* heap, Entry entry) noexcept nogil:
    cdef Py_ssize_t place = heap.size
    heap.size += 1
    while place and precedes(entry, heap.entries[(place - 1) // 2]):
        heap.entries[place] = heap.entries[(place - 1) // 2]
        place = (place - 1) // 2
    heap.entries[place] = entry


cdef inline Entry pop(Heap* heap) noexcept nogil:
    heap.size -= 1
    cdef Entry top = heap.entries[0], entry = heap.entries[heap.size]
    cdef Py_ssize_t place = 0, child = 1
    while child < heap.size:
        if child + 1 < heap.size:
            child += precedes(heap.entries[child + 1], heap.entries[child])
        if not precedes(heap.entries[child], entry):
            break
        heap.entries[place] = heap.entries[child]
        place, child = child, 2 * child + 1
    heap.entries[place] = entry
    return top
