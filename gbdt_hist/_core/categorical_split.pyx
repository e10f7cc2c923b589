"""The best split of a categorical feature's levels into two sets (Fisher, 1958).

With the levels sorted by mean gradient, the best of all subsets is a prefix or a suffix:

    levels = [level for level in levels if count[level] >= min_level_count]
    levels.sort(key=lambda level: gradient[level] / (hessian[level] + smoothing))
    for order in (levels, reversed(levels)):
        for n in range(1, min(max_left_levels, ceil(len(levels) / 2)) + 1):
            best = max(best, gain(left=order[:n]))

The minimum count, the smoothing and the limit on n guard against overfitting many small levels.
A feature with few levels is split one level against the rest instead. A feature's `LevelRule`
(categorical_split.pxd) may change which levels are sorted, and what the split is charged for them.

A level is a bin, and bin 0, the missing values, counts as a level. The cell of bin b is at
`cells.words + b * stride`. A level's sort key is one int64, with its mean gradient in the high 32
bits and its bin in the low 32, so keys are distinct and ties break alike everywhere.
"""

from libc.math cimport ceil, fabs, sqrt
from libc.stdint cimport int32_t, uint64_t

from .common.packed_sums cimport Field, Sums, bits_of, minus, plus, sums_at
from .common.partial_sort cimport partial_sort
from .common.gain cimport size_margin, split_gain, with_tie_break
from .common.maths cimport random_index
from .common.missing cimport unseen_missing_goes_left
from .common.platform cimport as_bits

# The bits of a sort key that hold the bin.
cdef int64_t BIN_MASK = 0xFFFFFFFFLL
# In units of `level_cost * sqrt(n_levels)`. The gain that noise alone gives varies with the root of
# the number of levels, and this is about four of its standard deviations.
cdef double UNPROVEN_MARGIN = 6


cdef void find_categorical_split(
    const Levels* levels, const Criterion* criterion, const Criterion* with_cat_l2,
    CategoricalParams cat_params, double to_beat, int64_t* scratch, Candidate* best,
) noexcept nogil:
    """Put the best split in `best`, with a gain of 0 if no split reaches `to_beat`.

    Sorted levels are judged by `with_cat_l2`, and one level against the rest by `criterion`.
    `scratch` has room for a key for each bin.
    """
    cdef bint has_missing = level_sums(levels, 0).count > 0
    cdef Py_ssize_t i
    best.gain = 0
    if levels.n_bins - 1 + has_missing <= cat_params.max_one_against_rest:
        try_one_against_rest(levels, criterion, best)
    else:
        try_sorted_levels(levels[0], with_cat_l2[0], cat_params, to_beat, scratch, best)
    if best.gain == 0 or best.gain < to_beat:
        best.gain = 0
        return
    # The tree stores the left bins in rising order.
    for i in range(best.n_left_bins):
        scratch[i] = best.left_bins[i]
    partial_sort(scratch, best.n_left_bins, best.n_left_bins, 0)
    for i in range(best.n_left_bins):
        best.left_bins[i] = <int32_t>scratch[i]
    if has_missing:
        best.missing_left = best.left_bins[0] == 0
    else:
        best.missing_left = not keeps_unseen_right(levels.rule) and unseen_missing_goes_left(
            best.left.count, criterion.total.count
        )


cdef inline Sums level_sums(const Levels* levels, Py_ssize_t bin) noexcept nogil:
    return sums_at(
        &levels.cells.format, levels.cells.words + bin * levels.stride, levels.cells.plane_size
    )


cdef inline bint is_tried(
    const Levels* levels, Py_ssize_t split, Py_ssize_t n_splits
) noexcept nogil:
    return levels.draw < 0 or split == random_index(levels.draw, n_splits)


cdef inline bint take_if_better(
    Candidate* best, const Criterion* criterion, Sums left
) noexcept nogil:
    """If this split is allowed and gains more than `best`, record its gain and sums there."""
    if size_margin(criterion, <int64_t>left.hessian, <int64_t>left.count) < 0:
        return False
    cdef double gain = split_gain(criterion, left, 0, criterion.unconstrained)
    gain = with_tie_break(gain, 0)
    if gain <= best.gain:
        return False
    best.gain, best.left = gain, left
    return True


