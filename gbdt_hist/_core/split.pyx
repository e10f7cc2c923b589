"""The best threshold of each numeric feature, and the side that its missing values take."""

from .cells cimport Sums, plus, sums_at
from .dataset cimport BYTE_BINS, LANES
from .gain cimport split_gain, with_tie_break
from .platform cimport as_bits, doubles_out, hot_void

cdef enum:
    # A candidate's rank is this less its bin, and less BYTE_BINS if missing values go left.
    TOP_RANK = 2 * BYTE_BINS - 1


cdef void scan_panel(
    const Cells* cells, Py_ssize_t n_bins, const Criterion* criterion, const double* trends,
    double* best,
) noexcept nogil:
    """Per lane, the best gain with its tie-break, for `describe_split` to read."""
    cdef bint has_missing = False
    cdef Py_ssize_t lane
    for lane in range(LANES):
        best[lane] = 0
        has_missing |= sums_at(&cells.format, cells.words + lane, cells.plane_size).count > 0
    scan(cells[0], n_bins, criterion[0], trends, False, best)
    if has_missing:
        scan(cells[0], n_bins, criterion[0], trends, True, best)


cdef hot_void scan(
    Cells cells, Py_ssize_t n_bins, Criterion criterion, const double* trends, bint missing_left,
    doubles_out best,
) noexcept nogil:
    if criterion.plain:
        scan_bins(&cells, n_bins, &criterion, trends, missing_left, best, True)
    else:
        scan_bins(&cells, n_bins, &criterion, trends, missing_left, best, False)


cdef inline void scan_bins(
    const Cells* cells, Py_ssize_t n_bins, const Criterion* criterion, const double* trends,
    bint missing_left, doubles_out best, bint plain,
) noexcept nogil:
    cdef double[LANES] gradient, hessian, count
    cdef Py_ssize_t bin, lane
    cdef uint64_t rank
    cdef Sums left
    for lane in range(LANES):
        left = Sums(0, 0, 0)
        if missing_left:
            left = sums_at(&cells.format, cells.words + lane, cells.plane_size)
        gradient[lane], hessian[lane], count[lane] = left.gradient, left.hessian, left.count
    for bin in range(1, n_bins):
        rank = TOP_RANK - bin - BYTE_BINS * missing_left
        for lane in range(LANES):
            left = plus(
                Sums(gradient[lane], hessian[lane], count[lane]),
                sums_at(&cells.format, cells.words + bin * LANES + lane, cells.plane_size),
            )
            gradient[lane], hessian[lane], count[lane] = left.gradient, left.hessian, left.count
            best[lane] = max(
                best[lane], with_tie_break(split_gain(criterion, left, trends[lane], plain), rank)
            )


cdef void describe_split(
    const Cells* cells, Py_ssize_t n_bins, const Criterion* criterion, double best,
    Candidate* candidate,
) noexcept nogil:
    """Fill in the split that `scan_panel` found for the feature whose cells these are."""
    cdef Py_ssize_t bin, choice = TOP_RANK - (as_bits(best) & TOP_RANK)
    cdef Sums missing = sums_at(&cells.format, cells.words, cells.plane_size)
    candidate.missing_left = choice >= BYTE_BINS
    candidate.last_left_bin = choice % BYTE_BINS
    candidate.n_left_bins = 0
    cdef Sums left = missing if candidate.missing_left else Sums(0, 0, 0)
    for bin in range(1, candidate.last_left_bin + 1):
        left = plus(left, sums_at(&cells.format, cells.words + bin * LANES, cells.plane_size))
    candidate.left = left
    if missing.count == 0:
        candidate.missing_left = 2 * left.count > criterion.total.count
    elif not candidate.missing_left and left.count + missing.count == criterion.total.count:
        # Present against missing: every number goes left, however large.
        candidate.last_left_bin = n_bins - 1
