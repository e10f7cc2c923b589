"""The best threshold of each numeric feature, and the side that its missing values take."""

from libc.stdint cimport int64_t

from .common.packed_sums cimport MAX_PLANES, Format, Sums, bits_of, sums_at, double_of
from .data.dataset cimport BYTE_BINS, LANES
from .common.gain cimport size_margin, split_gain, with_tie_break
from .common.missing cimport unseen_missing_goes_left
from .common.platform cimport as_bits, as_double, doubles_out, hot_void

cdef enum:
    # A candidate's rank is this less its bin, and less BYTE_BINS if missing values go left.
    TOP_RANK = 2 * BYTE_BINS - 1


cdef struct Words:
    # The words of a cell that hold each field. Fields may share a word.
    uint64_t gradient, hessian, count


cdef void scan_panel(
    const Cells* cells, Py_ssize_t n_bins, const Criterion* criterion, const double* monotone_signs,
    double* best,
) noexcept nogil:
    """Per lane, the best gain with its tie-break, for `describe_split` to read."""
    scan_both_sides(cells, n_bins, criterion, monotone_signs, best)


cdef hot_void scan_both_sides(
    const Cells* cells, Py_ssize_t n_bins, const Criterion* criterion, const double* monotone_signs,
    doubles_out best,
) noexcept nogil:
    cdef uint64_t missing = 0
    cdef Py_ssize_t lane
    cdef int missing_left
    for lane in range(LANES):
        best[lane] = 0
        missing |= words_at(cells, lane).count
    for missing_left in range(2 if bits_of(cells.format.count, missing) else 1):
        if criterion.unconstrained:
            scan_bins(cells, n_bins, criterion, monotone_signs, missing_left, best, True)
        else:
            scan_bins(cells, n_bins, criterion, monotone_signs, missing_left, best, False)


cdef inline void scan_bins(
    const Cells* cells, Py_ssize_t n_bins, const Criterion* criterion, const double* monotone_signs,
    bint missing_left, doubles_out best, bint unconstrained,
) noexcept nogil:
    cdef const Format* format = &cells.format
    cdef uint64_t[LANES] gradient, hessian, count
    cdef int64_t[LANES] top
    cdef Py_ssize_t bin, lane
    cdef uint64_t rank, too_small
    cdef Words left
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
            gain = split_gain(
                criterion, double_of(format.gradient, gradient[lane]),
                double_of(format.hessian, hessian[lane]), monotone_signs[lane], unconstrained,
            )
            # Integer units are idle here, so they rule out small children by setting the sign.
            too_small = (1ULL << 63) & size_margin(
                criterion, bits_of(format.hessian, hessian[lane]),
                bits_of(format.count, count[lane]),
            )
            # Gains above 0 are ordered as their bits, and a maximum of integers is the quicker.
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
    """Fill in the split that `scan_panel` found in one lane."""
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
        # Present against missing: every number goes left, however large.
        candidate.last_left_bin = n_bins - 1
