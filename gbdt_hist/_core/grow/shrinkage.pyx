"""Final changes to leaf values: the learning rate, a cap, and monotone constraints."""

import numpy as np

from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint8_t

from ..common.gain cimport LeafRules
from ..common.maths cimport clip, log
from ..common.monotone cimport bound_children
from ..common.tree_view cimport TreeView, view_of
from ..common.tree cimport Leaf, Split


def shrink(tree, double rate, double growth):
    """Multiply the leaf values by the learning rate, and cap them.

    If adding t to a score can multiply the hessian by exp(growth * t), the Newton value v may
    overshoot. Values up to log(1 + 2 * growth * |v|) / growth still lower the loss, so that is
    the cap.
    """
    cdef TreeView nodes = view_of(tree)
    cdef double value, cap
    cdef Py_ssize_t leaf
    for leaf in range(nodes.n_leaves):
        value = nodes.leaves[leaf].value
        cap = log(1 + 2 * growth * min(fabs(value), 1e300)) / growth if growth else INFINITY
        nodes.leaves[leaf].value = clip(rate * value, -cap, cap)


cdef struct BoundedNode:
    double value, count
    LeafRules rules  # only its bounds


def make_monotone(const Split[::1] splits, Leaf[::1] leaves, const double[::1] monotone_signs):
    """Clip leaf values so that the tree rises or falls with each column as `monotone_signs` says.

    A line search needs this: the grower's bounds apply to Newton values, not to its quantiles.
    """
    cdef Py_ssize_t index, n_splits = splits.shape[0], n_leaves = leaves.shape[0]
    cdef uint8_t[::1] memory = np.zeros((n_leaves + n_splits) * sizeof(BoundedNode), np.uint8)
    # The leaves come first and backwards, so that a split's children are indices as they stand.
    cdef BoundedNode* nodes = <BoundedNode*>&memory[0] + n_leaves
    cdef BoundedNode* node
    for index in range(n_leaves):
        nodes[~index].value, nodes[~index].count = leaves[index].value, leaves[index].count
    for index in range(n_splits - 1, -1, -1):
        take_mean(&nodes[index], &nodes[splits[index].left], &nodes[splits[index].right])
    node = &nodes[0 if n_splits else ~0]
    node.rules.lower, node.rules.upper = -INFINITY, INFINITY
    for index in range(n_splits):
        pass_bounds(
            &nodes[index], &nodes[splits[index].left], &nodes[splits[index].right],
            monotone_signs[splits[index].feature],
        )
    for index in range(n_leaves):
        node = &nodes[~index]
        leaves[index].value = clip(node.value, node.rules.lower, node.rules.upper)


cdef void take_mean(BoundedNode* node, const BoundedNode* left, const BoundedNode* right) noexcept:
    node.count = left.count + right.count
    node.value = (left.value * left.count + right.value * right.count) / node.count


cdef void pass_bounds(
    const BoundedNode* node, BoundedNode* left, BoundedNode* right, double monotone_sign
) noexcept:
    cdef bint in_order = monotone_sign * (right.value - left.value) > 0
    cdef double middle = 0.5 * (left.value + right.value) if in_order else node.value
    left.rules = right.rules = node.rules
    if monotone_sign:
        middle = clip(middle, node.rules.lower, node.rules.upper)
        bound_children(middle, monotone_sign, &left.rules, &right.rules)
