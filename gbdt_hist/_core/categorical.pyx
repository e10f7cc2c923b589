"""The best division of a categorical feature's levels. Missing values count as a level.

Ranked by their mean gradient, the best of all subsets is a run from one end (Fisher, 1958). With
many small levels that overfits, so guards smooth the ranking and limit the run.
"""

from libc.stdint cimport int32_t, int64_t

from .cells cimport Sums, plus, sums_at
from .gain cimport size_margin, split_gain, with_tie_break
from .heap cimport Heap, pop, push, replace_top


cdef void split_levels(
    const Levels* levels, const Criterion* criterion, const Criterion* guarded, Guards guards,
    Entry* scratch, Candidate* best,
) noexcept nogil:
    """Put the best split in `best`, whose gain is 0 if there is none.

    `scratch` has room for `n_bins + max_left_levels` entries.
    """
    cdef Py_ssize_t n_ranked, longest, end
    cdef Entry* run = scratch + levels.n_bins
    cdef bint has_missing = level_sums(levels, 0).count > 0
    cdef Criterion charged = guarded[0]
    best.gain = 0
    if levels.n_bins - 1 + has_missing <= guards.max_one_against_rest:
        try_each_alone(levels, criterion, best)
    else:
        n_ranked = list_levels(levels, guards, scratch)
        if levels.n_bins - 1 > FEW_LEVELS:
            charged.offset -= guards.level_cost * n_ranked
        longest = min(guards.max_left_levels, (n_ranked + 1) // 2)
        for end in range(2 if longest else 0):
            take_end(scratch, n_ranked, 1 - 2 * end, longest, run)
            try_run(levels, &charged, run, longest, best)
    if best.gain > 0:
        sort_bins(best.left_bins, best.n_left_bins, run)
        if has_missing:
            best.missing_left = best.left_bins[0] == 0
        else:
            best.missing_left = 2 * best.left.count > criterion.total.count


cdef inline Sums level_sums(const Levels* levels, Py_ssize_t bin) noexcept nogil:
    return sums_at(
        &levels.cells.format, levels.cells.words + bin * levels.step, levels.cells.plane_size
    )


cdef inline bint improves(Candidate* best, const Criterion* criterion, Sums left) noexcept nogil:
    if size_margin(criterion, <int64_t>left.hessian, <int64_t>left.count) < 0:
        return False
    cdef double gain = split_gain(criterion, left.gradient, left.hessian, 0, criterion.plain)
    gain = with_tie_break(gain, 0)
    if gain <= best.gain:
        return False
    best.gain, best.left = gain, left
    return True


cdef void try_each_alone(
    const Levels* levels, const Criterion* criterion, Candidate* best
) noexcept nogil:
    cdef Py_ssize_t bin
    for bin in range(levels.n_bins):
        if improves(best, criterion, level_sums(levels, bin)):
            best.n_left_bins = 1
            best.left_bins[0] = bin


cdef Py_ssize_t list_levels(const Levels* shared, Guards guards, Entry* ranked) noexcept nogil:
    """The levels with enough rows, each with its smoothed mean gradient."""
    cdef Levels levels = shared[0]
    cdef Py_ssize_t bin, i, n_ranked = 0
    cdef Sums sums
    for bin in range(levels.n_bins):
        ranked[n_ranked].index = bin
        n_ranked += level_sums(&levels, bin).count >= guards.min_level_count
    for i in range(n_ranked):
        sums = level_sums(&levels, ranked[i].index)
        ranked[i].key = with_tie_break(sums.gradient / max(sums.hessian + guards.smoothing, 0.5), 0)
    return n_ranked


cdef void take_end(
    const Entry* ranked, Py_ssize_t n_ranked, double sign, Py_ssize_t length, Entry* run
) noexcept nogil:
    """The `length` levels with the lowest `sign * key`, in rising order, without a full sort."""
    # Indices are negated so that, of equal levels, the heap gives up the later one.
    cdef Heap kept = Heap(run, 0)
    cdef Py_ssize_t i
    cdef Entry last
    for i in range(length):
        push(&kept, Entry(sign * ranked[i].key, -ranked[i].index))
    for i in range(length, n_ranked):
        if sign * ranked[i].key < run[0].key:
            replace_top(&kept, Entry(sign * ranked[i].key, -ranked[i].index))
    while kept.size:
        last = pop(&kept)
        run[kept.size] = Entry(last.key, -last.index)


cdef void try_run(
    const Levels* levels, const Criterion* criterion, const Entry* run, Py_ssize_t length,
    Candidate* best,
) noexcept nogil:
    cdef Sums left = Sums(0, 0, 0)
    cdef Py_ssize_t i, best_length = 0
    for i in range(length):
        left = plus(left, level_sums(levels, run[i].index))
        if improves(best, criterion, left):
            best.n_left_bins = best_length = i + 1
    for i in range(best_length):
        best.left_bins[i] = run[i].index


cdef void sort_bins(int32_t* bins, Py_ssize_t n_bins, Entry* scratch) noexcept nogil:
    """A heap of equal keys gives its indices in rising order."""
    cdef Heap heap = Heap(scratch, 0)
    cdef Py_ssize_t i
    for i in range(n_bins):
        push(&heap, Entry(0, bins[i]))
    for i in range(n_bins):
        bins[i] = pop(&heap).index
