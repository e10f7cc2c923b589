"""A fitted tree, over the user's own features and raw thresholds.

Splits stand in the order in which they were made. Split `k` divides a leaf: its left child keeps
that leaf's number and its right child is leaf `k + 1`.
"""

from libc.stdint cimport int16_t, int32_t, int64_t


cdef struct Split:
    double threshold  # a number goes left if it is at most this
    double gain
    double weight  # the sum of the training rows' hessians
    int64_t count  # training rows
    int32_t feature
    int32_t left  # a later split, or ~leaf
    int32_t right
    int32_t first_level  # the sorted level codes that go left, in the tree's `levels`
    int32_t n_levels
    int16_t categorical
    int16_t missing_left


cdef struct Leaf:
    double value
    double weight
    int64_t count


cdef inline bint goes_left(const Split* split, const int32_t* levels, double value) noexcept nogil:
    """Which child a value takes. A categorical value is a level code, or -1 if it is missing."""
    cdef Py_ssize_t half, n_levels = split.n_levels
    if not split.categorical:
        return value <= split.threshold if value == value else split.missing_left
    if value < 0:
        return split.missing_left
    levels += split.first_level
    while n_levels > 1:
        half = n_levels // 2
        levels += half * (levels[half] <= value)
        n_levels -= half
    return n_levels == 1 and levels[0] == value
