"""The best threshold of a numeric feature with more bins than a byte can number.

    for each chunk of the bins that hold a row of this leaf:
        cut the chunk into LANES (8) segments, and copy each into a lane of a panel
        add the sum of all earlier bins to each segment's first bin
        scan the panel (split_scan.pyx), as if its lanes were eight features

Such a feature has a panel to itself, in which its bins are consecutive. The copy is interleaved, as
the scan expects: `slot = bin * LANES + lane`, with the missing values in bin 0 of every lane.

Most bins of a small leaf are empty, and a threshold after an empty bin gains nothing new. So they
are left out, and cost only the test for zero.
"""

from libc.stdint cimport int32_t, uint64_t

from ..common.gain cimport with_tie_break
from ..common.packed_sums cimport MAX_PLANES
from ..common.platform cimport count_ones, hot_void, words_out
from ..common.set_bits cimport list_ones
from ..data.dataset cimport LANES
from ..split_scan cimport describe_split, scan_panel

cdef enum:
    # Bins in a segment, at most. Two planes of the copy then take half of a first-level cache.
    MAX_SEGMENT = 128
    MAX_CHUNK = LANES * MAX_SEGMENT
    PANEL_SLOTS = LANES + MAX_CHUNK
    # Bins that are tested for rows at a time: one for each bit of a word.
    WORD_BITS = 64


cdef struct Chunk:
    int32_t[MAX_CHUNK] bins  # those that hold a row
    Py_ssize_t n_bins
    Py_ssize_t segment  # bins in a lane
    Py_ssize_t stop  # the feature's first bin after this chunk


cdef void find_wide_split(
    const Cells* cells, Py_ssize_t n_bins, Py_ssize_t only_bin, const Criterion* criterion,
    double monotone_sign, Candidate* best,
) noexcept nogil:
    """Of equal gains the lowest threshold wins. `best.gain` is 0 if no split gains.

    Unless `only_bin` is 0, only the threshold after that bin is tried.
    """
    cdef uint64_t[MAX_PLANES * PANEL_SLOTS] words
    cdef uint64_t[MAX_PLANES] earlier = [0, 0, 0]
    cdef double[LANES] signs, gains
    cdef Cells panel = cells[0]
    cdef Py_ssize_t plane, lane, winner
    cdef Chunk chunk
    for lane in range(LANES):
        signs[lane] = monotone_sign
    panel.words, panel.plane_size = &words[0], PANEL_SLOTS
    best.gain, chunk.stop = 0, 1
    while chunk.stop < n_bins:
        if only_bin:
            chunk.bins[0], chunk.n_bins, chunk.segment, chunk.stop = only_bin, 1, 1, n_bins
            for plane in range(cells.format.n_planes):
                add_up(cells.words + plane * cells.plane_size + 1, only_bin - 1, &earlier[plane])
        else:
            next_chunk(cells.words + cells.format.count.plane * cells.plane_size, n_bins, &chunk)
        if chunk.n_bins == 0:
            return
        for plane in range(cells.format.n_planes):
            interleave(
                cells.words + plane * cells.plane_size, &chunk, &earlier[plane],
                words + plane * PANEL_SLOTS,
            )
        scan_panel(&panel, 1 + chunk.segment, criterion, signs, gains)
        winner = -1
        for lane in range(LANES):
            if with_tie_break(gains[lane], 0) > best.gain:
                best.gain, winner = with_tie_break(gains[lane], 0), lane
        if winner >= 0:
            # A split of present against missing values comes back as one bin past the segment.
            describe_split(panel, winner, chunk.segment + 2, criterion, gains[winner], best)
            if best.last_left_bin > chunk.segment:
                best.last_left_bin = n_bins - 1
            else:
                best.last_left_bin = chunk.bins[winner * chunk.segment + best.last_left_bin - 1]


cdef hot_void next_chunk(const uint64_t* counts, Py_ssize_t n_bins, Chunk* chunk) noexcept nogil:
    """List the next bins that hold a row. Their word with the count is not zero."""
    cdef Py_ssize_t n_listed = 0, first = chunk.stop
    cdef uint64_t is_filled
    while first < n_bins and n_listed + WORD_BITS <= MAX_CHUNK:
        # A constant length lets the compiler unroll the test in full.
        if first + WORD_BITS <= n_bins:
            is_filled = nonzero_bits(counts + first, WORD_BITS)
        else:
            is_filled = nonzero_bits(counts + first, n_bins - first)
        list_ones(is_filled, first, LANES, chunk.bins + n_listed)
        n_listed += count_ones(is_filled)
        first += WORD_BITS
    chunk.n_bins, chunk.segment, chunk.stop = n_listed, (n_listed + LANES - 1) // LANES, first


cdef inline uint64_t nonzero_bits(const uint64_t* words, uint64_t n_words) noexcept nogil:
    cdef uint64_t i, bits = 0
    for i in range(n_words):
        bits |= <uint64_t>(words[i] != 0) << i
    return bits


cdef hot_void add_up(const uint64_t* words, Py_ssize_t n_words, words_out total) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_words):
        total[0] += words[i]


cdef hot_void interleave(
    const uint64_t* words, const Chunk* chunk, uint64_t* earlier, words_out panel
) noexcept nogil:
    """Copy one plane of the chunk. `earlier` is the sum of the chunks so far, and is advanced."""
    cdef Py_ssize_t lane, i, n_own, segment = chunk.segment
    cdef const int32_t* bins
    cdef uint64_t word, before, total = earlier[0]
    for lane in range(LANES):
        panel[lane], before = words[0], total
        bins = chunk.bins + lane * segment
        n_own = max(0, min(segment, chunk.n_bins - lane * segment))
        for i in range(n_own):
            word = words[bins[i]]
            panel[(1 + i) * LANES + lane] = word
            total += word
        for i in range(n_own, segment):
            panel[(1 + i) * LANES + lane] = 0
        panel[LANES + lane] += before
    earlier[0] = total
