"""Chooses the bin edges of numeric features. An edge is the largest value in its bin.

    for each feature:
        points = its distinct values in rising order, each with its total weight
        merge the points that differ only by rounding
        if there are at most max_bins points: every point is an edge
        else: cut a few small bins off each tail, and cut the rest at weighted quantiles

Features come end to end in one array, with offsets as in CSC. Zeros may be left out. Weights are
integers, so that their sums are exact.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memmove

from ..common.maths cimport random_bits, random_share
from ..common.platform cimport bytes_out, hot_void
from .near_duplicates cimport RoundingError, Points, add_margins, merge_near_duplicates, widen_zero

cdef enum:
    # A feature that is non-zero in less than one row of this many is rare. In a very wide table it
    # gets MIN_RARE_BINS, and more as its non-zeros allow.
    RARE_ONE_IN = 100
    MIN_RARE_BINS = 4
    # With fewer bins than this, none is spared for an edge at zero.
    MIN_BINS_FOR_ZERO = 16
    # Each tail gets one bin in this many. Of 255 that is 12, which reach down to about ten rows
    # of a sample of 100,000.
    BINS_PER_TAIL_BIN = 21
    MAX_TAIL_BINS = 255 // BINS_PER_TAIL_BIN
    # Distinct values beyond a cut in a tail. Fewer seldom fill a leaf, so the bin would be wasted.
    MIN_TAIL_POINTS = 10


cdef struct LightValues:
    # A heavy value fills a bin by itself, and the others are light. These are the total weight of
    # the light values, and the bins left for them.
    int64_t weight, n_bins
    int64_t heavy  # the least weight that fills a bin


def sample_rows(Py_ssize_t n_rows, double share, const uint32_t[::1] numbers=None):
    """About `share` of the rows, each chosen by its number alone."""
    cdef uint8_t[::1] flags = np.empty(n_rows + 1, np.uint8)
    cdef const uint32_t* given = &numbers[0] if numbers is not None and n_rows else NULL
    with nogil:
        flag_sample(given, n_rows, share, &flags[0])
    return np.flatnonzero(flags.base[:n_rows].view(bool))


cdef hot_void flag_sample(
    const uint32_t* numbers, Py_ssize_t n_rows, double share, bytes_out flags
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(n_rows):
        flags[row] = random_share(0, numbers[row] if numbers else <uint32_t>row) < share


def find_edges(const int64_t[::1] offsets, double[::1] values, int64_t[::1] weights, bint is_sorted,
               Py_ssize_t n_rows, int64_t total_weight, int max_bins, double rows_per_rare_bin,
               bint is_sample, const int32_t[:, ::1] known=None):
    """Edges from each feature's values, which are sorted in place. Rows left out are zeros.

    `weights` may be None for 1 each. Returns the edges, and four counts by feature: its bins, its
    non-zeros, the NaN among those, and 1 if every value has a bin of its own. Where equal values
    come already merged, `known` gives the second and third counts.

    If every value of a sample has a bin, the caller adds the values that the sample missed, and
    then calls `merge_edges`.
    """
    cdef Py_ssize_t feature, n_edges = 0, n_features = offsets.shape[0] - 1
    sizes = np.diff(offsets)
    cdef double[::1] edges = np.empty(np.minimum(sizes + 1, max_bins).sum() + sizes.max() + 1)
    cdef int64_t[::1] point_weights = np.empty(sizes.max() + 1, np.int64)
    cdef int32_t[:, ::1] counts = np.zeros((4, n_features), np.int32)
    cdef Points found, given = Points(NULL, NULL, 0)
    cdef RoundingError rounding
    cdef int bins
    with nogil:
        for feature in range(n_features):
            given.size = offsets[feature + 1] - offsets[feature]
            if given.size == 0:
                continue
            given.values = &values[offsets[feature]]
            if weights is not None:
                given.weights = &weights[offsets[feature]]
            if not is_sorted:
                sort(Points(given.values, given.weights, move_nan_last(given)))
            found = Points(&edges[n_edges], &point_weights[0], 0)
            merge_equal(given, total_weight, &found, &counts[1, feature], &counts[2, feature])
            if known is not None:
                counts[1, feature], counts[2, feature] = known[0, feature], known[1, feature]
            bins = max_bins
            if rows_per_rare_bin and <int64_t>counts[1, feature] * RARE_ONE_IN < n_rows:
                bins = <int>min(max_bins, MIN_RARE_BINS + counts[1, feature] / rows_per_rare_bin)
            counts[3, feature] = found.size <= bins and bins == max_bins
            if is_sample and counts[3, feature]:
                counts[0, feature] = found.size
            else:
                rounding = merge_near_duplicates(&found)
                if is_sample:
                    add_margins(found, rounding)
                counts[0, feature] = choose_edges(found, bins)
                widen_zero(found.values, counts[0, feature], rounding)
            n_edges += counts[0, feature]
    return edges.base[:n_edges].copy(), counts.base


cdef void merge_equal(
    Points given, int64_t zero_weight, Points* merged, int32_t* n_nonzero, int32_t* n_missing
) noexcept nogil:
    """The distinct values. What the non-zeros leave of the total weight belongs to zero."""
    cdef Py_ssize_t i, size = 0, nonzero = 0, missing = 0
    cdef int64_t weight
    for i in range(given.size):
        nonzero += given.values[i] != 0
        missing += given.values[i] != given.values[i]
        zero_weight -= (given.weights[i] if given.weights else 1) * (given.values[i] != 0)
    weight = 0
    for i in range(given.size - missing):
        if zero_weight and given.values[i] >= 0:
            merged.values[size], merged.weights[size] = 0, zero_weight
            size, zero_weight = size + 1, 0
        if given.values[i] != 0:
            weight += given.weights[i] if given.weights else 1
            merged.values[size], merged.weights[size] = given.values[i], weight
            if i + 1 == given.size or given.values[i + 1] != given.values[i]:
                size, weight = size + 1, 0
    if zero_weight:
        merged.values[size], merged.weights[size] = 0, zero_weight
        size += 1
    merged.size, n_nonzero[0], n_missing[0] = size, nonzero, missing


cdef Py_ssize_t choose_edges(Points points, int max_bins) noexcept nogil:
    """Move the values that end a bin to the front, and count them.

    A sign often matters, so negative values, zeros and positive values share no bin. If there are
    no zeros, the edge between the other two is -0.0.
    """
    cdef Py_ssize_t n_edges, n_negative = 0
    if points.size <= max_bins:
        return points.size
    if max_bins < MIN_BINS_FOR_ZERO or points.values[0] > 0 or points.values[points.size - 1] < 0:
        return keep_tails_and_quantiles(points, max_bins)
    while points.values[n_negative] < 0:
        n_negative += 1
    cdef bint has_zero = points.values[n_negative] == 0
    cdef double last_negative = points.values[max(n_negative - 1, 0)]
    n_edges = keep_tails_and_quantiles(points, max_bins - has_zero - (n_negative > 0))
    if has_zero:
        insert_edge(points.values, &n_edges, 0.0, 0.0)
    if n_negative:
        insert_edge(points.values, &n_edges, last_negative, last_negative if has_zero else -0.0)
    return n_edges


cdef void insert_edge(double* edges, Py_ssize_t* n_edges, double last, double edge) noexcept nogil:
    """End a bin after the value `last`, which is not above the last edge."""
    cdef Py_ssize_t place = 0
    while edges[place] < last:
        place += 1
    if edges[place] != last:
        memmove(edges + place + 1, edges + place, (n_edges[0] - place) * sizeof(double))
        n_edges[0] += 1
    edges[place] = edge


cdef Py_ssize_t keep_tails_and_quantiles(Points points, int max_bins) noexcept nogil:
    """As `choose_edges`, for more points than bins and with no regard to signs.

    A useful split often isolates the few most extreme rows, so bins get finer towards both ends.
    """
    cdef Py_ssize_t[MAX_TAIL_BINS + 1] low, high
    cdef LightValues light
    find_light(points, max_bins, &light)
    cdef Py_ssize_t i, n_edges, n_wanted = min(max_bins // BINS_PER_TAIL_BIN, MAX_TAIL_BINS)
    cdef Py_ssize_t n_low = cut_tail(points, 1, light, n_wanted, low)
    cdef Py_ssize_t n_high = cut_tail(points, -1, light, n_wanted, high)
    cdef Py_ssize_t first = low[n_low], size = points.size - first - high[n_high]
    for i in range(n_low):
        points.values[i] = points.values[low[i + 1] - 1]
    cdef Points middle = Points(points.values + first, points.weights + first, size)
    n_edges = n_low + keep_quantiles(middle, max_bins - n_low - n_high, points.values + n_low)
    for i in range(n_high):
        points.values[n_edges + i] = points.values[points.size - 1 - high[n_high - 1 - i]]
    return n_edges + n_high


cdef Py_ssize_t cut_tail(
    Points points, int direction, LightValues light, Py_ssize_t n_wanted, Py_ssize_t* ends
) noexcept nogil:
    """Count the bins of the lower tail (`direction` 1) or the upper (-1).

    The outermost `k` bins hold `ends[k]` points. A tail has the weight of two ordinary bins, and
    each cut leaves two thirds of what the cut before it left.
    """
    cdef const int64_t* weights = points.weights + (0 if direction > 0 else points.size - 1)
    cdef Py_ssize_t _, n_bins = 0, n_points = 0, most_points = (points.size - 1) // 2
    cdef int64_t filled = 0
    cdef double share = 2.0 / max(light.n_bins, 1)
    for _ in range(n_wanted):
        share /= 1.5
    ends[0] = 0
    for _ in range(n_wanted if light.weight else 0):
        share *= 1.5
        # A quotient of weights is the same in any unit, so weights act as repeated rows do.
        while n_points < most_points and (
            <double>(filled + weights[direction * n_points]) / light.weight <= share
        ):
            filled += weights[direction * n_points]
            n_points += 1
        if n_points > ends[n_bins] and n_points >= MIN_TAIL_POINTS:
            n_bins += 1
            ends[n_bins] = n_points
    return n_bins


cdef hot_void find_light(Points points, Py_ssize_t max_bins, LightValues* light) noexcept nogil:
    cdef int64_t heavy, weight = 0, n_bins = max_bins
    cdef Py_ssize_t i
    for i in range(points.size):
        weight += points.weights[i]
    heavy = (weight + max_bins - 1) // max_bins
    for i in range(points.size):
        weight -= points.weights[i] if points.weights[i] >= heavy else 0
        n_bins -= points.weights[i] >= heavy
    light[0] = LightValues(weight, n_bins, heavy)


cdef Py_ssize_t keep_quantiles(Points points, Py_ssize_t max_bins, double* edges) noexcept nogil:
    """Write the values that end a bin to `edges`, which may overlap the points from below.

    A heavy value gets a bin. The others share the remaining bins evenly, so that a column of mostly
    one value keeps its detail elsewhere.
    """
    cdef const int64_t* weights = points.weights
    cdef LightValues light
    find_light(points, max_bins, &light)
    cdef int64_t filled = 0
    cdef Py_ssize_t i, n_edges = 0
    for i in range(points.size - 1):
        if weights[i] < light.heavy:
            filled += weights[i]
            if light.n_bins == 1 or (
                filled * light.n_bins < light.weight and weights[i + 1] < light.heavy
            ):
                continue
            light.n_bins -= 1
        light.weight -= filled
        filled = 0
        edges[n_edges] = points.values[i]
        n_edges += 1
    edges[n_edges] = points.values[points.size - 1]
    return n_edges + 1


cdef Py_ssize_t move_nan_last(Points points) noexcept nogil:
    cdef Py_ssize_t i, n_present = 0
    for i in range(points.size):
        if points.values[i] == points.values[i]:
            swap(points, i, n_present)
            n_present += 1
    return n_present


cdef void sort(Points points) noexcept nogil:
    """Three-way quicksort: a call into NumPy for each of a million short columns costs too much."""
    cdef Py_ssize_t below, i, above
    cdef Points larger
    cdef double pivot
    while points.size > 1:
        pivot = points.values[random_bits(0, points.size) % points.size]
        below, i, above = 0, 0, points.size
        while i < above:
            if points.values[i] < pivot:
                swap(points, i, below)
                below, i = below + 1, i + 1
            elif points.values[i] > pivot:
                above -= 1
                swap(points, i, above)
            else:
                i += 1
        larger = Points(points.values + above, points.weights, points.size - above)
        if points.weights:
            larger.weights += above
        sort(larger)
        points.size = below


cdef inline void swap(Points points, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    points.values[i], points.values[j] = points.values[j], points.values[i]
    if points.weights:
        points.weights[i], points.weights[j] = points.weights[j], points.weights[i]
