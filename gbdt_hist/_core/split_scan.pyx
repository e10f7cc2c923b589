"""The split scan: each numeric feature's best threshold, and the side for its missing values.

    for missing_left in (False, True):
        left = histogram[0] if missing_left else 0  # bin 0 holds the missing values
        for bin in range(1, n_bins):
            left += histogram[bin]
            if neither left nor (total - left) is too small:
                best = max(best, gain(left, total - left))

The scan takes a panel, in which bin b of up to LANES (8) features lies in the adjacent slots
`b * LANES + lane`. The innermost loop is over those lanes, and compiles to vector instructions.

To keep that loop free of branches, no argmax is tracked. The threshold and the side for missing
values are encoded as a *rank* in the last bits of the gain, so that the maximum carries them
along. `describe_split` decodes the rank for the one feature that wins.
"""

from .common.packed_sums cimport MAX_PLANES, Format, Sums, bits_of, sums_at, double_of
from .data.dataset cimport BYTE_BINS, LANES
from .common.gain cimport size_margin, split_gain, with_tie_break
from .common.missing cimport unseen_missing_goes_left
from .common.platform cimport as_bits, as_double, doubles_out, hot_void, words_out

cdef enum:
    # rank = TOP_RANK - bin - BYTE_BINS * missing_left. Among equal gains the highest rank wins:
    # missing values on the right, then the lowest threshold.
    TOP_RANK = 2 * BYTE_BINS - 1


cdef struct Words:
    # The words of a cell that hold each field. Fields may share a word.
    uint64_t gradient, hessian, count


cdef void scan_panel(
    const Cells* cells, Py_ssize_t n_bins, const Criterion* criterion,
    const double* monotone_signs, double* best,
) noexcept nogil:
    """Set `best[lane]` to the lane's best gain with its rank, or to 0 if no split gains."""
    scan_both_sides(cells, n_bins, criterion, monotone_signs, best)


cdef void scan_one_threshold(
    const Cells* cells, const int64_t* last_left_bins, const Criterion* criterion,
    const double* monotone_signs, double* best,
) noexcept nogil:
    """Like `scan_panel`, with one threshold in each lane. The bins below it count as one."""
    cdef uint64_t[MAX_PLANES * 2 * LANES] words
    cdef Cells merged = cells[0]
    cdef Py_ssize_t plane, lane
    merged.words, merged.plane_size = &words[0], 2 * LANES
    for plane in range(cells.format.n_planes):
        merge_left_bins(
            cells.words + plane * cells.plane_size, last_left_bins, words + plane * 2 * LANES
        )
    scan_both_sides(&merged, 2, criterion, monotone_signs, best)
    for lane in range(LANES):
        if best[lane] > 0:
            best[lane] = as_double(as_bits(best[lane]) - (last_left_bins[lane] - 1))


cdef hot_void merge_left_bins(
    const uint64_t* cells, const int64_t* last_left_bins, words_out merged
) noexcept nogil:
    """Copy bin 0, and make bin 1 the sum of each lane's bins up to its last left one."""
    cdef Py_ssize_t bin, lane, last = 0
    cdef uint64_t[LANES] left
    for lane in range(LANES):
        left[lane], last = 0, max(last, last_left_bins[lane])
    for bin in range(1, last + 1):
        for lane in range(LANES):
            left[lane] += cells[bin * LANES + lane] & -<uint64_t>(bin <= last_left_bins[lane])
    for lane in range(LANES):
        merged[lane], merged[LANES + lane] = cells[lane], left[lane]


cdef hot_void scan_both_sides(
    const Cells* cells, Py_ssize_t n_bins, const Criterion* criterion,
    const double* monotone_signs, doubles_out best,
) noexcept nogil:
    cdef Criterion own
    cdef uint64_t missing = 0
    cdef Py_ssize_t lane
    cdef int missing_left
    for lane in range(LANES):
        best[lane] = 0
        missing |= words_at(cells, lane).count
    # The second pass is needed only if some feature of the panel has missing values in this leaf.
    for missing_left in range(2 if bits_of(cells.format.count, missing) else 1):
        if criterion.unconstrained:
            scan_bins(cells, n_bins, criterion, monotone_signs, missing_left, best, True)
        else:
            # A loop that reads through a pointer under a condition would not be vectorised.
            own = criterion[0]
            scan_bins(cells, n_bins, &own, monotone_signs, missing_left, best, False)


