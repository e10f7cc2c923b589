"""Exact Shapley values of a forest, and their pairwise interactions.

Let each feature of a row be known with its own probability. A split on a known feature sends the
row its way; any other split shares it out as it did the training rows. A feature's Shapley value is
the derivative of the expected score by that feature's probability, integrated as all probabilities
rise together from 0 to 1 (Owen, 1972). An interaction is half the same integral of a mixed
derivative. The integrands are polynomials of a degree below the number of distinct features on a
path, so Gauss-Legendre quadrature is exact, and each of its points costs one pass down the tree and
one up. Only probabilities are multiplied, so depth costs no accuracy.

    for tree, row, point in product(trees, rows, quadrature_points):
        for split in tree.splits:  # down
            split.left.reach = split.reach * split.to_left  # and likewise to the right
        for split in reversed(tree.splits):  # up
            gap = split.left.value - split.right.value
            split.value = split.right.value + split.to_left * gap
            out[row, split.feature] += split.reach * derivative(split.to_left) * gap

A `SplitPath` holds what does not depend on the row. A `ShapNode` holds a node's state for one row,
at eight points side by side. Leaves stand before the root, so a child's number indexes them too.

The outputs of a shared tree have one pass down, and one up each. Linear leaves are explained as
their constants, and each term of the row's own leaf is then credited to the term's feature.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t

from ..common.platform cimport hot_void
from .forest_view cimport BlockJob, FlatTerm, ForestView, RowPointers
from .leaf_scores cimport term_value
from ..common.threads cimport Team
from ..common.tree cimport Leaf, Split, goes_left, is_usable

from .quadrature import legendre_rule
from ..common.tree import sums_below

cdef enum:
    # Quadrature points that one pass takes side by side: one AVX-512 vector of doubles.
    POINTS = 8
    # Rows in a task, at most. They share the work of `prepare` for one tree.
    BLOCK_ROWS = 64
    # Splits times rows in a task: few enough that Ctrl-C is soon seen.
    TASK_SIZE = 500_000


cdef struct SplitPath:
    # What the path from the root to a split implies. Nodes are numbered as in tree.pxd.
    double left_share  # of the training rows here, by their sample weights
    double feature_share  # of the rows that the splits above on the same feature let through
    int32_t parent
    int32_t earlier  # the child, on this path, of the last such split; or else the root
    int32_t n_distinct  # features from the root to here
    int32_t position  # of the feature among those that the forest uses


cdef struct ShapNode:
    # A node's state for one row, at each point.
    double[POINTS] known  # the probability that the feature is known, for a row that got here
    double[POINTS] known_derivative  # its derivative
    double[POINTS] to_left  # the probability of going on to the left
    double[POINTS] reach  # the probability of getting here, times the weight of the point
    double[POINTS] value  # the expected value from here on
    double[POINTS] effect  # what this split adds to its feature's value
    double[POINTS] log_derivative  # of `reach`, as far as it is due to the parent's split
    double known_shift  # what knowing the feature adds to `to_left`
    bint agrees  # whether the row obeys the parent's split and those above on the same feature
    char[52] padding  # to whole cache lines


cdef class Explainer:
    """What the explanation of any row needs to know of a forest."""

    cdef ForestView trees
    #: With the user's column as each split's feature.
    cdef const Split[::1] splits
    #: By feature its column, and the columns that any split uses.
    cdef const int32_t[::1] owners, columns
    cdef SplitPath[::1] paths
    cdef const double[::1] split_covers
    #: Per tree, its range of `points` and `weights`, in groups of POINTS.
    cdef int64_t[:, ::1] rules
    cdef double[::1] points, weights
    cdef Py_ssize_t max_splits
    cdef const double[:, :] values
    #: Trees by `leaf_width`: their mean values over the training rows.
    cdef readonly object means

    def __init__(self, ForestView trees, values, owners=None):
        """`values` is leaves by `leaf_width`.

        `owners` has each feature's column. The features of a column are known or unknown together.
        """
        cdef SplitPath path
        cdef SplitPath[::1] template = <SplitPath[:1]>&path
        paths = np.zeros(len(trees.feature_positions), np.asarray(template).dtype)
        paths["position"] = trees.feature_positions
        splits = trees.splits.base
        if owners is None:
            owners = np.arange(trees.features.max(initial=0) + 1, dtype=np.int32)
        else:
            splits = splits.copy()
            splits["feature"] = owners[splits["feature"]]
        self.trees, self.splits, self.paths = trees, splits, paths
        self.owners, self.columns = owners, np.unique(owners[trees.features])
        leaf_covers = trees.leaves.base["cover"]
        self.split_covers = sums_below(trees.splits, trees.split_offsets, leaf_covers)
        self.max_splits = np.diff(trees.split_offsets).max(initial=0)
        self.choose_rules([self.trace_paths(tree) for tree in range(trees.n_trees)])
        self.values = values
        self.means = np.array([
            [self.mean(tree, output) for output in range(trees.leaf_width)]
            for tree in range(trees.n_trees)
        ])

    cdef Py_ssize_t trace_paths(self, Py_ssize_t tree) except -1:
        """Fill in a tree's SplitPaths. Returns the most distinct features on any path."""
        cdef Py_ssize_t first = self.trees.split_offsets[tree]
        cdef Py_ssize_t n = self.trees.split_offsets[tree + 1] - first
        if n == 0:
            return 0
        cdef const Split* splits = &self.splits[first]
        cdef const Leaf* leaves = &self.trees.leaves[first + tree]
        cdef SplitPath* paths = &self.paths[first]
        cdef const double* covers = &self.split_covers[first]
        cdef Py_ssize_t k, node, above, most = 0
        cdef double left, right
        for k in range(n):
            if covers[k] > 0:
                left = cover_of(splits[k].left, covers, leaves)
                right = cover_of(splits[k].right, covers, leaves)
            else:
                left = count_of(splits[k].left, splits, leaves)
                right = count_of(splits[k].right, splits, leaves)
            paths[k].left_share = left / (left + right) if left + right > 0 else 0.5
            if splits[k].left > 0:
                paths[splits[k].left].parent = k
            if splits[k].right > 0:
                paths[splits[k].right].parent = k
            node = k
            while node and splits[paths[node].parent].feature != splits[k].feature:
                node = paths[node].parent
            paths[k].earlier = node
            paths[k].n_distinct = (paths[paths[k].parent].n_distinct if k else 0) + (node == 0)
            most = max(most, paths[k].n_distinct)
            paths[k].feature_share = 1
            if node:
                above = paths[node].parent
                left = paths[above].left_share
                paths[k].feature_share = paths[above].feature_share * (
                    left if splits[above].left == node else 1 - left
                )
        return most

    cdef choose_rules(self, list n_distinct):
        # A rule of n points is exact below the degree 2n.
        n_passes = -(-np.array(n_distinct, np.int64) // (2 * POINTS))
        sizes, rule = np.unique(n_passes * POINTS, return_inverse=True)
        rules = [legendre_rule(size) for size in sizes if size]
        self.points, self.weights = np.hstack([np.empty((2, 0)), *rules])
        ends = np.cumsum(sizes)
        self.rules = np.column_stack([ends - sizes, ends])[rule] // POINTS

    cdef double mean(self, Py_ssize_t tree, Py_ssize_t output):
        cdef Py_ssize_t first = self.trees.split_offsets[tree]
        cdef Py_ssize_t n = self.trees.split_offsets[tree + 1] - first
        cdef double[::1] means = np.empty(2 * n + 1)
        cdef double* mean = &means[0] + n + 1
        cdef Py_ssize_t k
        cdef double left, right
        for k in range(n + 1):
            mean[~k] = self.values[first + tree + k, output]
        for k in reversed(range(n)):
            left = mean[self.trees.splits[first + k].left]
            right = mean[self.trees.splits[first + k].right]
            mean[k] = right + self.paths[first + k].left_share * (left - right)
        return mean[0 if n else ~0]

    def explain(self, table, double[:, :, :, ::1] out, bint pairs, Team team):
        """Fill `out`, which is zeros of rows by features by (features or 1) by outputs."""
        if self.trees.splits.shape[0] == 0:
            return
        cdef ShapJob job = ShapJob()
        cdef Py_ssize_t n_rows = out.shape[0]
        cdef Py_ssize_t share = (n_rows + team.size - 1) // team.size
        cdef Py_ssize_t size = self.trees.splits.shape[0] * self.trees.leaf_width
        cdef Py_ssize_t most = min(BLOCK_ROWS, TASK_SIZE // size)
        cdef Py_ssize_t block_rows = max(1, min(most, share))
        cdef Py_ssize_t value_bytes = len(self.trees.features) * block_rows * sizeof(double)
        job.trees, job.explainer, job.out, job.pairs = self.trees, self, out, pairs
        job.reader = self.trees.reader_of(table)
        job.n_nodes = 2 * self.max_splits + 1
        job.run_all(block_rows, job.n_nodes * sizeof(ShapNode) + value_bytes, team)


cdef inline double cover_of(int32_t node, const double* covers, const Leaf* leaves) noexcept:
    return covers[node] if node >= 0 else leaves[~node].cover


cdef inline double count_of(int32_t node, const Split* splits, const Leaf* leaves) noexcept:
    return splits[node].count if node >= 0 else leaves[~node].count


cdef struct TreePass:
    # One tree at one set of points.
    Py_ssize_t n_splits
    const Split* splits
    const double* values  # of the leaves, `leaf_stride` apart
    Py_ssize_t leaf_stride, width
    const int32_t* levels
    const uint8_t* ranks
    const SplitPath* paths
    const double* points
    const double* weights
    ShapNode* nodes  # the root; leaves lie before it


cdef struct ShapRows:
    Py_ssize_t n
    const double* values  # used features by `n` rows
    double* out
    Py_ssize_t row_stride, feature_stride, partner_stride  # in `out`; the last is 0 if no pairs


cdef class ShapJob(BlockJob):
    cdef Explainer explainer
    cdef double[:, :, :, ::1] out
    #: A thread's scratch holds this many nodes, and then a block's values.
    cdef Py_ssize_t n_nodes
    cdef bint pairs

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t tree, first, group, row, leaf, n_outputs = self.out.shape[3]
        cdef Py_ssize_t stride = self.out.shape[2] * n_outputs
        cdef ShapNode* nodes = <ShapNode*>self.scratch(thread)
        cdef double* values = <double*>(nodes + self.n_nodes)
        cdef ShapRows rows = ShapRows(
            stop - start, values, NULL, self.out.shape[1] * stride, stride, n_outputs * self.pairs
        )
        cdef TreePass tree_pass
        tree_pass.ranks = &self.trees.ranks[0]
        tree_pass.width = self.trees.leaf_width
        tree_pass.leaf_stride = self.explainer.values.strides[0] // sizeof(double)
        cdef RowPointers block
        block.start, block.n_rows = start, rows.n
        self.copy_rows(&block, values)
        for tree in range(self.explainer.rules.shape[0]):
            first = self.trees.split_offsets[tree]
            rows.out = &self.out[start, 0, 0, tree * tree_pass.width % n_outputs]
            for group in range(self.explainer.rules[tree, 0], self.explainer.rules[tree, 1]):
                tree_pass.n_splits = self.trees.split_offsets[tree + 1] - first
                tree_pass.splits = &self.explainer.splits[first]
                tree_pass.values = &self.explainer.values[first + tree, 0]
                tree_pass.levels = &self.trees.levels[self.trees.level_offsets[tree]]
                tree_pass.paths = &self.explainer.paths[first]
                tree_pass.points = &self.explainer.points[group * POINTS]
                tree_pass.weights = &self.explainer.weights[group * POINTS]
                tree_pass.nodes = nodes + tree_pass.n_splits + 1
                explain_rows(tree_pass, rows)
            if self.trees.has_terms and self.trees.split_offsets[tree + 1] > first:
                for row in range(rows.n):
                    leaf = first + tree + find_leaf(&tree_pass, rows.values + row, rows.n)
                    self.add_terms(leaf, rows, &block, row)
        if self.pairs:
            for row in range(start, stop):
                self.share_pairs(row)

    cdef void add_terms(
        self, Py_ssize_t leaf, ShapRows rows, const RowPointers* block, Py_ssize_t row
    ) noexcept nogil:
        cdef Py_ssize_t output, k, column, stride = rows.feature_stride + rows.partner_stride
        cdef const int64_t* starts = &self.trees.term_starts[leaf * self.trees.leaf_width]
        cdef double* out = rows.out + row * rows.row_stride
        cdef const FlatTerm* terms = &self.trees.terms[0]
        cdef double total
        for output in range(self.trees.leaf_width):
            total = 0
            for k in range(starts[output], starts[output + 1]):
                total += term_value(&terms[k], block, row)
            if is_usable(total):
                for k in range(starts[output], starts[output + 1]):
                    column = self.explainer.owners[terms[k].columns[0]]
                    out[column * stride + output] += term_value(&terms[k], block, row)

    cdef void share_pairs(self, Py_ssize_t row) noexcept nogil:
        """Give each of two features half of their interaction, out of their own values."""
        cdef Py_ssize_t i, j, one, other, output
        cdef double half
        for i in range(self.explainer.columns.shape[0]):
            for j in range(i):
                one, other = self.explainer.columns[i], self.explainer.columns[j]
                for output in range(self.out.shape[3]):
                    half = self.out[row, one, other, output] / 2
                    if half == 0:  # Most pairs of a wide model meet on no path.
                        continue
                    self.out[row, one, other, output] = self.out[row, other, one, output] = half
                    self.out[row, one, one, output] -= half
                    self.out[row, other, other, output] -= half


cdef hot_void explain_rows(TreePass tree, ShapRows rows) noexcept nogil:
    cdef Py_ssize_t row, output
    cdef double* out
    prepare(&tree)
    set_leaves(&tree, 0)
    for row in range(rows.n):
        descend(&tree, rows.values + row, rows.n)
        for output in range(tree.width):
            if tree.width > 1:
                set_leaves(&tree, output)
            out = rows.out + row * rows.row_stride + output
            ascend(&tree, out, rows.feature_stride + rows.partner_stride)
            if rows.partner_stride:
                add_pairs(&tree, out, rows.feature_stride, rows.partner_stride)


cdef inline Py_ssize_t find_leaf(
    const TreePass* tree, const double* values, Py_ssize_t stride
) noexcept nogil:
    cdef int32_t node = 0
    cdef const Split* split
    cdef double value
    while node >= 0:
        split, value = &tree.splits[node], values[tree.paths[node].position * stride]
        node = split.left if goes_left(split, tree.levels, tree.ranks, value) else split.right
    return ~node


cdef inline void set_leaves(const TreePass* tree, Py_ssize_t output) noexcept nogil:
    cdef Py_ssize_t k, p
    cdef double value
    for k in range(tree.n_splits + 1):
        value = tree.values[k * tree.leaf_stride + output]
        for p in range(POINTS):
            tree.nodes[~k].value[p] = value


# The loops over points below write to locals, which alias nothing, so that they vectorise.
cdef inline void prepare(const TreePass* tree) noexcept nogil:
    """Set what is the same for all rows."""
    cdef Py_ssize_t k, p
    cdef double[POINTS] known, known_derivative
    cdef double share, inverse
    store(tree.nodes.reach, tree.weights)
    tree.nodes.agrees = True
    for k in range(tree.n_splits):
        share = tree.paths[k].feature_share
        for p in range(POINTS):
            # Bayes' rule: a known feature was sure to get here, an unknown one had only its share.
            inverse = 1 / (tree.points[p] + (1 - tree.points[p]) * share)
            known[p] = tree.points[p] * inverse
            known_derivative[p] = share * inverse * inverse
        store(tree.nodes[k].known, known)
        store(tree.nodes[k].known_derivative, known_derivative)


cdef inline void descend(
    const TreePass* tree, const double* values, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t k, p
    cdef const Split* split
    cdef const SplitPath* path
    cdef ShapNode* node
    cdef int agrees, is_left
    cdef double[POINTS] to_left, left, right
    for k in range(tree.n_splits):
        split, path, node = &tree.splits[k], &tree.paths[k], &tree.nodes[k]
        # If the row disagrees with an earlier split on this feature, the feature is unknown here.
        agrees = tree.nodes[path.earlier].agrees
        is_left = goes_left(split, tree.levels, tree.ranks, values[path.position * stride])
        tree.nodes[split.left].agrees = agrees & is_left
        tree.nodes[split.right].agrees = agrees & ~is_left
        node.known_shift = (agrees & is_left) - agrees * path.left_share
        for p in range(POINTS):
            to_left[p] = path.left_share + node.known_shift * node.known[p]
            left[p] = node.reach[p] * to_left[p]
            right[p] = node.reach[p] * (1 - to_left[p])
        store(node.to_left, to_left)
        store(tree.nodes[split.left].reach, left)
        store(tree.nodes[split.right].reach, right)


cdef inline void ascend(const TreePass* tree, double* out, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t k, p
    cdef const Split* split
    cdef ShapNode* node
    cdef double gap
    cdef double[POINTS] value, effect
    for k in reversed(range(tree.n_splits)):
        split, node = &tree.splits[k], &tree.nodes[k]
        for p in range(POINTS):
            gap = tree.nodes[split.left].value[p] - tree.nodes[split.right].value[p]
            value[p] = tree.nodes[split.right].value[p] + node.to_left[p] * gap
            effect[p] = node.reach[p] * node.known_shift * node.known_derivative[p] * gap
        store(node.value, value)
        store(node.effect, effect)
    for k in range(tree.n_splits):
        out[tree.splits[k].feature * stride] += total(tree.nodes[k].effect)


cdef inline void add_pairs(
    const TreePass* tree, double* out, Py_ssize_t feature_stride, Py_ssize_t partner_stride
) noexcept nogil:
    """Add interactions below the diagonal.

    A split's effect depends on the features above it through its reach alone.
    """
    cdef Py_ssize_t k, p, node, parent, feature, partner, cell
    cdef double[POINTS] log_derivative, mixed
    cdef double is_right, chance, derivative
    for k in range(1, tree.n_splits):
        parent, feature = tree.paths[k].parent, tree.splits[k].feature
        is_right = tree.splits[parent].right == k
        for p in range(POINTS):
            # Going right has the chance 1 - to_left and the opposite derivative: the signs cancel.
            chance = tree.nodes[parent].to_left[p] - is_right
            derivative = tree.nodes[parent].known_shift * tree.nodes[parent].known_derivative[p]
            log_derivative[p] = derivative / (chance or 1.0)
        store(tree.nodes[k].log_derivative, log_derivative)
        node = k if tree.nodes[k].known_shift else 0
        while node:
            parent = tree.paths[node].parent
            partner = tree.splits[parent].feature
            if partner != feature:
                for p in range(POINTS):
                    mixed[p] = tree.nodes[k].effect[p] * tree.nodes[node].log_derivative[p]
                cell = max(feature, partner) * feature_stride
                cell += min(feature, partner) * partner_stride
                out[cell] += total(mixed)
            node = parent


cdef inline void store(double* to, const double* values) noexcept nogil:
    cdef Py_ssize_t p
    for p in range(POINTS):
        to[p] = values[p]


cdef inline double total(const double* x) noexcept nogil:
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))
