"""A fitted tree, over the user's own features and raw thresholds.

Splits stand in the order in which they were made. Split `k` divides a leaf: its left child keeps
that leaf's number and its right child is leaf `k + 1`.

A split of a categorical feature either lists the levels that go left, or is a threshold on a
ranking of them. A ranking has a byte for missing values and then one for each level. All trees of
a forest share its rankings, which stand end to end in `ranks`.

A leaf adds its `value` to one output. A tree that is shared by several outputs has `vectors`
instead, which is leaves by outputs, and its leaves' `value` is 0.

A linear leaf also adds the sum of its terms, each `slope * (x[feature] - centre)`, unless that sum
is not finite: a row with a missing or infinite value there gets the leaf's constant. A tree's
`terms` are sorted by leaf and then by output, and read numeric features that the tree splits on.
"""

from libc.math cimport fabs
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t

cpdef enum:
    # A split's `categorical` is 0 for a number, or one of these.
    LISTED = 1
    RANKED = 2

cdef enum:
    LEFT, MISSING, RIGHT


cdef struct Split:
    double threshold  # a number or rank goes left if it is at most this
    double gain
    double weight  # the sum of the training rows' hessians
    int64_t count  # training rows
    int32_t feature
    int32_t left  # a later split, or ~leaf
    int32_t right
    # Where its ranking starts, or the sorted level codes that go left in the tree's `levels`.
    int32_t first_level
    int32_t n_levels  # in that list
    int16_t categorical
    int8_t missing_left
    int8_t zero_is_missing  # only in a model from LightGBM


cdef struct Leaf:
    double value
    double weight
    int64_t count
    double cover  # the sum of the training rows' sample weights, or 0 if they had none


cdef struct Term:
    double centre, slope
    int32_t leaf, feature
    int64_t output  # its position in the leaf's vector, or 0


cdef inline double max_sum_of_terms() noexcept nogil:
    """It keeps the sum over all trees finite too."""
    return 1e290


cdef inline bint is_usable(double sum_of_terms) noexcept nogil:
    return fabs(sum_of_terms) < max_sum_of_terms()


cdef inline Py_ssize_t side_of_number(double value, double threshold) noexcept nogil:
    """LEFT, MISSING or RIGHT, without a branch. NaN fails both comparisons."""
    return (value > threshold) + (not value <= threshold)


cdef inline bint goes_left(
    const Split* split, const int32_t* levels, const uint8_t* ranks, double value
) noexcept nogil:
    """Which child a value takes. A categorical value is a level code, or -1 if it is missing.

    This is the definition. The faster forms in `predict` are tested against it.
    """
    cdef Py_ssize_t half, n_levels = split.n_levels
    if not split.categorical:
        # As in LightGBM, zero reaches up to this float32.
        if split.zero_is_missing and fabs(value) <= <float>1e-35:
            return split.missing_left
        return side_of_number(value, split.threshold) < MISSING + split.missing_left
    if split.categorical == RANKED:
        return ranks[split.first_level + 1 + <int32_t>value] <= split.threshold
    if value < 0:
        return split.missing_left
    # Binary search of the listed levels.
    levels += split.first_level
    while n_levels > 1:
        half = n_levels // 2
        levels += half * (levels[half] <= value)
        n_levels -= half
    return n_levels == 1 and levels[0] == value
