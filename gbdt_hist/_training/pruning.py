"""Prunes the splits of a tree that noise explains."""

import numpy as np

from .._core.common.tree import Tree
from .._core.grow.pruning import prune

# How many leaves the rows suffice for, in turn, in the trees that follow one that was pruned away.
_RETRIED_LEAVES = range(64, 3, -1)


class Pruner:
    def __init__(self, min_samples_leaf: int, n_rows: int) -> None:
        self._min_samples_leaf, self._n_rows = min_samples_leaf, n_rows
        #: Splits that gain less than this on average are pruned.
        self.split_cost = 0.0

    def min_samples_leaf(self, index: int, previous: Tree | None) -> int:
        """After a tree was pruned away the gradients are the same, and so the next tree would be.

        Larger leaves give other trees, whose splits near the middle can reveal an interaction.
        """
        if not self.split_cost or previous is None or len(previous.splits):
            return self._min_samples_leaf
        n_leaves = _RETRIED_LEAVES[index % len(_RETRIED_LEAVES)]
        return max(self._min_samples_leaf, self._n_rows // n_leaves)

    def prune(self, tree: Tree, leaf_of_row: np.ndarray, bounds: np.ndarray) -> Tree:
        return prune(tree, self.split_cost, leaf_of_row, bounds) if self.split_cost else tree
