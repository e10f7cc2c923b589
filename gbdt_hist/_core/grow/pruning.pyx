"""Cost-complexity pruning (Breiman et al., 1984).

    for each split, from the last to the first:
        profit = gain - cost + the positive profits of its children
    for each split, from the root down:
        if profit <= 0, turn it into a leaf and drop all below it

A weak split thus stays above strong ones, as an interaction needs. A least gain for each split
would have ended the tree there.

Split `k` made leaf `k + 1`, and comes after its parent (see tree.pxd). The kept splits move to the
front of the tree's arrays in their old order, so that both stay true.
"""

import numpy as np

from libc.stdint cimport int32_t
from libc.string cimport memmove

from ..common.address cimport address_of
from ..common.tree_view cimport TreeView, view_of
from ..common.tree cimport Split

from ..common.tree import Tree


def prune(tree, double cost, leaf_of_row, double[:, ::1] bounds):
    """What is left of a tree just grown, at this cost per split. The tree's arrays are reused.

    Each row's leaf and each leaf's bounds are updated in place.
    """
    cdef TreeView nodes = view_of(tree)
    cdef Py_ssize_t k, leaf, n_splits = nodes.n_leaves - 1, n_kept = 0, n_levels = 0
    # Per split, what its subtree gains beyond its cost, its leftmost leaf, and its new number.
    cdef double[::1] profits = np.empty(n_splits)
    cdef int32_t[::1] leftmost = np.empty(n_splits, np.int32)
    cdef int32_t[::1] numbers = np.empty(n_splits, np.int32)
    cdef int32_t[::1] new_leaves = np.zeros(nodes.n_leaves, np.int32)
    cdef int32_t* levels = <int32_t*>address_of(tree.levels)
    cdef Split split
    for k in reversed(range(n_splits)):
        split = nodes.splits[k]
        leftmost[k] = ~split.left if split.left < 0 else leftmost[split.left]
        profits[k] = split.gain - cost
        profits[k] += max(profits[split.left], 0.0) if split.left > 0 else 0.0
        profits[k] += max(profits[split.right], 0.0) if split.right > 0 else 0.0
    for k in range(n_splits):
        split = nodes.splits[k]
        if profits[k] > 0:
            numbers[k] = n_kept
            n_kept += 1
            new_leaves[k + 1] = n_kept
            bounds[n_kept, 0], bounds[n_kept, 1] = bounds[k + 1, 0], bounds[k + 1, 1]
            continue
        new_leaves[k + 1] = leaf = new_leaves[leftmost[k]]
        bounds[leaf, 0] = min(bounds[leaf, 0], bounds[k + 1, 0])
        bounds[leaf, 1] = max(bounds[leaf, 1], bounds[k + 1, 1])
        if split.left > 0:
            profits[split.left] = 0
        if split.right > 0:
            profits[split.right] = 0
    if n_kept == n_splits:
        return tree
    for k in range(n_splits):
        if profits[k] <= 0:
            continue
        split = nodes.splits[k]
        if split.left > 0 and profits[split.left] > 0:
            split.left = numbers[split.left]
        else:
            split.left = ~new_leaves[leftmost[k]]
        if split.right > 0 and profits[split.right] > 0:
            split.right = numbers[split.right]
        else:
            split.right = ~new_leaves[k + 1]
        if split.categorical:
            memmove(levels + n_levels, levels + split.first_level, split.n_levels * sizeof(int32_t))
            split.first_level = n_levels
            n_levels += split.n_levels
        nodes.splits[numbers[k]] = split
    leaf_of_row[:] = new_leaves.base.astype(leaf_of_row.dtype).take(leaf_of_row)
    return Tree(tree.splits[:n_kept], tree.leaves[:n_kept + 1], tree.levels[:n_levels])
