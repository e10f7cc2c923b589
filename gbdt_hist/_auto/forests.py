"""A weighted sum of forests, as one forest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._core.common.tree import NO_RANKS, RANKED, Tree
from .._model.forest import Forest


def scaled(forest: Forest, factor: float, gain_factor: float) -> Forest:
    """The forest times `factor`, with one tree per output. The base score is not scaled."""
    forest = forest.with_tree_per_output()
    splits, leaves = forest.splits.copy(), forest.leaves.copy()
    splits["gain"] *= gain_factor
    leaves["value"] *= factor
    return replace(forest, splits=splits, leaves=leaves)


def interleave(
    base_score: np.ndarray, first: Sequence[Forest], forests: Sequence[Forest]
) -> Forest:
    """The rounds of `first`, and then those of `forests` interleaved.

    The first half of those rounds holds the first half of each forest, so that staged and
    truncated predictions are those of a blend that was stopped sooner.
    """
    trees = [(0.0, forest.tree(index)) for forest in first for index in range(forest.n_trees)]
    for forest in forests:
        n_rounds, n_outputs = forest.n_rounds, forest.n_outputs
        trees += [
            ((i // n_outputs + 0.5) / n_rounds, forest.tree(i)) for i in range(forest.n_trees)
        ]
    return join_trees(base_score, [tree for _, tree in sorted(trees, key=lambda pair: pair[0])])


def join_trees(base_score: np.ndarray, trees: Sequence[Tree]) -> Forest:
    """As `Forest.from_trees`, for trees that do not all have the same `ranks`."""
    all_ranks = {id(tree.ranks): tree.ranks for tree in trees}
    starts = dict(zip(all_ranks, np.cumsum([0, *map(len, all_ranks.values())]), strict=False))
    forest = Forest.from_trees(base_score, trees, np.concatenate([NO_RANKS, *all_ranks.values()]))
    splits = forest.splits.copy()
    ranked = splits["categorical"] == RANKED
    by_tree = np.array([starts[id(tree.ranks)] for tree in trees], np.int32)
    splits["first_level"][ranked] += by_tree[forest.split_trees()[ranked]]
    return replace(forest, splits=splits, ranks=forest.ranks if ranked.any() else NO_RANKS)
