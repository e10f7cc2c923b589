"""From a tree's leaf values to the step that boosting takes."""

import numpy as np

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t

from .maths cimport clip, log
from .tree cimport Leaf, Split


def shrink(Leaf[::1] leaves, double rate, double growth):
    """Multiply by the learning rate.

    If a step t can multiply the hessian by exp(growth * t), the Newton step v may overshoot wildly.
    Steps up to log(1 + 2 * growth * |v|) / growth still lower the loss, so they are cut off there.
    """
    cdef double value, cap
    cdef Py_ssize_t leaf
    for leaf in range(leaves.shape[0]):
        value = leaves[leaf].value
        cap = log(1 + 2 * growth * min(fabs(value), 1e300)) / growth if growth else INFINITY
        leaves[leaf].value = clip(rate * value, -cap, cap)


def make_monotone(const Split[::1] splits, Leaf[::1] leaves, const double[::1] trends):
    """Clip leaf values so that the tree rises or falls with each column as `trends` says.

    The grower's own bounds are in units of the gradient, which a line search has left behind.
    """
    cdef Py_ssize_t index, n_splits = splits.shape[0]
    # A split's row is its index, and a leaf's is counted from the end.
    cdef Node[::1] nodes = np.empty(2 * n_splits + 1, "f8, f8, f8, f8")
    cdef Node* node
    cdef Node* left
    cdef Node* right
    cdef double middle, trend
    for index in range(n_splits + 1):
        node_of(nodes, ~index)[0] = Node(
            leaves[index].value, leaves[index].count, -INFINITY, INFINITY
        )
    for index in range(n_splits - 1, -1, -1):
        left, right = node_of(nodes, splits[index].left), node_of(nodes, splits[index].right)
        middle = (left.value * left.count + right.value * right.count) / splits[index].count
        nodes[index] = Node(middle, splits[index].count, -INFINITY, INFINITY)
    for index in range(n_splits):
        node, trend = &nodes[index], trends[splits[index].feature]
        left, right = node_of(nodes, splits[index].left), node_of(nodes, splits[index].right)
        left.lower = right.lower = node.lower
        left.upper = right.upper = node.upper
        if trend:
            middle = node.value
            if trend * (right.value - left.value) > 0:
                middle = 0.5 * (left.value + right.value)
            middle = clip(middle, node.lower, node.upper)
            (left if trend > 0 else right).upper = middle
            (right if trend > 0 else left).lower = middle
    for index in range(n_splits + 1):
        node = node_of(nodes, ~index)
        leaves[index].value = clip(node.value, node.lower, node.upper)


cdef struct Node:
    double value, count, lower, upper


cdef inline Node* node_of(Node[::1] nodes, int32_t child) noexcept:
    return &nodes[child if child >= 0 else nodes.shape[0] + child]
