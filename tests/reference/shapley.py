"""Shapley values straight from their definition, over every subset of the features."""

from functools import cache
from itertools import combinations
from math import comb

import numpy as np


def cover(tree, node):
    if node < 0:
        return tree.leaves["cover"][~node]
    return cover(tree, tree.splits["left"][node]) + cover(tree, tree.splits["right"][node])


def tree_worth(tree, row, known, node=0):
    """The tree's mean value if only the features in `known` are read from the row."""
    if node < 0 or len(tree.splits) == 0:
        return tree.leaves["value"][~node if node < 0 else 0]
    split = tree.splits[node]
    children = (split["left"], split["right"])
    if split["feature"] in known:
        value = row[split["feature"]]
        if np.isnan(value) or (split["categorical"] and value < 0):
            is_left = split["missing_left"]
        elif split["categorical"]:
            is_left = value in tree.levels[split["first_level"] :][: split["n_levels"]]
        else:
            is_left = value <= split["threshold"]
        return tree_worth(tree, row, known, children[0 if is_left else 1])
    counts = [cover(tree, child) for child in children]
    if not any(counts):
        counts = [(tree.splits[c] if c >= 0 else tree.leaves[~c])["count"] for c in children]
    values = [tree_worth(tree, row, known, child) for child in children]
    return np.dot(values, counts) / sum(counts) if sum(counts) else np.mean(values)


def brute_force(forest, row):
    """The expected scores, the values and the interaction values, with outputs last."""
    n = len(row)

    @cache
    def worth(known):
        values = [tree_worth(forest.tree(t), row, known) for t in range(forest.n_trees)]
        return forest.base_score + np.reshape(values, (-1, forest.n_outputs)).sum(axis=0)

    def subsets_without(*features):
        rest = set(range(n)) - set(features)
        for size in range(len(rest) + 1):
            for subset in combinations(rest, size):
                yield frozenset(subset), 1 / ((len(rest) + 1) * comb(len(rest), size))

    values = np.array(
        [sum(w * (worth(s | {i}) - worth(s)) for s, w in subsets_without(i)) for i in range(n)]
    )
    pairs = np.zeros((n, n, forest.n_outputs))
    for i, j in combinations(range(n), 2):
        pairs[i, j] = pairs[j, i] = sum(
            w / 2 * (worth(s | {i, j}) - worth(s | {i}) - worth(s | {j}) + worth(s))
            for s, w in subsets_without(i, j)
        )
    pairs[range(n), range(n)] = values - pairs.sum(axis=1)
    return worth(frozenset()), values, pairs
