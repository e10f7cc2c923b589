"""A partition that keeps one byte per row: the tag of the row's leaf, and a bit if unsampled.

    for row in all_rows:
        if tags[row] == tag and goes_right[codes[row]]:
            tags[row] = new_tag
    span = [row for row in all_rows if tags[row] == smaller_child]

Every split visits all rows, but in order and up to 64 to an instruction. In a small tree that is
faster than visiting one leaf's rows one by one, and unsampled rows cost nothing extra.
"""

import numpy as np

from ..data.dataset import aligned_zeros

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..data.dataset cimport code_t
from .partition cimport LeafSplit, Listed, Partition, Run, Span
from ..common.platform cimport bytes_out, count_ones, equal_bytes, hot_void, ints_out
from ..common.set_bits cimport list_ones
from .split_predicate cimport MAX_RANGES, SplitPredicate
from ..common.threads cimport THREAD_WORDS

cdef enum:
    # The two parts of a row's byte.
    TAG_MASK = 127
    UNSAMPLED = 128
    # Up to this many expected matches in 64 rows, they are listed bit by bit, this many at a time.
    # Above it a table lists 8 rows at a time, at a cost that does not depend on the matches.
    FEW_MATCHES = 2
    # Rows whose codes are tested at a time. Their results stay in vector registers.
    ROWS_AT_ONCE = 128

#: Each split costs a pass over all rows, so trees with more leaves are faster with `RowLists`.
#: Speculative splits may take almost as many tags again.
MAX_TAGGED_LEAVES = 64

# For each byte, the positions of its set bits, followed by those of the others.
cdef int32_t[256][8] SET_BITS
SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable")


