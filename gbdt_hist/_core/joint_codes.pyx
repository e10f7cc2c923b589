"""Takes the histogram of joint codes apart into those of their features.

Features of few values share a byte, as the digits of a number in which each has its own base:

    code = bin_a + n_bins_a * (bin_b + n_bins_b * bin_c)

    for code, member in product(codes, members):
        cells[slot_of(member, code // member.factor % member.n_bins)] += joint[code]

The joint sums lie in panels of BYTE_BINS bins, with a joint column in each lane.
"""

from .data.dataset cimport BYTE_BINS, LANES, Member


cdef void add_marginals(const Block* block, const uint64_t* joint, uint64_t* cells) noexcept nogil:
    """Each column's last member is the highest digit. Summing it out leaves the others' sums."""
    cdef uint64_t[BYTE_BINS] sums
    cdef const uint64_t* column
    cdef const Member* member
    cdef Py_ssize_t index, code, bin
    cdef uint64_t total
    for index in range(block.n_panels * LANES - 1, -1, -1):
        member = &block.members[index]
        if index == block.n_panels * LANES - 1 or member[1].column != member.column:
            column = joint + member.column // LANES * LANES * BYTE_BINS + member.column % LANES
            for code in range(member.factor * member.n_bins):
                sums[code] = column[code * LANES]
        for bin in range(member.n_bins):
            total = 0
            for code in range(member.factor):
                total += sums[bin * member.factor + code]
            cells[member.first_slot + bin * LANES] += total
            for code in range(member.factor if bin else 0):
                sums[code] += sums[bin * member.factor + code]
