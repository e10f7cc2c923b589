"""The best division of a categorical feature's levels. Missing values count as a level.

Ranked by their mean gradient, the best of all subsets is a run from one end (Fisher, 1958). With
many small levels that overfits, so cat_params smooth the ranking and limit the run.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t

from .common.packed_sums cimport Sums, minus, plus, sums_at
from .common.partial_sort cimport partial_sort
from .common.gain cimport size_margin, split_gain, with_tie_break
from .common.missing cimport unseen_missing_goes_left
from .common.platform cimport as_bits

# A level's key has its mean gradient above these bits, and its bin in them.
cdef int64_t BIN_BITS = 0xFFFFFFFFLL
# Chance gains vary with the root of the number of levels. This is about four standard deviations.
cdef double UNPROVEN_MARGIN = 6


cdef void find_categorical_split(
    const Levels* levels, const Criterion* criterion, const Criterion* with_cat_l2, CategoricalParams cat_params,
    double to_beat, int64_t* scratch, Candidate* best,
) noexcept nogil:
    """Put the best split in `best`. Its gain is 0 if there is none that reaches `to_beat`.

    `scratch` has room for a key for each bin.
    """
    cdef bint has_missing = level_sums(levels, 0).count > 0
    cdef Py_ssize_t i
    best.gain = 0
    if levels.n_bins - 1 + has_missing <= cat_params.max_one_against_rest:
        try_each_alone(levels, criterion, best)
    else:
        try_both_ends(levels[0], with_cat_l2[0], cat_params, to_beat, scratch, best)
    if best.gain == 0 or best.gain < to_beat:
        best.gain = 0
        return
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


cdef inline bint improves(Candidate* best, const Criterion* criterion, Sums left) noexcept nogil:
    if size_margin(criterion, <int64_t>left.hessian, <int64_t>left.count) < 0:
        return False
    cdef double gain = split_gain(criterion, left.gradient, left.hessian, 0, criterion.unconstrained)
    gain = with_tie_break(gain, 0)
    if gain <= best.gain:
        return False
    best.gain, best.left = gain, left
    return True


cdef void try_each_alone(
    const Levels* levels, const Criterion* criterion, Candidate* best
) noexcept nogil:
    cdef Py_ssize_t bin
    for bin in range(levels.n_bins - (levels.rule == MANY)):
        if improves(best, criterion, level_sums(levels, bin)):
            best.n_left_bins = 1
            best.left_bins[0] = bin


cdef void try_both_ends(
    Levels levels, Criterion criterion, CategoricalParams cat_params, double to_beat, int64_t* keys,
    Candidate* best,
) noexcept nogil:
    cdef Py_ssize_t bin, i, n_ranked = 0
    cdef double min_count = 1 if levels.rule == SMALL else cat_params.min_level_count
    for bin in range(levels.n_bins - (levels.rule == MANY)):
        keys[n_ranked] = bin
        n_ranked += level_sums(&levels, bin).count >= min_count
    if levels.rule != PLAIN:
        criterion.offset -= cat_params.level_cost * n_ranked
    if levels.rule == UNPROVEN:
        criterion.offset -= cat_params.level_cost * UNPROVEN_MARGIN * sqrt(n_ranked)
    if n_ranked == 0 or gain_upper_bound(&levels, &criterion, keys, n_ranked) < to_beat:
        return
    for i in range(n_ranked):
        keys[i] += rank_key(level_sums(&levels, keys[i]), cat_params.smoothing)
    cdef Py_ssize_t longest = min(cat_params.max_left_levels, (n_ranked + 1) // 2)
    partial_sort(keys, n_ranked, longest, longest)
    try_run(&levels, &criterion, keys, 1, longest, best)
    try_run(&levels, &criterion, keys + n_ranked - 1, -1, longest, best)


cdef inline double gain_upper_bound(
    const Levels* levels, const Criterion* criterion, const int64_t* bins, Py_ssize_t n_bins
) noexcept nogil:
    """No split gains more than giving each of these levels, and the rest, an unpenalised leaf."""
    cdef Sums sums, rest = criterion.total
    cdef double scores = 0
    cdef Py_ssize_t i
    for i in range(n_bins):
        sums = level_sums(levels, bins[i])
        scores += free_score(sums)
        rest = minus(rest, sums)
    # The margin covers rounding, here and in `split_gain`.
    scores = (scores + free_score(rest)) * (1 + 1e-6)
    if criterion.unconstrained:
        scores -= criterion.total.gradient * criterion.total.gradient * criterion.inverse_weight
    return scores + criterion.offset


cdef inline double free_score(Sums sums) noexcept nogil:
    return sums.gradient * sums.gradient / max(sums.hessian, 1e-30)


cdef inline int64_t rank_key(Sums sums, double smoothing) noexcept nogil:
    cdef double mean = sums.gradient / max(sums.hessian + smoothing, 0.5)
    cdef int64_t size = <int64_t>as_bits(fabs(mean)) & ~BIN_BITS
    return -size if mean < 0 else size


cdef inline void try_run(
    const Levels* levels, const Criterion* criterion, const int64_t* keys, Py_ssize_t stride,
    Py_ssize_t length, Candidate* best,
) noexcept nogil:
    cdef Sums left = Sums(0, 0, 0)
    cdef Py_ssize_t i, best_length = 0
    for i in range(length):
        left = plus(left, level_sums(levels, keys[i * stride] & BIN_BITS))
        if improves(best, criterion, left):
            best.n_left_bins = best_length = i + 1
    for i in range(best_length):
        best.left_bins[i] = <int32_t>(keys[i * stride] & BIN_BITS)
