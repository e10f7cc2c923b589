"""The structs of tree.pxd as NumPy types, and simple passes over arrays of them."""

from collections import namedtuple

import numpy as np

from .address cimport address_of

cdef Split split
cdef Leaf leaf
cdef Term term
cdef Split[::1] splits = <Split[:1]>&split
cdef Leaf[::1] leaves = <Leaf[:1]>&leaf
cdef Term[::1] terms = <Term[:1]>&term

SPLIT = np.asarray(splits).dtype
LEAF = np.asarray(leaves).dtype
TERM = np.asarray(terms).dtype
NO_RANKS = np.empty(0, np.uint8)
NO_TERMS = np.empty(0, TERM)
MAX_SUM_OF_TERMS = max_sum_of_terms()

Tree = namedtuple(
    "Tree", ["splits", "leaves", "levels", "ranks", "vectors", "terms"],
    defaults=[NO_RANKS, None, NO_TERMS],
)


def sends_left(tree, Py_ssize_t index, values):
    """Whether split `index` sends each value left. Level codes must be of the split's feature."""
    cdef const Split* split = <const Split*>address_of(tree.splits) + index
    cdef const int32_t* levels = <const int32_t*>address_of(tree.levels)
    cdef const uint8_t* ranks = <const uint8_t*>address_of(tree.ranks)
    cdef const double[::1] given = np.ascontiguousarray(values, np.float64)
    is_left = np.empty(given.shape[0], bool)
    cdef uint8_t[::1] out = is_left
    cdef Py_ssize_t i
    for i in range(given.shape[0]):
        out[i] = goes_left(split, levels, ranks, given[i])
    return is_left


def divided_leaves(const Split[::1] splits, const int64_t[::1] split_offsets):
    """Per split, the leaf that it divided: the leftmost below it. Children must be in range."""
    divided = np.empty(splits.shape[0], np.int32)
    cdef int32_t[::1] out = divided
    cdef Py_ssize_t tree, first, k
    for tree in range(split_offsets.shape[0] - 1):
        first = split_offsets[tree]
        for k in reversed(range(first, split_offsets[tree + 1])):
            out[k] = ~splits[k].left if splits[k].left < 0 else out[first + splits[k].left]
    return divided


def sums_below(const Split[::1] splits, const int64_t[::1] split_offsets, per_leaf):
    """Per split, the sum of `per_leaf` over the leaves under it, as float64."""
    sums = np.zeros(splits.shape[0])
    cdef const double[:] values = np.asarray(per_leaf, np.float64)
    cdef double[::1] out = sums
    cdef Py_ssize_t tree, first, k, side
    cdef int32_t child
    for tree in range(split_offsets.shape[0] - 1):
        first = split_offsets[tree]
        for k in reversed(range(first, split_offsets[tree + 1])):
            for side in range(2):
                child = splits[k].right if side else splits[k].left
                out[k] += values[first + tree + ~child] if child < 0 else out[first + child]
    return sums


def totals_by_column(splits, const int32_t[::1] owners, Py_ssize_t n_columns):
    """Over the splits of each column: their gains, their number and their rows.

    `owners` has the column of each feature.
    """
    cdef const Split* split = <const Split*>address_of(splits)
    cdef double[::1] gains = np.zeros(n_columns)
    cdef int64_t[:, ::1] counts = np.zeros((2, n_columns), np.int64)
    cdef Py_ssize_t k, column
    for k in range(len(splits)):
        column = owners[split[k].feature]
        gains[column] += split[k].gain
        counts[0, column] += 1
        counts[1, column] += split[k].count
    return gains.base, counts.base[0], counts.base[1]
