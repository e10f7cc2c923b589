"""Final changes to leaf values: path smoothing, monotone constraints, the learning rate, a cap."""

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
    cdef Py_ssize_t leaf
    for leaf in range(nodes.n_leaves):
        nodes.leaves[leaf].value = shrunk(nodes.leaves[leaf].value, rate, growth)


cdef double shrunk(double value, double rate, double growth) noexcept:
    cdef double cap = log(1 + 2 * growth * min(fabs(value), 1e300)) / growth if growth else INFINITY
    return clip(rate * value, -cap, cap)


cdef struct BoundedNode:
    double value, count
    LeafRules rules  # only its bounds


def smooth_paths(const Split[::1] splits, Leaf[::1] leaves, double smoothing):
    """Move each node's value towards its parent's, from the root down. See common/gain.pxd."""
    cdef Py_ssize_t index, n_splits = splits.shape[0], n_leaves = leaves.shape[0]
    # Leaves are stored in reverse before the splits, so a child's ~leaf indexes the array.
    cdef double[:, ::1] memory = np.empty((3, n_leaves + n_splits))
    cdef double* values = &memory[0, 0] + n_leaves
    cdef double* weights = &memory[1, 0] + n_leaves
    cdef double* counts = &memory[2, 0] + n_leaves
    cdef Py_ssize_t left, right
    cdef double share
    for index in range(n_leaves):
        values[~index], weights[~index] = leaves[index].value, leaves[index].weight
        counts[~index] = leaves[index].count
    for index in range(n_splits - 1, -1, -1):
        left, right = splits[index].left, splits[index].right
        weights[index], counts[index] = weights[left] + weights[right], splits[index].count
        share = weights[right] / weights[index] if weights[index] else 0.5
        values[index] = values[left] + share * (values[right] - values[left])
    for index in range(n_splits):
        left, right = splits[index].left, splits[index].right
        values[left] += smoothing / (counts[left] + smoothing) * (values[index] - values[left])
        values[right] += smoothing / (counts[right] + smoothing) * (values[index] - values[right])
    for index in range(n_leaves):
        leaves[index].value = values[~index]


def make_monotone(const Split[::1] splits, Leaf[::1] leaves, const double[::1] monotone_signs):
    """Clip leaf values so that the tree rises or falls with each column as `monotone_signs` says.

    The grower's bounds apply to Newton values, and not to those of a line search or of smoothing.
    """
    cdef Py_ssize_t index, n_splits = splits.shape[0], n_leaves = leaves.shape[0]
    cdef uint8_t[::1] memory = np.zeros((n_leaves + n_splits) * sizeof(BoundedNode), np.uint8)
    # Leaves are stored in reverse before the splits, so a child's ~leaf indexes the array.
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
