"""The gain of a split, and whether the split is allowed. All quantities are in quantized units.

    value(G, H) = clip(-soft_threshold(G, l1) / (H + l2), lower, upper)
    score(G, H) = G**2 / (H + l2), if there is no L1 penalty and no bound
    gain = score(left) + score(right) - score(parent)

Path smoothing moves the value of a child of n rows towards its parent's, before the clip:

    value = (n * value + smoothing * parent_value) / (n + smoothing)
"""

from libc.math cimport INFINITY, ceil, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t

from .packed_sums cimport Format, Sums, minus
from .maths cimport clip
from .platform cimport as_bits, as_double

cdef enum:
    # Gains that differ only in this many last bits of the mantissa are a tie, since rounding alone
    # can cause such a difference. The split scan stores its choice of threshold in these bits.
    TIE_BITS = 24


cdef struct LeafRules:
    double l1, l2
    double min_count, min_hessian
    double lower, upper  # bounds on the leaf's value, from monotone constraints and max_value


cdef struct Criterion:
    # The rules, and the terms of the gain that are the same for all splits of one leaf.
    LeafRules rules
    Sums total
    bint unconstrained  # no L1 penalty, monotone constraint, bounds or path smoothing
    double smoothing, value  # path smoothing in rows, and the value that it moves children towards
    double inverse_weight  # 1 / (H + 2 * l2) of the leaf
    double offset  # added to every gain: the terms that do not depend on the split
    int64_t[2] counts, hessians  # the least and most that the left child may have


cdef struct Cells:
    # A view of the cells of one panel or feature in a histogram.
    const uint64_t* words
    Py_ssize_t plane_size
    Format format


cdef struct Candidate:
    # A split of one leaf.
    double gain
    Sums left
    Py_ssize_t feature  # in the dataset; -1 if there is no split
    int32_t last_left_bin  # of a numeric feature
    bint missing_left
    int32_t n_left_bins  # of a categorical feature, with the bins in rising order
    int32_t* left_bins


cdef inline double leaf_value(
    const LeafRules* rules, double gradient, double hessian
) noexcept nogil:
    cdef double shrunk = clip(gradient, -rules.l1, rules.l1) - gradient
    return clip(shrunk / (hessian + rules.l2), rules.lower, rules.upper)


cdef inline double leaf_score(
    const LeafRules* rules, double gradient, double hessian, double value
) noexcept nogil:
    """Twice the fall in the penalised loss when a leaf takes `value`."""
    return -2 * (gradient * value + rules.l1 * fabs(value)) - (hessian + rules.l2) * value * value


cdef inline Criterion make_criterion(
    LeafRules rules, Sums total, bint monotone, double extra_l2
) noexcept nogil:
    """`extra_l2` is added to the children's L2 penalty, but not to the parent's."""
    cdef Criterion criterion
    cdef double value = leaf_value(&rules, total.gradient, total.hessian)
    cdef double unsplit = leaf_score(&rules, total.gradient, total.hessian, value)
    criterion.rules = rules
    criterion.rules.l2 += extra_l2
    criterion.total, criterion.smoothing, criterion.value = total, 0, value
    criterion.counts[0] = <int64_t>rules.min_count
    criterion.counts[1] = <int64_t>total.count - criterion.counts[0]
    criterion.hessians[0] = <int64_t>ceil(min(rules.min_hessian, total.hessian + 1))
    criterion.hessians[1] = <int64_t>total.hessian - criterion.hessians[0]
    criterion.unconstrained = (
        rules.l1 == 0 and not monotone and rules.lower == -INFINITY and rules.upper == INFINITY
    )
    criterion.inverse_weight = 1 / (total.hessian + 2 * criterion.rules.l2)
    if criterion.unconstrained:
        criterion.offset = -unsplit * (rules.l2 + 2 * extra_l2) * criterion.inverse_weight
    else:
        # The margin covers the rounding error of subtracting this from the children's scores.
        criterion.offset = -unsplit - 1e-14 * fabs(unsplit)
    return criterion


cdef inline void smooth_towards(
    Criterion* criterion, double smoothing, double value, double l2
) noexcept nogil:
    """Turn path smoothing on. `value` is the leaf's smoothed value, and `l2` its own penalty."""
    cdef LeafRules rules = criterion.rules
    rules.l2 = l2
    cdef double unsplit = leaf_score(
        &rules, criterion.total.gradient, criterion.total.hessian, value
    )
    criterion.smoothing, criterion.value, criterion.unconstrained = smoothing, value, False
    criterion.offset = -unsplit - 1e-14 * fabs(unsplit)


cdef inline double child_value(const Criterion* criterion, Sums child) noexcept nogil:
    """`leaf_value` with the criterion's path smoothing, in one division."""
    cdef const LeafRules* rules = &criterion.rules
    cdef double shrunk = clip(child.gradient, -rules.l1, rules.l1) - child.gradient
    cdef double weight = child.hessian + rules.l2
    if criterion.smoothing:
        shrunk = child.count * shrunk + criterion.smoothing * criterion.value * weight
        weight *= child.count + criterion.smoothing
    return clip(shrunk / weight, rules.lower, rules.upper)


cdef inline double split_gain(
    const Criterion* criterion, Sums left, double monotone_sign, bint unconstrained
) noexcept nogil:
    """The gain of the split whose left child has these sums.

    `monotone_sign` is 1 or -1 for a rising or falling feature, else 0. `unconstrained` repeats
    the criterion's field, so that a caller can pass it as a compile-time constant.
    """
    cdef const LeafRules* rules = &criterion.rules
    cdef Sums total = criterion.total, right = minus(criterion.total, left)
    cdef double gain, weight, left_weight, contrast, left_value, right_value
    if unconstrained:
        # The children's scores minus the parent's, rearranged to avoid cancellation.
        weight, left_weight = total.hessian + 2 * rules.l2, left.hessian + rules.l2
        contrast = left.gradient * weight - total.gradient * left_weight
        gain = contrast * contrast / (left_weight * (weight - left_weight))
        return gain * criterion.inverse_weight + criterion.offset
    left_value, right_value = child_value(criterion, left), child_value(criterion, right)
    gain = leaf_score(rules, left.gradient, left.hessian, left_value) + leaf_score(
        rules, right.gradient, right.hessian, right_value
    )
    return gain + criterion.offset if monotone_sign * (right_value - left_value) >= 0 else 0.0


cdef inline int64_t size_margin(
    const Criterion* criterion, int64_t hessian, int64_t count
) noexcept nogil:
    """Negative if, with these sums on the left, either child is too small."""
    return (
        (count - criterion.counts[0]) | (criterion.counts[1] - count)
        | (hessian - criterion.hessians[0]) | (criterion.hessians[1] - hessian)
    )


cdef inline double with_tie_break(double gain, uint64_t rank) noexcept nogil:
    """The gain with `rank` in its last bits, so that a maximum of gains carries its rank along."""
    return as_double(as_bits(gain) & ~((1ULL << TIE_BITS) - 1) | rank)
