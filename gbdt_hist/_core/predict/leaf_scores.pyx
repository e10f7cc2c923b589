"""Adds vector leaves and linear leaves to the scores, once either kernel has found them.

    for row in block:
        for tree in trees:
            leaf = reached[tree, row]
            for output in outputs_of(tree):
                scores[row, output] += values[leaf, output] + sum_of_terms(leaf, output, row)

`reached` is trees by rows, and holds `~leaf` with leaves numbered through the whole forest.
forest_view.pxd describes the values and the terms.
"""

from libc.stdint cimport int64_t, uint64_t

from .forest_view cimport LANES, MAX_POINTED_ROWS, score_at
from ..common.platform cimport doubles_out, hot_void, lowest_one
from ..common.tree cimport is_usable

cdef enum:
    # A power of two. Few leaves have more terms, and those share a list with shorter ones.
    N_LISTS = 16


cdef void add_leaves(
    PredictionJob job, const int32_t* reached, Py_ssize_t first, Py_ssize_t last,
    const RowPointers* block,
) noexcept nogil:
    """For the trees from `first` up to `last`. Only terms read the block's feature values."""
    cdef Py_ssize_t tree, output, n_rows = block.n_rows, per_round = job.trees.trees_per_round
    for tree in range(min(per_round, last - first)):
        output = (first + tree) % per_round * job.trees.leaf_width
        (add_linear if job.trees.has_terms else add_vectors)(
            job, reached + tree * n_rows, reached + (last - first) * n_rows, per_round * n_rows,
            output, block,
        )


cdef hot_void add_vectors(
    PredictionJob job, const int32_t* reached, const int32_t* end, Py_ssize_t gap,
    Py_ssize_t output, const RowPointers* block,
) noexcept nogil:
    """For trees that add to the outputs from `output`, and are `gap` apart in `reached`."""
    cdef Py_ssize_t row, lane, i, n_lanes, width = job.trees.leaf_width, first = 0
    cdef const double* values
    # A row's spare lanes add up the next leaf's values, and are dropped.
    cdef double[MAX_POINTED_ROWS][LANES] scores
    while first < width:
        n_lanes, values = min(LANES, width - first), &job.trees.values[first]
        for row in range(block.n_rows):
            for lane in range(LANES):
                scores[row][lane] = 0
            for lane in range(n_lanes):
                scores[row][lane] = score_at(job, block.start + row, output + first + lane)[0]
        # With the trees in the inner loop, gcc would keep the lanes in eight scalar registers.
        i = 0
        while i < end - reached:
            for row in range(block.n_rows):
                # Never true. Without an exit, gcc would vectorise over rows, which is slower.
                if reached[i + row] >= 0:
                    break
                add_lanes(scores[row], values + ~reached[i + row] * width)
            i += gap
        for row in range(block.n_rows):
            for lane in range(n_lanes):
                score_at(job, block.start + row, output + first + lane)[0] = scores[row][lane]
        first += LANES


cdef inline void add_lanes(doubles_out sums, const double* values) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(LANES):
        sums[lane] += values[lane]


cdef void add_linear(
    PredictionJob job, const int32_t* reached, const int32_t* end, Py_ssize_t gap,
    Py_ssize_t output, const RowPointers* block,
) noexcept nogil:
    """As `add_vectors`, with each value's terms."""
    cdef Py_ssize_t row, lane, i = 0, width = job.trees.leaf_width
    cdef int64_t[MAX_POINTED_ROWS] indices
    while i < end - reached:
        for lane in range(width):
            for row in range(block.n_rows):
                indices[row] = ~reached[i + row] * width + lane
            add_linear_values(job, indices, output + lane, block)
        i += gap


cdef inline void add_linear_values(
    PredictionJob job, const int64_t* indices, Py_ssize_t output, const RowPointers* block
) noexcept nogil:
    """Rows with equally many terms go together, so that the loop over terms is predictable."""
    cdef const int64_t* starts = &job.trees.term_starts[0]
    cdef const FlatTerm* terms = &job.trees.terms[0]
    cdef const double* values = &job.trees.values[0]
    # Linked lists of rows, by their number of terms. A bit of `used` marks a list that has rows.
    cdef int32_t[N_LISTS] first_row
    cdef int32_t[MAX_POINTED_ROWS] next_row
    cdef uint64_t used = 0
    cdef Py_ssize_t row, n, k
    cdef double total
    for n in range(N_LISTS):
        first_row[n] = -1
    for row in range(block.n_rows):
        n = (starts[indices[row] + 1] - starts[indices[row]]) & (N_LISTS - 1)
        next_row[row], first_row[n] = first_row[n], row
        used |= 1 << n
    while used:
        row = first_row[lowest_one(used)]
        used &= used - 1
        while row >= 0:
            total = 0
            for k in range(starts[indices[row]], starts[indices[row] + 1]):
                total += term_value(&terms[k], block, row)
            total = values[indices[row]] + (total if is_usable(total) else 0)
            score_at(job, block.start + row, output)[0] += total
            row = next_row[row]