cdef inline void scan_bins(
    const Cells* cells, Py_ssize_t n_bins, const Criterion* criterion,
    const double* monotone_signs, bint missing_left, doubles_out best, bint unconstrained,
) noexcept nogil:
    """Raise `best` over all thresholds. `unconstrained` is a constant at each call."""
    cdef const Format* format = &cells.format
    # The left child's running sums, still packed: for each field, the word that holds it.
    cdef uint64_t[LANES] gradient, hessian, count
    cdef int64_t[LANES] top
    cdef Py_ssize_t bin, lane
    cdef uint64_t rank, too_small
    cdef Words left
    cdef Sums sums
    cdef double gain
    for lane in range(LANES):
        left = words_at(cells, lane) if missing_left else Words(0, 0, 0)
        gradient[lane], hessian[lane], count[lane] = left.gradient, left.hessian, left.count
        top[lane] = as_bits(best[lane])
    for bin in range(1, n_bins):
        rank = TOP_RANK - bin - BYTE_BINS * missing_left
        for lane in range(LANES):
            left = words_at(cells, bin * LANES + lane)
            gradient[lane] += left.gradient
            hessian[lane] += left.hessian
            count[lane] += left.count
            sums = Sums(
                double_of(format.gradient, gradient[lane]),
                double_of(format.hessian, hessian[lane]), double_of(format.count, count[lane]),
            )
            gain = split_gain(criterion, sums, monotone_signs[lane], unconstrained)
            # A child that is too small sets the sign bit, which makes the gain lose. Integer
            # arithmetic does this while the floating-point units are busy with the gain.
            too_small = (1ULL << 63) & size_margin(
                criterion, bits_of(format.hessian, hessian[lane]),
                bits_of(format.count, count[lane]),
            )
            # Positive doubles are ordered as their bits, and an integer maximum is faster.
            top[lane] = max(top[lane], <int64_t>as_bits(with_tie_break(gain, rank | too_small)))
    for lane in range(LANES):
        best[lane] = as_double(top[lane])


cdef inline Words words_at(const Cells* cells, Py_ssize_t slot) noexcept nogil:
    return Words(
        cells.words[cells.format.gradient.plane * cells.plane_size + slot],
        cells.words[cells.format.hessian.plane * cells.plane_size + slot],
        cells.words[cells.format.count.plane * cells.plane_size + slot],
    )


cdef void describe_split(
    Cells cells, Py_ssize_t lane, Py_ssize_t n_bins, const Criterion* criterion, double best,
    Candidate* candidate,
) noexcept nogil:
    """Decode `best`, a result of `scan_panel`, into a threshold, a side and the left sums."""
    cells.words += lane
    cdef Py_ssize_t bin, choice = TOP_RANK - (as_bits(best) & TOP_RANK)
    cdef Sums missing = sums_at(&cells.format, cells.words, cells.plane_size)
    candidate.missing_left = choice >= BYTE_BINS
    candidate.last_left_bin = choice % BYTE_BINS
    candidate.n_left_bins = 0
    cdef uint64_t[MAX_PLANES] words
    cdef Py_ssize_t plane
    for plane in range(cells.format.n_planes):
        words[plane] = 0
        for bin in range(not candidate.missing_left, candidate.last_left_bin + 1):
            words[plane] += cells.words[plane * cells.plane_size + bin * LANES]
    cdef Sums left = sums_at(&cells.format, words, 1)
    candidate.left = left
    if missing.count == 0:
        candidate.missing_left = unseen_missing_goes_left(left.count, criterion.total.count)
    elif not candidate.missing_left and left.count + missing.count == criterion.total.count:
        # The split is of present against missing values, so even unseen large values go left.
        candidate.last_left_bin = n_bins - 1
