"""Adds vector leaves and linear leaves to the scores, once either kernel has found them.

    for row in block:
        for tree in trees:
            leaf = reached[tree, row]
            for output in outputs_of(tree):
                scores[row, output] += values[leaf, output] + sum_of_terms(leaf, output, row)

`reached` is trees by rows, and holds `~leaf` with leaves numbered through the whole forest.
forest_view.pxd describes the values and the terms.
"""

from .forest_view cimport LANES, MAX_POINTED_ROWS, score_at
from ..common.platform cimport doubles_out, hot_void
from ..common.tree cimport is_usable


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
    cdef Py_ssize_t row, lane, index, k, i = 0, width = job.trees.leaf_width
    cdef double total
    while i < end - reached:
        for row in range(block.n_rows):
            for lane in range(width):
                index, total = ~reached[i + row] * width + lane, 0
                for k in range(job.trees.term_starts[index], job.trees.term_starts[index + 1]):
                    total += term_value(&job.trees.terms[k], block, row)
                total = job.trees.values[index] + (total if is_usable(total) else 0)
                score_at(job, block.start + row, output + lane)[0] += total
        i += gap