cdef void try_one_against_rest(
    const Levels* levels, const Criterion* criterion, Candidate* best
) noexcept nogil:
    cdef Py_ssize_t bin, place = 0, n_present = 0, n_bins = levels.n_bins - (levels.rule == MANY)
    for bin in range(n_bins):
        n_present += level_sums(levels, bin).count > 0
    for bin in range(n_bins):
        if level_sums(levels, bin).count == 0:
            continue
        place += 1
        if is_tried(levels, place - 1, n_present) and take_if_better(
            best, criterion, level_sums(levels, bin)
        ):
            best.n_left_bins = 1
            best.left_bins[0] = bin


cdef void try_sorted_levels(
    Levels levels, Criterion criterion, CategoricalParams cat_params, double to_beat,
    int64_t* keys, Candidate* best,
) noexcept nogil:
    cdef double min_count = 1 if levels.rule == SMALL else min(cat_params.min_level_count, 2.0**52)
    cdef Py_ssize_t i, n_sorted = list_levels(levels, <uint64_t>ceil(min_count), keys)
    # Charge the split for what noise alone would gain on so many levels.
    if levels.rule != PLAIN:
        criterion.offset -= cat_params.level_cost * n_sorted
    if levels.rule == UNPROVEN:
        criterion.offset -= cat_params.level_cost * UNPROVEN_MARGIN * sqrt(n_sorted)
    if n_sorted == 0 or gain_upper_bound(&levels, &criterion, keys, n_sorted) < to_beat:
        return
    for i in range(n_sorted):
        keys[i] += sort_key(level_sums(&levels, keys[i]), cat_params.smoothing)
    cdef Py_ssize_t longest = min(cat_params.max_left_levels, (n_sorted + 1) // 2)
    partial_sort(keys, n_sorted, longest, longest)
    try_prefixes(&levels, &criterion, keys, 1, longest, best)
    try_prefixes(&levels, &criterion, keys + n_sorted - 1, -1, longest, best)


cdef inline Py_ssize_t list_levels(Levels levels, uint64_t min_count, int64_t* bins) noexcept nogil:
    """Write the bins that have at least `min_count` rows, and return their number."""
    cdef Field count = levels.cells.format.count
    cdef const uint64_t* words = levels.cells.words + count.plane * levels.cells.plane_size
    cdef Py_ssize_t bin, n_listed = 0
    for bin in range(levels.n_bins - (levels.rule == MANY)):
        bins[n_listed] = bin
        n_listed += bits_of(count, words[bin * levels.stride]) >= min_count
    return n_listed


cdef inline double gain_upper_bound(
    const Levels* levels, const Criterion* criterion, const int64_t* bins, Py_ssize_t n_bins
) noexcept nogil:
    """The gain if each of these levels, and the remaining rows, had an unpenalised leaf.

    No split in two gains more, so a feature whose bound is too low need not be sorted.
    """
    cdef Sums sums, rest = criterion.total
    cdef double scores = 0
    cdef Py_ssize_t i
    for i in range(n_bins):
        sums = level_sums(levels, bins[i])
        scores += unpenalised_score(sums)
        rest = minus(rest, sums)
    # The margin covers rounding, here and in `split_gain`.
    scores = (scores + unpenalised_score(rest)) * (1 + 1e-6)
    if criterion.unconstrained:
        scores -= criterion.total.gradient * criterion.total.gradient * criterion.inverse_weight
    return scores + criterion.offset


cdef inline double unpenalised_score(Sums sums) noexcept nogil:
    return sums.gradient * sums.gradient / max(sums.hessian, 1e-30)


cdef inline int64_t sort_key(Sums sums, double smoothing) noexcept nogil:
    """The high bits of a key: an integer that is ordered as the smoothed mean gradient."""
    # The floor is half a quantized unit. It keeps a hessian of 0 from being divided by.
    cdef double mean = sums.gradient / max(sums.hessian + smoothing, 0.5)
    cdef int64_t size = <int64_t>as_bits(fabs(mean)) & ~BIN_MASK
    return -size if mean < 0 else size


cdef inline void try_prefixes(
    const Levels* levels, const Criterion* criterion, const int64_t* keys, Py_ssize_t direction,
    Py_ssize_t length, Candidate* best,
) noexcept nogil:
    """Try the first 1 to `length` keys as the left child. `direction` is 1 or -1."""
    cdef Sums left = Sums(0, 0, 0)
    cdef Py_ssize_t i, best_length = 0
    for i in range(length):
        left = plus(left, level_sums(levels, keys[i * direction] & BIN_MASK))
        if is_tried(levels, i, length) and take_if_better(best, criterion, left):
            best.n_left_bins = best_length = i + 1
    for i in range(best_length):
        best.left_bins[i] = <int32_t>(keys[i * direction] & BIN_MASK)