cdef class RowTags(Partition):
    cdef uint8_t[::1] tags
    cdef int32_t[:, ::1] gathered  # by stripe: the spans of the listed leaves, end to end
    cdef int64_t[:, ::1] n_gathered  # by stripe
    cdef int64_t[:, :, ::1] spans  # by stripe and tag: the start and the end in `gathered`

    def __init__(self, Py_ssize_t n_rows, team):
        Partition.__init__(self, n_rows, team)
        # Tags are compared 64 at a time, so they are padded. The padding is never gathered.
        self.tags = aligned_zeros((self.n_rows + 63) // 64 * 64, np.uint8)
        self.tags.base[self.n_rows:] = UNSAMPLED
        self.gathered = np.zeros((self.n_stripes, self.stripe_capacity), np.int32)
        self.leaf_of_row = self.tags.base[:n_rows]
        self.n_gathered = np.zeros((self.n_stripes, THREAD_WORDS), np.int64)
        self.spans = np.zeros((self.n_stripes, TAG_MASK + 1, 2), np.int64)

    cdef Span span(self, Py_ssize_t stripe, Py_ssize_t tag) noexcept nogil:
        cdef const int64_t* ends = &self.spans[stripe, tag, 0]
        return Span(&self.gathered[stripe, ends[0]], ends[1] - ends[0])

    cdef void reset_stripe(self, Py_ssize_t stripe) noexcept nogil:
        cdef Py_ssize_t index
        cdef Run run
        for index in range(self.stripes.n_runs_each):
            run = self.run_of(stripe, index)
            if run.n_rows:
                reset_tags(
                    self.factors + run.start if self.factors else NULL, run.n_rows,
                    &self.tags[run.start],
                )
        self.n_gathered[stripe, 0] = 0
        self.visit(stripe, NULL, Listed(0, 1))

    cdef void split_stripe(self, Py_ssize_t stripe, const LeafSplit* split) noexcept nogil:
        if split == self.splits:  # the first of a batch
            self.n_gathered[stripe, 0] = 0
        self.visit(stripe, split, split.listed[0])
        if split.listed[1].tag >= 0:
            self.visit(stripe, NULL, split.listed[1])

    cdef void visit(self, Py_ssize_t stripe, const LeafSplit* split, Listed listed) noexcept nogil:
        """Apply `split`, if any, and list a leaf's rows while their tags are in the cache."""
        cdef int64_t* n_gathered = &self.n_gathered[stripe, 0]
        cdef Py_ssize_t index, first = n_gathered[0]
        cdef Run run
        for index in range(self.stripes.n_runs_each):
            run = self.run_of(stripe, index)
            if run.n_rows and split:
                split_run(split, run, &self.tags[run.start])
            if run.n_rows and listed.tag >= 0:
                gather_rows(
                    &self.tags[run.start], run.start, run.n_rows, listed,
                    &self.gathered[stripe, 0], n_gathered,
                )
        if listed.tag >= 0:
            self.spans[stripe, listed.tag, 0] = first
            self.spans[stripe, listed.tag, 1] = n_gathered[0]

    cdef void write_stripe(self, Py_ssize_t stripe) noexcept nogil:
        cdef uint8_t[256] leaves  # by a row's byte
        cdef bint is_renumbered = False
        cdef Py_ssize_t index
        cdef Run run
        for index in range(self.n_tags):
            leaves[index] = leaves[index | UNSAMPLED] = self.leaf_of_tag[index]
            is_renumbered |= self.leaf_of_tag[index] != index
        for index in range(self.stripes.n_runs_each):
            run = self.run_of(stripe, index)
            if run.n_rows and is_renumbered:
                renumber(leaves, run.n_rows, &self.tags[run.start])
            elif run.n_rows and self.factors:
                clear_unsampled_bits(&self.tags[run.start], run.n_rows)


cdef void split_run(const LeafSplit* split, Run run, uint8_t* tags) noexcept nogil:
    cdef SplitPredicate predicate = split.predicate
    cdef const void* codes = predicate.codes
    cdef uint8_t tag = split.tag, new_tag = split.new_tag
    if predicate.code_size == 1:
        retag_rows(predicate, <const uint8_t*>codes + run.start, run.n_rows, tag, new_tag, tags)
    elif predicate.code_size == 2:
        retag_rows(predicate, <const uint16_t*>codes + run.start, run.n_rows, tag, new_tag, tags)
    else:
        retag_rows(predicate, <const uint32_t*>codes + run.start, run.n_rows, tag, new_tag, tags)


cdef hot_void renumber(const uint8_t* leaves, Py_ssize_t n_rows, uint8_t* tags) noexcept nogil:
    cdef uint8_t[256] found
    cdef Py_ssize_t start = 0
    while start < n_rows:
        look_up(leaves, tags + start, min(256, n_rows - start), found)
        memcpy(tags + start, found, min(256, n_rows - start))
        start += 256


cdef hot_void reset_tags(const float* factors, Py_ssize_t n_rows, bytes_out tags) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        tags[i] = UNSAMPLED if factors and factors[i] == 0 else 0


cdef hot_void retag_rows(
    SplitPredicate predicate, const code_t* codes, Py_ssize_t n_rows, uint8_t tag,
    uint8_t new_tag, bytes_out tags,
) noexcept nogil:
    """Give `new_tag` to the rows with `tag` that go right. An XOR keeps their UNSAMPLED bit."""
    cdef code_t low = predicate.lows[0], width = predicate.widths[0]
    cdef uint8_t change = tag ^ new_tag
    cdef uint8_t inside = change if predicate.ranges_go_right else 0, outside = change ^ inside
    cdef uint8_t[ROWS_AT_ONCE] right
    cdef Py_ssize_t i, size, start = 0
    if predicate.n_ranges == 1:
        for i in range(n_rows):
            tags[i] = retag(tags[i], tag, inside if <code_t>(codes[i] - low) <= width else outside)
        return
    while start < n_rows:
        size = min(ROWS_AT_ONCE, n_rows - start)
        if predicate.n_ranges <= MAX_RANGES and size == ROWS_AT_ONCE:
            compare_with_ranges(&predicate, codes + start, right)
        else:
            look_up(predicate.goes_right, codes + start, size, right)
        for i in range(size):
            tags[start + i] = retag(tags[start + i], tag, change if right[i] else 0)
        start += size


cdef inline void compare_with_ranges(
    const SplitPredicate* predicate, const code_t* codes, bytes_out right
) noexcept nogil:
    """As `look_up` for ROWS_AT_ONCE rows. Comparisons vectorise, and look-ups do not."""
    cdef code_t[ROWS_AT_ONCE] is_inside
    cdef code_t low, width
    cdef Py_ssize_t i, index
    for i in range(ROWS_AT_ONCE):
        is_inside[i] = False
    for index in range(predicate.n_ranges):
        low, width = predicate.lows[index], predicate.widths[index]
        for i in range(ROWS_AT_ONCE):
            is_inside[i] |= <code_t>(codes[i] - low) <= width
    for i in range(ROWS_AT_ONCE):
        right[i] = is_inside[i] == <code_t>predicate.ranges_go_right


cdef inline void look_up(
    const uint8_t* table, const code_t* codes, Py_ssize_t n_rows, bytes_out found
) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(n_rows // 8):
        for j in range(8 * i, 8 * i + 8):
            found[j] = table[codes[j]]
    for j in range(n_rows // 8 * 8, n_rows):
        found[j] = table[codes[j]]


cdef inline uint8_t retag(uint8_t stored, uint8_t tag, uint8_t change) noexcept nogil:
    return stored ^ (change if <uint8_t>(stored & TAG_MASK) == tag else <uint8_t>0)


cdef hot_void gather_rows(
    const uint8_t* tags, int32_t first_row, Py_ssize_t n_rows, Listed listed, ints_out rows,
    int64_t* n_gathered,
) noexcept nogil:
    """Append the rows of the listed leaf. Up to 8 entries past them are overwritten."""
    if 64 * listed.share < FEW_MATCHES:
        gather_words(tags, first_row, (n_rows + 63) // 64, listed.tag, True, rows, n_gathered)
    else:
        gather_words(tags, first_row, (n_rows + 63) // 64, listed.tag, False, rows, n_gathered)


cdef inline void gather_words(
    const uint8_t* tags, int32_t first_row, Py_ssize_t n_words, uint8_t tag, bint few,
    int32_t* rows, int64_t* n_gathered,
) noexcept nogil:
    """`few` is a constant at each call, so the compiler makes a loop for each case."""
    cdef Py_ssize_t word, count = n_gathered[0]
    cdef uint64_t matches
    for word in range(n_words):
        matches = equal_bytes(tags + 64 * word, tag)
        if few:
            list_ones(matches, first_row, FEW_MATCHES, rows + count)
        else:
            list_many_ones(matches, first_row, rows + count)
        count += count_ones(matches)
        first_row += 64
    n_gathered[0] = count


cdef inline void list_many_ones(uint64_t bits, int32_t first, ints_out out) noexcept nogil:
    """Write `first` plus the position of each set bit, a byte at a time."""
    cdef Py_ssize_t _, i
    cdef int32_t[8] rows
    for _ in range(8):
        for i in range(8):
            rows[i] = first + SET_BITS[bits & 255][i]
        memcpy(out, rows, sizeof(rows))
        out += count_ones(bits & 255)
        bits, first = bits >> 8, first + 8


cdef hot_void clear_unsampled_bits(bytes_out tags, Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        tags[i] &= TAG_MASK
