"""Exact Shapley values of a forest, and their pairwise interactions.

Let each feature of a row be known with its own probability. A split on a known feature sends the
row its way; any other split shares it out as it did the training rows. A feature's Shapley value is
the derivative of the expected score by that feature's probability, integrated as all probabilities
rise together from 0 to 1 (Owen, 1972). An interaction is half the like integral of a mixed
derivative. The integrands are polynomials of a degree below the number of distinct features on a
path, so Gauss-Legendre quadrature is exact, and each of its points costs one pass down the tree and
one up. Only probabilities are multiplied, so depth costs no accuracy.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t

from ..common.platform cimport hot_void
from .forest_view cimport Blocks, Trees
from ..common.threads cimport Team
from ..common.tree cimport Leaf, Split, goes_left

from .quadrature import legendre_rule
from ..common.tree import sums_below

cdef enum:
    # Points of the quadrature that one pass takes side by side.
    POINTS = 8
    BLOCK_ROWS = 64
    # Splits times rows in a task: few enough that an interrupt is soon heard.
    TASK_SIZE = 500_000


cdef struct Fork:
    # What a split's place in its tree implies. TreeView are numbered as a split's children are.
    double left_share  # of the training rows here, by their sample weights
    double feature_share  # of the rows that the splits above on the same feature let through
    int32_t parent
    int32_t earlier  # the node just under the last of those splits, or the root if there is none
    int32_t n_distinct  # features from the root to here
    int32_t position  # of the feature among those that the forest uses


cdef struct ShapNode:
    # A node's state for one row, at each point.
    double[POINTS] known  # the probability that the feature is known, for a row that got here
    double[POINTS] slope  # its derivative
    double[POINTS] to_left  # the probability of going on to the left
    double[POINTS] reach  # the probability of getting here, times the weight of the point
    double[POINTS] value  # the expected value from here on
    double[POINTS] effect  # what this split adds to its feature's value
    double[POINTS] growth  # the derivative of log(reach) that is due to the parent's split
    double lean  # what knowing the feature adds to `to_left`
    bint agrees  # whether the row obeys the parent's split and those above on the same feature
    char[52] padding  # to whole cache lines


cdef class Explainer:
    """What the explanation of any row needs to know of a forest."""

    cdef Trees trees
    cdef const int32_t[::1] features
    cdef Fork[::1] forks
    cdef const double[::1] split_covers
    #: Per tree, its range of `points` and `weights`, in groups of POINTS.
    cdef int64_t[:, ::1] rules
    cdef double[::1] points, weights
    cdef Py_ssize_t most_splits
    #: Per tree, its mean value over the training rows.
    cdef readonly object means

    def __init__(self, Trees trees):
        cdef Fork fork
        cdef Fork[::1] template = <Fork[:1]>&fork
        forks = np.zeros(len(trees.slots), np.asarray(template).dtype)
        forks["position"] = trees.slots
        self.trees, self.features, self.forks = trees, trees.features, forks
        leaf_covers = trees.leaves.base["cover"]
        self.split_covers = sums_below(trees.splits, trees.split_offsets, leaf_covers)
        self.most_splits = np.diff(trees.split_offsets).max(initial=0)
        self.choose_rules([self.trace_paths(tree) for tree in range(trees.n_trees)])
        self.means = np.array([self.mean(tree) for tree in range(trees.n_trees)])

    cdef Py_ssize_t trace_paths(self, Py_ssize_t tree) except -1:
        """Fill in a tree's forks. Returns the most distinct features on any of its paths."""
        cdef Py_ssize_t first = self.trees.split_offsets[tree]
        cdef Py_ssize_t n = self.trees.split_offsets[tree + 1] - first
        if n == 0:
            return 0
        cdef const Split* splits = &self.trees.splits[first]
        cdef const Leaf* leaves = &self.trees.leaves[first + tree]
        cdef Fork* forks = &self.forks[first]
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
            forks[k].left_share = left / (left + right) if left + right > 0 else 0.5
            if splits[k].left > 0:
                forks[splits[k].left].parent = k
            if splits[k].right > 0:
                forks[splits[k].right].parent = k
            node = k
            while node and splits[forks[node].parent].feature != splits[k].feature:
                node = forks[node].parent
            forks[k].earlier = node
            forks[k].n_distinct = (forks[forks[k].parent].n_distinct if k else 0) + (node == 0)
            most = max(most, forks[k].n_distinct)
            forks[k].feature_share = 1
            if node:
                above = forks[node].parent
                left = forks[above].left_share
                forks[k].feature_share = forks[above].feature_share * (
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

    cdef double mean(self, Py_ssize_t tree):
        cdef Py_ssize_t first = self.trees.split_offsets[tree]
        cdef Py_ssize_t n = self.trees.split_offsets[tree + 1] - first
        cdef double[::1] means = np.empty(2 * n + 1)
        cdef double* mean = &means[0] + n + 1
        cdef Py_ssize_t k
        cdef double left, right
        for k in range(n + 1):
            mean[~k] = self.trees.leaves[first + tree + k].value
        for k in reversed(range(n)):
            left = mean[self.trees.splits[first + k].left]
            right = mean[self.trees.splits[first + k].right]
            mean[k] = right + self.forks[first + k].left_share * (left - right)
        return mean[0 if n else ~0]

    def explain(self, table, double[:, :, :, ::1] out, bint pairs, Team team):
        """Fill `out`, which is zeros of rows by features by (features or 1) by outputs."""
        if self.trees.splits.shape[0] == 0:
            return
        cdef Explanation job = Explanation()
        cdef Py_ssize_t n_rows = out.shape[0]
        cdef Py_ssize_t share = (n_rows + team.size - 1) // team.size
        cdef Py_ssize_t most = min(BLOCK_ROWS, TASK_SIZE // self.trees.splits.shape[0])
        cdef Py_ssize_t block_rows = max(1, min(most, share))
        cdef Py_ssize_t value_bytes = len(self.trees.features) * block_rows * sizeof(double)
        job.trees, job.explainer, job.out, job.pairs = self.trees, self, out, pairs
        job.reader = self.trees.reader_of(table)
        job.n_nodes = 2 * self.most_splits + 1
        job.run_all(block_rows, job.n_nodes * sizeof(ShapNode) + value_bytes, team)


cdef inline double cover_of(int32_t node, const double* covers, const Leaf* leaves) noexcept:
    return covers[node] if node >= 0 else leaves[~node].cover


cdef inline double count_of(int32_t node, const Split* splits, const Leaf* leaves) noexcept:
    return splits[node].count if node >= 0 else leaves[~node].count


cdef struct Pass:
    # One tree at one set of points.
    Py_ssize_t n_splits
    const Split* splits
    const Leaf* leaves
    const int32_t* levels
    const uint8_t* ranks
    const Fork* forks
    const double* points
    const double* weights
    ShapNode* nodes  # the root; leaves lie before it


cdef struct Rows:
    Py_ssize_t n
    const double* values  # used features by `n` rows
    double* out
    Py_ssize_t row_step, feature_step, partner_step  # in `out`; the last is 0 without pairs


cdef class Explanation(Blocks):
    cdef Explainer explainer
    cdef double[:, :, :, ::1] out
    #: A thread's scratch holds so many nodes, and then a block's values.
    cdef Py_ssize_t n_nodes
    cdef bint pairs

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t tree, first, group, row, n_outputs = self.out.shape[3]
        cdef Py_ssize_t step = self.out.shape[2] * n_outputs
        cdef ShapNode* nodes = <ShapNode*>self.scratch(thread)
        cdef double* values = <double*>(nodes + self.n_nodes)
        cdef Rows rows = Rows(
            stop - start, values, NULL, self.out.shape[1] * step, step, n_outputs * self.pairs
        )
        cdef Pass each
        each.ranks = &self.trees.ranks[0]
        self.reader.load(0, self.reader.n_features, start, rows.n, values, rows.n)
        for tree in range(self.explainer.rules.shape[0]):
            first = self.trees.split_offsets[tree]
            rows.out = &self.out[start, 0, 0, tree % n_outputs]
            for group in range(self.explainer.rules[tree, 0], self.explainer.rules[tree, 1]):
                each.n_splits = self.trees.split_offsets[tree + 1] - first
                each.splits = &self.trees.splits[first]
                each.leaves = &self.trees.leaves[first + tree]
                each.levels = &self.trees.levels[self.trees.level_offsets[tree]]
                each.forks = &self.explainer.forks[first]
                each.points = &self.explainer.points[group * POINTS]
                each.weights = &self.explainer.weights[group * POINTS]
                each.nodes = nodes + each.n_splits + 1
                explain_rows(each, rows)
        if self.pairs:
            for row in range(start, stop):
                self.share_pairs(row)

    cdef void share_pairs(self, Py_ssize_t row) noexcept nogil:
        """Give each of two features half of their interaction, out of their own values."""
        cdef Py_ssize_t i, j, one, other, output
        cdef double half
        for i in range(self.reader.n_features):
            for j in range(i):
                one, other = self.explainer.features[i], self.explainer.features[j]
                for output in range(self.out.shape[3]):
                    half = self.out[row, one, other, output] / 2
                    if half == 0:  # Most pairs of a wide model meet on no path.
                        continue
                    self.out[row, one, other, output] = self.out[row, other, one, output] = half
                    self.out[row, one, one, output] -= half
                    self.out[row, other, other, output] -= half


cdef hot_void explain_rows(Pass tree, Rows rows) noexcept nogil:
    cdef Py_ssize_t row
    prepare(&tree)
    for row in range(rows.n):
        descend(&tree, rows.values + row, rows.n)
        ascend(&tree, rows.out + row * rows.row_step, rows.feature_step + rows.partner_step)
        if rows.partner_step:
            add_pairs(&tree, rows.out + row * rows.row_step, rows.feature_step, rows.partner_step)


# The loops over points below write to locals, which alias nothing, so that they vectorise.
cdef inline void prepare(const Pass* tree) noexcept nogil:
    """Set what is the same for all rows."""
    cdef Py_ssize_t k, p
    cdef double[POINTS] known, slope
    cdef double value, share, inverse
    store(tree.nodes.reach, tree.weights)
    tree.nodes.agrees = True
    for k in range(tree.n_splits + 1):
        value = tree.leaves[k].value
        for p in range(POINTS):
            tree.nodes[~k].value[p] = value
    for k in range(tree.n_splits):
        share = tree.forks[k].feature_share
        for p in range(POINTS):
            # Bayes' rule: a known feature was sure to get here, an unknown one had only its share.
            inverse = 1 / (tree.points[p] + (1 - tree.points[p]) * share)
            known[p] = tree.points[p] * inverse
            slope[p] = share * inverse * inverse
        store(tree.nodes[k].known, known)
        store(tree.nodes[k].slope, slope)


cdef inline void descend(const Pass* tree, const double* values, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t k, p
    cdef const Split* split
    cdef const Fork* fork
    cdef ShapNode* node
    cdef int agrees, is_left
    cdef double[POINTS] to_left, left, right
    for k in range(tree.n_splits):
        split, fork, node = &tree.splits[k], &tree.forks[k], &tree.nodes[k]
        # A row that is here against an earlier split on the feature shows that it is unknown.
        agrees = tree.nodes[fork.earlier].agrees
        is_left = goes_left(split, tree.levels, tree.ranks, values[fork.position * step])
        tree.nodes[split.left].agrees = agrees & is_left
        tree.nodes[split.right].agrees = agrees & ~is_left
        node.lean = (agrees & is_left) - agrees * fork.left_share
        for p in range(POINTS):
            to_left[p] = fork.left_share + node.lean * node.known[p]
            left[p] = node.reach[p] * to_left[p]
            right[p] = node.reach[p] * (1 - to_left[p])
        store(node.to_left, to_left)
        store(tree.nodes[split.left].reach, left)
        store(tree.nodes[split.right].reach, right)


cdef inline void ascend(const Pass* tree, double* out, Py_ssize_t step) noexcept nogil:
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
            effect[p] = node.reach[p] * node.lean * node.slope[p] * gap
        store(node.value, value)
        store(node.effect, effect)
    for k in range(tree.n_splits):
        out[tree.splits[k].feature * step] += total(tree.nodes[k].effect)


cdef inline void add_pairs(
    const Pass* tree, double* out, Py_ssize_t feature_step, Py_ssize_t partner_step
) noexcept nogil:
    """Add interactions below the diagonal.

    A split's effect depends on the features above it through its reach alone.
    """
    cdef Py_ssize_t k, p, node, parent, feature, partner, cell
    cdef double[POINTS] growth, mixed
    cdef double is_right, chance
    for k in range(1, tree.n_splits):
        parent, feature = tree.forks[k].parent, tree.splits[k].feature
        is_right = tree.splits[parent].right == k
        for p in range(POINTS):
            # Going right has the chance 1 - to_left and the opposite slope: the signs cancel.
            chance = tree.nodes[parent].to_left[p] - is_right
            growth[p] = tree.nodes[parent].lean * tree.nodes[parent].slope[p] / (chance or 1.0)
        store(tree.nodes[k].growth, growth)
        node = k if tree.nodes[k].lean else 0
        while node:
            parent = tree.forks[node].parent
            partner = tree.splits[parent].feature
            if partner != feature:
                for p in range(POINTS):
                    mixed[p] = tree.nodes[k].effect[p] * tree.nodes[node].growth[p]
                cell = max(feature, partner) * feature_step + min(feature, partner) * partner_step
                out[cell] += total(mixed)
            node = parent


cdef inline void store(double* to, const double* values) noexcept nogil:
    cdef Py_ssize_t p
    for p in range(POINTS):
        to[p] = values[p]


cdef inline double total(const double* x) noexcept nogil:
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))
