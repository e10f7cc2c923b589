"""Leaf values from the unquantized gradients, and their effect on the scores.

    for row in rows:
        G[leaf_of_row[row]] += gradient[row]
        H[leaf_of_row[row]] += hessian[row]
    value[leaf] = -G[leaf] / (H[leaf] + l2)

The sums are in 62-bit fixed point, so they do not depend on the order of the rows.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from ..common.address cimport address_of
from ..common.gain cimport LeafRules, leaf_value
from ..objective.gradients cimport Gradients, GradientBlock
from ..common.leaf_index cimport LeafIndex, leaf_index_of, leaf_at
from ..common.tree_view cimport TreeView, view_of
from ..common.platform cimport doubles_out, hot_void
from ..common.threads cimport Job, Team
from ..common.tree cimport Leaf, Split

from ..common.exact_sums import exact_sum

# The largest fixed-point sum: half the range of an int64, which leaves room for rounding.
cdef double RANGE = 2.0**62

cdef enum:
    # Copies of each leaf's sums. Consecutive rows add to different copies, so that an add need not
    # wait for the previous row's store to the same leaf.
    COPIES = 4
    # Rows converted to fixed point at a time, in 4 kB of stack that stay in the L1 cache.
    ROWS_AT_ONCE = 256
    # Low precision is trusted only if each split gains this many times what an error of one
    # quantized unit on each row would.
    GAIN_OVER_NOISE = 256


cdef struct Totals:
    int64_t gradient, hessian, count, cover


cdef class LeafFitter(Job):
    """Sets a grown tree's leaf values by Newton's method, and every node's count and weight."""

    cdef Gradients gradients
    cdef object leaf_of_row
    cdef LeafIndex leaf_index
    cdef const double[:, ::1] bounds
    cdef public double l2
    cdef public bint has_intercept
    cdef double l1, gradient_factor, hessian_factor, cover_scale
    cdef int64_t[:, :, :, ::1] totals  # by thread, leaf and copy
    cdef Team team

    def __init__(self, Gradients gradients, leaf_of_row, bounds, double l1, double l2, Team team):
        self.gradients = gradients
        self.leaf_of_row, self.leaf_index = leaf_of_row, leaf_index_of(leaf_of_row)
        self.bounds = bounds
        self.l1, self.l2 = l1, l2
        self.team = team
        self.totals = np.zeros((team.size, len(bounds) + 1, COPIES, 4), np.int64)
        self.cover_scale = RANGE
        if gradients.weighted:
            self.cover_scale /= exact_sum(gradients.weights, team.cluster)

    def fit(self, tree, double gradient_bound, double hessian_bound):
        """The bounds are on the sums of the absolute gradients and of the hessians."""
        cdef TreeView nodes = view_of(tree)
        cdef Py_ssize_t index
        self.gradient_factor = RANGE / gradient_bound
        self.hessian_factor = RANGE / hessian_bound
        with nogil:
            self.team.run_rows(self, self.gradients.n_rows)
        if self.gradients.n_workers > 1:
            totals = self.totals.base[:, :nodes.n_leaves]
            pooled = self.team.cluster.sum(totals.sum(axis=(0, 2)))
            totals[...] = 0
            totals[0, :, 0] = pooled
        cdef int64_t gradient_sum = 0
        for index in range(nodes.n_leaves):
            nodes.leaves[index] = self.take_leaf(index, &gradient_sum)
        if self.has_intercept:
            add_intercept(nodes, gradient_sum / self.gradient_factor)
        for index in range(nodes.n_leaves - 2, -1, -1):
            add_up_children(&nodes.splits[index], nodes)

    def add_to_scores(self, tree, scores):
        cdef AddValues job = AddValues()
        job.leaves, job.leaf_index, job.scores = (
            view_of(tree).leaves, self.leaf_index, <double*>address_of(scores)
        )
        with nogil:
            self.team.run_rows(job, self.gradients.n_rows)

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Totals* by_leaf = <Totals*>&self.totals[thread, 0, 0, 0]
        sum_by_leaf(
            self.gradients.read(start, stop, thread), self.leaf_index, start,
            self.gradient_factor, self.hessian_factor, by_leaf,
        )
        if self.gradients.weighted:
            sum_covers(
                &self.gradients.weights[0], self.leaf_index, start, stop, self.cover_scale, by_leaf
            )

    cdef Leaf take_leaf(self, Py_ssize_t leaf, int64_t* gradient_sum) noexcept nogil:
        cdef LeafRules rules = LeafRules(
            self.l1, self.l2, 0, 0, self.bounds[leaf, 0], self.bounds[leaf, 1]
        )
        cdef int64_t gradient = 0, hessian = 0, count = 0, cover = 0
        cdef Py_ssize_t thread, copy
        cdef Totals* totals
        for thread in range(self.totals.shape[0]):
            for copy in range(COPIES):
                totals = <Totals*>&self.totals[thread, leaf, copy, 0]
                gradient += totals.gradient
                hessian += totals.hessian
                count += totals.count
                cover += totals.cover
                totals[0] = Totals(0, 0, 0, 0)
        gradient_sum[0] += gradient
        cdef double weight = (
            count if self.gradients.constant_hessian else hessian / self.hessian_factor
        )
        cdef double value = newton_value(rules, gradient / self.gradient_factor, weight)
        return Leaf(value, weight, count, cover / self.cover_scale)


