"""Partial sort: orders only the smallest and largest keys, which must be distinct.

It is a quicksort that skips the ranges in the middle. Comparisons are branch-free, to avoid
mispredictions.
"""

from libc.stdint cimport INT64_MAX

from .maths cimport random_bits
from .platform cimport hot_void

cdef enum:
    # Up to this many keys, comparing all pairs in vector registers is faster than partitioning.
    FEW_KEYS = 32


cdef void partial_sort(
    int64_t* keys, Py_ssize_t n_keys, Py_ssize_t n_low, Py_ssize_t n_high
) noexcept nogil:
    """Move the `n_low` lowest and the `n_high` highest keys to where a full sort would put them."""
    cdef Py_ssize_t middle
    if n_low <= 0 and n_high <= 0:
        return
    if n_keys <= FEW_KEYS:
        sort_few(keys, n_keys)
        return
    middle = partition(keys, n_keys)
    partial_sort(keys, middle, n_low, n_high - (n_keys - middle))
    partial_sort(keys + middle + 1, n_keys - middle - 1, n_low - middle - 1, n_high)


cdef inline Py_ssize_t partition(int64_t* keys, Py_ssize_t n_keys) noexcept nogil:
    """Partition the keys around a random pivot, and return the index of the pivot."""
    cdef Py_ssize_t i, n_lower = 0, last = n_keys - 1, chosen = random_bits(0, n_keys) % n_keys
    cdef int64_t key, pivot = keys[chosen]
    keys[chosen] = keys[last]
    for i in range(last):
        key = keys[i]
        keys[i] = keys[n_lower]
        keys[n_lower] = key
        n_lower += key < pivot
    keys[last] = keys[n_lower]
    keys[n_lower] = pivot
    return n_lower


cdef hot_void sort_few(int64_t* keys, Py_ssize_t n_keys) noexcept nogil:
    """Rank sort: a key's place is the number of keys below it."""
    cdef int64_t[FEW_KEYS] given, places
    cdef Py_ssize_t i, j
    for i in range(FEW_KEYS):
        given[i], places[i] = keys[i] if i < n_keys else INT64_MAX, 0
    for j in range(n_keys):
        for i in range(FEW_KEYS):
            places[i] += keys[j] < given[i]
    for i in range(n_keys):
        keys[places[i]] = given[i]