def set_newton_values(tree, const double[:, :] sums, double l1, double l2, bint has_intercept):
    """Set the leaves' values and weights from their sums of gradients and of hessians."""
    cdef TreeView nodes = view_of(tree)
    cdef LeafRules rules = LeafRules(l1, l2, 0, 0, -INFINITY, INFINITY)
    cdef double gradient = 0
    cdef Py_ssize_t leaf
    for leaf in range(nodes.n_leaves):
        nodes.leaves[leaf].value = newton_value(rules, sums[leaf, 0], sums[leaf, 1])
        nodes.leaves[leaf].weight = sums[leaf, 1]
        gradient += sums[leaf, 0]
    if has_intercept:
        add_intercept(nodes, gradient)


cdef inline double newton_value(LeafRules rules, double gradient, double hessian) noexcept nogil:
    if hessian + rules.l2 == 0:
        gradient, rules.l2 = 0, 1  # no curvature, so the value is 0
    return leaf_value(&rules, gradient, hessian)


cdef hot_void sum_by_leaf(
    GradientBlock rows, LeafIndex leaf_index, Py_ssize_t first_row, double gradient_factor,
    double hessian_factor, Totals* by_leaf,
) noexcept nogil:
    cdef int64_t[ROWS_AT_ONCE] gradient, hessian
    cdef Py_ssize_t i, leaf, n_rows, start = 0
    cdef Totals* totals
    cdef double factor
    while start < rows.n_rows:
        n_rows = min(ROWS_AT_ONCE, rows.n_rows - start)
        # Rounding vectorises and adding by leaf does not, so each has its own loop.
        for i in range(n_rows):
            factor = rows.factors[start + i]
            gradient[i] = <int64_t>(rows.gradient[start + i] * factor * gradient_factor)
            hessian[i] = <int64_t>(rows.hessian[start + i] * factor * hessian_factor)
        for i in range(n_rows):
            leaf = leaf_at(leaf_index, first_row + start + i)
            totals = &by_leaf[leaf * COPIES + (i & COPIES - 1)]
            totals.gradient += gradient[i]
            totals.hessian += hessian[i]
            totals.count += 1
        start += n_rows


cdef hot_void sum_covers(
    const double* weights, LeafIndex leaf_index, Py_ssize_t start, Py_ssize_t stop, double scale,
    Totals* by_leaf,
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(start, stop):
        by_leaf[leaf_at(leaf_index, row) * COPIES + (row & COPIES - 1)].cover += <int64_t>(
            weights[row] * scale
        )


cdef void add_intercept(TreeView nodes, double gradient) noexcept:
    """Add to all leaves one unpenalised Newton update for the gradient that their values leave.

    A penalty shrinks small leaves most, and on a skewed target those hold the largest values.
    """
    cdef Py_ssize_t leaf
    cdef double hessian = 0
    for leaf in range(nodes.n_leaves):
        gradient += nodes.leaves[leaf].weight * nodes.leaves[leaf].value
        hessian += nodes.leaves[leaf].weight
    for leaf in range(nodes.n_leaves if hessian > 0 else 0):
        nodes.leaves[leaf].value -= gradient / hessian


cdef inline void add_up_children(Split* split, TreeView nodes) noexcept nogil:
    cdef int32_t[2] children = [split.left, split.right]
    cdef int32_t child
    split.count, split.weight = 0, 0
    for child in children:
        split.count += nodes.splits[child].count if child >= 0 else nodes.leaves[~child].count
        split.weight += nodes.splits[child].weight if child >= 0 else nodes.leaves[~child].weight


cdef class AddValues(Job):
    cdef LeafIndex leaf_index
    cdef const Leaf* leaves
    cdef double* scores

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        add_values(self.leaves, self.leaf_index, start, stop, self.scores)


cdef hot_void add_values(
    const Leaf* leaves, LeafIndex leaf_index, Py_ssize_t start, Py_ssize_t stop, doubles_out scores
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(start, stop):
        scores[row] += leaves[leaf_at(leaf_index, row)].value


def is_resolved(tree, double gradient_scale, double hessian_scale, bint is_full):
    """Whether quantizing at these scales can neither have made a split nor hidden one.

    `hessian_scale` is 0 if hessians are not rounded. A full tree has all the leaves allowed.
    """
    cdef double noise = GAIN_OVER_NOISE * gradient_scale * gradient_scale
    cdef TreeView nodes = view_of(tree)
    cdef Split split
    cdef Leaf leaf
    for split in nodes.splits[:nodes.n_leaves - 1]:
        if split.gain * split.weight < noise * split.count:
            return False
    for leaf in nodes.leaves[:nodes.n_leaves]:
        # A tree that stopped short may have done so on hessians that rounded to nothing.
        if leaf.weight < hessian_scale * (2 if is_full else leaf.count):
            return False
    return True
